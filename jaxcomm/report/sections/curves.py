"""Learning curves, a line for each run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxcomm.report.content import Plot, Section
from jaxcomm.report.figures import PALETTE, add_legend, finished_plot, panels
from jaxcomm.report.sources import Source

_MEASURES = ("loss", "accuracy", "length")
_LINES = {
    "train": {"linewidth": 0.7, "alpha": 0.35},
    "validation": {"linewidth": 1.2, "alpha": 0.9},
}
_MOST_VECTOR_POINTS = 100_000


def learning_curves(sources: Sequence[Source]) -> Section:
    text = "Strong lines are validation. Faint lines are training, where symbols are noisy."
    plots = [_curves(source) for source in sources if len(source.history)]
    return Section("Learning curves", [text], plots)


def _curves(source: Source) -> Plot:
    figure, (row,) = panels(1, len(_MEASURES))
    runs = sorted(source.history.run.unique())
    few = len(runs) <= len(PALETTE)
    colours = {run: PALETTE[position if few else 0] for position, run in enumerate(runs)}
    dense = len(source.history) > _MOST_VECTOR_POINTS  # would make the PDF slow to open
    for split, rows in source.history.groupby("split"):
        members = rows.groupby("run").indices
        shades = [colours[run] if few or split == "validation" else "0.6" for run in members]
        for axes, measure in zip(row, _MEASURES, strict=True):
            points = rows[["epoch", measure]].to_numpy(float)
            lines = [points[each] for each in members.values()]
            style = _LINES[split] | ({} if few else {"alpha": _LINES[split]["alpha"] / 3})
            axes.add_collection(LineCollection(lines, colors=shades, rasterized=dense, **style))
            x, y = np.array([line[-1] for line in lines]).T
            axes.scatter(x, y, s=12, c=shades, alpha=style["alpha"], linewidths=0, zorder=3)
    for axes, measure in zip(row, _MEASURES, strict=True):
        axes.autoscale_view()
        axes.set(xlabel="epoch", ylabel=measure)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.xaxis.set_major_locator(
            MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    if few:
        add_legend(
            figure, {source.run_label(run): Line2D([], [], color=colours[run]) for run in runs}
        )
    each = "run" if source.is_search else "seed"
    return finished_plot(f"curves-{source.stem}", f"{source.name}, a line for each {each}.", figure)
