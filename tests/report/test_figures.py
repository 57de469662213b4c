import doctest
import importlib

import matplotlib
import numpy as np
import pandas as pd
import pytest
from report.folders import edit_table, write_grid, write_run
from report.tables import legend

import jaxcomm
from jaxcomm.report import plot_curves, plot_grid, plot_means

SHAPES = [
    {"listener": "gru", "estimator": "soft"},
    {"listener": "transformer", "estimator": "straight_through"},
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("figures") / "runs"
    write_run(root / "free", [0.6, 0.7, 0.9], settings={"length_cost": 0.0})
    write_run(root / "cost", [0.5, 0.65, 0.75], settings={"length_cost": 0.1})
    skills = [[[0.3, 0.9], [0.3, 0.3]], [[1.2, 1.2], [0.6, 1.2]]]
    write_grid(root / "grid", SHAPES, [0.1, 0.02], skills)
    return root


def track(folder, metric, values):
    """`values[run][epoch]`, where None stands for an epoch that the run did not reach."""
    rows = [
        (run, 10 + run, 10 * (step + 1), metric, value)
        for run, own in enumerate(values)
        for step, value in enumerate(own)
        if value is not None
    ]
    table = pd.DataFrame(rows, columns=["run", "seed", "epoch", "metric", "value"])
    table.to_csv(folder / "tracked.csv", index=False)
    return folder


@pytest.mark.parametrize("module", ["differences", "intervals", "plots", "writing"])
def test_the_docstrings_examples(runs, monkeypatch, module):
    monkeypatch.chdir(runs.parent)
    result = doctest.testmod(importlib.import_module(f"jaxcomm.report.{module}"))
    assert result.attempted and not result.failed


def test_a_curve_is_the_mean_with_its_t_interval(runs):
    (axes,) = plot_curves(runs / "free", runs / "cost").axes
    free, cost = axes.lines
    np.testing.assert_allclose(free.get_xydata(), np.outer([1, 2, 3], [1, 2.2 / 9]))
    assert cost.get_ydata()[-1] == pytest.approx(1.9 / 3)
    outline = axes.collections[0].get_paths()[0].vertices
    at_end = outline[outline[:, 0] == 3, 1]
    margin = 4.3027 * np.std([0.6, 0.7, 0.9], ddof=1) / np.sqrt(3)
    assert (at_end.min(), at_end.max()) == pytest.approx(2.2 / 3 + np.array([-1, 1]) * margin, 1e-4)


def test_the_mean_ends_where_a_seed_stops_and_omits_a_diverged_one(build, tmp_path):
    values = [[1, 2, None], [2, 3, 9], [3, 4, 8], [50, 50, 50]]
    folder = track(write_run(tmp_path / "run", [1] * 4, diverged=[3]), "my_loss", values)
    with pytest.warns(UserWarning, match="seed 13"):
        asked = plot_curves(folder, metrics="my_loss")
    for figure in (asked, build(folder).figures["tracked"]):
        mean, *thin = figure.axes[0].lines
        np.testing.assert_array_equal(mean.get_xydata(), [[10, 2], [20, 3]])
        np.testing.assert_array_equal(
            [each.get_ydata() for each in thin], [[2, np.nan], [3, 9], [4, 8]]
        )


def test_a_metric_may_be_tracked_in_one_folder_only(build, runs, tmp_path):
    folder = track(write_run(tmp_path / "run"), "topsim", [[0.1, 0.2], [0.3, 0.4]])
    report = build(runs / "free", folder, labels=["untracked", "tracked"])
    assert legend(report.figures["tracked"]) == ["tracked"]
    colours = [
        report.figures[name].legends[0].get_lines()[-1].get_color()
        for name in ("tracked", "curves-mean")
    ]
    assert colours[0] == colours[1]


def test_legends_name_settings_unless_there_are_labels(build, runs):
    pair = runs / "free", runs / "cost"
    assert legend(plot_means(*pair)) == ["length_cost = 0.0", "length_cost = 0.1"]
    assert legend(plot_curves(*pair, labels=["free", "costly"])) == ["free", "costly"]
    name = "listener = transformer, learning_rate = 0.02, estimator = straight_through"
    report = build(runs / "grid")
    each_run, means = (legend(report.figures[f"curves{kind}-1-grid"]) for kind in ("", "-mean"))
    assert len(means) == 4 and name in means
    assert sorted(each_run) == sorted([*means, "train", "validation"])


def test_a_heat_map_has_each_combination_s_mean_on_one_scale(runs):
    train, test, _ = plot_grid(runs / "grid", splits=["train", "test"]).axes
    np.testing.assert_allclose(test.collections[0].get_array(), [[0.1, 0.2], [0.3, 0.4]])
    assert [text.get_text() for text in test.get_xticklabels()] == ["0.02", "0.1"]
    assert train.get_ylabel() == "listener, estimator"
    assert train.get_yticklabels()[0].get_text() == "gru, soft"
    assert train.collections[0].get_clim() == test.collections[0].get_clim()


def test_a_heat_map_says_where_a_cell_has_fewer_seeds(tmp_path):
    grid = write_grid(tmp_path / "g", SHAPES, [0.1], [[[0.3, 0.9]], [[0.6, 0.6]]])
    edit_table(grid / "shape-000" / "runs.csv", lambda t: t.assign(status=["diverged", "finished"]))
    with pytest.warns(UserWarning, match="diverged"):
        axes, _ = plot_grid(grid).axes
    assert [text.get_text() for text in axes.texts] == ["0.300\n(n = 1)", "0.200"]


def test_a_saved_figure_has_a_column_s_width_and_no_type_3_font(runs, tmp_path):
    before = dict(matplotlib.rcParams)
    figure = plot_curves(runs / "free", runs / "cost")
    figure.savefig(tmp_path / "curves.pdf")
    saved = (tmp_path / "curves.pdf").read_bytes()
    assert b"/Type3" not in saved and b"/FontFile2" in saved
    assert dict(matplotlib.rcParams) == before
    assert figure.get_figwidth() == 3.03
    assert plot_curves(runs / "free", width=5.5).get_figwidth() == 5.5


@pytest.mark.parametrize(
    ("plot", "keywords", "cause"),
    [
        (plot_curves, {"metrics": "topsim"}, "must be one of accuracy, loss, length, not 'topsim'"),
        (plot_curves, {"split": "test"}, "split must be one of validation, train"),
        (plot_curves, {"width": "wide"}, 'width must be "column"'),
        (plot_curves, {"width": 0}, 'width must be "column"'),
        (plot_means, {"metrics": "nmi"}, "needs a meaning that occurs in two games"),
        (plot_grid, {}, "free is not a grid search"),
    ],
)
def test_bad_arguments_are_refused(runs, plot, keywords, cause):
    with pytest.raises(jaxcomm.InputError, match=cause):
        plot(runs / "free", **keywords)
