"""Numbered Orbax checkpoints of nested dictionaries of NumPy arrays."""

import logging
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcomm.errors import InputError

_logger = logging.getLogger(__name__)

Tree = dict[str, Any]


class Checkpoints:
    """Keeps the newest checkpoint and the sound one before it."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder.absolute() / "checkpoints"
        self._sound: Path | None = None

    def load(self) -> Tree | None:
        """The newest checkpoint that is whole, or None if none has been saved."""
        saved = self._saved()
        for path in reversed(saved):
            try:
                with _alone() as orbax:
                    tree = orbax.load(path)
                whole = tree.pop("checksum") == _checksum(tree)
            except Exception:  # damage surfaces as almost any error, from Orbax or TensorStore
                whole = False
            if whole:
                if path != saved[-1]:
                    _logger.warning("Checkpoint %s is damaged: using %s.", saved[-1], path.name)
                self._sound = path
                return tree
        if saved:
            raise InputError(f"every checkpoint in {self._folder} is damaged")
        return None

    def save(self, tree: Tree) -> None:
        number = 1 + max((int(path.name) for path in self._saved()), default=0)
        path = self._folder / f"{number:06d}"
        self._folder.mkdir(exist_ok=True)
        try:
            # Orbax writes under another name, and renames when it has finished.
            with _alone() as orbax:
                orbax.save(path, tree | {"checksum": _checksum(tree)})
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error).split(" [")[0].splitlines()[0]
            raise OSError(f"cannot save a checkpoint in {self._folder}: {cause}") from error
        for old in self._folder.glob("[0-9]*"):
            if old not in (path, self._sound):
                shutil.rmtree(old)
        self._sound = path

    def _saved(self) -> list[Path]:
        numbered = (path for path in self._folder.glob("*") if path.name.isdigit())
        return sorted(numbered, key=lambda path: int(path.name))


@contextmanager
def _alone() -> Iterator[Any]:
    """Orbax, set not to wait for other processes. It is slow to import, and not needed to start."""
    from orbax.checkpoint import v1 as orbax

    context, process = orbax.Context(), jax.process_index()
    context.multiprocessing.primary_host = process
    context.multiprocessing.active_processes = {process}
    with context:
        yield orbax


def _checksum(tree: Tree) -> np.ndarray:
    checksum = 0
    for leaf in jax.tree.leaves(tree):
        checksum = zlib.crc32(np.asarray(leaf).tobytes(), checksum)
    return np.array(checksum, np.uint32)
