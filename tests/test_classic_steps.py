"""Three Adam steps of each of EGG's own programs, replayed through the step that training takes."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict
from support import scripted_channel

import jaxcomm
from jaxcomm import AttributeValueGame, ReferentialGame, ZipfGame
from jaxcomm.training import objective

GAMES = ["referential", "attribute_value", "zipf"]
# How the files' parameter names become ours. The first pattern that matches applies.
RENAMES = [
    (r"\.(rnn|gru|lstm)\.", ".agent."),
    (r"\.symbol\.table", ".agent.symbol.vectors"),
    (r"\.(input|output|candidate)\.", r".game.\1."),
    (r"\.", ".agent."),
]
WIDTHS = {"speaker_width": 16, "listener_width": 16}


def assert_close(actual, expected, name="", atol=1e-6):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=atol, err_msg=name)


class Replay:
    def __init__(self, name, game, games, **changes):
        self.name = name
        self.file = file = dict(np.load(Path(__file__).parent / "data" / f"{name}_steps.npz"))
        channel = scripted_channel(lambda turn: jnp.asarray(file["gumbel"])[turn.epoch])
        trainer = jaxcomm.Trainer(game, channel=channel, **WIDTHS, **changes)
        batches, greedy = games(file)
        state = jax.jit(trainer.init)(0, greedy)
        self.fresh, params = state.params, unflatten_dict(self.ours("param/"), ".")
        variables = {
            agent: state.variables[agent] | {"params": params[agent]} for agent in self.fresh
        }

        # The recorded greedy play is that of the recorded final parameters.
        final = unflatten_dict(self.ours("final/"), ".")
        recorded = {agent: variables[agent] | {"params": final[agent]} for agent in final}

        def epoch(state, batch):
            turn = trainer.turn(16, jax.random.key(0), state.epoch)
            keys = dict.fromkeys(params, turn.key)
            _, (_, _, play) = objective.loss(trainer.wiring, state.variables, batch, turn, keys)
            after, logs = trainer.step(state, batch)
            entropy = channel.entropy(play.message, play.logits, turn)
            log_prob = channel.log_prob(play.message, play.logits, turn)
            seen = (state, play, logs, entropy, log_prob)
            return after._replace(epoch=after.epoch + 1), seen

        @jax.jit
        def everything(state):
            last, seen = jax.lax.scan(epoch, state, batches)
            turn = trainer.turn(len(greedy["meanings"]), jax.random.key(0))
            games = jax.tree.map(jnp.asarray, greedy)
            return last, seen, objective.play_greedily(trainer.wiring, recorded, games, turn)

        self.last, seen, (self.greedy, _) = everything(state._replace(variables=variables))
        self.before, self.trained, self.logs, self.entropy, self.log_prob = seen

    def ours(self, prefix):
        tree = {}
        for name in (name for name in self.file if name.startswith(prefix)):
            path = name.removeprefix(prefix)
            path = next(re.sub(a, b, path, count=1) for a, b in RENAMES if re.search(a, path))
            if self.name == "referential":
                path = re.sub(r"game\.\w+", "game.item", path)
            tree[path] = self.file[name]
        if self.name == "attribute_value":  # EGG's listener has a row 0 that no symbol uses
            tree["listener.agent.symbol.vectors"] = tree["listener.agent.symbol.vectors"][1:]
        return tree

    def gradient(self, step):
        """The gradient of a step, from how it moved Adam's mean: m′ = 0.9·m + 0.1·g."""
        stacked = jax.tree.map(
            lambda *each: np.concatenate([each[0], each[1][None]]),
            self.before.optimizer,
            self.last.optimizer,
        )
        means = flatten_dict({agent: own[0][0].mu for agent, own in stacked.items()}, sep=".")
        return {path: 10 * (each[step + 1] - 0.9 * each[step]) for path, each in means.items()}


