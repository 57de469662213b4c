"""Messages and meanings from cells as people and programs write them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jaxcomm.corpora.corpus import BRACKETED_MARKER, Symbols, fold
from jaxcomm.errors import InputError
from jaxcomm.metrics.coding import UNSPECIFIED

Token = int | float | str

# A leading zero keeps a token as text, so that "01" and "1" stay apart.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(?P<real>(\.[0-9]*)?([eE][-+]?[0-9]+)?)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_LIST = re.compile(r"(?:(?:array|tensor)\(\[(.*)\][^\[\]]*\)|\[(.*)\]|\((.*)\))", re.DOTALL)
_ITEM = re.compile(r"""'([^']*)'(?![^\s,;|])|"([^"]*)"(?![^\s,;|])|([^\s,;|]+)""")
_LETTER = re.compile(rf"{BRACKETED_MARKER}|\S")
_OUTER_MARKER = re.compile(rf"^{BRACKETED_MARKER}|{BRACKETED_MARKER}$")


@dataclass(frozen=True)
class Column:
    """Cells, which are text or values from JSON, and the line that each came from."""

    name: str
    cells: Sequence[Any]
    lines: Sequence[int]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"line {self.lines[row]}: {str(self.cells[row])[:60]!r} {problem}")

    def refuse(self, faults: Iterator[object], problem: str) -> None:
        """Raise for the first row that is at fault."""
        for row, fault in enumerate(faults):
            if fault:
                raise self.error(row, problem)

    def parsed(self, parse: Callable[[str], tuple]) -> list[tuple]:
        """Each cell's tokens. A cell's text is parsed once, however often it occurs."""
        parse, rows = cache(parse), []
        for row, cell in enumerate(self.cells):
            try:
                rows.append(parse(cell.strip()) if isinstance(cell, str) else _from_json(cell))
            except ValueError as error:
                raise self.error(row, str(error)) from None
        return rows


def token(text: str) -> Token:
    """A number if the text is one, and an int if that is whole."""
    number = _NUMBER.fullmatch(text)
    if not number:
        return text
    if not number["real"]:
        return int(text)
    return int(float(text)) if float(text).is_integer() else float(text)


def _from_json(value: Any) -> tuple:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise ValueError("is nested; a cell holds one flat list")
    return tuple(token(str(item)) if isinstance(item, str | float) else item for item in items)


def _is_list(text: str) -> bool:
    bracketed = text.startswith(("[", "(", "array(", "tensor(")) or text.endswith("]")
    return bracketed and not _OUTER_MARKER.search(text)  # "a c [EOS]" is no list


def _split(text: str) -> tuple[Token, ...]:
    """The items of a list, with or without brackets."""
    if _is_list(text):
        listed = _LIST.fullmatch(_NUMPY_SCALAR.sub(r"\1", text))
        if not listed:
            raise ValueError("is an unfinished list: is the file cut short, or the cell unquoted?")
        text = "".join(filter(None, listed.groups()))
        if "[" in text:
            raise ValueError("is nested; a cell holds one flat list")
        if "..." in text:
            raise ValueError("was shortened with '...' when it was printed, so symbols are lost")
    return tuple(token("".join(item)) for item in _ITEM.findall(text))


def _spell(text: str) -> tuple[Token, ...]:
    return _split(text) if _is_list(text) else tuple(map(token, _LETTER.findall(text)))


def _all_numbers(tokens: tuple) -> bool:
    return all(isinstance(item, int | float) for item in tokens)


def read_messages(column: Column, symbols: Symbols | None, notes: list[str]) -> list[tuple]:
    """A tuple of symbols for each cell."""
    symbols = symbols or _evident_symbols(column, notes)
    messages = column.parsed(_spell if symbols == "letters" else _split)
    column.refuse(
        (not all(isinstance(symbol, int | str) for symbol in message) for message in messages),
        "is not a message: symbols are whole numbers or text",
    )
    return messages


