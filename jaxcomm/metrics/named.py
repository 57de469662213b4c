"""The table of single-number metrics, by name. `measure` and tracking both read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from jaxcomm.errors import require, require_choice
from jaxcomm.metrics.adjusted import ami_of
from jaxcomm.metrics.coding import Meanings, Messages
from jaxcomm.metrics.disentanglement import bosdis_of, posdis_of
from jaxcomm.metrics.distances import Distance
from jaxcomm.metrics.information import consistency_of, effectiveness_of, entropy_of, nmi_of
from jaxcomm.metrics.language import Language
from jaxcomm.metrics.parts import part_size_of
from jaxcomm.metrics.phrases import concatenation_share_of
from jaxcomm.metrics.run_axis import Data, attempt, defined_if
from jaxcomm.metrics.topography import TopsimSettings
from jaxcomm.metrics.usage import length_of, messages_per_concept_of


@dataclass(frozen=True)
class Metric:
    """How to compute a metric, and when `measure` lists it."""

    needs: str
    """The array that it reads, besides the messages."""
    compute: Callable[[Language], float]
    applies: Callable[[Language], bool] = lambda _: True
    """Whether this is the kind of language that the metric is about."""
    caveat: Callable[[Language], str | None] = lambda _: None
    """What a reader of its value should be told."""


def _mean_of(name: str) -> Metric:
    def mean(language: Language) -> float:
        values = language.arrays[name]
        defined_if(len(values), "there are no games")
        defined_if(np.isfinite(values).all(), "some games have no finite value")
        return float(np.mean(values, dtype=float))

    return Metric(name, mean)


def _of_messages(metric: Callable[[Messages], float], **fields: Callable) -> Metric:
    return Metric("messages", lambda language: metric(language.messages), **fields)


def _of_both(metric: Callable[[Meanings, Messages], float], **fields: Callable) -> Metric:
    return Metric("meanings", lambda language: metric(*language.paired), **fields)


def _no_meaning_repeats(language: Language) -> str | None:
    if language.meanings.any_repeat:
        return None
    return (
        "no meaning occurs twice, so nmi, ami, effectiveness and consistency only reflect how many "
        "messages differ: they would be the same if the messages were shuffled"
    )


METRICS: dict[str, Metric] = {
    "loss": _mean_of("loss"),
    "accuracy": _mean_of("accuracy"),
    "length": _of_messages(length_of),
    "entropy": _of_messages(entropy_of),
    "nmi": _of_both(nmi_of, caveat=_no_meaning_repeats),
    "ami": _of_both(ami_of),
    "effectiveness": _of_both(effectiveness_of),
    "consistency": _of_both(consistency_of),
    "messages_per_concept": _of_both(messages_per_concept_of),
    "topsim": Metric(
        "meanings",
        lambda language: language.topsim.value,
        caveat=lambda language: language.topsim.note,
    ),
    "posdis": _of_both(posdis_of),
    "bosdis": _of_both(bosdis_of),
    "concatenation_share": Metric(
        "meanings",
        lambda language: concatenation_share_of(*language.paired, language.part_size),
        applies=lambda language: bool(np.isin([1, 2], language.levels).all()),
    ),
    "distinct_messages": _of_messages(lambda messages: messages.ids.max(initial=-1) + 1),
}

NAMES: tuple[str, ...] = tuple(METRICS)


def evaluate(name: str, transcript: Mapping[str, Data], *, distance: Distance | None) -> float:
    """One metric of one run's transcript. An undefined value is NaN, without a warning.

    Args:
        name: One of `NAMES`.
        transcript: The run's arrays by name, without a run axis. The symbol 0 ends a message.
        distance: The distance between meanings, as `topsim` takes it.

    >>> evaluate("length", {"messages": [[4, 0], [4, 2]]}, distance="hamming")
    1.5
    """
    require_choice("metric", name, NAMES)
    metric = METRICS[name]
    require(metric.needs in transcript, f"{name} needs an array called {metric.needs!r}")
    language = Language(transcript, 0, TopsimSettings(distance), part_size_of(transcript))
    return attempt(name, metric.compute, language)[0]
