"""The channel: how logits become symbols, and where a message stops."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomm.agents.interface import Message

EOS = 0

Symbols = Float[Array, "game symbol"]


def sampled(logits: Symbols, gumbel: Symbols) -> Symbols:
    """One-hot draws from softmax(logits), without a gradient. Zero noise makes them greedy."""
    noisy, symbols = logits + gumbel, jnp.arange(logits.shape[-1], dtype=jnp.float32)
    # This is argmax, which a CPU would work out one element at a time.
    candidates = jnp.where(noisy == noisy.max(axis=-1, keepdims=True), symbols, jnp.inf)
    return (symbols == candidates.min(axis=-1, keepdims=True)).astype(jnp.float32)


def soft(logits: Symbols, gumbel: Symbols, temperature: float | Array) -> Symbols:
    """y = softmax((logits + gumbel) / temperature) (Jang et al., 2017; Maddison et al., 2017)."""
    return jax.nn.softmax((logits + gumbel) / temperature)


def straight_through(logits: Symbols, gumbel: Symbols, temperature: float | Array) -> Symbols:
    """The value of `sampled`, with the gradient of `soft`."""
    relaxed = soft(logits, gumbel, temperature)
    return sampled(logits, gumbel) + (relaxed - jax.lax.stop_gradient(relaxed))


def forced(logits: Symbols, given: Symbols) -> Symbols:
    """Teacher forcing: say the given symbols, whatever the logits."""
    return given


def with_eos(symbols: Message) -> Message:
    """Append a constant EOS, so that every message ends."""
    games, _, vocabulary = symbols.shape
    eos = jax.nn.one_hot(jnp.full((games, 1), EOS), vocabulary)
    return jnp.concatenate([symbols, eos], axis=1)


def last_position(message: Message, fixed_length: bool) -> Int[Array, " game"]:
    """Where each message ends: at its first EOS or, with no EOS, at its last symbol.

    A fixed-length message may be followed by all-zero vectors, which are padding.
    """
    if fixed_length:
        return (message.max(axis=-1) > 0).sum(axis=-1) - 1
    return jnp.argmax(message[..., EOS] == message.max(axis=-1), axis=-1)


def at_end(by_reading: Array, message: Message, fixed_length: bool) -> Array:
    """From [game, reading, ...], the reading where each message ends, as [game, 1, ...]."""
    if by_reading.shape[1] == 1:
        return by_reading
    return by_reading[jnp.arange(len(message)), last_position(message, fixed_length)][:, None]


def spoken(message: Message, fixed_length: bool) -> Bool[Array, "game position"]:
    """The positions up to and including the last."""
    return jnp.arange(message.shape[1]) <= last_position(message, fixed_length)[:, None]


def stopping_chances(message: Message, fixed_length: bool) -> Float[Array, "game position"]:
    """w_t = y_t[EOS] · Π_{s<t} (1 − y_s[EOS]), which is one-hot for discrete symbols."""
    if fixed_length:
        return jax.nn.one_hot(last_position(message, True), message.shape[1])
    stops = message[..., EOS]
    still_going = jnp.cumprod(jnp.pad(1 - stops[:, :-1], ((0, 0), (1, 0)), constant_values=1), 1)
    return stops * still_going


def length(message: Message, fixed_length: bool) -> Float[Array, " game"]:
    """|e| = Σ_t (1 − y_t[EOS]) up to the first EOS, which keeps its gradient."""
    counted = 1.0 if fixed_length else 1 - message[..., EOS]
    return jnp.where(spoken(message, fixed_length), counted, 0).sum(axis=1)
