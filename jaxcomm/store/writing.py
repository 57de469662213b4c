"""Writing a folder so that a crash at any moment leaves only whole files."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

PARTIAL = ".partial"


def write_json(file: Path, content: Mapping[str, Any]) -> None:
    with _replacing(file) as stream:
        stream.write(json.dumps(as_json(content), indent=2).encode() + b"\n")


def write_table(file: Path, table: pd.DataFrame) -> None:
    with _replacing(file) as stream:
        table.to_csv(stream, index=False, lineterminator="\n")


def write_arrays(file: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write an .npz file. `np.savez` would take an array named `file` for its own argument."""
    with _replacing(file) as stream, ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """A stream that takes the file's place only once it is complete and on the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(file.name + PARTIAL)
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


def hashable(value: Any) -> Any:
    """A setting from JSON or TOML, with tuples for lists."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value
