"""Which pairs of games topsim compares, a block at a time: all of them, or a sample."""

from collections.abc import Iterator

import numpy as np

from jaxcomm.metrics.coding import first_rows
from jaxcomm.metrics.correlation import Block
from jaxcomm.metrics.distances import Rows

Pairs = Iterator[tuple[Rows, Rows, Block | float]]

_TILE = 512
_SAMPLE_GROUP = 64


def all_pairs_of(ids: Rows) -> Pairs:
    """Tiles of distinct rows, with the number of pairs of games that each entry stands for."""
    # In order of their counts, most tiles' rows are equally frequent, and so need no weights.
    order = np.argsort(np.bincount(ids), kind="stable")
    games, counts = first_rows(ids)[order], np.bincount(ids)[order].astype(float)
    tiles = [slice(start, start + _TILE) for start in range(0, len(games), _TILE)]
    for index, rows in enumerate(tiles):
        among = np.triu(np.outer(counts[rows], counts[rows]))
        np.fill_diagonal(among, counts[rows] * (counts[rows] - 1) / 2)
        yield games[rows], games[rows], among
        for columns in tiles[index + 1 :]:
            left, right = counts[rows], counts[columns]
            alike = left[0] == left[-1] and right[0] == right[-1]
            yield (
                games[rows],
                games[columns],
                left[0] * right[0] if alike else np.outer(left, right),
            )


def sampled_pairs(games: int, pairs: int, seed: int) -> Pairs:
    """All pairs between the halves of many small random groups.

    That spreads the sample evenly over the games, which makes its error several times smaller
    than that of as many pairs from one subset.
    """
    random = np.random.default_rng(seed)
    groups, each_round = -(-pairs // _SAMPLE_GROUP**2), games // (2 * _SAMPLE_GROUP)
    for start in range(0, groups, each_round):
        shape = (min(each_round, groups - start), 2, _SAMPLE_GROUP)
        for rows, columns in random.choice(games, shape, replace=False):
            yield rows, columns, 1.0
