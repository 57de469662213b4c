"""What a reader is told, and what it returns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from jaxcomm import metrics
from jaxcomm.errors import InputError, require
from jaxcomm.metrics.coding import Symbol, code_messages
from jaxcomm.metrics.run_axis import Data, depth

Symbols = Literal["letters", "words"]
AUTO = "auto"
OneHot = int | str | None
"""The number of values of each one-hot attribute, None for no decoding, or AUTO."""

_MARKER_WORD = "(?:eos|end|stop|pad)"
BRACKETED_MARKER = rf"(?i:</s>|<\|?{_MARKER_WORD}\|?>|\[{_MARKER_WORD}\])"
_MARKER = re.compile(rf"{BRACKETED_MARKER}|_*(?:EOS|eos|PAD)_*")

USUAL_NAMES = {
    "messages": ("message", "messages", "msg", "utterance", "utterances", "signal", "signals"),
    "meanings": ("meaning", "meanings", "concept", "concepts"),
    "context": ("context", "contexts"),
    "fixed": (),
}
Role = Literal["messages", "meanings", "context", "fixed"]


def fold(name: str) -> str:
    """A name without the differences that people do not mean: case and spacing."""
    return " ".join(name.casefold().split())


def listing(names: Iterable[Any], most: int = 12) -> str:
    shown = [repr(str(name)[:40]) for name in names]
    return ", ".join(shown[:most] + ["…"] * (len(shown) > most))


@dataclass(frozen=True)
class Choices:
    """The user's answers to what a file may leave open. None leaves the answer to the file."""

    messages: tuple[str, ...] | None = None
    meanings: tuple[str, ...] | None = None
    context: tuple[str, ...] | None = None
    fixed: tuple[str, ...] | None = None
    eos: Symbol | None = AUTO
    symbols: Symbols | None = None
    header: bool = True
    split: str | None = None
    one_hot: OneHot = AUTO

    def refuse(self, kind: str, *flags: str) -> None:
        """Stop if a choice was made that this kind of file would ignore."""
        for flag in flags:
            shown = "no-header" if flag == "header" else flag.replace("_", "-")
            unchanged = getattr(self, flag) == getattr(Choices(), flag)
            require(unchanged, f"--{shown} does not apply to {kind}")

    def pick(self, role: Role, names: list[str]) -> list[str]:
        """The columns that play a role: those chosen, or else the one with a usual name."""
        wanted = getattr(self, role)
        if wanted is not None:
            return [_find(name, names, role) for name in wanted]
        usual = [name for name in names if fold(name) in USUAL_NAMES[role]]
        require(len(usual) < 2, f"{listing(usual)} could each be the {role}: choose with --{role}")
        return usual

    def pick_all(self, names: list[str], notes: list[str]) -> dict[Role, list[str]]:
        """The columns of every role. It is an error if that leaves messages or meanings open."""
        roles: tuple[Role, ...] = ("messages", "meanings", "context", "fixed")
        picked = {role: self.pick(role, names) for role in roles}
        require(
            picked["messages"],
            f"which of {listing(names)} holds the messages? Name it with --messages",
        )
        both = set(picked["messages"]) & set(picked["meanings"])
        require(not both, f"{listing(both)} cannot be both messages and meanings")
        require(len(picked["context"]) < 2, "--context takes one column")
        spare = [name for name in names if not any(name in taken for taken in picked.values())]
        if spare and not picked["meanings"] and self.meanings is None:
            question = f"do any of {listing(spare)} hold the meanings? Name them with --meanings"
            require(self.messages, f"{question}, or pass --meanings none")
            notes.append(question)
        about_meanings = self.fixed or self.context or isinstance(self.one_hot, int)
        require(picked["meanings"] or not about_meanings, "name the --meanings too")
        return picked


def _find(wanted: str, names: list[str], role: Role) -> str:
    exact = [name for name in names if name == wanted]
    found = exact or [name for name in names if fold(name) == fold(wanted)]
    require(found, f"--{role} names {wanted!r}, but the file has {listing(names)}")
    require(len(found) == 1, f"--{role} names {wanted!r}, and {len(found)} columns are called that")
    return found[0]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Messages, what is known about them, and `notes` on how the file was read."""

    arrays: Mapping[str, Data] = field(repr=False)
    eos: Symbol | None
    notes: tuple[str, ...] = ()
    distance: str = "hamming"
    seen: tuple[Data, ...] = field(default=(), repr=False)
    runs: pd.DataFrame | None = field(default=None, repr=False)
    """For a run folder: each run's seed and status."""

    @property
    def messages(self) -> Data:
        return self.arrays["messages"]

    @property
    def meanings(self) -> Data | None:
        return self.arrays.get("meanings")

    def measure(self, **options: Any) -> metrics.Measurement:
        """`metrics.measure` and its options, under this corpus's conventions.

        A run that diverged gets NaN throughout.
        """
        require(
            "one_hot" not in self.arrays or options.get("distance") not in ("euclidean", "cosine"),
            f"{options.get('distance')} distance needs the one-hot vectors themselves, and not "
            "the attributes read from them: pass --one-hot none",
        )
        conventions: dict = {"seen": self.seen, "eos": self.eos, "distance": self.distance}
        result = metrics.measure(self.arrays, **conventions | options)
        values = result.values
        if self.runs is not None:
            diverged = self.runs["status"] == "diverged"
            values = {name: np.where(diverged, np.nan, value) for name, value in values.items()}
        return replace(result, values=values, notes=self.notes + result.notes)


def assemble(arrays: Mapping[str, Data], eos: Symbol | None, notes: list[str]) -> Corpus:
    """A corpus of these arrays, once it is clear how its messages end."""
    messages = arrays["messages"]
    if depth(messages) == 3:
        ragged = isinstance(messages, list)
        messages = list(chain(*messages)) if ragged else np.concatenate(messages)
    require(len(messages), "it holds no messages")
    uncut = code_messages(messages, None)
    if eos == AUTO:
        eos = _evident_eos(uncut.codes, uncut.symbols)
        if eos is not None:
            notes.append("0 is read as the end of a message; --eos none makes it a symbol")
    elif eos not in (None, 0, *uncut.symbols):
        notes.append(f"the end symbol {eos!r} never occurs")
    return Corpus(arrays, eos, tuple(notes))


def _evident_eos(codes: np.ndarray, symbols: list[Symbol]) -> Symbol | None:
    if markers := [each for each in symbols if isinstance(each, str) and _MARKER.fullmatch(each)]:
        end = min(markers, key=lambda marker: "pad" in marker.lower())  # padding follows the end
        raise InputError(
            f"the messages hold {listing(markers)}: pass --eos {end!r} if that ends a message, "
            "or --eos none if it is an ordinary symbol"
        )
    if -1 in symbols:
        raise InputError("the messages hold -1: pass --eos=-1 if it is padding, or else --eos none")
    if 0 not in symbols:
        return None
    zero = codes == symbols.index(0) + 1
    goes_on = (zero[:, :-1] & ~zero[:, 1:] & (codes[:, 1:] > 0)).any(axis=1)
    require(
        not goes_on.any(),
        f"other symbols follow a 0, first in message {goes_on.argmax() + 1}: pass --eos 0 if 0 "
        "ends a message, or --eos none if it is an ordinary symbol",
    )
    return 0
