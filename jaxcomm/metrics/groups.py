"""The main metrics within each level of abstraction, or each context."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Shaped

from jaxcomm.errors import require
from jaxcomm.metrics.adjusted import ami_of
from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, Messages
from jaxcomm.metrics.information import consistency_of, effectiveness_of, entropy_of, nmi_of
from jaxcomm.metrics.parts import levels_of
from jaxcomm.metrics.run_axis import Data, Runs, attempt, paired_runs, same_games
from jaxcomm.metrics.usage import length_of, messages_per_concept_of

Labels = Shaped[np.ndarray, " game"]

WHOLE_MESSAGE_METRICS: dict[str, Callable[[Meanings, Messages], float]] = {
    "length": lambda _, messages: length_of(messages),
    "entropy": lambda _, messages: entropy_of(messages),
    "nmi": nmi_of,
    "effectiveness": effectiveness_of,
    "consistency": consistency_of,
    "messages_per_concept": messages_per_concept_of,
    "ami": ami_of,
}


def by_level(
    meanings: Data, messages: Data, *, eos: Eos = UNSTATED, part_size: int = 1
) -> pd.DataFrame:
    """A row for each level, the number of parts that a meaning specifies.

    The columns are `level, games, length, entropy, nmi, effectiveness, consistency`,
    `messages_per_concept` and `ami`. A part is `part_size` consecutive attributes.
    """
    runs = paired_runs(meanings, messages, eos)
    return _breakdown("level", runs, [levels_of(meant.codes, part_size) for meant, _ in runs.cases])


def by_context(
    meanings: Data, messages: Data, context: Data, *, eos: Eos = UNSTATED
) -> pd.DataFrame:
    """As `by_level`, with a row for each value of `context[game]`, which may be any label."""
    runs = paired_runs(meanings, messages, eos)
    return _breakdown("context", runs, runs.spread(context, "contexts", 1))


def grouped(
    meanings: Meanings, messages: Messages, labels: Labels
) -> Iterator[tuple[Any, Meanings, Messages]]:
    same_games("contexts", labels, messages)
    require(np.ndim(labels) == 1, "a game's context is one number or label")
    group, names = pd.factorize(np.asarray(labels), sort=True)
    require(group.min(initial=0) >= 0, "a game's context is NaN or None")
    for index, name in enumerate(names.tolist()):
        games = np.flatnonzero(group == index)
        yield name, meanings[games], messages[games]


def _breakdown(kind: str, runs: Runs, labels: list[Labels]) -> pd.DataFrame:
    notes: list[list[str]] = [[] for _ in labels]
    table = runs.beside(labels).beside(notes).table(partial(_tabulate, kind))
    runs.warn(map("; ".join, notes), stacklevel=4)
    return table


def _tabulate(
    kind: str, meanings: Meanings, messages: Messages, labels: Labels, notes: list[str]
) -> pd.DataFrame:
    rows = []
    for label, meant, said in grouped(meanings, messages, labels):
        results = [
            attempt(f"{name} at {kind} {label}", metric, meant, said)
            for name, metric in WHOLE_MESSAGE_METRICS.items()
        ]
        rows.append([label, len(said), *(value for value, _ in results)])
        notes += [note for _, note in results if note]
    return pd.DataFrame(rows, columns=[kind, "games", *WHOLE_MESSAGE_METRICS])
