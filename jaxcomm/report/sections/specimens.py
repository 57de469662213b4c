"""The runs whose messages are shown one by one. Symbols mean nothing across runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxcomm.metrics.coding import code_meanings
from jaxcomm.metrics.parts import part_size_of
from jaxcomm.report.conditions import brief_settings, described
from jaxcomm.report.content import number
from jaxcomm.report.sources import RunArrays, Source

CHOICE = (
    "Each run has a language of its own, so symbols cannot be averaged over runs. Two runs are "
    "shown: those with the lowest and the highest Cᴸ on the training split. In a search, they are "
    "chosen among the kept runs. If the game has no Cᴸ, the first run is shown."
)
_LONGEST_SETTINGS = 60


@dataclass(frozen=True, eq=False)
class Specimen:
    """One run's games in some of its splits."""

    run: int
    title: str
    meanings: Int[np.ndarray, "game attribute"]
    messages: Int[np.ndarray, "game position"]
    part_size: int


def all_specimens(sources: Sequence[Source]) -> Iterator[tuple[Source, list[Specimen]]]:
    return ((source, found) for source in sources if (found := read_specimens(source)))


def read_specimens(source: Source, also: Sequence[str] = ()) -> list[Specimen]:
    """The chosen runs' training games, and their games in those of `also` that have the same form.

    There are none if the meanings are real-valued, since those have no values to list.
    """
    kept = source.runs.index[source.runs.kept]
    ranked = source.values("train", "concatenability_listener").reindex(kept).dropna()
    chosen = list(dict.fromkeys([ranked.idxmin(), ranked.idxmax()]) if len(ranked) else kept[:1])
    splits = [dict(source.transcripts(split, chosen)) for split in dict.fromkeys(["train", *also])]
    specimens = []
    for run in chosen:
        alike = [each[run] for each in splits if _form(each[run]) == _form(splits[0][run])]
        meanings, messages = (
            np.concatenate([arrays[name] for arrays in alike]) for name in ("meanings", "messages")
        )
        if code_meanings(meanings).real_valued:
            return []
        title = _name(source, run) + (f", Cᴸ = {number(ranked[run])}" if len(ranked) else "")
        whole = meanings.astype(int).reshape(len(meanings), -1)
        specimens.append(Specimen(run, title, whole, messages, part_size_of(alike[0])))
    return specimens


def _form(arrays: RunArrays) -> tuple:
    return arrays["meanings"].shape[1:], arrays["messages"].shape[1:]


def _name(source: Source, run: int) -> str:
    """A search's run goes by its settings, unless they are too many for a title."""
    settings = described(brief_settings(source).loc[run, source.searched])
    if 0 < len(settings) <= _LONGEST_SETTINGS:
        return f"{settings}, seed {source.runs.seed[run]}"
    return source.run_label(run)
