"""Refusing a user's component that is not the kind of thing that its setting takes."""

import inspect
from typing import Any

import flax.linen as nn

from jaxcomm.channels.protocol import Channel
from jaxcomm.errors import InputError, require
from jaxcomm.settings import AGENTS, Settings

_ARGUMENTS = {"speaker": ("seen", "emit", "cues", "net"), "listener": ("message", "net")}


def require_sound_components(settings: Settings) -> None:
    """What a component returns is checked when it is first traced."""
    own = settings.own_components
    for agent in own.keys() & {*AGENTS}:
        names = _ARGUMENTS[agent]
        require(
            isinstance(own[agent], nn.Module) and _takes(own[agent], len(names)),
            f"{agent} must be a family's name, or an instance of a Flax module whose __call__ "
            f"takes ({', '.join(names)})",
        )
    require(
        isinstance(settings.channel, Channel | None),
        "channel must be an instance of a subclass of jaxcomm.Channel",
    )
    require(
        settings.extras is None or _takes(settings.extras, 1),
        "extras must be a function with one argument, a jaxcomm.Play",
    )
    for agent in AGENTS:
        require(
            settings.own_optimizer(agent) is None or is_optimizer(settings.own_optimizer(agent)),
            "optimizer must be an Optax optimiser, such as optax.adamw(1e-3)",
        )
    for name, component in own.items():
        try:
            hash(component)
        except TypeError as error:
            raise InputError(
                f"{name} must have fields that can be hashed, such as tuples: {error}"
            ) from None


def is_optimizer(thing: Any) -> bool:
    """Some of Optax's optimisers, such as `MultiSteps`, have its two methods and not its class."""
    return all(callable(getattr(thing, name, None)) for name in ("init", "update"))


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True