def _evident_symbols(column: Column, notes: list[str]) -> Symbols:
    """Whether text is read letter by letter, where the column leaves no doubt."""
    words = column.parsed(_split)
    texts = [cell.strip() if isinstance(cell, str) else "" for cell in column.cells]
    numeric = [_all_numbers(row) for row, text in zip(words, texts, strict=True) if text]
    listed = [_is_list(text) for text in texts if text]
    settle = "pass --symbols letters to read each character as a symbol, or --symbols words"

    if 2 * sum(listed) > len(listed):
        column.refuse((text and not _is_list(text) for text in texts), "is not a list, as most are")
        return "words"
    if 2 * sum(numeric) > len(numeric) and max(map(len, words)) > 1:
        column.refuse(
            (text and not _all_numbers(row) for row, text in zip(words, texts, strict=True)),
            "is text among numbers: remove it if it is a title, or pass --symbols words",
        )
        return "words"

    spaced = [len(row) > 1 for row, text in zip(words, texts, strict=True) if text]
    long = [
        bool(text) and not _is_list(text) and any(len(str(item)) > 1 for item in row)
        for row, text in zip(words, texts, strict=True)
    ]
    if not any(long):
        return "words"
    if 2 * sum(spaced) > len(spaced):
        notes.append("each word is read as a symbol; --symbols letters reads each character")
        return "words"
    column.refuse(
        (text and len(row) > 1 for row, text in zip(words, texts, strict=True)),
        f"has several words, and most messages have one: {settle}",
    )
    column.refuse(
        (is_long and re.search("[0-9]", text) for is_long, text in zip(long, texts, strict=True)),
        f"could be one symbol or several: {settle}",
    )
    notes.append("each letter is read as a symbol; --symbols words reads whole words")
    return "letters"


def read_attributes(column: Column, notes: list[str]) -> list[tuple]:
    """A tuple of numbers or labels for each cell, all of one length."""
    words = column.parsed(_split)
    several = min(filter(None, map(len, words)), default=0) > 1
    # "light blue" beside "red" is one label; where every cell has two words they are attributes.
    rows = words if several and len(set(map(len, words)) - {0}) == 1 else column.parsed(_label)
    rows = [() if row == (None,) else row for row in rows]
    sizes = [len(row) for row in rows if row]
    if not sizes:
        raise InputError(f"column {column.name!r} is empty")
    usual = max(set(sizes), key=sizes.count)
    column.refuse(
        (row and len(row) != usual for row in rows),
        f"does not have {usual} attribute{'s' * (usual > 1)}, as most of {column.name!r} do",
    )
    if usual > 1:
        column.refuse((not row for row in rows), f"leaves {column.name!r} empty")
        if not all(map(_all_numbers, set(rows))):
            notes.append(f"{column.name!r} is read as {usual} attributes")

    if len(sizes) < len(rows) or any(None in row for row in set(rows)):
        notes.append(f"empty values of {column.name!r} are read as not specified")
    for values in zip(*filter(None, set(rows)), strict=True):
        notes += _doubts(column.name, set(values) - {None, UNSPECIFIED})
    return [
        tuple(UNSPECIFIED if value is None else value for value in row or [None]) for row in rows
    ]


def _doubts(name: str, values: set[Token]) -> Iterator[str]:
    """Notes on labels that may be slips. They are still read as they are written."""
    labels = sorted(value for value in values if isinstance(value, str))
    if 0 < len(labels) < len(values):
        yield f"{name!r} has text among numbers; {labels[0]!r} is read as a label"
    first: dict[str, str] = {}
    for label in labels:
        twin = first.setdefault(fold(unicodedata.normalize("NFKC", label)).rstrip("."), label)
        if twin != label:
            yield f"{name!r} has both {twin!r} and {label!r}, which are read as different labels"
            return


def _label(text: str) -> tuple[Token, ...]:
    items = _split(text)
    return items if _is_list(text) or _all_numbers(items) else (" ".join(text.split()),)
