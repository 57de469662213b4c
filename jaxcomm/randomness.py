"""Gumbel noise, whole numbers and dropout from cheap random bits.

The bits are a hash of a seed and each element's index. Unlike `jax.random`'s, they cost a few
instructions and fuse into the operation that uses them. The seeds come from `jax.random`.
"""

import math
import zlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

Seed = UInt32[Array, ""]

_GOLDEN = np.uint32(0x9E3779B1)
_ROOT_OF_HALF = np.float32(0.5**0.5).view(np.int32)


def seed_of(key: PRNGKeyArray) -> Seed:
    """A key's own bits are already random, so they serve as a seed without a further draw."""
    return jax.random.key_data(key)[0]


def gumbel(seed: Seed, shape: tuple[int, ...]) -> Float[Array, "*shape"]:
    """Standard Gumbel noise, −log(−log u), with u strictly between 0 and 1."""
    uniform = ((_bits(seed, (math.prod(shape),)) >> 9).astype(jnp.int32) + 0.5) * 2.0**-23
    # A CPU vectorises the last axis alone. Over ten symbols, this would take 13 times as long.
    return jax.lax.optimization_barrier(-_log(-_log(uniform))).reshape(shape)


def integers(seed: Seed, shape: tuple[int, ...], below: Int[Array, "..."]) -> Int[Array, "*shape"]:
    """Whole numbers from 0 up to `below`. Each is as likely as any other, to within 2⁻³²."""
    bits = _bits(seed, shape)
    return ((bits ^ (bits >> 16)) % below.astype(jnp.uint32)).astype(jnp.int32)


class Dropout(NamedTuple):
    """Zeroes each element independently, and rescales the rest. Without a seed it does nothing."""

    rate: Float[Array, ""] | float = 0.0
    seed: Seed | None = None

    def at(self, place: str | int | Array) -> "Dropout":
        """An independent dropout for a named or numbered place."""
        if self.seed is None:
            return self
        number = np.uint32(zlib.crc32(place.encode())) if isinstance(place, str) else place
        return self._replace(
            seed=_scramble((self.seed + jnp.asarray(number, jnp.uint32)) ^ _GOLDEN)
        )

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if self.seed is None:
            return x
        threshold = jnp.asarray(self.rate * 2.0**32).astype(jnp.uint32)
        return jnp.where(_bits(self.seed, x.shape) >= threshold, x * (1 / (1 - self.rate)), 0)


def _log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The logarithm of positive, normal numbers, which needs no special cases.

    With AVX2 and 1,100 symbols, `jnp.log` would make a step 8% longer.
    """
    # x = 2^exponent · m, with m from √½ to √2. Then log m = 2 artanh s, with |s| < 0.18.
    exponent = (x.view(jnp.int32) - _ROOT_OF_HALF) >> 23
    m = (x.view(jnp.int32) - (exponent << 23)).view(jnp.float32)
    s = (m - 1) / (m + 1)
    return exponent * math.log(2) + s * (2 + s**2 * (2 / 3 + s**2 * (2 / 5 + s**2 * (2 / 7))))


def _bits(seed: Seed, shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    return _scramble(jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) * _GOLDEN + seed)


def _scramble(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Two xorshift-multiply rounds, after which each high bit depends on every input bit."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x21F0AAAD)
    return (bits ^ (bits >> 15)) * np.uint32(0x735A2D97)
