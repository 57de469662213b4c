"""Mutual information, adjusted for what shuffled messages would reach by chance."""

import numpy as np
import scipy
from jaxtyping import Int

from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, Messages
from jaxcomm.metrics.run_axis import (
    Data,
    PerRun,
    defined_for_whole_meanings,
    defined_if,
    paired_runs,
)

Counts = Int[np.ndarray, " group"]


def ami(meanings: Data, messages: Data, *, eos: Eos = UNSTATED) -> PerRun:
    """Adjusted mutual information: (I − E[I]) / (mean(H(C), H(M)) − E[I]).

    E[I] is the mean mutual information over all shuffles of the messages. AMI is therefore 1 for
    a one-to-one code and near 0 for a random one, whereas NMI is high for any language with many
    rare messages. Where no meaning repeats, shuffling changes nothing and AMI says nothing. It is
    then 0, or 1 if no message repeats either, as in scikit-learn.

    Args:
        meanings: `[game, attribute]` numbers or labels.
        messages: `[game, position]` symbols or strings, or `[run, game, position]`.
        eos: The symbol that ends a message, or None if there is none.

    >>> round(ami([0, 0, 0, 0, 1, 1, 2, 2], list("aaabbbca")), 6)
    0.266489
    """
    return paired_runs(meanings, messages, eos).per_run("ami", ami_of)


def ami_of(meanings: Meanings, messages: Messages) -> float:
    defined_for_whole_meanings(meanings)
    defined_if(len(messages), "there are no games")
    defined_if(
        meanings.ids.any() or messages.ids.any(), "there is only one meaning and one message"
    )
    rows, columns = np.bincount(meanings.ids), np.bincount(messages.ids)
    if len(rows) == len(columns) == len(messages):
        return 1.0
    if min(len(rows), len(columns)) == 1:
        return 0.0
    # Written with sums of n·ln n, the terms that a shuffle leaves alone cancel exactly.
    expected = _expected_concentration(rows, columns)
    observed = _concentration(np.bincount(meanings.pair_ids(messages)))
    best = (_concentration(rows) + _concentration(columns)) / 2
    return min((observed - expected) / (best - expected), 1.0)


def _concentration(counts: Counts) -> float:
    return float(np.sum(counts * np.log(counts)))


def _expected_concentration(rows: Counts, columns: Counts) -> float:
    """The mean of Σ n·ln n over the cells of shuffled tables with these totals.

    A cell's count n is hypergeometric, and depends only on its row's and its column's total. So
    each pair of distinct totals is worked out once, and only for the counts that are at all likely.
    """
    games = int(rows.sum())
    log_factorial = scipy.special.gammaln(np.arange(games + 1) + 1)

    def log_choose(total: Counts | int, chosen: Counts | int) -> np.ndarray:
        return log_factorial[total] - log_factorial[chosen] - log_factorial[total - chosen]

    column_totals, column_repeats = np.unique(columns[columns > 1], return_counts=True)
    expected = 0.0
    for row, repeats in zip(*np.unique(rows[rows > 1], return_counts=True), strict=True):
        mean = row * column_totals / games
        reach = 8 * np.sqrt(mean) + 12  # a count is further from its mean with a chance < 1e-14
        low = np.maximum(np.maximum(row + column_totals - games, 2), mean - reach).astype(int)
        high = np.minimum(np.minimum(row, column_totals), mean + reach).astype(int)
        sizes = np.maximum(high - low + 1, 0)
        count = np.arange(sizes.sum()) + np.repeat(low - (np.cumsum(sizes) - sizes), sizes)
        column = np.repeat(column_totals, sizes)
        ways = log_choose(column, count) + log_choose(games - column, row - count)
        chance = np.exp(ways - log_choose(games, row))
        expected += repeats * np.repeat(column_repeats, sizes) @ (chance * count * np.log(count))
    return float(expected)
