"""Tables from JSON and JSON Lines."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import pandas as pd

from jaxcomm.corpora.cells import as_cell
from jaxcomm.corpora.choices import Choices, listing
from jaxcomm.corpora.column import ABSENT, BLOCK_ROWS
from jaxcomm.errors import InputError, require


def read_json_lines(text: TextIO) -> pd.DataFrame:
    """An object on each line, whose keys are columns, or a message on each line."""
    return _table(((n, _decoded(n, row)) for n, row in enumerate(text, 1) if row.strip()), "line")


def read_json(text: TextIO, choices: Choices) -> pd.DataFrame:
    """A list of games, an object that holds one such list, or an object of columns."""
    try:
        games = json.load(text)
    except json.JSONDecodeError as error:
        require(error.msg == "Extra data", f"line {error.lineno} is not JSON, or is cut short")
        text.seek(0)
        return read_json_lines(text)
    if isinstance(games, dict):
        held = {key: v for key, v in games.items() if isinstance(v, list | dict) and v}
        lists = [key for key, v in held.items() if isinstance(v, list) and isinstance(v[0], dict)]
        if any(choices.names_messages(key) for key in held if key not in lists) or not lists:
            columns = {key: pd.Series(v, dtype=object).map(as_cell) for key, v in held.items()}
            return pd.DataFrame(columns).astype(object).fillna(ABSENT).rename_axis("game")
        require(len(lists) == 1, f"it has several lists of games, {listing(lists)}: save one alone")
        games = held[lists[0]]
    require(isinstance(games, list), "it holds no list of games")
    return _table(enumerate(games, 1), "game")


def _table(games: Iterator[tuple[int, Any]], unit: str) -> pd.DataFrame:
    parts = []
    while block := dict(islice(games, BLOCK_ROWS // 8)):
        shared: dict = {}  # equal cells become one object, which saves memory
        rows = [game if isinstance(game, dict) else {"message": game} for game in block.values()]
        rows = [{k: shared.setdefault(c := as_cell(v), c) for k, v in row.items()} for row in rows]
        parts.append(pd.DataFrame(rows, pd.Index(list(block), name=unit), dtype=object))
    require(parts, "it holds no messages")
    return pd.concat(parts).fillna(ABSENT)


def _decoded(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        raise InputError(f"line {number} is not one whole JSON value: {line[:60]!r}") from None
