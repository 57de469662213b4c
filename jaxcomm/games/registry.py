"""Finding games by name or in a user's file, and describing them in JSON."""

import dataclasses
import importlib.util
import inspect
import json
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from jaxcomm.errors import InputError, require
from jaxcomm.games.concept import ConceptGame
from jaxcomm.games.discrimination import DiscriminationGame
from jaxcomm.games.protocol import Game
from jaxcomm.games.reconstruction import ReconstructionGame
from jaxcomm.settings import Settings

BUILT_IN: dict[str, type[Game]] = {
    "concept": ConceptGame,
    "discrimination": DiscriminationGame,
    "reconstruction": ReconstructionGame,
}


def game_class(name: str) -> type[Game]:
    """A built-in game, or the game in `FILE.py` or `FILE.py:CLASS`, which is imported."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    stem, suffix, wanted = name.rpartition(".py")
    require(suffix, f"no game {name!r}: choose from {', '.join(BUILT_IN)}, or give a .py file")
    file = Path(stem + suffix)
    require(file.is_file(), f"there is no file {file}")
    spec = importlib.util.spec_from_file_location(f"jaxcomm_game_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when the file runs as a script, it can import the modules beside it.
    sys.path.insert(0, beside := str(file.absolute().parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(beside)
    found: list[Any] = [
        kind
        for label, kind in inspect.getmembers(module, inspect.isclass)
        if Game in kind.__mro__ and kind.__module__ == spec.name and wanted in ("", f":{label}")
    ]
    require(found, f"{file} defines no subclass of jaxcomm.Game{wanted.replace(':', ' named ')}")
    require(len(found) == 1, f"{file} defines several games: choose one with {file}:CLASS")
    return found[0]


def require_game(game: Game) -> None:
    """Refuse what is not a game, or has settings that a run folder cannot record."""
    describe(game)


def describe(game: Game) -> dict[str, Any]:
    """The game as a run folder records it."""
    kind = type(game)
    require(
        Game in kind.__mro__ and dataclasses.is_dataclass(game) and kind.__hash__,
        "a game must be an instance of a frozen dataclass that subclasses jaxcomm.Game, "
        f"such as jaxcomm.ConceptGame(), and not {game!r}",
    )
    require(isinstance(game.defaults, Settings), "defaults must be a property that gives Settings")
    require(isinstance(game.meaning_distance, str), "meaning_distance must be a distance's name")
    values = {each.name: getattr(game, each.name) for each in dataclasses.fields(game)}  # type: ignore[arg-type]
    for field, value in values.items():
        require(
            isinstance(value, Hashable),
            f"the game's {field} must be a number, text, a path or a tuple",
        )
    name = next((name for name, known in BUILT_IN.items() if kind is known), kind.__name__)
    file = None if name in BUILT_IN else getattr(sys.modules.get(kind.__module__), "__file__", None)
    return {
        "name": name,
        "file": file and str(Path(file).absolute()),
        "settings": json.loads(json.dumps(values, default=_plain)),
        "paths": [name for name, value in values.items() if isinstance(value, Path)],
        "meaning_distance": game.meaning_distance,
    }


def rebuild(description: dict[str, Any], import_code: bool) -> Game:
    """The game that `describe` described. A user's file is imported only if that is allowed."""
    name, file = description["name"], description["file"]
    if name not in BUILT_IN:
        how = f", or import_game=True to run {file}" if file else ""
        require(import_code and file, f"the agents need their game: pass game={name}(...){how}")
        name = f"{file}:{name}"
    kind: Any = game_class(name)
    texts = {each.name for each in dataclasses.fields(kind) if each.type in (str, "str")}

    def restored(key: str, value: Any) -> Any:
        if key in description["paths"]:
            return Path(value)
        return float(value) if value in ("inf", "-inf") and key not in texts else hashable(value)

    return kind(**{key: restored(key, value) for key, value in description["settings"].items()})


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(
        f"a game's settings must be numbers, text, paths or tuples, not {type(value).__name__}"
    )


def hashable(value: Any) -> Any:
    """A setting from JSON or TOML, with tuples for lists."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value
