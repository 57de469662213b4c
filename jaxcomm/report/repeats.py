"""Withholding NMI and its kin where no meaning repeats.

If every game has a meaning of its own, these metrics only say how many messages differ: shuffling
the messages would not change them. The check reads the transcripts, and so holds for any folder.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Shaped

from jaxcomm.metrics.coding import Meanings, code_meanings
from jaxcomm.metrics.information import NEED_REPEATS
from jaxcomm.metrics.parts import levels_of, part_size_of
from jaxcomm.report.sources import RunArrays, Source


def groups_of(
    arrays: RunArrays, meanings: Meanings
) -> Iterator[tuple[str, object, Shaped[np.ndarray, " member"]]]:
    """The kind, the label and the games of each level and each context."""
    kinds = {"context": arrays["context"]} if "context" in arrays else {}
    if not meanings.real_valued:
        kinds["level"] = levels_of(meanings.codes, part_size_of(arrays))
    for kind, labels in kinds.items():
        group, distinct = pd.factorize(labels)
        for index, label in enumerate(distinct.tolist()):
            yield kind, label, np.flatnonzero(group == index)


def without_unrepeated(source: Source) -> Source:
    """The same source, with NaN for each stored value that needs a repeat and had none."""
    withheld = {
        (run, split, metric + suffix)
        for split in source.splits
        for run, arrays in source.transcripts(split)
        for suffix in _unrepeated(arrays)
        for metric in NEED_REPEATS
    }

    def masked(table: pd.DataFrame, splits: pd.Series | list[str]) -> pd.DataFrame:
        keys = zip(table.run, splits, table.metric, strict=True)
        return table.assign(value=table.value.mask(np.array([k in withheld for k in keys], bool)))

    whole = {split for _, split, metric in withheld if metric == "nmi"}
    return replace(
        source,
        summary=masked(source.summary, source.summary.split),
        tracked=masked(source.tracked, ["validation"] * len(source.tracked)),
        unrepeated=[split for split in source.splits if split in whole],
    )


def _unrepeated(arrays: RunArrays) -> Iterator[str]:
    """For each set of games without a repeat, what a metric's name has added to it there."""
    meanings = code_meanings(arrays["meanings"])
    if not meanings.any_repeat:
        yield ""
    for kind, label, games in groups_of(arrays, meanings):
        if not meanings[games].any_repeat:
            yield f"_{kind}_{label}"
