"""The sections of a report. One that has nothing to show is left out."""

from collections.abc import Sequence

from jaxcomm.report.content import Section
from jaxcomm.report.sections import breakdown, curves, examples, overview, scores, search, symbols
from jaxcomm.report.sections.specimens import read_specimens
from jaxcomm.report.sources import Source


def build_sections(sources: Sequence[Source]) -> list[Section]:
    seeded = [source for source in sources if not source.is_search]
    names = [source.name for source in seeded]
    groups = breakdown.measure_groups(seeded)
    specimens = [(source, found) for source in sources if (found := read_specimens(source))]
    sections = [
        overview.runs(sources),
        scores.results(seeded),
        *(search.search(source) for source in sources if source.is_search),
        curves.learning_curves(sources),
        breakdown.by_level_and_context(groups, names),
        scores.topsim(seeded),
        scores.reuse_and_novelty(seeded),
        breakdown.length_and_complexity(groups, names),
        scores.concatenability(seeded),
        symbols.symbols_and_attributes(specimens),
        examples.example_messages(specimens),
        overview.settings(sources),
    ]
    return [section for section in sections if section and (section.plots or section.tables)]
