"""95% intervals: Student's t for a mean over seeds, and a bootstrap for a rank correlation."""

import warnings
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
# With fewer runs, a chance ordering gives an interval that looks certain.
FEWEST_FOR_CORRELATION = 3
FEWEST_FOR_CORRELATION_INTERVAL = 8


class Interval(NamedTuple):
    """A value that rests on `size` observations, and its 95% interval. NaN stands for "none"."""

    size: int
    value: float
    low: float = np.nan
    high: float = np.nan


def mean_interval(values: ArrayLike) -> Interval:
    """The mean of some values, with its 95% t interval.

    Args:
        values: One value for each seed. NaN and infinite values are left out, and `size` counts
            the rest. A single value has no interval, so its `low` and `high` are NaN.

    >>> size, mean, low, high = mean_interval([0.90, 0.92, 0.94, float("nan")])
    >>> print(f"{mean:.2f} [{low:.2f}, {high:.2f}] from {size} seeds")
    0.92 [0.87, 0.97] from 3 seeds
    """
    given = np.asarray(values, float)
    finite = given[np.isfinite(given)]
    if len(finite) < 2:
        return Interval(len(finite), float(finite[0]) if len(finite) else np.nan)
    mean, margin = float(finite.mean()), float(t_margin(finite))
    return Interval(len(finite), mean, mean - margin, mean + margin)


def t_margin(values: Float[np.ndarray, "*point seed"]) -> Float[np.ndarray, "*point"]:
    """How far the t interval reaches on either side of the mean of two or more seeds."""
    seeds = values.shape[-1]
    _, reach = stats.t.interval(CONFIDENCE, seeds - 1)
    return reach * values.std(axis=-1, ddof=1) / np.sqrt(seeds)


def spearman_interval(x: ArrayLike, y: ArrayLike) -> Interval:
    """Spearman's ρ over the pairs of finite values, with a seeded percentile bootstrap interval."""
    pairs = np.array([x, y], float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    size = pairs.shape[1]
    if size < FEWEST_FOR_CORRELATION or not np.ptp(pairs, axis=1).all():
        return Interval(size, np.nan)
    value = float(_spearman(pairs[0], pairs[1]))
    if size < FEWEST_FOR_CORRELATION_INTERVAL:
        return Interval(size, value)
    low, high = stats.bootstrap(
        pairs,
        _spearman,
        paired=True,
        method="percentile",
        confidence_level=CONFIDENCE,
        batch=1000,
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Interval(size, value, float(low), float(high))


def _spearman(x: np.ndarray, y: np.ndarray, axis: int = -1) -> np.ndarray:
    """A resample in which one side is constant shows no correlation, and so counts as 0."""
    ranks = [stats.rankdata(each, axis=axis) for each in (x, y)]
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        return np.nan_to_num(stats.pearsonr(*ranks, axis=axis).statistic)
