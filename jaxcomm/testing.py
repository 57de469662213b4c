"""Checking a game of your own before you train on it."""

from typing import Any

import jax
import numpy as np

from jaxcomm.errors import require
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.description import require_game
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.rehearsal import first_games, rehearse, require_repeatable
from jaxcomm.jobs.replay import Replay
from jaxcomm.training import epochs
from jaxcomm.training.batched import BatchedAgents
from jaxcomm.training.population import pair_of
from jaxcomm.training.programs import Programs, jit_for_one_use


def check_game(game: Game, **settings: Any) -> None:
    """Raise an `InputError` that names the first thing wrong with the game, if anything is.

    It checks the data of two seeds, and plays a few games with fresh agents. An error inside the
    game's own code passes through as it is.

    Args:
        game: The game to check.
        **settings: Changes to the game's default settings, such as agents of your own.
    """
    require_game(game)
    data, chosen = game.generate(0), game.defaults.updated(settings)
    require_sound_data(game, data)
    require_repeatable(game, 0, data)
    programs = Programs(game, chosen)
    start = programs.compiled(epochs.start, how=jit_for_one_use)
    fresh = jax.device_get(start(chosen, programs.shared, data["train"], 0).training.variables)
    fresh = pair_of(chosen, fresh)
    rehearse(Replay(programs, chosen, data["train"], fresh), data)
    agents = BatchedAgents(programs, chosen, fresh)
    games = first_games(agents, data["train"])
    played = agents.play(games)
    require(
        np.all((played["accuracy"] >= 0) & (played["accuracy"] <= 1)),
        "score gives an accuracy outside 0 to 1",
    )
    seen = agents.encode("speaker", "speaker_tokens", games)
    require(
        np.ptp(seen.vectors, axis=0).any() or (games["meanings"] == games["meanings"][0]).all(),
        "the speaker sees the same in every game: speaker_tokens must depend on the games",
    )
