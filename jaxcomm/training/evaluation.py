"""Trained agents at play, from NumPy arrays to NumPy arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomm.agents import channel
from jaxcomm.agents.interface import Message
from jaxcomm.games.protocol import Batch, Game
from jaxcomm.games.sampling import Games
from jaxcomm.settings import Settings
from jaxcomm.training import objective, pair, run
from jaxcomm.training.compiled import compiled
from jaxcomm.training.pair import Params

# Every split is played in chunks of one size, so that one program serves them all.
_CHUNK = 256

Symbols = Int[np.ndarray, "game position"]


@dataclass(frozen=True, eq=False)
class Player:
    """One run's speaker and listener. Messages are symbols, padded with EOS."""

    game: Game
    settings: Settings
    params: Params

    def play(self, games: Games) -> dict[str, np.ndarray]:
        """Greedy `messages` and `uncut_messages`, with each game's loss, accuracy and length."""
        return self.in_chunks(_play, games)

    def rate(
        self, games: Games, messages: Symbols
    ) -> tuple[Float[np.ndarray, " game"], Float[np.ndarray, " game"]]:
        """The listener's task loss l, and the speaker's log-probability u, of given messages."""
        return self.in_chunks(_rate, games, messages)

    def speak(self, games: Games) -> Symbols:
        """Greedy messages, or −1 where the logits are NaN. Only the speaker's arrays are needed."""
        return self.in_chunks(_speak, games)

    def log_prob(self, games: Games, messages: Symbols) -> Float[np.ndarray, " game"]:
        """u alone. Only the speaker's arrays are needed."""
        return self.in_chunks(_log_prob, games, messages)

    def listen(self, games: Games, messages: Symbols) -> Any:
        """The listener's output. Only the listener's arrays are needed."""
        return self.in_chunks(_listen, games, messages)

    def speak_noisily(self, games: Games, state: run.RunState) -> Symbols:
        """The likeliest symbols of training messages, uncut, at the last epoch's temperature."""
        rows = np.arange(len(games["meanings"]))
        clock = state._replace(params={}, adam=(), best=None)
        return self.in_chunks(_speak_noisily, games, rows, shared=(clock,))

    @cached_property
    def _on_device(self) -> tuple[Settings, Params]:
        return jax.device_put((self.settings, self.params))

    def in_chunks(self, function: Callable[..., Any], *per_game: Any, shared: tuple = ()) -> Any:
        """`function(game, settings, params, *per_game, *shared)`, for any number of games."""
        count, call = len(jax.tree.leaves(per_game)[0]), compiled(function, self.game)
        size = 1 if count == 1 else _CHUNK

        def chunk(start: int) -> Any:
            rows = np.arange(start, start + size) % count
            arrays = jax.tree.map(lambda array: np.asarray(array)[rows], per_game)
            return jax.device_get(call(*self._on_device, *arrays, *shared))

        chunks = map(chunk, range(0, count, size))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)


def cut(settings: Settings, message: Message) -> Int[Array, "game position"]:
    """A message's symbols, with EOS in place of whatever follows the first."""
    return _symbols(settings, message) * channel.spoken(message, settings.fixed_length)


def as_vectors(settings: Settings, symbols: Int[Array, "game position"]) -> Message:
    """The inverse of `cut`. Zeros after a fixed-length message become vectors of zeros."""
    return jax.nn.one_hot(symbols - settings.fixed_length, settings.vocabulary)


def _symbols(settings: Settings, message: Message) -> Int[Array, "game position"]:
    # Without an EOS, symbols count from 1, so that no analysis can mistake one for an ending.
    return message.argmax(axis=-1).astype(jnp.int16) + settings.fixed_length


def _play(game: Game, settings: Settings, params: Params, games: Batch) -> dict[str, Array]:
    played = objective.play(game, settings, params, games)
    messages = {
        "messages": cut(settings, played.message),
        "uncut_messages": _symbols(settings, played.message),
    }
    return messages | dict(zip(objective.MEASURES, played.measures, strict=True))


def _rate(
    game: Game, settings: Settings, params: Params, games: Batch, symbols: Array
) -> tuple[Array, Array]:
    message = as_vectors(settings, symbols)
    *_, scores = objective.judge(game, settings, params, games, message, last_only=True)
    return scores.loss[:, 0], _log_prob(game, settings, params, games, symbols)


def _log_prob(
    game: Game, settings: Settings, params: Params, games: Batch, symbols: Array
) -> Array:
    message = as_vectors(settings, symbols)
    _, logits = pair.speak(game, settings, params, games, channel.forced, message)
    log_probs = (jax.nn.log_softmax(logits) * message).sum(axis=-1)
    return (log_probs * channel.spoken(message, settings.fixed_length)).sum(axis=1)


def _speak(game: Game, settings: Settings, params: Params, games: Batch) -> Array:
    message, logits = objective.utter(game, settings, params, games, None)
    return jnp.where(jnp.isnan(logits).any(axis=(1, 2))[:, None], -1, cut(settings, message))


def _listen(game: Game, settings: Settings, params: Params, games: Batch, symbols: Array) -> Any:
    message = as_vectors(settings, symbols)
    output, _ = pair.listen(game, settings, params, games, message, last_only=True)
    return jax.tree.map(lambda each: each[:, 0], output)


def _speak_noisily(
    game: Game, settings: Settings, params: Params, games: Batch, rows: Array, state: run.RunState
) -> Array:
    keys = jax.random.split(jax.random.fold_in(run.epoch_key(state), rows[0]), 3)
    noise = objective.draw_noise(
        settings, len(rows), run.temperature(settings, state.epoch - 1), keys
    )
    return _symbols(settings, objective.utter(game, settings, params, games, noise)[0])
