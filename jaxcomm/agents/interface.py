"""What passes between a game and its agents."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxcomm.agents.randomness import Dropout

Message = Float[Array, "game position symbol"]
"""One vector over the vocabulary at each position: one-hot, or soft in training."""

Emit = Callable[[Float[Array, "game symbol"], Float[Array, "game symbol"]], Array]
"""Chooses a position's symbols from its logits and its cue, such as noise or a given symbol."""


class Network(NamedTuple):
    """An agent's sizes, for a game's encoder to fit, and its randomness while it trains."""

    width: int
    depth: int
    heads: int
    feed_forward: int
    dropout: Dropout
    key: PRNGKeyArray | None = None


class Tokens(NamedTuple):
    """A sequence of vectors for each game. Without a mask, all of them are present."""

    vectors: Float[Array, "game token width"]
    mask: Bool[Array, "game token"] | None = None

    @property
    def present(self) -> Bool[Array, "game token"]:
        return jnp.ones(self.vectors.shape[:2], bool) if self.mask is None else self.mask


class Readings(NamedTuple):
    """What a listener has understood at each place where the message may have stopped."""

    content: Float[Array, "game reading width"] | Tokens
    chance: Float[Array, "game reading"]
    length: Float[Array, "game reading"]
