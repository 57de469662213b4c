"""Ways to choose a discrete symbol and still give the speaker a gradient."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxcomm.channels.protocol import Turn

OverVocabulary = Float[Array, "*batch symbol"]


def is_largest(values: Float[Array, "*batch option"]) -> Bool[Array, "*batch option"]:
    """Which values are the largest of their row."""
    # XLA could otherwise compute the values twice, and round them differently. None would match.
    values = jax.lax.optimization_barrier(jax.lax.stop_gradient(values))
    return values == values.max(axis=-1, keepdims=True)


def sampled(logits: OverVocabulary, gumbel: OverVocabulary) -> OverVocabulary:
    """One-hot draws from softmax(logits), without a gradient. Zero noise makes them greedy."""
    symbols = jnp.arange(logits.shape[-1], dtype=jnp.float32)
    # This is argmax, which a CPU would work out one element at a time.
    candidates = jnp.where(is_largest(logits + gumbel), symbols, jnp.inf)
    return (symbols == candidates.min(axis=-1, keepdims=True)).astype(jnp.float32)


def soft(logits: OverVocabulary, gumbel: OverVocabulary, temperature: Array) -> OverVocabulary:
    """y = softmax((logits + gumbel) / temperature) (Jang et al., 2017; Maddison et al., 2017)."""
    return jax.nn.softmax((logits + gumbel) / temperature)


def straight_through(
    logits: OverVocabulary, gumbel: OverVocabulary, temperature: Array
) -> OverVocabulary:
    """The value of `sampled`, with the gradient of `soft`."""
    relaxed = soft(logits, gumbel, temperature)
    return sampled(logits, gumbel) + (relaxed - jax.lax.stop_gradient(relaxed))


def reinforce(
    advantage: Float[Array, " game"], log_prob: Float[Array, " game"], bonus: Float[Array, " game"]
) -> Float[Array, " game"]:
    """A term whose value is 0, and whose gradient is advantage · ∇log p − ∇bonus (Williams, 1992).

    The advantage is a game's cost less a baseline.
    """
    surrogate = jax.lax.stop_gradient(advantage) * log_prob - bonus
    return surrogate - jax.lax.stop_gradient(surrogate)


def mean_of_others(cost: Float[Array, " game"], turn: Turn) -> Float[Array, " game"]:
    """A baseline without bias: for each game, the mean cost of the batch's other games."""
    return ((cost * turn.real).sum() - cost) / jnp.maximum(turn.real.sum() - 1, 1)
