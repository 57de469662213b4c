"""How much memory a run takes, found from shapes alone."""

import math
from functools import partial
from typing import Any

import jax
import numpy as np
import psutil

from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch, Game
from jaxcomm.games.sampling import Games
from jaxcomm.settings import Settings
from jaxcomm.training import objective, progress
from jaxcomm.training.pair import Params
from jaxcomm.training.placement import Placement


def runs_that_fit(
    game: Game, settings: Settings, data: dict[str, Games], runs: int, placement: Placement
) -> int:
    """How many runs the devices can hold together. A job too large for the host is refused.

    This traces the agents, so it also finds whatever keeps them from playing the game.
    """
    sample = {name: array[:1] for name, array in data["train"].items()}
    state = progress.initialiser(game).eval_shape(settings, sample, np.uint32(0))
    games = sum(len(split["meanings"]) for split in data.values())
    transcript = games * (data["train"]["meanings"][0].nbytes + 4 * settings.max_length + 16)
    # Every run's state and transcript is on the host, and is copied when it is written.
    needed = runs * (3 * _tree_bytes(state) + 2 * transcript) + _tree_bytes(data)
    installed = psutil.virtual_memory().total
    require(
        needed <= installed,
        f"the job needs about {needed / 2**30:.0f} GiB of memory, and this machine has "
        f"{installed / 2**30:.0f}: use fewer seeds, a smaller world or smaller agents",
    )
    return placement.runs_that_fit(
        _tree_bytes(data) + 2 * _tree_bytes(state),
        lambda: _working_bytes(game, settings, state.params, data["train"]),
    )


def _tree_bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _working_bytes(game: Game, settings: Settings, params: Params, games: Batch) -> int:
    """Roughly what a training step needs: the values kept for its backward pass, and a gradient."""

    def kept(params: Params, batch: Batch) -> Any:
        return jax.vjp(partial(objective.trial_loss, game, settings, games=batch), params)

    batch = {name: array[: settings.batch_size] for name, array in games.items()}
    return _tree_bytes(jax.eval_shape(kept, params, batch)) + _tree_bytes(params)
