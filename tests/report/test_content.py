import numpy as np
import pytest
import scipy.stats
from report.folders import (
    LEVELS,
    MEANINGS,
    edit_config,
    edit_table,
    transcript,
    write_run,
    write_search,
)
from report.tables import row, shown

from jaxcomm.report import mean_interval
from jaxcomm.report.intervals import spearman_interval
from jaxcomm.report.sections.examples import coloured


@pytest.fixture(scope="module")
def pair(build, tmp_path_factory):
    """One folder whose middle seed diverged, beside one that is tested on generic concepts."""
    root = tmp_path_factory.mktemp("pair")
    generic = {
        "train": transcript(MEANINGS[LEVELS > 1], [0.3]),
        "test": transcript(MEANINGS[LEVELS == 1], [0.3]),
    }
    return build(
        write_run(root / "specific", (0.6, 0.0, 0.9), diverged=[1]),
        write_run(root / "generic", [0.3], splits=generic),
    )


def test_the_mean_s_interval_agrees_with_scipy():
    values = np.random.default_rng(1).exponential(size=30)
    theirs = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    ours = mean_interval([*values, np.nan])
    assert ours.size == 30 and ours.value == pytest.approx(values.mean())
    assert ours[2:] == pytest.approx(tuple(theirs))


@pytest.mark.parametrize("seeds", [2, 5])
def test_the_interval_covers_the_true_mean_95_times_in_100(seeds):
    samples = np.random.default_rng(0).normal(size=(1000, seeds))
    covered = [low < 0 < high for _, _, low, high in map(mean_interval, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)  # three standard errors


def test_the_correlation_and_its_interval_agree_with_scipy():
    x, noise = np.random.default_rng(2).normal(size=(2, 40))
    x, y = x.round(1), x + noise

    def rho(x, y, axis):
        return scipy.stats.pearsonr(*scipy.stats.rankdata([x, y], axis=-1), axis=-1).statistic

    theirs = scipy.stats.bootstrap((x, y), rho, paired=True, method="percentile")
    ours = spearman_interval([*x, np.nan], [*y, 0])
    assert ours.size == 40 and ours.value == pytest.approx(scipy.stats.spearmanr(x, y).statistic)
    assert ours[2:] == pytest.approx(tuple(theirs.confidence_interval), abs=0.04)


def test_a_diverged_seed_is_named_and_never_counted(pair):
    assert "seed 11 in epoch 3" in pair.notices
    accuracy = row(pair.tables["results"], name="specific", split="test", metric="accuracy")
    margin = 12.7062 * 0.05  # t for one degree of freedom, times the standard error
    expected = [2, 0.25, 0.25 - margin, 0.25 + margin]
    assert list(accuracy[["seeds", "mean", "low", "high"]]) == pytest.approx(expected, abs=1e-5)
    legend = pair.figures["curves-1-specific"].legends[0]
    assert [text.get_text() for text in legend.get_texts()] == [
        "seed 10",
        "seed 12",
        "train",
        "validation",
    ]
    assert set(pair.tables["examples-1-specific"].tidy.seed) == {10, 12}


def test_a_single_seed_says_so_and_has_no_interval(pair):
    assert "generic rests on a single seed" in pair.notices
    assert "specific rests" not in pair.notices
    assert shown(pair.tables["results"])[-1][:3] == ["test", "generic", "0.300"]


def test_levels_and_contexts(pair):
    assert shown(pair.tables["accuracy-by-level"]) == [
        ["train", "specific", "0.750 [−1.156, 2.656]", "0.375 [−0.578, 1.328]", ""],
        ["train", "generic", "", "0.150", "0.100"],
        ["test", "specific", "", "", "0.250 [−0.385, 0.885]"],
        ["test", "generic", "0.300", "", ""],
    ]
    lengths = pair.tables["length-by-level"].tidy
    assert list(lengths["mean"]) == list(lengths.level)
    odd = row(pair.tables["accuracy-by-context"], name="specific", split="train", context=1)
    assert odd["mean"] == pytest.approx(np.mean(0.75 / LEVELS[LEVELS < 3][1::2]))


def test_each_group_has_its_own_nmi(build, tmp_path):
    splits = {"train": transcript(np.tile(MEANINGS, (2, 1)), [1])}
    splits["train"]["messages"][:, np.tile(LEVELS, 2) == 1] = [7, 0, 0, 0]
    table = build(write_run(tmp_path / "run", [1], splits=splits)).tables["nmi-by-level"].tidy
    assert dict(zip(table.level, table["mean"], strict=True)) == pytest.approx({1: 0, 2: 1, 3: 1})


def test_topsim_to_generic_is_undefined_and_explained(pair):
    assert [cells[-1] for cells in shown(pair.tables["topsim"]) if "generic" in cells] == [
        "undefined"
    ]
    assert "generic: the test split holds only level-1 meanings" in pair.text
    assert "specific: the test split" not in pair.text


def test_the_heat_map_and_the_lexicon_recover_the_language(pair):
    shares = pair.figures["symbols-1-specific"].axes[0].images[0].get_array()
    # Of the five training meanings with a value, one has each value of each other attribute.
    expected = np.where(np.kron(np.eye(3), np.ones((2, 2))), np.eye(6), 0.2)
    np.testing.assert_allclose(shares, expected)
    lexicon = pair.tables["lexicon-1-specific"].tidy
    assert list(lexicon.symbol) == list(1 + 2 * lexicon.attribute + lexicon.value)


@pytest.mark.parametrize("stem", ["examples-1-specific", "examples-2-generic"])
def test_examples_show_two_parts_and_their_concatenation(pair, stem):
    table = pair.tables[stem]
    assert len(table.blocks) == 8
    for first, second, whole in table.blocks:
        values = [(at, int(value)) for at, value in enumerate(whole[0].split()) if value != "*"]
        one, other = (str(1 + 2 * attribute + value) for attribute, value in values)
        assert (first[1], second[1]) == ([(one, "first")], [(other, "second")])
        assert whole[1:3] == [first[1] + second[1], "yes"]


@pytest.mark.parametrize(
    ("whole", "styles"),
    [
        ((5, 2, 1, 5), "second second first first"),
        ((2, 9, 5, 1), "second plain both first"),
    ],
)
def test_colours_follow_position_in_a_concatenation_and_symbols_elsewhere(whole, styles):
    assert [span.style for span in coloured(whole, (1, 5), (5, 2))] == styles.split()


def test_an_entity_is_one_part(build, tmp_path):
    meanings = np.array([[0, 1, -1, -1], [-1, -1, 1, 0], [0, 1, 1, 0]])
    games = transcript(meanings, [1]) | {"present": np.ones((1, 3, 2), bool)}
    games["hidden"] = meanings[None, :, ::2] >= 0
    games["messages"] = np.array([[[4, 0, 0], [6, 0, 0], [6, 4, 0]]])
    report = build(write_run(tmp_path / "run", [1], splits={"train": games}))
    assert list(report.tables["length-by-level"].tidy.level) == [1, 2]
    assert shown(report.tables["examples-1-run"]) == [
        ["01 *", "4", ""],
        ["* 10", "6", ""],
        ["01 10", "6 4", "yes"],
    ]


def test_nmi_by_level_is_computed_if_the_summary_lacks_it(build, tmp_path):
    twice = {"train": transcript(np.tile(MEANINGS, (2, 1)), [1])}
    path = write_run(tmp_path / "run", [1], splits=twice)
    rows = (path / "summary.csv").read_text().splitlines()
    (path / "summary.csv").write_text("".join(f"{r}\n" for r in rows if "nmi_level" not in r))
    assert list(build(path).tables["nmi-by-level"].tidy["mean"]) == pytest.approx([1, 1, 1])


def test_examples_prefer_parts_that_are_not_silent(build, tmp_path):
    games = transcript(MEANINGS[LEVELS < 3], [1])
    games["messages"][0, (games["meanings"][0] == [0, -1, -1]).all(axis=1)] = 0
    report = build(write_run(tmp_path / "run", [1], splits={"train": games}))
    # Four of the twelve two-part meanings have that part, which leaves eight.
    messages = [cells[1] for cells in shown(report.tables["examples-1-run"])]
    assert len(messages) == 8 * 3 and "empty" not in messages


def test_counts_are_shown_as_whole_numbers(build, tmp_path):
    (row,) = shown(build(write_run(tmp_path / "run")).tables["reuse"])
    assert row[4] == "8 [8, 8]"


def test_sections_that_do_not_apply_are_left_out(build, tmp_path):
    games = transcript(MEANINGS[LEVELS == 3], [1, 1])
    games = {name: games[name] for name in ("meanings", "messages", "length", "accuracy", "loss")}
    games["messages"][:] = 0
    report = build(write_run(tmp_path / "run", splits={"train": games, "test": games}))
    assert report.titles == [
        *("Runs", "Settings", "Results", "Learning curves", "Topsim, train against test"),
        *("Reuse and novelty", "Example messages"),
    ]
    assert {cells[1] for cells in shown(report.tables["examples-1-run"])} == {"empty"}


def test_an_unfinished_run_shows_progress_and_no_outdated_results(build, tmp_path):
    folder = write_run(tmp_path / "run", finished=False, epochs=9)
    edit_config(folder, runs=[{"seed": 10}, {"seed": 11}, {"seed": 12}])
    report = build(folder)
    assert "run is unfinished, at epoch 0 to 3 of 9" in report.notices
    assert report.titles == ["Runs", "Settings", "Learning curves"]
    assert [cells[-1] for cells in shown(report.tables["seeds"])] == ["0.600", "0.900", ""]
    for table in folder.glob("*.csv"):
        table.unlink()
    assert build(folder).titles == ["Runs", "Settings"]


def test_a_folder_in_which_every_seed_diverged(build, tmp_path):
    report = build(write_run(tmp_path / "run", diverged=[0, 1]))
    assert report.titles == ["Runs", "Settings"]
    assert "seed 10 in epoch 3, seed 11 in epoch 3" in report.notices


def test_a_search_correlates_its_kept_runs_and_pools_none(build, tmp_path):
    skills, rates = [0.5, 0.8, 0.1, 0.3, 0.9, 0.6], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    report = build(write_search(tmp_path / "s", skills, rates, dropped=[4], diverged=[2]))
    assert "run 2 in epoch 3" in report.notices
    assert not {"results", "topsim", "search-grid-1-s"} & report.tables.keys()
    runs = report.tables["search-runs-1-s"].tidy
    np.testing.assert_allclose(runs.test_accuracy * 3, [0.5, 0.8, np.nan, 0.3, 0.9, 0.6])
    assert list(runs.learning_rate.astype(float)) == rates
    assert [cells[1:] for cells in shown(report.tables["search-correlations-1-s"])] == [
        ["Cˢ", "4", "−1.000"],
        ["test accuracy", "4", "1.000"],
    ]
    assert shown(report.tables["search-ranges-1-s"])[0] == ["Cᴸ", "4", "−0.700", "−0.450", "−0.200"]
    kept, dropped = report.figures["search-1-s"].axes[0].lines
    np.testing.assert_allclose(kept.get_xydata(), [[-0.5, -5], [-0.2, -8], [-0.7, -3], [-0.4, -6]])
    np.testing.assert_allclose(dropped.get_xydata(), [[-0.1, -9]])
    assert report.tables["examples-1-s"].header[1::2] == [
        "learning_rate = 0.4, seed 101, Cᴸ = −0.700",
        "learning_rate = 0.2, seed 100, Cᴸ = −0.200",
    ]


def test_one_shape_of_a_grid_is_pooled_only_within_a_setting(build, tmp_path):
    report = build(write_run(tmp_path / "g", [0.3, 0.6, 0.9, 0.6], rates=[0.1, 0.2, 0.1, 0.2]))
    assert "results" not in report.tables
    assert [cells[::2] for cells in shown(report.tables["search-grid-1-g"])] == [
        ["learning_rate = 0.1", "0.200 [−1.071, 1.471]"],
        ["learning_rate = 0.2", "0.200 [0.200, 0.200]"],
    ]


def test_an_unfinished_search_counts_only_results_that_are_up_to_date(build, tmp_path):
    folder = write_search(tmp_path / "s", [0.5, 0.8, 0.1], [0.1, 0.2, 0.3], planned=5)
    assert "unfinished: 3 of its 5 runs" in build(folder).notices
    edit_config(folder / "shape-000", finished=False)
    assert "unfinished: 1 of its 5 runs" in build(folder).notices
    standing = folder / "shape-001" / "runs.csv"
    standing.write_text(standing.read_text().replace(",3,3,", ",6,6,"))
    edit_table(standing.with_name("history.csv"), lambda rows: rows.assign(epoch=2 * rows.epoch))
    assert "unfinished: 0 of its 5 runs" in build(folder).notices
    (folder / "results.csv").unlink()
    assert build(folder).titles == ["Runs"]


def test_newer_metrics_are_shown_for_the_folders_that_store_them(build, tmp_path):
    twice = {"train": transcript(np.tile(MEANINGS, (2, 1)), [1, 1])}
    new, old = (write_run(tmp_path / name, splits=twice) for name in ("new", "old"))
    edit_table(old / "summary.csv", lambda rows: rows[rows.metric.isin(["accuracy", "nmi"])])
    tables = build(new, old).tables
    assert row(tables["results"], metric="ami")[["name", "mean"]].tolist() == [
        "new",
        pytest.approx(1),
    ]
    for metric in ("context_independence", "best_match"):
        assert row(tables["structure"], metric=metric)["mean"] == pytest.approx(1)
    assert set(tables["segmentation"].tidy.name) == {"new"}
    assert not {"structure", "segmentation", "abbreviation"} & build(old).tables.keys()
