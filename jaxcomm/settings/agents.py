"""The settings of the speaker and the listener."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from jaxcomm.settings.fields import SettingsGroup, component, static, traced

AGENTS = ("speaker", "listener")
FAMILIES = ("rnn", "gru", "lstm", "transformer")


@dataclass(frozen=True, kw_only=True)
class AgentSettings(SettingsGroup):
    """The agents."""

    speaker: Any = component("gru", FAMILIES)
    """The speaker: a built-in family, or a Flax module of your own."""
    listener: Any = component("gru", FAMILIES)
    """The listener: a built-in family, or a Flax module of your own."""
    speaker_width: int = static(128, 1, 4096)
    """The size of the speaker's state."""
    listener_width: int = static(128, 1, 4096)
    """The size of the listener's state."""
    embedding_size: int = static(64, 1, 4096)
    """The size of a recurrent agent's symbol embeddings."""
    embedding: Literal["affine", "table"] = static("affine")
    """A recurrent agent embeds a symbol by an affine map, or by a table that starts at N(0, 1)."""
    speaker_embedding_size: int | None = static(None, 1, 4096)
    """The speaker's own embedding size, in place of embedding_size."""
    listener_embedding_size: int | None = static(None, 1, 4096)
    """The listener's own embedding size, in place of embedding_size."""
    speaker_layers: int = static(2, 1, 24)
    """How many layers each of the speaker's Transformer stacks has."""
    listener_layers: int = static(2, 1, 24)
    """How many layers each of the listener's Transformer stacks has."""
    heads: int = static(8, 1, 4096)
    """How many attention heads a Transformer layer has."""
    feed_forward: int = static(200, 1, 16384)
    """The inner width of a Transformer layer's feed-forward network."""
    dropout: float = traced(0.0, 0, 0.99)
    """The dropout rate in Transformer layers."""
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = static("float32")
    """The precision of matrix products on a GPU or TPU."""

    def unused(self) -> Iterator[tuple[list[str], str]]:
        if self.speaker not in FAMILIES or self.listener not in FAMILIES:
            return  # an agent of one's own may read any setting
        recurrent = [agent for agent in AGENTS if getattr(self, agent) != "transformer"]
        shared = ["heads", "feed_forward", "dropout"] if len(recurrent) == len(AGENTS) else []
        layers = [f"{agent}_layers" for agent in recurrent]
        yield shared + layers, "a recurrent agent has one layer, without dropout"
        sizes = [f"{agent}_embedding_size" for agent in AGENTS if agent not in recurrent]
        common = [] if recurrent else ["embedding_size", "embedding"]
        yield sizes + common, "a Transformer embeds at its width"
