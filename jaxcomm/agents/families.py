"""The built-in agents, by name."""

from typing import Any

from jaxcomm.agents.recurrent import RecurrentListener, RecurrentSpeaker
from jaxcomm.agents.transformer import TransformerListener, TransformerSpeaker
from jaxcomm.settings import Settings

_TRANSFORMER = {"speaker": TransformerSpeaker, "listener": TransformerListener}


def module_of(agent: str, settings: Settings) -> Any:
    """The Flax module that the settings give the speaker or the listener."""
    chosen = getattr(settings, agent)
    if not isinstance(chosen, str):
        return chosen
    if chosen == "transformer":
        return _TRANSFORMER[agent]()
    size = settings.of_agent(agent, "embedding_size")
    one_hot = settings.channel is None and settings.estimator == "reinforce"
    common = (chosen, size, settings.embedding, one_hot)
    if agent == "speaker":
        return RecurrentSpeaker(*common)
    return RecurrentListener(*common, settings.channel is None and not settings.fixed_length)
