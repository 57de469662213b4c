"""A run folder or a search folder, as a report sees it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.store.folder import RunFolder, in_split_order

RunArrays = dict[str, np.ndarray]
"""One run's share of a transcript, so without the run axis."""

NOT_SET = "not set"
"""Stands for a setting that a run does not have, such as one of another game."""


@dataclass(frozen=True, eq=False)
class Source:
    """One folder of a report. Every table here numbers runs as the folder itself does."""

    name: str
    labelled: bool
    """Whether the user chose the name."""
    stem: str
    """What stands for the name in file names."""
    game: dict[str, Any]
    is_search: bool
    """Its runs differ in their settings, and so are not seeds of one experiment."""
    space: Sequence[str]
    """The settings that were searched, if the folder says so."""
    is_grid: bool
    planned: int
    finished: bool
    runs: pd.DataFrame
    """By run: `folder, index, seed, data_seed, data_digest, epochs, epoch, best_epoch, status,
    kept, measured`. A run is `measured` if it has not diverged and its results are up to date."""
    settings: pd.DataFrame
    """By run: each setting, as text."""
    history: pd.DataFrame
    """Without diverged runs."""
    tracked: pd.DataFrame
    """Without diverged runs."""
    summary: pd.DataFrame
    """Of the measured runs."""
    unrepeated: Sequence[str] = ()
    """The splits in which no meaning repeats, for at least one run."""

    @property
    def splits(self) -> list[str]:
        return in_split_order(self.summary.split)

    @property
    def measured(self) -> pd.Index:
        return self.runs.index[self.runs.measured]

    @property
    def varied(self) -> pd.DataFrame:
        """By run: every setting that differs between runs, the searched ones first."""
        names = differing(self.settings)
        return self.settings[sorted(names, key=[*self.space, *names].index)]

    @property
    def searched(self) -> list[str]:
        """The varied settings that the user chose to vary. The others only followed them."""
        return [name for name in self.varied if name in self.space or not self.space]

    def values(self, split: str, metric: str) -> pd.Series:
        """A value for each measured run, NaN where there is none."""
        rows = self.summary[(self.summary.split == split) & (self.summary.metric == metric)]
        return rows.set_index("run").value.reindex(self.measured).astype(float)

    def transcripts(
        self, split: str, runs: Sequence[int] | pd.Index | None = None, every_speaker: bool = False
    ) -> Iterator[tuple[int, RunArrays]]:
        """The number and the arrays of each of these runs: by default, of the measured ones.

        A population gives the arrays of its speaker 0, or those of `every_speaker` in turn.
        """
        chosen = self.runs.loc[self.measured if runs is None else runs]
        for folder, members in chosen.groupby("folder", sort=False):
            assert isinstance(folder, RunFolder)
            for speaker in range(folder.population[0] if every_speaker else 1):
                # The report itself names diverged runs.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    transcript = folder.transcript(split, speaker=speaker)
                for run, index in members["index"].items():
                    yield run, {name: array[index] for name, array in transcript.items()}

    def run_label(self, run: int) -> str:
        return f"run {run}" if self.is_search else f"seed {self.runs.seed[run]}"


def differing(settings: pd.DataFrame) -> list[str]:
    """The columns that do not have the same value in every row."""
    return [name for name in settings if settings[name].nunique(dropna=False) > 1]


def notices(sources: Sequence[Source]) -> list[str]:
    """What a reader must know before trusting figures from these folders."""
    return [f"{source.name} {notice}" for source in sources for notice in _notices(source)]


def population_notices(sources: Sequence[Source]) -> list[str]:
    """Which of a page's figures are about a whole population, and which about one member."""
    return [
        f"{source.name} has several speakers in a run. Example messages, and the sections on "
        "symbols and on frequency, show speaker 0. All other values are means over the speakers."
        for source in sources
        if any(folder.population[0] > 1 for folder in source.runs.folder.unique())
    ]


def _notices(source: Source) -> Iterator[str]:
    runs, measured = source.runs, len(source.measured)
    if not source.finished and source.is_search:
        yield f"is unfinished: {measured} of its {source.planned} runs have results so far."
    elif not source.finished:
        reached = " to ".join(map(str, sorted({runs.epoch.min(), runs.epoch.max()})))
        yield (
            f"is unfinished, at epoch {reached} of {runs.epochs.max()}. "
            "Until it finishes, only its progress is shown."
        )
    if diverged := [
        f"{source.run_label(run)} in epoch {epoch}"
        for run, epoch in runs.epoch[runs.status == "diverged"].items()
    ]:
        yield f"has diverged runs, which no mean or figure includes: {', '.join(diverged)}."
    if not source.is_search and (measured == 1 or source.planned == 1):
        yield "rests on a single seed, so it has no intervals, and another seed may differ."
    if source.is_search and measured and not runs.kept.any():
        yield "has no run that passes the length filter."
