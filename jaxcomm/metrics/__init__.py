"""Metrics of emergent languages, as functions of arrays. Nothing here imports JAX.

`meanings` is `[game, attribute]`, numbers or labels, with −1 for "not specified". `messages` is
`[game, position]`, ragged lists or strings. A message ends at its first `eos`. That is 0 by
default, but if other symbols follow a 0 you must choose: `eos=0`, or `eos=None` where 0 is an
ordinary symbol. With a leading run axis there is one value a run. An undefined value is NaN, with
a `MetricWarning` that says why.
"""

from jaxcomm.metrics.adjusted import ami
from jaxcomm.metrics.agreement import synchronisation
from jaxcomm.metrics.alignment import best_match, context_independence, symbol_context_independence
from jaxcomm.metrics.composition import tre
from jaxcomm.metrics.concatenability import (
    concatenability_listener,
    concatenability_skipped,
    concatenability_speaker,
    order_sensitivity,
)
from jaxcomm.metrics.disentanglement import bosdis, lexicon, posdis
from jaxcomm.metrics.groups import by_context, by_level
from jaxcomm.metrics.influence import causal_influence, speaker_consistency
from jaxcomm.metrics.information import consistency, effectiveness, entropy, nmi
from jaxcomm.metrics.kobrock import kobrock_nmi, kobrock_topsim
from jaxcomm.metrics.phrases import concatenation_share, phrase_book
from jaxcomm.metrics.run_axis import MetricWarning
from jaxcomm.metrics.segmentation import (
    harris_boundaries,
    harris_segments,
    harris_topsim,
    harris_words,
)
from jaxcomm.metrics.summary import Measurement, measure, summarise
from jaxcomm.metrics.topography import Baseline, topsim, topsim_baseline
from jaxcomm.metrics.usage import length, messages_per_concept, novelty, reuse
from jaxcomm.metrics.zipf import Abbreviation, abbreviation

__all__ = [
    "Abbreviation",
    "Baseline",
    "Measurement",
    "MetricWarning",
    "abbreviation",
    "ami",
    "best_match",
    "bosdis",
    "by_context",
    "by_level",
    "causal_influence",
    "concatenability_listener",
    "concatenability_skipped",
    "concatenability_speaker",
    "concatenation_share",
    "consistency",
    "context_independence",
    "effectiveness",
    "entropy",
    "harris_boundaries",
    "harris_segments",
    "harris_topsim",
    "harris_words",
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
    "speaker_consistency",
    "summarise",
    "symbol_context_independence",
    "synchronisation",
    "topsim",
    "topsim_baseline",
    "tre",
]
