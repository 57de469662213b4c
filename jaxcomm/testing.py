"""Checking a game of your own before you train on it."""

from functools import partial

import jax
import numpy as np

from jaxcomm.errors import require
from jaxcomm.games import registry
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.protocol import Game
from jaxcomm.training import objective, progress
from jaxcomm.training.evaluation import Player

_GAMES_PLAYED = 16


def check_game(game: Game, **settings: object) -> None:
    """Raise an `InputError` that names the first thing wrong with the game, if anything is.

    It checks the data of two seeds, and plays one batch with fresh agents of the game's default
    settings, or those given. An error inside the game's own code passes through as it is.
    """
    registry.describe(game)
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
    chosen = game.defaults.updated(settings)
    games = {name: array[:_GAMES_PLAYED] for name, array in data["train"].items()}
    params = progress.fresh(game, progress.Plan(0, chosen, 0), games).state.params
    player = Player(game, chosen, params)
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
    gradient = jax.jit(jax.grad(partial(objective.trial_loss, game, chosen)))(params, games)
    for agent, fault in (("listener", "listener_output"), ("speaker", "its reading")):
        leaves = jax.tree.leaves(gradient[agent])
        require(
            all(np.isfinite(leaf).all() for leaf in leaves), f"the {agent}'s gradient is not finite"
        )
        require(
            any(np.any(leaf) for leaf in leaves),
            f"the {agent} gets no gradient: the loss must depend on {fault}, and if it cannot be "
            "differentiated, score needs a log_prob and estimator reinforce",
        )
