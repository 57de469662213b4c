"""A run as the host keeps it: what it is to be, and how far it has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flax.serialization
import jax
import numpy as np
import optax
from jaxtyping import Float

from jaxcomm.errors import require
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Games
from jaxcomm.settings import Settings
from jaxcomm.training.compiled import compiled, jit_for_one_use
from jaxcomm.training.objective import MEASURES
from jaxcomm.training.pair import Params
from jaxcomm.training.placement import stack, unstack
from jaxcomm.training.run import Best, RunState, init

History = Float[np.ndarray, "epoch split measure"]
"""`MEASURES` on the training and validation splits, and NaN where there was no validation."""

NO_HISTORY = np.zeros((0, 2, len(MEASURES)), np.float32)


@dataclass(frozen=True)
class Plan:
    """All that a run depends on, beside its game."""

    seed: int
    settings: Settings
    data_seed: int


@dataclass(frozen=True, eq=False)
class Progress:
    """A run's state, in host memory, and its history."""

    state: RunState
    history: History

    def status(self, epochs: int) -> str:
        if self.state.diverged:
            return "diverged"
        if self.state.stopped:
            return "stopped"
        return "finished" if len(self.history) >= epochs else "training"

    @property
    def earliest_end(self) -> int:
        """The first epoch that can still be the run's last, which has to be a validated one."""
        unvalidated = len(self.history) and np.isnan(self.history[-1, 1]).all()
        return len(self.history) + bool(unvalidated and not self.state.diverged)

    @property
    def kept_epoch(self) -> int:
        """The epoch to analyse: the last or, with early stopping, the best validated one."""
        losses = self.history[:, 1, MEASURES.index("loss")]
        if self.state.best is None or np.isnan(losses).all():
            return len(losses)
        return int(np.nanargmin(losses)) + 1

    @property
    def kept_params(self) -> Params:
        if self.state.best is None or self.kept_epoch == len(self.history):
            return self.state.params
        return self.state.best.params


def initialiser(game: Game) -> Any:
    """`run.init`, jitted."""
    return compiled(init, game, jit_for_one_use)


def fresh(game: Game, plan: Plan, sample: Games, speaker: Params | None = None) -> Progress:
    """A run before its first epoch, with a given speaker if there is one."""
    state = jax.device_get(initialiser(game)(plan.settings, sample, np.uint32(plan.seed)))
    if speaker is not None:
        require(
            jax.tree.map(np.shape, speaker) == jax.tree.map(np.shape, state.params["speaker"]),
            "the changed settings do not fit the frozen speaker's parameters",
        )
        state = state._replace(params=state.params | {"speaker": speaker})
    return Progress(state, NO_HISTORY)


def to_tree(runs: Sequence[Progress]) -> dict[str, Any]:
    """The runs as nested dictionaries of arrays with a run axis, for a checkpoint."""
    # Orbax stores no empty array, so there is always a row of padding.
    epochs = 1 + max(len(run.history) for run in runs)
    history = np.full((len(runs), epochs, *NO_HISTORY.shape[1:]), np.nan, np.float32)
    for row, run in zip(history, runs, strict=True):
        row[: len(run.history)] = run.history
    tree = flax.serialization.to_state_dict(stack([run.state for run in runs]))
    return {name: part for name, part in tree.items() if part is not None} | {"history": history}


def from_tree(tree: dict[str, Any]) -> list[Progress]:
    """The inverse of `to_tree`."""
    fields: dict[str, Any] = {name: tree.get(name) for name in RunState._fields}
    fields["adam"] = optax.ScaleByAdamState(**tree["adam"])
    fields["best"] = Best(**tree["best"]) if "best" in tree else None
    return [
        Progress(state, history[: state.epoch])
        for state, history in zip(unstack(RunState(**fields)), tree["history"], strict=True)
    ]
