"""Reading the folders that a report is about, and deciding which of their runs count."""

import json
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from jaxcomm.errors import InputError, require
from jaxcomm.store.folder import RunFolder, game_settings, in_split_order, read_json
from jaxcomm.store.transcript import Transcript

_COLUMNS = {
    "runs": ["run", "epoch", "best_epoch", "status"],
    "history": ["run", "epoch", "split", "loss", "accuracy", "length"],
    "summary": ["run", "split", "metric", "value"],
    "results": ["run", "folder", "index", "epoch", "kept"],
}
_TEXT_COLUMNS = {"status", "split", "metric", "folder"}
_SEEDS = {"seed", "data_seed"}


@dataclass(frozen=True, eq=False)
class Source:
    """One folder of a report. Every table here numbers runs as the folder itself does."""

    name: str
    stem: str
    """What stands for the name in file names."""
    game: dict[str, Any]
    is_search: bool
    """Its runs differ in their settings, and so are not seeds of one experiment."""
    planned: int
    finished: bool
    runs: pd.DataFrame
    """By run: `folder, index, seed, epochs, epoch, best_epoch, status, kept, measured`."""
    settings: pd.DataFrame
    """By run: each setting, as text."""
    history: pd.DataFrame
    """Without diverged runs."""
    summary: pd.DataFrame
    """Of the `measured` runs: those that have not diverged and whose results are up to date."""

    def scores(self, split: str, metric: str) -> pd.Series:
        """A value for each measured run, NaN where there is none."""
        rows = self.summary[(self.summary.split == split) & (self.summary.metric == metric)]
        return rows.set_index("run").value.reindex(self.runs.index[self.runs.measured])

    @property
    def splits(self) -> list[str]:
        return in_split_order(self.summary.split)

    def run_label(self, run: int) -> str:
        return f"run {run}" if self.is_search else f"seed {self.runs.seed[run]}"


def read_sources(paths: Sequence[Path], labels: Sequence[str] | None = None) -> list[Source]:
    require(paths, "give at least one run folder or search folder")
    for position, path in enumerate(paths):
        require(path.is_dir(), f"there is no folder {path}")
        require(not any(map(path.samefile, paths[:position])), f"{path} is given twice")
    names = [_printable(name) for name in (_folder_names(paths) if labels is None else labels)]
    require(
        len(names) == len(paths),
        f"give one label for each folder, not {len(names)} for {len(paths)}",
    )
    require(all(names), "a label is empty")
    require(len(set(names)) == len(names), "two folders have the same label")
    return [_read(*each, position) for position, each in enumerate(zip(paths, names, strict=True))]


def read_transcript(folder: RunFolder, split: str) -> Transcript:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the report itself names diverged runs
        return folder.transcript(split)


def _folder_names(paths: Sequence[Path]) -> list[str]:
    """The shortest end of each path that no other path ends with."""
    parts = [Path(os.path.normpath(path.absolute())).parts for path in paths]

    def ending(own: tuple[str, ...]) -> tuple[str, ...]:
        ends = (own[-size:] for size in range(1, len(own)))
        return next((e for e in ends if sum(p[-len(e) :] == e for p in parts) == 1), own)

    return [Path(*ending(own)).as_posix() for own in parts]


def _printable(text: str) -> str:
    """One line, without control characters or the stray bytes of a file name."""
    kept = (" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
    return " ".join("".join(kept).split())


def _read(path: Path, name: str, position: int) -> Source:
    slug = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40]
    stem = f"{position + 1}-{slug}".rstrip("-")
    try:
        if (path / "search.json").is_file():
            return _read_search(path, name, stem)
        require(
            (path / "config.json").is_file(),
            f"{path} is not a run folder or a search folder: it has no config.json or search.json",
        )
        config = RunFolder(path).config
        differ = any(entry.keys() - _SEEDS for entry in config["runs"])
        runs = _standing(RunFolder(path), config).assign(kept=True)
        return _assemble(name, stem, config["game"], differ, len(runs), runs)
    except KeyError as error:
        raise InputError(f"{path} is damaged: its configuration has no {error}") from None


