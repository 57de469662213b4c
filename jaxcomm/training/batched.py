"""Trained agents at play on many games at once, from NumPy arrays to NumPy arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import flax
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

from jaxcomm.channels.protocol import EOS, Message, Turn
from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch
from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import Settings
from jaxcomm.training import batches, objective
from jaxcomm.training.programs import Function, Programs
from jaxcomm.training.trainer import Trainer, evaluation_key, run_keys
from jaxcomm.training.wiring import Variables, Wiring, final

Messages = Int[np.ndarray, "game position"]

LONGEST_MESSAGE = 1024
_TRANSCRIBED = ("messages", "meanings", *objective.MEASURES, "heard_messages")


class _Chunk(NamedTuple):
    """Some games for a compiled function to work on, and the agents who play them."""

    variables: Variables
    seed: Any
    epoch: Any
    rows: Any
    """The games' places among all that are played."""
    games: Batch
    symbols: Int[Array, "game position"] | None


@dataclass(frozen=True, eq=False)
class BatchedAgents:
    """One run's speaker and listener. Games are arrays by name, and messages are padded with 0."""

    programs: Programs
    settings: Settings
    variables: Variables
    seed: int = 0
    """Seeds the channel's noise."""
    epoch: int = 0
    """How many epochs the agents were trained for."""

    @property
    def has_eos(self) -> bool:
        """Whether the channel ends a message with the symbol 0."""
        return Wiring(self.programs.game, self.settings).channel.has_eos(self.settings)

    def play(self, games: Arrays) -> Arrays:
        """Greedy `messages`, each game's `loss`, `accuracy` and `length`, and two more arrays.

        `uncut_messages` keep what follows EOS, and `heard_messages` are what the listener got.
        """
        batches.require_full_batch(self.programs.game, self.settings, _count(games))
        return self._in_chunks(_play, games)

    def transcribe(self, games: Arrays) -> Arrays:
        """What a transcript stores of these games."""
        played = self.play(games) | {"meanings": games["meanings"]}
        noisy = self.settings.noise is not None or self.settings.channel is not None
        arrays = {name: played[name] for name in _TRANSCRIBED if noisy or name != "heard_messages"}
        return with_more(arrays, self.programs.game.annotations(games), "annotations")

    def speak(self, games: Arrays) -> Messages:
        """Greedy messages, or −1 where the logits are NaN. Only the speaker's arrays are needed."""
        return self._in_chunks(_speak, games)

    def sample(self, games: Arrays) -> Messages:
        """Messages as the last epoch of training drew them. They keep what follows EOS."""
        return self._in_chunks(_sample, games)

    def listen(self, games: Arrays, messages: ArrayLike) -> Any:
        """The listener's output on hearing these very messages. Only its arrays are needed."""
        return self._in_chunks(_listen, games, self._checked(messages))

    def read(self, messages: ArrayLike) -> Any:
        """The listener's reading of each message, before it looks at any game."""
        return self._in_chunks(_read, {}, self._checked(messages))

    def encode(self, agent: str, method: str, games: Arrays) -> Any:
        """What a method `(games, net)` of the game gives, with the speaker's or listener's weights.

        For example, `encode("speaker", "speaker_tokens", games)` is what the speaker sees.
        """
        return self._in_chunks(_encode, games, None, agent, method)

    def log_prob(self, games: Arrays, messages: ArrayLike) -> Float[np.ndarray, " game"]:
        """How likely the speaker is to send each message, in nats. Only its arrays are needed.

        The probabilities of all messages sum to 1. One that does not fit the channel gets −∞.
        """
        symbols, most = self._checked(messages), self.settings.max_length
        lengths = np.count_nonzero(symbols, axis=1)
        fits = lengths <= most if self.has_eos else lengths == most
        return np.where(fits, self._in_chunks(_log_prob, games, symbols, most), -np.inf)

    def rate(
        self, games: Arrays, messages: ArrayLike
    ) -> tuple[Float[np.ndarray, " game"], Float[np.ndarray, " game"]]:
        """The listener's task loss l and the speaker's score u, as concatenability takes them.

        Unlike `log_prob`, u knows no length limit, and always charges for the EOS (Bosc, 2022).
        """
        return self._in_chunks(_rate, games, self._checked(messages))

    def take_any_length(self, games: Arrays) -> bool:
        """Whether both agents can take a message that is longer than any that they trained on."""
        if not self.settings.own_components.keys() & {"speaker", "listener", "channel"}:
            return True
        symbols = np.ones((_count(games), 2 * self.settings.max_length + self.has_eos), np.int16)
        arguments = (self.settings, self.programs.shared, self._chunk(0, games, symbols))
        try:
            self.programs.compiled(_rate).eval_shape(*arguments)
        except flax.errors.ScopeParamShapeError, TypeError, ValueError:
            return False
        return True

    def require_noise_to_apply(self, games: Arrays) -> None:
        """Refuse a `noise` that a channel of the user's own never looks at."""
        if self.settings.noise is None or self.settings.channel is None:
            return
        game, chunk = self.programs.game, self._chunk(0, games, None)

        def speak(noise: Any, shared: Batch, chunk: _Chunk) -> Array:
            return _sample(Trainer(game, replace(self.settings, noise=noise)), shared, chunk)

        program = jax.make_jaxpr(speak)(0.0, self.programs.shared, chunk).jaxpr
        require(
            any(each is program.invars[0] for step in program.eqns for each in step.invars),
            "noise is set, but the channel never uses it: call super().carry in a subclass of "
            "SymbolChannel, or read turn.settings.noise",
        )

    def _checked(self, messages: ArrayLike) -> Messages:
        """The messages with zeros from their first 0 on, and at least as wide as the channel."""
        symbols, highest = np.asarray(messages), self.settings.vocabulary - self.has_eos
        require(
            symbols.ndim == 2
            and (symbols.dtype.kind in "iu" or not symbols.size)
            and np.all((symbols >= 0) & (symbols <= highest)),
            f"a message must be a list of symbols from 1 to {highest}, which a 0 may end",
        )
        spoken = np.logical_and.accumulate(symbols != EOS, axis=1)
        lengths = spoken.sum(axis=1)
        require(
            self.has_eos or lengths.all(),
            "a message cannot be empty, since these agents have no symbol that ends one",
        )
        require(
            np.all(lengths <= LONGEST_MESSAGE),
            f"a message must have at most {LONGEST_MESSAGE} symbols",
        )
        width = lengths.max(initial=self.settings.max_length) + self.has_eos
        padding = ((0, 0), (0, max(width - symbols.shape[1], 0)))
        return np.pad(symbols * spoken, padding).astype(np.int16)

    @cached_property
    def _on_device(self) -> tuple[Settings, Variables]:
        return jax.device_put((self.settings, self.variables))

    def _chunk(self, start: int, games: Arrays, symbols: Messages | None) -> _Chunk:
        """The games from `start` on. The first ones fill up the last chunk."""
        count = _count((games, symbols))
        size = 1 if count == 1 else batches.evaluation_size(self.programs.game, self.settings)
        size = min(size, count) if self.programs.game.candidates_from_batch else size
        rows = np.arange(start, start + size, dtype=np.int32) % count
        taken = jax.tree.map(lambda array: np.asarray(array)[rows], (games, symbols))
        return _Chunk(self._on_device[1], np.uint32(self.seed), np.int32(self.epoch), rows, *taken)

    def _in_chunks(
        self, function: Function, games: Arrays, symbols: Messages | None = None, *fixed: Any
    ) -> Any:
        count, call = _count((games, symbols)), self.programs.compiled(function, *fixed)
        results, done = [], 0
        while done < count:
            chunk = self._chunk(done, games, symbols)
            results.append(jax.device_get(call(self._on_device[0], self.programs.shared, chunk)))
            done += len(chunk.rows)
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def with_more(transcript: Arrays, more: Arrays, source: str) -> Arrays:
    """A transcript with a game's own arrays, which may not take the place of any other."""
    for name in more:
        require(
            name not in transcript and name not in (*_TRANSCRIBED, "run"),
            f"the game's {source} has an array named {name}, and so has the transcript: rename it",
        )
    return transcript | {name: np.asarray(array) for name, array in more.items()}


