"""How the language is built: what its symbols stand for, its words, and its lengths."""

from collections.abc import Iterator, Sequence

from jaxcomm.report.conditions import Condition, folders_of_seeds, stored_values
from jaxcomm.report.content import Section, Table
from jaxcomm.report.means import p_values_table
from jaxcomm.report.sections.results import by_split
from jaxcomm.report.sources import Source

# By the table's name: its caption, and its metrics. A folder may store only some of them.
_TABLES = {
    "structure": (
        "How well messages line up with meanings. Context independence is 1 if each meaning has "
        "one message of its own. For single symbols, a perfect language of n attributes "
        "scores only 1/n². Best match is 1 if each symbol stands for one attribute value.",
        ["context_independence", "symbol_context_independence", "best_match"],
    ),
    "segmentation": (
        "Harris segmentation cuts a message where the next symbol becomes hard to predict. These "
        "are the cuts in a message, and the number of distinct words between the cuts.",
        ["harris_boundaries", "harris_words"],
    ),
}


def structure(sources: Sequence[Source]) -> Iterator[Section]:
    conditions, tables = folders_of_seeds(sources), []
    for stem, (caption, metrics) in _TABLES.items():
        if (values := stored_values(conditions, metrics)).value.count():
            tables += by_split(stem, caption, values)
    yield Section("Structure", [], tables=[*tables, *_abbreviation(conditions)])


def _abbreviation(conditions: Sequence[Condition]) -> list[Table]:
    values = stored_values(conditions, ["abbreviation_p_value"])
    caption = (
        "Zipf's law of abbreviation, tested for each seed. A small p means that the messages that "
        "are sent most often are shorter than chance would make them."
    )
    return [p_values_table("abbreviation", caption, values)] if values.value.count() else []
