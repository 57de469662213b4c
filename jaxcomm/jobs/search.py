"""`jaxcomm.search`: many settings of one game, as one job for each shape."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import jax
import pandas as pd

from jaxcomm.errors import require, require_count
from jaxcomm.games.description import as_stored, describe
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.config import has_trained, stored_config
from jaxcomm.jobs.display import displayed
from jaxcomm.jobs.job import CONTENTS, Job, sole_writer
from jaxcomm.jobs.options import MOST_RUNS, checked_epochs, first_given, seed_range, split_keywords
from jaxcomm.jobs.reports import Callback, EpochReport
from jaxcomm.jobs.results import splits_without_repeats
from jaxcomm.jobs.space import Point, Space, grid_points, random_point, read_space
from jaxcomm.jobs.starts import data_seed_of, starts_of
from jaxcomm.jobs.trials import Choices, Trial, settings_table
from jaxcomm.metrics.information import NEED_REPEATS
from jaxcomm.settings import FIELDS
from jaxcomm.store.folder import (
    FORMAT_VERSION,
    RunFolder,
    game_settings,
    read_json,
    require_unchanged,
)
from jaxcomm.store.ownership import remove, require_ours
from jaxcomm.store.writing import write_json, write_table
from jaxcomm.training import hosts, programs
from jaxcomm.training.components import require_sound_components

_OF_THE_SEARCH = ("space", "fixed", "grid", "runs_per_shape", "first_seed", "data_seed")


def search(
    game: Game,
    *,
    out: str | Path,
    runs: int | None = None,
    space: Mapping[str, Any] | str | Path | None = None,
    grid: bool = False,
    seeds: int | None = None,
    runs_per_shape: int = 4,
    first_seed: int | None = None,
    data_seed: int | None = None,
    epochs: int | None = None,
    start_from: Any = None,
    callback: Callback | None = None,
    progress: bool | TextIO = True,
    **settings: Any,
) -> pd.DataFrame:
    """Train many settings, and return the table of them and their results that `out` keeps.

    The same call resumes an unfinished search, and more `runs`, `seeds` or `epochs` extend it.
    If one of those is left out, it is the folder's own.

    Args:
        game: The game to play.
        out: The search's folder, which gets `results.csv` and a run folder for each shape.
        runs: How many random settings to draw, each with a seed of its own.
        space: The choices for each setting, or a TOML file of them. By default, the game's.
        grid: Try every combination instead of random ones.
        seeds: How many seeds each point of a grid gets. By default, one.
        runs_per_shape: How many random runs in a row share the settings that need a compile.
        first_seed: The first run's seed, which also seeds the draws. By default, 0.
        data_seed: As for `train`.
        epochs: The most epochs to train. By default, the game's usual number.
        start_from: As for `train`.
        callback: Called with an `EpochReport` for each epoch of each run.
        progress: As for `train`.
        **settings: As for `train`. A setting given here is fixed, and not searched.
    """
    folder, known = Path(out), [*describe(game)["settings"], *FIELDS]
    changes, options = split_keywords(settings)
    stored = _stored_search(folder)
    stored = {} if options.overwrite else stored
    earlier = stored.get("search", {})
    resumes = bool(stored) and any(map(has_trained, folder.glob("shape-*")))
    if resumes:
        game = as_stored(
            game, folder, {n: v for n, v in earlier.items() if n not in _OF_THE_SEARCH}
        )
    if space is None:  # a game's space may have grown since the folder was started
        kept = earlier["space"] if resumes else game.search_space
        space = {n: v for n, v in game.search_space.items() if n in kept and n not in changes}
    choices = Choices(read_space(space, known), changes)
    for name in changes:
        require(name not in choices.space, f"{name} is both fixed and in the search space")
    first_seed = first_given(first_seed, earlier.get("first_seed"), 0)
    epochs = checked_epochs(first_given(epochs, stored.get("epochs"), game.default_epochs))
    if grid:
        require(runs is None, "a grid has a run for each combination: give seeds, not runs")
        drawn = _grid(choices.space, seeds, first_seed, stored.get("runs", 0))
    else:
        runs = first_given(runs, stored.get("runs"))
        require(
            runs is not None and seeds is None, "give runs for a random search, or grid and seeds"
        )
        require_count("runs_per_shape", runs_per_shape)
        numbered = enumerate(seed_range("runs", runs, first_seed))
        drawn = [
            (s, random_point(choices.space, first_seed, i, runs_per_shape)) for i, s in numbered
        ]
    data_seed, starts = (
        first_given(data_seed, earlier.get("data_seed")),
        starts_of(start_from, len(drawn)),
    )
    trials = [
        choices.trial(run, game, seed, data_seed_of(seed, data_seed, starts[run]), point)
        for run, (seed, point) in enumerate(drawn)
    ]
    own = (choices.space, choices.fixed, grid, runs_per_shape, first_seed, data_seed)
    identity = dict(zip(_OF_THE_SEARCH, own, strict=True))
    if resumes:
        require_unchanged(folder, {name: earlier.get(name) for name in identity}, identity)
        require(
            len(trials) >= stored["runs"],
            f"{folder} has {stored['runs']} runs, and cannot shrink to {len(trials)}",
        )
    record = {
        "jaxcomm_format": FORMAT_VERSION,
        "search": earlier if resumes else game_settings(describe(game)) | identity,
        "runs": len(trials),
        "epochs": epochs,
    }
    shapes = _by_shape(trials)
    with displayed(progress) as display:
        on_epoch, later_runs, jobs = display.and_then(callback), len(trials), []
        for number, members in enumerate(shapes):
            later_runs -= len(members)
            plans, own_starts = [t.plan for t in members], [starts[t.run] for t in members]
            place, report = (
                folder / f"shape-{number:03d}",
                _renumbered(on_epoch, members, later_runs * epochs),
            )
            jobs.append(
                Job(members[0].game, plans, own_starts, epochs, place, options, display, report)
            )
        for job in jobs:
            job.check()  # a late shape's fault should not wait for hours
        with sole_writer(folder):
            hosts.on_leader(_begin, folder, record, resumes)
            return _run_all(folder, jobs, shapes, settings_table(trials))


def _stored_search(folder: Path) -> dict[str, Any]:
    require_ours(folder, "search.json")
    if not (folder / "search.json").exists():
        return {}
    # Format 1 kept the epochs in the shapes alone.
    first_shape = stored_config(folder / "shape-000")
    return {"epochs": first_shape.get("epochs")} | read_json(folder / "search.json")


def _grid(
    space: Space, seeds: int | None, first_seed: int, stored_runs: int
) -> list[tuple[int, Point]]:
    points = grid_points(space)
    repeats = seed_range("seeds", first_given(seeds, stored_runs // len(points) or 1), first_seed)
    require(len(points) * len(repeats) <= MOST_RUNS, f"a search has at most {MOST_RUNS} runs")
    return [(seed, point) for seed in repeats for point in points]


def _by_shape(trials: Sequence[Trial]) -> list[list[Trial]]:
    """The trials in groups that can share a compiled program."""
    shapes: dict[Any, list[Trial]] = {}
    for trial in trials:
        require_sound_components(trial.plan.settings)
        shapes.setdefault((trial.game, jax.tree.structure(trial.plan.settings)), []).append(trial)
    return list(shapes.values())


def _begin(folder: Path, record: Mapping[str, Any], resumes: bool) -> None:
    if not resumes:
        remove(folder, ["results.csv", *(f"shape-*/{name}" for name in (*CONTENTS, "config.json"))])
    write_json(folder / "search.json", record)


def _run_all(
    folder: Path, jobs: Sequence[Job], shapes: Sequence[Sequence[Trial]], settings: pd.DataFrame
) -> pd.DataFrame:
    tables = []
    for number, (job, members) in enumerate(zip(jobs, shapes, strict=True), start=1):
        job.display.say(f"Shape {number} of {len(jobs)}: {len(members)} runs.")
        job.run()
        programs.forget()
        tables.append(_table(RunFolder(job.folder), members, settings))
        results = pd.concat(tables).sort_values("run", ignore_index=True)
        hosts.on_leader(_store, folder / "results.csv", results, number == len(jobs))
    return results


def _store(file: Path, results: pd.DataFrame, complete: bool) -> None:
    # A resumed search passes its finished shapes again, and must not shorten the table meanwhile.
    if complete or not file.exists() or len(results) >= file.read_bytes().count(b"\n"):
        write_table(file, results)


def _renumbered(callback: Callback, members: Sequence[Trial], later_epochs: int) -> Callback:
    """The callback, given reports that count over the whole search."""

    def report(local: EpochReport) -> object:
        left = local.epochs_left + later_epochs
        return callback(dataclasses.replace(local, run=members[local.run].run, epochs_left=left))

    return report


def _table(folder: RunFolder, members: Sequence[Trial], settings: pd.DataFrame) -> pd.DataFrame:
    """A row for each run: where it is, its settings, how it ended, and its results."""
    summary, standing, numbers = folder.summary, folder.runs, [trial.run for trial in members]
    meaningless = summary.split.isin(splits_without_repeats(folder)) & summary.metric.isin(
        NEED_REPEATS
    )
    summary["value"] = summary.value.mask(meaningless)
    summary["column"] = summary.split + "_" + summary.metric
    results = summary.pivot(index="run", columns="column", values="value")[summary.column.unique()]
    place = pd.DataFrame({"run": numbers, "folder": folder.path.name, "index": standing.run})
    kept = results.validation_length.between(*members[0].game.kept_lengths).rename("kept")
    own = settings.loc[numbers].reset_index(drop=True)
    return pd.concat([place, own, standing.drop(columns="run"), kept, results], axis=1)
