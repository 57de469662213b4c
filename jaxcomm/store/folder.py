"""Reading a run folder. Nothing here needs JAX."""

import json
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.archives import array_names, opened_archive, read_array
from jaxcomm.errors import InputError, require
from jaxcomm.store.migrations import upgraded_transcript
from jaxcomm.store.transcript import Transcript
from jaxcomm.store.writing import as_json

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
        return read_json(file)

    @property
    def splits(self) -> list[str]:
        """The splits that have a transcript; none until the job has finished once."""
        return in_split_order(file.stem for file in self.path.glob("messages/*.npz"))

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
        if not self.config.get("finished", True):
            warnings.warn(
                f"{self.path} is unfinished: its messages may be from before it was extended",
                stacklevel=2,
            )
        for seed in self.runs.query("status == 'diverged'").seed:
            warnings.warn(f"seed {seed} diverged, so its messages mean nothing", stacklevel=2)
        return _read_arrays(self.path / "messages" / f"{split}.npz")

    @property
    def snapshot_epochs(self) -> list[int]:
        """The epochs at which validation messages were stored."""
        return sorted({int(file.parent.name) for file in self.path.glob("snapshots/*/*.npz")})

    def snapshot(self, epoch: int) -> Transcript:
        """The validation transcript at an epoch. `run` lists the runs that came so far."""
        files = sorted(snapshot_file(self.path, epoch, 0).parent.glob("*.npz"))
        require(files, f"{self.path} has no snapshot of epoch {epoch}: see snapshot_epochs")
        runs = [_read_arrays(file) for file in files]
        arrays = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
        return Transcript(arrays | {"run": np.array([int(file.stem) for file in files])})

    def _table(self, name: str) -> pd.DataFrame:
        file = self.path / name
        require(file.is_file(), f"{self.path} has no {name} yet: its training has not finished")
        try:
            return pd.read_csv(file)
        except ValueError:
            raise InputError(f"{file} is damaged: it is not a table") from None


def in_split_order(splits: Iterable[str]) -> list[str]:
    names = set(splits)
    return [name for name in USUAL_SPLITS if name in names] + sorted(names - {*USUAL_SPLITS})


def read_json(file: Path) -> dict[str, Any]:
    """A run's or a search's record of itself, if this version can understand it."""
    try:
        content = json.loads(file.read_bytes())
        version = int(content["jaxcomm_format"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not the configuration of a jaxcomm run") from None
    require(
        version <= FORMAT_VERSION,
        f"{file.parent} has format {version} and this jaxcomm reads up to {FORMAT_VERSION}: "
        "upgrade jaxcomm",
    )
    return content


def require_unchanged(folder: Path, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    """Refuse the first setting that differs from what a folder was started with."""
    for name, before in stored.items():
        require(
            as_json(before) == as_json(asked.get(name)),
            f"{folder} was started with {name} = {before}, not {asked.get(name)}: "
            "go back to that, or choose another folder",
        )


def game_settings(description: Mapping[str, Any]) -> dict[str, Any]:
    """A game's name and settings. A file may move, so its path is no part of them."""
    paths = dict.fromkeys(description["paths"], "a file")
    return {"game": description["name"]} | description["settings"] | paths


def snapshot_file(folder: Path, epoch: int, run: int) -> Path:
    return folder / "snapshots" / f"{epoch:06d}" / f"{run:06d}.npz"


def _read_arrays(file: Path) -> Transcript:
    try:
        with opened_archive(file, limit=math.inf) as archive:  # what a job stored must open
            arrays = {name: read_array(archive, name) for name in array_names(archive)}
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return Transcript(upgraded_transcript(arrays))
