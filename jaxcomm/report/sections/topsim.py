"""Topsim on the training and the test games."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jaxcomm.metrics.coding import code_meanings
from jaxcomm.report.conditions import Condition, folders_of_seeds, stored_values
from jaxcomm.report.content import Plot, Section
from jaxcomm.report.means import DOTS, means_figure, means_table
from jaxcomm.report.sources import Source

_SPLITS = ("train", "test")


def topsim(sources: Sequence[Source]) -> Iterator[Section]:
    conditions = folders_of_seeds(sources)
    values = stored_values(conditions, ["topsim", "kobrock_topsim"], _SPLITS)
    if values.empty:
        return
    caption = "Topsim on the training and test splits."
    figure = means_figure(values, conditions, "split", one_scale=True)
    yield Section(
        "Topsim, train against test",
        list(_notes([each for each in conditions if len(each.measured)], values)),
        [Plot("topsim", f"{caption} {DOTS}", figure)],
        [means_table("topsim", caption, values, ["metric", "name"], "split")],
    )


def _notes(conditions: Sequence[Condition], values: pd.DataFrame) -> Iterator[str]:
    distances = pd.Series(
        {each.name: str(each.source.game["meaning_distance"]) for each in conditions}
    )
    used = "; ".join(
        f"{str(distance).capitalize()} for {', '.join(names)}"
        for distance, names in distances.groupby(distances).groups.items()
    )
    yield (
        "Topsim is the rank correlation between the distances of meanings and the edit distances "
        f"of their messages. It is undefined if either never varies. "
        f"The meaning distance is {used}."
    )
    if by_kobrock := set(values.name[values.metric == "kobrock_topsim"]):
        yield (
            "Kobrock et al. measure topsim on the first 1,000 games, with the targets that were "
            "drawn for them, and do not cut messages at EOS. Only the values by their protocol "
            "can be compared with their published ones."
        )
    for each in conditions:
        for split in (split for split in _SPLITS if _equally_far_apart(each.source, split)):
            yield (
                f"{each.name}: the {split} split holds only level-1 meanings, with one game each. "
                "All such meanings are the same Hausdorff distance apart, so topsim is undefined."
            ) + (
                " Values near zero by Kobrock et al.'s protocol, like those in their Figure 4, "
                "come from which targets happened to be drawn, and say nothing about the language."
                if each.name in by_kobrock
                else ""
            )
    flags = stored_values(conditions, ["topsim_sampled"], _SPLITS)
    if len(sampled := flags[flags.value == 1].drop_duplicates(["name", "split"])):
        listed = ", ".join(sampled.name + " (" + sampled.split + ")")
        yield f"Topsim is estimated from a sample for {listed}."


def _equally_far_apart(source: Source, split: str) -> bool:
    """Whether topsim is undefined because each game has another meaning of one attribute."""
    if split not in source.unrepeated or source.values(split, "topsim").count():
        return False
    return source.game["meaning_distance"] == "hausdorff" and all(
        (code_meanings(arrays["meanings"]).levels == 1).all()
        for _, arrays in source.transcripts(split)
    )
