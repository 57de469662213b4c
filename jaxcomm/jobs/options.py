"""How a job is carried out. None of this changes what is learned, beyond rounding."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Real
from typing import Any, get_args

from jaxcomm.errors import require, require_choice, require_count
from jaxcomm.settings import Settings, require_known
from jaxcomm.training.placement import Kind

MOST_RUNS = 100_000
MOST_EPOCHS = 10**7
MOST_SEED = 2**32 - 1


@dataclass(frozen=True)
class Options:
    """How the job is carried out. These may change when it is resumed."""

    checkpoint_seconds: float = 60.0
    """The time between checkpoints."""
    snapshot_every: int = 0
    """Also store the validation messages every so many epochs (0: never)."""
    tensorboard: bool = False
    """Write TensorBoard logs, with a curve for each seed."""
    placement: Kind = "auto"
    """A run to a CPU core, or vmapped over all devices. auto takes the faster."""
    runs_at_once: int = 0
    """The most runs in device memory together; the rest go in waves (0: as many as fit)."""

    def __post_init__(self) -> None:
        require(
            isinstance(self.checkpoint_seconds, Real) and self.checkpoint_seconds >= 0,
            f"checkpoint_seconds must be a number of at least 0, not {self.checkpoint_seconds!r}",
        )
        require_count("snapshot_every", self.snapshot_every, least=0)
        require_count("runs_at_once", self.runs_at_once, least=0)
        require_choice("placement", self.placement, get_args(Kind))
        require(
            not self.tensorboard or find_spec("tensorboardX"),
            "tensorboard needs the tensorboardX package: install jaxcomm's tensorboard extra",
        )


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], Options]:
    """Flat keywords, as changes to the settings and as options."""
    options = {each.name for each in dataclasses.fields(Options)}
    require_known(
        keywords,
        [
            *options,
            "seeds",
            "first_seed",
            "epochs",
            *(each.name for each in dataclasses.fields(Settings)),
        ],
    )
    changes = {name: value for name, value in keywords.items() if name not in options}
    return changes, Options(**{name: keywords[name] for name in options & keywords.keys()})


def seed_range(name: str, count: int, first_seed: int) -> range:
    """`count` seeds from `first_seed` on, where the user knows the count as `name`."""
    require_count(name, count)
    require_count("first_seed", first_seed, least=0)
    require(count <= MOST_RUNS, f"{name} must be at most {MOST_RUNS}")
    require(first_seed + count - 1 <= MOST_SEED, f"a seed must be at most {MOST_SEED}")
    return range(first_seed, first_seed + count)


def checked_epochs(epochs: int | None, default: int) -> int:
    epochs = default if epochs is None else epochs
    require_count("epochs", epochs)
    require(epochs <= MOST_EPOCHS, f"epochs must be at most {MOST_EPOCHS}")
    return int(epochs)
