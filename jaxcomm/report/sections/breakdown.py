"""Accuracy, NMI and message length within each level and each context."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from jaxcomm.metrics.coding import code_meanings, code_messages
from jaxcomm.metrics.information import nmi_of
from jaxcomm.metrics.run_axis import attempt
from jaxcomm.report.conditions import Condition, folders_of_seeds
from jaxcomm.report.content import Plot, Section, heading
from jaxcomm.report.means import DOTS, means_figure, means_table
from jaxcomm.report.repeats import groups_of
from jaxcomm.report.sources import Source

_COLUMNS = ["run", "split", "kind", "group", "metric", "value"]
_KINDS = {
    "level": "A meaning's level is the number of parts that it specifies. A part is an attribute, "
    "unless the game groups its attributes, as reconstruction does for each hidden entity.",
    "context": "The context is a label that the game gives to each of its games. In the concept "
    "game, it is how many of the concept's attributes a distractor shares.",
}
_UNREPEATED = "NMI is undefined for a group in which no meaning occurs twice."


def by_level_and_context(sources: Sequence[Source]) -> Iterator[Section]:
    conditions = folders_of_seeds(sources)
    if not (measured := [_measure(each) for each in conditions if len(each.measured)]):
        return
    groups = pd.concat(measured, ignore_index=True)
    # A game with one level, or with one context, has nothing to break down.
    groups = groups[groups.groupby(["name", "kind"]).group.transform("nunique") > 1]
    yield _accuracy_and_nmi(groups, conditions)
    if len(lengths := _select(groups, "level", ["length"])):
        stem, caption = "length-by-level", "Symbols before EOS, by level."
        yield Section(
            "Message length against meaning complexity",
            ["If each part of a meaning takes symbols, the length grows with the level."],
            [Plot(stem, f"{caption} {DOTS}", means_figure(lengths, conditions, "level"))],
            [means_table(stem, caption, lengths, ["split", "name"], "level")],
        )


def _accuracy_and_nmi(groups: pd.DataFrame, conditions: Sequence[Condition]) -> Section:
    text, plots, tables = [], [], []
    for kind, explanation in _KINDS.items():
        if (values := _select(groups, kind, ["accuracy", "nmi"])).empty:
            continue
        text.append(explanation)
        figure = means_figure(values, conditions, kind)
        plots.append(Plot(kind, f"Accuracy and NMI by {kind}. {DOTS}", figure))
        for metric, own in values.groupby("metric"):
            caption = f"By {kind}: {heading(metric)}."
            tables.append(means_table(f"{metric}-by-{kind}", caption, own, ["split", "name"], kind))
    title = "Accuracy and NMI by " + " and ".join(plot.stem for plot in plots)
    return Section(title, [*text, _UNREPEATED], plots, tables)


def _select(groups: pd.DataFrame, kind: str, metrics: Sequence[str]) -> pd.DataFrame:
    chosen = groups[(groups.kind == kind) & groups.metric.isin(metrics)]
    return chosen.rename(columns={"group": kind})


def _measure(condition: Condition) -> pd.DataFrame:
    rows = [row for split in condition.source.splits for row in _rows(condition.source, split)]
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype({"run": int, "value": float})
    # A population has a row for each of its speakers.
    means = table.groupby(_COLUMNS[:-1], sort=False).value.mean().reset_index()
    return condition.for_every_run(means.astype(table.dtypes))


def _rows(source: Source, split: str) -> Iterator[tuple]:
    stored = source.summary[source.summary.split == split].set_index(["run", "metric"]).value
    for run, arrays in source.transcripts(split, every_speaker=True):
        meanings = code_meanings(arrays["meanings"])
        for kind, label, games in groups_of(arrays, meanings):
            place = (run, split, kind, label)
            for metric in ("accuracy", "length"):
                yield *place, metric, np.mean(arrays[metric][games], dtype=float)
            # NMI is slow on large splits, so it is computed only where the summary lacks it.
            name = "nmi" if len(games) == len(meanings) else f"nmi_{kind}_{label}"
            if (nmi := stored.get((run, name))) is None:
                meant, said = meanings[games], code_messages(arrays["messages"][games], eos=0)
                nmi = attempt(name, nmi_of, meant, said)[0] if meant.any_repeat else np.nan
            yield *place, "nmi", nmi
