"""The protocol behind the figures of Kobrock et al., for comparing with them.

It reads `uncut_messages`, in which EOS is a symbol like any other, and the objects that were
drawn as `targets`.
"""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Int

from jaxcomm.errors import require
from jaxcomm.metrics.coding import Messages, Symbol, code_meanings, first_rows
from jaxcomm.metrics.correlation import Block, spearman, tally
from jaxcomm.metrics.distances import between_messages, mismatches
from jaxcomm.metrics.information import nmi_of
from jaxcomm.metrics.run_axis import Data, PerRun, defined_if, message_runs, paired_runs

GAMES = 1_000
NO_EOS: Symbol | None = None

Targets = Int[np.ndarray, "game target attribute"]


def kobrock_nmi(transcript: Mapping[str, Data]) -> PerRun:
    """NMI of `meanings` and `uncut_messages`. The published figures are of the training split."""
    _require_arrays(transcript, "meanings", "uncut_messages")
    runs = paired_runs(transcript["meanings"], transcript["uncut_messages"], NO_EOS)
    return runs.per_run("kobrock_nmi", nmi_of)


def kobrock_topsim(transcript: Mapping[str, Data]) -> PerRun:
    """Topsim of the first 1,000 games, by the directed Hausdorff distance of their `targets`.

    The distance runs from the earlier game to the later, so the order of the games matters.
    """
    _require_arrays(transcript, "targets", "uncut_messages")
    runs = message_runs(transcript["uncut_messages"], NO_EOS)
    targets = runs.spread(transcript["targets"], "targets", 3)
    return runs.beside(targets).per_run("kobrock_topsim", kobrock_topsim_of)


def kobrock_topsim_of(messages: Messages, targets: Targets) -> float:
    targets, messages = np.asarray(targets)[:GAMES], messages[:GAMES]
    require(targets.ndim == 3, f"targets have shape {targets.shape}, not [game, target, attribute]")
    require(
        len(targets) == len(messages),
        f"targets of {len(targets):,} games but {len(messages):,} messages",
    )
    defined_if(len(messages) > 1, "there are fewer than two games")
    games = np.arange(len(messages))
    edits = between_messages(messages, normalise=False)(games, games)
    return spearman([tally(_directed_hausdorff(targets), edits, games[:, None] < games)])


def _directed_hausdorff(targets: Targets) -> Block:
    """In differing attributes m; between one-hot vectors the Euclidean distance is √(2m)."""
    objects = code_meanings(targets.reshape(-1, targets.shape[-1]))
    distinct = objects.codes[first_rows(objects.ids)]
    slots = objects.ids.reshape(targets.shape[:2]).T
    to_nearest = np.minimum.reduce([mismatches(distinct, distinct[slot]) for slot in slots])
    return to_nearest[slots].max(axis=0)


def _require_arrays(transcript: Mapping[str, Data], *names: str) -> None:
    for name in names:
        require(name in transcript, f"Kobrock's protocol needs a concept game's {name!r} array")
