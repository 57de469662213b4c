"""Each agent's optimiser: the user's, or Adam as the settings describe it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxcomm.settings import Settings


def optimizer_of(agent: str, settings: Settings) -> optax.GradientTransformationExtraArgs:
    own = settings.own_optimizer(agent)
    clipping = [] if settings.clip_norm is None else [optax.clip_by_global_norm(settings.clip_norm)]
    return optax.chain(*clipping, _adam(agent, settings) if own is None else own)


def descended(
    agent: str,
    settings: Settings,
    params: Any,
    state: optax.OptState,
    value: Array,
    gradient: Any,
    loss: Callable[[Any], Array],
) -> tuple[Any, optax.OptState]:
    """An agent's parameters and optimiser state after one step down the gradient of `loss`."""
    # Line searches, and schedules that watch the loss, ask for the last three.
    updates, state = optimizer_of(agent, settings).update(
        gradient, state, params, value=value, grad=gradient, value_fn=loss
    )
    return optax.apply_updates(params, updates), state


def _adam(agent: str, settings: Settings) -> optax.GradientTransformation:
    stages = [_scale_by_adam(settings.beta1, settings.beta2)]
    if settings.weight_decay is not None:
        stages.append(optax.add_decayed_weights(settings.weight_decay))
    if settings.warmup_steps or settings.schedule != "constant":
        stages.append(optax.scale_by_schedule(_schedule(settings)))
    return optax.chain(*stages, optax.scale(-settings.of_agent(agent, "learning_rate")))


def _scale_by_adam(
    beta1: float, beta2: float, epsilon: float = 1e-8
) -> optax.GradientTransformation:
    """Optax's, with one division for each parameter in place of three.

    With AVX2, that takes about 5% off a step of the concept game.
    """
    adam = optax.scale_by_adam(beta1, beta2)

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        _, state = adam.update(gradient, state)
        first, second = (1 / (1 - beta**state.count) for beta in (beta1, beta2))

        def step(mean: Array, square: Array) -> Array:
            return (first * mean / (jnp.sqrt(second * square) + epsilon)).astype(mean.dtype)

        return jax.tree.map(step, state.mu, state.nu), state

    return optax.GradientTransformation(adam.init, update)


def _schedule(settings: Settings) -> optax.Schedule:
    """The share of the learning rate that each step takes."""
    steps = settings.decay_steps or 1
    later = {
        "constant": optax.constant_schedule(1.0),
        "linear": optax.linear_schedule(1.0, 0.0, steps),
        "cosine": optax.cosine_decay_schedule(1.0, steps),
    }[settings.schedule]
    if not settings.warmup_steps:
        return later
    warm_up = optax.linear_schedule(0.0, 1.0, settings.warmup_steps)
    return optax.join_schedules([warm_up, later], [settings.warmup_steps])
