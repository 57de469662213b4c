"""What training needs from a channel."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomm.errors import InputError
from jaxcomm.settings import Settings

EOS = 0
"""The symbol that ends a message. It also pads a message that has no EOS of its own."""

Vectors = Float[Array, "game position size"]
"""A vector for each position of each game's message."""

Emit = Callable[[Float[Array, "*batch size"], Float[Array, "*batch size"]], Array]
"""Turns logits and their cues into the vectors that are sent, for one position or for many."""


class Message(NamedTuple):
    """A batch of messages, as the listener receives them."""

    vectors: Vectors
    """What the listener reads. The built-in channel sends one-hot or soft vectors."""
    symbols: Int[Array, "game position"]
    """What a transcript stores: whole numbers from 1 up, with 0 for EOS and padding."""
    last: Int[Array, " game"]
    """The last position that the listener reads, which is the first EOS if there is one."""
    length: Float[Array, " game"]
    """How many symbols the length cost is charged for. It may carry a gradient."""
    stops: Float[Array, "game position"] | None = None
    """The chance that the message ends at each position, if the loss is to be weighted by it."""

    @classmethod
    def without_eos(cls, vectors: Vectors, symbols: Int[Array, "game position"]) -> "Message":
        """Messages that end with their last symbol. Any zeros after it are padding."""
        length = (symbols != EOS).sum(axis=1)
        return cls(vectors, symbols, length - 1, length.astype(jnp.float32))

    @property
    def mask(self) -> Bool[Array, "game position"]:
        """True at the positions up to and including `last`."""
        return jnp.arange(self.vectors.shape[1]) <= self.last[:, None]

    def at_end(self, by_position: Float[Array, "game position *rest"]) -> Array:
        """From a value for each position, the one where each message ends."""
        # A look-up's gradient would be a scatter, which makes a Zipf step about 5% longer.
        values = jnp.unstack(by_position, axis=1)
        last = self.last % len(values)  # an empty message without EOS has −1
        return jax.lax.select_n(jax.lax.broadcast_in_dim(last, values[0].shape, (0,)), *values)


class Turn(NamedTuple):
    """What a channel is told about the batch that is being played."""

    settings: Settings
    training: bool
    """Explore and update any state if this is true, and otherwise be greedy."""
    key: PRNGKeyArray
    """The channel's own randomness. It is there in evaluation too, for noise."""
    epoch: Int[Array, ""]
    """How many epochs the agents have finished."""
    real: Bool[Array, " game"]
    """False for the repeated games that fill up the last batch of an epoch."""

    @property
    def games(self) -> int:
        """How many games the batch has."""
        return len(self.real)

    def mean(self, values: Float[Array, " game"]) -> Float[Array, ""]:
        """The mean over the batch's real games."""
        return (self.real / self.real.sum() * values).sum()


class Outcome(NamedTuple):
    """How a batch of training games went, for a channel to learn from."""

    message: Message
    """The messages as the speaker sent them, before any noise."""
    logits: Vectors
    cost: Float[Array, " game"]
    """Each game's loss, with its length cost and any extra terms."""
    log_prob: Float[Array, " game"] | None
    """The log-probability of the listener's choices, if it sampled any."""


class Channel(nn.Module):
    """Decides what is sent, where a message ends, and how the speaker gets a gradient.

    Subclass this, or `SymbolChannel` to change one thing about the built-in channel, and write the
    first three methods. A channel is a Flax module, so it can have parameters and other state.
    They are stored and trained with the speaker's.
    """

    def emitter(self, turn: Turn) -> tuple[Emit, Vectors]:
        """The function that makes the speaker's choices, and a cue for each choice.

        The speaker gives logits in the shape of the cues, and calls `emit(logits, cue)` on them.
        A cue is whatever `emit` needs besides the logits, such as random noise.
        """
        raise InputError(f"{type(self).__name__} has no emitter method")

    def message(self, emitted: Vectors, logits: Vectors, turn: Turn) -> Message:
        """The message that the emitted vectors make."""
        raise InputError(f"{type(self).__name__} has no message method")

    def spell(self, symbols: Int[Array, "game position"], turn: Turn) -> Message:
        """The message that has these symbols, for stored and hand-written messages."""
        raise InputError(f"{type(self).__name__} has no spell method")

    def carry(self, message: Message, turn: Turn) -> Message:
        """What reaches the listener. Noise belongs here."""
        return message

    def loss(self, outcome: Outcome, turn: Turn) -> Float[Array, " game"]:
        """A term to add to each game's training loss, such as REINFORCE's."""
        return jnp.zeros(turn.games)

    def log_prob(self, message: Message, logits: Vectors, turn: Turn) -> Float[Array, " game"]:
        """The log-probability of a message's symbols, at the positions that there are logits for.

        It is NaN unless the channel defines it.
        """
        return jnp.full(turn.games, jnp.nan)

    @nn.nowrap
    def has_eos(self, settings: Settings) -> bool:
        """Whether messages end with the symbol 0. If not, each has `max_length` symbols."""
        return False
