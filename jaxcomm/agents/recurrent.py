"""GRU and LSTM speakers and listeners."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomm.agents import channel
from jaxcomm.agents.interface import Emit, Message, Readings, Tokens
from jaxcomm.agents.layers import Affine, AffineMap, normal, parameter

# Unrolled steps run faster than a loop, but each adds to the time to compile.
_MOST_UNROLLED_STEPS = 6


class State(NamedTuple):
    hidden: Float[Array, "game width"]
    memory: Float[Array, "game width"] | None  # the LSTM's cell state


def gru(from_input: Array, from_state: Array, state: State) -> State:
    """r, z = σ(a + s); u = tanh(a_n + r·s_n); h′ = (1 − z)·u + z·h (Cho et al., 2014)."""
    a_reset, a_keep, a_new = jnp.split(from_input, 3, axis=-1)
    s_reset, s_keep, s_new = jnp.split(from_state, 3, axis=-1)
    candidate = jnp.tanh(a_new + nn.sigmoid(a_reset + s_reset) * s_new)
    return State(candidate + nn.sigmoid(a_keep + s_keep) * (state.hidden - candidate), None)


def lstm(from_input: Array, from_state: Array, state: State) -> State:
    """c′ = σ(f)·c + σ(i)·tanh(g); h′ = σ(o)·tanh(c′) (Hochreiter and Schmidhuber, 1997)."""
    write, keep, new, read = jnp.split(from_input + from_state, 4, axis=-1)
    assert state.memory is not None
    memory = nn.sigmoid(keep) * state.memory + nn.sigmoid(write) * jnp.tanh(new)
    return State(nn.sigmoid(read) * jnp.tanh(memory), memory)


_CELLS = {"gru": (gru, 3), "lstm": (lstm, 4)}  # the update, and how many gates it takes


class _RecurrentAgent(nn.Module):
    family: str
    width: int
    embedding_size: int
    vocabulary: int

    def cell(self) -> tuple[Callable[[Array, Array, State], State], AffineMap, AffineMap]:
        """The update, and the maps that take an embedding and a state to its gates."""
        update, gates = _CELLS[self.family]
        bound = 1 / math.sqrt(self.width)
        return (
            update,
            Affine(gates * self.width, bound, name="input").weights(self.embedding_size),
            Affine(gates * self.width, bound, name="state").weights(self.width),
        )

    def symbol_embedding(self) -> AffineMap:
        return Affine(self.embedding_size, name="symbol").weights(self.vocabulary)

    def first_state(self, hidden: Float[Array, "game width"]) -> State:
        return State(hidden, jnp.zeros_like(hidden) if self.family == "lstm" else None)


class RecurrentSpeaker(_RecurrentAgent):
    """Starts from what it has seen, and feeds each symbol back as its next input."""

    @nn.compact
    def __call__(self, seen: Tokens, emit: Emit, cues: Message) -> tuple[Message, Message]:
        """The symbols and their logits, at as many positions as there are cues."""
        update, from_embedding, from_state = self.cell()
        # The vocabulary is smaller than a batch of messages, so embedding it whole is cheaper.
        from_symbol = self.symbol_embedding().then(from_embedding)
        to_logits = Affine(self.vocabulary, name="logits").weights(self.width)
        start = from_embedding(parameter(self, "start", normal(0.01, self.embedding_size)))

        def step(carry: tuple[State, Array], cue: Array) -> tuple[Any, Any]:
            state, inputs = carry
            state = update(inputs, from_state(state.hidden), state)
            logits = to_logits(state.hidden)
            symbols = emit(logits, cue)
            return (state, from_symbol(symbols)), (symbols, logits)

        inputs = jnp.broadcast_to(start, (len(cues), len(start)))
        return _over_positions(step, (self.first_state(self._reduced(seen)), inputs), cues)

    def _reduced(self, seen: Tokens) -> Float[Array, "game width"]:
        if seen.vectors.shape[1] == 1:
            return seen.vectors[:, 0]
        # Joined and not averaged: a mean would lose which token carries a flag.
        joined = jnp.where(seen.present[..., None], seen.vectors, 0).reshape(len(seen.vectors), -1)
        return jnp.tanh(Affine(self.width, name="reduce")(joined))


class RecurrentListener(_RecurrentAgent):
    """Offers each of its states as a reading, since a soft message may end anywhere."""

    fixed_length: bool

    @nn.compact
    def __call__(self, message: Message) -> Readings:
        update, from_embedding, from_state = self.cell()
        from_symbol = self.symbol_embedding().then(from_embedding)

        def step(state: State, symbols: Array) -> tuple[State, Array]:
            state = update(from_symbol(symbols), from_state(state.hidden), state)
            return state, state.hidden

        # The first state is zero, so its affine map is just the bias.
        zero = self.first_state(jnp.zeros((len(message), self.width)))
        first = update(from_symbol(message[:, 0]), from_state.b, zero)
        states = first.hidden[:, None]
        if message.shape[1] > 1:
            states = jnp.concatenate([states, _over_positions(step, first, message[:, 1:])], 1)
        chance = channel.stopping_chances(message, self.fixed_length)
        lengths = jnp.arange(message.shape[1], dtype=jnp.float32) + self.fixed_length
        return Readings(states, chance, jnp.broadcast_to(lengths, chance.shape))


def _over_positions(step: Callable[[Any, Array], tuple[Any, Any]], carry: Any, xs: Array) -> Any:
    """The outputs of a scan along axis 1."""
    if xs.shape[1] > _MOST_UNROLLED_STEPS:
        _, stacked = jax.lax.scan(step, carry, xs.swapaxes(0, 1))
        return jax.tree.map(lambda output: output.swapaxes(0, 1), stacked)
    outputs = []
    for x in jnp.unstack(xs, axis=1):
        carry, output = step(carry, x)
        outputs.append(output)
    return jax.tree.map(lambda *each: jnp.stack(each, axis=1), *outputs)
