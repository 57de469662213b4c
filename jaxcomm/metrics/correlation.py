"""Spearman's ρ from a tally of distances, so that all pairs need never be in memory at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Real

from jaxcomm.metrics.run_axis import defined_if

Block = Real[np.ndarray, "row column"]


class Tally(NamedTuple):
    """How many pairs of games have each (meaning distance, message distance). Cells may repeat."""

    meaning: Real[np.ndarray, " cell"]
    message: Real[np.ndarray, " cell"]
    pairs: Float[np.ndarray, " cell"]


def tally(meaning: Block, message: Block, pairs: Block | float) -> Tally:
    """Merge the entries of a block that have the same two distances.

    `pairs` says how many pairs of games each entry stands for. One number serves for all entries.
    """
    (row, rows), (column, columns) = _levels(meaning), _levels(message)
    size = len(rows) * len(columns)
    if size > 4 * meaning.size:  # few ties, so nothing to gain
        weights = np.broadcast_to(pairs, meaning.shape)
        kept = weights > 0
        return Tally(meaning[kept], message[kept], weights[kept])
    small = np.min_scalar_type(size)  # narrow integers make this several times quicker
    cell = row.astype(small) * small.type(len(columns)) + column.astype(small)
    counts = np.bincount(cell, np.ravel(pairs)) if np.ndim(pairs) else pairs * np.bincount(cell)
    cells = np.flatnonzero(counts)
    return Tally(rows[cells // len(columns)], columns[cells % len(columns)], counts[cells])


def spearman(tallies: Sequence[Tally]) -> float:
    """The rank correlation of the two distances, with ties at their mean rank."""
    defined_if(any(len(part.pairs) for part in tallies), "there are fewer than two games")
    pairs = np.concatenate([part.pairs for part in tallies])
    meaning = _standard_ranks([part.meaning for part in tallies], pairs, "meanings")
    message = _standard_ranks([part.message for part in tallies], pairs, "messages")
    return float(np.clip(np.sum(pairs * meaning * message), -1, 1))


def _levels(distances: Block) -> tuple[Int[np.ndarray, " entry"], Real[np.ndarray, " level"]]:
    """Each entry's index in a list of values. Counts are their own index."""
    if distances.dtype.kind == "f":
        return pd.factorize(distances.ravel())
    return distances.ravel(), np.arange(int(distances.max()) + 1)


def _standard_ranks(
    parts: Sequence[Real[np.ndarray, " part"]], pairs: Float[np.ndarray, " cell"], of: str
) -> Float[np.ndarray, " cell"]:
    """Ranks with a weighted mean of 0 and a weighted sum of squares of 1."""
    level = np.unique(np.concatenate(parts), return_inverse=True)[1]
    ties = np.bincount(level, pairs)
    defined_if(len(ties) > 1, f"all {of} are the same distance apart")
    ranks = np.cumsum(ties) - ties / 2 - ties.sum() / 2
    return (ranks / np.sqrt(np.sum(ties * ranks**2)))[level]
