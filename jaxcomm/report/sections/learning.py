"""What happened during training: the learning curves, and the metrics that were tracked."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from jaxcomm.report.conditions import LONGEST_LEGEND, Lineup, conditions_of, lineups
from jaxcomm.report.content import Plot, Section, heading
from jaxcomm.report.curves import (
    BAND,
    HISTORY_METRICS,
    Curves,
    curves_figure,
    has_values,
    history_curves,
    seed_counts,
    tracked_curves,
    tracked_metrics,
    whole_ticks,
)
from jaxcomm.report.figures import PALETTE, add_legend, finished, panels
from jaxcomm.report.sources import Source

_LINES: dict[str, dict[str, Any]] = {
    "train": {"linewidth": 0.5, "alpha": 0.35},
    "validation": {"linewidth": 0.9, "alpha": 0.9},
}
_MOST_VECTOR_POINTS = 100_000
_THIN_LINES = "If some seeds stop early, the mean ends there, and the others go on as thin lines."


def learning_curves(sources: Sequence[Source]) -> Iterator[Section]:
    plots = []
    for lineup in lineups(sources):
        curves = {
            f"validation {metric}": history_curves(lineup.conditions, metric, "validation")
            for metric in HISTORY_METRICS
        }
        plots += _overlaid(lineup, "curves-mean", "Learning curves.", curves)
    plots += [_each_run(source) for source in sources if len(source.history)]
    yield Section("Learning curves", [f"{BAND} {_THIN_LINES}"], plots)


def tracked(sources: Sequence[Source]) -> Iterator[Section]:
    plots = []
    for lineup in lineups(sources):
        names = tracked_metrics(lineup.conditions)
        curves = {heading(name): tracked_curves(lineup.conditions, name) for name in names}
        plots += _overlaid(lineup, "tracked", "Tracked metrics.", curves)
    text = (
        "Metrics of the language were measured on the validation games. A metric that was never "
        f"defined has no panel. {BAND} {_THIN_LINES}"
    )
    yield Section("Tracked metrics", [text], plots)


def _overlaid(lineup: Lineup, stem: str, caption: str, curves: Mapping[str, Curves]) -> list[Plot]:
    if not (drawn := {label: each for label, each in curves.items() if has_values(each)}):
        return []
    caption = lineup.caption(f"{caption} {seed_counts(drawn)}")
    return [Plot(lineup.stem(stem), caption, curves_figure(drawn))]


def _each_run(source: Source) -> Plot:
    figure, (row,) = panels(1, len(HISTORY_METRICS), sharex=True)
    names = _legend_names(source)
    colour_of = dict(zip(dict.fromkeys(names.values()), PALETTE, strict=False))
    dense = len(source.history) > _MOST_VECTOR_POINTS  # would make the PDF slow to open
    for split, rows in source.history.groupby("split"):
        members = rows.groupby("run").indices
        unnamed = PALETTE[0] if split == "validation" else "0.6"
        colours = [colour_of[names[run]] if run in names else unnamed for run in members]
        style = _LINES[split] | ({} if names else {"alpha": _LINES[split]["alpha"] / 2})
        for axes, metric in zip(row, HISTORY_METRICS, strict=True):
            points = rows[["epoch", metric]].to_numpy(float)
            lines = [points[each] for each in members.values()]
            axes.add_collection(LineCollection(lines, colors=colours, rasterized=dense, **style))
            x, y = zip(*(line[-1] for line in lines), strict=True)
            axes.scatter(x, y, s=6, c=colours, alpha=style["alpha"], linewidths=0, zorder=3)
    for axes, metric in zip(row, HISTORY_METRICS, strict=True):
        axes.autoscale_view()
        axes.set(xlabel="epoch", ylabel=metric)
        whole_ticks(axes)
    by_run = {name: Line2D([], [], color=each) for name, each in colour_of.items()}
    by_split = {split: Line2D([], [], color="0.2", **_LINES[split]) for split in _LINES}
    add_legend(figure, by_run | by_split)
    caption = (
        f"{source.name}, with two lines for each run. The strong one is validation. The faint one "
        "is training, in which symbols are drawn at random."
    )
    return Plot(f"curves-{source.stem}", caption, finished(figure))


def _legend_names(source: Source) -> dict[int, str]:
    """Each run's seed or, in a search, its settings. Empty if a legend cannot hold them."""
    names = {run: source.run_label(run) for run in sorted(source.history.run.unique())}
    if source.is_search:
        conditions = conditions_of([source])
        names = {run: each.legend for each in conditions for run in each.runs.index if run in names}
    distinct = set(names.values())
    return (
        names if len(distinct) <= len(PALETTE) and max(map(len, distinct)) <= LONGEST_LEGEND else {}
    )
