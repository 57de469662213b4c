"""One step of each paper's own PyTorch program, replayed through the loss that training uses."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcomm import ConceptGame, DiscriminationGame
from jaxcomm.training import evaluation, objective, pair
from jaxcomm.training.objective import Noise

# How the files' parameter names become ours. The first pattern that matches applies.
RENAMES = [
    (r"\.gru\.", ".agent."),
    (r"\.(targets|distractors|joint|object|summary)\.", r".game.\1."),
    (r"\.(feature|flag|value)$", r".game.\1.vectors"),
    (r"^listener\.layer(\d)", r"listener.agent.encoder.layer_\1"),
    (r"^speaker\.layer(\d)", r"speaker.agent.layer_\1"),
    (r"\.", ".agent."),
]


def ours(step, prefix):
    tree = {}
    for name in (name for name in step if name.startswith(prefix)):
        path = name.removeprefix(prefix)
        path = next(re.sub(old, new, path, count=1) for old, new in RENAMES if re.search(old, path))
        path = re.sub(r"norm(\d)", lambda number: f"norm_{int(number[1]) - 1}", path)
        tree[path.replace(".self.", ".own.")] = step[name]
    return tree


def assert_close(actual, expected, name=""):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6, err_msg=name)


class Replay:
    def __init__(self, step, game, games, temperature, **changes):
        self.step, self.game, self.games = step, game, games
        self.settings = game.defaults.updated(changes)
        self.params = unflatten_dict(ours(step, "param/"), sep=".")
        noise = Noise(step["gumbel"], temperature)

        @jax.jit
        def both(params):
            train = jax.value_and_grad(objective.loss, argnums=2, has_aux=True)
            trained = train(game, self.settings, params, games, noise, np.ones(16, bool))
            return trained, objective.play(game, self.settings, params, games)

        ((self.loss, self.trained), self.gradient), self.greedy = both(self.params)


def load(name):
    return dict(np.load(Path(__file__).parent / "data" / f"{name}_step.npz"))


@pytest.fixture(scope="module")
def concept():
    step = load("concept")
    games = {name: step[name] for name in ("speaker_objects", "listener_objects")}
    games |= {"labels": step["listener_labels"], "meanings": np.zeros((16, 3), int)}
    sizes = {"speaker_width": 16, "listener_width": 16, "embedding_size": 8}
    return Replay(step, ConceptGame(), games, step["temperature"], **sizes)


@pytest.fixture(scope="module")
def discrimination():
    step = load("discrimination")
    games = {name: step[name] for name in ("objects", "target", "necessary")}
    games["meanings"] = np.zeros((16, 5), int)
    sizes = {"speaker_width": 16, "listener_width": 16, "feed_forward": 24, "vocabulary": 12}
    return Replay(step, DiscriminationGame(), games, 1.0, cost_threshold=1.2, **sizes)


@pytest.mark.parametrize("name", ["concept", "discrimination"])
def test_loss_and_every_gradient(name, request):
    replay = request.getfixturevalue(name)
    assert_close(replay.loss, replay.step["train_loss"])
    gradient, expected = flatten_dict(replay.gradient, sep="."), ours(replay.step, "grad/")
    assert gradient.keys() == expected.keys()
    for path in expected:
        assert_close(gradient[path], expected[path], path)


@pytest.mark.parametrize("name", ["concept", "discrimination"])
def test_fresh_parameters_have_the_programs_shapes(name, request):
    replay = request.getfixturevalue(name)
    fresh = jax.eval_shape(
        lambda: pair.init(replay.game, replay.settings, replay.games, jax.random.key(0))
    )
    assert jax.tree.map(np.shape, fresh) == jax.tree.map(np.shape, replay.params)


def test_concept_outputs(concept):
    assert_close(concept.trained.message, concept.step["train_message"])
    assert_close(concept.trained.output, concept.step["train_scores"])
    assert np.array_equal(concept.greedy.message.argmax(-1), concept.step["greedy_message"])
    scores, ends = concept.step["greedy_scores"], (concept.step["greedy_message"] == 0).argmax(1)
    assert_close(concept.greedy.output[:, 0], scores[np.arange(16), ends])
    listen = jax.jit(pair.listen, static_argnums=0)
    arguments = (concept.game, concept.settings, concept.params, concept.games)
    assert_close(listen(*arguments, concept.greedy.message)[0], scores)


def test_discrimination_outputs(discrimination):
    step, trained, greedy = discrimination.step, discrimination.trained, discrimination.greedy
    for played, name in ((trained, "train_message"), (greedy, "greedy_message")):
        assert np.array_equal(evaluation.cut(discrimination.settings, played.message), step[name])
    assert_close(trained.scores.loss[:, 0], step["train_task_loss"])
    assert_close(trained.penalties[:, 0], step["train_penalty"])
    assert_close(greedy.output[:, 0], step["greedy_scores"])


def test_discrimination_probes(discrimination):
    replay, step = discrimination, discrimination.step
    player = evaluation.Player(replay.game, replay.settings, replay.params)
    task_loss, log_prob = player.rate(replay.games, step["probe_message"])
    assert_close(task_loss, step["probe_task_loss"])
    assert_close(log_prob, step["probe_log_prob"])
