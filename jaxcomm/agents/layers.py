"""Affine maps and embeddings, initialised as in the papers (PyTorch's way, not Flax's)."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray


def parameter(module: nn.Module, name: str, draw: Callable[[PRNGKeyArray], Array]) -> Array:
    """`module.param`, except that `draw` is traced at initialisation only."""
    return module.variable("params", name, lambda: draw(module.make_rng("params"))).value


def uniform(bound: float, *shape: int) -> Callable[[PRNGKeyArray], Array]:
    return partial(jax.random.uniform, shape=shape, minval=-bound, maxval=bound)


def normal(deviation: float, *shape: int) -> Callable[[PRNGKeyArray], Array]:
    return lambda key: deviation * jax.random.normal(key, shape)


def constant(value: float, *shape: int) -> Callable[[PRNGKeyArray], Array]:
    return lambda _: jnp.full(shape, value, jnp.float32)


class AffineMap(NamedTuple):
    """x·W + b."""

    W: Float[Array, "inputs outputs"]
    b: Float[Array, " outputs"]

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        # With the leading axes merged, the weight gradient needs no transposed copy.
        rows = x.reshape(-1, x.shape[-1])
        return (rows @ self.W + self.b).reshape(*x.shape[:-1], -1)

    def on_columns(self, x: Float[Array, "inputs batch"]) -> Float[Array, "outputs batch"]:
        return self.W.T @ x + self.b[:, None]

    def then(self, second: "AffineMap") -> "AffineMap":
        """The single map that equals this one followed by the second."""
        return AffineMap(self.W @ second.W, second(self.b))


class Affine(nn.Module):
    """A learned affine map, uniform within ±1/√fan-in unless other bounds are given."""

    features: int
    bound: float | None = None
    zero_bias: bool = False

    @nn.compact
    def weights(self, fan_in: int) -> AffineMap:
        bound = self.bound or 1 / math.sqrt(fan_in)
        bias = constant(0, self.features) if self.zero_bias else uniform(bound, self.features)
        return AffineMap(
            parameter(self, "W", uniform(bound, fan_in, self.features)), parameter(self, "b", bias)
        )

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        return self.weights(x.shape[-1])(x)

    def on_columns(self, x: Float[Array, "inputs batch"]) -> Float[Array, "features batch"]:
        return self.weights(len(x)).on_columns(x)


class Table(nn.Module):
    """A learned N(0, 1) array: an embedding table, or marker vectors."""

    @nn.compact
    def __call__(self, *shape: int) -> Array:
        return parameter(self, "vectors", normal(1, *shape))


def one_hots(
    values: Int[Array, "*batch attribute"], sizes: tuple[int, ...]
) -> Float[Array, "*batch column"]:
    """The attributes' one-hot vectors, joined."""
    padded = jax.nn.one_hot(values, max(sizes)).reshape(*values.shape[:-1], -1)
    return padded if len(set(sizes)) == 1 else padded[..., _real_columns(sizes)]


def summed_rows(
    table: Float[Array, "column width"],
    values: Int[Array, "*batch attribute"],
    sizes: tuple[int, ...],
) -> Float[Array, "*batch width"]:
    """`one_hots(values, sizes) @ table`, as a look-up, which is cheaper than the product."""
    blocks = jnp.split(table, np.cumsum(sizes)[:-1])
    # On a GPU, the gradient of a look-up by narrower integers is a serial loop.
    values = values.astype(jnp.int32)
    rows = [block.at[values[..., a]].get(mode="clip") for a, block in enumerate(blocks)]
    return sum(rows[1:], start=rows[0])


def embeddings(
    tables: Float[Array, "attribute value size"], values: Int[Array, "*batch attribute"]
) -> Float[Array, "*batch attribute size"]:
    """Each attribute's value, embedded by that attribute's table."""
    return jnp.einsum("...av,avs->...as", jax.nn.one_hot(values, tables.shape[1]), tables)


def joined_embeddings(
    tables: Float[Array, "attribute value size"],
    values: Int[Array, "*batch attribute"],
    affine: Affine,
) -> Float[Array, "*batch features"]:
    """Embed each attribute's value, join the embeddings, and apply the affine map.

    The map is folded into the tables, which have far fewer rows than a batch has objects.
    """
    attributes, choices, size = tables.shape
    weights = affine.weights(attributes * size)
    folded = (tables @ weights.W.reshape(attributes, size, -1)).reshape(attributes * choices, -1)
    return summed_rows(folded, values, (choices,) * attributes) + weights.b


def _real_columns(sizes: tuple[int, ...]) -> np.ndarray:
    return np.flatnonzero(np.arange(max(sizes)) < np.array(sizes)[:, None])
