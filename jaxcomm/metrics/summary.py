"""Every metric that applies to a set of arrays, in one call."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.metrics import concatenability
from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, code_messages
from jaxcomm.metrics.distances import Distance
from jaxcomm.metrics.groups import grouped
from jaxcomm.metrics.information import nmi_of
from jaxcomm.metrics.kobrock import NO_EOS, kobrock_topsim_of
from jaxcomm.metrics.language import Language
from jaxcomm.metrics.named import METRICS
from jaxcomm.metrics.parts import part_size_of
from jaxcomm.metrics.run_axis import Data, PerRun, attempt, same_games, uncoded_runs
from jaxcomm.metrics.topography import EXACT_ROWS, TopsimSettings, chance_of
from jaxcomm.metrics.usage import novelty_of, reuse_of, with_seen

Arrays = Mapping[str, Data]
Entry = tuple[str, float, str | None]
"""A metric's name, its value, and a note on it."""

SEEN_SPLITS = ("train", "validation")
SUMMARY_EXACT_ROWS = 10_000  # under a second, since every training job ends with it

# The arrays that are read besides messages and meanings, and their axes within one run.
OPTIONAL_ARRAYS = {
    "loss": 1,
    "accuracy": 1,
    "context": 1,
    "uncut_messages": 2,
    "targets": 3,
    **{
        f"{prefix}concat_{field}": axes
        for prefix in concatenability.PREFIXES.values()
        for field, axes in (("game", 1), ("loss", 2), ("log_prob", 2))
    },
}


@dataclass(frozen=True)
class Measurement:
    """Values by metric name, and a note for each that is undefined or a sample."""

    values: dict[str, PerRun]
    notes: tuple[str, ...]


def measure(
    transcript: Arrays,
    *,
    seen: Sequence[Data] = (),
    eos: Eos = UNSTATED,
    distance: Distance | None = None,
    normalise: bool = False,
    exact_rows: int | None = EXACT_ROWS,
    permutations: int = 0,
    seed: int = 0,
    part_size: int | None = None,
) -> Measurement:
    """Every metric that the arrays allow. Notes take the place of warnings.

    Only `messages` is required. `seen` holds the messages that reuse and novelty compare with.
    With `permutations`, topsim gets its baseline. Levels and concatenation count parts of
    `part_size` attributes: by default one, or an entity's in the reconstruction game.
    """
    settings = TopsimSettings(distance, normalise, exact_rows, seed)
    runs = uncoded_runs(transcript["messages"])
    shares = {
        name: runs.spread(transcript[name], name, axes)
        for name, axes in ({"meanings": 2} | OPTIONAL_ARRAYS).items()
        if name in transcript
    }
    size = part_size_of(transcript) if part_size is None else part_size
    known = with_seen(runs, seen, eos) if seen else None

    def entries(run: int, case: tuple) -> Iterator[Entry]:
        arrays = {name: share[run] for name, share in shares.items()} | {"messages": case[0]}
        language = Language(arrays, eos, settings, size)
        for name, metric in METRICS.items():
            if metric.needs in arrays and metric.applies(language):
                _, value, note = _entry(name, metric.compute, language)
                yield name, value, note or metric.caveat(language)
                if name == "topsim":
                    yield from _beside_topsim(language, permutations)
        if "meanings" in arrays:
            yield from _by_level_and_context(language)
            yield from _kobrock(language.meanings, arrays)
        if known:
            yield _entry("reuse", reuse_of, language.messages, known[run])
            yield _entry("novelty", novelty_of, language.messages, known[run])
        yield from _concatenations(arrays)

    results = [list(entries(run, case)) for run, case in enumerate(runs.cases)]
    values = pd.DataFrame([{name: value for name, value, _ in result} for result in results])
    noted: dict[str, list[int]] = {}
    for run, result in enumerate(results):
        for note in filter(None, (note for _, _, note in result)):
            noted.setdefault(note, []).append(run)
    return Measurement(
        {str(name): runs.gather(column.tolist()) for name, column in values.items()},
        tuple(runs.locate(note, *where) for note, where in noted.items()),
    )


def summarise(
    transcripts: Mapping[str, Arrays], *, eos: Eos = UNSTATED, distance: Distance | None = None
) -> pd.DataFrame:
    """`run, split, metric, value` for every split, without warnings: NaN means undefined.

    `topsim_sampled` is 1 where topsim is a sample, which it is past 10,000 distinct rows.
    """
    rows = []
    for split, transcript in transcripts.items():
        seen = [transcripts[name]["messages"] for name in seen_before(split, transcripts)]
        measurement = measure(
            transcript, seen=seen, eos=eos, distance=distance, exact_rows=SUMMARY_EXACT_ROWS
        )
        for metric, values in measurement.values.items():
            rows += [(run, split, metric, value) for run, value in enumerate(np.atleast_1d(values))]
    table = pd.DataFrame(rows, columns=["run", "split", "metric", "value"])
    return table.sort_values("run", kind="stable", ignore_index=True)


def seen_before(split: str, splits: Container[str]) -> list[str]:
    """The splits whose messages count as known when this one is measured."""
    return [] if split in SEEN_SPLITS else [name for name in SEEN_SPLITS if name in splits]


def _entry(name: str, metric: Callable[..., float], *inputs: Any) -> Entry:
    return name, *attempt(name, metric, *inputs)


def _beside_topsim(language: Language, permutations: int) -> Iterator[Entry]:
    yield "topsim_sampled", float(language.topsim.sampled), None
    if permutations:
        chance = chance_of(*language.paired, language.settings, language.topsim.value, permutations)
        for name, value in zip(("chance", "chance_deviation", "p_value"), chance, strict=True):
            yield f"topsim_{name}", value, None


def _by_level_and_context(language: Language) -> Iterator[Entry]:
    for kind, labels in (("level", language.levels), ("context", language.arrays.get("context"))):
        groups = [] if labels is None else list(grouped(*language.paired, labels))
        for label, meant, said in groups if len(groups) > 1 else []:
            yield _entry(f"nmi_{kind}_{label}", nmi_of, meant, said)


def _kobrock(meanings: Meanings, arrays: Arrays) -> Iterator[Entry]:
    if "uncut_messages" in arrays:
        uncut = code_messages(arrays["uncut_messages"], NO_EOS)
        same_games("meanings", meanings, uncut)
        yield _entry("kobrock_nmi", nmi_of, meanings, uncut)
        if "targets" in arrays:
            yield _entry("kobrock_topsim", kobrock_topsim_of, uncut, arrays["targets"])


def _concatenations(arrays: Arrays) -> Iterator[Entry]:
    for parts, prefix in concatenability.PREFIXES.items():
        if f"{prefix}concat_game" in arrays:
            (cases,) = concatenability.case_runs(arrays, parts).cases[0]
            for name, metric in concatenability.METRICS.items():
                yield _entry(prefix + name, metric, cases)
