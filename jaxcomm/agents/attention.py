"""Post-norm Transformer layers and stacks (Vaswani et al., 2017).

Inside a stack, arrays are [width, token × game]: see `contraction` for why games come last.
"""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomm.agents.contraction import contract
from jaxcomm.agents.layers import Affine, AffineMap, constant, parameter
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.errors import require
from jaxcomm.randomness import Dropout

Columns = Float[Array, "width token*game"]


class Memory(NamedTuple):
    """What queries attend to."""

    keys: Float[Array, "head channel key game"]
    values: Float[Array, "head channel key game"]
    mask: Bool[Array, "key #query #game"] | None


class LayerNorm(nn.Module):
    """Normalises along one axis, with ε = 1e-5."""

    axis: int = -1

    @nn.compact
    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        width, others = x.shape[self.axis], [i for i in range(x.ndim) if i != self.axis % x.ndim]
        scale = jnp.expand_dims(parameter(self, "scale", constant(1, width)), others)
        bias = jnp.expand_dims(parameter(self, "b", constant(0, width)), others)
        centred = x - x.mean(self.axis, keepdims=True)
        variance = (centred * centred).mean(self.axis, keepdims=True)
        return centred * jax.lax.rsqrt(variance + 1e-5) * scale + bias


class Attention(nn.Module):
    """Multi-head attention, in two halves so that keys and values can be kept."""

    width: int
    heads: int

    def setup(self) -> None:
        require(
            self.width % self.heads == 0,
            f"a Transformer's width ({self.width}) must be a multiple of heads ({self.heads})",
        )
        xavier = math.sqrt(6 / (self.width + 3 * self.width))
        self.qkv = Affine(3 * self.width, xavier, zero_bias=True)
        self.out = Affine(self.width, zero_bias=True)

    def memory(self, x: Columns, games: int, mask: Bool[Array, "game token"] | None) -> Memory:
        key_mask = None if mask is None else mask.T[:, None]
        return Memory(self._project(1, x, games), self._project(2, x, games), key_mask)

    def __call__(self, x: Columns, memory: Memory, dropout: Dropout) -> Columns:
        queries = self._project(0, x, memory.keys.shape[-1]) / math.sqrt(self.width / self.heads)
        scores = contract("hcqg,hckg->hkqg", queries, memory.keys)
        if memory.mask is not None:
            scores = jnp.where(memory.mask, scores, -1e30)
        # XLA's reductions are slow beside an axis of size 1, so queries and games are merged.
        weights = dropout(jax.nn.softmax(scores.reshape(*scores.shape[:2], -1), axis=1))
        mixed = contract("hkqg,hckg->hcqg", weights.reshape(scores.shape), memory.values)
        return self.out.on_columns(mixed.reshape(x.shape))

    def _project(
        self, third: int, x: Columns, games: int
    ) -> Float[Array, "head channel token game"]:
        part = AffineMap(*(jnp.split(each, 3, -1)[third] for each in self.qkv.weights(self.width)))
        return part.on_columns(x).reshape(self.heads, self.width // self.heads, -1, games)


class Layer(nn.Module):
    """Self-attention, cross-attention if there is another memory, then a feed-forward pair."""

    net: Network

    def setup(self) -> None:
        self.own = Attention(self.net.width, self.net.heads)
        self.cross = Attention(self.net.width, self.net.heads)
        self.ff1 = Affine(self.net.feed_forward)
        self.ff2 = Affine(self.net.width)
        self.norm = [LayerNorm(axis=0) for _ in range(3)]

    def __call__(self, x: Columns, own: Memory, other: Memory | None, dropout: Dropout) -> Columns:
        dropout, norms = dropout.at("/".join(self.path)), iter(self.norm)

        def residual(x: Columns, change: Columns, place: str) -> Columns:
            return next(norms)(x + dropout.at(place)(change))

        x = residual(x, self.own(x, own, dropout.at("own weights")), "own")
        if other is not None:
            x = residual(x, self.cross(x, other, dropout.at("cross weights")), "cross")
        inner = dropout.at("inner")(_gelu(self.ff1.on_columns(x)))
        return residual(x, self.ff2.on_columns(inner), "feed-forward")


class Stack(nn.Module):
    """An encoder or, given a memory to attend to, a decoder with no causal mask."""

    net: Network

    @nn.compact
    def __call__(
        self, tokens: Tokens, memory: Tokens | None = None, at: Int[Array, " game"] | None = None
    ) -> Float[Array, "game token width"]:
        """The output at every token or, more cheaply, just the one `at` a position in each game."""
        x, (games, count, width) = columns(tokens.vectors), tokens.vectors.shape
        for index in range(self.net.depth):
            layer, other = Layer(self.net, name=f"layer_{index}"), None
            own = layer.own.memory(x, games, tokens.mask)
            if memory is not None:
                other = layer.cross.memory(columns(memory.vectors), games, memory.mask)
            if at is not None and index == self.net.depth - 1:
                x = (x.reshape(width, count, games) * jax.nn.one_hot(at, count, axis=0)).sum(1)
            x = layer(x, own, other, self.net.dropout)
        return x.reshape(width, -1, games).T


def columns(vectors: Float[Array, "game token width"]) -> Columns:
    return vectors.T.reshape(vectors.shape[-1], -1)


def _gelu(x: Array) -> Array:
    """Exact GELU. `jax.nn.gelu` goes through erfc, which takes twice as long on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))
