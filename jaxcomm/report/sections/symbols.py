"""Which symbols go with which values of which attributes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from jaxcomm import metrics
from jaxcomm.metrics.coding import UNSPECIFIED, code_messages
from jaxcomm.metrics.information import any_repeat
from jaxcomm.report.content import Plot, Section, Table, cell_text
from jaxcomm.report.figures import (
    FONT_SIZE,
    SMALL_FONT_SIZE,
    WIDTHS,
    blank_figure,
    finished,
    wrapped,
)
from jaxcomm.report.sections.specimens import CHOICE, Specimen, all_specimens
from jaxcomm.report.sources import Source

MOST_SYMBOLS = 40
_MOST_VALUE_TICKS, _MOST_ATTRIBUTE_TICKS = 48, 18
_MOST_VALUES_IN_A_COLUMN = 16


def symbols_and_attributes(sources: Sequence[Source]) -> Iterator[Section]:
    text = (
        "The colour is the share of the training games with that value whose message holds the "
        "symbol. A dot marks the lexicon: the symbol whose presence has the highest NMI with the "
        "value. "
        f"At most the {MOST_SYMBOLS} most used symbols are drawn."
    )
    plots, tables = [], []
    for source, specimens in all_specimens(sources):
        # As with whole meanings, a value that occurs only once has no NMI worth the name.
        own = [each for each in specimens if any(map(any_repeat, each.meanings.T))]
        shares = {each: found for each in own if (found := symbol_shares(each)).size}
        lexicons = {each: metrics.lexicon(each.meanings, each.messages, eos=0) for each in shares}
        if shares:
            plots.append(_heat_maps(source, shares, lexicons))
            tables.append(_lexicon(source, lexicons))
    yield Section("Symbols and attributes", [CHOICE, text], plots, tables)


def symbol_shares(specimen: Specimen) -> pd.DataFrame:
    """P(the message holds the symbol | attribute = value), by symbol and (attribute, value)."""
    said = code_messages(specimen.messages, eos=0)
    holds = np.zeros((len(said.symbols) + 1, len(said)), bool)
    holds[said.codes, np.arange(len(said))[:, None]] = True
    uses = pd.Series(holds[1:].sum(axis=1))
    drawn = uses[uses > 0].nlargest(MOST_SYMBOLS).sort_index().index
    games = pd.DataFrame(holds[1:][drawn].T, columns=[said.symbols[code] for code in drawn])
    shares = {
        attribute: games.groupby(values).mean().drop(UNSPECIFIED, errors="ignore")
        for attribute, values in enumerate(specimen.meanings.T)
    }
    return pd.concat(shares, names=["attribute", "value"]).T


def _heat_maps(
    source: Source, shares: dict[Specimen, pd.DataFrame], lexicons: dict[Specimen, pd.DataFrame]
) -> Plot:
    heights = [0.11 * len(each) + 0.3 for each in shares.values()]
    narrow = max(each.shape[1] for each in shares.values()) <= _MOST_VALUES_IN_A_COLUMN
    figure = blank_figure(
        WIDTHS["column" if narrow else "page"], sum(heights) + 0.8 * len(heights) + 0.5
    )
    column = figure.subplots(len(shares), squeeze=False, height_ratios=heights)[:, 0]
    for axes, specimen in zip(column, shares, strict=True):
        image = _heat_map(axes, shares[specimen], lexicons[specimen])
        axes.set_title("\n".join(wrapped(specimen.title, 42 if narrow else 100)))
    bar = figure.colorbar(
        image, ax=column, label="share of games", location="bottom", aspect=40, pad=0.02
    )
    bar.ax.tick_params(labelsize=SMALL_FONT_SIZE)
    return Plot(f"symbols-{source.stem}", f"{source.name}: symbols by value.", finished(figure))


def _heat_map(axes: Axes, shares: pd.DataFrame, lexicon: pd.DataFrame) -> AxesImage:
    image = axes.imshow(
        shares, cmap="Blues", norm=Normalize(0, 1), aspect="auto", interpolation="nearest"
    )
    columns = shares.columns.get_indexer(pd.MultiIndex.from_frame(lexicon[["attribute", "value"]]))
    rows = shares.index.get_indexer(lexicon.symbol)
    size = 8 if shares.shape[1] <= _MOST_VALUE_TICKS else 4
    axes.scatter(columns[rows >= 0], rows[rows >= 0], s=size, color="#E69F00", linewidths=0)
    axes.set_yticks(range(len(shares)), shares.index)
    axes.set_ylabel("symbol")

    attributes, starts, counts = np.unique(
        shares.columns.get_level_values("attribute"), return_index=True, return_counts=True
    )
    axes.vlines(starts[1:] - 0.5, -0.5, len(shares) - 0.5, color="0.4", linewidth=0.6)
    by_value = shares.shape[1] <= _MOST_VALUE_TICKS
    values: Sequence = shares.columns.get_level_values("value") if by_value else []
    axes.set_xticks(range(len(values)), values)
    every = -(-len(attributes) // _MOST_ATTRIBUTE_TICKS)
    centres = starts + (counts - 1) / 2
    axes.xaxis.remove_overlapping_locs = False
    axes.set_xticks(centres[::every], attributes[::every], minor=True)
    axes.tick_params(labelsize=SMALL_FONT_SIZE - 1, length=2)
    axes.tick_params(
        axis="x", which="minor", length=0, pad=14 if by_value else 4, labelsize=FONT_SIZE
    )
    axes.set_xlabel(
        "values, grouped by attribute" if by_value else "attribute, with its values in order"
    )
    return image


def _lexicon(source: Source, lexicons: dict[Specimen, pd.DataFrame]) -> Table:
    by_run = {
        each.run: table.astype({"symbol": "Int64"}).set_index(["attribute", "value"])
        for each, table in lexicons.items()
    }
    tidy = pd.concat(by_run, names=["run"]).reset_index()
    tidy.insert(0, "name", source.name)
    tidy.insert(2, "seed", source.runs.seed[tidy.run].to_numpy())
    wide = pd.concat(by_run, axis=1).sort_index().reset_index()
    titles = [f"{source.run_label(run)}: {what}" for run in by_run for what in ("symbol", "NMI")]
    rows = [[cell_text(value) for value in row] for row in wide.astype(object).to_numpy()]
    caption = f"{source.name}: the lexicon."
    return Table(f"lexicon-{source.stem}", caption, tidy, ["attribute", "value", *titles], [rows])