def _read_search(path: Path, name: str, stem: str) -> Source:
    record, file = read_json(path / "search.json"), path / "results.csv"
    results = _checked(file, lambda: pd.read_csv(file))
    shapes = []
    for shape, listed in results.groupby("folder"):
        folder = RunFolder(path / str(shape))
        found = _standing(folder, folder.config).drop(columns="run")
        shapes.append(listed.drop(columns="folder").merge(found, on="index", suffixes=("_was", "")))
    game = {"name": record["search"]["game"], "settings": record["search"]}
    if not shapes:
        empty = pd.DataFrame(columns=[*_COLUMNS["runs"], "folder", "index", "seed", "epochs"])
        runs = empty.assign(kept=False, current=False, settings=None)
    else:
        runs = pd.concat(shapes).sort_values("run")
        # While a search is being extended, results.csv lags behind its shapes.
        runs["current"] &= runs.pop("epoch_was") == runs.epoch
    return _assemble(name, stem, game, True, record["runs"], runs)


def _standing(folder: RunFolder, config: dict[str, Any]) -> pd.DataFrame:
    """A row for each run that the configuration asks for, whether or not it has begun."""
    shared = game_settings(config["game"]) | {"epochs": config["epochs"]} | config["settings"]
    asked = pd.DataFrame(
        {
            "folder": folder,
            "index": index,
            "seed": entry["seed"],
            "epochs": config["epochs"],
            "current": config["finished"],
            "settings": shared | {key: entry[key] for key in entry if key not in _SEEDS},
        }
        for index, entry in enumerate(config["runs"])
    )
    reached = _checked(folder.path / "runs.csv", lambda: folder.runs, needed=config["finished"])
    runs = asked.join(reached.set_index("run")).assign(run=asked["index"])
    runs = runs.fillna({"epoch": 0, "best_epoch": 0, "status": "training"})
    return runs.astype({"epoch": int, "best_epoch": int})


def _assemble(
    name: str, stem: str, game: dict[str, Any], is_search: bool, planned: int, runs: pd.DataFrame
) -> Source:
    runs = runs.set_index("run")
    current, sound = runs.pop("current").astype(bool), runs.status != "diverged"
    settings = pd.DataFrame(
        [{key: _setting(value) for key, value in each.items()} for each in runs.pop("settings")],
        runs.index,
    )
    runs = runs.assign(measured=current & sound, kept=runs.kept.astype(bool) & current & sound)
    finished = bool(len(runs) == planned and current.all() and runs.epochs.nunique() == 1)
    history, summary = _gather(runs[sound], "history"), _gather(runs[runs.measured], "summary")
    return Source(name, stem, game, is_search, planned, finished, runs, settings, history, summary)


def _gather(runs: pd.DataFrame, table: str) -> pd.DataFrame:
    """These runs' rows of a table that each run folder has."""

    def parts() -> Iterator[pd.DataFrame]:
        for folder, members in runs.groupby("folder", sort=False):
            file = folder.path / f"{table}.csv"
            read = partial(getattr, folder, table)
            rows = _checked(file, read, needed=members.measured.any())
            numbers = dict(zip(members["index"], members.index, strict=True))
            rows = rows[rows.run.isin(numbers)]
            yield rows.assign(run=rows.run.map(numbers))

    return pd.concat(list(parts()) or [pd.DataFrame(columns=_COLUMNS[table])], ignore_index=True)


def _checked(file: Path, read: Callable[[], pd.DataFrame], needed: bool = False) -> pd.DataFrame:
    """The columns of a stored table that reports use. A table not yet written has no rows."""
    columns = _COLUMNS[file.stem]
    if not file.is_file():
        require(not needed, f"{file} is missing")
        return pd.DataFrame(columns=columns)
    try:
        table = read()[columns]
        numeric = [name for name in columns if name not in _TEXT_COLUMNS]
        return table.assign(**{name: pd.to_numeric(table[name]) for name in numeric})
    except (ValueError, KeyError):
        raise InputError(f"{file} is damaged: it should hold {', '.join(columns)}") from None


def _setting(value: Any) -> str:
    return _printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
