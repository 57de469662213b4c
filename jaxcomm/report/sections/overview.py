"""What the report is about, and what a reader must know before trusting it."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jaxcomm.report.content import Section, Table, plain_table
from jaxcomm.report.sources import Source


def notices(sources: Sequence[Source]) -> list[str]:
    return [f"{source.name} {notice}" for source in sources for notice in _notices(source)]


def runs(sources: Sequence[Source]) -> Section:
    overview = pd.DataFrame(
        {
            "name": source.name,
            "game": source.game["name"],
            "kind": "search" if source.is_search else "seeds",
            "runs": source.planned,
            "with_results": int(source.runs.measured.sum()),
            "diverged": int((source.runs.status == "diverged").sum()),
            "finished": source.finished,
        }
        for source in sources
    )
    tables = [plain_table("folders", "The folders in this report.", overview, overview)]
    if seeded := [source for source in sources if not source.is_search]:
        tables.append(_seeds(seeded))
    return Section("Runs", [], tables=tables)


def settings(sources: Sequence[Source]) -> Section:
    begun = [source for source in sources if len(source.runs)]
    return Section("Settings", [], tables=[_settings(begun)] if begun else [])


def _notices(source: Source) -> Iterator[str]:
    runs, measured = source.runs, int(source.runs.measured.sum())
    if not source.finished and source.is_search:
        yield f"is unfinished: {measured} of its {source.planned} runs have results so far."
    elif not source.finished:
        reached = " to ".join(map(str, sorted({runs.epoch.min(), runs.epoch.max()})))
        yield (
            f"is unfinished, at epoch {reached} of {runs.epochs.max()}. "
            "Until it finishes, only its progress is shown."
        )
    if diverged := [
        f"{source.run_label(run)} in epoch {epoch}"
        for run, epoch in runs.epoch[runs.status == "diverged"].items()
    ]:
        yield f"has diverged runs, which no mean or figure includes: {', '.join(diverged)}."
    if not source.is_search and (measured == 1 or source.planned == 1):
        yield "rests on a single seed, so it has no intervals, and another seed may differ."
    if source.is_search and measured and not runs.kept.any():
        yield "has no run that passes the length filter."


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


def _settings(sources: Sequence[Source]) -> Table:
    def shared(source: Source) -> pd.Series:
        return source.settings.iloc[0].where(source.settings.nunique() == 1, "varies")

    wide = pd.concat({source.name: shared(source) for source in sources}, axis=1)
    tidy = wide.T.stack().dropna().rename_axis(["name", "setting"]).reset_index(name="value")
    differing = wide[wide.nunique(axis=1) > 1]
    caption = "The settings that differ; the CSV file has all." if len(differing) else "Settings."
    shown = (differing if len(differing) else wide).fillna("")
    rows = [[str(setting), *values] for setting, values in shown.iterrows()]
    return Table("settings", caption, tidy, ["setting", *shown.columns], [rows])
