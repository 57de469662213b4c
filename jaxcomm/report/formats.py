"""A table as CSV and LaTeX, and a figure as PNG and PDF. Users' text stays text in all of them."""

import csv
import io
import re
import warnings

from matplotlib.figure import Figure

from jaxcomm.report.content import COLOURS, Cell, Table, spans

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[*"}  # at a row's start, either would be read as an option
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\symbol{34}}",
        "\n": " ",
        "−": "$-$",
        "ρ": r"$\rho$",
        "ᴸ": r"\textsuperscript{L}",
        "ˢ": r"\textsuperscript{S}",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")


def as_csv(table: Table) -> bytes:
    """Text is quoted, and gets a leading apostrophe where a spreadsheet would see a formula."""
    inert = table.tidy.astype(object).map(
        lambda value: f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
    )
    return inert.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).encode()


def as_latex(table: Table) -> bytes:
    """A `tabular` for `\\input`, without a float around it."""
    lines = [
        f"% {' '.join(table.caption.split())}",
        r"% Needs \usepackage{booktabs,xcolor}.",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
    ]
    for position, block in enumerate([[table.header], *table.blocks]):
        lines += [r"\midrule"] if position else []
        lines += [" & ".join(map(_latex_cell, row)) + r" \\" for row in block]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode()


def as_images(figure: Figure) -> dict[str, bytes]:
    """PNG and PDF, by suffix. They hold no date, so a figure always gives the same bytes."""
    images = {}
    with warnings.catch_warnings():
        # A letter that the font lacks shows as a box, which needs no warning for each use.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            stream = io.BytesIO()
            figure.savefig(stream, format=suffix, metadata=metadata)
            figure.set_layout_engine(None)  # laying out takes as long as drawing: do it once
            images[suffix] = stream.getvalue()
    return images


def _latex_cell(cell: Cell) -> str:
    pieces = []
    for text, style in spans(cell):
        escaped = _LIGATURE.sub(r"\1{}", text.translate(_LATEX))
        colour = COLOURS.get(style)
        pieces.append(rf"\textcolor[HTML]{{{colour}}}{{{escaped}}}" if colour else escaped)
    return " ".join(pieces)
