"""One step of a plain RNN, a GRU and an LSTM, from the affine maps of its input and its state."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomm.agents.fusion import apart, with_gradient

Units = Float[Array, "*game width"]
Gates = Float[Array, "*game 4*width"]


class CellState(NamedTuple):
    hidden: Units
    memory: Units | None  # the LSTM's cell state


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


def _lstm_backward(saved: tuple[Gates, Units, Units, Units], gradient: CellState) -> tuple:
    # JAX's own gradient stores more arrays and repeats work. With it, a step of the Zipf game
    # with 512 games takes about a fifth longer on a CPU.
    gates, before, hidden, memory = saved
    for_memory = _for_memory(gates, memory, *gradient)
    for_sums = _for_sums(gates, before, hidden, gradient.hidden, for_memory)
    return for_sums, for_memory * _sigmoid(_split(gates)[1])


@with_gradient(_lstm_backward)
def _lstm(sums: Gates, before: Units) -> tuple[CellState, tuple]:
    # As σ(x) = (1 + tanh(x / 2)) / 2, one pass of tanh serves all four gates. Three of them are
    # kept in that form, and `_sigmoid` finishes them where they are used.
    gates = jnp.tanh(sums * np.repeat(np.float32([0.5, 0.5, 1, 0.5]), before.shape[-1]))
    memory = _memory(gates, before)
    hidden = _hidden(gates, memory)
    return CellState(hidden, memory), (gates, before, hidden, memory)


def _split(gates: Gates) -> list[Units]:
    return jnp.split(gates, 4, axis=-1)


def _sigmoid(tanh_of_half: Array) -> Array:
    return 0.5 * tanh_of_half + 0.5


@apart
def _memory(gates: Gates, before: Units) -> Units:
    write, keep, new, _ = _split(gates)
    return _sigmoid(keep) * before + _sigmoid(write) * new


@apart
def _hidden(gates: Gates, memory: Units) -> Units:
    return _sigmoid(_split(gates)[3]) * jnp.tanh(memory)


@apart
def _for_memory(gates: Gates, memory: Units, for_hidden: Units, from_later: Units) -> Units:
    """The whole gradient of c′, which acts both on later steps and through h′."""
    return from_later + for_hidden * _sigmoid(_split(gates)[3]) * (1 - jnp.tanh(memory) ** 2)


@apart
def _for_sums(
    gates: Gates, before: Units, hidden: Units, for_hidden: Units, for_memory: Units
) -> Gates:
    """The gradient of the gates' sums. With t = tanh(x / 2), σ′(x) is (1 − t²) / 4."""
    write, keep, new, read = _split(gates)
    by_gate = [
        for_memory * new * 0.25 * (1 - write**2),
        for_memory * before * 0.25 * (1 - keep**2),
        for_memory * _sigmoid(write) * (1 - new**2),
        for_hidden * hidden * 0.5 * (1 - read),
    ]
    return jnp.concatenate(by_gate, axis=-1)
