"""Many epochs of one run in one compiled call, with validation and early stopping."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomm.games.protocol import Batch
from jaxcomm.settings import Settings
from jaxcomm.training.objective import MEASURES, Logs
from jaxcomm.training.trainer import State, Trainer
from jaxcomm.training.wiring import Variables

MOST_EPOCHS_AT_ONCE = 32


class Best(NamedTuple):
    """The early-stopping state."""

    variables: Variables
    loss: Float[Array, ""]
    validations_since: Int[Array, ""]


class RunState(NamedTuple):
    """All that a run needs in order to go on."""

    training: State
    best: Best | None
    stopped: Bool[Array, ""]
    diverged: Bool[Array, ""]


def start(trainer: Trainer, shared: Batch, games: Batch, seed: Array) -> RunState:
    """The state before the first epoch."""
    state, no = trainer.init(seed, {**games, **shared}), jnp.array(False)
    best = Best(state.variables, jnp.float32(jnp.inf), jnp.int32(0))
    return RunState(state, best if trainer.settings.patience else None, no, no)


def advance(
    trainer: Trainer,
    shared: Batch,
    run: RunState,
    data: dict[str, Batch],
    until: Int[Array, ""],
    last_epoch: Int[Array, ""],
) -> tuple[RunState, dict[str, dict[str, Float[Array, " epoch"]]]]:
    """Train and validate up to epoch `until`, or until the run stops or diverges.

    The second result has each split's logs. They have `MOST_EPOCHS_AT_ONCE` entries, which are
    NaN where nothing was measured.
    """
    settings, first = trainer.settings, run.training.epoch
    unmeasured = dict.fromkeys(MEASURES, jnp.float32(jnp.nan))
    # Jitted, the epoch is traced once although it is also asked for the names of its logs.
    epoch = jax.jit(lambda state: trainer.epoch(state, {**data["train"], **shared}), inline=True)

    def validate(state: State, due: Array) -> Logs:
        # A loop that runs at most once: under vmap, a cond would validate in every epoch.
        return jax.lax.while_loop(
            lambda due_and_logs: due_and_logs[0],
            lambda _: (jnp.array(False), trainer.validate(state, {**data["validation"], **shared})),
            (due, unmeasured),
        )[1]

    def one_epoch(carry: tuple[RunState, dict]) -> tuple[RunState, dict]:
        run, records = carry
        state, trained = epoch(run.training)
        checked = jax.tree.leaves((state.params, [trained[name] for name in MEASURES]))
        finite = jnp.stack([jnp.isfinite(each).all() for each in checked]).all()
        scheduled = state.epoch % settings.validate_every == 0
        validated = validate(state, scheduled | (state.epoch == last_epoch))
        # An unscheduled last validation leaves no trace, so that extending a run changes nothing.
        run = _stopping(
            settings, run._replace(training=state, diverged=~finite), validated, scheduled
        )
        logs = {"train": trained, "validation": validated}
        return run, jax.tree.map(
            lambda old, new: old.at[state.epoch - first - 1].set(new), records, logs
        )

    names = {"train": epoch.eval_shape(run.training)[1], "validation": unmeasured}
    return jax.lax.while_loop(
        lambda carry: (carry[0].training.epoch < until) & ~carry[0].stopped & ~carry[0].diverged,
        one_epoch,
        (run, jax.tree.map(lambda _: jnp.full(MOST_EPOCHS_AT_ONCE, jnp.nan, jnp.float32), names)),
    )


def _stopping(settings: Settings, run: RunState, validated: Logs, counts: Array) -> RunState:
    if run.best is not None:
        best = jax.lax.cond(
            counts & (validated["loss"] < run.best.loss),
            lambda _: Best(run.training.variables, validated["loss"], jnp.int32(0)),
            lambda old: old._replace(validations_since=old.validations_since + counts),
            run.best,
        )
        run = run._replace(best=best, stopped=best.validations_since >= settings.patience)
    if settings.stop_accuracy is not None:
        reached = counts & (validated["accuracy"] >= settings.stop_accuracy)
        run = run._replace(stopped=run.stopped | reached)
    return run
