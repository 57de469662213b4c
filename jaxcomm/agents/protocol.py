"""What training needs from a speaker and a listener, and what passes between them and a game."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxcomm.channels.protocol import Emit, Message, Vectors
from jaxcomm.randomness import Dropout


class Network(NamedTuple):
    """What an agent and its encoder are told: the agent's sizes, and its randomness."""

    width: int
    depth: int
    heads: int
    feed_forward: int
    dropout: Dropout
    """`net.dropout.at("a name")(x)` applies the run's dropout. In evaluation it does nothing."""
    key: PRNGKeyArray | None = None
    """A random key in training, and None in evaluation."""

    @property
    def training(self) -> bool:
        """False in evaluation, and for a frozen agent. Layers such as BatchNorm need to know."""
        return self.key is not None


class Tokens(NamedTuple):
    """A sequence of vectors for each game. Without a mask, all of them are present."""

    vectors: Float[Array, "game token width"]
    mask: Bool[Array, "game token"] | None = None

    @property
    def present(self) -> Bool[Array, "game token"]:
        return jnp.ones(self.vectors.shape[:2], bool) if self.mask is None else self.mask


class Speaker(Protocol):
    """Any Flax module with this `__call__` is a speaker."""

    def __call__(
        self, seen: Tokens, emit: Emit, cues: Vectors, net: Network
    ) -> tuple[Vectors, Vectors]:
        """Produce logits in the shape of `cues`, and return `emit`'s choices and those logits.

        `emit(logits, cue)` works on one position or on all at once. A speaker that calls it one
        position at a time can feed each choice back into its next step.

        Args:
            seen: What the game shows the speaker.
            emit: The channel's way of choosing.
            cues: For each game and position, the second argument of `emit`.
            net: The speaker's sizes and randomness.
        """


class Listener(Protocol):
    """Any Flax module with this `__call__` is a listener.

    A game whose `attends_to_message` is true calls `read_whole(message, net)` in its place,
    which must return `Tokens`.
    """

    def __call__(self, message: Message, net: Network) -> Float[Array, "game *position width"]:
        """Return a reading, the vector from which the game works out the listener's answer.

        It is either `[game, width]`, or `[game, position, width]` with a reading after each
        position. Only the second lets a Gumbel-softmax speaker weigh up where to stop.

        Args:
            message: What the channel delivers.
            net: The listener's sizes and randomness.
        """
