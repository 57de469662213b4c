"""CSV and TSV files, with any usual separator and with titles above the header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from jaxcomm.corpora.cells import Column
from jaxcomm.corpora.columns import from_columns
from jaxcomm.corpora.corpus import USUAL_NAMES, Choices, Corpus, fold, listing
from jaxcomm.errors import InputError, require

SEPARATORS = "\t;|,"  # the comma comes last because lists in cells have commas too
HEADER_WITHIN = 20
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_table(text: str, choices: Choices) -> Corpus:
    notes: list[str] = []
    if choices.header:
        separator, rows = _from_header(text, choices, notes)
        (_, names), *rows = rows
    else:
        separator = _steady_separator(text)
        rows = list(_rows(text, separator))
        names = [str(number + 1) for number in range(len(rows[0][1]))]
    require(rows, "it has a header and no rows")
    names = [name.strip() for name in names]
    if len(names) == 1:  # one column needs no quotes around its commas
        rows = [(line, [separator.join(cells)]) for line, cells in rows]
    for line, cells in rows:
        if len(cells) < len(names) and not any(names[len(cells) :]):
            cells += [""] * (len(names) - len(cells))
        if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
            raise InputError(f"line {line} has {len(cells)} cells, and the table {len(names)}")
        if cells == names and choices.header:
            raise InputError(f"line {line} repeats the header")

    def column(name: str) -> Column:
        index = names.index(name)
        found = Column(name, [cells[index] for _, cells in rows], [line for line, _ in rows])
        if separator == ";" and name not in choices.pick("messages", names):
            found.refuse(
                (_DECIMAL_COMMA.fullmatch(cell.strip()) for cell in found.cells),
                "could be one number or two: write a decimal point, or a list in brackets",
            )
        return found

    return from_columns([name for name in names if name], column, choices, notes)


def find_header(text: str, choices: Choices) -> tuple[int, str] | None:
    """The line and separator at which a cell names the messages."""
    wanted = set(map(fold, choices.messages or USUAL_NAMES["messages"]))
    top = {separator: _top(text, separator) for separator in SEPARATORS}
    found = [
        (line, separator, _filled(cells))
        for separator, rows in top.items()
        for line, cells in rows
        if wanted & set(map(fold, cells))
    ]
    # A lone "Messages" above a wider header is a title.
    wide = [(line, separator) for line, separator, width in found if width > 1]
    alone = [(line, separator) for line, separator, _ in reversed(found)]
    return min(wide or alone, key=lambda place: place[0], default=None)


def _from_header(text: str, choices: Choices, notes: list[str]) -> tuple[str, list[Row]]:
    header = find_header(text, choices)
    if header is None:
        rows = _top(text, _steady_separator(text))
        names = max((cells for _, cells in rows), key=_filled)
        wanted = f"is called {choices.messages[0]!r}" if choices.messages else "is called 'message'"
        raise InputError(
            f"none of the columns {listing(names)} {wanted}: name one with --messages, or "
            "pass --no-header and column numbers"
        )
    start, separator = header
    rows = list(_rows(text, separator))
    if rows[0][0] < start:
        notes.append(f"the header is on line {start}; what is above it is skipped")
    return separator, [row for row in rows if row[0] >= start]


def _steady_separator(text: str) -> str:
    """The first separator that splits most of the top rows."""
    for separator in SEPARATORS:
        splits = [len(cells) > 1 for _, cells in _top(text, separator)]
        if 2 * sum(splits) > len(splits):
            return separator
    return ","


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _top(text: str, separator: str) -> list[Row]:
    start = text[:100_000]
    return list(islice(_rows(start, separator, strict=False), HEADER_WITHIN)) or [(1, [""])]


def _rows(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
    except csv.Error as error:
        problem = "a quote is never closed: is the file cut short?"
        raise InputError(
            f"line {reader.line_num}: {problem if 'end of data' in str(error) else error}"
        ) from None
