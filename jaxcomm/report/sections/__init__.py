"""The sections of a report, in the order of the page.

To add one, write a function that takes the report's sources and yields its sections, and list it
in `BUILDERS`. A section without a figure or a table is left out.
"""

from collections.abc import Callable, Iterable, Sequence

from jaxcomm.report.content import Section
from jaxcomm.report.sections import (
    breakdown,
    comparisons,
    concatenability,
    examples,
    frequency,
    learning,
    overview,
    populations,
    results,
    search,
    structure,
    symbols,
    topsim,
)
from jaxcomm.report.sources import Source

BUILDERS: list[Callable[[Sequence[Source]], Iterable[Section]]] = [
    overview.runs,
    overview.settings,
    results.results,
    comparisons.comparisons,
    search.searches,
    populations.populations,
    populations.generations,
    learning.learning_curves,
    learning.tracked,
    structure.structure,
    topsim.topsim,
    breakdown.by_level_and_context,
    frequency.length_and_frequency,
    results.reuse_and_novelty,
    concatenability.concatenability,
    symbols.symbols_and_attributes,
    examples.example_messages,
]


def build_sections(sources: Sequence[Source]) -> list[Section]:
    sections = (section for build in BUILDERS for section in build(sources))
    return [section for section in sections if section.plots or section.tables]
