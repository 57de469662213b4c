"""The runs whose messages are shown one by one. Symbols mean nothing across runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxcomm.metrics.parts import part_size_of
from jaxcomm.report.content import number
from jaxcomm.report.sources import Source, read_transcript
from jaxcomm.store.folder import RunFolder

CHOICE = (
    "Each run has a language of its own. Shown are the seeds, or a search's kept runs, with the "
    "lowest and the highest Cᴸ on the training split. Where there is no Cᴸ, it is the first."
)


@dataclass(frozen=True, eq=False)
class Specimen:
    """One run's games in some of its splits."""

    run: int
    title: str
    meanings: Int[np.ndarray, "game attribute"]
    messages: Int[np.ndarray, "game position"]
    part_size: int


Specimens = Sequence[tuple[Source, Sequence[Specimen]]]


def read_specimens(source: Source, splits: Sequence[str] = ("train",)) -> list[Specimen]:
    kept = source.runs.index[source.runs.kept]
    scores = source.scores("train", "concatenability_listener").reindex(kept).dropna()
    chosen = list(dict.fromkeys([scores.idxmin(), scores.idxmax()]) if len(scores) else kept[:1])
    specimens = {}
    for folder, members in source.runs.loc[chosen].groupby("folder", sort=False):
        assert isinstance(folder, RunFolder)
        transcripts = [read_transcript(folder, split) for split in splits]
        for run, index in members["index"].items():
            title = source.run_label(run) + (f", Cᴸ = {number(scores[run])}" if len(scores) else "")
            meanings, messages = (
                np.concatenate([transcript[name][index] for transcript in transcripts])
                for name in ("meanings", "messages")
            )
            size = part_size_of(transcripts[0])
            specimens[run] = Specimen(run, title, meanings, messages, size)
    return [specimens[run] for run in chosen]
