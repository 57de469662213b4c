"""Files with a game on each line: plain text and JSON Lines."""

import json
from typing import Any

from jaxcomm.corpora.cells import Column
from jaxcomm.corpora.columns import from_columns
from jaxcomm.corpora.corpus import Choices, Corpus
from jaxcomm.errors import InputError, require


def read_text(text: str, choices: Choices) -> Corpus:
    """One message a line."""
    lines = _filled_lines(text)
    column = Column("message", list(lines.values()), list(lines))
    if not choices.symbols:
        column.refuse(
            ("\t" in line for line in column.cells),
            "has a tab: pass --no-header and column numbers if this is a table, "
            "or --symbols words if tabs separate symbols",
        )
    blank = max(lines) - min(lines) + 1 - len(lines)
    notes = [f"blank lines are skipped ({blank:,}); write an empty message as []"] if blank else []
    return from_columns([column.name], lambda _: column, choices, notes)


def read_json_lines(text: str, choices: Choices) -> Corpus:
    """An object a line, whose keys are columns, or a message a line."""
    choices.refuse("JSON Lines", "header")
    values = {number: _decode(number, line) for number, line in _filled_lines(text).items()}
    records = {
        number: value if isinstance(value, dict) else {"message": value}
        for number, value in values.items()
    }

    def column(name: str) -> Column:
        for number, record in records.items():
            if name not in record:
                raise InputError(f"line {number} has no {name!r}")
        cells = [record[name] for record in records.values()]
        found = Column(name, cells, list(records))
        keys = next((cell.keys() for cell in cells if isinstance(cell, dict)), None)
        found.refuse(
            (isinstance(cell, dict) and cell.keys() != keys for cell in cells),
            f"has other keys than the first {name!r}",
        )
        return found

    names = list(dict.fromkeys(name for record in records.values() for name in record))
    require(names, "it holds no messages")
    return from_columns(names, column, choices, [])


def _filled_lines(text: str) -> dict[int, str]:
    lines = enumerate(map(str.strip, text.split("\n")), start=1)
    return {number: line for number, line in lines if line}


def _decode(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(
            f"line {number} is not one whole JSON value, as in JSON Lines: {line[:60]!r}"
        ) from None
