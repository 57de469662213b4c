"""Metrics of emergent languages, as functions of arrays. Nothing here imports JAX.

`meanings` is `[game, attribute]`, numbers or labels, with −1 for "not specified". `messages` is
`[game, position]`, ragged lists or strings. A message ends at its first `eos`; pass `eos=None`
where 0 is an ordinary symbol. With a leading run axis there is one value a run. An undefined
value is NaN, with a `MetricWarning` that says why.
"""

from jaxcomm.metrics.adjusted import ami
from jaxcomm.metrics.concatenability import (
    concatenability_listener,
    concatenability_skipped,
    concatenability_speaker,
    order_sensitivity,
)
from jaxcomm.metrics.disentanglement import bosdis, lexicon, posdis
from jaxcomm.metrics.groups import by_context, by_level
from jaxcomm.metrics.information import consistency, effectiveness, entropy, nmi
from jaxcomm.metrics.kobrock import kobrock_nmi, kobrock_topsim
from jaxcomm.metrics.phrases import concatenation_share, phrase_book
from jaxcomm.metrics.run_axis import MetricWarning
from jaxcomm.metrics.summary import Measurement, measure, summarise
from jaxcomm.metrics.topography import Baseline, topsim, topsim_baseline
from jaxcomm.metrics.usage import length, messages_per_concept, novelty, reuse

__all__ = [
    "Baseline",
    "Measurement",
    "MetricWarning",
    "ami",
    "bosdis",
    "by_context",
    "by_level",
    "concatenability_listener",
    "concatenability_skipped",
    "concatenability_speaker",
    "concatenation_share",
    "consistency",
    "effectiveness",
    "entropy",
    "kobrock_nmi",
    "kobrock_topsim",
    "length",
    "lexicon",
    "measure",
    "messages_per_concept",
    "nmi",
    "novelty",
    "order_sensitivity",
    "phrase_book",
    "posdis",
    "reuse",
    "summarise",
    "topsim",
    "topsim_baseline",
]
