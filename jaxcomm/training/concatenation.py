"""Scoring concatenated messages, for the concatenability metrics (Bosc, 2022)."""

import numpy as np
from jaxtyping import Bool, Int

from jaxcomm.agents.channel import EOS
from jaxcomm.games.protocol import Parts
from jaxcomm.games.sampling import Games
from jaxcomm.training.evaluation import Player, Symbols


def scores(
    player: Player, games: Games, messages: Symbols, parts: Parts, first: Symbols, second: Symbols
) -> dict[str, np.ndarray]:
    """The messages e₁₂, e₁e₂ and e₂e₁ of each case, with their l and u in the whole game.

    A case with an empty part is skipped, and has NaN for its scores.
    """
    pairs = ((messages[parts.game], np.full_like(first, EOS)), (first, second), (second, first))
    joined = np.stack([_joined(start, end) for start, end in pairs], axis=1)
    if not player.settings.fixed_length:
        joined = joined[..., :-1]  # room was made for two EOS symbols
    usable = (first[:, 0] != EOS) & (second[:, 0] != EOS)
    loss, log_prob = np.full((2, len(joined), 3), np.nan, np.float32)
    if usable.any():
        rows = np.repeat(parts.game[usable], 3)
        context = {name: array[rows] for name, array in games.items()}
        rated = player.rate(context, joined[usable].reshape(len(rows), -1))
        loss[usable], log_prob[usable] = (each.reshape(-1, 3) for each in rated)
    game = parts.game.astype(np.int32)
    return {"game": game, "messages": joined, "loss": loss, "log_prob": log_prob}


def from_corpus(
    wanted: Int[np.ndarray, "case attribute"],
    meanings: Int[np.ndarray, "game attribute"],
    messages: Symbols,
    usable: Bool[np.ndarray, " game"],
    rng: np.random.Generator,
) -> Symbols:
    """For each wanted meaning, the message of a random usable game that has it, or an empty one."""
    known = np.ascontiguousarray(np.concatenate([meanings[usable], wanted]))
    # As opaque bytes, rows sort far faster than they do along an axis.
    _, kinds = np.unique(known.view(f"V{known.strides[0]}").ravel(), return_inverse=True)
    in_corpus, asked = np.split(kinds, [usable.sum()])
    order = in_corpus.argsort(kind="stable")
    low, high = (np.searchsorted(in_corpus[order], asked, side) for side in ("left", "right"))
    seen = low < high
    drawn = np.full((len(wanted), messages.shape[1]), EOS, messages.dtype)
    drawn[seen] = messages[usable][order[rng.integers(low[seen], high[seen])]]
    return drawn


def _joined(first: Symbols, second: Symbols) -> Symbols:
    """One message's symbols and then the other's, with every EOS moved to the end."""
    both = np.hstack([first, second])
    return np.take_along_axis(both, (both == EOS).argsort(axis=1, kind="stable"), axis=1)
