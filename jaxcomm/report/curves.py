"""Curves of several conditions in one panel, each as a mean over seeds with its band."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator

from jaxcomm.report.conditions import Condition
from jaxcomm.report.figures import (
    Width,
    add_legend,
    finished,
    flowing_panels,
    keep_to_range,
    line_style,
)
from jaxcomm.report.intervals import t_margin

HISTORY_METRICS = ("accuracy", "loss", "length")
BAND = (
    "A line is the mean over seeds, and its band is the mean's 95% t interval. Two seeds are drawn "
    "as thin lines in place of a band."
)
# The interval of two seeds is 13 times as wide as the gap between them, and would hide the curves.
_FEWEST_FOR_BAND = 3

Curves = Mapping[Condition, pd.DataFrame]
"""For each condition, a table with a row for each x and a column for each run."""


def history_curves(conditions: Sequence[Condition], metric: str, split: str) -> Curves:
    histories = {each: each.own(each.source.history) for each in conditions}
    return {each: _wide(rows[rows.split == split], metric) for each, rows in histories.items()}


def tracked_curves(conditions: Sequence[Condition], metric: str) -> Curves:
    tables = {each: each.own(each.source.tracked) for each in conditions}
    return {each: _wide(rows[rows.metric == metric], "value") for each, rows in tables.items()}


def tracked_metrics(conditions: Sequence[Condition]) -> list[str]:
    names = (name for each in conditions for name in each.own(each.source.tracked).metric.unique())
    return list(dict.fromkeys(names))


def has_values(curves: Curves) -> bool:
    return any(table.count().any() for table in curves.values())


def seed_counts(panels: Mapping[str, Curves]) -> str:
    """A sentence on how many seeds the curves really rest on."""
    counts: dict[str, set[int]] = {}
    for curves in panels.values():
        for condition, table in curves.items():
            if table.shape[1]:
                counts.setdefault(condition.name, set()).add(table.shape[1])
    written = {name: " or ".join(map(str, sorted(each))) for name, each in counts.items()}
    if len(distinct := set(written.values())) == 1:
        return f"Seeds in each curve: {distinct.pop()}."
    return f"Seeds: {'; '.join(f'{count} for {name}' for name, count in written.items())}."


def curves_figure(
    panels: Mapping[str, Curves], width: Width = None, x: str = "epoch", logarithmic: bool = False
) -> Figure:
    """A panel for each key, which labels its y axis. The panels share their x axis."""
    figure, row = flowing_panels(len(panels), width, sharex=True)
    entries = {}
    for axes, (label, curves) in zip(row, panels.items(), strict=True):
        for position, (condition, table) in enumerate(curves.items()):
            if table.size:
                _draw(axes, table, line_style(position))
                entries[position] = condition.legend
        axes.set(xlabel=x, ylabel=label)
        keep_to_range(axes, np.concatenate([table.to_numpy().ravel() for table in curves.values()]))
        if logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.8)))
        else:
            whole_ticks(axes)
    if any(len(curves) > 1 for curves in panels.values()):
        add_legend(
            figure, {entries[at]: Line2D([], [], **line_style(at)) for at in sorted(entries)}
        )
    return finished(figure)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _wide(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """By epoch and run, without the runs that have no finite value."""
    finite = rows[np.isfinite(rows[column].astype(float))]
    return finite.pivot_table(column, "epoch", "run").astype(float)


def _draw(axes: Axes, table: pd.DataFrame, style: dict) -> None:
    # A mean over the seeds that happen to be left would jump whenever one of them stopped. So the
    # mean is drawn only where every seed has a value, and the seeds go on as thin lines elsewhere.
    whole = table.dropna()
    mean = whole.mean(axis=1)
    axes.plot(mean.index, mean, linewidth=1.3, marker="o" if len(mean) == 1 else "", ms=3, **style)
    single = [table]
    if table.shape[1] >= _FEWEST_FOR_BAND and len(whole):
        single = [table.loc[: whole.index[0]], table.loc[whole.index[-1] :]]
        margin = t_margin(whole.to_numpy())
        band = mean - margin, mean + margin
        axes.fill_between(mean.index, *band, color=style["color"], alpha=0.18, linewidth=0)
    for part in single:
        if len(part) > 1 and table.shape[1] > 1:
            axes.plot(part.index, part.to_numpy(), color=style["color"], linewidth=0.5, alpha=0.6)
