"""How far the speakers of a population say the same things."""

from itertools import combinations

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from jaxcomm.errors import require
from jaxcomm.metrics.coding import UNSTATED, Eos, code_messages
from jaxcomm.metrics.run_axis import Data, depth


def synchronisation(messages: Data, *, eos: Eos = UNSTATED, count_eos: bool = True) -> float:
    """The mean of 1 − edit distance / the longer length, over games and pairs of speakers.

    It is 1 if all speakers say the same in every game (Rita et al., 2022).

    Args:
        messages: `[speaker, game, position]`: each speaker's messages for the same games.
        eos: The symbol that ends a message, or None if there is none.
        count_eos: Whether a message's length counts its EOS, as Rita et al. do. Pass False for
            messages of a fixed length. With `eos=None` there is no EOS to count.

    >>> synchronisation([[[1, 2, 3], [4, 0, 0]], [[1, 2, 3], [4, 4, 4]]], eos=0)
    0.75
    """
    require(depth(messages) >= 2 and len(messages) >= 2, "give two or more speakers' messages")
    said = [code_messages(each, eos) for each in messages]
    require(len({*map(len, said)}) == 1, "every speaker must have a message for each game")
    require(len(said[0]), "there are no games")
    spelled, ending = [each.tuples() for each in said], int(count_eos and eos is not None)

    def similarity(one: int, other: int) -> float:
        edits = process.cpdist(spelled[one], spelled[other], scorer=Levenshtein.distance)
        longer = np.maximum(said[one].lengths, said[other].lengths) + ending
        return 1 - (edits / np.maximum(longer, 1)).mean()

    return float(np.mean([similarity(*pair) for pair in combinations(range(len(said)), 2)]))