@pytest.fixture(scope="module")
def referential():
    def games(candidates, target):
        shown = np.ravel_multi_index(tuple(np.moveaxis(candidates.astype(int) - 1, -1, 0)), [4] * 5)
        item = np.take_along_axis(shown, target[..., None], axis=-1)
        return {"meanings": item, "item": item[..., 0], "candidates": shown, "target": target}

    return Replay(
        "referential",
        ReferentialGame(encoding="integer"),
        lambda file: [games(file[f"{k}candidates"], file[f"{k}target"]) for k in ("", "greedy_")],
        **{"speaker": "rnn", "listener": "rnn", "embedding_size": 10},
        **{"vocabulary": 8, "max_length": 3, "estimator": "soft"},
        **{"temperature": 1, "temperature_decay": 0.9, "min_temperature": 0.1},
        **{"speaker_learning_rate": 0.01, "listener_learning_rate": 0.003},
    )


@pytest.fixture(scope="module")
def attribute_value():
    return Replay(
        "attribute_value",
        AttributeValueGame(attributes=3, values=4),
        lambda file: [{"meanings": file[key]} for key in ("objects", "greedy_objects")],
        **{"speaker_embedding_size": 5, "listener_embedding_size": 30},
        **{"vocabulary": 6, "max_length": 3, "entropy_bonus": 0.5, "learning_rate": 0.01},
    )


@pytest.fixture(scope="module")
def zipf():
    return Replay(
        "zipf",
        ZipfGame(inputs=10),
        lambda file: [{"meanings": each[..., None]} for each in (file["inputs"], np.arange(10))],
        **{"vocabulary": 4, "max_length": 5, "embedding_size": 10, "baseline": "running_mean"},
        **{"entropy_bonus": 1, "length_cost": 0.1, "learning_rate": 0.01},
    )


@pytest.mark.parametrize("name", GAMES)
def test_gradients_and_final_parameters(name, request):
    replay = request.getfixturevalue(name)
    fresh, final = (flatten_dict(each, sep=".") for each in (replay.fresh, replay.last.params))
    assert jax.tree.map(np.shape, fresh) == jax.tree.map(np.shape, replay.ours("param/"))
    for step, prefix in ((0, "first_grad/"), (2, "third_grad/")):
        gradient = replay.gradient(step)
        for path, expected in replay.ours(prefix).items():
            assert_close(gradient[path], expected, prefix + path)
    for path, expected in replay.ours("final/").items():
        assert_close(final[path], expected, path, atol=1e-5)


def test_referential_outputs(referential):
    file, greedy = referential.file, referential.greedy
    assert_close(referential.logs["loss"], file["train_loss"])
    assert_close(referential.trained.message.vectors, file["train_message"])
    assert np.array_equal(greedy.message.symbols, file["greedy_message"])
    assert_close(greedy.output, file["greedy_scores"][np.arange(16), file["greedy_length"] - 1])
    assert_close(greedy.score.loss, file["greedy_task_loss"])


@pytest.mark.parametrize("name", GAMES[1:])
def test_reinforce_outputs(name, request):
    replay = request.getfixturevalue(name)
    file = replay.file
    for kind, play in (("train", replay.trained), ("greedy", replay.greedy)):
        heard = play.heard.vectors.argmax(axis=-1) + (name == "attribute_value")
        assert np.array_equal(heard, file[f"{kind}_message"])
        # These come from our own updated parameters, so they share the tolerance of those.
        assert_close(play.output, file[f"{kind}_scores"], atol=1e-5)
        assert_close(play.score.loss, file[f"{kind}_task_loss"])
    assert_close(replay.trained.output[0], file["train_scores"][0])
    assert_close(replay.entropy, file["train_entropy"])
    assert_close(replay.log_prob, file["train_log_prob"])
    # EGG has a baseline for the task and another for length. One of their sum does the same.
    baseline = replay.before.variables["speaker"]["baseline"]["channel"]["mean"]
    assert_close(baseline, file["train_baseline_task"] + file.get("train_baseline_length", 0))
    charged = file["length_cost"] * file.get("train_length", 0)
    assert_close(replay.logs["loss"], (file["train_task_loss"] + charged).mean(axis=1))


def test_the_zero_split_is_eggs(attribute_value):
    data = AttributeValueGame(attributes=3, values=4, split="zero").generate(5)
    for ours, theirs in (("train", "train"), ("test", "test"), ("new_value", "zero")):
        assert np.array_equal(data[ours]["meanings"], attribute_value.file[f"split_{theirs}"])
