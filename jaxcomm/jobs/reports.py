"""What a job tells a callback about each epoch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxcomm.training.loop import Advance
from jaxcomm.training.objective import MEASURES


class Means(NamedTuple):
    """Means over a split's games."""

    loss: float
    accuracy: float
    length: float


@dataclass(frozen=True)
class EpochReport:
    """One epoch of one run."""

    run: int
    seed: int
    epoch: int
    train: Means
    validation: Means | None
    epochs_left: int
    """The most epochs that the job has yet to train, summed over its runs."""
    logs: dict[str, float] = field(default_factory=dict)
    """The means of what `extras` logged."""


Callback = Callable[[EpochReport], object]


def reports_of(advance: Advance, seed: int, epochs_left: int) -> Iterator[EpochReport]:
    """A report for each epoch of an advance, after which `epochs_left` remain."""
    count, last = len(advance.logs["train"]["loss"]), int(advance.state.training.epoch)
    for row, later in enumerate(reversed(range(count))):
        train, validation = (
            {name: float(values[row]) for name, values in advance.logs[split].items()}
            for split in ("train", "validation")
        )
        yield EpochReport(
            advance.run,
            seed,
            last - later,
            Means(*map(train.pop, MEASURES)),
            None if np.isnan([*validation.values()]).all() else Means(**validation),
            epochs_left + later,
            train,
        )
