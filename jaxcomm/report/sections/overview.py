"""What the report is about: the folders, their seeds and their settings."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jaxcomm.report.content import Section, Table, plain_table
from jaxcomm.report.sources import NOT_SET, Source, differing

_MOST_LISTED = 6


def runs(sources: Sequence[Source]) -> Iterator[Section]:
    overview = pd.DataFrame(
        {
            "name": source.name,
            "game": source.game["name"],
            "kind": "search" if source.is_search else "seeds",
            "runs": source.planned,
            "with_results": len(source.measured),
            "diverged": int((source.runs.status == "diverged").sum()),
            "finished": source.finished,
        }
        for source in sources
    )
    tables = [plain_table("folders", "The folders in this report.", overview, overview)]
    if seeded := [source for source in sources if not source.is_search]:
        tables.append(_seeds(seeded))
    yield Section("Runs", [], tables=tables)


def settings(sources: Sequence[Source]) -> Iterator[Section]:
    """Every setting that differs between any two runs, whether or not the user chose it."""
    if not (begun := [source for source in sources if len(source.runs)]):
        return
    by_run = pd.concat({source.name: source.settings for source in begun}).fillna(NOT_SET)
    wide = by_run.groupby(level=0, sort=False).agg(_listed).T
    tidy = wide.T.stack().rename_axis(["name", "setting"]).reset_index(name="value")
    varied = differing(by_run)
    caption = "Every setting that differs between runs. The CSV file has all the settings."
    rows = [[str(name), *values] for name, values in wide.loc[varied or wide.index].iterrows()]
    header = ["setting", *wide.columns]
    table = Table("settings", caption if varied else "The settings.", tidy, header, [rows])
    yield Section("Settings", [], tables=[table])


def _listed(values: pd.Series) -> str:
    distinct = values.unique()
    if len(distinct) == 1:
        return distinct[0]
    few = len(distinct) <= _MOST_LISTED
    return f"varies: {', '.join(distinct) if few else f'{len(distinct)} values'}"


def _seeds(sources: Sequence[Source]) -> Table:
    def standing(source: Source) -> pd.DataFrame:
        validations = source.history[source.history.split == "validation"]
        last = validations.drop_duplicates("run", keep="last").set_index("run").accuracy
        table = source.runs[["seed", "status", "epoch", "best_epoch"]]
        return table.assign(last_validation_accuracy=last.astype(float))

    table = pd.concat({source.name: standing(source) for source in sources}, names=["name"])
    table = table.reset_index("name")
    caption = "Each seed. Results come from its best epoch: without early stopping, the last."
    return plain_table("seeds", caption, table, table)
