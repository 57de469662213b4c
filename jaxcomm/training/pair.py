"""A game's encoders joined to a speaker and a listener."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxcomm.agents import channel
from jaxcomm.agents.interface import Emit, Message, Network, Readings, Tokens
from jaxcomm.agents.randomness import Dropout, Seed
from jaxcomm.agents.recurrent import RecurrentListener, RecurrentSpeaker
from jaxcomm.agents.transformer import TransformerListener, TransformerSpeaker
from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch, Game
from jaxcomm.settings import Settings

Params = dict[str, Any]
"""`speaker` and `listener`, each with the parameters of its `agent` and of the `game`'s encoder."""


def init(game: Game, settings: Settings, games: Batch, key: PRNGKeyArray) -> Params:
    """Fresh parameters for both agents."""
    speaker_key, listener_key = jax.random.split(key)
    cues = blank(settings, games)
    speaker = Speaker(game, settings).init(speaker_key, games, channel.sampled, cues, None)
    listener = Listener(game, settings).init(listener_key, games, cues, None, False)
    return {"speaker": speaker["params"], "listener": listener["params"]}


def blank(settings: Settings, games: Batch, positions: int = 1) -> Message:
    """Zeros in the shape of the games' messages."""
    return jnp.zeros((len(next(iter(games.values()))), positions, settings.vocabulary))


def speak(
    game: Game,
    settings: Settings,
    params: Params,
    games: Batch,
    emit: Emit,
    cues: Message,
    key: PRNGKeyArray | None = None,
) -> tuple[Message, Message]:
    """The symbols, one for each cue, and their logits. A key switches dropout on."""
    with jax.default_matmul_precision(settings.precision):
        speaker: Any = Speaker(game, settings)
        return speaker.apply({"params": params["speaker"]}, games, emit, cues, key, rngs=_rngs(key))


def listen(
    game: Game,
    settings: Settings,
    params: Params,
    games: Batch,
    message: Message,
    key: PRNGKeyArray | None = None,
    last_only: bool = False,
) -> tuple[Any, Readings]:
    """The listener's output at each of its readings, on axis 1. A key switches dropout on."""
    with jax.default_matmul_precision(settings.precision):
        listener: Any = Listener(game, settings)
        return listener.apply(
            {"params": params["listener"]}, games, message, key, last_only, rngs=_rngs(key)
        )


def answer(game: Game, settings: Settings, params: Params, games: Batch, reading: Any) -> Any:
    """The listener's output for any reading, whether or not a message leads to it."""
    net = _network(settings, settings.listener_width, settings.listener_layers, None)
    with jax.default_matmul_precision(settings.precision):
        own = {"params": params["listener"]["game"]}
        return _GameCode(game.listener_output).apply(own, games, reading, net)


class Speaker(nn.Module):
    game: Game
    settings: Settings

    @nn.compact
    def __call__(
        self, games: Batch, emit: Emit, cues: Message, key: PRNGKeyArray | None
    ) -> tuple[Message, Message]:
        settings = self.settings
        net = _network(settings, settings.speaker_width, settings.speaker_layers, key)
        seen = _GameCode(self.game.speaker_tokens, name="game")(games, net)
        require(
            isinstance(seen, Tokens)
            and seen.vectors.ndim == 3
            and seen.vectors.shape[::2] == (len(cues), net.width)
            and seen.present.shape == seen.vectors.shape[:2],
            "speaker_tokens must return Tokens(vectors[game, token, net.width], mask[game, token])",
        )
        agent: nn.Module
        if settings.speaker == "transformer":
            agent = TransformerSpeaker(net, settings.vocabulary, name="agent")
        else:
            sizes = (net.width, settings.embedding_size, settings.vocabulary)
            agent = RecurrentSpeaker(settings.speaker, *sizes, name="agent")
        return agent(seen, emit, cues)


class Listener(nn.Module):
    game: Game
    settings: Settings

    @nn.compact
    def __call__(
        self, games: Batch, message: Message, key: PRNGKeyArray | None, last_only: bool
    ) -> tuple[Any, Readings]:
        settings, whole = self.settings, self.game.attends_to_message
        net = _network(settings, settings.listener_width, settings.listener_layers, key)
        require(
            not whole or settings.speaker == settings.listener == "transformer",
            f"{type(self.game).__name__} needs a transformer speaker and listener, "
            "since its listener attends to the whole message",
        )
        agent: nn.Module
        if settings.listener == "transformer":
            agent = TransformerListener(net, settings.fixed_length, whole, name="agent")
        else:
            sizes = (net.width, settings.embedding_size, settings.vocabulary)
            agent = RecurrentListener(
                settings.listener, *sizes, settings.fixed_length, name="agent"
            )
        readings = agent(message)
        if last_only:
            readings = jax.tree.map(
                lambda each: channel.at_end(each, message, settings.fixed_length), readings
            )

        # Mapping over readings alone leaves the listener's own input embedded just once.
        def output(content: Any) -> Any:
            return self.game.listener_output(games, content, net)

        if readings.chance.shape[1] == 1:  # a mapped axis of size 1 slows XLA's reductions
            only = _GameCode(output, name="game")(jax.tree.map(lambda x: x[:, 0], readings.content))
            return jax.tree.map(lambda x: x[:, None], only), readings
        at_each_reading = nn.vmap(
            _GameCode,
            variable_axes={"params": None},
            split_rngs={"params": False, "dropout": False},
            in_axes=1,
            out_axes=1,
        )
        return at_each_reading(output, name="game")(readings.content), readings


class _GameCode(nn.Module):
    """Gives the layers that a game's method creates a scope of their own."""

    method: Callable[..., Any]

    @nn.compact
    def __call__(self, *args: Any) -> Any:
        return self.method(*args)


def seed_of(key: PRNGKeyArray) -> Seed:
    """A key's own bits are already random, so they serve as a seed without a further draw."""
    return jax.random.key_data(key)[0]


def _rngs(key: PRNGKeyArray | None) -> dict[str, PRNGKeyArray]:
    """For a game that uses Flax's own dropout."""
    return {} if key is None else {"dropout": key}


def _network(settings: Settings, width: int, depth: int, key: PRNGKeyArray | None) -> Network:
    dropout = Dropout(settings.dropout, None if key is None else seed_of(key))
    return Network(width, depth, settings.heads, settings.feed_forward, dropout, key)
