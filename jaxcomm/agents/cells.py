"""One step of a plain RNN, a GRU and an LSTM, from the affine maps of its input and its state."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomm.agents.fusion import apart, with_gradient

Units = Float[Array, "*game width"]
Sums = Float[Array, "*game 4*width"]


class CellState(NamedTuple):
    hidden: Units
    memory: Units | None  # the LSTM's cell state


class _Gates(NamedTuple):
    """tanh(g), and tanh(x / 2) for each other gate, which `_sigmoid` turns into σ(x)."""

    write: Units
    keep: Units
    new: Units
    read: Units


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
    assert state.memory is not None
    sums = from_input + from_state
    return _lstm(sums, jnp.broadcast_to(state.memory, (*sums.shape[:-1], sums.shape[-1] // 4)))


CELLS = {"rnn": (rnn, 1), "gru": (gru, 3), "lstm": (lstm, 4)}
"""Each cell's update, and how many gates it takes."""


def _lstm_backward(saved: tuple[_Gates, Units, Units, Units], gradient: CellState) -> tuple:
    # JAX's own gradient stores more arrays and repeats work. With it, a step of the Zipf game
    # with 512 games takes about a fifth longer on a CPU.
    gates, before, hidden, memory = saved
    for_memory = _for_memory(gates, memory, *gradient)
    for_sums = _for_sums(gates, before, hidden, gradient.hidden, for_memory)
    return for_sums, for_memory * _sigmoid(gates.keep)


@with_gradient(_lstm_backward)
def _lstm(sums: Sums, before: Units) -> tuple[CellState, tuple]:
    # A CPU computes tanh faster than σ, and reads four arrays faster than four slices of one.
    write, keep, new, read = jnp.split(sums, 4, axis=-1)
    gates = _Gates(*map(jnp.tanh, (0.5 * write, 0.5 * keep, new, 0.5 * read)))
    memory = _memory(gates, before)
    hidden = _hidden(gates, memory)
    return CellState(hidden, memory), (gates, before, hidden, memory)


def _sigmoid(tanh_of_half: Array) -> Array:
    return 0.5 * tanh_of_half + 0.5


@apart
def _memory(gates: _Gates, before: Units) -> Units:
    return _sigmoid(gates.keep) * before + _sigmoid(gates.write) * gates.new


@apart
def _hidden(gates: _Gates, memory: Units) -> Units:
    return _sigmoid(gates.read) * jnp.tanh(memory)


@apart
def _for_memory(gates: _Gates, memory: Units, for_hidden: Units, from_later: Units) -> Units:
    """The whole gradient of c′, which acts both on later steps and through h′."""
    return from_later + for_hidden * _sigmoid(gates.read) * (1 - jnp.tanh(memory) ** 2)


@apart
def _for_sums(
    gates: _Gates, before: Units, hidden: Units, for_hidden: Units, for_memory: Units
) -> Sums:
    """The gradient of the gates' sums. With t = tanh(x / 2), σ′(x) is (1 − t²) / 4."""
    write, keep, new, read = gates
    by_gate = [
        for_memory * new * 0.25 * (1 - write**2),
        for_memory * before * 0.25 * (1 - keep**2),
        for_memory * _sigmoid(write) * (1 - new**2),
        for_hidden * hidden * 0.5 * (1 - read),
    ]
    return jnp.concatenate(by_gate, axis=-1)
