"""Splitting one cell into its items, as people and programs write them."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

_MARKER_WORD = "(?:eos|end|stop|pad)"
BRACKETED_MARKER = rf"(?i:</s>|<\|?{_MARKER_WORD}\|?>|\[{_MARKER_WORD}\])"
MISSING_MARKS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL")

# A leading zero keeps a token as text, so that "01" and "1" stay apart.
_NUMERAL = r"[-+]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(_NUMERAL)
NUMBERS = re.compile(rf"{_NUMERAL}(?:[\s,;|]+(?:{_NUMERAL}|{'|'.join(MISSING_MARKS)}))*[,;|]?")
_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)|(?:[Aa]rray|tensor)\(([-+.\de]+)(?:,[^()]*=[^()=]*)?\)")
# "(2.5)" is no list: it is how a spreadsheet may write a negative number.
_LIST_START = re.compile(r"\[|(?:[Aa]rray|tensor|c)\(|\((?!\d*\.\d+\)$)[^()]*\)?$")
_LIST = re.compile(r"(?:[Aa]rray|tensor)\(\[(.*)\][^\[\]]*\)|\[(.*)\]|c?\((.*)\)", re.DOTALL)
_ITEM = re.compile(r"""(['"])(.*?)\1(?![^\s,;|])|((?:\([^()]*\)|[^\s,;|])+)""")
_PUNCTUATED = re.compile(r"""['";|(]""")
_MARKER = re.compile(BRACKETED_MARKER)
_SCALARS = {int, float, str}


def token(item: Any) -> Any:
    """A number if the item is one, and an int if that is whole. Otherwise its text, or None."""
    if not isinstance(item, str) and pd.isna(item):
        return None
    text = str(item).replace("−", "-")
    if not _NUMBER.fullmatch(text):
        return unicodedata.normalize("NFC", text)  # "ü" may be stored as one character or as two
    if text.lstrip("+-").isdigit():
        return int(text)
    return int(float(text)) if float(text).is_integer() else float(text)


def _frozen(value: Any) -> Any:
    """A value that can be hashed: a tuple for a list, and a set of pairs for a dictionary."""
    if isinstance(value, (list, tuple)):
        return tuple(value if _SCALARS.issuperset(map(type, value)) else map(_frozen, value))
    if isinstance(value, dict):
        return frozenset(zip(value, map(_frozen, value.values()), strict=True))
    return _frozen(np.asarray(value).tolist()) if hasattr(value, "__array__") else value


def as_cell(value: Any) -> Any:
    """The value frozen, or text stripped and with 3 for tensor(3). Any empty value becomes ""."""
    if isinstance(value, str):
        text = (_SCALAR.sub(r"\1\2", value) if value.rfind("(") > 0 else value).strip()
        return "" if text in ("[]", "()") else text
    cell = _frozen(value)
    return (cell or "") if isinstance(cell, tuple) else "" if pd.isna(cell) else cell


def is_list(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, (tuple, frozenset))
    if cell.endswith("]"):  # "a c [EOS]" is no list
        return not (_MARKER.fullmatch(cell, cell.rfind("[")) or _MARKER.match(cell))
    return bool(_LIST_START.match(cell)) and not _MARKER.match(cell)


def words(cell: Any) -> list:
    """What lies between spaces, commas, semicolons or bars. Quotes and parentheses make one."""
    if not isinstance(cell, str):
        return [cell]
    if _PUNCTUATED.search(cell):
        return [quoted or bare for _, quoted, bare in _ITEM.findall(cell)]
    return cell.replace(",", " ").split()


def items(cell: Any) -> list:
    """The items of a list, with or without brackets."""
    if not is_list(cell):
        return words(cell)
    if isinstance(cell, str):
        if not (listed := _LIST.fullmatch(cell)) or "..." in cell:
            cut = "is not one whole list: is the file cut short, or the cell unquoted?"
            raise ValueError("was shortened with '...' when it was printed" if listed else cut)
        inside = listed[listed.lastindex or 0]
        nested, found = "[" in inside, words(inside)
    else:
        found = list(cell) if isinstance(cell, tuple) else [value for _, value in sorted(cell)]
        nested = not {tuple, frozenset}.isdisjoint(map(type, found))
    if nested:
        raise ValueError("is nested; a cell holds one flat list")
    return found
