"""The built-in channel."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomm import randomness
from jaxcomm.channels import estimators
from jaxcomm.channels.protocol import EOS, Channel, Emit, Message, Outcome, Turn, Vectors
from jaxcomm.errors import require
from jaxcomm.settings import Settings


class SymbolChannel(Channel):
    """Sends a sequence of symbols from a vocabulary, as the settings of the channel describe."""

    @nn.nowrap
    def has_eos(self, settings: Settings) -> bool:
        return not settings.fixed_length

    def emitter(self, turn: Turn) -> tuple[Emit, Vectors]:
        settings = turn.settings
        shape = (turn.games, settings.max_length, settings.vocabulary)
        if not turn.training:
            return estimators.sampled, jnp.zeros(shape)
        emit: Emit = estimators.sampled
        if settings.estimator != "reinforce":
            emit = partial(getattr(estimators, settings.estimator), temperature=temperature(turn))
        return emit, self.gumbel(shape, turn)

    def gumbel(self, shape: tuple[int, ...], turn: Turn) -> Vectors:
        """The noise that makes the speaker's choices random in training."""
        return randomness.gumbel(randomness.seed_of(turn.key), shape)

    def message(self, emitted: Vectors, logits: Vectors, turn: Turn) -> Message:
        if not self.has_eos(turn.settings):
            # Symbols count from 1, so that no analysis can mistake one for an ending.
            return _without_eos(emitted, emitted.argmax(axis=-1) + 1, turn)
        # A last, certain EOS ends the messages that the speaker has not ended.
        eos = jax.nn.one_hot(jnp.full((turn.games, 1), EOS), emitted.shape[-1])
        return _with_eos([emitted, eos], turn)

    def spell(self, symbols: Int[Array, "game position"], turn: Turn) -> Message:
        if self.has_eos(turn.settings):
            return _with_eos([jax.nn.one_hot(symbols, turn.settings.vocabulary)], turn)
        return _without_eos(jax.nn.one_hot(symbols - 1, turn.settings.vocabulary), symbols, turn)

    def carry(self, message: Message, turn: Turn) -> Message:
        """Replace each symbol, with the chance `noise`, by any other. EOS is left alone."""
        if turn.settings.noise is None:
            return message
        eos, others = jnp.split(message.vectors, [int(self.has_eos(turn.settings))], axis=-1)
        count, shape = others.shape[-1], message.symbols.shape
        hit_key, shift_key = jax.random.split(jax.random.fold_in(turn.key, 1))
        hit = jax.random.bernoulli(hit_key, turn.settings.noise, shape) & (message.symbols != EOS)
        # Rotating a vector moves a soft symbol as it does a one-hot one, gradient and all.
        shift = hit * jax.random.randint(shift_key, shape, 1, count)
        sources = (jnp.arange(count) - shift[..., None]) % count
        vectors = jnp.concatenate([eos, jnp.take_along_axis(others, sources, axis=-1)], axis=-1)
        symbols = jnp.where(hit, (message.symbols - 1 + shift) % count + 1, message.symbols)
        return message._replace(vectors=vectors, symbols=symbols)

    def loss(self, outcome: Outcome, turn: Turn) -> Float[Array, " game"]:
        if turn.settings.estimator != "reinforce":
            require(
                outcome.log_prob is None,
                "this game's score has no gradient, so estimator must be reinforce",
            )
            return jnp.zeros(turn.games)
        log_prob = self.log_prob(outcome.message, outcome.logits, turn)
        return estimators.reinforce(
            outcome.cost - self.baseline(outcome.cost, turn),
            log_prob if outcome.log_prob is None else log_prob + outcome.log_prob,
            turn.settings.entropy_bonus * self.entropy(outcome.message, outcome.logits, turn),
        )

    def baseline(self, cost: Float[Array, " game"], turn: Turn) -> Float[Array, " game"]:
        """What REINFORCE compares each game's cost with."""
        match turn.settings.baseline:
            case "batch":
                return estimators.mean_of_others(cost, turn)
            case "running_mean":
                return jnp.full_like(cost, self._running_mean(turn.mean(cost), turn))
        return jnp.zeros_like(cost)

    def _running_mean(self, cost: Float[Array, ""], turn: Turn) -> Float[Array, ""]:
        """The mean cost of all earlier training batches, or 0 if there were none."""
        mean = self.get_variable("baseline", "mean", jnp.float32(0))
        batches = self.get_variable("baseline", "batches", jnp.int32(0))
        change = (cost - mean) / (batches + 1) if turn.training else 0
        self.put_variable("baseline", "mean", mean + change)
        self.put_variable("baseline", "batches", batches + turn.training)
        return mean

    def entropy(self, message: Message, logits: Vectors, turn: Turn) -> Float[Array, " game"]:
        """The speaker's mean entropy over each message, in nats."""
        log_probs, chosen = jax.nn.log_softmax(logits), message.mask[:, : logits.shape[1]]
        counted = chosen if turn.settings.entropy_over == "choices" else message.mask
        return (-(jnp.exp(log_probs) * log_probs).sum(axis=-1) * chosen).sum(1) / counted.sum(1)

    def log_prob(self, message: Message, logits: Vectors, turn: Turn) -> Float[Array, " game"]:
        positions = logits.shape[1]
        by_position = (jax.nn.log_softmax(logits) * message.vectors[:, :positions]).sum(axis=-1)
        return (by_position * message.mask[:, :positions]).sum(axis=1)


def _with_eos(parts: list[Vectors], turn: Turn) -> Message:
    """The message whose positions are those of the parts, one after another."""
    # Joined last, a constant part costs no gradient, which is dear with many symbols.
    vectors, symbols = jnp.hstack(parts), jnp.hstack([part.argmax(axis=-1) for part in parts])
    ends = jnp.hstack([part[..., EOS] for part in parts])
    last = jnp.hstack([estimators.is_largest(part)[..., EOS] for part in parts]).argmax(axis=-1)
    # |e| = Σ_t (1 − y_t[EOS]) up to the first EOS, which keeps its gradient.
    length = jnp.where(jnp.arange(ends.shape[1]) <= last[:, None], 1 - ends, 0).sum(axis=1)
    if turn.settings.estimator == "reinforce":
        return Message(vectors, symbols, last, length)
    # w_t = y_t[EOS] · Π_{s<t} (1 − y_s[EOS]), which is one-hot for discrete symbols.
    going_on = jnp.cumprod(jnp.pad(1 - ends[:, :-1], ((0, 0), (1, 0)), constant_values=1), 1)
    return Message(vectors, symbols, last, length, ends * going_on)


def _without_eos(vectors: Vectors, symbols: Int[Array, "game position"], turn: Turn) -> Message:
    message = Message.without_eos(vectors, symbols)
    if not turn.settings.end_marker:
        return message
    # The listener reads the marker, but it is stored as padding and has no length.
    symbols = jnp.pad(symbols, ((0, 0), (0, 1)))
    marker = jax.nn.one_hot(0, vectors.shape[-1])
    vectors = jnp.where(
        symbols[..., None] == EOS, marker, jnp.pad(vectors, ((0, 0), (0, 1), (0, 0)))
    )
    return Message(vectors, symbols, message.last + 1, message.length)


def temperature(turn: Turn) -> Float[Array, ""]:
    """The Gumbel-softmax temperature in this epoch."""
    settings = turn.settings
    decayed = settings.temperature * settings.temperature_decay ** jnp.float32(turn.epoch)
    return jnp.maximum(decayed, jnp.minimum(settings.min_temperature, settings.temperature))
