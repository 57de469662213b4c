"""A search: each run on its own, a grid's means, and what concatenability goes with."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from jaxcomm.metrics.concatenability import PREFIXES
from jaxcomm.metrics.summary import SEEN_SPLITS
from jaxcomm.report.conditions import brief_settings, conditions_of, is_grid, stored_values
from jaxcomm.report.content import Plot, Section, Table, heading, plain_table
from jaxcomm.report.figures import PALETTE, add_legend, finished, panels
from jaxcomm.report.grids import grid_figure
from jaxcomm.report.intervals import (
    FEWEST_FOR_CORRELATION,
    FEWEST_FOR_CORRELATION_INTERVAL,
    spearman_interval,
)
from jaxcomm.report.means import interval_cell, means_table
from jaxcomm.report.sections.concatenability import CONCATENABILITY
from jaxcomm.report.sources import Source

Outcome = tuple[str, str]
"""A split and a metric."""
Pairings = dict[Outcome, list[Outcome]]
"""For each kind of Cᴸ, what it is set against."""

_DOT: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linestyle": "none"}
_DOTS: dict[str, dict[str, Any]] = {
    "kept": _DOT | {"color": PALETTE[0]},
    "dropped by the length filter": _DOT | {"color": "0.55", "markerfacecolor": "none"},
}


def searches(sources: Sequence[Source]) -> Iterator[Section]:
    return (_search(source) for source in sources if source.is_search and len(source.runs))


def _search(source: Source) -> Section:
    text = [
        "These runs differ in their settings, so they are not pooled as seeds. "
        f"{len(source.measured)} runs have results, and the game's filter on message length keeps "
        f"{source.runs.kept.sum()} of them.",
        *_followers(source),
    ]
    accuracies = [(split, "accuracy") for split in source.splits if split not in SEEN_SPLITS]
    pairings = {
        listener: [("train", f"{prefix}concatenability_speaker"), *accuracies]
        for prefix in PREFIXES.values()
        if source.values(*(listener := ("train", f"{prefix}concatenability_listener"))).count()
    }
    shown = [("validation", "length"), ("validation", "accuracy"), *accuracies]
    for listener, (speaker, *_) in list(pairings.items())[:1]:
        shown += [listener, speaker]
    plots, tables = [], [_runs(source, shown)]
    if is_grid(source) and len(source.measured):
        tables.append(_grid_table(source))
        plots += [_heat_map(source)] if source.searched else []
    if pairings:
        text.append(CONCATENABILITY)
        plots.append(_scatter(source, pairings))
        if source.runs.kept.any():
            tables = [_ranges(source, pairings), _correlations(source, pairings), *tables]
    return Section(f"Search: {source.name}", text, plots, tables)


def _title(outcome: Outcome) -> str:
    split, metric = outcome
    return heading(metric) if split == "train" else f"{split} {metric}"


def _kept_values(source: Source, outcome: Outcome) -> pd.Series:
    return source.values(*outcome).reindex(source.runs.index[source.runs.kept])


def _scatter(source: Source, pairings: Pairings) -> Plot:
    figure, grid = panels(len(pairings), max(map(len, pairings.values())), sharex="row")
    kept = source.runs.kept[source.runs.measured]
    groups = {name: runs for name, runs in zip(_DOTS, (kept, ~kept), strict=True) if runs.any()}
    for row, (listener, others) in zip(grid, pairings.items(), strict=True):
        for axes, other in zip(row, others, strict=True):
            x, y = source.values(*listener), source.values(*other)
            for name, runs in groups.items():
                axes.plot(x[runs], y[runs], **_DOTS[name])
            axes.set(xlabel=_title(listener), ylabel=_title(other))
            axes.locator_params(axis="x", nbins=4)
        for axes in row[2:]:  # the accuracies, which come after Cˢ
            axes.sharey(row[1])
        row[-1].autoscale_view()
    if not kept.all():
        add_legend(figure, {name: Line2D([], [], **_DOTS[name]) for name in groups})
    caption = (
        "Cᴸ on the training split against Cˢ and against generalisation. "
        "There is a dot for each run that has both values."
    )
    return Plot(f"search-{source.stem}", caption, finished(figure))


def _ranges(source: Source, pairings: Pairings) -> Table:
    outcomes = [each for listener, others in pairings.items() for each in (listener, others[0])]
    values = pd.DataFrame({outcome[1]: _kept_values(source, outcome) for outcome in outcomes})
    tidy = values.agg(["count", "min", "median", "max"]).T.astype({"count": int})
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
            rho = spearman_interval(_kept_values(source, listener), _kept_values(source, other))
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


def _runs(source: Source, outcomes: list[Outcome]) -> Table:
    standing, varied = source.runs[["seed", "status", "epoch", "kept"]], source.varied
    values = pd.DataFrame({"_".join(each): source.values(*each) for each in outcomes})
    tidy = pd.concat([standing, values, varied], axis=1).rename_axis("run").reset_index()
    shown = tidy.assign(**brief_settings(source).reset_index(drop=True))
    shown = shown.rename(columns={"_".join(each): _title(each) for each in outcomes})
    tidy.insert(0, "name", source.name)
    caption = "Each run, with every setting that varies. A blank value is undefined or missing."
    return plain_table(f"search-runs-{source.stem}", caption, tidy, shown)


def _followers(source: Source) -> Iterator[str]:
    if followers := [name for name in source.varied if name not in source.searched]:
        yield (
            "These settings were not searched, but they differ between runs, because their "
            f"defaults depend on the searched ones: {', '.join(followers)}. A difference in the "
            "results may be due to them."
        )


def _grid_table(source: Source) -> Table:
    caption = "Accuracy for each combination of settings, over its seeds, whether kept or not."
    values = stored_values(conditions_of([source]), ["accuracy"])
    return means_table(f"search-grid-{source.stem}", caption, values, ["name"], "split")


def _heat_map(source: Source) -> Plot:
    caption = (
        "Accuracy for each combination of settings, as the mean over its seeds. A cell gives its "
        "number of seeds, n, if it has fewer than another."
    )
    splits = [split for split in source.splits if split != "train"]
    return Plot(f"search-grid-{source.stem}", caption, grid_figure(source, "accuracy", splits))
