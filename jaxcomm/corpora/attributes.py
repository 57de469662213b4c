"""Attributes from a column whose cells are numbers, labels or lists of them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.corpora import cells
from jaxcomm.corpora.choices import fold
from jaxcomm.corpora.column import Column, refuse
from jaxcomm.errors import require
from jaxcomm.metrics.coding import UNSPECIFIED

_DECIMAL_COMMAS = re.compile(r"(?=.*,)(?:[-+]?[0-9.]+(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?(?: +|$))+")
_NO_LABELS = dict.fromkeys(map(str.lower, cells.MISSING_MARKS)) | {"true": 1, "false": 0}


def read_attributes(series: pd.Series, comma: str | None, notes: list[str]) -> np.ndarray:
    """A row of numbers or labels for each cell, with UNSPECIFIED where a value is missing."""
    column, name, keys = Column(series), repr(series.name), set()

    def split(cell: Any) -> list:
        if isinstance(cell, frozenset):
            keys.add(frozenset(dict(cell)))
            require(len(keys) == 1, f"has other keys than the first {name}")
        elif isinstance(cell, str) and comma != "separator" and _DECIMAL_COMMAS.fullmatch(cell):
            settle = "pass --comma decimal, or --comma separator if commas separate attributes"
            require(comma, f"could be one number or two: {settle}")
            return cell.replace(",", ".").split()
        return cells.items(cell)

    def label(cell: Any) -> list:
        whole = isinstance(cell, str) and not (cells.is_list(cell) or cells.NUMBERS.fullmatch(cell))
        return [" ".join(cell.split())] if whole and len(split(cell)) > 1 else split(cell)

    with suppress(ValueError, TypeError):  # real numbers seldom repeat, so they get no codes
        firsts = [list(map(cells.token, split(cells.as_cell(cell)))) for cell in series[:9]]
        if any(float in map(type, row) for row in firsts) and (width := len(firsts[0])):
            table = _real_numbers(column, split, width)
            if np.isfinite(table).all():
                return table

    # "light blue" beside "red" is one label. Where every cell has two words, they are attributes.
    codes, found = column.coded(split)
    parse = label if (codes[:, 0] > 0).sum() > (codes[:, -1] > 0).sum() else split
    codes, found = column.coded(label) if parse is label else (codes, found)
    require(codes.any(), f"column {name} is empty")
    if codes.shape[1] > 1 and not codes[:, -1].all():
        sizes = column.map(lambda cell: len(parse(cell)), int)
        usual = np.bincount(sizes)[1:].argmax() + 1
        refuse(series, sizes != usual, f"does not have {usual} attributes, as most rows do")

    values: list = list(map(cells.token, found))
    labels = sorted({value for value in values if isinstance(value, str)})
    marks_alone = set(values) <= {None, *cells.MISSING_MARKS}
    if set(map(str.lower, labels)) <= set(_NO_LABELS) and not marks_alone:  # else "NA" is a label
        values, labels = [_NO_LABELS[v.lower()] if isinstance(v, str) else v for v in values], []
    if float in map(type, values) and not (labels and codes.shape[1] > 1):
        odd = np.array([type(value) not in (int, float) for value in values])[codes].any(axis=1)
        refuse(series, odd, f"is not a number, but {name} holds real numbers")
    if np.array([value is None for value in values])[codes].any():
        notes.append(f"missing values of {name} are read as not specified")
    if labels and codes.shape[1] > 1:
        notes.append(f"{name} is read as {codes.shape[1]} attributes")
    for place in codes.T if labels else ():
        notes += _doubts(name, {values[code] for code in pd.unique(place)} - {None, UNSPECIFIED})
    table = np.array([UNSPECIFIED if v is None else v for v in values], object if labels else None)
    small = table.dtype.kind == "i" and abs(table).max() < 2**15
    return (table.astype(np.int16) if small else table)[codes]


def _real_numbers(column: Column, split: Any, width: int) -> np.ndarray:
    if width == 1:
        return column.series.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)[:, None]
    return column.map(lambda cell: np.array(split(cell), float).reshape(width), (float, width))


def _doubts(name: str, values: set) -> list[str]:
    """Notes on labels that may be slips. They are still read as they are written."""
    labels, first = sorted(value for value in values if isinstance(value, str)), dict[str, str]()
    twins = [(first.setdefault(fold(label).rstrip("."), label), label) for label in labels]
    doubts = [f"{name} has both {a!r} and {b!r}, which differ" for a, b in twins if a != b]
    odd = [label for label in labels if len(labels) < len(values) or label in cells.MISSING_MARKS]
    return doubts[:1] + [f"in {name}, {label!r} is read as a label" for label in odd[:1]]
