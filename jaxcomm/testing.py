"""Checking a game of your own before you train on it."""

from typing import Any, get_args

import jax
import numpy as np

from jaxcomm import metrics
from jaxcomm.errors import require, require_choice
from jaxcomm.games import registry
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.protocol import Batch, Game
from jaxcomm.games.sampling import Games
from jaxcomm.metrics.distances import DistanceName
from jaxcomm.settings import Settings
from jaxcomm.training import objective, progress
from jaxcomm.training.compiled import compiled, jit_for_one_use
from jaxcomm.training.evaluation import Player
from jaxcomm.training.pair import Params
from jaxcomm.training.transcripts import stack_runs, transcribe_run

_GAMES_PLAYED = 16


def check_game(game: Game, **settings: Any) -> None:
    """Raise an `InputError` that names the first thing wrong with the game, if anything is.

    It checks the data of two seeds, and plays a few games with fresh agents of the game's default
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
    plan = progress.Plan(0, game.defaults.updated(settings), 0)
    player, games = rehearse(game, plan, data), _few(data["train"])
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


def rehearse(game: Game, plan: progress.Plan, data: dict[str, Games]) -> Player:
    """Take fresh agents through a job's first gradient and its final evaluation, on a few games.

    Every job does this for a user's game, so that no fault waits until the training is over.
    """
    require_choice("meaning_distance", game.meaning_distance, get_args(DistanceName))
    few = {split: _few(games) for split, games in data.items()}
    run = progress.fresh(game, plan, few["train"])
    gradient = compiled(_listeners_gradient, game, jit_for_one_use)
    require(
        any(map(np.any, jax.tree.leaves(gradient(plan.settings, run.state.params, few["train"])))),
        "the loss has no gradient: make it differentiable in the listener's output, or else give "
        "the score a log_prob and use estimator reinforce",
    )
    splits = transcribe_run(game, plan, run, few).items()
    metrics.summarise(
        {name: stack_runs([arrays]) for name, arrays in splits},
        eos=0,
        distance=game.meaning_distance,
    )
    return Player(game, plan.settings, run.state.params)


def _listeners_gradient(game: Game, settings: Settings, params: Params, games: Batch) -> Any:
    def loss(listener: Any) -> jax.Array:
        return objective.trial_loss(game, settings, params | {"listener": listener}, games)

    return jax.grad(loss)(params["listener"])


def _few(games: Games) -> Games:
    return {name: array[:_GAMES_PLAYED] for name, array in games.items()}
