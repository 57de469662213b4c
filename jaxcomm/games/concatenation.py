"""Scoring concatenated messages, for the concatenability metrics (Bosc, 2022)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool, Int

from jaxcomm.channels.protocol import EOS
from jaxcomm.games.sampling import Arrays

if TYPE_CHECKING:
    from jaxcomm.games.protocol import Game, Parts
    from jaxcomm.training.batched import BatchedAgents

Messages = Int[np.ndarray, "game position"]


def probe(
    game: "Game",
    agents: "BatchedAgents",
    data: Mapping[str, Arrays],
    transcripts: Mapping[str, Arrays],
    seed: int,
) -> dict[str, Arrays]:
    """For each split with two-part meanings, the arrays that concatenability is computed from."""
    found = {}
    for split, games in data.items():
        parts = game.parts(games, seed)
        # An agent with weights for each position cannot take two messages end to end.
        if parts is not None and agents.take_any_length(games):
            said, corpus = transcripts[split]["messages"], transcripts["train"]
            found[split] = _both_ways(agents, games, said, parts, corpus, seed)
    return found


def _both_ways(
    agents: "BatchedAgents",
    games: Arrays,
    said: Messages,
    parts: "Parts",
    corpus: Arrays,
    seed: int,
) -> Arrays:
    """The scores with the parts' messages spoken afresh, and drawn from the training corpus."""
    rng, halves = np.random.default_rng(seed), (parts.first, parts.second)
    usable = corpus["messages"][:, 0] != EOS
    sources = {
        "concat": [
            agents.play(half)["messages"] if len(parts.game) else said[:0] for half in halves
        ],
        "corpus_concat": [
            from_corpus(half["meanings"], corpus["meanings"], corpus["messages"], usable, rng)
            for half in halves
        ],
    }
    return {
        f"{prefix}_{name}": array
        for prefix, (first, second) in sources.items()
        for name, array in scores(agents, games, said, parts, first, second).items()
    }


def scores(
    agents: "BatchedAgents",
    games: Arrays,
    messages: Messages,
    parts: "Parts",
    first: Messages,
    second: Messages,
) -> Arrays:
    """The messages e₁₂, e₁e₂ and e₂e₁ of each case, with their l and u in the whole game.

    A case with an empty part is skipped, and has NaN for its scores.
    """
    pairs = ((messages[parts.game], np.full_like(first, EOS)), (first, second), (second, first))
    joined = np.stack([_joined(start, end) for start, end in pairs], axis=1)
    if agents.has_eos:
        joined = joined[..., :-1]  # room was made for two EOS symbols
    usable = (first[:, 0] != EOS) & (second[:, 0] != EOS)
    loss, log_prob = np.full((2, len(joined), 3), np.nan, np.float32)
    if usable.any():
        rows = np.repeat(parts.game[usable], 3)
        context = {name: array[rows] for name, array in games.items()}
        rated = agents.rate(context, joined[usable].reshape(len(rows), -1))
        loss[usable], log_prob[usable] = (each.reshape(-1, 3) for each in rated)
    game = parts.game.astype(np.int32)
    return {"game": game, "messages": joined, "loss": loss, "log_prob": log_prob}


def from_corpus(
    wanted: Int[np.ndarray, "case attribute"],
    meanings: Int[np.ndarray, "game attribute"],
    messages: Messages,
    usable: Bool[np.ndarray, " game"],
    rng: np.random.Generator,
) -> Messages:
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


def _joined(first: Messages, second: Messages) -> Messages:
    """One message's symbols and then the other's, with every EOS moved to the end."""
    both = np.hstack([first, second])
    return np.take_along_axis(both, (both == EOS).argsort(axis=1, kind="stable"), axis=1)
