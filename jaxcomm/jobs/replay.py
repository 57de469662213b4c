"""Telling whether a user's code has changed, by playing one stored batch again.

A folder keeps its first run's initial agents, and the loss and gradient that they gave. A change to
the code changes those numbers. A new version of JAX or of jaxcomm changes only their rounding.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict
from jaxtyping import Array

from jaxcomm.games.protocol import Batch
from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import AGENTS, Settings
from jaxcomm.store.folder import RunFolder, read_arrays
from jaxcomm.store.trees import read_tree, write_tree
from jaxcomm.trained.agents import Agents
from jaxcomm.training import batches, objective
from jaxcomm.training.optimizers import optimizer_of
from jaxcomm.training.programs import Programs, jit_for_one_use
from jaxcomm.training.trainer import Trainer
from jaxcomm.training.wiring import Variables

FILE = "replay.npz"

# Code may do something else later in training, so the batch is played at several times.
_EPOCHS = (0, 1, 10, 100, 1000)
_EPOCHS_OF_EXTRAS = 2000  # these are cheap enough to try in every epoch
_STEPS = (0, 10, 100, 1000, 10**4, 10**5, 10**6)
_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Replay:
    """The first games of a job's first run, and that run's fresh agents."""

    programs: Programs
    settings: Settings
    train: Arrays
    fresh: Variables

    @cached_property
    def observed(self) -> dict[str, Any]:
        """What today's code makes of them."""
        return self._observe(self.fresh)

    @property
    def log_names(self) -> set[str]:
        """What `extras` logs. A stored name is quoted, since a slash would divide its path."""
        return set(map(unquote, self.observed["extras"]["logs"]))

    def write(self, folder: Path) -> None:
        write_tree(folder / FILE, {"variables": self.fresh, "observed": self.observed})

    def agrees_with(self, folder: Path, same_libraries: bool) -> bool:
        """Whether the code does what it did before. Other libraries may draw other weights."""
        stored = read_tree(folder / FILE)
        (earlier, _), (fresh, structure) = map(jax.tree.flatten, (stored["variables"], self.fresh))
        if list(map(np.shape, earlier)) != list(map(np.shape, fresh)):
            return False
        if same_libraries and not _close(earlier, fresh):
            return False
        now = flatten_dict(self._observe(jax.tree.unflatten(structure, earlier)))
        # A log may have been added since, which changes nothing that is stored.
        return all(
            _close([was], [now.get(name)]) for name, was in flatten_dict(stored["observed"]).items()
        )

    def _observe(self, variables: Variables) -> dict[str, Any]:
        # Lower precisions round differently on every kind of device.
        settings = replace(self.settings, precision="float32")
        call = self.programs.compiled(_observe, how=jit_for_one_use)
        observed = jax.device_get(call(settings, self.programs.shared, variables, self.train))
        size = batches.trial_size(self.programs.game, settings)
        notes = self.programs.game.annotations({name: a[:size] for name, a in self.train.items()})
        numeric = [
            np.asarray(each)
            for _, each in sorted(notes.items())
            if np.asarray(each).dtype.kind in "biuf"
        ]
        return observed | {"annotations": {str(n): a.astype(float) for n, a in enumerate(numeric)}}


def repeats_transcript(folder: RunFolder, agents: Agents, validation: Arrays) -> bool:
    """For a finished folder without a replay: whether its first agents still play the same."""
    stored = read_arrays(folder.path / "messages" / "validation.npz")["loss"][0]
    played = agents.batched.play(validation)["loss"]
    # Rounding may tip a few greedy choices the other way.
    return bool(np.isclose(played, stored, _TOLERANCE, 1e-5, equal_nan=True).mean() > 0.9)


def _observe(trainer: Trainer, shared: Batch, variables: Variables, train: Batch) -> dict[str, Any]:
    game, settings = trainer.game, trainer.settings
    keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), 4)
    size = batches.trial_size(game, settings)
    games = {name: array[:size] for name, array in train.items()} | dict(shared)
    drawn = {**shared, **game.redraw(games, {**train, **shared}, keys[3])}
    turn = trainer.turn(len(drawn["meanings"]), keys[0])
    learners = {agent: keys[1 + AGENTS.index(agent)] for agent in settings.learners}

    def loss(params: dict[str, Any], epoch: Array) -> Array:
        changed = {agent: variables[agent] | {"params": params[agent]} for agent in AGENTS}
        return objective.loss(trainer.wiring, changed, drawn, turn._replace(epoch=epoch), learners)[
            0
        ]

    def in_epoch(epoch: Array) -> dict[str, Any]:
        value, gradient = jax.value_and_grad(loss)(objective.params_of(variables), epoch)
        return {"loss": value, "gradient": {agent: _norms(gradient[agent]) for agent in AGENTS}}

    greedy_turn = trainer.turn(len(games["meanings"]), keys[0])
    _, greedy = objective.play_greedily(trainer.wiring, variables, games, greedy_turn)
    play = (
        settings.extras and objective.loss(trainer.wiring, variables, drawn, turn, learners)[1][2]
    )

    def extras(epoch: Array) -> dict[str, Any]:
        term, logs = objective.extra_terms(settings, play and play._replace(epoch=epoch), turn)
        return {"term": jnp.mean(term), "logs": {quote(name, ""): v for name, v in logs.items()}}

    own = [agent for agent in learners if settings.own_optimizer(agent) is not None]
    return {
        **jax.lax.map(in_epoch, jnp.array(_EPOCHS)),
        "greedy": greedy,
        "extras": jax.lax.map(extras, jnp.arange(_EPOCHS_OF_EXTRAS)),
        "epoch_length": len(game.epoch_order({**train, **shared}, keys[3])),
        **{
            f"{agent}_updates": _updates(trainer, agent, variables[agent]["params"])
            for agent in own
        },
    }


def _updates(trainer: Trainer, agent: str, params: Any) -> dict[str, Array]:
    """What an optimiser does with two made-up gradients, at several points of its schedule."""
    optimizer = optimizer_of(agent, trainer.settings)

    def value_fn(params: Any) -> Array:
        return optax.tree.norm(params, squared=True)

    def from_step(step: Array) -> dict[str, Array]:
        def advanced(leaf: Array) -> Array:
            is_counter = jnp.ndim(leaf) == 0 and jnp.result_type(leaf) == jnp.int32
            return step if is_counter else leaf

        state = jax.tree.map(advanced, optimizer.init(params))
        for offset in (2.0, -0.5):
            gradient = jax.tree.map(lambda each, offset=offset: jnp.cos(each) + offset, params)
            updates, state = optimizer.update(
                gradient, state, params, value=value_fn(params), grad=gradient, value_fn=value_fn
            )
        return {"size": optax.tree.norm(updates), "decay": optax.tree.vdot(updates, params)}

    return jax.lax.map(from_step, jnp.array(_STEPS))


def _norms(tree: Any) -> Array:
    return jnp.array([jnp.linalg.norm(leaf.ravel()) for leaf in jax.tree.leaves(tree)])


def _close(stored: Mapping | list, now: Mapping | list) -> bool:
    """Whether each array is equal but for rounding, judged by its own largest value."""
    pairs = list(zip(jax.tree.leaves(stored), jax.tree.leaves(now), strict=False))
    return len(jax.tree.leaves(stored)) == len(jax.tree.leaves(now)) and all(
        np.shape(a) == np.shape(b)
        and np.allclose(a, b, _TOLERANCE, 1e-4 * np.abs(np.nan_to_num(a)).max(initial=0), True)
        for a, b in pairs
    )
