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
    WIDTHS,
    Width,
    blank_figure,
    finished,
    inches,
    text_width,
)
from jaxcomm.report.sources import Source

# In inches. The margins hold an axis label and the colour bar.
_ROW_HEIGHT, _LINE, _LEAST_CELL_WIDTH, _GAP, _MARGINS = 0.3, 0.13, 0.42, 0.08, 1.1
_LETTERS_IN_A_LINE = 24


def grid_figure(source: Source, metric: str, splits: Sequence[str], width: Width = None) -> Figure:
    """A panel for each split, all on one colour scale. A cell is a mean over seeds.

    The last of several searched settings runs across, and the combinations of the others run down.
    """
    settings = brief_settings(source)
    last = max(1, len(source.searched) - 1)
    down, across = source.searched[:last], source.searched[last:]
    rows, row_title = _axis(settings, down)
    columns, column_title = _axis(settings, across)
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

    figure, grid, cell_width = _panels(means[0], len(splits), width)
    turned = cell_width < _widest(means[0].columns) + _GAP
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
        if cell_width >= 0.8 * _LEAST_CELL_WIDTH:
            _write_cells(axes, mean, count, most_seeds, scale)
    bar = figure.colorbar(mesh, ax=grid, label=heading(metric), pad=0.02, aspect=15 * len(grid))
    bar.ax.tick_params(labelsize=SMALL_FONT_SIZE)
    return finished(figure)


def _panels(table: pd.DataFrame, count: int, width: Width) -> tuple[Figure, np.ndarray, float]:
    """The figure, its panels, and a cell's width. Panels are stacked unless they fit in a row."""
    margins, label_width = _MARGINS + _widest(table.index), _widest(table.columns) + _GAP
    in_a_row = margins + count * table.shape[1] * max(_LEAST_CELL_WIDTH, label_width)
    total = inches(width, fits_column=in_a_row <= WIDTHS["column"])
    rows, columns = (1, count) if in_a_row <= total else (count, 1)
    cell_width = (total - margins) / columns / table.shape[1]
    below = label_width if cell_width < label_width else _LINE * _lines(table.columns)
    panel_height = max(1.0, len(table) * max(_ROW_HEIGHT, _LINE * _lines(table.index) + _GAP))
    figure = blank_figure(total, rows * (panel_height + 2 * _LINE) + below + 3 * _LINE)
    grid = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)
    return figure, grid, cell_width


def _axis(settings: pd.DataFrame, names: Sequence[str]) -> tuple[pd.Series, str]:
    """Each run's tick label, and the axis's title. Both name the settings that follow `names`."""
    if not names:
        return pd.Series("", settings.index, "category"), ""
    decided = settings.groupby(list(names)).nunique().max() == 1
    shown = settings[[*names, *decided.index[decided]]]
    labels = shown.apply(lambda row: _wrap(", ".join(row)), axis=1)
    ordered = shown.assign(**{name: _as_numbers(shown[name]) for name in names})
    order = labels[ordered.sort_values(list(names), kind="stable").index].unique()
    return labels.astype(pd.CategoricalDtype(order)), _wrap(", ".join(shown.columns))


def _as_numbers(values: pd.Series) -> pd.Series:
    """What to sort by: the values if they are numbers, or else their order in the search."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.notna().all() else pd.Series(pd.factorize(values)[0], values.index)


def _wrap(text: str) -> str:
    return textwrap.fill(text, _LETTERS_IN_A_LINE, break_on_hyphens=False)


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
