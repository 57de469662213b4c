"""Trained agents that speak and listen on hand-written input."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxcomm.agents.channel import EOS
from jaxcomm.errors import InputError, require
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
_NOT_A_NUMBER = "the agent gives NaN: a value in its input is out of range, or the run diverged"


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
        symbols = _for_one(self.batched.speak, self.game.speaker_input(*args, **kwargs))
        require(symbols.min() >= 0, _NOT_A_NUMBER)
        return symbols[symbols != EOS].tolist()

    def listen(self, message: ArrayLike, *args: Any, **kwargs: Any) -> Any:
        """The listener's output for one game. The message needs no EOS."""
        game = self.game.listener_input(*args, **kwargs)
        return _for_one(self.batched.listen, game, self._checked(message))

    def log_prob(self, message: ArrayLike, *args: Any, **kwargs: Any) -> float:
        """How likely the speaker is to send this message, EOS included, in nats."""
        game = self.game.speaker_input(*args, **kwargs)
        return float(_for_one(self.batched.log_prob, game, self._checked(message)))

    def _checked(self, message: ArrayLike) -> Int[np.ndarray, " position"]:
        symbols, settings = np.asarray(message), self.plan.settings
        highest = settings.vocabulary - 1 + settings.fixed_length
        require(
            symbols.ndim == 1
            and (symbols.dtype.kind in "iu" or not symbols.size)
            and np.all((symbols >= 0) & (symbols <= highest)),
            f"a message must be a list of symbols from 1 to {highest}, which a 0 may end",
        )
        symbols = symbols[np.logical_and.accumulate(symbols != EOS)].astype(np.int16)
        least = int(settings.fixed_length)
        require(
            least <= len(symbols) <= _LONGEST_MESSAGE,
            f"a message must have from {least} to {_LONGEST_MESSAGE} symbols",
        )
        # Padding to the usual length spares a compile for each shorter one.
        return np.pad(symbols, (0, max(settings.max_length - len(symbols), 0) + 1))


def load_agents(folder: RunFolder, game: Game) -> list[Agents]:
    tree = Checkpoints(folder.path).load()
    require(tree, f"{folder.path} has no checkpoint yet")
    runs = zip(read_plans(folder.config), progress.from_tree(tree or {}), strict=False)
    return [Agents(game, plan, run.kept_params) for plan, run in runs]


def _for_one(batched: Callable[..., Any], *inputs: Any) -> Any:
    try:
        results = batched(*jax.tree.map(lambda array: np.asarray(array)[None], inputs))
    except KeyError as missing:
        raise InputError(f"this game's agent also needs {missing}") from missing
    require(not any(np.isnan(array).any() for array in jax.tree.leaves(results)), _NOT_A_NUMBER)
    return jax.tree.map(lambda array: array[0], results)