def _count(arrays: Any) -> int:
    counts = {len(array) for array in jax.tree.leaves(arrays, lambda each: isinstance(each, list))}
    require(len(counts) == 1, "the games' arrays and the messages must have one row for each game")
    require(0 not in counts, "there are no games")
    return counts.pop()


def _turn(trainer: Trainer, chunk: _Chunk) -> Turn:
    key = evaluation_key(jax.random.key_data(run_keys(chunk.seed)[1]), chunk.rows[0])
    return trainer.turn(len(chunk.rows), key, chunk.epoch)


def _ask(trainer: Trainer, chunk: _Chunk, agent: str, method: str, *arguments: Any) -> Any:
    """The result of one of an agent's methods that take a `Network` last."""
    wiring = trainer.wiring
    return wiring.call(agent, method, chunk.variables, *arguments, wiring.net(agent))[0]


def _given(trainer: Trainer, chunk: _Chunk) -> Message:
    turn = _turn(trainer, chunk)
    message, _ = trainer.wiring.call("speaker", "spell", chunk.variables, chunk.symbols, turn)
    return message._replace(stops=None)


def _cut(message: Message) -> Int[Array, "game position"]:
    return (message.symbols * message.mask).astype(jnp.int16)


def _play(trainer: Trainer, shared: Batch, chunk: _Chunk) -> dict[str, Array]:
    games, turn = {**chunk.games, **shared}, _turn(trainer, chunk)
    play, measures = objective.play_greedily(trainer.wiring, chunk.variables, games, turn)
    return measures | {
        "messages": _cut(play.message),
        "uncut_messages": play.message.symbols.astype(jnp.int16),
        "heard_messages": _cut(play.heard),
    }


