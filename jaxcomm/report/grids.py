"""A grid search's results as a heat map."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from jaxcomm.report.conditions import brief_settings, conditions_of
from jaxcomm.report.content import heading, number
from jaxcomm.report.figures import (
    SMALL_FONT_SIZE,
    Width,
    blank_figure,
    finished,
    inches,
    text_width,
)
from jaxcomm.report.sources import Source

_ROW_HEIGHT, _LEAST_CELL_WIDTH, _LETTERS = 0.3, 0.42, 24


def grid_figure(source: Source, metric: str, splits: Sequence[str], width: Width = None) -> Figure:
    """A panel for each split, all on one colour scale. A cell is a mean over seeds.

    The last searched setting runs across, and the combinations of the others run down.
    """
    settings = brief_settings(source)
    *down, across = source.searched
    rows, row_title = _axis(settings, down)
    columns, column_title = _axis(settings, [across])
    runs = np.concatenate([condition.runs.index for condition in conditions_of([source])])
    cells = [
        source.values(split, metric)
        .reindex(runs)
        .groupby([rows[runs], columns[runs]], observed=False)
        for split in splits
    ]
    means, seeds = (
        [each.mean().unstack() for each in cells],
        [each.count().unstack() for each in cells],
    )

    total = inches(width, len(splits))
    room = total - _widest(means[0].index) - 1.1  # less the axis label and the colour bar
    cell_width = max(_LEAST_CELL_WIDTH, _widest(means[0].columns) + 0.08)
    side_by_side = len(splits) * means[0].shape[1] * cell_width <= room
    shape = (1, len(splits)) if side_by_side else (len(splits), 1)
    cell_room = room / shape[1] / means[0].shape[1]
    row_height = max(_ROW_HEIGHT, 0.13 * _lines(means[0].index) + 0.05)
    turned = cell_room < cell_width
    below = _widest(means[0].columns) if turned else 0.13 * _lines(means[0].columns)
    panel_height = max(len(means[0]) * row_height, 0.7) + 0.25
    figure = blank_figure(total, shape[0] * panel_height + below + 0.4)
    grid = figure.subplots(*shape, squeeze=False, sharex=True, sharey=True)

    scale = Normalize()
    scale.autoscale(np.ma.masked_invalid(means))
    most_seeds = max(int(each.max(axis=None)) for each in seeds)
    for axes, split, mean, count in zip(grid.flat, splits, means, seeds, strict=True):
        # A mesh stays sharp in a PDF, where viewers would blur an image.
        edges = (np.arange(size + 1) - 0.5 for size in reversed(mean.shape))
        mesh = axes.pcolormesh(*edges, mean.to_numpy(float), cmap="viridis", norm=scale)
        axes.set_xticks(range(mean.shape[1]), mean.columns, rotation=90 if turned else 0)
        axes.set_yticks(range(len(mean)), mean.index)
        axes.set(title=split, xlabel=column_title, ylabel=row_title, ylim=(len(mean) - 0.5, -0.5))
        axes.tick_params(labelsize=SMALL_FONT_SIZE, length=0)
        axes.spines[:].set_visible(False)
        axes.label_outer()
        if cell_room >= 0.8 * _LEAST_CELL_WIDTH:
            _write_cells(axes, mean, count, most_seeds, scale)
    bar = figure.colorbar(mesh, ax=grid, label=heading(metric), pad=0.02, aspect=15 * shape[0])
    bar.ax.tick_params(labelsize=SMALL_FONT_SIZE)
    return finished(figure)


def _axis(settings: pd.DataFrame, names: Sequence[str]) -> tuple[pd.Series, str]:
    """Each run's tick label, and the axis's title. Both name the settings that follow `names`."""
    if not names:
        return pd.Series("", settings.index, "category"), ""
    decided = settings.groupby(list(names)).nunique().max() == 1
    shown = settings[[*names, *decided.index[decided]]]
    labels = shown.apply(lambda row: _wrap(", ".join(row)), axis=1)
    ordered = shown.assign(**{name: _as_numbers(shown[name]) for name in names})
    order = labels[ordered.sort_values(list(names), kind="stable").index].unique()
    return labels.astype(pd.CategoricalDtype(order)), _wrap(", ".join(shown.columns), 2 * _LETTERS)


def _as_numbers(values: pd.Series) -> pd.Series:
    """What to sort by: the values if they are numbers, or else their order in the search."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.notna().all() else pd.Series(pd.factorize(values)[0], values.index)


def _wrap(text: str, letters: int = _LETTERS) -> str:
    return textwrap.fill(text, letters, break_on_hyphens=False)


def _widest(labels: Sequence[str]) -> float:
    return max(text_width(line) for label in labels for line in label.split("\n"))


def _lines(labels: Sequence[str]) -> int:
    return max(label.count("\n") + 1 for label in labels)


def _write_cells(
    axes: Axes, means: pd.DataFrame, seeds: pd.DataFrame, most_seeds: int, scale: Normalize
) -> None:
    for (row, column), mean in np.ndenumerate(means.to_numpy(float)):
        count = seeds.iloc[row, column]
        text = number(mean) if count else "none"
        text += f"\n(n = {count})" if 0 < count < most_seeds else ""
        colour = "white" if count and scale(mean) < 0.55 else "black"
        axes.text(column, row, text, color=colour, size=SMALL_FONT_SIZE, ha="center", va="center")
