"""Metrics that are measured during training: built-in ones by name, and the user's functions."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxcomm import importing
from jaxcomm.errors import require
from jaxcomm.games.sampling import Arrays
from jaxcomm.metrics import MetricWarning, named
from jaxcomm.store.transcript import Transcript
from jaxcomm.trained.agents import Agents
from jaxcomm.trained.components import label

Metric = str | Callable[..., Any]


def tracked_metrics(track: Any) -> tuple[Metric, ...]:
    """What `track` lists, with a function in place of each `FILE.py:FUNCTION`."""
    listed = [track] if isinstance(track, str) or not isinstance(track, Iterable) else track
    metrics = tuple(
        importing.named_object(each) if isinstance(each, str) and ".py:" in each else each
        for each in listed
    )
    for metric in metrics:
        require(
            callable(metric) or metric in named.NAMES,
            f"track takes functions, and the names {', '.join(named.NAMES)}, not {metric!r}",
        )
    names = list(map(name_of, metrics))
    require(len({*names}) == len(names), f"two tracked metrics have the same name: {names}")
    return metrics


def name_of(metric: Metric) -> str:
    return metric if isinstance(metric, str) else label(metric)


def measure(metric: Metric, agents: Agents, transcript: Arrays) -> float:
    """A metric of one run's agents and transcript. A function is given what it names."""
    if isinstance(metric, str):
        return named.evaluate(metric, transcript, distance=agents.game.meaning_distance)
    offered = transcript | {"transcript": Transcript(transcript), "agents": agents}
    wanted = [
        name
        for name, each in inspect.signature(metric).parameters.items()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    require(
        wanted and {*wanted} <= offered.keys(),
        f"name the arguments of {name_of(metric)} after what it needs: {', '.join(offered)}",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MetricWarning)  # the table shows an undefined value as NaN
        value = metric(**{name: offered[name] for name in wanted})
    require(
        np.ndim(value) == 0 and np.asarray(value).dtype.kind in "biuf",
        f"the tracked metric {name_of(metric)} must return one number",
    )
    return float(value)
