"""A transcript that lists each input once, with its `frequency`."""

import numpy as np
import pytest

from jaxcomm import metrics

MESSAGES = ["a", "ab", "bb", "abc"]


@pytest.mark.parametrize("scale", [1, 1 / 15, 0.1])
def test_means_and_the_abbreviation_test_are_weighted(scale):
    games = {"accuracy": np.array([1, 0, 1, 0]), "frequency": scale * np.array([8, 4, 2, 1])}
    values = metrics.measure(games | {"messages": MESSAGES}).values
    names = ("accuracy", "weighted_accuracy", "length", "weighted_length", "abbreviation_p_value")
    assert [values[name] for name in names] == pytest.approx([0.5, 10 / 15, 2, 23 / 15, 1 / 12])


def test_many_messages_are_tested_as_if_each_were_listed_that_often():
    rng = np.random.default_rng(0)
    messages = [letter * rng.integers(1, 5) for letter in "abcdefghijkl"]
    counts = rng.integers(1, 30, size=12)
    stated = metrics.measure({"messages": messages, "frequency": counts / counts.sum()}).values
    listed = metrics.abbreviation(np.repeat(messages, counts), permutations=20_000)
    assert stated["abbreviation_p_value"] == pytest.approx(listed.p_value, abs=0.05)


def test_frequencies_that_are_none_leave_these_metrics_undefined():
    result = metrics.measure({"messages": MESSAGES, "frequency": np.array([1, -1, 2, 1])})
    assert np.isnan([result.values["weighted_length"], result.values["abbreviation_p_value"]]).all()
    assert any("frequency does not have" in note for note in result.notes)
