"""The sections that are plain means of the values in each folder's summary.csv."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jaxcomm.report.conditions import folders_of_seeds, stored_values
from jaxcomm.report.content import Plot, Section, Table
from jaxcomm.report.means import DOTS, means_figure, means_table
from jaxcomm.report.sources import Source

_PLAY = ["accuracy", "loss", "length", "weighted_accuracy", "weighted_length", "nmi", "ami"]
_LANGUAGE = ["entropy", "effectiveness", "consistency", "posdis", "bosdis"]


def results(sources: Sequence[Source]) -> Iterator[Section]:
    conditions = folders_of_seeds(sources)
    play, language = (stored_values(conditions, names) for names in (_PLAY, _LANGUAGE))
    if play.empty:
        return
    text = [
        "Here and below, a value is the mean over seeds, and the brackets hold its 95% t interval. "
        "The speaker always sends its most likely symbols, and a message is cut at its EOS.",
        "NMI, effectiveness and consistency run high when each meaning has only a few games, even "
        "for random messages. AMI is NMI corrected for that, so random messages get about 0. "
        "It is shown for the folders that store it.",
        *_unrepeated([condition.source for condition in conditions]),
    ]
    figure = means_figure(play[play.metric.isin(["accuracy", "length"])], conditions, "split")
    tables = [
        *by_split("results", "Play on each split.", play),
        *by_split("language", "The language on each split. Entropy is in bits.", language),
    ]
    yield Section("Results", text, [Plot("results", f"Play on each split. {DOTS}", figure)], tables)


def reuse_and_novelty(sources: Sequence[Source]) -> Iterator[Section]:
    conditions = folders_of_seeds(sources)
    shares, counts = ["reuse", "novelty"], ["distinct_messages", "messages_per_concept"]
    if (values := stored_values(conditions, shares)).empty:
        return
    text = (
        "Reuse is the share of a split's distinct messages that also occur in training or "
        "validation. Novelty is the share that do not."
    )
    caption = "Reuse and novelty on held-out splits."
    figure = means_figure(values, conditions, "split", one_scale=True)
    tables = by_split("reuse", caption, stored_values(conditions, shares + counts, {*values.split}))
    yield Section("Reuse and novelty", [text], [Plot("reuse", f"{caption} {DOTS}", figure)], tables)


def by_split(stem: str, caption: str, values: pd.DataFrame) -> list[Table]:
    """A table with a column for each metric, unless there are no values."""
    return [means_table(stem, caption, values, ["split", "name"], "metric")] if len(values) else []


def _unrepeated(sources: Sequence[Source]) -> Iterator[str]:
    if places := [
        f"{each.name} ({', '.join(each.unrepeated)})" for each in sources if each.unrepeated
    ]:
        yield (
            f"No meaning occurs twice in these splits: {'; '.join(places)}. There, NMI, AMI, "
            "effectiveness and consistency would only say how many messages differ, and would not "
            "change if the messages were shuffled. They are left undefined."
        )
