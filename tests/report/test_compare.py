import math

import numpy as np
import pandas as pd
import pytest
from report.folders import edit_config, edit_table, write_grid, write_run, write_search
from report.tables import shown

import jaxcomm
from jaxcomm.report import compare
from jaxcomm.report.differences import holm

# Student's sleep data, for which R's t.test gives the figures below. Test accuracy is skill / 3.
FIRST = 3 * np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
SECOND = 3 * np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
PAIRED = [-1.58, -2.4598858, -0.7001142, 0.002833]
WELCH = [-1.58, -3.3654832, 0.2054832, 0.07939]
ACCURACY = {"metrics": "accuracy", "splits": "test"}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("sleep") / "first", FIRST)


def figures(table):
    (found,) = table.itertuples()
    return found.test, pytest.approx([found.difference, found.low, found.high, found.p_value], 1e-3)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("paired", PAIRED)),
        ({"data_digest": "other games"}, ("Welch", WELCH)),
        ({"runs": [{"seed": 11 + run} for run in range(10)]}, ("Welch", WELCH)),
        # The first seed's games are the same, and so is the digest. The other seeds' are not.
        ({"runs": [{"seed": 10 + run, "data_seed": 10} for run in range(10)]}, ("Welch", WELCH)),
    ],
)
def test_runs_are_paired_only_if_they_share_seeds_and_games(first, tmp_path, changes, expected):
    second = write_run(tmp_path / "second", SECOND)
    edit_config(second, **changes)
    assert figures(compare(jaxcomm.load(first), str(second), **ACCURACY)) == expected


def test_pairs_go_by_seed_and_not_by_position(first, tmp_path):
    second = write_run(tmp_path / "second", SECOND[::-1])
    edit_config(second, runs=[{"seed": 19 - run} for run in range(10)])
    assert figures(compare(first, second, **ACCURACY)) == ("paired", PAIRED)


def test_a_diverged_seed_is_left_out_with_a_warning(first, tmp_path):
    second = write_run(tmp_path / "second", [*SECOND, 1000], diverged=[10])
    with pytest.warns(UserWarning, match="seed 20 in epoch 3"):
        assert figures(compare(first, second, **ACCURACY)) == ("paired", PAIRED)
    third = write_run(tmp_path / "third", SECOND, diverged=[9])
    with pytest.warns(UserWarning, match="seed 19"):
        (found,) = compare(first, third, **ACCURACY).itertuples()
    assert (found.test, found.seeds, found.other_seeds) == ("Welch", 10, 9)
    assert found.difference == pytest.approx((FIRST.mean() - SECOND[:9].mean()) / 3)


def test_only_real_tests_count_as_comparisons(first, tmp_path):
    second = write_run(tmp_path / "second", SECOND)
    longer = lambda rows: rows.assign(value=rows.value + 0.1 * (rows.metric == "length"))  # noqa: E731
    edit_table(second / "summary.csv", longer)
    table = compare(first, second)
    assert list(table.columns[:6]) == ["split", "metric", "difference", "low", "high", "p_value"]
    by_metric = table[table.split == "test"].set_index("metric")
    # Every seed is longer by the same amount, which is no ground for a p-value of 0.
    assert by_metric.difference["length"] == pytest.approx(-0.1)
    assert by_metric.test["length"] == "none" and math.isnan(by_metric.p_value["length"])
    assert "topsim_sampled" not in by_metric.index
    tested = table[table.test != "none"]
    assert set(table.comparisons) == {len(tested)} and len(tested) > 2
    assert tested.p_holm.min() == pytest.approx(tested.p_value.min() * len(tested))


def test_holm_s_correction():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm(np.array([0.6, 0.7])) == pytest.approx([1, 1])


def test_what_cannot_be_compared_is_refused(first, tmp_path):
    second = write_run(tmp_path / "second")
    for other, keywords, cause in [
        (second, {"metrics": "acuracy"}, "a metric must be one of .*accuracy.*not 'acuracy'"),
        (second, {"splits": ["ood"]}, "a split must be one of train, test"),
        (second, {"metrics": []}, "name at least a metric"),
        (write_run(tmp_path / "a", finished=False), {}, "a is unfinished"),
        (write_run(tmp_path / "b", diverged=[0, 1]), {}, "every run of b diverged"),
        (write_search(tmp_path / "c", [0.1, 0.2], [0.1, 0.2]), {}, "c is a search"),
    ]:
        with pytest.raises(jaxcomm.InputError, match=cause):
            compare(first, other, **keywords)


def test_the_report_compares_each_folder_with_the_first_of_its_game(build, first, tmp_path):
    second, third = (write_run(tmp_path / name, SECOND, digest=name) for name in ("games", "third"))
    elsewhere = write_run(tmp_path / "elsewhere")
    edit_config(elsewhere, game={"name": "another", "settings": {}, "meaning_distance": "hamming"})
    table = build(first, second, elsewhere, third).tables["comparisons"]
    assert table.caption == "Comparisons made: 4."
    assert set(zip(table.tidy.name, table.tidy.other, strict=True)) == {
        ("games", "first"),
        ("third", "first"),
    }
    assert [cells[3:] for cells in shown(table) if cells[1:3] == ["test", "accuracy"]] == [
        ["1.580 [0.700, 2.460]", "0.003", "0.011", "paired", "10 pairs"],
        ["1.580 [−0.205, 3.365]", "0.079", "0.159", "Welch", "10 and 10"],
    ]


def test_the_report_compares_a_grid_s_combinations(build, tmp_path):
    shapes = [{"listener": "gru"}, {"listener": "transformer"}]
    grid = write_grid(tmp_path / "g", shapes, [0.1], [[SECOND], [FIRST]])
    table = build(grid).tables["comparisons-1-g"].tidy
    table = table.merge(pd.DataFrame({"split": ["test"], "metric": ["accuracy"]}))
    assert (table.name[0], table.other[0]) == ("listener = transformer", "listener = gru")
    assert figures(table) == ("paired", PAIRED)
