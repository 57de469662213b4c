"""A corpus from named columns of cells, whatever file they came from."""

from collections.abc import Callable
from itertools import chain

import numpy as np
from jaxtyping import Shaped

from jaxcomm.corpora.cells import Column, read_attributes, read_messages
from jaxcomm.corpora.corpus import Choices, Corpus, assemble
from jaxcomm.errors import require
from jaxcomm.metrics.coding import UNSPECIFIED

Table = Shaped[np.ndarray, "... game attribute"]


def from_columns(
    names: list[str], column: Callable[[str], Column], choices: Choices, notes: list[str]
) -> Corpus:
    """`column` is asked only for the columns that are used, so the rest may hold anything."""
    picked = choices.pick_all(names, notes)
    # Several message columns are a position each, so "13" in one is a single symbol.
    symbols = choices.symbols or ("words" if len(picked["messages"]) > 1 else None)
    said = [column(name) for name in picked["messages"]]
    messages = _join([read_messages(cells, symbols, notes) for cells in said])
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
        arrays["meanings"] = keep_fixed(meanings, fixed)
        if picked["context"]:
            context = attributes(picked["context"])
            require(context.shape[1] == 1, "a context is one value a game: choose with --context")
            arrays["context"] = context[:, 0]
    return assemble(arrays, choices.eos, notes)


def keep_fixed(meanings: Table, fixed: Table | None) -> Table:
    """Leave an attribute unspecified where its flag in `fixed` is 0."""
    if fixed is None:
        return meanings
    require(
        fixed.shape == meanings.shape and np.isin(fixed, (0, 1)).all(),
        f"--fixed must hold a 0 or 1 for each of the {meanings.shape[-1]} attributes",
    )
    signed = object if meanings.dtype.kind in "OU" else np.promote_types(meanings.dtype, np.int8)
    return np.where(fixed.astype(bool), meanings.astype(signed), UNSPECIFIED)


def _join(columns: list[list[tuple]]) -> list[tuple]:
    return [tuple(chain(*cells)) for cells in zip(*columns, strict=True)]
