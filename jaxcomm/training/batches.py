"""Cutting a split into batches of one size, so that one compiled program serves them all."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch, Game
from jaxcomm.settings import Settings

_MOST_EVALUATED = 256
_MOST_VALIDATED = 128
_MOST_TRIED = 16
_MOST_LOGITS = 2**22
# Evaluation keeps nothing for a backward pass, so so many times a batch take about as much memory.
_TIMES_A_TRAINING_BATCH = 8


def in_batches(
    rows: Int[Array, " game"], size: int
) -> tuple[Int[Array, "batch game"], Bool[Array, "batch game"]]:
    """The rows in batches, and which of them are real: the first ones fill up the last batch."""
    size = min(size, len(rows))
    place = jnp.arange(_ceil_divide(len(rows), size) * size).reshape(-1, size)
    return rows[place % len(rows)], place < len(rows)


def take(games: Batch, rows: Int[Array, " game"]) -> dict[str, Array]:
    return {
        name: jnp.asarray(array).at[rows].get(mode="promise_in_bounds")
        for name, array in games.items()
    }


def evaluation_size(game: Game, settings: Settings) -> int:
    """How many games are evaluated at once. They need no more memory than a training step."""
    if game.candidates_from_batch:
        return settings.batch_size
    fitting = _MOST_LOGITS // (settings.max_length * settings.vocabulary)
    most = min(_TIMES_A_TRAINING_BATCH * settings.batch_size, fitting)
    return min(max(most, settings.batch_size), _MOST_EVALUATED)


def validation_size(game: Game, settings: Settings, count: int) -> int:
    """The size that divides so many games most evenly."""
    if game.candidates_from_batch:
        require_full_batch(game, settings, count)
        return settings.batch_size
    most = min(evaluation_size(game, settings), _MOST_VALIDATED)
    return _ceil_divide(count, _ceil_divide(count, most))


def trial_size(game: Game, settings: Settings) -> int:
    """How many games are enough to try a user's code on."""
    size = settings.batch_size
    return size if game.candidates_from_batch else min(max(size, 2), _MOST_TRIED)


def require_full_batch(game: Game, settings: Settings, count: int) -> None:
    """Where the batch supplies the candidates, a smaller one would be an easier game."""
    require(
        count >= settings.batch_size or not game.candidates_from_batch,
        f"this game takes its candidates from a batch of {settings.batch_size}, but a split has "
        f"only {count} games: lower batch_size, or make the split larger",
    )


def _ceil_divide(a: int, b: int) -> int:
    return -(-a // b)
