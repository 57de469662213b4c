"""`jaxcomm.ease_of_learning`."""

from pathlib import Path
from typing import Any

from flax.traverse_util import flatten_dict

from jaxcomm.errors import require
from jaxcomm.jobs.job import Callback, Job
from jaxcomm.jobs.options import checked_epochs, seed_range, split_keywords
from jaxcomm.runs.agents import Agents
from jaxcomm.runs.run import Run, load
from jaxcomm.training.progress import Plan

# A frozen speaker's parameters fit only the settings that it was trained with.
_OF_THE_SPEAKER = (
    "speaker",
    "speaker_width",
    "speaker_layers",
    "vocabulary",
    "max_length",
    "fixed_length",
    "freeze_speaker",
)


def ease_of_learning(
    teacher: Agents,
    *,
    out: str | Path,
    seeds: int = 5,
    first_seed: int = 1000,
    epochs: int | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train fresh listeners on a frozen speaker's greedy messages (Li and Bowling, 2019).

    All listeners play the teacher's own games. The result's `history` has their learning curves.

    Args:
        teacher: The agents whose speaker is frozen, from `Run.agents`.
        out: The folder for the new runs. It resumes and extends like any other.
        seeds: How many listeners to train.
        first_seed: The first listener's seed. The default stays clear of the teacher's own.
        epochs: The most epochs to train. By default, the game's usual number.
        callback: Called with an `EpochReport` for each epoch of each listener.
        **settings: Changes to the teacher's settings, such as another `listener`, and options.
    """
    changes, options = split_keywords(settings)
    attends = any("qkv" in path for path in flatten_dict(teacher.params["speaker"]))
    for name in (*_OF_THE_SPEAKER, "heads") if attends else _OF_THE_SPEAKER:
        require(name not in changes, f"{name} belongs to the frozen speaker, and cannot change")
    game, taught = teacher.game, teacher.plan
    chosen = taught.settings.updated({"weighting": "per_game", "freeze_speaker": True, **changes})
    plans = [
        Plan(seed, chosen, taught.data_seed) for seed in seed_range("seeds", seeds, first_seed)
    ]
    epochs = checked_epochs(epochs, game.default_epochs)
    Job(game, plans, epochs, Path(out), options, callback, teacher.params["speaker"]).run()
    return load(out, game=game)
