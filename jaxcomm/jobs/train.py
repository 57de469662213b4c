"""`jaxcomm.train`."""

import logging
from pathlib import Path
from typing import Any

from jaxcomm.games import registry
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.job import Callback, Job
from jaxcomm.jobs.options import checked_epochs, seed_range, split_keywords
from jaxcomm.runs.run import Run, load
from jaxcomm.settings import without_effect
from jaxcomm.training.progress import Plan


def train(
    game: Game,
    *,
    out: str | Path,
    seeds: int = 1,
    first_seed: int = 0,
    epochs: int | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train a speaker and a listener for each seed, and store the results in the folder `out`.

    Call it again to resume, or with more `epochs` or `seeds` to extend the folder; the game and
    the settings must stay as they were. On Ctrl-C or SIGTERM it saves, and raises `Interrupted`.

    Args:
        game: The game to play.
        out: A new or empty folder, or one that this job has written before.
        seeds: How many runs there are.
        first_seed: The seed of the first run. The others count up from it.
        epochs: The most epochs to train. By default, the game's usual number.
        callback: Called with an `EpochReport` for each epoch of each run.
        **settings: Fields of `Settings` that differ from `game.defaults`, and of `Options`.
    """
    registry.require_game(game)
    changes, options = split_keywords(settings)
    chosen = game.defaults.updated(changes)
    for line in without_effect(chosen, changes):
        logging.getLogger(__name__).warning(line)
    plans = [Plan(seed, chosen, seed) for seed in seed_range("seeds", seeds, first_seed)]
    Job(
        game, plans, checked_epochs(epochs, game.default_epochs), Path(out), options, callback
    ).run()
    return load(out, game=game)
