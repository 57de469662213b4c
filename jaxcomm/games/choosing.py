"""The score of a listener that chooses one of several options."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomm.channels.estimators import is_largest
from jaxcomm.games.protocol import Score


def score(logits: Float[Array, "*game option"], right: Int[Array, " *game"]) -> Score:
    """The cross-entropy, and whether the right option is the best. Ties share the credit."""
    is_right = jnp.arange(logits.shape[-1]) == right[..., None]
    is_best = is_largest(logits)
    # On a CPU this mask is faster than a look-up, whose gradient is a scatter.
    loss = -jnp.where(is_right, jax.nn.log_softmax(logits), 0).sum(axis=-1)
    return Score(loss, (is_right & is_best).sum(axis=-1) / jnp.maximum(is_best.sum(axis=-1), 1))
