"""What a report is made of, before it takes the form of HTML, LaTeX, CSV or an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

Style = Literal["plain", "faint", "first", "second", "both"]
COLOURS: dict[Style, str] = {
    "faint": "666666",
    "first": "0062B0",
    "second": "C84B00",
    "both": "9A2BA8",
}


class Span(NamedTuple):
    text: str
    style: Style = "plain"


Cell = str | Sequence[Span]
"""Text, or coloured pieces of text with spaces between them."""


def spans(cell: Cell) -> Sequence[Span]:
    return [Span(cell)] if isinstance(cell, str) else cell


@dataclass(frozen=True, eq=False)
class Table:
    """The same figures twice: `tidy` for programs, and `header` and `blocks` for readers."""

    stem: str
    caption: str
    tidy: pd.DataFrame
    header: Sequence[str]
    blocks: Sequence[Sequence[Sequence[Cell]]]
    """Groups of rows, with a rule between one group and the next."""


@dataclass(frozen=True)
class Plot:
    stem: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str]
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()


def plain_table(stem: str, caption: str, tidy: pd.DataFrame, shown: pd.DataFrame) -> Table:
    """A table whose cells are those of a data frame."""
    rows = [[cell_text(value) for value in row] for row in shown.astype(object).to_numpy()]
    return Table(stem, caption, tidy, [heading(str(name)) for name in shown.columns], [rows])


def cell_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    return number(value) if isinstance(value, float) else str(value)


def p_value(value: float) -> str:
    return "" if np.isnan(value) else "< 0.001" if value < 0.001 else number(value)


def number(value: float) -> str:
    digits = 3 if abs(value) < 10 else 2 if abs(value) < 100 else 0
    return f"{value:z.{digits}f}".replace("-", "−")


_HEADINGS = {
    "nmi": "NMI",
    "ami": "AMI",
    "frequency_length_spearman": "ρ of frequency and length",
    "symbol_context_independence": "context independence of symbols",
    "harris_boundaries": "cuts in a message",
    "harris_words": "distinct words",
    "harris_topsim": "topsim of words",
    "harris_random_topsim": "topsim of random cuts",
    "tre": "TRE",
    "kobrock_nmi": "NMI, as Kobrock et al. measure it",
    "kobrock_topsim": "topsim (Kobrock et al.)",
    "concatenability_listener": "Cᴸ",
    "concatenability_speaker": "Cˢ",
    "corpus_concatenability_listener": "Cᴸ, corpus parts",
    "corpus_concatenability_speaker": "Cˢ, corpus parts",
    "concatenability_skipped": "cases skipped",
    "corpus_concatenability_skipped": "cases skipped, corpus parts",
    "concatenation_share": "exact concatenations",
    "order_sensitivity_listener": "order sensitivity, listener",
    "order_sensitivity_speaker": "order sensitivity, speaker",
}


def heading(name: str) -> str:
    """A metric's or a column's name as a reader sees it."""
    return _HEADINGS.get(name, name.replace("_", " "))
