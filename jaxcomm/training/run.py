"""One run, as pure functions that know nothing of other seeds or of devices."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxcomm.games.protocol import Batch, Game
from jaxcomm.settings import Settings
from jaxcomm.training import objective, pair
from jaxcomm.training.objective import MEASURES
from jaxcomm.training.pair import Params

MOST_EPOCHS_AT_ONCE = 32
_VALIDATION_BATCH = 128

Measures = Float[Array, " measure"]


class Best(NamedTuple):
    """The early-stopping state."""

    params: Params
    loss: Float[Array, ""]
    validations_since: Int[Array, ""]


class RunState(NamedTuple):
    """All that a run needs in order to go on."""

    params: Params
    adam: optax.ScaleByAdamState
    key: UInt32[Array, "2"]
    epoch: Int[Array, ""]
    best: Best | None
    stopped: Bool[Array, ""]
    diverged: Bool[Array, ""]


def init(game: Game, settings: Settings, games: Batch, seed: UInt32[Array, ""]) -> RunState:
    """The state before the first epoch. Only the shapes of `games` matter."""
    init_key, key = jax.random.split(jax.random.key(seed, impl="threefry2x32"))
    params = pair.init(game, settings, games, init_key)
    # Scoring a batch now, at no cost, refuses a game that cannot work before any file is written.
    jax.eval_shape(
        lambda: objective.judge(game, settings, params, games, pair.blank(settings, games))
    )
    best = Best(params, jnp.float32(jnp.inf), jnp.int32(0)) if settings.patience else None
    adam, no = _adam(settings).init(params), jnp.array(False)
    return RunState(params, adam, jax.random.key_data(key), jnp.int32(0), best, no, no)


def temperature(settings: Settings, epochs_done: Array) -> Float[Array, ""]:
    decayed = settings.temperature * settings.temperature_decay ** epochs_done.astype(jnp.float32)
    return jnp.maximum(decayed, jnp.minimum(settings.min_temperature, settings.temperature))


def epoch_key(state: RunState) -> PRNGKeyArray:
    """A key that depends on the seed and the epoch alone, and so not on resuming."""
    return jax.random.fold_in(jax.random.wrap_key_data(state.key, impl="threefry2x32"), state.epoch)


def epoch(
    game: Game, settings: Settings, state: RunState, games: Batch
) -> tuple[RunState, Measures]:
    """One pass over the training games in a new order, and its mean loss, accuracy and length."""
    count = len(games["meanings"])
    order_key, noise_key = jax.random.split(epoch_key(state))
    rows, real = _batches(jax.random.permutation(order_key, count), settings.batch_size)
    heat = temperature(settings, state.epoch)

    def step(carry: tuple[Params, Any], inputs: tuple[Array, ...]) -> tuple[Any, Measures]:
        (params, adam), (rows, real, keys) = carry, inputs
        noise = objective.draw_noise(settings, len(rows), heat, keys)
        # Hand-written backward passes are traced here, after the agents' own context has closed.
        with jax.default_matmul_precision(settings.precision):
            (loss, played), gradient = jax.value_and_grad(objective.loss, argnums=2, has_aux=True)(
                game, settings, params, _take(games, rows), noise, real
            )
        direction, adam = _adam(settings).update(gradient, adam)
        totals = (played.measures * real).sum(axis=1).at[0].set(loss * real.sum())
        return (optax.tree.add_scale(params, -settings.learning_rate, direction), adam), totals

    keys = jax.random.split(noise_key, (len(rows), 3))
    (params, adam), totals = jax.lax.scan(step, (state.params, state.adam), (rows, real, keys))
    finite = jnp.isfinite(totals).all() & jnp.isfinite(ravel_pytree(params)[0]).all()
    state = state._replace(params=params, adam=adam, epoch=state.epoch + 1, diverged=~finite)
    return state, totals.sum(axis=0) / count


def validate(game: Game, settings: Settings, params: Params, games: Batch) -> Measures:
    """The mean loss, accuracy and length with greedy messages."""
    count = len(games["meanings"])

    def totals(batch: tuple[Array, Array]) -> Measures:
        rows, real = batch
        return (objective.play(game, settings, params, _take(games, rows)).measures * real).sum(1)

    even_size = _ceil_divide(count, _ceil_divide(count, _VALIDATION_BATCH))
    return jax.lax.map(totals, _batches(jnp.arange(count), even_size)).sum(axis=0) / count


def advance(
    game: Game,
    state: RunState,
    settings: Settings,
    data: dict[str, Batch],
    until: Int[Array, ""],
    last_epoch: Int[Array, ""],
) -> tuple[RunState, Float[Array, "epoch split measure"]]:
    """Train and validate up to epoch `until`, or until the run stops or diverges.

    The second result has `MOST_EPOCHS_AT_ONCE` rows, and NaN for what was not measured.
    """
    first = state.epoch
    unmeasured = jnp.full(len(MEASURES), jnp.nan, jnp.float32)

    def one_epoch(carry: tuple[RunState, Array]) -> tuple[RunState, Array]:
        state, trained = epoch(game, settings, carry[0], data["train"])
        scheduled = state.epoch % settings.validate_every == 0
        # A loop that runs at most once: under vmap, a cond would validate in every epoch.
        _, validated = jax.lax.while_loop(
            lambda due_and_result: due_and_result[0],
            lambda _: (
                jnp.array(False),
                validate(game, settings, state.params, data["validation"]),
            ),
            (scheduled | (state.epoch == last_epoch), unmeasured),
        )
        # An unscheduled last validation leaves no trace, so that extending a run changes nothing.
        state = _early_stopping(settings, state, validated[0], scheduled)
        return state, carry[1].at[state.epoch - first - 1].set(jnp.stack([trained, validated]))

    return jax.lax.while_loop(
        lambda carry: (carry[0].epoch < until) & ~carry[0].stopped & ~carry[0].diverged,
        one_epoch,
        (state, jnp.tile(unmeasured, (MOST_EPOCHS_AT_ONCE, 2, 1))),
    )


def _early_stopping(settings: Settings, state: RunState, loss: Array, counts: Array) -> RunState:
    if state.best is None:
        return state
    best = jax.lax.cond(
        counts & (loss < state.best.loss),
        lambda _: Best(state.params, loss, jnp.int32(0)),
        lambda old: old._replace(validations_since=old.validations_since + counts),
        state.best,
    )
    return state._replace(best=best, stopped=best.validations_since >= settings.patience)


def _adam(settings: Settings) -> optax.GradientTransformation:
    return optax.scale_by_adam(settings.beta1, settings.beta2)


def _batches(
    rows: Int[Array, " game"], size: int
) -> tuple[Int[Array, "batch game"], Bool[Array, "batch game"]]:
    """The rows in batches of one size, the last one padded, and which of them are real."""
    size = min(size, len(rows))
    place = jnp.arange(_ceil_divide(len(rows), size) * size).reshape(-1, size)
    return rows[place % len(rows)], place < len(rows)


def _take(games: Batch, rows: Int[Array, " game"]) -> Batch:
    return {name: array.at[rows].get(mode="promise_in_bounds") for name, array in games.items()}


def _ceil_divide(a: int, b: int) -> int:
    return -(-a // b)
