"""A whole job in miniature, which finds faults in a user's code before they can cost training."""

from typing import get_args

import jax
import numpy as np

from jaxcomm.errors import require, require_choice
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Arrays
from jaxcomm.jobs import results
from jaxcomm.jobs.replay import Replay
from jaxcomm.metrics.distances import DistanceName
from jaxcomm.training import batches
from jaxcomm.training.batched import BatchedAgents


def require_repeatable(game: Game, seed: int, data: dict[str, Arrays]) -> None:
    """Games are generated again for evaluation, and the runs of a job share one program."""
    require(
        jax.tree.all(jax.tree.map(np.array_equal, data, game.generate(seed))),
        "generate gives other games for the same seed: draw from np.random.default_rng(seed)",
    )
    require(
        jax.tree.map(np.shape, data) == jax.tree.map(np.shape, game.generate(seed + 1)),
        "generate gives other shapes for another seed: make each split's size fixed",
    )


def rehearse(replay: Replay, data: dict[str, Arrays]) -> None:
    """Take fresh agents through a job's first gradient and its final evaluation, on a few games."""
    game, settings = replay.programs.game, replay.settings
    require_choice("meaning_distance", game.meaning_distance, get_args(DistanceName))
    agents = BatchedAgents(replay.programs, settings, replay.fresh)
    few = {split: first_games(agents, games) for split, games in data.items()}
    played = agents.play(few["train"])
    require(np.isfinite(played["loss"]).all(), "score gives a loss that is NaN or infinite")
    require(
        np.any(replay.observed["gradient"]["listener"]) or settings.freeze_listener,
        "the loss has no gradient: make it differentiable in the listener's output, or else give "
        "the score a log_prob and use estimator reinforce",
    )
    if not game.candidates_from_batch:
        _require_independent_games(agents, few["train"], played)
    results.summarise(game, results.transcribe(agents, few, 0))


def first_games(agents: BatchedAgents, games: Arrays) -> Arrays:
    count = batches.trial_size(agents.programs.game, agents.settings)
    return {name: array[:count] for name, array in games.items()}


def _require_independent_games(agents: BatchedAgents, games: Arrays, played: Arrays) -> None:
    """Each half of the games must fare the same when the other half is replaced."""
    rows = np.arange(len(games["meanings"]))
    for kept in np.array_split(rows, min(2, len(rows))):
        chosen = np.where(np.isin(rows, kept), rows, kept[0])
        again = agents.play({name: array[chosen] for name, array in games.items()})
        require(
            np.allclose(again["loss"][kept], played["loss"][kept], rtol=1e-3, atol=1e-4),
            "a game's score changed when the other games in its batch did. If that is intended, "
            "set candidates_from_batch = True in the game's class",
        )
