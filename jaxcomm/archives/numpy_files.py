"""Zip archives, .npz files and .npy files. Whatever the damage, the error is one line."""

import tokenize
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np

from jaxcomm.errors import InputError, require
from jaxcomm.limits import MOST_ARRAY_BYTES, require_size

# A wrong offset fails as a seek, and a wrong flag as encryption.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)


@contextmanager
def opened_archive(path: Path, limit: float = MOST_ARRAY_BYTES) -> Iterator[ZipFile]:
    """An archive that unpacks to at most `limit` bytes."""
    with path.open("rb") as stream:
        try:
            with ZipFile(stream) as archive:
                members = archive.infolist()
                # With these methods, `zipfile` never unpacks more than a member declares.
                require(
                    {member.compress_type for member in members} <= {ZIP_STORED, ZIP_DEFLATED},
                    "the archive is damaged, or is not compressed as NumPy and PyTorch do",
                )
                require_size(sum(each.file_size for each in members), limit, "an unpacked archive")
                yield archive
        except _DAMAGE:
            raise InputError("the archive is damaged or cut short") from None


def array_names(archive: ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as stream:
        return _array(stream, name)


def read_npy(path: Path) -> np.ndarray:
    require_size(path.stat().st_size, MOST_ARRAY_BYTES, "an .npy file")
    with path.open("rb") as stream:
        return _array(stream, path.name)


def _array(stream: IO[bytes], name: str) -> np.ndarray:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except MemoryError:
        problem = "is damaged, or too large for this machine's memory"
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        problem = "is damaged"
        if "allow_pickle=False" in str(error):
            problem = "is pickled, and so is not loaded: save a rectangular array of numbers or str"
    raise InputError(f"{name!r} {problem}")
