"""A user's speaker, listener, channel, optimiser or extras, as a run folder records it."""

import dataclasses
import importlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jaxcomm import importing
from jaxcomm.errors import require
from jaxcomm.settings import Settings, as_component
from jaxcomm.store.folder import require_unchanged
from jaxcomm.store.writing import hashable
from jaxcomm.training.components import is_optimizer

NEEDED_TO_PLAY = ("speaker", "listener", "channel")


def label(thing: Any) -> str:
    """A name for a component that is the same in every process, such as `Deep(layers=3)`."""
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        given = (f"{name}={label(value)}" for name, value in _given_fields(thing).items())
        return f"{type(thing).__name__}({', '.join(given)})"
    if isinstance(thing, partial):
        keywords = (f"{name}={label(value)}" for name, value in thing.keywords.items())
        return f"{label(thing.func)}({', '.join([*map(label, thing.args), *keywords])})"
    if is_optimizer(thing):
        return "an Optax optimiser"
    if type(thing) is tuple:
        return f"({', '.join(map(label, thing))})"
    return repr(thing) if _is_plain(thing) else getattr(thing, "__name__", type(thing).__name__)


def describe_components(settings: Settings) -> dict[str, Any]:
    """For each module of the user's own, where its class is and what its fields were."""

    def source(module: Any) -> dict[str, Any]:
        kind, fields = type(module), _given_fields(module)
        plain = all(map(_is_plain, fields.values()))
        place = kind.__module__ if importing.is_built_in(module) else importing.file_of(kind)
        return {"class": kind.__name__, "place": place, "fields": fields if plain else None}

    own = settings.own_components
    return {name: source(own[name]) for name in NEEDED_TO_PLAY if name in own}


def rebuild_components(
    folder: Path, config: Mapping[str, Any], given: Mapping[str, Any], import_code: bool
) -> dict[str, Any]:
    """What stored agents need in order to play. A file is imported only if that is allowed."""
    found: dict[str, Any] = {"optimizer": None, "extras": None}
    for name, source in config["components"].items():
        stored = config["settings"][name]
        if name in given:
            found[name] = as_component(name, given[name])
            require_unchanged(folder, {name: stored}, {name: label(found[name])})
            continue
        place = source["place"] if source["fields"] is not None else None
        in_file = place and place.endswith(".py")
        how = f", or import_game=True to run {place}" if in_file else ""
        require(
            import_code if in_file else place and place.startswith("jaxcomm."),
            f"the agents need their {name}: pass {name}={stored}{how}",
        )
        assert place
        kind = (
            importing.named_object(f"{place}:{source['class']}")
            if in_file
            else getattr(importlib.import_module(place), source["class"])
        )
        require(dataclasses.is_dataclass(kind), f"{source['class']} is not a Flax module")
        found[name] = kind(**{field: hashable(each) for field, each in source["fields"].items()})
    return found


def _given_fields(thing: Any) -> dict[str, Any]:
    """The fields that differ from their defaults, without the two that Flax adds."""
    values = (
        (each, getattr(thing, each.name))
        for each in dataclasses.fields(thing)
        if each.init and each.name not in ("parent", "name")
    )
    return {
        each.name: value
        for each, value in values
        if value is not each.default and not (_is_plain(value) and value == each.default)
    }


def _is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str | None)
