"""Finding a game by its name, or in a user's file."""

import inspect
from pathlib import Path
from typing import Any

from jaxcomm.errors import require
from jaxcomm.games.attribute_value.game import AttributeValueGame
from jaxcomm.games.concept.game import ConceptGame
from jaxcomm.games.discrimination.game import DiscriminationGame
from jaxcomm.games.protocol import Game
from jaxcomm.games.reconstruction.game import ReconstructionGame
from jaxcomm.games.referential.game import ReferentialGame
from jaxcomm.games.zipf.game import ZipfGame
from jaxcomm.importing import import_file

BUILT_IN: dict[str, type[Game]] = {
    "concept": ConceptGame,
    "discrimination": DiscriminationGame,
    "reconstruction": ReconstructionGame,
    "referential": ReferentialGame,
    "attribute-value": AttributeValueGame,
    "zipf": ZipfGame,
}


def game_class(name: str) -> type[Game]:
    """A built-in game, or the game in `FILE.py` or `FILE.py:CLASS`, which is imported."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    stem, suffix, wanted = name.rpartition(".py")
    require(suffix, f"no game {name!r}: choose from {', '.join(BUILT_IN)}, or give a .py file")
    file = Path(stem + suffix)
    module = import_file(file)
    found: list[Any] = [
        kind
        for label, kind in inspect.getmembers(module, inspect.isclass)
        if Game in kind.__mro__ and kind.__module__ == module.__name__
        if wanted in ("", f":{label}")
    ]
    require(found, f"{file} defines no subclass of jaxcomm.Game{wanted.replace(':', ' named ')}")
    require(len(found) == 1, f"{file} defines several games: choose one with {file}:CLASS")
    return found[0]
