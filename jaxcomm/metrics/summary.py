"""Every metric that applies to a set of arrays, in one call."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm.errors import require
from jaxcomm.metrics import concatenability
from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, code_messages
from jaxcomm.metrics.distances import Distance
from jaxcomm.metrics.groups import grouped
from jaxcomm.metrics.information import nmi_of
from jaxcomm.metrics.kobrock import NO_EOS, kobrock_topsim_of
from jaxcomm.metrics.language import Language
from jaxcomm.metrics.named import METRICS, Metric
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
    "attribute_accuracy": 1,
    "frequency": 1,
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
    progress: Callable[[str, float], None] = lambda step, share: None,
) -> Measurement:
    """Every metric that the arrays allow. Notes take the place of warnings.

    Args:
        transcript: Arrays by name. Only `messages` is required.
        seen: The messages that reuse and novelty compare with.
        eos: The symbol that ends a message, or None if there is none.
        distance, normalise, exact_rows, seed: As `topsim` takes them.
        permutations: How many shuffles to compare topsim with.
        part_size: How many attributes make one part of a meaning. By default it is the
            transcript's own `part_size`, or else 1.
        progress: Is called as each step starts and during the long ones, with the step's name
            (such as "run 2: topsim") and the share of that step that is done.

    >>> measure({"messages": ["ab", "ab", "c", "d"]}).values["entropy"]
    1.5
    """
    settings = TopsimSettings(distance, normalise, exact_rows, seed)
    return _measure(METRICS, transcript, seen, eos, settings, permutations, part_size, progress)


def summarise(
    transcripts: Mapping[str, Arrays], *, eos: Eos = UNSTATED, distance: Distance | None = None
) -> pd.DataFrame:
    """The table `run, split, metric, value` for every split. NaN means undefined.

    It has the metrics of `measure`, except for TRE and the topsims over words, which are slow.
    `topsim_sampled` is 1 where topsim is a sample, which it always is past 10,000 distinct rows.

    Args:
        transcripts: For each split's name, its arrays by name.
        eos, distance: As `measure` takes them.

    >>> summarise({"test": {"messages": ["ab", "c"]}}).iloc[0].tolist()[1:3]
    ['test', 'length']
    """
    quick = {name: metric for name, metric in METRICS.items() if metric.in_summary}
    settings, rows = TopsimSettings(distance, exact_rows=SUMMARY_EXACT_ROWS), []
    for split, transcript in transcripts.items():
        seen = [transcripts[name]["messages"] for name in seen_before(split, transcripts)]
        for metric, values in _measure(quick, transcript, seen, eos, settings).values.items():
            rows += [(run, split, metric, value) for run, value in enumerate(np.atleast_1d(values))]
    table = pd.DataFrame(rows, columns=["run", "split", "metric", "value"])
    return table.sort_values("run", kind="stable", ignore_index=True)


def seen_before(split: str, splits: Container[str]) -> list[str]:
    """The splits whose messages count as known when this one is measured."""
    return [] if split in SEEN_SPLITS else [name for name in SEEN_SPLITS if name in splits]


def _measure(
    metrics: Mapping[str, Metric],
    transcript: Arrays,
    seen: Sequence[Data],
    eos: Eos,
    settings: TopsimSettings,
    permutations: int = 0,
    part_size: int | None = None,
    progress: Callable[[str, float], None] = lambda step, share: None,
) -> Measurement:
    require("messages" in transcript, "there is no array called 'messages' to measure")
    runs = uncoded_runs(transcript["messages"])
    shares = {
        name: runs.spread(transcript[name], name, axes)
        for name, axes in ({"meanings": 2} | OPTIONAL_ARRAYS).items()
        if name in transcript
    }
    size = part_size_of(transcript) if part_size is None else part_size
    known = with_seen(runs, seen, eos) if seen else None

    def entries(run: int, messages: Data) -> Iterator[Entry]:
        arrays = {name: share[run] for name, share in shares.items()} | {"messages": messages}
        step = _Step(lambda name, share: progress(runs.locate(name, run), share))
        language = Language(arrays, eos, replace(settings, progress=step.advance), size)
        for name, metric in metrics.items():
            if metric.needs in arrays and metric.applies(language):
                step.start(name)
                yield _named_entry(name, metric, language)
                if name == "topsim":
                    yield from _beside_topsim(language, permutations, step)
        if "meanings" in arrays:
            yield from _by_level_and_context(language)
            yield from _kobrock(language.meanings, arrays)
        if known:
            yield _entry("reuse", reuse_of, language.messages, known[run])
            yield _entry("novelty", novelty_of, language.messages, known[run])
        yield from _concatenations(arrays)

    results = [list(entries(run, messages)) for run, (messages,) in enumerate(runs.cases)]
    values = pd.DataFrame([{name: value for name, value, _ in result} for result in results])
    noted: dict[str, list[int]] = {}
    for run, result in enumerate(results):
        for note in _merged_notes(result):
            noted.setdefault(note, []).append(run)
    return Measurement(
        {str(name): runs.gather(column.tolist()) for name, column in values.items()},
        tuple(runs.locate(note, *where) for note, where in noted.items()),
    )


@dataclass
class _Step:
    """The step that is under way, so that a metric can report progress without knowing its name."""

    report: Callable[[str, float], None]
    name: str = ""

    def start(self, name: str) -> None:
        self.name = name
        self.advance(0)

    def advance(self, share: float) -> None:
        self.report(self.name, share)


def _merged_notes(entries: list[Entry]) -> Iterator[str]:
    """The entries' notes, with one for all the metrics of which the same is said."""
    subjects: dict[str, list[str]] = {}
    for name, _, note in entries:
        if note and note.startswith(f"{name} is "):
            subjects.setdefault(note.removeprefix(f"{name} is "), []).append(name)
        elif note:
            yield note
    for said, (*others, last) in subjects.items():
        yield f"{', '.join(others)} and {last} are {said}" if others else f"{last} is {said}"


def _entry(name: str, metric: Callable[..., float], *inputs: Any) -> Entry:
    return name, *attempt(name, metric, *inputs)


def _named_entry(name: str, metric: Metric, language: Language) -> Entry:
    if not metric.affordable(language):
        advice = "the functions in jaxcomm.metrics have no such limit"
        return name, np.nan, f"{name} is not computed, to save time on this much data: {advice}"
    value, note = attempt(name, metric.compute, language)
    return name, value, note or metric.caveat(language)


def _beside_topsim(language: Language, permutations: int, step: _Step) -> Iterator[Entry]:
    yield "topsim_sampled", float(language.topsim.sampled), None
    if permutations:
        step.start("topsim_chance")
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
