"""Messages from one column, or from several that hold a position each."""

from functools import partial
from typing import Any

import numpy as np
import regex

from jaxcomm.corpora import cells
from jaxcomm.corpora.choices import AUTO, Choices
from jaxcomm.corpora.column import Column, first_place, refuse
from jaxcomm.errors import InputError
from jaxcomm.metrics.coding import Messages

# \X is a grapheme cluster: what a reader sees as one character, such as a joined emoji.
_LETTER = regex.compile(rf"{cells.BRACKETED_MARKER}|(?!\s)\X")
# What a cell holds. NUMBER is a number of several digits, and CODE a word with a digit in it.
# The order lets ranges be tested: from NUMBERS on, a cell has several items.
NOTHING, LIST, DIGIT, NUMBER, LETTER, WORD, CODE, NUMBERS, LETTERS, WORDS, PARENTHESES = range(11)


def read_messages(series: list, choices: Choices, notes: list[str]) -> Messages:
    """Messages that are not yet cut at their end symbol."""
    symbols = choices.symbols or ("words" if len(series) > 1 else None)
    marks = cells.MISSING_MARKS if choices.eos == AUTO else (choices.eos,)  # never spelled out
    parts = [_coded(Column(each), symbols, marks, notes) for each in series]
    found = {value for _, values in parts for value in values} - {None}
    gaps = found.intersection(cells.MISSING_MARKS)
    if gaps and str not in map(type, found - gaps):
        notes.append(f"{min(gaps)!r} among numbers is read as no symbol")
        found -= gaps
    known = sorted(found, key=lambda value: (isinstance(value, str), value))
    number, dtype = {v: code for code, v in enumerate(known, 1)}, np.min_scalar_type(len(known))
    codes = np.hstack([np.array([number.get(v, 0) for v in vs], dtype)[old] for old, vs in parts])
    if (late := (codes[:, 1:] > 0) & (codes[:, :-1] == 0)).any():  # closing a gap would move these
        names = [repr(each.name) for each in series]
        if len(names) < codes.shape[1]:
            names = [f"position {number + 1}" for number in range(codes.shape[1])]
        place = late.argmax() % late.shape[1]
        gap = f"{names[place]} is empty, but {names[place + 1]} after it is not"
        raise InputError(f"{first_place(series[0], late.any(1))}: {gap}: write a symbol in the gap")
    if (empty := codes[:, 0] == 0).any():
        first = first_place(series[0], empty)
        notes.append(f"empty messages ({empty.sum():,}) count as messages, the first on {first}")
    return Messages(codes, known)


def _coded(column: Column, symbols: str | None, marks: tuple, notes: list[str]) -> tuple:
    kinds = column.map(_kind, np.int8)
    if listed := LIST in kinds or _most(kinds == PARENTHESES, kinds):
        problem = "is not a list, as others are: the lines are of different kinds"
        refuse(column.series, (kinds > LIST) & (kinds < PARENTHESES), problem)
    spelled = not listed and (symbols or _evident_symbols(column, kinds, notes)) == "letters"
    split: Any = partial(_letters, marks) if spelled else cells.items if listed else cells.words
    codes, found = column.coded(split)
    values = list(map(cells.token, found))
    real = np.array([isinstance(value, float) for value in values])[codes].any(axis=1)
    refuse(column.series, real, "is not a message: symbols are whole numbers or text")
    return codes, values


def _letters(marks: tuple, cell: Any) -> list:
    text = cell if isinstance(cell, str) else str(cells.token(cell))
    plain = text.isascii() and text.isalnum()
    return [text] if text in marks else list(text) if plain else _LETTER.findall(text)


def _kind(cell: Any) -> int:
    if not isinstance(cell, str) or not cell or cell in cells.MISSING_MARKS:
        return LIST if cells.is_list(cell) else NOTHING
    if cell.isascii() and cell.isalpha():  # two usual cases, which need no slow pattern
        return WORD if len(cell) > 1 else LETTER
    if " " in cell and cell.replace(" ", "").isdigit():
        return NUMBERS
    if cells.is_list(cell):
        return PARENTHESES if cell.startswith("(") else LIST
    several = len(found := cells.words(cell)) > 1
    if cells.NUMBERS.fullmatch(cell):
        return NUMBERS if several else DIGIT if cells.token(found[0]) in range(-9, 10) else NUMBER
    long = any(len(word) > 1 and not _LETTER.fullmatch(word) for word in found)
    single = CODE if regex.search("[0-9]", cell) else WORD
    return (WORDS if long else LETTERS) if several else (single if long else LETTER)


def _most(chosen: np.ndarray, kinds: np.ndarray) -> bool:
    return bool(2 * chosen.sum() > np.count_nonzero(kinds))


def _evident_symbols(column: Column, kinds: np.ndarray, notes: list[str]) -> str:
    """Whether text is read letter by letter, where the column leaves no doubt."""
    if NUMBERS in kinds and _most(numeric := np.isin(kinds, (DIGIT, NUMBER, NUMBERS)), kinds):
        problem = "is text among numbers: remove it if it is a title, or pass --symbols words"
        refuse(column.series, (kinds > NOTHING) & ~numeric, problem)
        return "words"
    if _most(kinds >= NUMBERS, kinds):
        notes.append("each word is read as a symbol; --symbols letters reads each character")
        return "words"
    settle = "pass --symbols letters to read each character as a symbol, or --symbols words"
    if spelled := WORD in kinds or WORDS in kinds:
        refuse(column.series, kinds >= NUMBERS, f"has several words, unlike most: {settle}")
        notes.append("each letter is read as a symbol; --symbols words reads whole words")
    unclear = np.isin(kinds, (NUMBER, CODE))
    refuse(column.series, unclear, f"could be one symbol or several: {settle}")
    return "letters" if spelled else "words"
