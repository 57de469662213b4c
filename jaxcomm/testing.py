"""Checking a game of your own before you train on it."""

from typing import Any

import jax
import numpy as np

from jaxcomm.errors import require
from jaxcomm.games import registry
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.rehearsal import first_games, rehearse
from jaxcomm.training import progress


def check_game(game: Game, **settings: Any) -> None:
    """Raise an `InputError` that names the first thing wrong with the game, if anything is.

    It checks the data of two seeds, and plays a few games with fresh agents of the game's default
    settings, or those given. An error inside the game's own code passes through as it is.
    """
    registry.require_game(game)
    data, again, other = game.generate(0), game.generate(0), game.generate(1)
    require_sound_data(data)
    require(
        jax.tree.map(np.shape, data) == jax.tree.map(np.shape, other),
        "generate gives other shapes for another seed: make each split's size fixed",
    )
    require(
        jax.tree.all(jax.tree.map(np.array_equal, data, again)),
        "generate gives other games for the same seed: draw from np.random.default_rng(seed)",
    )
    plan = progress.Plan(0, game.defaults.updated(settings), 0)
    player, games = rehearse(game, plan, data), first_games(data["train"])
    played = player.play(games)
    require(np.isfinite(played["loss"]).all(), "score gives a loss that is NaN or infinite")
    require(
        np.all((played["accuracy"] >= 0) & (played["accuracy"] <= 1)),
        "score gives an accuracy outside 0 to 1",
    )
    alone = player.play({name: array[-1:] for name, array in games.items()})
    require(
        np.allclose(alone["loss"], played["loss"][-1], rtol=1e-3, atol=1e-4),
        "a game's loss depends on the other games in its batch: reduce over no axis 0",
    )
    _, log_probs = player.rate(
        games, np.broadcast_to(played["messages"][0], played["messages"].shape)
    )
    require(
        np.ptp(log_probs) > 1e-6 or (games["meanings"] == games["meanings"][0]).all(),
        "the speaker sees the same in every game: speaker_tokens must depend on the games",
    )
