"""The settings of the channel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jaxcomm.errors import require
from jaxcomm.settings.agents import AgentSettings
from jaxcomm.settings.fields import component, static, traced


@dataclass(frozen=True, kw_only=True)
class ChannelSettings(AgentSettings):
    """The channel."""

    channel: Any = component(None)
    """A channel of your own, in place of the built-in one."""
    vocabulary: int = static(16, 2, 32767)
    """How many symbols there are. This counts EOS, the symbol 0 that ends a message."""
    max_length: int = static(4, 1, 256)
    """The most symbols in a message, not counting EOS."""
    fixed_length: bool = static(False)
    """There is no EOS: every message has max_length symbols, from 1 to vocabulary."""
    end_marker: bool = static(False)
    """With fixed_length, the listener reads the symbol 1 after every message, as it does in EGG."""
    noise: float | None = traced(None, 0, 1)
    """The chance that a symbol is replaced by another one on its way to the listener."""
    estimator: Literal["soft", "straight_through", "reinforce"] = static("straight_through")
    """How the speaker gets a gradient: by soft or discrete Gumbel-softmax symbols, or REINFORCE."""
    temperature: float = traced(1.0, 1e-6)
    """The Gumbel-softmax temperature in the first epoch."""
    temperature_decay: float = traced(1.0, 1e-6, 1)
    """The temperature is multiplied by this after each epoch."""
    min_temperature: float = traced(0.5, 1e-6)
    """The temperature decays no further than this."""
    entropy_bonus: float = traced(0.05, 0)
    """REINFORCE's reward for the speaker's mean entropy over a message, in nats."""
    entropy_over: Literal["choices", "positions"] = static("choices")
    """Take that mean over the speaker's choices, or as EGG does, also count an appended ending."""
    baseline: Literal["batch", "running_mean", "none"] = static("batch")
    """What REINFORCE compares a game's cost with: the batch's other games, or earlier batches."""

    def implied_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        needs_discrete = changes.get("listener") == "transformer" and self.estimator == "soft"
        return {"estimator": "straight_through"} if needs_discrete else {}

    def check(self) -> None:
        require(
            self.listener != "transformer" or self.estimator != "soft",
            "a transformer listener needs discrete symbols: estimator cannot be soft",
        )
        require(
            self.noise is None or self.fixed_length or self.vocabulary > 2,
            "noise needs two symbols besides EOS to exchange: raise vocabulary",
        )

    def unused(self) -> Iterator[tuple[list[str], str]]:
        if self.channel is not None:
            return
        if self.estimator == "reinforce":
            yield ["temperature", "temperature_decay", "min_temperature"], "reinforce samples as is"
        else:
            yield ["entropy_bonus", "entropy_over", "baseline"], "the estimator is not reinforce"
        if not self.fixed_length:
            yield ["end_marker"], "messages end with EOS"
