"""Telling which kind of file a path is, and handing it to that reader."""

import io
import unicodedata
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import get_args

from jaxcomm.archives import array_names, opened_archive
from jaxcomm.corpora.arrays import read_npz, read_run
from jaxcomm.corpora.corpus import AUTO, Choices, Corpus, OneHot, Symbols
from jaxcomm.corpora.delimited import find_header, read_table
from jaxcomm.corpora.egg import read_interaction
from jaxcomm.corpora.lines import read_json_lines, read_text
from jaxcomm.corpora.torch_file import pickle_name, unpickle
from jaxcomm.errors import InputError, require
from jaxcomm.limits import require_readable_text
from jaxcomm.metrics.coding import Symbol

Names = str | Sequence[str] | None

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_FIRST_BYTES = 2**20


def read(
    path: str | PathLike[str],
    *,
    messages: Names = None,
    meanings: Names = None,
    context: Names = None,
    fixed: Names = None,
    eos: Symbol | None = AUTO,
    symbols: Symbols | None = None,
    header: bool = True,
    split: str | None = None,
    one_hot: OneHot = AUTO,
) -> Corpus:
    """Read a run folder, an EGG log, .npz, CSV, TSV, JSON Lines, or text with a message a line.

    `messages`, `meanings` and `context` name columns, keys or arrays; `meanings=()` says that
    there are none. `fixed` names 0/1 flags for the attributes that a meaning specifies. `eos`
    ends a message, or is None. `symbols` says whether text is read by "letters" or by "words".
    Without a `header`, columns are called "1", "2" and so on. `split` is for run folders.
    `one_hot` is the number of values of each one-hot attribute, or None to decode nothing.

    Whatever is left out is taken from the file. If the file leaves it in doubt, an `InputError`
    says what to pass.
    """
    path = Path(path).expanduser()
    require(symbols in (None, *get_args(Symbols)), f"symbols are letters or words, not {symbols!r}")
    require(
        one_hot in (AUTO, None) or (isinstance(one_hot, int) and one_hot > 1),
        f"--one-hot takes a number of values from 2 up, or none, not {one_hot!r}",
    )
    choices = Choices(
        _names(messages),
        _names(meanings),
        _names(context),
        _names(fixed),
        eos,
        symbols,
        header,
        split,
        one_hot,
    )
    require(path.exists(), f"{path} does not exist")
    if path.is_dir():
        return read_run(path, choices)
    require(path.is_file(), f"{path} is a pipe or a device: save it as a file first")
    try:
        choices.refuse("a file, only to a run folder", "split")
        return _read_file(path, choices)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _names(names: Names) -> tuple[str, ...] | None:
    if names is None:
        return None
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


def _read_file(path: Path, choices: Choices) -> Corpus:
    with path.open("rb") as stream:
        start = stream.read(_FIRST_BYTES)
    if start.startswith(b"\x80"):
        if len(start) < _FIRST_BYTES:
            unpickle(io.BytesIO(start))  # to name the first class that it would have run
        raise InputError(
            "it is a bare pickle, or from PyTorch before 1.6: save it again with torch.save"
        )
    if start.startswith(b"PK\x03\x04"):
        return _read_archive(path, choices)

    require_readable_text(path.stat().st_size)
    unreadable = "it is not UTF-8 text, an .npz file or an EGG log; save text as UTF-8"
    try:
        # "ü" is one letter, whether it was stored as one character or as two.
        text = unicodedata.normalize("NFC", path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(unreadable) from None
    require("\0" not in text, unreadable)
    require(text.strip(' \t\n,;|"'), "it is empty")
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES or text.lstrip().startswith('{"'):
        return read_json_lines(text, choices)
    named = choices.messages or choices.meanings or not choices.header
    if suffix in TABLE_SUFFIXES or named or find_header(text.lstrip().partition("\n")[0], choices):
        return read_table(text, choices)
    return read_text(text, choices)


def _read_archive(path: Path, choices: Choices) -> Corpus:
    with opened_archive(path) as archive:
        if name := pickle_name(archive):
            return read_interaction(archive, name, choices)
        require(
            array_names(archive),
            "it is an archive, but not an .npz file or an EGG log; save a spreadsheet as CSV",
        )
        return read_npz(archive, choices)
