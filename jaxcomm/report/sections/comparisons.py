"""Tests of each condition against the first one that played the same game."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from jaxcomm.report.conditions import Condition, lineups
from jaxcomm.report.content import Cell, Section, Span, Table, heading, p_value
from jaxcomm.report.differences import differences
from jaxcomm.report.intervals import Interval
from jaxcomm.report.means import interval_cell
from jaxcomm.report.sources import Source

_METRICS = ["accuracy", "length", "ami", "topsim"]
_HEADER = ["conditions", "split", "metric", "difference", "p", "corrected p", "test", "seeds"]
_TEXT = (
    "Each condition is compared with the first one that played the same game. A difference is the "
    "condition's mean less that first one's, and the brackets hold its 95% interval.",
    "The test is a paired t test if both sides have values for the same seeds, and those seeds "
    "played the same games. Otherwise it is Welch's t test. There is no test if a side has a "
    "single value, or if the seeds do not vary.",
    "Among many comparisons, some will have a small p by chance. The corrected p allows for the "
    "number of comparisons in its table, by Holm's method. The intervals are not corrected. To "
    "test other metrics, or only those that you chose in advance, use jaxcomm.compare.",
)


def comparisons(sources: Sequence[Source]) -> Iterator[Section]:
    tables = []
    for lineup in lineups(sources):
        found = differences(list(_pairs(lineup.conditions)), _METRICS)
        if not found.p_value.count():
            continue
        found = found.dropna(subset="difference")
        blocks = [_block(rows) for _, rows in found.groupby("name", sort=False)]
        caption = lineup.caption(f"Comparisons made: {found.p_value.count()}.")
        tables.append(Table(lineup.stem("comparisons"), caption, found, _HEADER, blocks))
    yield Section("Comparisons", _TEXT, tables=tables)


def _pairs(conditions: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
    first: dict[str, Condition] = {}
    for condition in (each for each in conditions if len(each.measured)):
        if (
            baseline := first.setdefault(condition.source.game["name"], condition)
        ) is not condition:
            yield condition, baseline


def _block(rows: pd.DataFrame) -> list[list[Cell]]:
    block: list[list[Cell]] = [["", *_cells(row)] for row in rows.itertuples()]
    block[0][0] = [Span(rows.name.iloc[0]), Span(f"against {rows.other.iloc[0]}", "faint")]
    return block


def _cells(row: Any) -> list[Cell]:
    return [
        row.split,
        heading(row.metric),
        interval_cell(Interval(row.seeds, row.difference, row.low, row.high)),
        p_value(row.p_value),
        p_value(row.p_holm),
        row.test,
        f"{row.seeds} pairs" if row.test == "paired" else f"{row.seeds} and {row.other_seeds}",
    ]
