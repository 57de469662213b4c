"""Figures for a paper, straight from run folders. Each function returns a Matplotlib figure."""

import warnings
from collections.abc import Sequence

from matplotlib.figure import Figure

from jaxcomm.errors import require, require_choice
from jaxcomm.metrics.information import NEED_REPEATS
from jaxcomm.report.conditions import conditions_of, is_grid, stored_values
from jaxcomm.report.content import heading
from jaxcomm.report.curves import (
    HISTORY_METRICS,
    curves_figure,
    has_values,
    history_curves,
    tracked_curves,
    tracked_metrics,
)
from jaxcomm.report.differences import names_among
from jaxcomm.report.figures import Width
from jaxcomm.report.grids import grid_figure
from jaxcomm.report.means import means_figure
from jaxcomm.report.reading import Folder, read_sources
from jaxcomm.report.sources import Source, notices
from jaxcomm.store.folder import in_split_order


def plot_curves(
    *folders: Folder,
    metrics: str | Sequence[str] = "accuracy",
    split: str = "validation",
    labels: Sequence[str] | None = None,
    width: Width = None,
) -> Figure:
    """Draw metrics over the epochs: for each condition, the mean over seeds and its 95% interval.

    Args:
        *folders: Run folders, as paths or as `train` or `load` returned them. A search folder
            gives a curve for each combination of its settings.
        metrics: One panel each: "accuracy", "loss", "length", or the name of a tracked metric.
        split: "validation" or "train". This applies to accuracy, loss and length only.
        labels: A name for each folder. By default, the legend names the settings that differ.
        width: "column", "page" or a number of inches. By default, one panel fills a column and
            several fill the page.

    >>> figure = plot_curves("runs/free", "runs/cost", metrics=["accuracy", "length"])
    >>> figure.savefig("curves.pdf")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['length_cost = 0.0', 'length_cost = 0.1']
    """
    require_choice("split", split, ("validation", "train"))
    conditions = conditions_of(_read(folders, labels))
    known = dict.fromkeys([*HISTORY_METRICS, *tracked_metrics(conditions)])
    panels = {}
    for metric in names_among("a metric", metrics, list(known)):
        if metric in HISTORY_METRICS:
            label, curves = f"{split} {metric}", history_curves(conditions, metric, split)
        else:
            label, curves = heading(metric), tracked_curves(conditions, metric)
        _require_values(has_values(curves), metric)
        panels[label] = curves
    return curves_figure(panels, width)


def plot_means(
    *folders: Folder,
    metrics: str | Sequence[str] = "accuracy",
    splits: str | Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    width: Width = None,
) -> Figure:
    """Draw final results on each split: every seed, and the mean with its 95% interval.

    Args:
        *folders: As for `plot_curves`.
        metrics: One panel each. Any metric in the folders' summaries can be drawn.
        splits: The splits to show. By default, all of them.
        labels: As for `plot_curves`.
        width: As for `plot_curves`.

    >>> figure = plot_means("runs/free", "runs/cost", metrics="topsim", labels=["free", "costly"])
    >>> figure.savefig("topsim.pdf")
    """
    sources = _read(folders, labels)
    chosen, splits = _stored(sources, metrics, splits)
    conditions = conditions_of(sources)
    values = stored_values(conditions, chosen, splits)
    for metric in chosen:
        _require_values(values.value[values.metric == metric].count(), metric)
    return means_figure(values, conditions, "split", width)


def plot_grid(
    search: Folder,
    *,
    metric: str = "accuracy",
    splits: str | Sequence[str] = "test",
    width: Width = None,
) -> Figure:
    """Draw a grid search as a heat map, with the mean over seeds in each cell.

    Args:
        search: The folder of a search that was run as a grid.
        metric: Any metric in the runs' summaries.
        splits: One panel each. The panels share their colour scale.
        width: As for `plot_curves`. By default, a column if the cells fit in one.

    >>> plot_grid("runs/grid", metric="length", splits=["train", "test"]).savefig("grid.pdf")
    """
    (source,) = _read([search], None)
    require(is_grid(source) and source.searched, f"{source.name} is not a grid search")
    _, chosen = _stored([source], [metric], splits)
    _require_values(any(source.values(split, metric).count() for split in chosen), metric)
    return grid_figure(source, metric, chosen, width)


def _read(folders: Sequence[Folder], labels: Sequence[str] | None) -> list[Source]:
    sources = read_sources(folders, labels)
    for notice in notices(sources):
        warnings.warn(notice, stacklevel=3)
    return sources


def _stored(
    sources: Sequence[Source], metrics: str | Sequence[str], splits: str | Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """The metrics and splits that were asked for, if the summaries have them."""
    known = dict.fromkeys(name for source in sources for name in source.summary.metric.unique())
    require(known, "no run has results yet")
    all_splits = in_split_order(split for source in sources for split in source.splits)
    chosen = all_splits if splits is None else names_among("a split", splits, all_splits)
    return names_among("a metric", metrics, list(known)), chosen


def _require_values(found: object, metric: str) -> None:
    reason = ": it needs a meaning that occurs in two games" if metric in NEED_REPEATS else ""
    require(found, f"no run has a value of {metric} to draw{reason}")
