"""Percentile bootstrap intervals. The same values always give the same interval."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxcomm.metrics.correlation import Tally, spearman
from jaxcomm.metrics.run_axis import attempt

RESAMPLES = 2000
PERCENTILES = (2.5, 97.5)
# With fewer, a chance ordering gives an interval that looks certain.
FEWEST_FOR_CORRELATION = 3
FEWEST_FOR_CORRELATION_INTERVAL = 8


class Estimate(NamedTuple):
    """A value from `size` observations, and its 95% interval. NaN stands for "none"."""

    size: int
    value: float
    low: float = np.nan
    high: float = np.nan


def bootstrap_mean(values: ArrayLike) -> Estimate:
    """The mean of the finite values, with an interval if there are two or more.

    >>> bootstrap_mean([0, 1, float("nan")])
    Estimate(size=2, value=0.5, low=0.0, high=1.0)
    """
    given = np.asarray(values, float)
    finite = np.sort(given[np.isfinite(given)])
    if len(finite) < 2:
        return Estimate(len(finite), float(finite[0]) if len(finite) else np.nan)
    means = _draws(len(finite)) @ finite / len(finite)
    return Estimate(len(finite), float(finite.mean()), *np.percentile(means, PERCENTILES).tolist())


def bootstrap_spearman(x: ArrayLike, y: ArrayLike) -> Estimate:
    """Spearman's ρ over the pairs in which both values are finite."""
    pairs = np.array([x, y], float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    size = pairs.shape[1]

    def correlation(counts: Float[np.ndarray, " size"]) -> float:
        drawn = counts > 0
        return attempt("ρ", spearman, [Tally(pairs[0, drawn], pairs[1, drawn], counts[drawn])])[0]

    value = correlation(np.ones(size)) if size >= FEWEST_FOR_CORRELATION else np.nan
    if size < FEWEST_FOR_CORRELATION_INTERVAL or np.isnan(value):
        return Estimate(size, value)
    resampled = [correlation(counts) for counts in _draws(size)]
    return Estimate(size, value, *np.nanpercentile(resampled, PERCENTILES).tolist())


@lru_cache(maxsize=4)
def _draws(size: int) -> Float[np.ndarray, "resample size"]:
    """How often each resample draws each observation."""
    rng = np.random.default_rng(0)
    return rng.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float)
