"""The settings by which new agents take the place of old ones: resets, and generations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jaxcomm.errors import require
from jaxcomm.settings.fields import static
from jaxcomm.settings.optimizer import OptimizerSettings


@dataclass(frozen=True, kw_only=True)
class TurnoverSettings(OptimizerSettings):
    """New listeners, and new generations."""

    reset_listeners_every: int | None = static(None, 1, 10**7)
    """Replace listeners with new ones each time that so many epochs have passed."""
    reset: Literal["all", "oldest"] = static("all")
    """A reset replaces all the listeners together, or only the oldest."""
    reset_speaker_optimizer: bool = static(False)
    """A reset also clears the speakers' optimiser states."""
    generation_epochs: int | None = static(None, 1, 10**7)
    """Replace all agents each time that so many epochs have passed. Iterated learning sets this."""
    bottleneck: int = static(100, 1, 10**6)
    """How many of the old speaker's messages a new speaker gets to learn from."""
    imitation_steps: int = static(1200, 0, 10**9)
    """For how many steps a new speaker imitates those messages before it plays."""
    imitation_batch_size: int = static(1, 1, 2**16)
    """How many of those messages one step of imitation takes."""
    lost_messages: Literal["kept", "random"] = static("kept")
    """A message that did not win its game is passed on as it is, or replaced by a random one."""
    listener_head_start: int = static(0, 0, 10**7)
    """For so many epochs at the start of each generation, only the listeners learn."""

    def implied_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        # A game's usual early stopping would end the run in its first agents' lifetime.
        replaces = changes.get("reset_listeners_every") or changes.get("generation_epochs")
        return {"patience": 0, "stop_accuracy": None} if replaces else {}

    def check(self) -> None:
        require(
            not (self.reset_listeners_every and self.freeze_listener),
            "with freeze_listener, a listener that reset_listeners_every brings would never learn",
        )
        if self.generation_epochs:
            require(
                not (self.freeze_speaker or self.freeze_listener),
                "each generation has new agents, so neither can be frozen",
            )
            require(
                self.listener_head_start < self.generation_epochs,
                f"listener_head_start must be below a generation's {self.generation_epochs} "
                "epochs, or the speakers would never learn from playing",
            )

    def unused(self) -> Iterator[tuple[list[str], str]]:
        if not self.reset_listeners_every:
            yield ["reset", "reset_speaker_optimizer"], "reset_listeners_every is not set"
        if not self.generation_epochs:
            lessons = ["bottleneck", "imitation_steps", "imitation_batch_size", "lost_messages"]
            yield [*lessons, "listener_head_start"], "there is only one generation"
