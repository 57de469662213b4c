"""Distances between two groups of games, a block at a time.

Only their order matters to a rank correlation, so a count stands in for a distance that grows
with it.
"""

from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np
import scipy
from jaxtyping import Int, Real
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from jaxcomm.errors import require
from jaxcomm.metrics.coding import Meanings, Messages, first_rows
from jaxcomm.metrics.correlation import Block
from jaxcomm.metrics.run_axis import defined_if

DistanceName = Literal["hamming", "hausdorff", "euclidean", "cosine"]
Distance = DistanceName | str | Callable[[Any, Any], float]
Rows = Int[np.ndarray, " game"]
Between = Callable[[Rows, Rows], Block]

MAX_TABULATED_MEANINGS = 2_000


def compares_categories(distance: Distance | None) -> bool:
    """Whether this distance only asks if two values are equal, and so treats numbers as labels."""
    return distance in ("hamming", "hausdorff")


def chosen_distance(meanings: Meanings, distance: Distance | None) -> Distance:
    """The distance that was asked for. Without one, discrete meanings get Hamming distance."""
    require(
        distance is not None or not meanings.real_valued,
        "the meanings are real-valued, so topsim needs a distance: choose euclidean or cosine, "
        "or hamming if each distinct number is a category",
    )
    return "hamming" if distance is None else distance


def check_distance(distance: Distance | None) -> None:
    names = get_args(DistanceName)
    require(
        distance is None or callable(distance) or distance in names,
        f"no meaning distance {distance!r}; choose from {', '.join(names)}, or pass a function",
    )


def mismatches(left: Int[np.ndarray, "row part"], right: Int[np.ndarray, "column part"]) -> Block:
    """In how many parts each left row differs from each right row."""
    count = np.zeros((len(left), len(right)), np.min_scalar_type(left.shape[1]))
    for ours, theirs in zip(left.T.copy(), right.T.copy(), strict=True):
        count += (ours[:, None] != theirs).view(np.uint8)
    return count


def between_messages(messages: Messages, normalise: bool) -> Between:
    """Levenshtein distance, optionally over the mean length of the two messages."""
    texts, lengths = messages[first_rows(messages.ids)].texts()[messages.ids], messages.lengths
    narrowest = np.min_scalar_type(messages.codes.shape[1])

    def distance(rows: Rows, columns: Rows) -> Block:
        left, right = texts[rows].tolist(), texts[columns].tolist()
        edits = process.cdist(left, right, scorer=Levenshtein.distance, dtype=narrowest)
        if normalise:
            return 2.0 * edits / np.maximum(lengths[rows, None] + lengths[columns], 1)
        return edits

    return distance


def between_meanings(meanings: Meanings, distance: Distance) -> Between:
    if callable(distance):
        return _own(meanings, distance)
    if distance == "hamming":
        return lambda rows, columns: mismatches(meanings.codes[rows], meanings.codes[columns])
    if distance == "hausdorff":
        return _hausdorff(meanings)
    return _geometric(meanings, distance)


def calls_per_pair(meanings: Meanings, distance: Distance) -> bool:
    """Whether every pair of games would cost a call to the user's function."""
    return callable(distance) and meanings.ids.max(initial=0) >= MAX_TABULATED_MEANINGS


def nanoseconds_a_pair(
    meanings: Meanings, messages: Messages, distance: Distance, normalise: bool
) -> float:
    """Roughly what one pair of games costs topsim, as fitted on one core of a Zen 5 processor.

    It is a formula and not a stopwatch, so that the same input always gives the same result.
    """
    attributes, length = meanings.values.shape[1], messages.lengths.mean()
    of_meanings = 0.15 * attributes if compares_categories(distance) else 25 + 0.4 * attributes
    return 5 + of_meanings + 0.35 * length + 0.025 * length**2 + 8 * normalise


def _hausdorff(meanings: Meanings) -> Between:
    """The larger of two concepts' levels, less the values that both fix.

    For that count m, the Hausdorff distance between the concepts' one-hot objects is √(2m).
    """
    codes = meanings.codes.astype(np.min_scalar_type(int(meanings.codes.max(initial=0)) + 1))
    # A free attribute gets a code of its own on one side, so that it never counts as shared.
    unmatched = np.where(codes, codes, codes.max(initial=0) + 1)
    free = (codes.shape[1] - meanings.levels).astype(np.min_scalar_type(codes.shape[1]))

    def distance(rows: Rows, columns: Rows) -> Block:
        unshared = mismatches(codes[rows], unmatched[columns])
        return unshared - np.minimum(free[rows, None], free[columns])

    return distance


def _geometric(meanings: Meanings, name: str) -> Between:
    require(meanings.values.dtype != object, f"{name} distance needs numbers, not labels")
    points = meanings.values.astype(float)
    require(np.isfinite(points).all(), f"{name} distance needs finite meanings")
    if name == "cosine":
        defined_if(points.any(axis=1).all(), "a meaning is all zeros, and so has no direction")

    def distance(rows: Rows, columns: Rows) -> Block:
        block = scipy.spatial.distance.cdist(points[rows], points[columns], name)
        # Equal angles come out a few ulps apart, which would break their ties.
        return block.round(12) if name == "cosine" else block

    return distance


def _own(meanings: Meanings, function: Callable[[Any, Any], float]) -> Between:
    ids, distinct = meanings.ids, list(meanings.values[first_rows(meanings.ids)])

    def call(rows: Rows, columns: Rows) -> Block:
        """Call the function once for each unordered pair of distinct meanings."""
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        keys, inverse = np.unique(low * len(distinct) + high, return_inverse=True)
        pairs = zip(*(side.tolist() for side in np.divmod(keys, len(distinct))), strict=True)
        values: Real[np.ndarray, " pair"] = np.array(
            [function(distinct[one], distinct[other]) for one, other in pairs], float
        )
        require(values.ndim == 1, "the distance function must return one number")
        defined_if(not np.isnan(values).any(), "the distance function returned NaN")
        return values[inverse].reshape(low.shape)

    if calls_per_pair(meanings, function):
        return lambda rows, columns: call(ids[rows], ids[columns])
    table = call(np.arange(len(distinct)), np.arange(len(distinct)))
    return lambda rows, columns: table[np.ix_(ids[rows], ids[columns])]
