"""New agents in the place of old ones: listeners that are reset, and whole generations.

Both happen at the start of an epoch. A run therefore ends with trained agents, and training it for
longer gives what one long run would have given.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxcomm.games.protocol import Batch
from jaxcomm.settings import AGENTS
from jaxcomm.training import imitation
from jaxcomm.training.optimizers import optimizer_of
from jaxcomm.training.population import member, pair_of, with_member

if TYPE_CHECKING:
    from jaxcomm.training.trainer import State, Trainer


def renewed(trainer: "Trainer", state: "State", train: Batch, key: PRNGKeyArray) -> "State":
    """The state with any new agents that are due before its next epoch."""
    if trainer.settings.reset_listeners_every:
        state = _after_reset(trainer, state, train, jax.random.fold_in(key, 0))
    if trainer.settings.generation_epochs:
        state = _next_generation(trainer, state, train, jax.random.fold_in(key, 1))
    return state


def _after_reset(trainer: "Trainer", state: "State", train: Batch, key: PRNGKeyArray) -> "State":
    settings, listeners = trainer.settings, trainer.settings.count("listener")
    every: Any = settings.reset_listeners_every

    def replace(number: Array, state: "State") -> "State":
        if settings.reset == "oldest":  # they take turns, so the next is always the oldest
            number = (state.epoch // every - 1) % listeners
        return _with_new_listener(trainer, state, train, number, key)

    def clear(number: Array, state: "State") -> "State":
        own = member(settings, state.variables["speaker"], number)
        fresh = optimizer_of("speaker", settings).init(own["params"])
        return with_member(settings, state, "speaker", number, (own, fresh))

    if settings.reset_speaker_optimizer:
        state = _when_due(every, settings.count("speaker"), clear, state)
    return _when_due(every, listeners if settings.reset == "all" else 1, replace, state)


def _next_generation(
    trainer: "Trainer", state: "State", train: Batch, key: PRNGKeyArray
) -> "State":
    """Each speaker hands its language on to a new one, and then the listeners are replaced."""
    settings, (speaker_key, listener_key) = trainer.settings, jax.random.split(key)
    every: Any = settings.generation_epochs
    partners = jnp.array([settings.chosen_pair(n)[1] for n in range(settings.count("speaker"))])

    def succeed(number: Array, state: "State") -> "State":
        keys = jax.random.split(jax.random.fold_in(speaker_key, number), 3)
        old = pair_of(settings, state.variables, (number, partners[number]))
        lessons = imitation.lessons(trainer, old, train, state.epoch - 1, keys[0])
        variables, optimizer = trainer.fresh_pair(train, keys[1])
        pupil = imitation.taught(trainer, variables["speaker"], lessons, train, keys[2])
        return with_member(settings, state, "speaker", number, (pupil, optimizer["speaker"]))

    def replace(number: Array, state: "State") -> "State":
        return _with_new_listener(trainer, state, train, number, listener_key)

    for agent, renew in zip(AGENTS, (succeed, replace), strict=True):
        state = _when_due(every, settings.count(agent), renew, state)
    return state


def _with_new_listener(
    trainer: "Trainer", state: "State", train: Batch, number: Array, key: PRNGKeyArray
) -> "State":
    variables, optimizer = trainer.fresh_pair(train, jax.random.fold_in(key, number))
    new = (variables["listener"], optimizer["listener"])
    return with_member(trainer.settings, state, "listener", number, new)


def _when_due(
    every: int, members: int, change: Callable[[Array, "State"], "State"], state: "State"
) -> "State":
    """Change each member, if a multiple of `every` epochs has just ended."""
    due = (state.epoch > 0) & (state.epoch % every == 0)
    # A loop without trips is skipped even under vmap, where a cond would run in every epoch.
    return jax.lax.fori_loop(0, due * members, change, state)
