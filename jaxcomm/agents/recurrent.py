"""Speakers and listeners with a plain RNN, GRU or LSTM cell."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomm.agents.cells import CELLS, CellState
from jaxcomm.agents.fusion import on_cpu
from jaxcomm.agents.layers import Affine, AffineMap, Table, normal, parameter, summed_rows
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.agents.sharing import Rows, by_game, distinct, worth_sharing
from jaxcomm.channels.protocol import EOS, Emit, Message, Vectors

# Unrolled steps run faster than a loop, but each adds to the time to compile.
_MOST_UNROLLED_STEPS = 6


class _Past(NamedTuple):
    """The states of a batch. Games that have had the same inputs may share a row."""

    state: CellState
    rows: Rows


class _Cell(NamedTuple):
    """A cell with its weights."""

    update: Callable[[Array, Array, CellState], CellState]
    from_symbol: Callable[[Array], Array]
    from_state: AffineMap
    one_hot: bool

    def read(self, past: _Past, symbols: Float[Array, "game symbol"]) -> _Past:
        """The states after one more symbol."""
        (games, vocabulary), count = symbols.shape, len(past.state.hidden)
        before = (self.from_state(past.state.hidden), past.state)
        if past.rows is None or not (self.one_hot and worth_sharing(count * vocabulary, games)):
            # A single row needs no look-up, since it broadcasts.
            before = by_game(before, past.rows if count > 1 else None)
            return _Past(self.update(self._inputs(symbols), *before), None)
        # Early in a message there are few possible prefixes, so each row reads every symbol.
        before = jax.tree.map(lambda each: each[:, None], before)
        after = self.update(self.from_symbol(jnp.eye(vocabulary)), *before)
        return _Past(
            jax.tree.map(lambda each: jax.lax.collapse(each, 0, 2), after),
            past.rows * vocabulary + _numbers(symbols),
        )

    def read_in_all(self, past: _Past, symbol: Float[Array, " symbol"]) -> _Past:
        """The states after a symbol that is the same in every game."""
        from_state = self.from_state(past.state.hidden)
        return _Past(self.update(self.from_symbol(symbol), from_state, past.state), past.rows)

    def _inputs(self, symbols: Float[Array, "game symbol"]) -> Array:
        """`from_symbol`, by a look-up where that is cheaper: 3 to 6% of a Zipf step."""
        games, vocabulary = symbols.shape
        if not (self.one_hot and worth_sharing(vocabulary, games)):
            return self.from_symbol(symbols)
        table, numbers = self.from_symbol(jnp.eye(vocabulary)), _numbers(symbols)
        # The gradient of `by_game` is a scatter. On a CPU, that takes a further 5% off the step.
        if on_cpu():
            return by_game(table, numbers)
        return summed_rows(table, numbers[:, None], (vocabulary,))


def _numbers(one_hots: Float[Array, "game symbol"]) -> Int[Array, " game"]:
    return (one_hots * jnp.arange(one_hots.shape[1])).sum(axis=1).astype(int)


class _RecurrentAgent(nn.Module):
    cell: str = "gru"
    embedding_size: int = 64
    embedding: str = "affine"
    one_hot: bool = False
    """A promise that symbols are one-hot and need no gradient, which lets games share states."""

    def weights(self, vocabulary: int, width: int) -> tuple[_Cell, AffineMap]:
        """The cell, and the map that takes an embedding to its gates."""
        update, gates = CELLS[self.cell]
        bound = 1 / math.sqrt(width)
        from_embedding = Affine(gates * width, bound, name="input").weights(self.embedding_size)
        from_state = Affine(gates * width, bound, name="state").weights(width)
        embed = self._embedding(vocabulary)
        cell = _Cell(
            update, lambda symbols: from_embedding(embed(symbols)), from_state, self.one_hot
        )
        # A small vocabulary is cheaper to embed whole than a batch of messages is. With 1,100
        # symbols in 10 dimensions, that would make a step 1.4 times as slow.
        if vocabulary <= 8 * self.embedding_size:
            cell = cell._replace(from_symbol=embed.then(from_embedding).__call__)
        return cell, from_embedding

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
        cell, from_embedding = self.weights(cues.shape[-1], net.width)
        to_logits = Affine(cues.shape[-1], name="logits").weights(net.width)
        start = from_embedding(parameter(self, "start", normal(0.01, self.embedding_size)))
        inputs, rows = distinct(seen)
        state = self.first_state(self._reduced(inputs))
        first = _Past(cell.update(start, cell.from_state(state.hidden), state), rows)

        def step(earlier: tuple[_Past, Array] | None, cue: Array) -> tuple[Any, Any]:
            past = first if earlier is None else cell.read(*earlier)
            logits = by_game(to_logits(past.state.hidden), past.rows)
            symbols = emit(logits, cue)
            return (past, symbols), (symbols, logits)

        return _over_positions(step, None, cues)[1]

    def _reduced(self, seen: Tokens) -> Float[Array, "game width"]:
        games, tokens, width = seen.vectors.shape
        if tokens == 1:
            return seen.vectors[:, 0]
        # Joined and not averaged: a mean would lose which token carries a flag.
        joined = jnp.where(seen.present[..., None], seen.vectors, 0).reshape(games, -1)
        return jnp.tanh(Affine(width, name="reduce")(joined))


class RecurrentListener(_RecurrentAgent):
    """Offers each of its states as a reading, since a soft message may end anywhere."""

    ends_with_eos: bool = False
    """A promise that every message which reaches the last position has a certain EOS there."""

    @nn.compact
    def __call__(self, message: Message, net: Network) -> Float[Array, "game position width"]:
        games, _, vocabulary = message.vectors.shape
        cell, _ = self.weights(vocabulary, net.width)

        def step(past: _Past, symbols: Array) -> tuple[_Past, Array]:
            past = cell.read(past, symbols)
            return past, by_game(past.state.hidden, past.rows)

        zero = _Past(self.first_state(jnp.zeros((1, net.width))), jnp.zeros(games, int))
        if not self.ends_with_eos:
            return _over_positions(step, zero, message.vectors)[1]
        # With 1,100 symbols, embedding that EOS for each game would take 7% of a step.
        past, readings = _over_positions(step, zero, message.vectors[:, :-1])
        past = cell.read_in_all(past, jax.nn.one_hot(EOS, vocabulary))
        return jnp.hstack([readings, by_game(past.state.hidden, past.rows)[:, None]])

    def read_whole(self, message: Message, net: Network) -> Tokens:
        return Tokens(self(message, net), message.mask)


def _over_positions(step: Callable[[Any, Array], tuple[Any, Any]], carry: Any, xs: Array) -> Any:
    """A scan along axis 1, whose carry may change its shape in the first steps."""
    outputs, settled = [], False
    for done, x in enumerate(jnp.unstack(xs, axis=1)):
        if settled and xs.shape[1] - done > _MOST_UNROLLED_STEPS:
            carry, stacked = jax.lax.scan(step, carry, xs[:, done:].swapaxes(0, 1))
            outputs.append(jax.tree.map(lambda each: each.swapaxes(0, 1), stacked))
            break
        before, (carry, output) = carry, step(carry, x)
        settled = jax.tree.map(jnp.shape, before) == jax.tree.map(jnp.shape, carry)
        outputs.append(jax.tree.map(lambda each: each[:, None], output))
    return carry, jax.tree.map(lambda *each: jnp.concatenate(each, axis=1), *outputs)
