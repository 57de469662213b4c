"""Whether the messages for a meaning's parts can be joined into a message for the whole."""

from collections.abc import Iterator, Sequence

from jaxcomm.report.conditions import folders_of_seeds, stored_values
from jaxcomm.report.content import Section, Table
from jaxcomm.report.sections.results import by_split
from jaxcomm.report.sources import Source

CONCATENABILITY = (
    "Concatenability asks whether the messages for a meaning's two parts, joined in the better "
    "order, work as well as the message for the whole. Cᴸ is how much the joined message lowers "
    "the listener's loss, and Cˢ how much it raises the speaker's log-probability. Both are in "
    "nats, and higher is more concatenable. The speaker is asked for the parts' messages "
    "(re-encoded parts), or they are drawn from its training messages (corpus parts)."
)


def concatenability(sources: Sequence[Source]) -> Iterator[Section]:
    conditions = folders_of_seeds(sources)
    kinds = ["concatenability_listener", "concatenability_speaker", "concatenability_skipped"]
    # A split without two-part meanings has no value and skips nothing.
    found = stored_values(conditions, kinds).dropna()
    found = found[(found.metric != "concatenability_skipped") | (found.value > 0)]
    rated = found[["name", "split"]].drop_duplicates()
    if rated.empty:
        return

    def table(stem: str, caption: str, metrics: list[str]) -> list[Table]:
        return by_split(stem, caption, stored_values(conditions, metrics).merge(rated))

    text = (
        "Read these values beside the message length. If messages always fill the channel, two "
        "of them join to a length that never occurred in training. A case is skipped if a part's "
        "message is empty or was never seen."
    )
    order = ["order_sensitivity_listener", "order_sensitivity_speaker"]
    tables = [
        *table("concatenability", "With re-encoded parts.", [*kinds, "length"]),
        *table("concatenability-corpus", "With corpus parts.", [f"corpus_{k}" for k in kinds]),
        *table(
            "concatenation-order",
            "How much the parts' order matters, in nats, and the share of two-part meanings whose "
            "usual message is exactly their parts' messages joined.",
            [*order, "concatenation_share"],
        ),
    ]
    yield Section("Concatenability", [CONCATENABILITY, text], tables=tables)
