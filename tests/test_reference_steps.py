"""One step of each paper's own PyTorch program, replayed through the loss that training uses."""

import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict
from support import greedy_play, scripted_channel, training_loss, with_params

import jaxcomm
from jaxcomm import ConceptGame, DiscriminationGame, ReconstructionGame
from jaxcomm.training.objective import least_effort

GAMES = ["concept", "discrimination", "reconstruction", "reconstruction_masked"]
# How the files' parameter names become ours. The first pattern that matches applies.
RENAMES = [
    (r"\.gru\.", ".agent."),
    (r"\.(targets|distractors|joint|object|summary)\.", r".game.\1."),
    (r"\.(relation|entity|entity_norm|values|presence)\.", r".game.\1."),
    (r"\.(feature|flag|value|unseen|position)$", r".game.\1.vectors"),
    (r"\.relations$", ".game._Relations_0.vectors"),
    (r"\.(encoder|decoder)\.layer(\d)", r".game.\1.layer_\2"),
    (r"\.output_norm\.", ".game.norm."),
    (r"\.message_norm\.", ".agent.norm."),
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
    def __init__(self, step, game, games, **changes):
        self.step, self.games, self.params = step, games, unflatten_dict(ours(step, "param/"), ".")
        # This optimiser leaves the parameters alone, and keeps the gradient as its state.
        keep = optax.GradientTransformation(
            lambda p: p, lambda g, *_: (optax.tree.zeros_like(g), g)
        )
        channel = scripted_channel(lambda _: step["gumbel"])
        self.trainer = jaxcomm.Trainer(game, channel=channel, optimizer=keep, dropout=0, **changes)
        self.fresh = jax.eval_shape(self.trainer.init, 0, games)
        state = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), self.fresh)
        state = state._replace(variables=with_params(self.params))
        self.agents = jaxcomm.Agents.of(self.trainer, state).batched

        @jax.jit
        def everything(state):
            _, (_, trained) = training_loss(self.trainer, state.params, games)
            greedy = greedy_play(self.trainer, state.params, games)
            return self.trainer.step(state, games), trained, greedy

        (after, self.logs), self.trained, self.greedy = everything(state)
        self.gradient = {agent: own[0] for agent, own in after.optimizer.items()}


def load(name):
    return dict(np.load(Path(__file__).parent / "data" / f"{name}_step.npz"))


@pytest.fixture(scope="module")
def concept():
    step = load("concept")
    games = {name: step[name] for name in ("speaker_objects", "listener_objects")}
    games |= {"labels": step["listener_labels"], "meanings": np.zeros((16, 3), int)}
    sizes = {"speaker_width": 16, "listener_width": 16, "embedding_size": 8}
    return Replay(step, ConceptGame(), games, temperature=float(step["temperature"]), **sizes)


@pytest.fixture(scope="module")
def discrimination():
    step = load("discrimination")
    games = {name: step[name] for name in ("objects", "target", "necessary")}
    games["meanings"] = np.zeros((16, 5), int)
    sizes = {"speaker_width": 16, "listener_width": 16, "feed_forward": 24, "vocabulary": 12}
    return Replay(step, DiscriminationGame(), games, cost_threshold=1.2, **sizes)


@dataclass(frozen=True)
class EightRelations(ReconstructionGame):
    events = SimpleNamespace(relations=8)


def reconstruction_replay(name, mask_absent):
    step = load(name)
    games = {name: step[name] for name in ("relation", "entities", "present", "hidden")}
    games["meanings"] = np.zeros((16, 54), int)
    sizes = {"speaker_width": 16, "listener_width": 16, "feed_forward": 24, "vocabulary": 12}
    cost = {"length_cost": 0.3, "cost_threshold": 58}
    game = EightRelations(mask_absent=mask_absent)
    return Replay(step, game, games, speaker_layers=1, temperature=1.25, **sizes, **cost)


@pytest.fixture(scope="module")
def reconstruction():
    return reconstruction_replay("reconstruction", mask_absent=False)


@pytest.fixture(scope="module")
def reconstruction_masked():
    return reconstruction_replay("reconstruction_masked", mask_absent=True)


@pytest.mark.parametrize("name", GAMES)
def test_loss_and_every_gradient(name, request):
    replay = request.getfixturevalue(name)
    assert_close(replay.logs["loss"], replay.step["train_loss"])
    gradient, expected = flatten_dict(replay.gradient, sep="."), ours(replay.step, "grad/")
    assert gradient.keys() == expected.keys()
    for path in expected:
        assert_close(gradient[path], expected[path], path)


@pytest.mark.parametrize("name", GAMES)
def test_fresh_parameters_have_the_programs_shapes(name, request):
    replay = request.getfixturevalue(name)
    assert jax.tree.map(np.shape, replay.fresh.params) == jax.tree.map(np.shape, replay.params)


def test_concept_outputs(concept):
    step, trained, greedy = concept.step, concept.trained, concept.greedy
    assert_close(trained.message.vectors, step["train_message"])
    assert_close(trained.output, step["train_scores"][np.arange(16), trained.message.last])
    assert np.array_equal(greedy.message.symbols, step["greedy_message"])
    ends = (step["greedy_message"] == 0).argmax(axis=1)
    assert_close(greedy.output, step["greedy_scores"][np.arange(16), ends])


@pytest.mark.parametrize("name", GAMES[1:])
def test_attention_outputs(name, request):
    replay = request.getfixturevalue(name)
    step, trained, greedy = replay.step, replay.trained, replay.greedy
    for played, key in ((trained, "train_message"), (greedy, "greedy_message")):
        assert np.array_equal(played.message.symbols * played.message.mask, step[key])
    assert_close(trained.score.loss, step["train_task_loss"])
    penalty = least_effort(replay.trainer.settings, trained.score, trained.message.length)
    assert_close(penalty, step["train_penalty"])
    if name == "discrimination":
        assert_close(greedy.output, step["greedy_scores"])
    else:
        assert_close(trained.score.gate, step["train_value_loss"])
        assert_close(greedy.output.values, step["greedy_values"])
        assert_close(greedy.output.presence, step["greedy_presence"])


@pytest.mark.parametrize("name", GAMES[1:])
def test_probes(name, request):
    replay = request.getfixturevalue(name)
    task_loss, log_prob = replay.agents.rate(replay.games, replay.step["probe_message"])
    assert_close(task_loss, replay.step["probe_task_loss"])
    assert_close(log_prob, replay.step["probe_log_prob"])
