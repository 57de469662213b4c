"""Writing a folder so that a crash at any moment leaves only whole files."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import pandas as pd

from jaxcomm.errors import InputError, require

_LOCK = ".lock"
_PARTIAL = ".partial"


def require_ours(folder: Path, marker: str) -> None:
    """Refuse a folder that has files in it, unless the `marker` file shows that they are ours."""
    require(not folder.is_file(), f"{folder} is a file, not a folder")
    names = {each.name for each in folder.glob("*")} - {_LOCK, marker + _PARTIAL}
    require(
        marker in names or not names,
        f"{folder} holds other files, and no {marker}: choose a new or empty folder",
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder and be its only writer. The lock ends with the process, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another job is running in {folder}") from None
    with lock:
        yield


def write_json(file: Path, content: Mapping[str, Any]) -> None:
    with _replacing(file) as stream:
        stream.write(json.dumps(as_json(content), indent=2).encode() + b"\n")


def write_table(file: Path, table: pd.DataFrame) -> None:
    with _replacing(file) as stream:
        table.to_csv(stream, index=False, lineterminator="\n")


def write_arrays(file: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with _replacing(file) as stream:
        np.savez_compressed(stream, allow_pickle=False, **arrays)


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """A stream that takes the file's place only once it is complete and on the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(file.name + _PARTIAL)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    except OSError as error:
        raise OSError(f"cannot write {file}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()


def as_json(value: Any) -> Any:
    """A value as it is stored. JSON has no infinity, so that becomes the text "inf"."""
    if isinstance(value, Mapping):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, np.generic | Path):
        return str(value) if isinstance(value, Path) else as_json(value.item())
    return str(value) if value in (math.inf, -math.inf) else value
