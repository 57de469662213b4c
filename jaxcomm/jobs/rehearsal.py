"""A whole job in miniature, which finds a game's faults before they can cost any training."""

from typing import Any, get_args

import jax
import numpy as np

from jaxcomm import metrics
from jaxcomm.errors import require, require_choice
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


def rehearse(game: Game, plan: progress.Plan, data: dict[str, Games]) -> Player:
    """Take fresh agents through a job's first gradient and its final evaluation, on a few games.

    Every job does this for a user's game, so that no fault waits until the training is over.
    """
    require_choice("meaning_distance", game.meaning_distance, get_args(DistanceName))
    few = {split: first_games(games) for split, games in data.items()}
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


def first_games(games: Games) -> Games:
    return {name: array[:_GAMES_PLAYED] for name, array in games.items()}
