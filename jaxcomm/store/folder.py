"""Reading a run folder. Nothing here needs JAX."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.errors import InputError, require
from jaxcomm.store.transcript import Transcript

FORMAT_VERSION = 1
USUAL_SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class RunFolder:
    """The stored results of one job."""

    path: Path

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, the format version, library versions and devices."""
        file = self.path / "config.json"
        require(file.is_file(), f"{self.path} is not a run folder: it has no config.json")
        try:
            config = json.loads(file.read_bytes())
            version = int(config["jaxcomm_format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is not the configuration of a jaxcomm run") from None
        require(
            version <= FORMAT_VERSION,
            f"{self.path} has format {version} and this jaxcomm reads up to {FORMAT_VERSION}: "
            "upgrade jaxcomm",
        )
        return config

    @property
    def eos(self) -> int | None:
        """The symbol that ends a message, or None if messages have a fixed length."""
        return None if self.config["settings"]["fixed_length"] else 0

    @property
    def splits(self) -> list[str]:
        """The splits that have a transcript; none until the job has finished once."""
        stored = {file.stem for file in self.path.glob("messages/*.npz")}
        return [name for name in USUAL_SPLITS if name in stored] + sorted(stored - {*USUAL_SPLITS})

    @property
    def history(self) -> pd.DataFrame:
        """`run, seed, epoch, split, loss, accuracy, length`."""
        return self._table("history.csv")

    @property
    def runs(self) -> pd.DataFrame:
        """`run, seed, epoch, best_epoch, status`: how far each run has come."""
        return self._table("runs.csv")

    @property
    def summary(self) -> pd.DataFrame:
        """`run, seed, split, metric, value`."""
        return self._table("summary.csv")

    def transcript(self, split: str = "test") -> Transcript:
        """The greedy messages and per-game results of a split."""
        require(self.splits, f"{self.path} has no messages yet: its training has not finished")
        require(split in self.splits, f"no split {split!r}; choose from {', '.join(self.splits)}")
        return _read_arrays(self.path / "messages" / f"{split}.npz")

    def _table(self, name: str) -> pd.DataFrame:
        file = self.path / name
        require(file.is_file(), f"{self.path} has no {name} yet: its training has not finished")
        return pd.read_csv(file, float_precision="round_trip")


def _read_arrays(file: Path) -> Transcript:
    try:
        with np.load(file) as arrays:
            return Transcript(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise InputError(f"{file} is damaged: {error}") from None
