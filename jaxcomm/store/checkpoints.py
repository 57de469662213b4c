"""Numbered Orbax checkpoints of nested dictionaries of NumPy arrays."""

import errno
import logging
import os
import shutil
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcomm.errors import require

_logger = logging.getLogger(__name__)

Tree = dict[str, Any]


class Checkpoints:
    """Keeps the newest checkpoint and the sound one before it."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder.absolute() / "checkpoints"
        self._sound: Path | None = None
        self._newest = max((int(path.name) for path in self._saved()), default=0)

    def load(self) -> Tree | None:
        """The newest checkpoint that is whole, or None if none has been saved."""
        saved = self._saved()
        for path in reversed(saved):
            if (tree := _whole(path)) is not None:
                if path != saved[-1]:
                    _logger.warning("Checkpoint %s is damaged: using %s.", saved[-1], path.name)
                self._sound = path
                return tree
        require(not saved, f"every checkpoint in {self._folder} is damaged")
        return None

    def save(self, tree: Tree) -> None:
        """Every process of a cluster must call this, and the first of them writes."""
        self._newest += 1
        path, orbax = self._folder / f"{self._newest:06d}", _orbax()
        try:
            # Orbax writes under another name, and renames when it has finished.
            orbax.save(path, tree | {"checksum": _checksum(tree)})
        except (OSError, ValueError) as error:
            # TensorStore buries the system's own words in a long report.
            known = (words for words in map(os.strerror, errno.errorcode) if words in str(error))
            cause = next(known, str(error).partition("\n")[0])
            raise OSError(f"cannot save a checkpoint in {self._folder}: {cause}") from error
        if jax.process_index() == 0:
            half_written = self._folder.glob("*.orbax-checkpoint-tmp*")
            for old in {*self._saved(), *half_written} - {path, self._sound}:
                shutil.rmtree(old)
        self._sound = path

    def _saved(self) -> list[Path]:
        numbered = (path for path in self._folder.glob("*") if path.name.isdigit())
        return sorted(numbered, key=lambda path: int(path.name))


def require_savable(run_folder: Path) -> None:
    """Orbax takes a path for a pattern, and with these characters saves what cannot be loaded."""
    require(
        not any(character in run_folder.absolute().as_posix() for character in "[\\"),
        f"checkpoints cannot be saved under a path with [ or \\ in it: {run_folder.absolute()}",
    )


def _whole(path: Path) -> Tree | None:
    orbax = _orbax()
    alone = orbax.Context()  # so that one process of a cluster can load without the others
    alone.multiprocessing.primary_host = jax.process_index()
    alone.multiprocessing.active_processes = {jax.process_index()}
    try:
        with alone:
            tree = orbax.load(path)
        return tree if tree.pop("checksum") == _checksum(tree) else None
    except MemoryError:
        raise
    except Exception:  # damage surfaces as almost any error, from Orbax or TensorStore
        return None


def _orbax() -> Any:
    """Orbax is slow to import, and a new job does not need it to start."""
    from orbax.checkpoint import v1

    return v1


def _checksum(tree: Tree) -> np.ndarray:
    checksum = 0
    for leaf in jax.tree.leaves(tree):
        checksum = zlib.crc32(np.asarray(leaf).tobytes(), checksum)
    return np.array(checksum, np.uint32)
