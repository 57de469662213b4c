"""What a reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxcomm import metrics
from jaxcomm.errors import require
from jaxcomm.metrics.coding import Messages, Symbol
from jaxcomm.metrics.run_axis import Data


@dataclass(frozen=True, eq=False)
class Corpus:
    """Messages, what is known about them, and `notes` on how the file was read."""

    arrays: Mapping[str, Data] = field(repr=False)
    eos: Symbol | None
    notes: tuple[str, ...] = ()
    distance: str | None = None  # a run folder's own meaning distance
    seen: tuple[Data, ...] = field(default=(), repr=False)
    runs: pd.DataFrame | None = field(default=None, repr=False)  # a run folder's seeds and statuses
    by: pd.DataFrame | None = field(default=None, repr=False)  # each game's group

    @cached_property
    def messages(self) -> Data:
        stored = self.arrays["messages"]  # a table's are kept as codes, which take far less memory
        return stored.tuples() if isinstance(stored, Messages) else stored

    @property
    def meanings(self) -> Data | None:
        return self.arrays.get("meanings")

    def groups(self) -> list[tuple[dict[str, Any], "Corpus"]]:
        """Each group's values of the `by` columns and its corpus, in order of appearance."""
        if self.by is None:
            return [({}, self)]
        groups = []
        for values, games in self.by.groupby(list(self.by), sort=False, observed=True):
            arrays = {name: array[games.index.to_numpy()] for name, array in self.arrays.items()}
            groups.append((dict(zip(self.by, values, strict=True)), Corpus(arrays, self.eos)))
        return groups

    def measure(self, **options: Any) -> metrics.Measurement:
        """`metrics.measure` with its options. A run that diverged gets NaN throughout."""
        require(self.by is None, "this corpus has groups: measure each of corpus.groups()")
        require(
            "one_hot" not in self.arrays or options.get("distance") not in ("euclidean", "cosine"),
            f"{options.get('distance')} distance needs the one-hot vectors themselves, and not "
            "the attributes read from them: pass --one-hot none",
        )
        options = {"seen": self.seen, "eos": self.eos, "distance": self.distance} | options
        said, eos = self.arrays["messages"], options["eos"]
        if isinstance(said, Messages) and not options["seen"]:
            end = said.symbols.index(eos) + 1 if eos in said.symbols else 0
            messages, options["eos"] = said.codes * (said.codes != end), 0
        else:
            messages = self.messages
        result = metrics.measure({**self.arrays, "messages": messages}, **options)
        if self.runs is not None:
            diverged = self.runs["status"] == "diverged"
            values: dict = {k: np.where(diverged, np.nan, v) for k, v in result.values.items()}
            result = replace(result, values=values)
        return replace(result, notes=self.notes + result.notes)
