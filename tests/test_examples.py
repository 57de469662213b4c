"""Each example learns what it says, through public names alone."""

import ast

import numpy as np
import pytest
from support import ROOT, finish, start

import jaxcomm

EXAMPLES = ROOT / "examples"


def run_of(name, out):
    finish(start(EXAMPLES / name, out))
    return jaxcomm.load(out, import_game=True)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_uses_only_public_names(file):
    used = set()
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        match node:
            case ast.Attribute(value=ast.Name("jaxcomm"), attr=name):
                used.add(name)
            case ast.ImportFrom(module=module, names=names) if module.startswith("jaxcomm"):
                used |= {f"{module}.{each.name}".removeprefix("jaxcomm.") for each in names}
    assert used
    assert used <= {*jaxcomm.__all__}


@pytest.mark.slow
@pytest.mark.optimised
class TestLearning:
    def test_perceptrons_learn_the_concept_game(self, tmp_path):
        assert run_of("own_agent.py", tmp_path).transcript("validation").accuracy.mean() > 0.85

    def test_a_quantised_channel_carries_the_concept_in_its_symbols(self, tmp_path):
        run = run_of("quantised_channel.py", tmp_path)
        said, agents = run.transcript("validation"), run.agents()
        assert said.accuracy.mean() > 0.85
        games = agents.games("validation")
        scores = agents.batched.listen(games, said.messages[0])
        assert np.mean((scores > 0) == games["labels"]) == pytest.approx(
            said.accuracy.mean(), abs=1e-3
        )

    def test_an_auxiliary_loss_lowers_the_entropy_that_it_charges_for(self, tmp_path):
        run = run_of("auxiliary_loss.py", tmp_path)
        entropy = run.tracked.query("metric == 'symbol_entropy'").set_index("epoch").value
        assert entropy[60] < entropy[20] - 0.5
        assert run.transcript("validation").accuracy.mean() > 0.75

    def test_a_convolutional_encoder_learns_with_its_batch_statistics(self, tmp_path):
        run = run_of("image_game.py", tmp_path)
        assert run.transcript("test").accuracy.mean() > 0.6  # chance is 1/16
        for agent in run.agents().variables.values():
            assert agent["batch_stats"]["game"]["BatchNorm_0"]["mean"].any()

    def test_a_loop_of_ones_own_learns(self):
        assert float(finish(start(EXAMPLES / "own_loop.py")).split()[-1]) > 0.8
