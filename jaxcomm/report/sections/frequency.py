"""Whether frequent meanings get short messages, as in Zipf's law of abbreviation."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from jaxcomm.metrics.coding import code_meanings
from jaxcomm.report.conditions import Condition, lineups
from jaxcomm.report.content import Plot, Section
from jaxcomm.report.curves import BAND, curves_figure, seed_counts
from jaxcomm.report.means import means_table, p_values_table
from jaxcomm.report.sources import RunArrays, Source

# Counts differ a little even if all meanings are equally likely. Only a χ² test's p below this
# shows that the frequencies themselves differ.
_CHANCE = 1e-6
_TEXT = (
    "In human languages, frequent words tend to be short. Here the meanings of the training split "
    "are ranked by their frequency, and rank 1 is the most frequent. A meaning's length is the "
    "mean length of its messages. Neighbouring ranks are averaged in the figure, and so are "
    "meanings of equal frequency.",
    "A language that follows the law has a rising curve, a negative correlation between frequency "
    "and length, and a shorter length per game than per meaning. If the frequent meanings are "
    "also the simple ones, that alone may explain such a pattern.",
)
_TEST = (
    "A test for each seed, which shuffles the lengths among the meanings. A small p means that the "
    "length per game is shorter than chance would make it."
)


def length_and_frequency(sources: Sequence[Source]) -> Iterator[Section]:
    plots, tables = [], []
    for lineup in lineups(sources):
        meanings = {condition: _uneven_runs(condition) for condition in lineup.conditions}
        if not any(meanings.values()):
            continue
        panel = {
            "length": {
                condition: pd.DataFrame({run: _by_rank(each) for run, each in runs.items()})
                for condition, runs in meanings.items()
            }
        }
        values = pd.DataFrame(
            {"name": condition.name, "split": "train", "metric": metric, "value": value}
            for condition, runs in meanings.items()
            for each in runs.values()
            for metric, value in _figures(each).items()
        )
        stem, caption = lineup.stem("frequency"), lineup.caption("Length against frequency.")
        figure = curves_figure(panel, x="frequency rank of the meaning", logarithmic=True)
        plots.append(Plot(stem, f"{caption} {BAND} {seed_counts(panel)}", figure))
        tested = values.metric == "p_value"
        tables += [
            means_table(stem, caption, values[~tested], ["name"], "metric"),
            p_values_table(lineup.stem("frequency-test"), lineup.caption(_TEST), values[tested]),
        ]
    yield Section("Message length against frequency", _TEXT, plots, tables)


def _uneven_runs(condition: Condition) -> dict[int, pd.DataFrame]:
    """Each run's meanings, unless they are about equally frequent in most of the runs."""
    meanings, uneven = {}, []
    for run, arrays in condition.source.transcripts("train", condition.measured):
        meanings[run] = _meanings(arrays)
        uneven.append(_differ(meanings[run].frequency, counted="frequency" not in arrays))
    return meanings if 2 * sum(uneven) > len(uneven) else {}


def _differ(frequencies: pd.Series, counted: bool) -> bool:
    if frequencies.nunique() == 1:
        return False
    return not counted or stats.chisquare(frequencies).pvalue < _CHANCE


def _meanings(arrays: RunArrays) -> pd.DataFrame:
    """A row for each meaning, with its frequency and its games' mean length and accuracy."""
    ids = code_meanings(arrays["meanings"]).ids
    weights = arrays.get("frequency", np.ones(len(ids)))
    games = pd.DataFrame({name: arrays[name] for name in ("length", "accuracy")}, dtype=float)
    return games.groupby(ids).mean().assign(frequency=np.bincount(ids, weights))


def _by_rank(meanings: pd.DataFrame) -> pd.Series:
    """The mean length in bins of ranks, which are equally wide on a logarithmic axis."""
    tied = meanings.groupby("frequency").length.transform("mean")
    lengths = tied[meanings.frequency.sort_values(ascending=False).index].to_numpy()
    ranks = np.arange(1, len(lengths) + 1)
    # A bin is a third of an octave, and is named by its first rank, which every run then shares.
    first = pd.Series(ranks).groupby(np.floor(3 * np.log2(ranks))).transform("min")
    return pd.Series(lengths).groupby(first).mean()


def _figures(meanings: pd.DataFrame) -> dict[str, float]:
    frequency, length = meanings.frequency, meanings.length
    varies = frequency.nunique() > 1 and length.nunique() > 1
    return {
        "frequency_length_spearman": frequency.corr(length, "spearman") if varies else np.nan,
        "p_value": _p_value(frequency, length) if varies else np.nan,
        "length_per_meaning": length.mean(),
        "length_per_game": np.average(length, weights=frequency),
        "accuracy_per_meaning": meanings.accuracy.mean(),
        "accuracy_per_game": np.average(meanings.accuracy, weights=frequency),
    }


def _p_value(frequencies: pd.Series, lengths: pd.Series) -> float:
    weights = frequencies.to_numpy()
    return stats.permutation_test(
        (lengths.to_numpy(),),
        lambda shuffled, axis: (shuffled * weights).sum(axis),
        permutation_type="pairings",
        alternative="less",
        n_resamples=999,
        batch=50,
        rng=np.random.default_rng(0),
    ).pvalue
