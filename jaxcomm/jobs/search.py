"""`jaxcomm.search`: many settings of one game, as one job for each shape."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import pandas as pd

from jaxcomm.errors import require, require_count
from jaxcomm.games import registry
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.job import Callback, Job, sole_writer
from jaxcomm.jobs.options import MOST_RUNS, checked_epochs, seed_range, split_keywords
from jaxcomm.jobs.space import Point, grid_points, random_point, read_space
from jaxcomm.settings import Settings
from jaxcomm.store.folder import (
    FORMAT_VERSION,
    RunFolder,
    game_settings,
    read_json,
    require_unchanged,
)
from jaxcomm.store.writing import require_ours, write_json, write_table
from jaxcomm.training import compiled, placement
from jaxcomm.training.loop import EpochReport
from jaxcomm.training.progress import Plan

_logger = logging.getLogger(__name__)


class _Trial(NamedTuple):
    run: int
    point: Point
    game: Game
    plan: Plan


def search(
    game: Game,
    *,
    out: str | Path,
    runs: int | None = None,
    space: Mapping[str, Any] | str | Path | None = None,
    grid: bool = False,
    seeds: int | None = None,
    runs_per_shape: int = 4,
    first_seed: int = 0,
    epochs: int | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Train many settings, and return the table of them and their results that `out` keeps.

    The same call resumes an unfinished search, and more `runs`, `seeds` or `epochs` extend it.

    Args:
        game: The game to play.
        out: The search's folder, which gets `results.csv` and a run folder for each shape.
        runs: How many random settings to draw, each with a seed of its own.
        space: The choices for each setting, or a TOML file of them. By default, the game's.
        grid: Try every combination instead of random ones.
        seeds: How many seeds each point of a grid gets. By default, one.
        runs_per_shape: How many random runs in a row share the settings that need a compile.
        first_seed: The first run's seed, which also seeds the draws.
        epochs: The most epochs to train. By default, the game's usual number.
        callback: Called with an `EpochReport` for each epoch of each run.
        **settings: As for `train`. A setting given here is fixed, and not searched.
    """
    folder, description = Path(out), registry.describe(game)
    changes, options = split_keywords(settings)
    epochs = checked_epochs(epochs, game.default_epochs)
    if space is None:
        space = {name: each for name, each in game.search_space.items() if name not in changes}
    known = [*description["settings"], *(each.name for each in dataclasses.fields(Settings))]
    space = read_space(space, known)
    for name in changes:
        require(name not in space, f"{name} is both fixed and in the search space")
    if grid:
        require(runs is None, "a grid has a run for each combination: give seeds, not runs")
        points = grid_points(space)
        repeats = seed_range("seeds", 1 if seeds is None else seeds, first_seed)
        require(len(points) * len(repeats) <= MOST_RUNS, f"a search has at most {MOST_RUNS} runs")
        drawn = [(seed, point) for seed in repeats for point in points]
    else:
        require(
            runs is not None and seeds is None, "give runs for a random search, or grid and seeds"
        )
        require_count("runs_per_shape", runs_per_shape)
        numbered = enumerate(seed_range("runs", runs or 0, first_seed))
        drawn = [(seed, random_point(space, first_seed, i, runs_per_shape)) for i, seed in numbered]
    trials = [_trial(run, game, changes, *each) for run, each in enumerate(drawn)]
    shapes: dict[Any, list[_Trial]] = {}
    for trial in trials:
        shapes.setdefault((trial.game, jax.tree.structure(trial.plan.settings)), []).append(trial)
    identity = game_settings(description) | {
        "space": space,
        "fixed": changes,
        "grid": grid,
        "runs_per_shape": runs_per_shape,
        "first_seed": first_seed,
    }
    jobs, later_runs = [], len(trials)
    for number, members in enumerate(shapes.values()):
        later_runs -= len(members)
        plans, place = [trial.plan for trial in members], folder / f"shape-{number:03d}"
        report = callback and _renumbered(callback, members, later_runs * epochs)
        jobs.append(Job(members[0].game, plans, epochs, place, options, report))
    require_ours(folder, "search.json")
    _require_same_search(folder, identity, len(trials))
    for job in jobs:
        job.check()  # a late shape's fault should not wait for hours
    record = {"jaxcomm_format": FORMAT_VERSION, "search": identity, "runs": len(trials)}
    tables = []
    with sole_writer(folder):
        placement.on_leader(write_json, folder / "search.json", record)
        for number, (job, members) in enumerate(zip(jobs, shapes.values(), strict=True), start=1):
            _logger.info("Shape %d of %d: %d runs.", number, len(jobs), len(members))
            job.run()
            compiled.forget()
            tables.append(_table(RunFolder(job.folder), members))
            results = pd.concat(tables).sort_values("run", ignore_index=True)
            placement.on_leader(_store, folder / "results.csv", results, number == len(jobs))
    return results


def _trial(run: int, game: Any, changes: Mapping[str, Any], seed: int, point: Point) -> _Trial:
    of_game = {each.name for each in dataclasses.fields(game)} & point.keys()
    if of_game:
        game = dataclasses.replace(
            game, **{name: registry.hashable(point[name]) for name in of_game}
        )
    registry.require_game(game)
    own = {name: value for name, value in point.items() if name not in of_game}
    return _Trial(run, point, game, Plan(seed, game.defaults.updated({**changes, **own}), seed))


def _require_same_search(folder: Path, identity: Mapping[str, Any], runs: int) -> None:
    if (folder / "search.json").exists():
        stored = read_json(folder / "search.json")
        require_unchanged(folder, stored["search"], identity)
        require(
            runs >= stored["runs"],
            f"{folder} has {stored['runs']} runs, and cannot shrink to {runs}",
        )


def _store(file: Path, results: pd.DataFrame, complete: bool) -> None:
    # A resumed search passes its finished shapes again, and must not shorten the table meanwhile.
    if complete or not file.exists() or len(results) > len(pd.read_csv(file)):
        write_table(file, results)


def _renumbered(callback: Callback, members: Sequence[_Trial], later_epochs: int) -> Callback:
    """The callback, given reports that count over the whole search."""

    def report(local: EpochReport) -> object:
        left = local.epochs_left + later_epochs
        return callback(dataclasses.replace(local, run=members[local.run].run, epochs_left=left))

    return report


def _table(folder: RunFolder, members: Sequence[_Trial]) -> pd.DataFrame:
    """A row for each run: where it is, its settings, how it ended, and its results."""
    summary, standing = folder.summary, folder.runs
    summary["column"] = summary.split + "_" + summary.metric
    results = summary.pivot(index="run", columns="column", values="value")[summary.column.unique()]
    place = {"run": [t.run for t in members], "folder": folder.path.name, "index": standing.run}
    kept = results.validation_length.between(*members[0].game.kept_lengths).rename("kept")
    points = pd.DataFrame([trial.point for trial in members])
    return pd.concat(
        [pd.DataFrame(place), points, standing.drop(columns="run"), kept, results], axis=1
    )
