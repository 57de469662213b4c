"""The settings of the loss: what is added to the game's own, and how it is weighted."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jaxcomm.errors import require
from jaxcomm.settings.channel import ChannelSettings
from jaxcomm.settings.fields import component, static, traced


@dataclass(frozen=True, kw_only=True)
class LossSettings(ChannelSettings):
    """The loss."""

    weighting: Literal["per_game", "batch_mean"] = static("per_game")
    """Weigh each place where a message may stop by the game's own loss, or the batch's mean."""
    length_cost: float = traced(0.0, 0)
    """The cost of one symbol."""
    cost_threshold: float = traced(math.inf, 0, math.inf)
    """Only games whose task loss is below this pay for their symbols. With inf, all games pay."""
    free_length: float = traced(0.0, -1)
    """Messages up to this length cost nothing. With -1, EOS is paid for too."""
    charge: Literal["excess", "whole"] = static("excess")
    """A longer message pays for the symbols beyond free_length, or for all of them."""
    extras: Any = component(None)
    """A function of your own that adds terms to the loss, and logs values by name."""

    def implied_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        implied: dict[str, Any] = {"length_cost": 0.0} if changes.get("fixed_length") else {}
        if changes.get("listener") == "transformer" or changes.get("estimator") == "reinforce":
            implied["weighting"] = "per_game"
        return implied

    def check(self) -> None:
        require(
            not (self.fixed_length and self.length_cost),
            "with fixed_length no message can be shorter, so length_cost must be 0",
        )
        require(
            self.weighting == "per_game"
            or (self.listener != "transformer" and self.estimator != "reinforce"),
            "weighting batch_mean needs a recurrent listener and a Gumbel-softmax estimator",
        )

    def unused(self) -> Iterator[tuple[list[str], str]]:
        if not self.length_cost:
            yield ["cost_threshold", "free_length", "charge"], "length_cost is 0"
