"""A corpus from named columns of cells, whatever file they came from."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from jaxcomm.corpora.cells import Column, read_attributes, read_messages
from jaxcomm.corpora.corpus import Choices, Corpus, assemble
from jaxcomm.corpora.meanings import Table, meaning_arrays
from jaxcomm.errors import InputError, require


def from_columns(
    names: list[str], column: Callable[[str], Column], choices: Choices, notes: list[str]
) -> Corpus:
    """`column` is asked only for the columns that are used, so the rest may hold anything."""
    picked = choices.pick_all(names, notes)
    # Several message columns are a position each, so "13" in one is a single symbol.
    symbols = choices.symbols or ("words" if len(picked["messages"]) > 1 else None)
    said = [column(name) for name in picked["messages"]]
    positions = [read_messages(cells, symbols, notes) for cells in said]
    _refuse_gaps(said, positions)
    messages = _join(positions)
    if empty := messages.count(()):
        notes.append(
            f"{empty:,} of the {len(messages):,} messages are empty and count as such, "
            f"the first on line {said[0].lines[messages.index(())]}"
        )

    def attributes(names: list[str]) -> Table:
        rows = _join([read_attributes(column(name), notes) for name in names])
        numbers = np.array(rows)
        return numbers if numbers.dtype.kind in "biuf" else np.array(rows, object)

    arrays: dict = {"messages": messages}
    if picked["meanings"]:
        meanings = attributes(picked["meanings"])
        fixed = attributes(picked["fixed"]) if picked["fixed"] else None
        arrays |= meaning_arrays(meanings, choices.one_hot, notes, fixed)
        if picked["context"]:
            context = attributes(picked["context"])
            require(context.shape[1] == 1, "a context is one value a game: choose with --context")
            arrays["context"] = context[:, 0]
    return assemble(arrays, choices.eos, notes)


def _refuse_gaps(columns: list[Column], positions: list[list[tuple]]) -> None:
    """Closing a gap would move the later symbols to other positions."""
    filled = np.array([list(map(bool, cells)) for cells in positions])
    for row, place in np.argwhere((filled[1:] & ~filled[:-1]).T)[:1]:
        empty, later = columns[place : place + 2]
        raise InputError(
            f"line {empty.lines[row]}: {empty.name!r} is empty, but {later.name!r} after it is "
            "not: write a symbol in the gap, or leave that column out of --messages"
        )


def _join(columns: list[list[tuple]]) -> list[tuple]:
    return [tuple(chain(*cells)) for cells in zip(*columns, strict=True)]
