"""`jaxcomm metrics`: measure the messages in a run folder or a file."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import tyro
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxcomm import corpora
from jaxcomm.cli.arguments import parse_flags
from jaxcomm.corpora.cells import token
from jaxcomm.corpora.corpus import AUTO, Symbols
from jaxcomm.errors import InputError
from jaxcomm.metrics.distances import DistanceName
from jaxcomm.metrics.run_axis import PerRun
from jaxcomm.metrics.topography import EXACT_ROWS

Columns = Annotated[tuple[str, ...], tyro.conf.arg(metavar="COLUMN ...")]


@dataclass(frozen=True)
class MetricsFlags:
    """Measure the messages in a run folder or a file."""

    file: tyro.conf.Positional[Path]
    """A run folder, EGG interaction log, .npz, CSV, TSV, JSON Lines, or a message a line."""
    messages: Columns = ()
    """The column, key or array of the messages; or several columns, a position each."""
    meanings: Columns = ()
    """The columns of the meanings, or none."""
    context: Columns = ()
    """A column to break NMI down by, or none."""
    fixed: Columns = ()
    """Columns of 0 or 1 for each attribute: 0 where the meaning leaves it open."""
    one_hot: Annotated[str, tyro.conf.arg(metavar="VALUES|none")] = AUTO
    """The number of values of each one-hot attribute, or none to read each bit as an attribute."""
    eos: Annotated[str, tyro.conf.arg(metavar="SYMBOL|none")] = AUTO
    """The symbol that ends a message, or none."""
    symbols: Symbols | None = None
    """Whether each letter or each word of a text is a symbol."""
    header: bool = True
    """Without a header, a table's columns are called 1, 2 and so on."""
    split: str | None = None
    """The split of a run folder; test unless given."""
    distance: DistanceName | None = None
    """Topsim's meaning distance: a run folder's own, and otherwise hamming."""
    normalise: bool = False
    """Divide each edit distance by the two messages' mean length."""
    exact_rows: int = EXACT_ROWS
    """Past this many distinct rows, topsim is a sample."""
    permutations: int = 0
    """Compare topsim with this many shuffles of the meanings."""
    seed: int = 0
    """The seed of samples and shuffles."""
    json: bool = False
    """Print one JSON object, keyed by metric name."""


def main(argv: list[str]) -> int:
    options = parse_flags(MetricsFlags, "metrics", argv)
    corpus = corpora.read(
        options.file,
        messages=options.messages or None,
        meanings=_columns(options.meanings),
        context=_columns(options.context),
        fixed=options.fixed or None,
        one_hot=_value(options.one_hot),
        eos=_value(options.eos),
        symbols=options.symbols,
        header=options.header,
        split=options.split,
    )
    distance = options.distance or corpus.distance
    try:
        result = corpus.measure(
            distance=distance,
            normalise=options.normalise,
            exact_rows=options.exact_rows,
            permutations=options.permutations,
            seed=options.seed,
        )
    except InputError as error:
        raise InputError(f"{options.file}: {error}") from None

    notes = list(result.notes)
    if "topsim" in result.values:
        edits = "normalised" if options.normalise else "plain"
        notes.append(f"topsim compares {distance} distance with {edits} edit distance")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    if options.json:
        runs = {} if corpus.runs is None else corpus.runs[["seed", "status"]].to_dict("list")
        values = {name: _jsonable(value) for name, value in result.values.items()}
        print(json.dumps(runs | values))
    else:
        Console().print(_table(result.values))
    return 0


def _columns(names: tuple[str, ...]) -> tuple[str, ...] | None:
    return () if names == ("none",) else names or None


def _value(text: str) -> int | str | None:
    if text.casefold() == "none":
        return None
    number = token(text)
    return number if isinstance(number, int) else text


def _jsonable(value: PerRun) -> object:
    """JSON has no NaN."""
    return np.where(np.isnan(value), np.array(None), value).tolist()


def _table(values: dict[str, PerRun]) -> Table:
    table = Table("metric", box=box.SIMPLE_HEAD)
    several = any(np.size(value) > 1 for value in values.values())
    for heading in ("mean", "deviation", "runs") if several else ("value",):
        table.add_column(heading, justify="right")
    for name, value in values.items():
        defined = np.atleast_1d(value)[~np.isnan(np.atleast_1d(value))]
        if not defined.size:
            cells = ["undefined"]
        elif several:
            deviation = _figure(defined.std(ddof=1)) if defined.size > 1 else "undefined"
            cells = [_figure(defined.mean()), deviation, str(defined.size)]
        else:
            cells = [_figure(defined[0])]
        table.add_row(Text(name), *cells)  # a name may hold a context's label from the file
    return table


def _figure(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() else f"{value:.6f}"
