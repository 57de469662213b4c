"""Emergent communication in JAX: a speaker and a listener invent a language to win a game.

Names are imported on first use, so that reading and measuring messages never loads JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

_EXPORTS = {
    "agents.interface": ("Network", "Tokens"),
    "errors": ("InputError", "Interrupted"),
    "games.concept": ("ConceptGame",),
    "games.discrimination": ("DiscriminationGame",),
    "games.protocol": ("Game", "Score"),
    "games.reconstruction": ("ReconstructionGame",),
    "jobs.learnability": ("ease_of_learning",),
    "jobs.search": ("search",),
    "jobs.train": ("train",),
    "runs.pragmatics": ("pragmatic_transcript",),
    "runs.run": ("Run", "load"),
    "settings": ("Settings",),
    "training.loop": ("EpochReport",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = ("corpora", "metrics", "report", "testing")

if TYPE_CHECKING:
    from jaxcomm.agents.interface import Network, Tokens
    from jaxcomm.errors import InputError, Interrupted
    from jaxcomm.games.concept import ConceptGame
    from jaxcomm.games.discrimination import DiscriminationGame
    from jaxcomm.games.protocol import Game, Score
    from jaxcomm.games.reconstruction import ReconstructionGame
    from jaxcomm.jobs.learnability import ease_of_learning
    from jaxcomm.jobs.search import search
    from jaxcomm.jobs.train import train
    from jaxcomm.runs.pragmatics import pragmatic_transcript
    from jaxcomm.runs.run import Run, load
    from jaxcomm.settings import Settings
    from jaxcomm.training.loop import EpochReport


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"jaxcomm.{name}")
    if name in _MODULES:
        return getattr(importlib.import_module(f"jaxcomm.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'jaxcomm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_SUBMODULES])
