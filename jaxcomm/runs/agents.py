"""Trained agents that speak and listen on hand-written input."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxcomm.agents.channel import EOS
from jaxcomm.errors import require
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Games
from jaxcomm.runs.plans import read_plans
from jaxcomm.store.checkpoints import Checkpoints
from jaxcomm.store.folder import RunFolder
from jaxcomm.training import progress
from jaxcomm.training.evaluation import Player
from jaxcomm.training.pair import Params
from jaxcomm.training.progress import Plan

_LONGEST_MESSAGE = 1024


@dataclass(frozen=True, eq=False)
class Agents:
    """One run's speaker and listener. Their arguments are those of the game's `…_input` methods."""

    game: Game
    plan: Plan
    params: Params = field(repr=False)

    @cached_property
    def batched(self) -> Player:
        """The same agents, for many games at once in the form that `games` gives."""
        return Player(self.game, self.plan.settings, self.params)

    def games(self, split: str = "test") -> Games:
        """This run's games, in the order of its transcript."""
        data = self.game.generate(self.plan.data_seed)
        require(split in data, f"no split {split!r}; choose from {', '.join(data)}")
        return data[split]

    def speak(self, *args: Any, **kwargs: Any) -> list[int]:
        """The greedy message for one game, without its EOS."""
        (symbols,) = self.batched.speak(_as_batch(self.game.speaker_input(*args, **kwargs)))
        return (symbols if self.plan.settings.fixed_length else symbols[symbols != EOS]).tolist()

    def listen(self, message: ArrayLike, *args: Any, **kwargs: Any) -> Any:
        """The listener's output for one game. The message needs no EOS."""
        games = _as_batch(self.game.listener_input(*args, **kwargs))
        output = self.batched.listen(games, self._checked(message)[None])
        return jax.tree.map(lambda array: array[0], output)

    def log_prob(self, message: ArrayLike, *args: Any, **kwargs: Any) -> float:
        """How likely the speaker is to send this message, EOS included, in nats."""
        games = _as_batch(self.game.speaker_input(*args, **kwargs))
        return float(self.batched.log_prob(games, self._checked(message)[None])[0])

    def _checked(self, message: ArrayLike) -> Int[np.ndarray, " position"]:
        symbols, settings = np.asarray(message), self.plan.settings
        require(
            symbols.ndim == 1
            and (symbols.dtype.kind in "iu" or not symbols.size)
            and np.all((symbols >= 0) & (symbols < settings.vocabulary)),
            f"a message must be a list of symbols from 0 to {settings.vocabulary - 1}",
        )
        least = int(settings.fixed_length)
        require(
            least <= len(symbols) <= _LONGEST_MESSAGE,
            f"a message must have from {least} to {_LONGEST_MESSAGE} symbols",
        )
        # Padding to the usual length spares a compile for each shorter one.
        room = max(settings.max_length - len(symbols), 0) + 1
        filler = -1 if settings.fixed_length else EOS
        return np.pad(symbols.astype(np.int16), (0, room), constant_values=filler)


def load_agents(folder: RunFolder, game: Game) -> list[Agents]:
    tree = Checkpoints(folder.path).load()
    require(tree, f"{folder.path} has no checkpoint yet")
    runs = zip(read_plans(folder.config), progress.from_tree(tree or {}), strict=False)
    return [Agents(game, plan, run.kept_params) for plan, run in runs]


def _as_batch(game: Games) -> Games:
    return {name: np.asarray(array)[None] for name, array in game.items()}
