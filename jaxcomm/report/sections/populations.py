"""Who understands whom in a population, and how a language changes over generations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch, Rectangle

from jaxcomm.report.conditions import Condition, lineups, stored_values
from jaxcomm.report.content import Plot, Section, heading
from jaxcomm.report.curves import (
    BAND,
    Curves,
    curves_figure,
    has_values,
    tracked_curves,
    tracked_metrics,
)
from jaxcomm.report.figures import SMALL_FONT_SIZE, WIDTHS, add_legend, blank_figure, finished
from jaxcomm.report.means import means_table
from jaxcomm.report.sections.results import by_split
from jaxcomm.report.sources import Source

_RELATIONS = {"own": "own pairs", "met": "pairs that met", "unmet": "pairs that never met"}
_UNMET: dict[str, Any] = {"fill": False, "edgecolor": "#D55E00", "linewidth": 1.5}
_MOST_WRITTEN = 8


def populations(sources: Sequence[Source]) -> Iterator[Section]:
    scores = {
        condition: _pairs(condition)
        for lineup in lineups(sources)
        for condition in lineup.conditions
        if len(condition.measured) and condition.runs.folder.iloc[0].population != (1, 1)
    }
    if not scores:
        return
    values = [_by_relation(condition, pairs) for condition, pairs in scores.items()]
    values.append(stored_values(list(scores), ["synchronisation"]))
    text = (
        "Cross-play is the accuracy of each speaker with each listener. Two agents have met if "
        "they were linked in training. In a partitioned population, a listener's own pair is with "
        "the one speaker that it learned from. Synchronisation is 1 if all the speakers send the "
        "same greedy messages."
    )
    plots = [_matrix(f"cross-play-{n}", *each) for n, each in enumerate(scores.items(), start=1)]
    caption = "The mean accuracy of each kind of pair, and the speakers' synchronisation."
    table = pd.concat([each for each in values if len(each)])
    yield Section("Populations", [text], plots, by_split("populations", caption, table))


def generations(sources: Sequence[Source]) -> Iterator[Section]:
    plots, tables = [], []
    for lineup in lineups(sources):
        chains = [each for each in lineup.conditions if _generation_epochs(each)]
        by_metric = {name: _by_generation(chains, name) for name in tracked_metrics(chains)}
        if curves := {heading(name): each for name, each in by_metric.items() if has_values(each)}:
            caption = lineup.caption("Metrics at the end of each generation.")
            figure = curves_figure(curves, x="generation")
            plots.append(Plot(lineup.stem("generations"), caption, figure))
            values, rows = _tidy(by_metric), ["name", "generation"]
            tables.append(means_table(lineup.stem("generations"), caption, values, rows, "metric"))
    text = f"Each generation was measured on the validation games after its last epoch. {BAND}"
    yield Section("Generations", [text], plots, tables)


def _pairs(condition: Condition) -> pd.DataFrame:
    """The rows of pairs.csv for the measured runs, under the numbers that the report gives them."""
    runs = condition.runs.loc[condition.measured].reset_index()
    return pd.concat(
        folder.pairs.rename(columns={"run": "index"}).merge(members[["run", "index"]])
        for folder, members in runs.groupby("folder", sort=False)
    )


def _by_relation(condition: Condition, pairs: pd.DataFrame) -> pd.DataFrame:
    means = pairs.groupby(["relation", "split", "run"]).accuracy.mean()
    means = means.reindex(list(_RELATIONS), level="relation").reset_index(name="value")
    return means.assign(metric=means.pop("relation").map(_RELATIONS), name=condition.name)


def _matrix(stem: str, condition: Condition, pairs: pd.DataFrame) -> Plot:
    cells = pairs[pairs.split == "test"].groupby(["speaker", "listener"])
    means, unmet = cells.accuracy.mean().unstack(), cells.relation.first().unstack() == "unmet"
    figure = blank_figure(WIDTHS["column"], 0.8 * WIDTHS["column"])
    axes = figure.subplots()
    edges = (np.arange(size + 1) - 0.5 for size in reversed(means.shape))
    mesh = axes.pcolormesh(*edges, means.to_numpy(), cmap="viridis", vmin=0, vmax=1)
    for (speaker, listener), mean in np.ndenumerate(means):
        if unmet.iloc[speaker, listener]:
            axes.add_patch(Rectangle((listener - 0.43, speaker - 0.43), 0.86, 0.86, **_UNMET))
        if max(means.shape) <= _MOST_WRITTEN:
            text = axes.text(listener, speaker, f"{mean:.2f}", ha="center", va="center")
            text.set(color="white" if mean < 0.55 else "black", size=SMALL_FONT_SIZE - 1)
    axes.set(xlabel="listener", ylabel="speaker", ylim=(len(means) - 0.5, -0.5))
    axes.locator_params(integer=True, min_n_ticks=1)
    bar = figure.colorbar(mesh, ax=axes, label="test accuracy")
    for each in (axes, bar.ax):
        each.tick_params(labelsize=SMALL_FONT_SIZE)
    if unmet.any(axis=None):
        add_legend(figure, {_RELATIONS["unmet"]: Patch(**_UNMET)})
    caption = f"{condition.name}: cross-play on the test games. Seeds: {pairs.run.nunique()}."
    return Plot(stem, f"{caption} A cell is their mean.", finished(figure))


def _tidy(by_metric: Mapping[str, Curves]) -> pd.DataFrame:
    return pd.DataFrame(
        (chain.name, "validation", metric, generation, value)
        for metric, curves in by_metric.items()
        for chain, table in curves.items()
        for generation, by_run in table.iterrows()
        for value in by_run
    ).set_axis(["name", "split", "metric", "generation", "value"], axis=1)


def _generation_epochs(condition: Condition) -> int | None:
    return condition.runs.folder.iloc[0].generation_epochs if len(condition.runs) else None


def _by_generation(chains: Sequence[Condition], metric: str) -> Curves:
    """For each condition, a table with a row for each generation and a column for each run."""
    tables = {}
    for chain, table in tracked_curves(chains, metric).items():
        ends = table[table.index % _generation_epochs(chain) == 0]
        tables[chain] = ends.set_axis(ends.index // _generation_epochs(chain))
    return tables