def _speak(trainer: Trainer, shared: Batch, chunk: _Chunk) -> Array:
    games, turn = {**chunk.games, **shared}, _turn(trainer, chunk)
    said, _, logits = _ask(trainer, chunk, "speaker", "speak", games, turn)
    return jnp.where(jnp.isnan(logits).any(axis=(1, 2))[:, None], -1, _cut(said))


def _sample(trainer: Trainer, shared: Batch, chunk: _Chunk) -> Array:
    wiring, turn = trainer.wiring, _turn(trainer, chunk)
    key = None if trainer.settings.freeze_speaker else jax.random.fold_in(turn.key, 3)
    turn = turn._replace(training=key is not None, epoch=jnp.maximum(chunk.epoch - 1, 0))
    arguments = ({**chunk.games, **shared}, turn, wiring.net("speaker", key))
    utterance, _ = wiring.call("speaker", "speak", chunk.variables, *arguments, key=key)
    return utterance.said.symbols.astype(jnp.int16)


def _read(trainer: Trainer, shared: Batch, chunk: _Chunk) -> Any:
    message = _given(trainer, chunk)
    return final(_ask(trainer, chunk, "listener", "read", message), message)


def _listen(trainer: Trainer, shared: Batch, chunk: _Chunk) -> Any:
    reading = _read(trainer, shared, chunk)
    return _ask(trainer, chunk, "listener", "answer", {**chunk.games, **shared}, reading)


def _encode(trainer: Trainer, shared: Batch, chunk: _Chunk, agent: str, method: str) -> Any:
    return _ask(trainer, chunk, agent, "encode", method, {**chunk.games, **shared})


def _log_prob(trainer: Trainer, shared: Batch, chunk: _Chunk, positions: int | None) -> Array:
    games, message = {**chunk.games, **shared}, _given(trainer, chunk)
    turn = _turn(trainer, chunk)
    return _ask(trainer, chunk, "speaker", "log_prob", games, message, positions, turn)


def _rate(trainer: Trainer, shared: Batch, chunk: _Chunk) -> tuple[Array, Array]:
    score = trainer.game.score({**chunk.games, **shared}, _listen(trainer, shared, chunk))
    return score.loss, _log_prob(trainer, shared, chunk, None)
