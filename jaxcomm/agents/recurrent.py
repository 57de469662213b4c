"""Speakers and listeners with a plain RNN, GRU or LSTM cell."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomm.agents.layers import Affine, AffineMap, Table, normal, parameter
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.channels.protocol import Emit, Message, Vectors

# Unrolled steps run faster than a loop, but each adds to the time to compile.
_MOST_UNROLLED_STEPS = 6


class CellState(NamedTuple):
    hidden: Float[Array, "game width"]
    memory: Float[Array, "game width"] | None  # the LSTM's cell state


def rnn(from_input: Array, from_state: Array, state: CellState) -> CellState:
    """h′ = tanh(a + s) (Elman, 1990)."""
    return CellState(jnp.tanh(from_input + from_state), None)


def gru(from_input: Array, from_state: Array, state: CellState) -> CellState:
    """r, z = σ(a + s); u = tanh(a_n + r·s_n); h′ = (1 − z)·u + z·h (Cho et al., 2014)."""
    a_reset, a_keep, a_new = jnp.split(from_input, 3, axis=-1)
    s_reset, s_keep, s_new = jnp.split(from_state, 3, axis=-1)
    candidate = jnp.tanh(a_new + nn.sigmoid(a_reset + s_reset) * s_new)
    return CellState(candidate + nn.sigmoid(a_keep + s_keep) * (state.hidden - candidate), None)


def lstm(from_input: Array, from_state: Array, state: CellState) -> CellState:
    """c′ = σ(f)·c + σ(i)·tanh(g); h′ = σ(o)·tanh(c′) (Hochreiter and Schmidhuber, 1997)."""
    write, keep, new, read = jnp.split(from_input + from_state, 4, axis=-1)
    assert state.memory is not None
    memory = nn.sigmoid(keep) * state.memory + nn.sigmoid(write) * jnp.tanh(new)
    return CellState(nn.sigmoid(read) * jnp.tanh(memory), memory)


# Each cell's update, and how many gates it takes.
_CELLS = {"rnn": (rnn, 1), "gru": (gru, 3), "lstm": (lstm, 4)}


class _RecurrentAgent(nn.Module):
    cell: str = "gru"
    embedding_size: int = 64
    embedding: str = "affine"

    def maps(self, vocabulary: int, width: int) -> tuple[Any, AffineMap, AffineMap]:
        """The maps that take a symbol, an embedding and a state to the cell's gates."""
        gates, bound = _CELLS[self.cell][1] * width, 1 / math.sqrt(width)
        from_embedding = Affine(gates, bound, name="input").weights(self.embedding_size)
        from_state = Affine(gates, bound, name="state").weights(width)
        embed = self._embedding(vocabulary)
        # Embedding first makes a step 1.4 times as fast with 1,100 symbols in 10 dimensions. It
        # rounds differently, so the gated affine agents of the published studies never do it.
        gated_affine = self.cell != "rnn" and self.embedding == "affine"
        if vocabulary > 8 * self.embedding_size and not gated_affine:
            return lambda symbols: from_embedding(embed(symbols)), from_embedding, from_state
        # The vocabulary is smaller than a batch of messages, so embedding it whole is cheaper.
        return embed.then(from_embedding), from_embedding, from_state

    def _embedding(self, vocabulary: int) -> AffineMap:
        if self.embedding == "affine":
            return Affine(self.embedding_size, name="symbol").weights(vocabulary)
        table = Table(name="symbol")(vocabulary, self.embedding_size)
        return AffineMap(table, jnp.zeros(self.embedding_size))

    def first_state(self, hidden: Float[Array, "game width"]) -> CellState:
        return CellState(hidden, jnp.zeros_like(hidden) if self.cell == "lstm" else None)


class RecurrentSpeaker(_RecurrentAgent):
    """Starts from what it has seen, and feeds each symbol back as its next input."""

    @nn.compact
    def __call__(
        self, seen: Tokens, emit: Emit, cues: Vectors, net: Network
    ) -> tuple[Vectors, Vectors]:
        update, vocabulary = _CELLS[self.cell][0], cues.shape[-1]
        from_symbol, from_embedding, from_state = self.maps(vocabulary, net.width)
        to_logits = Affine(vocabulary, name="logits").weights(net.width)
        start = from_embedding(parameter(self, "start", normal(0.01, self.embedding_size)))

        def step(carry: tuple[CellState, Array], cue: Array) -> tuple[Any, Any]:
            state, inputs = carry
            state = update(inputs, from_state(state.hidden), state)
            logits = to_logits(state.hidden)
            symbols = emit(logits, cue)
            return (state, from_symbol(symbols)), (symbols, logits)

        inputs = jnp.broadcast_to(start, (len(cues), len(start)))
        return _over_positions(step, (self.first_state(self._reduced(seen)), inputs), cues)

    def _reduced(self, seen: Tokens) -> Float[Array, "game width"]:
        games, tokens, width = seen.vectors.shape
        if tokens == 1:
            return seen.vectors[:, 0]
        # Joined and not averaged: a mean would lose which token carries a flag.
        joined = jnp.where(seen.present[..., None], seen.vectors, 0).reshape(games, -1)
        return jnp.tanh(Affine(width, name="reduce")(joined))


class RecurrentListener(_RecurrentAgent):
    """Offers each of its states as a reading, since a soft message may end anywhere."""

    @nn.compact
    def __call__(self, message: Message, net: Network) -> Float[Array, "game position width"]:
        update, (games, positions, vocabulary) = _CELLS[self.cell][0], message.vectors.shape
        from_symbol, _, from_state = self.maps(vocabulary, net.width)

        def step(state: CellState, symbols: Array) -> tuple[CellState, Array]:
            state = update(from_symbol(symbols), from_state(state.hidden), state)
            return state, state.hidden

        # The first state is zero, so its affine map is just the bias.
        zero = self.first_state(jnp.zeros((games, net.width)))
        first = update(from_symbol(message.vectors[:, 0]), from_state.b, zero)
        if positions == 1:
            return first.hidden[:, None]
        later = _over_positions(step, first, message.vectors[:, 1:])
        return jnp.concatenate([first.hidden[:, None], later], axis=1)

    def read_whole(self, message: Message, net: Network) -> Tokens:
        return Tokens(self(message, net), message.mask)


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
