"""Conditions: sets of runs that differ only in their seeds, and so may be averaged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from jaxcomm.report.sources import NOT_SET, Source, differing

MOST_SIDE_BY_SIDE = 10
"""More of a grid's conditions than this cannot be told apart in one figure."""
LONGEST_LEGEND = 100


@dataclass(frozen=True, eq=False)
class Condition:
    """A folder of seeds, or one combination of a search's settings."""

    name: str
    legend: str
    """What a figure calls it. A figure may be read alone, so this names settings if it can."""
    source: Source
    runs: pd.DataFrame
    """Its rows of `source.runs`."""

    @property
    def measured(self) -> pd.Index:
        return self.runs.index[self.runs.measured]

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """Its rows of one of the source's tables."""
        return table[table.run.isin(self.runs.index)]

    def for_every_run(self, values: pd.DataFrame) -> pd.DataFrame:
        """These rows under its name, with a NaN wherever one run lacks a value that another has.

        A count of the rows then says how many seeds a mean should have rested on.
        """
        places = values.drop(columns=["run", "value"]).drop_duplicates()
        rows = places.merge(pd.DataFrame({"run": self.measured}), how="cross")
        return rows.merge(values, how="left").assign(name=self.name)


@dataclass(frozen=True)
class Lineup:
    """Conditions that the report shows side by side."""

    conditions: Sequence[Condition]
    grid: Source | None = None

    def stem(self, stem: str) -> str:
        return f"{stem}-{self.grid.stem}" if self.grid else stem

    def caption(self, caption: str) -> str:
        return f"{self.grid.name}: {caption}" if self.grid else caption


def conditions_of(sources: Sequence[Source]) -> list[Condition]:
    """A condition for each folder of seeds, and for each combination of a search's settings."""
    legends = _legends([source for source in sources if not source.is_search])
    conditions: list[Condition] = []
    for source in sources:
        if source.is_search:
            conditions += _combinations(source, f"{source.name}: " if len(sources) > 1 else "")
        else:
            conditions.append(Condition(source.name, legends[source.name], source, source.runs))
    return conditions


def folders_of_seeds(sources: Sequence[Source]) -> list[Condition]:
    return conditions_of([source for source in sources if not source.is_search])


def lineups(sources: Sequence[Source]) -> Iterator[Lineup]:
    """The folders of seeds, and then each small grid on its own."""
    if seeded := folders_of_seeds(sources):
        yield Lineup(seeded)
    for source in filter(is_grid, sources):
        if len(conditions := conditions_of([source])) <= MOST_SIDE_BY_SIDE:
            yield Lineup(conditions, source)


def is_grid(source: Source) -> bool:
    """Whether this is a search that was run as a grid, or has several seeds of each combination."""
    if not source.is_search or source.runs.empty:
        return False
    return source.is_grid or all(len(each.runs) > 1 for each in conditions_of([source]))


def stored_values(
    conditions: Sequence[Condition], metrics: Sequence[str], splits: Collection[str] | None = None
) -> pd.DataFrame:
    """`name, run, split, metric, value` from the summaries, in the order of `metrics`."""
    parts = []
    for condition in conditions:
        stored = condition.own(condition.source.summary)
        if len(stored := stored[stored.metric.isin(metrics)]):
            parts.append(condition.for_every_run(stored))
    values = pd.concat(parts or [pd.DataFrame(columns=["name", "run", "split", "metric", "value"])])
    values = values if splits is None else values[values.split.isin(splits)]
    values = values.sort_values("metric", key=lambda names: names.map(metrics.index), kind="stable")
    return values.reset_index(drop=True)


def described(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def brief_settings(source: Source) -> pd.DataFrame:
    """The varied settings, with long fractions rounded where that keeps them apart."""
    varied = source.varied
    rounded = varied.map(_rounded)
    return varied.assign(**rounded.loc[:, rounded.nunique() == varied.nunique()])


def _rounded(setting: str) -> str:
    try:
        return setting if len(setting) < 8 or setting.isdigit() else f"{float(setting):.3g}"
    except ValueError:
        return setting


def _combinations(source: Source, prefix: str) -> Iterator[Condition]:
    names = pd.Series(
        {run: described(row) or source.name for run, row in brief_settings(source).iterrows()}
    )
    for name, runs in source.runs.groupby(names, sort=False) if len(names) else ():
        # A value that is listed twice in a grid gives the same run twice.
        distinct = runs.drop_duplicates(["seed", "data_seed"])
        yield Condition(f"{prefix}{name}", f"{prefix}{name}", source, distinct)


def _legends(sources: Sequence[Source]) -> dict[str, str]:
    """By name: the settings in which the folders differ, if those are few and tell them apart."""
    settings = pd.DataFrame({source.name: source.settings.iloc[0] for source in sources}).T
    varied = settings[differing(settings)].fillna(NOT_SET)
    legends = {str(name): described(row) for name, row in varied.iterrows()}
    usable = {legend for legend in legends.values() if 0 < len(legend) <= LONGEST_LEGEND}
    if len(usable) < len(sources) or any(source.labelled for source in sources):
        return {source.name: source.name for source in sources}
    return legends
