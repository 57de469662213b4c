"""What the games' data generators share."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from jaxcomm.errors import require, require_count

Arrays = dict[str, np.ndarray]
"""Named arrays, each with the game axis first."""

MAX_BYTES = 2 * 2**30
"""The most that one seed's games may take: some 50 times the papers' largest data set."""

MOST_OBJECTS = 2**20
"""The largest world whose objects are all listed."""

MOST_GAMES_PER_EPOCH = 2**26

TOO_LARGE = f"one seed's games would take more than {MAX_BYTES // 2**30} GiB"


def compact_dtype(values: int) -> np.dtype:
    """The smallest integer type that holds -1 and 0 … values - 1."""
    return np.min_scalar_type(-values)


def require_listable(attributes: int, values: Sequence[int]) -> None:
    """Refuse a world too large to list. `values` has one number, or one for each attribute."""
    require_count("attributes", attributes)
    for each in values:
        require_count("values", each, 2)
    require(
        sum(map(math.log2, values)) * attributes / len(values) <= math.log2(MOST_OBJECTS),
        f"a world may have at most {MOST_OBJECTS:,} objects: use fewer attributes or values",
    )


def require_epoch_size(name: str, games: int) -> None:
    require_count(name, games)
    require(games <= MOST_GAMES_PER_EPOCH, f"{name} must be at most {MOST_GAMES_PER_EPOCH:,}")


def all_objects(sizes: tuple[int, ...]) -> Int[np.ndarray, "object attribute"]:
    """Every combination of the attributes' values, in lexicographic order."""
    return np.indices(sizes, compact_dtype(max(sizes))).reshape(len(sizes), -1).T


def permutations(rows: int, length: int, rng: np.random.Generator) -> Int[np.ndarray, "row length"]:
    """An independent random order of 0 … length - 1 in each row."""
    return rng.permuted(np.broadcast_to(np.arange(length), (rows, length)), axis=1)


def sample_ranks(
    pools: Int[np.ndarray, " pool"], count: int, rng: np.random.Generator
) -> Int[np.ndarray, "count pool"]:
    """`count` uniform ranks below each pool size, distinct wherever the pool is large enough.

    This is Floyd's algorithm, whose cost does not depend on the size of the pool.
    """
    distinct = pools >= count
    ranks = np.empty((count, len(pools)), np.int32)
    for drawn in range(count):
        highest = np.where(distinct, pools - count + drawn, pools - 1)
        rank = rng.integers(highest + 1, dtype=np.int32)
        ranks[drawn] = np.where(distinct & (ranks[:drawn] == rank).any(axis=0), highest, rank)
    # Floyd's set is uniform, but its order is not.
    return rng.permuted(ranks, axis=0)


def split_pairs(
    flags: Bool[np.ndarray, "game flag"],
) -> tuple[Int[np.ndarray, " case"], Bool[np.ndarray, "case flag"], Bool[np.ndarray, "case flag"]]:
    """The rows with exactly two flags set, then those rows with only the first, and the second."""
    index = np.flatnonzero(flags.sum(axis=1) == 2)
    pairs = flags[index]
    first = pairs & (pairs.cumsum(axis=1) == 1)
    return index, first, pairs & ~first
