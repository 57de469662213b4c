"""What the figures share: sizes for a paper, panels, colours, legends and fonts."""

import io
import textwrap
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from numpy.typing import ArrayLike

from jaxcomm.errors import require

Width = Literal["column", "page"] | float | None
"""A figure's width: by name, in inches, or None for a column if it has one panel."""

# In inches. These are the ACL's, and other two-column styles differ by less than a tenth.
WIDTHS = {"column": 3.03, "page": 6.3}
_LEAST_WIDTH, _MOST_WIDTH = 2, 40
FONT_SIZE, SMALL_FONT_SIZE = 8, 7
DOTS_PER_INCH = 300
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#7B3FA0", "#8C6D31", "#8A8A8A"),
)
_MARKERS = "osD^v"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_PANEL_HEIGHT, _LEAST_PANEL_WIDTH = 1.8, 2.0
_LEGEND_LINE, _LEGEND_LETTER, _LEGEND_HANDLE = 0.15, 0.058, 0.55


class PaperFigure(Figure):
    """A Matplotlib figure that saves TrueType fonts, since many publishers refuse Type 3 ones."""

    def savefig(self, *args: Any, **keywords: Any) -> None:
        keywords.setdefault("dpi", DOTS_PER_INCH)
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*args, **keywords)

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=150)
        return stream.getvalue()


def series_style(position: int) -> dict[str, Any]:
    """A colour, and a marker that tells series apart in grey and when the colours run out."""
    marker = (position + position // len(PALETTE)) % len(_MARKERS)
    return {"color": PALETTE[position % len(PALETTE)], "marker": _MARKERS[marker]}


def line_style(position: int) -> dict[str, Any]:
    """The colour of `series_style`, with dashes in place of the marker."""
    return {
        "color": PALETTE[position % len(PALETTE)],
        "linestyle": _DASHES[position % len(_DASHES)],
    }


def inches(width: Width, fits_column: bool) -> float:
    width = ("column" if fits_column else "page") if width is None else width
    require(
        _LEAST_WIDTH <= width <= _MOST_WIDTH if isinstance(width, Real) else width in [*WIDTHS],
        f'width must be "column", "page" or {_LEAST_WIDTH} to {_MOST_WIDTH} inches, not {width!r}',
    )
    return WIDTHS[width] if isinstance(width, str) else float(width)


def blank_figure(width: float, height: float) -> PaperFigure:
    return PaperFigure((width, height), layout=ConstrainedLayoutEngine(wspace=0.04, hspace=0.04))


def panels(
    rows: int, columns: int, width: Width = None, **sharing: Any
) -> tuple[Figure, list[list[Axes]]]:
    figure = blank_figure(inches(width, fits_column=columns == 1), rows * _PANEL_HEIGHT + 0.2)
    grid = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        axes.tick_params(which="both", labelsize=SMALL_FONT_SIZE)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.yaxis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    return figure, grid.tolist()


def flowing_panels(count: int, width: Width = None, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """Panels in as few rows as the width allows."""
    total = inches(width, fits_column=count == 1)
    rows = -(-count // max(1, int(total / _LEAST_PANEL_WIDTH)))
    figure, grid = panels(rows, -(-count // rows), total, **sharing)
    everything = [axes for row in grid for axes in row]
    for axes in everything[count:]:
        axes.remove()
    for axes in everything[:count]:
        axes.tick_params(labelbottom=True)  # a panel may have none below it to show them
    return figure, everything[:count]


def keep_to_range(axes: Axes, values: ArrayLike) -> None:
    """Keep wide intervals from stretching the view past −1, 0 or 1, if no value lies beyond."""
    seen = np.asarray(values, float)
    seen = seen[np.isfinite(seen)]
    if len(seen) and seen.min() >= -1:
        axes.autoscale_view()
        low, high = axes.get_ylim()
        high = min(high, 1.03) if seen.max() <= 1 else high
        axes.set_ylim(max(low, -0.03 * high if seen.min() >= 0 else -1.03), high)


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """A legend below the panels, which grows the figure and leaves the panels their size."""
    width, height = figure.get_size_inches()
    labels = [wrapped(label, int((width - _LEGEND_HANDLE) / _LEGEND_LETTER)) for label in entries]
    widest = max(text_width(line) for label in labels for line in label) + _LEGEND_HANDLE
    rows = -(-len(labels) // max(1, int(width / widest)))
    columns = -(-len(labels) // rows)
    lines = sum(sorted(map(len, labels), reverse=True)[::columns])
    figure.set_size_inches(width, height + lines * _LEGEND_LINE)
    # Matplotlib may drop a label that starts with an underscore, so the texts are set afterwards.
    legend = figure.legend(
        entries.values(),
        ["label"] * len(labels),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=SMALL_FONT_SIZE,
        handlelength=2.5,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text("\n".join(label))


def text_width(line: str) -> float:
    """In inches, at the size of legends and ticks."""
    font = Text(fontsize=SMALL_FONT_SIZE).get_fontproperties()
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def wrapped(label: str, letters: int) -> list[str]:
    """Lines that break between settings where they can, and not inside `name = value`."""
    lines = textwrap.wrap(label.replace(" = ", "\0=\0"), letters, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def finished(figure: Figure) -> Figure:
    """Give labels and titles a paper's size, and keep text from being read as mathematics."""
    for axes in figure.axes:
        for label in (axes.title, axes.xaxis.label, axes.yaxis.label):
            label.set_fontsize(FONT_SIZE)
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure
