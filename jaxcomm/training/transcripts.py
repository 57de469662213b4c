"""Everything that is stored about a trained run's play."""

from collections.abc import Sequence

import numpy as np

from jaxcomm.agents.channel import EOS
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Games
from jaxcomm.training import concatenation
from jaxcomm.training.evaluation import Player
from jaxcomm.training.progress import Plan, Progress

Arrays = dict[str, np.ndarray]


def transcribe(player: Player, games: Games) -> Arrays:
    """Greedy messages, their meanings, and each game's results."""
    arrays = player.play(games) | {"meanings": games["meanings"]} | player.game.annotations(games)
    if not player.game.stores_uncut_messages:
        del arrays["uncut_messages"]
    return arrays


def transcribe_run(
    game: Game, plan: Plan, run: Progress, data: dict[str, Games]
) -> dict[str, Arrays]:
    """Each split's transcript, with the concatenation scores of its two-part meanings."""
    player = Player(game, plan.settings, run.kept_params)
    splits = {name: transcribe(player, games) for name, games in data.items()}
    if game.stores_uncut_messages:
        splits["train"]["uncut_messages"] = player.speak_noisily(data["train"], run.state)
    for name, games in data.items():
        splits[name] |= concatenations(player, games, splits[name], splits["train"], plan.data_seed)
    return splits


def stack_runs(runs: Sequence[Arrays]) -> Arrays:
    """The runs' arrays under a run axis. Shorter ones are padded with −1, or NaN."""

    def stacked(arrays: list[np.ndarray]) -> np.ndarray:
        first = arrays[0]
        result = np.empty((len(arrays), max(map(len, arrays)), *first.shape[1:]), first.dtype)
        for row, array in zip(result, arrays, strict=True):
            row[: len(array)] = array
            if len(array) < len(row):
                row[len(array) :] = np.nan if first.dtype.kind == "f" else -1
        return result

    return {name: stacked([run[name] for run in runs]) for name in runs[0]}


def concatenations(player: Player, games: Games, said: Arrays, corpus: Arrays, seed: int) -> Arrays:
    """What concatenability is computed from, with parts re-encoded and from the corpus."""
    parts = player.game.parts(games, seed)
    if parts is None:
        return {}
    rng, halves = np.random.default_rng(seed), (parts.first, parts.second)
    usable = corpus["messages"][:, 0] != EOS
    sources = {
        "concat": [
            player.play(half)["messages"] if len(parts.game) else said["messages"][:0]
            for half in halves
        ],
        "corpus_concat": [
            concatenation.from_corpus(
                half["meanings"], corpus["meanings"], corpus["messages"], usable, rng
            )
            for half in halves
        ],
    }
    return {
        f"{prefix}_{name}": array
        for prefix, pair in sources.items()
        for name, array in concatenation.scores(
            player, games, said["messages"], parts, *pair
        ).items()
    }
