"""Zipf's law of abbreviation: whether the more frequent messages are the shorter ones."""

import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Real

from jaxcomm.errors import require_count
from jaxcomm.metrics.coding import UNSTATED, Eos, Messages, first_rows
from jaxcomm.metrics.run_axis import Data, PerRun, defined_if, message_runs
from jaxcomm.metrics.usage import length_of

Frequencies = Float[np.ndarray, " game"]
ByMessage = Real[np.ndarray, " message"]
Totals = Real[np.ndarray, " shuffle"]

PERMUTATIONS = 999
_EXACT_MESSAGES = 7  # which have 5,040 orders
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Abbreviation:
    """The test of Zipf's law of abbreviation. Both p-values are one-sided."""

    token_length: PerRun
    """The mean length over all games."""
    type_length: PerRun
    """The mean length of the distinct messages. Shuffles have this token length on average."""
    p_value: PerRun
    """Small if frequent messages are shorter than chance would make them."""
    p_value_longer: PerRun
    """Small if frequent messages are longer, which is called anti-efficiency."""


def abbreviation(
    messages: Data, *, permutations: int = PERMUTATIONS, seed: int = 0, eos: Eos = UNSTATED
) -> Abbreviation:
    """Test whether frequent messages are short, by shuffling lengths among distinct messages.

    `p_value` is the share of shuffles whose mean length over all games is at most the observed
    one. With up to seven distinct messages every order is tried, and the p-values are exact.

    Args:
        messages: `[game, position]` symbols or strings, or `[run, game, position]`. A message
            must be listed once for each time that it was sent.
        permutations: How many shuffles to draw when there are more distinct messages.
        seed: The seed of those shuffles.
        eos: The symbol that ends a message, or None if there is none.

    >>> result = abbreviation(8 * ["a"] + 4 * ["ab"] + 2 * ["bb"] + ["abc"])
    >>> result.type_length, result.p_value == 1 / 12
    (2.0, True)
    """
    require_count("permutations", permutations)
    require_count("seed", seed, least=0)
    runs = message_runs(messages, eos)
    return Abbreviation(
        runs.per_run("token_length", length_of),
        runs.per_run("type_length", type_length_of),
        runs.per_run("p_value", lambda said: p_value_of(said, None, permutations, seed)),
        runs.per_run(
            "p_value_longer", lambda said: p_value_of(said, None, permutations, seed, True)
        ),
    )


def type_length_of(messages: Messages) -> float:
    return length_of(messages[first_rows(messages.ids)])


def frequencies_of(given: Data | None, messages: Messages) -> Frequencies | None:
    """A transcript's `frequency` array, which stands for listing each game so many times."""
    if given is None:
        return None
    frequency = np.asarray(given)
    defined_if(
        frequency.shape == (len(messages),)
        and frequency.dtype.kind in "iuf"
        and 0 < frequency.sum() < np.inf
        and frequency.min() >= 0,
        "frequency does not have a number of at least 0 for each game",
    )
    return frequency.astype(float)


def p_value_of(
    messages: Messages,
    frequency: Frequencies | None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    longer: bool = False,
) -> float:
    defined_if(len(messages), "there are no games")
    uses, lengths = np.bincount(messages.ids, frequency), messages.lengths[first_rows(messages.ids)]
    defined_if(np.ptp(lengths), "all messages have the same length")
    defined_if(np.ptp(uses), "all messages are equally frequent")
    # Counts give whole numbers of symbols, whose ties are exact. Stated frequencies are rounded.
    observed = uses @ lengths
    slack = 0 if frequency is None else _ROUNDING * observed
    if len(uses) <= _EXACT_MESSAGES:
        totals = np.array(list(itertools.permutations(lengths.tolist()))) @ uses
    else:
        shuffled = _shuffled_totals if frequency is None else _plainly_shuffled_totals
        totals = np.append(shuffled(uses, lengths, permutations, seed), observed)
    return float(np.mean(totals >= observed - slack if longer else totals <= observed + slack))


def _plainly_shuffled_totals(
    uses: ByMessage, lengths: ByMessage, shuffles: int, seed: int
) -> Totals:
    random = np.random.default_rng(seed)
    return np.array([uses @ random.permutation(lengths) for _ in range(shuffles)])


def _shuffled_totals(uses: ByMessage, lengths: ByMessage, shuffles: int, seed: int) -> Totals:
    """The number of symbols sent after each shuffle.

    Only how many messages of each frequency get each length matters. Those numbers are drawn
    directly, so the cost does not grow with the number of messages.
    """
    random = np.random.default_rng(seed)
    sizes, available = np.unique(lengths, return_counts=True)
    left = np.repeat(available[:, None], shuffles, axis=1)
    totals = np.zeros(shuffles, np.int64)
    for frequency, count in zip(*np.unique(uses, return_counts=True), strict=True):
        wanted, others = np.full(shuffles, count), left.sum(axis=0)
        for size, of_size in zip(sizes, left, strict=True):
            others -= of_size
            drawn = random.hypergeometric(of_size, others, wanted)
            of_size -= drawn
            wanted -= drawn
            totals += frequency * size * drawn
    return totals
