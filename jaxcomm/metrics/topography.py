"""Topographic similarity: whether similar meanings get similar messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jaxcomm.errors import require
from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, Messages, first_rows
from jaxcomm.metrics.correlation import Block, Tally, spearman, tally
from jaxcomm.metrics.distances import (
    Distance,
    Rows,
    between_meanings,
    between_messages,
    calls_per_pair,
    check_distance,
    chosen_distance,
    compares_categories,
)
from jaxcomm.metrics.information import pair_ids
from jaxcomm.metrics.run_axis import Data, PerRun, Undefined, defined_if, paired_runs

Shuffle = Literal["meanings", "games"]
Pairs = Iterator[tuple[Rows, Rows, Block]]

EXACT_ROWS = 50_000
MAX_TALLY_CELLS = 8_100_000  # 4,000 rows whose distances never tie; about 0.8 GB at the peak
SAMPLED_PAIRS = 2_000_000
_TILE = 512
_SAMPLE_GROUP = 64


@dataclass(frozen=True)
class TopsimSettings:
    distance: Distance | None = None
    normalise: bool = False
    exact_rows: int | None = EXACT_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        check_distance(self.distance)
        require(self.seed >= 0, f"the seed must not be negative, and is {self.seed}")
        require((self.exact_rows or 0) >= 0, "the number of exact rows must not be negative")


class TopsimResult(NamedTuple):
    """A topsim, whether it is a sample, and what a reader should be told about it."""

    value: float
    sampled: bool = False
    note: str | None = None


@dataclass(frozen=True)
class Baseline:
    """Topsim beside its mean and deviation over shuffles. `p_value` is one-sided."""

    topsim: PerRun
    mean: PerRun
    deviation: PerRun
    p_value: PerRun


def topsim(
    meanings: Data,
    messages: Data,
    *,
    distance: Distance | None = None,
    normalise: bool = False,
    eos: Eos = UNSTATED,
    exact_rows: int | None = EXACT_ROWS,
    seed: int = 0,
) -> PerRun:
    """Spearman's ρ of meaning distance and edit distance, over all pairs of games.

    The measure is Brighton and Kirby's (2006). `distance` is "hamming", "hausdorff",
    "euclidean", "cosine" or a symmetric function of two meanings. `normalise` divides each edit
    distance by the two messages' mean length, as EGG does.

    Past `exact_rows` distinct (meaning, message) rows, or where a distance is too costly, the
    value comes from a sample drawn with `seed`, and a warning says so. `exact_rows=None` never
    samples.

    >>> round(topsim([[0, 0], [0, 1], [1, 0], [1, 1]], ["ax", "ay", "bx", "by"]), 6)
    1.0
    """
    settings = TopsimSettings(distance, normalise, exact_rows, seed)
    runs = paired_runs(meanings, messages, eos, compares_categories(distance))
    estimates = [topsim_of(*case, settings) for case in runs.cases]
    runs.warn(estimate.note for estimate in estimates)
    return runs.gather([estimate.value for estimate in estimates])


def topsim_baseline(
    meanings: Data,
    messages: Data,
    *,
    permutations: int = 99,
    shuffle: Shuffle = "meanings",
    distance: Distance | None = None,
    normalise: bool = False,
    eos: Eos = UNSTATED,
    exact_rows: int | None = EXACT_ROWS,
    seed: int = 0,
) -> Baseline:
    """Compare topsim with what chance gives.

    Shuffling "meanings" swaps distinct meanings among themselves, so games that shared one still
    do: chance is then a language as consistent as this one, with arbitrary names. Shuffling
    "games" is Mantel's test, which any consistent language passes once meanings repeat.
    """
    settings = TopsimSettings(distance, normalise, exact_rows, seed)
    runs = paired_runs(meanings, messages, eos, compares_categories(distance))
    estimates = [topsim_of(*case, settings) for case in runs.cases]
    rows = [
        (estimate.value, *chance_of(*case, settings, estimate.value, permutations, shuffle))
        for case, estimate in zip(runs.cases, estimates, strict=True)
    ]
    runs.warn(estimate.note for estimate in estimates)
    return Baseline(*map(runs.gather, zip(*rows, strict=True)))


def topsim_of(meanings: Meanings, messages: Messages, settings: TopsimSettings) -> TopsimResult:
    try:
        return _estimate(meanings, messages, settings)
    except Undefined as reason:
        return TopsimResult(np.nan, note=f"topsim is undefined: {reason}")


def chance_of(
    meanings: Meanings,
    messages: Messages,
    settings: TopsimSettings,
    observed: float,
    permutations: int,
    shuffle: Shuffle = "meanings",
) -> tuple[float, float, float]:
    """The mean and deviation of topsim over shuffles, and the p-value of the one observed."""
    require(permutations >= 1, f"a baseline needs at least 1 permutation, not {permutations}")
    require(shuffle in ("meanings", "games"), f"shuffle is meanings or games, not {shuffle!r}")
    if np.isnan(observed):
        return np.nan, np.nan, np.nan
    random = np.random.default_rng(settings.seed)
    unit = meanings.ids if shuffle == "meanings" else np.arange(len(meanings))
    shuffles = (random.permutation(first_rows(unit))[unit] for _ in range(permutations))
    chance = np.array([topsim_of(meanings[games], messages, settings).value for games in shuffles])
    as_high = np.count_nonzero(chance >= observed - 1e-12)
    return float(chance.mean()), float(chance.std()), (1 + as_high) / (1 + permutations)


def _estimate(meanings: Meanings, messages: Messages, settings: TopsimSettings) -> TopsimResult:
    defined_if(len(messages) > 1, "there are fewer than two games")
    distance = chosen_distance(meanings, settings.distance)
    of_meanings = between_meanings(meanings, distance)
    of_messages = between_messages(messages, settings.normalise)

    def tallies(blocks: Pairs) -> Iterator[Tally]:
        for rows, columns, pairs in blocks:
            yield tally(of_meanings(rows, columns), of_messages(rows, columns), pairs)

    ids = pair_ids(meanings, messages)
    exact = tallies(_all_pairs(ids))
    all_pairs = len(ids) * (len(ids) - 1) // 2
    if settings.exact_rows is None or all_pairs <= SAMPLED_PAIRS:
        return TopsimResult(spearman(list(exact)))
    affordable = ids.max() < settings.exact_rows and not calls_per_pair(meanings, distance)
    if affordable and (kept := _within_memory(exact)):
        return TopsimResult(spearman(kept))

    sample = list(tallies(_sampled_pairs(len(ids), settings.seed)))
    note = (
        f"topsim is estimated from a sample of {sum(part.pairs.sum() for part in sample):,.0f} "
        f"of {all_pairs:,} pairs, with seed {settings.seed}"
    )
    return TopsimResult(spearman(sample), sampled=True, note=note)


def _within_memory(tallies: Iterator[Tally]) -> list[Tally] | None:
    kept, cells = [], 0
    for part in tallies:
        kept.append(part)
        cells += len(part.pairs)
        if cells > MAX_TALLY_CELLS:
            return None
    return kept


def _all_pairs(ids: Rows) -> Pairs:
    """Tiles of distinct rows, with the number of pairs of games that each entry stands for."""
    games, counts = first_rows(ids), np.bincount(ids).astype(float)
    tiles = [slice(start, start + _TILE) for start in range(0, len(games), _TILE)]
    for index, rows in enumerate(tiles):
        among = np.triu(np.outer(counts[rows], counts[rows]))
        np.fill_diagonal(among, counts[rows] * (counts[rows] - 1) / 2)
        yield games[rows], games[rows], among
        for columns in tiles[index + 1 :]:
            yield games[rows], games[columns], np.outer(counts[rows], counts[columns])


def _sampled_pairs(games: int, seed: int) -> Pairs:
    """All pairs between the halves of many small random groups.

    That spreads the sample evenly over the games, which makes its error several times smaller
    than that of as many pairs from one subset.
    """
    random = np.random.default_rng(seed)
    ones = np.ones((_SAMPLE_GROUP, _SAMPLE_GROUP))
    groups, each_round = -(-SAMPLED_PAIRS // ones.size), games // (2 * _SAMPLE_GROUP)
    for start in range(0, groups, each_round):
        shape = (min(each_round, groups - start), 2, _SAMPLE_GROUP)
        for rows, columns in random.choice(games, shape, replace=False):
            yield rows, columns, ones
