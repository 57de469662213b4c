"""Example messages: those of two simple meanings, and then that of both together."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm import metrics
from jaxcomm.metrics.coding import UNSPECIFIED
from jaxcomm.metrics.parts import levels_of
from jaxcomm.report.content import Cell, Section, Span, Style, Table, cell_text
from jaxcomm.report.sections.specimens import Specimen, all_specimens, read_specimens
from jaxcomm.report.sources import Source

EXAMPLES = 8

Meaning = tuple[int, ...]
Message = tuple[int, ...]
Book = dict[Meaning, Any]
"""For each meaning, its row of the phrase book."""

_STYLES: dict[tuple[bool, bool], Style] = {
    (False, False): "plain",
    (True, False): "first",
    (False, True): "second",
    (True, True): "both",
}


def example_messages(sources: Sequence[Source]) -> Iterator[Section]:
    text = (
        "The most frequent message for each of a random selection of meanings, in the runs of the "
        "heat maps. A star is an attribute left open. Where meanings have parts, a block shows two "
        "parts and then the whole, as in Table 3 of Bosc (2022). The whole's symbols are blue if "
        "they occur in the first part's message, orange if in the second's, and purple if in both. "
        "Blocks in which no part has an empty message are preferred."
    )
    tables = [_examples(*each) for each in all_specimens(sources)]
    yield Section("Example messages", [text], tables=tables)


def coloured(whole: Message, first: Message, second: Message) -> list[Span]:
    """A concatenation is coloured by position, and any other message by where its symbols occur."""
    styles = [_STYLES[symbol in first, symbol in second] for symbol in whole]
    blue: list[Style] = ["first"] * len(first)
    orange: list[Style] = ["second"] * len(second)
    if whole in (first + second, second + first):
        styles = blue + orange if whole == first + second else orange + blue
    return [Span(str(symbol), style) for symbol, style in zip(whole, styles, strict=True)]


def _examples(source: Source, specimens: Sequence[Specimen]) -> Table:
    size = specimens[0].part_size
    books, where = [_book(each, most_parts=2) for each in specimens], "the training split"
    blocks = _triples(books, size)
    if not blocks and any(books):
        # Parts may be held out, as when the test is on generic concepts.
        wider = [_book(each, most_parts=2) for each in read_specimens(source, source.splits)]
        if blocks := _triples(wider, size):
            books, where = wider, "all splits"
    in_parts = bool(blocks)
    if not in_parts:
        books = [_book(each) for each in specimens]
        blocks = [[meaning] for meaning in _shared(books) or list(books[0])]
    shuffled = [blocks[index] for index in np.random.default_rng(0).permutation(len(blocks))]
    # A silent part shows nothing about how parts are joined.
    shuffled.sort(key=lambda block: any(not book[p].message for book in books for p in block[:-1]))
    blocks = sorted(shuffled[:EXAMPLES])

    roles = ("first", "second", "whole") if in_parts else ("whole",)
    tidy = pd.DataFrame(
        {
            "name": source.name,
            "run": specimen.run,
            "seed": source.runs.seed[specimen.run],
            "example": number,
            "part": role,
            "meaning": _written(meaning, size),
            "message": " ".join(map(str, book[meaning].message)),
            "concatenated": book[meaning].concatenated,
        }
        for specimen, book in zip(specimens, books, strict=True)
        for number, block in enumerate(blocks)
        for role, meaning in zip(roles, block, strict=True)
        if meaning in book
    )
    header = ["meaning"]
    for specimen in specimens:
        header += [specimen.title, "concatenated"] if in_parts else [specimen.title]
    shown = [_rows(block, books, size) for block in blocks]
    caption = f"{source.name}: messages from {where}."
    rows = shown if in_parts else [[block[0] for block in shown]]
    return Table(f"examples-{source.stem}", caption, tidy, header, rows)


def _book(specimen: Specimen, most_parts: int | None = None) -> Book:
    games = np.arange(len(specimen.meanings))
    if most_parts:
        levels = levels_of(specimen.meanings != UNSPECIFIED, specimen.part_size)
        games = games[levels <= most_parts]
    if not len(games):
        return {}
    book = metrics.phrase_book(
        specimen.meanings[games],
        specimen.messages[games],
        eos=0,
        part_size=specimen.part_size,
    )
    return {row.meaning: row for row in book.itertuples()}


def _shared(books: Sequence[Book]) -> list[Meaning]:
    return [meaning for meaning in books[0] if all(meaning in book for book in books)]


def _triples(books: Sequence[Book], size: int) -> list[list[Meaning]]:
    """Each first part, second part and whole that every run has played."""
    known = _shared(books)
    triples = ([*_parts(meaning, size), meaning] for meaning in known)
    return list(filter({*known}.issuperset, (each for each in triples if len(each) == 3)))


def _parts(meaning: Meaning, size: int) -> list[Meaning]:
    blank = (UNSPECIFIED,) * len(meaning)
    alone = (
        blank[:start] + meaning[start : start + size] + blank[start + size :]
        for start in range(0, len(meaning), size)
    )
    return [part for part in alone if part != blank]


def _rows(block: Sequence[Meaning], books: Sequence[Book], size: int) -> list[list[Cell]]:
    rows: list[list[Cell]] = [[_written(meaning, size)] for meaning in block]
    for book in books:
        if len(block) == 1:
            entry = book.get(block[0])
            rows[0].append(_message(coloured(entry.message, (), ())) if entry else "")
            continue
        first, second, whole = (book[meaning].message for meaning in block)
        rows[0] += [_message(coloured(first, first, ())), ""]
        rows[1] += [_message(coloured(second, (), second)), ""]
        rows[2] += [
            _message(coloured(whole, first, second)),
            cell_text(book[block[2]].concatenated),
        ]
    return rows


def _message(symbols: list[Span]) -> Cell:
    return symbols or [Span("empty", "faint")]


def _written(meaning: Meaning, size: int) -> str:
    """`* 1 * 2`, with the values of one part side by side."""
    parts = np.reshape(meaning, (-1, size))
    between = "" if parts.max() < 10 else ","
    return " ".join(
        "*" if (part == UNSPECIFIED).all() else between.join(map(str, part)) for part in parts
    )
