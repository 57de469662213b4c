"""What the figures share: panels, colours, legends, and text that is never read as mathematics."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from jaxcomm.report.content import Plot

PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#7B3FA0", "#8C6D31", "#8A8A8A"),
)
_MARKERS = "osD^v"
_PANEL_WIDTH, _PANEL_HEIGHT = 3.0, 2.4
_LEAST_WIDTH, MOST_WIDTH = 5.0, 12.0
_LEGEND_LINE, _LEGEND_LETTER = 0.22, 0.08


def series_style(position: int) -> dict[str, Any]:
    """A colour, and a marker that tells series apart in grey and when the colours run out."""
    marker = (position + position // len(PALETTE)) % len(_MARKERS)
    return {"color": PALETTE[position % len(PALETTE)], "marker": _MARKERS[marker]}


def panels(rows: int, columns: int, **sharing: Any) -> tuple[Figure, Sequence[Sequence[Axes]]]:
    size = (min(max(columns * _PANEL_WIDTH, _LEAST_WIDTH), MOST_WIDTH), rows * _PANEL_HEIGHT + 0.2)
    figure = Figure(size, layout=ConstrainedLayoutEngine(wspace=0.05, hspace=0.05))
    grid = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, grid.tolist()


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """A legend below the panels, which grows the figure and leaves the panels their size."""
    width, height = figure.get_size_inches()
    labels = [textwrap.wrap(label, 48) for label in entries]
    widest = max(len(line) for label in labels for line in label) * _LEGEND_LETTER + 0.6
    columns = max(1, min(len(labels), int(width / widest)))
    lines = sum(sorted(map(len, labels), reverse=True)[::columns])
    figure.set_size_inches(width, height + lines * _LEGEND_LINE)
    # Matplotlib may drop a label that starts with an underscore, so the texts are set afterwards.
    legend = figure.legend(
        entries.values(),
        ["label"] * len(labels),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=9,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text("\n".join(label))


def finished_plot(stem: str, caption: str, figure: Figure) -> Plot:
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return Plot(stem, caption, figure)
