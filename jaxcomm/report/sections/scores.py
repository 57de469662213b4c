"""The sections that compare the values in each folder's summary.csv."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from jaxcomm.report.comparison import comparison_plot, comparison_table
from jaxcomm.report.content import Section, Table
from jaxcomm.report.sources import Source

CONCATENABILITY = (
    "Concatenability asks whether the messages for a meaning's two parts, joined in the better "
    "order, do the work of the message for the whole. Cᴸ is the fall in the listener's loss, and "
    "Cˢ the rise in the speaker's log-probability, both in nats: higher is more concatenable. "
    "The speaker re-encodes the parts, except that corpus parts are drawn from training messages."
)
_TO_GENERIC = (
    "{names}: the test split holds only level-1 concepts, with one game each. All such concepts "
    "are the same Hausdorff distance apart, so test topsim is undefined. Values near zero under "
    "Kobrock's protocol, like those in Figure 4 of Kobrock et al., come from which targets "
    "happened to be drawn, and say nothing about the language."
)
_BY_SPLIT = ["split", "name"]


def results(sources: Sequence[Source]) -> Section:
    text = (
        "Here and below, a value is the mean over seeds, and the brackets hold its 95% t "
        "interval. In figures, faint dots are single seeds. Messages are greedy and cut at EOS."
    )
    bias = (
        "NMI, effectiveness and consistency run high where each meaning has few games, so compare "
        "them only between groups of a similar size. With one game for each meaning, consistency "
        "is 1 in any language, and so is NMI if no message repeats."
    )
    performance = _values(sources, ["accuracy", "loss", "length", "nmi"])
    language = _values(sources, ["entropy", "effectiveness", "consistency", "posdis", "bosdis"])
    tables = [
        *_table("results", "Play on each split.", performance),
        *_table("language", "The language on each split. Entropy is in bits.", language),
    ]
    return Section("Results", [text, bias], tables=tables)


def topsim(sources: Sequence[Source]) -> Section | None:
    values = _values(sources, ["topsim", "kobrock_topsim"], ["train", "test"])
    if values.empty:
        return None
    caption = "Topsim on the training and test splits."
    plot = comparison_plot("topsim", caption, values, [s.name for s in sources], "split")
    table = comparison_table("topsim", caption, values, ["metric", "name"], "split")
    measured = [source for source in sources if len(source.summary)]
    return Section("Topsim, train against test", list(_topsim_notes(measured)), [plot], [table])


def reuse_and_novelty(sources: Sequence[Source]) -> Section | None:
    splits = set(_values(sources, ["reuse"]).split)
    if not splits:
        return None
    text = (
        "Reuse is the share of a split's distinct messages that also occur in training or "
        "validation, and novelty is the rest."
    )
    shares, counts = ["reuse", "novelty"], ["distinct_messages", "messages_per_concept"]
    caption, names = "Reuse and novelty on held-out splits.", [source.name for source in sources]
    plot = comparison_plot("reuse", caption, _values(sources, shares), names, "split")
    tables = _table("reuse", caption, _values(sources, shares + counts, splits))
    return Section("Reuse and novelty", [text], [plot], tables)


def concatenability(sources: Sequence[Source]) -> Section | None:
    kinds = ["concatenability_listener", "concatenability_speaker", "concatenability_skipped"]
    # A split without two-part meanings has no score and skips nothing.
    found = _values(sources, kinds).dropna()
    found = found[(found.metric != "concatenability_skipped") | (found.value > 0)]
    rated = found[["name", "split"]].drop_duplicates()
    if rated.empty:
        return None

    def table(stem: str, caption: str, metrics: list[str]) -> list[Table]:
        return _table(stem, caption, _values(sources, metrics).merge(rated))

    text = (
        "Read it beside message length: messages that always fill the channel join to lengths "
        "never seen in training. A case with an empty or unseen part is skipped."
    )
    order = ["order_sensitivity_listener", "order_sensitivity_speaker"]
    tables = [
        *table("concatenability", "With re-encoded parts.", [*kinds, "length"]),
        *table("concatenability-corpus", "With corpus parts.", [f"corpus_{k}" for k in kinds]),
        *table(
            "concatenation-order",
            "How much the parts' order matters, in nats, and the share of two-part meanings whose "
            "usual message is exactly their parts' joined.",
            [*order, "concatenation_share"],
        ),
    ]
    return Section("Concatenability", [CONCATENABILITY, text], tables=tables)


def _values(
    sources: Sequence[Source], metrics: Sequence[str], splits: Collection[str] | None = None
) -> pd.DataFrame:
    parts = [
        source.summary[source.summary.metric == metric].assign(name=source.name)
        for metric in metrics
        for source in sources
        if len(source.summary)
    ]
    values = pd.concat(parts or [pd.DataFrame(columns=["name", "split", "metric", "value"])])
    return values if splits is None else values[values.split.isin(splits)]


def _table(stem: str, caption: str, values: pd.DataFrame) -> list[Table]:
    return [comparison_table(stem, caption, values, _BY_SPLIT, "metric")] if len(values) else []


def _topsim_notes(sources: Sequence[Source]) -> Iterator[str]:
    distances = pd.Series({source.name: source.game["meaning_distance"] for source in sources})
    used = "; ".join(
        f"{str(distance).capitalize()} for {', '.join(names)}"
        for distance, names in distances.groupby(distances).groups.items()
    )
    yield (
        "Topsim is the rank correlation of meaning distance and edit distance, and is undefined "
        f"where either never varies. The meaning distance is {used}."
    )
    if len(_values(sources, ["kobrock_topsim"])):
        yield (
            "Kobrock's protocol takes the first 1,000 games, their drawn targets, and messages "
            "that are not cut at EOS. Only its values compare with the published ones."
        )
    if generic := [
        source.name
        for source in sources
        if source.game["name"] == "concept" and source.game["settings"]["split"] == "to_generic"
    ]:
        yield _TO_GENERIC.format(names=", ".join(generic))
    flags = _values(sources, ["topsim_sampled"], ["train", "test"])
    sampled = flags[flags.value == 1].drop_duplicates(["name", "split"])
    if len(sampled):
        listed = ", ".join(sampled.name + " (" + sampled.split + ")")
        yield f"Topsim is estimated from a sample for {listed}."
