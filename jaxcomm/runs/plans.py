"""Each run's seed and settings, to and from config.json."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxcomm.settings import TRACED, Settings
from jaxcomm.training.progress import Plan


def describe_plans(plans: Sequence[Plan]) -> dict[str, Any]:
    """The first run's `settings`, and for each of the `runs` its seed and how it differs."""
    shared = dataclasses.asdict(plans[0].settings)

    def entry(plan: Plan) -> dict[str, Any]:
        own = {name: getattr(plan.settings, name) for name in TRACED} | {
            "data_seed": plan.data_seed
        }
        usual = shared | {"data_seed": plan.seed}
        return {"seed": plan.seed} | {
            name: each for name, each in own.items() if each != usual[name]
        }

    return {"settings": shared, "runs": [entry(plan) for plan in plans]}


def read_plans(config: Mapping[str, Any]) -> list[Plan]:
    def plan(entry: Mapping[str, Any]) -> Plan:
        values = config["settings"] | {name: entry[name] for name in TRACED if name in entry}
        settings = Settings(**values | {name: float(values[name]) for name in TRACED})
        return Plan(entry["seed"], settings, entry.get("data_seed", entry["seed"]))

    return [plan(entry) for entry in config["runs"]]
