"""A job's config.json, and whether a folder holds an earlier part of the same job."""

import dataclasses
import hashlib
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from jaxcomm.errors import require
from jaxcomm.games import registry
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Games
from jaxcomm.jobs.options import Options
from jaxcomm.runs.plans import describe_plans, read_plans
from jaxcomm.store.folder import FORMAT_VERSION, game_settings, require_unchanged
from jaxcomm.training.placement import cores
from jaxcomm.training.progress import Plan

Config = dict[str, Any]

_LIBRARIES = ("jaxcomm", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def describe_job(
    game: Game, data: Mapping[str, Games], plans: Sequence[Plan], epochs: int, options: Options
) -> Config:
    """Every setting of a job whose first run has this data, and where it is running."""
    digest = hashlib.sha256(game.fingerprint.encode())
    for _, games in sorted(data.items()):
        for _, array in sorted(games.items()):
            digest.update(array.tobytes())
    return {
        "jaxcomm_format": FORMAT_VERSION,
        "finished": False,
        "game": registry.describe(game),
        "data_digest": digest.hexdigest(),
        "epochs": epochs,
        **describe_plans(plans),
        "options": dataclasses.asdict(options),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "devices": [device.device_kind for device in jax.devices()],
        "cores": cores(),
    }


def require_same_job(folder: Path, stored: Config, asked: Config) -> None:
    """Refuse any change that would alter the stored runs. More runs and epochs are welcome."""
    old, new = read_plans(stored), read_plans(asked)
    require_unchanged(folder, game_settings(stored["game"]), game_settings(asked["game"]))
    require_unchanged(folder, {"first_seed": old[0].seed}, {"first_seed": new[0].seed})
    for before, now in zip(old, new, strict=False):
        require_unchanged(folder, _flat(before), _flat(now))
    require(
        len(new) >= len(old),
        f"{folder} has {len(old)} seeds: seeds can grow, but not fall to {len(new)}",
    )
    require(
        stored["data_digest"] == asked["data_digest"],
        f"{folder} was trained on other data than the game now gives: choose another folder",
    )
    require(
        stored.get("speaker_digest") == asked.get("speaker_digest"),
        f"{folder} was trained with another frozen speaker: choose another folder",
    )


def _flat(plan: Plan) -> dict[str, Any]:
    return dataclasses.asdict(plan.settings) | {"seed": plan.seed, "data_seed": plan.data_seed}
