"""Means over seeds, side by side, as a table and as a figure.

Both take `values`: a row for each seed, with `name`, `split`, `metric`, `value` and any other keys.
Names and metrics come in the order in which `values` first mentions them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxcomm.report.content import Cell, Plot, Span, Table, heading, number
from jaxcomm.report.figures import add_legend, finished_plot, panels, series_style
from jaxcomm.report.intervals import Interval, mean_interval
from jaxcomm.store.folder import in_split_order

_KEYS = ("name", "split", "metric")
_COUNTS = ("distinct_messages", "concatenability_skipped", "corpus_concatenability_skipped")
_MOST_TICKS = 12
# These often barely vary, and an axis that fitted them would make noise look like an effect.
_ALWAYS_IN_VIEW = {"length": (0,), "reuse": (0, 1), "novelty": (0, 1)}


def interval_cell(
    estimate: Interval, expected: int = 0, written: Callable[[float], str] = number
) -> Cell:
    """`0.912 [0.901, 0.925]`, and how many values it rests on if not all were defined."""
    if np.isnan(estimate.value):
        return "undefined"
    cell = [Span(written(estimate.value))]
    if not np.isnan(estimate.low):
        cell.append(Span(f"[{written(estimate.low)}, {written(estimate.high)}]", "faint"))
    if estimate.size < expected:
        cell.append(Span(f"({estimate.size} of {expected} seeds)", "faint"))
    return cell


def comparison_table(
    stem: str, caption: str, values: pd.DataFrame, rows: Sequence[str], columns: str
) -> Table:
    """A row for each combination of the keys in `rows`, and a column for each of `columns`."""
    keys = list(dict.fromkeys([*_KEYS, columns]))
    labels = _ordered(values, columns)
    ranks = {key: pd.Index(_ordered(values, key)).get_indexer(values[key]) for key in keys}
    order = np.lexsort([ranks[key] for key in reversed([*rows, columns])])
    records = []
    blocks: dict[Any, dict[tuple, dict[Any, Cell]]] = {}
    for key, seeds in values.iloc[order].groupby(keys, sort=False).value:
        place, estimate = dict(zip(keys, key, strict=True)), mean_interval(seeds)
        records.append([*key, *estimate])
        row = tuple(place[name] for name in rows)
        cells = blocks.setdefault(row[0], {}).setdefault(row, {})
        written = "{:.0f}".format if place["metric"] in _COUNTS else number
        cells[place[columns]] = interval_cell(estimate, len(seeds), written)
    shown = [
        [
            [*map(_label, rows, row), *(cells.get(label, "") for label in labels)]
            for row, cells in block.items()
        ]
        for block in blocks.values()
    ]
    if all(len(block) == 1 for block in shown):
        shown = [[block[0] for block in shown]]
    tidy = pd.DataFrame(records, columns=[*keys, "seeds", "mean", "low", "high"])
    prefix = "" if columns in _KEYS else f"{columns} "
    header = [*rows, *(prefix + _label(columns, label) for label in labels)]
    return Table(stem, caption, tidy, header, shown)


def comparison_plot(
    stem: str, caption: str, values: pd.DataFrame, names: Sequence[str], x: str
) -> Plot:
    """A series for each name, in the same colour in every figure that is given the same `names`.

    Along splits there is a panel for each metric; along anything else, for each metric and split.
    """
    metrics, ticks = _ordered(values, "metric"), _ordered(values, x)
    if x == "split":
        figure, grid = panels(1, len(metrics))
        drawn = [
            (axes, metric, values[values.metric == metric])
            for axes, metric in zip(grid[0], metrics, strict=True)
        ]
    else:
        splits = in_split_order(values.split)
        figure, grid = panels(len(metrics), len(splits), sharey="row")
        drawn = [
            (axes, metric, values[(values.metric == metric) & (values.split == split)])
            for row, metric in zip(grid, metrics, strict=True)
            for axes, split in zip(row, splits, strict=True)
        ]
        for top, bottom, split in zip(grid[0], grid[-1], splits, strict=True):
            top.set_title(split, fontsize=10)
            bottom.set_xlabel(x)
    styles = {
        name: series_style(position)
        for position, name in enumerate(names)
        if (values.name == name).any()
    }
    for axes, metric, rows in drawn:
        if x == "split" or any(axes is row[0] for row in grid):
            axes.set_ylabel(heading(metric))
        axes.update_datalim([(0, y) for y in _ALWAYS_IN_VIEW.get(metric, ())])
        _draw_panel(axes, rows, x, ticks, styles)
    add_legend(figure, {name: Line2D([], [], **style) for name, style in styles.items()})
    return finished_plot(stem, caption, figure)


def _draw_panel(
    axes: Axes, values: pd.DataFrame, x: str, ticks: list[Any], styles: dict[str, dict[str, Any]]
) -> None:
    step = min(0.14, 0.5 / len(styles))
    for position, (name, style) in enumerate(styles.items()):
        own, shift = values[values.name == name], (position - (len(styles) - 1) / 2) * step
        if own.empty:
            continue
        places = own[x].map(ticks.index).to_numpy(float) + shift
        estimates = {at: mean_interval(seeds) for at, seeds in own.value.groupby(places)}
        at, (_, mean, low, high) = list(estimates), np.array(list(estimates.values())).T
        axes.scatter(places, own.value, s=9, alpha=0.3, linewidths=0, color=style["color"])
        axes.vlines(at, low, high, color=style["color"], linewidth=1.6)
        axes.plot(at, mean, markersize=4.5, linewidth=0.9, **style)
        for place in np.compress(np.isnan(mean), at):
            text = axes.text(place, 0.04, "undefined", fontsize=8, color=style["color"])
            text.set(rotation=90, ha="center", transform=axes.get_xaxis_transform())
    every = -(-len(ticks) // _MOST_TICKS)
    axes.set_xticks(range(len(ticks))[::every], [str(tick) for tick in ticks[::every]])
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    axes.ticklabel_format(axis="y", useOffset=False)


def _ordered(values: pd.DataFrame, key: str) -> list[Any]:
    if key == "split":
        return in_split_order(values.split)
    labels = values[key].unique().tolist()
    return labels if key in _KEYS else sorted(labels, key=lambda x: (isinstance(x, str), x))


def _label(key: str, value: Any) -> str:
    return heading(value) if key == "metric" else str(value)
