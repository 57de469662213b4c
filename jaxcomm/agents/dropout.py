"""Dropout with a traced rate and cheap random bits."""

import math
import zlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

_GOLDEN = np.uint32(0x9E3779B1)


class Dropout(NamedTuple):
    """Zeroes each element independently, and rescales the rest. Without a seed it does nothing.

    The bits are a hash of each element's index. Unlike `jax.random`'s, they cost a few
    instructions and fuse into the operation that uses them.
    """

    rate: Float[Array, ""] | float = 0.0
    seed: UInt32[Array, ""] | None = None

    def at(self, place: str | Array) -> "Dropout":
        """An independent dropout for a named or numbered place."""
        if self.seed is None:
            return self
        number = np.uint32(zlib.crc32(place.encode())) if isinstance(place, str) else place
        return self._replace(seed=_scramble(self.seed + (number.astype("uint32") + 1) ^ _GOLDEN))

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if self.seed is None:
            return x
        index = jax.lax.iota(jnp.uint32, math.prod(x.shape)).reshape(x.shape)
        threshold = jnp.asarray(self.rate * 2.0**32).astype(jnp.uint32)
        kept = _scramble(index * _GOLDEN + self.seed) >= threshold
        return jnp.where(kept, x * (1 / (1 - self.rate)), 0)


def _scramble(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Two xorshift-multiply rounds, after which each high bit depends on every input bit."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x21F0AAAD)
    return (bits ^ (bits >> 15)) * np.uint32(0x735A2D97)
