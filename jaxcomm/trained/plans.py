"""Each run's seed and settings, to and from config.json."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxcomm.settings import TRACED, Settings
from jaxcomm.store.writing import hashable
from jaxcomm.trained.components import label
from jaxcomm.training.runs import Plan


def describe_settings(settings: Settings) -> dict[str, Any]:
    """The settings by name, with a label in place of each component of the user's own."""
    return vars(settings) | {name: label(each) for name, each in settings.own_components.items()}


def describe_plans(plans: Sequence[Plan]) -> dict[str, Any]:
    """The first run's `settings`, and for each of the `runs` its seed and how it differs."""
    shared = describe_settings(plans[0].settings)

    def entry(plan: Plan) -> dict[str, Any]:
        own = {name: getattr(plan.settings, name) for name in TRACED}
        own["data_seed"], usual = plan.data_seed, shared | {"data_seed": plan.seed}
        return {"seed": plan.seed} | {name: v for name, v in own.items() if v != usual[name]}

    return {"settings": shared, "runs": [entry(plan) for plan in plans]}


def read_plans(
    config: Mapping[str, Any], components: Mapping[str, Any] | None = None
) -> list[Plan]:
    """The plans, with `components` in place of their labels.

    A setting that the folder predates gets its default, which is how jaxcomm behaved without it.
    """

    def plan(entry: Mapping[str, Any]) -> Plan:
        values = config["settings"] | {name: entry[name] for name in TRACED if name in entry}
        values = {name: hashable(each) for name, each in values.items()}
        numbers: Any = {n: float(values[n]) for n in TRACED if isinstance(values.get(n), int | str)}
        settings = Settings(**values | numbers | dict(components or {}))
        return Plan(entry["seed"], settings, entry.get("data_seed", entry["seed"]))

    return [plan(entry) for entry in config["runs"]]
