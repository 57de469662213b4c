"""Every family of agents and every estimator learns a game with a known solution."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np
import pytest
from tiny import Naming

import jaxcomm

pytestmark = [pytest.mark.slow, pytest.mark.optimised]


@dataclass(frozen=True)
class Guessing(Naming):
    """The listener commits to a guess, and learns only whether it was right."""

    def listener_output(self, games, reading, net):
        log_probs = nn.log_softmax(nn.Dense(self.things)(reading))
        guess = (
            log_probs.argmax(-1) if net.key is None else jax.random.categorical(net.key, log_probs)
        )
        return guess, (log_probs * jax.nn.one_hot(guess, self.things)).sum(axis=-1)

    def score(self, games, output):
        right = output[0] == games["meanings"][:, 0]
        return jaxcomm.Score(1.0 - right, right, log_prob=output[1])


@pytest.mark.parametrize(
    "settings",
    [
        {"speaker": "gru", "listener": "lstm", "estimator": "soft"},
        {"speaker": "lstm", "listener": "transformer", "estimator": "straight_through"},
        {"speaker": "transformer", "listener": "gru", "estimator": "reinforce"},
        {"speaker": "transformer", "listener": "transformer", "fixed_length": True},
        {"max_length": 1, "fixed_length": True, "estimator": "reinforce"},
        {"max_length": 1},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_agents_learn_to_name_four_things(settings, tmp_path):
    run = jaxcomm.train(
        Naming(games=128),
        seeds=3,
        epochs=400,
        batch_size=64,
        learning_rate=0.003,
        out=tmp_path,
        **settings,
    )
    test, pair = run.transcript("test"), run.agents(0)
    assert test.accuracy.mean() > 0.9
    assert test.messages.shape[2] == settings.get("max_length", 2) + (
        "fixed_length" not in settings
    )
    assert np.array_equal(test.length.mean(axis=1), jaxcomm.metrics.length(test.messages))
    said = pair.speak(meanings=test.meanings[0, 0])
    assert said == test.messages[0, 0, : int(test.length[0, 0])].tolist()
    assert (pair.listen(said).argmax() == test.meanings[0, 0, 0]) == test.accuracy[0, 0]


def test_reinforce_learns_from_a_score_without_a_gradient(tmp_path):
    with pytest.raises(jaxcomm.InputError, match="estimator must be reinforce"):
        jaxcomm.train(Guessing(), out=tmp_path / "refused")
    assert not (tmp_path / "refused").exists()
    run = jaxcomm.train(
        Guessing(things=2), seeds=3, epochs=300, out=tmp_path, estimator="reinforce"
    )
    assert np.mean(run.transcript("test").accuracy) > 0.9


@pytest.mark.parametrize(
    ("game", "settings", "least"),
    [
        # Chance is 0.5, and the authors' runs end at 0.98.
        (jaxcomm.ConceptGame(), {"seeds": 2, "epochs": 60}, 0.9),
        # The author's program has 0.71 by this epoch.
        (jaxcomm.DiscriminationGame(), {"seeds": 2, "epochs": 20}, 0.6),
        # Naming each property's most frequent value would score 0.44.
        (
            jaxcomm.ReconstructionGame(),
            {"epochs": 20, "speaker_layers": 1, "listener_layers": 1},
            0.8,
        ),
    ],
    ids=["concept", "discrimination", "reconstruction"],
)
def test_a_papers_game_is_learned(game, settings, least, tmp_path):
    run = jaxcomm.train(game, out=tmp_path, **settings)
    assert run.transcript("validation").accuracy.mean() > least
