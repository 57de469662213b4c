"""Steps of each game's original PyTorch program, replayed through the step that training takes."""

from pathlib import Path

import numpy as np
import pytest

from jaxcomm import AttributeValueGame
from jaxcomm.checkup.measurements import REPLAYS
from jaxcomm.checkup.recordings import Comparison, by_path, recording
from jaxcomm.games.catalogue import BUILT_IN


def mismatches(comparisons):
    errors = {each.name: each.error for each in comparisons}
    assert any(name.startswith("gradient") for name in errors)
    return {name: error for name, error in errors.items() if error > 1}


@pytest.mark.optimised
@pytest.mark.parametrize("game", BUILT_IN)
def test_every_output_and_gradient(game):
    assert mismatches(REPLAYS[game](recording(game))) == {}


@pytest.mark.slow
def test_reconstruction_with_absent_roles_masked():
    file = dict(np.load(Path(__file__).parent / "data" / "reconstruction_masked_step.npz"))
    assert mismatches(REPLAYS["reconstruction"](file, mask_absent=True)) == {}


@pytest.mark.optimised
def test_a_gradient_that_is_off_by_a_thousandth_is_found():
    file = recording("concept")
    file["grad/speaker.joint.W"] *= 1.001
    assert [*mismatches(REPLAYS["concept"](file))] == ["gradient of speaker.game.joint.W"]


@pytest.mark.parametrize(
    ("ours", "recorded", "error"),
    [
        ([1, -np.inf], [1, -np.inf], 0),
        ([0, 3e-6], [0, 0], 3),
        (1000.05, 1000, 0.5),
        ([1, np.nan], [1, 2], np.inf),
        ([1, 5], [1, -np.inf], np.inf),
        ([1, 1], 1, np.inf),
    ],
)
def test_an_error_is_a_share_of_the_tolerance(ours, recorded, error):
    assert Comparison("", ours, recorded).error == pytest.approx(error, rel=1e-3)


def test_a_missing_array_is_wrong():
    assert [each.error for each in by_path("", {"a": 0}, {"b": 0})] == [np.inf, np.inf]


def test_the_zero_split_is_eggs():
    data = AttributeValueGame(attributes=3, values=4, split="zero").generate(5)
    file = recording("attribute-value")
    for ours, theirs in (("train", "train"), ("test", "test"), ("new_value", "zero")):
        assert np.array_equal(data[ours]["meanings"], file[f"split_{theirs}"])
