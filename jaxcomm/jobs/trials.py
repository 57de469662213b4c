"""The runs of a search: each one's point in the space, its game and its plan."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from jaxcomm.games.description import require_game
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.space import Point, Space
from jaxcomm.settings import COMPONENTS, as_component
from jaxcomm.store.writing import hashable
from jaxcomm.trained.components import label
from jaxcomm.trained.plans import describe_settings
from jaxcomm.training.runs import Plan


class Trial(NamedTuple):
    run: int
    point: Point
    game: Game
    plan: Plan


class Choices:
    """A search's space and fixed settings, in which a label stands for each component."""

    def __init__(self, space: Space, fixed: Mapping[str, Any]) -> None:
        self._components: dict[tuple[str, Any], Any] = {}
        self.space = {name: self._labelled(name, each) for name, each in space.items()}
        self.fixed = {name: self._labelled(name, [each])[0] for name, each in fixed.items()}

    def trial(self, run: int, game: Any, seed: int, data_seed: int, point: Point) -> Trial:
        of_game = {each.name for each in dataclasses.fields(game)} & point.keys()
        if of_game:
            game = dataclasses.replace(game, **{name: hashable(point[name]) for name in of_game})
        require_game(game)
        changes = {
            name: self._components[name, value] if name in COMPONENTS else value
            for name, value in (self.fixed | point).items()
            if name not in of_game
        }
        plan = Plan(seed, game.defaults.updated(changes), data_seed)
        return Trial(run, point, game, plan)

    def _labelled(self, name: str, choices: Any) -> Any:
        if name not in COMPONENTS:
            return choices
        components = [as_component(name, each) for each in choices]
        labels = [
            given if isinstance(given, str | None) else label(component)
            for given, component in zip(choices, components, strict=True)
        ]
        # Optimisers have no names of their own, so those of one space are numbered.
        labels = [
            f"{each} #{n}" if labels.count(each) > 1 else each for n, each in enumerate(labels, 1)
        ]
        self._components |= {(name, each): c for each, c in zip(labels, components, strict=True)}
        return labels


def settings_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """A row for each trial: the searched settings, and any others that came to differ with them."""
    points = pd.DataFrame([trial.point for trial in trials])
    settings = pd.DataFrame([describe_settings(trial.plan.settings) for trial in trials])
    differing = [name for name in settings if settings[name].nunique(dropna=False) > 1]
    return points.join(settings[[name for name in differing if name not in points]])
