"""Accuracy, NMI and message length within each level and each context."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from jaxcomm.metrics.coding import UNSPECIFIED, code_meanings, code_messages
from jaxcomm.metrics.information import nmi_of
from jaxcomm.metrics.parts import levels_of, part_size_of
from jaxcomm.metrics.run_axis import attempt
from jaxcomm.report.comparison import comparison_plot, comparison_table
from jaxcomm.report.content import Section, heading
from jaxcomm.report.sources import Source, read_transcript

_COLUMNS = ["name", "split", "kind", "group", "metric", "value"]
_LEVEL = (
    "A meaning's level is the number of attributes that it specifies or, in the reconstruction "
    "game, the number of hidden entities."
)
_CONTEXT = (
    "In the concept game, the context is how many of the concept's attributes a distractor shares."
)


def measure_groups(sources: Sequence[Source]) -> pd.DataFrame:
    """A row for each seed, metric and group. A game with one level or one context has none."""
    rows = [row for source in sources for split in source.splits for row in _rows(source, split)]
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype({"value": float})
    return table[table.groupby(["name", "kind"]).group.transform("nunique") > 1]


def by_level_and_context(groups: pd.DataFrame, names: Sequence[str]) -> Section:
    text, plots, tables = [], [], []
    for kind, meaning in (("level", _LEVEL), ("context", _CONTEXT)):
        values = _select(groups, kind, ["accuracy", "nmi"])
        if len(values):
            text.append(meaning)
            plots.append(comparison_plot(kind, f"Accuracy and NMI by {kind}.", values, names, kind))
        for metric, own in values.groupby("metric"):
            caption = f"By {kind}: {heading(metric)}."
            tables.append(
                comparison_table(f"{metric}-by-{kind}", caption, own, ["split", "name"], kind)
            )
    title = "Accuracy and NMI by " + " and ".join(plot.stem for plot in plots)
    return Section(title, [" ".join(text)], plots, tables)


def length_and_complexity(groups: pd.DataFrame, names: Sequence[str]) -> Section | None:
    values = _select(groups, "level", ["length"])
    if values.empty:
        return None
    stem, caption = "length-by-level", "Symbols before EOS, by level."
    return Section(
        "Message length against meaning complexity",
        ["A language that spends symbols on each part of a meaning grows longer with the level."],
        [comparison_plot(stem, caption, values, names, "level")],
        [comparison_table(stem, caption, values, ["split", "name"], "level")],
    )


def _select(groups: pd.DataFrame, kind: str, metrics: Sequence[str]) -> pd.DataFrame:
    chosen = groups[(groups.kind == kind) & groups.metric.isin(metrics)]
    return chosen.rename(columns={"group": kind})


def _rows(source: Source, split: str) -> Iterator[tuple]:
    runs = source.runs[source.runs.measured]
    transcript = read_transcript(runs.folder.iloc[0], split)
    size = part_size_of(transcript)
    # NMI is slow on large splits, so it is computed only where the summary lacks it.
    stored = source.summary[source.summary.split == split]
    scores = dict(zip(zip(stored.run, stored.metric, strict=True), stored.value, strict=True))
    for run in runs.index:
        meanings, messages = transcript["meanings"][run], transcript["messages"][run]
        kinds = {"level": levels_of(meanings != UNSPECIFIED, size)}
        if "context" in transcript:
            kinds["context"] = transcript["context"][run]
        for kind, labels in kinds.items():
            group, distinct = pd.factorize(labels)
            means = {
                metric: np.bincount(group, transcript[metric][run]) / np.bincount(group)
                for metric in ("accuracy", "length")
            }
            for index, label in enumerate(distinct.tolist()):
                nmi = f"nmi_{kind}_{label}" if len(distinct) > 1 else "nmi"
                place = (source.name, split, kind, label)
                yield from ((*place, metric, values[index]) for metric, values in means.items())
                if (score := scores.get((run, nmi))) is None:
                    games = group == index
                    coded = code_meanings(meanings[games]), code_messages(messages[games], eos=0)
                    score, _ = attempt(nmi, nmi_of, *coded)
                yield (*place, "nmi", score)
