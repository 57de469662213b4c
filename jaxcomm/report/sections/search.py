"""A search: each run on its own, and how concatenability goes with other results."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from jaxcomm.metrics.concatenability import PREFIXES
from jaxcomm.metrics.summary import SEEN_SPLITS
from jaxcomm.report.comparison import comparison_table, interval_cell
from jaxcomm.report.content import Plot, Section, Table, heading, plain_table
from jaxcomm.report.figures import PALETTE, add_legend, finished_plot, panels
from jaxcomm.report.intervals import (
    FEWEST_FOR_CORRELATION,
    FEWEST_FOR_CORRELATION_INTERVAL,
    spearman_interval,
)
from jaxcomm.report.sections.scores import CONCATENABILITY
from jaxcomm.report.sources import Source

Measure = tuple[str, str]
"""A split and a metric."""
Pairings = dict[Measure, list[Measure]]
"""For each kind of Cᴸ, what it is set against."""

_DOT: dict[str, Any] = {"marker": "o", "markersize": 5, "linestyle": "none"}
_DOTS: dict[str, dict[str, Any]] = {
    "kept": _DOT | {"color": PALETTE[0]},
    "dropped by the length filter": _DOT | {"color": "0.55", "markerfacecolor": "none"},
}


def search(source: Source) -> Section | None:
    if source.runs.empty:
        return None
    text = [
        "These runs differ in their settings, so they are not pooled as seeds. "
        f"Of {source.runs.measured.sum()} with results, {source.runs.kept.sum()} are kept."
    ]
    accuracies = [(split, "accuracy") for split in source.splits if split not in SEEN_SPLITS]
    pairings = {
        listener: [("train", f"{prefix}concatenability_speaker"), *accuracies]
        for prefix in PREFIXES.values()
        if source.scores(*(listener := ("train", f"{prefix}concatenability_listener"))).count()
    }
    shown = [("validation", "length"), ("validation", "accuracy"), *accuracies]
    for listener, (speaker, *_) in list(pairings.items())[:1]:
        shown += [listener, speaker]
    plots, tables = [], [_runs(source, shown), *_by_setting(source)]
    if pairings:
        text.append(CONCATENABILITY)
        plots.append(_scatter(source, pairings))
        if source.runs.kept.any():
            tables = [_ranges(source, pairings), _correlations(source, pairings), *tables]
    return Section(f"Search: {source.name}", text, plots, tables)


def _title(measure: Measure) -> str:
    split, metric = measure
    return heading(metric) if split == "train" else f"{split} {metric}"


def _kept_scores(source: Source, measure: Measure) -> pd.Series:
    return source.scores(*measure).reindex(source.runs.index[source.runs.kept])


def _varied(source: Source) -> pd.DataFrame:
    return source.settings.loc[:, source.settings.nunique() > 1]


def _scatter(source: Source, pairings: Pairings) -> Plot:
    figure, grid = panels(len(pairings), max(map(len, pairings.values())))
    kept = source.runs.kept[source.runs.measured]
    groups = {name: runs for name, runs in zip(_DOTS, (kept, ~kept), strict=True) if runs.any()}
    for row, (listener, others) in zip(grid, pairings.items(), strict=True):
        for axes, other in zip(row, others, strict=True):
            x, y = source.scores(*listener), source.scores(*other)
            for name, runs in groups.items():
                axes.plot(x[runs], y[runs], **_DOTS[name])
            axes.set(xlabel=_title(listener), ylabel=_title(other))
            axes.locator_params(axis="x", nbins=4)
    add_legend(figure, {name: Line2D([], [], **_DOTS[name]) for name in groups})
    caption = "Cᴸ on the training split against Cˢ and against generalisation, a dot for each run."
    return finished_plot(f"search-{source.stem}", caption, figure)


def _ranges(source: Source, pairings: Pairings) -> Table:
    measures = [each for listener, others in pairings.items() for each in (listener, others[0])]
    scores = pd.DataFrame({measure[1]: _kept_scores(source, measure) for measure in measures})
    tidy = scores.agg(["count", "min", "median", "max"]).T.astype({"count": int})
    tidy = tidy.rename(columns={"count": "runs"}).rename_axis("metric").reset_index()
    shown = tidy.assign(metric=tidy.metric.map(heading))
    tidy.insert(0, "name", source.name)
    caption = "Concatenability on the training split, over the kept runs."
    return plain_table(f"search-ranges-{source.stem}", caption, tidy, shown)


def _correlations(source: Source, pairings: Pairings) -> Table:
    records, blocks = [], []
    for listener, others in pairings.items():
        rows = []
        for other in others:
            rho = spearman_interval(_kept_scores(source, listener), _kept_scores(source, other))
            records.append([source.name, listener[1], *other, *rho])
            rows.append([_title(listener), _title(other), str(rho.size), interval_cell(rho)])
        blocks.append(rows)
    columns = ["name", "metric", "against_split", "against", "runs", "spearman", "low", "high"]
    caption = (
        f"Rank correlations over the kept runs. They need {FEWEST_FOR_CORRELATION} runs, and "
        f"their 95% bootstrap intervals {FEWEST_FOR_CORRELATION_INTERVAL}."
    )
    header = ["metric", "against", "runs", "Spearman's ρ"]
    tidy = pd.DataFrame(records, columns=columns)
    return Table(f"search-correlations-{source.stem}", caption, tidy, header, blocks)


def _runs(source: Source, measures: list[Measure]) -> Table:
    standing, varied = source.runs[["seed", "status", "epoch", "kept"]], _varied(source)
    scores = pd.DataFrame({"_".join(each): source.scores(*each) for each in measures})
    tidy = pd.concat([standing, scores, varied], axis=1).rename_axis("run").reset_index()
    shown = tidy.assign(**{name: tidy[name].map(_brief) for name in varied})
    shown = shown.rename(columns={"_".join(each): _title(each) for each in measures})
    tidy.insert(0, "name", source.name)
    caption = "Each run, with the settings that vary. A blank value is undefined or missing."
    return plain_table(f"search-runs-{source.stem}", caption, tidy, shown)


def _by_setting(source: Source) -> list[Table]:
    """Means over seeds, if every combination of settings has several, as in a grid."""
    varied = _varied(source)
    points = pd.Series(
        {
            run: ", ".join(f"{name} = {value}" for name, value in row.items()) or source.name
            for run, row in varied.iterrows()
        }
    )
    values = source.summary[source.summary.metric == "accuracy"]
    if points.value_counts().min() < 2 or values.empty:
        return []
    caption = "Accuracy for each combination of settings, over its seeds, whether kept or not."
    values = values.assign(name=values.run.map(points))
    return [comparison_table(f"search-grid-{source.stem}", caption, values, ["name"], "split")]


def _brief(setting: str) -> str:
    """A value drawn from a range, without all its digits."""
    try:
        return setting if setting.isdigit() else f"{float(setting):.3g}"
    except ValueError:
        return setting
