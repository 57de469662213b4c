"""Concatenability, from scripted languages whose answer is known."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import logsumexp

from jaxcomm import ConceptGame, DiscriminationGame, metrics
from jaxcomm.games import concatenation

GAME = DiscriminationGame(train_games=600)
GAMES = GAME.generate(0)["train"]


@dataclass
class Scripted:
    """A word for each (feature, value). A holistic pair of them gets a third word of its own."""

    holistic: bool
    has_eos = True

    def take_any_length(self, games):
        return True

    def play(self, games):
        messages = np.zeros((len(games["meanings"]), 9), np.int16)
        for message, meaning in zip(messages, games["meanings"].astype(int), strict=True):
            words = [1 + 8 * feature + meaning[feature] for feature in np.flatnonzero(meaning >= 0)]
            words = [41 * words[0] + words[1]] if self.holistic and len(words) == 2 else words
            message[: len(words)] = words
        return {"messages": messages}

    def rate(self, games, messages):
        losses = []
        for objects, target, message in zip(
            games["objects"], games["target"], messages, strict=True
        ):
            words = message[message > 0]
            if self.holistic:
                words = divmod(words[0], 41) if words[0] > 40 else words[:1]
            fits = sum(objects[:, (word - 1) // 8] == (word - 1) % 8 for word in words)
            scores = np.where(objects[:, 0] >= 0, 10.0 * fits, -np.inf)
            losses.append(logsumexp(scores) - scores[target])
        said = (messages[:, :9] == self.play(games)["messages"]).all(axis=1)
        return np.array(losses), np.where(said, 0.0, -5.0)


def scored(player):
    said = player.play(GAMES) | {"meanings": GAMES["meanings"]}
    return concatenation.probe(GAME, player, {"train": GAMES}, {"train": said}, 0)["train"]


@pytest.mark.parametrize("parts", ["re-encoded", "corpus"])
def test_a_concatenative_language_scores_zero_and_a_holistic_one_far_below(parts):
    concatenative, holistic = scored(Scripted(holistic=False)), scored(Scripted(holistic=True))
    assert len(concatenative["concat_game"]) == (GAMES["necessary"].sum(axis=1) == 2).sum() > 100
    assert metrics.concatenability_listener(concatenative, parts=parts) == 0
    assert metrics.concatenability_speaker(concatenative, parts=parts) == 0
    assert metrics.concatenability_listener(holistic, parts=parts) < -0.6  # a coin toss: −ln 2
    assert metrics.concatenability_speaker(holistic, parts=parts) == -5


def test_a_concatenation_has_one_eos_is_never_cut_and_skips_empty_parts():
    parts = GAME.parts(GAMES, 0)
    parts = parts._replace(game=parts.game[:3])
    first = np.array([[*range(1, 9), 0], [3, *[0] * 8], [0] * 9], np.int16)
    second = np.array([[*range(11, 19), 0], [0] * 9, [4, *[0] * 8]], np.int16)
    player = Scripted(holistic=False)
    arrays = concatenation.scores(
        player, GAMES, player.play(GAMES)["messages"], parts, first, second
    )
    assert arrays["messages"][0, 1].tolist() == [*range(1, 9), *range(11, 19), 0]
    assert arrays["messages"][0, 2].tolist() == [*range(11, 19), *range(1, 9), 0]
    assert np.isnan(arrays["loss"]).all(axis=1).tolist() == [False, True, True]


def test_corpus_parts_are_drawn_evenly_from_usable_games_of_that_meaning():
    meanings = np.array([[0, -1], [0, -1], [0, -1], [-1, 0], [1, -1]], np.int8)
    messages, wanted = np.array([[1], [2], [0], [3], [0]]), meanings[[0] * 1000 + [3, 4]]
    rng = np.random.default_rng(0)
    drawn = concatenation.from_corpus(wanted, meanings, messages, messages[:, 0] > 0, rng)[:, 0]
    assert set(drawn[:1000]) == {1, 2}
    assert drawn[:1000].mean() == pytest.approx(1.5, abs=0.06)
    assert drawn[1000:].tolist() == [3, 0]


def test_a_concept_splits_into_one_attribute_and_the_rest_in_every_way():
    game = ConceptGame(split="random", games_per_context=1)
    games = game.generate(0)["train"]
    parts = game.parts(games, 0)
    levels = (games["meanings"] >= 0).sum(axis=1)
    assert np.array_equal(
        np.bincount(parts.game, minlength=len(levels)), np.array([0, 0, 1, 3])[levels]
    )
    first, second = parts.first["meanings"], parts.second["meanings"]
    assert np.array_equal(np.maximum(first, second), games["meanings"][parts.game])
    assert ((first >= 0).sum(axis=1) == 1).all()
    assert (np.minimum(first, second) == -1).all()
    assert len({(index, *part) for index, part in zip(parts.game, first, strict=True)}) == len(
        first
    )
    assert np.array_equal(parts.second["context"], levels[parts.game] - 2)
