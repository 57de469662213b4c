"""What a report must withhold, disclose or refuse, so that it does not mislead."""

import shutil

import numpy as np
import pandas as pd
import pytest
from report.folders import (
    LEVELS,
    MEANINGS,
    edit_config,
    edit_table,
    to_specific,
    transcript,
    write_grid,
    write_run,
)
from report.tables import row, shown
from support import ROOT

import jaxcomm
from jaxcomm.report import compare
from jaxcomm.store.folder import RunFolder

STORED = ROOT / "tests" / "data" / "format-1"


def test_nmi_and_its_kin_are_withheld_where_no_meaning_repeats(build, tmp_path):
    stored = pd.read_csv(STORED / "concept" / "summary.csv")
    assert stored.query("split == 'test' and metric == 'nmi'").value.notna().all()
    report = build(STORED / "concept")
    assert "No meaning occurs twice in these splits: concept (test)." in report.text
    for table, metric in [
        ("results", "nmi"),
        ("language", "effectiveness"),
        ("language", "consistency"),
    ]:
        assert row(report.tables[table], split="test", metric=metric).seeds == 0
        assert row(report.tables[table], split="train", metric=metric).seeds == 2
    for table in ("nmi-by-level", "nmi-by-context"):
        assert dict(report.tables[table].tidy.groupby("split").seeds.max()) == {
            "train": 2,
            "validation": 2,
            "test": 0,
        }
    table = compare(STORED / "concept", shutil.copytree(STORED / "concept", tmp_path / "copy"))
    kin = table[table.metric.str.contains("nmi|effectiveness|consistency")]
    assert list(kin.difference.isna()) == list(kin.split == "test")


def test_a_group_without_repeats_has_no_nmi_even_if_its_split_has(build, tmp_path):
    games = transcript(np.concatenate([MEANINGS, MEANINGS[LEVELS == 1]]), [1])
    report = build(write_run(tmp_path / "run", [1], splits={"train": games}))
    assert row(report.tables["results"], metric="nmi")["mean"] == pytest.approx(1)
    assert shown(report.tables["nmi-by-level"]) == [["train", "run", "1.000", *["undefined"] * 2]]


def test_tracked_nmi_is_withheld_too(build, tmp_path):
    splits = to_specific([1])
    folder = write_run(tmp_path / "run", [1], splits=splits | {"validation": splits["test"]})
    rows = "".join(f"0,10,1,{metric},0.9\n" for metric in ("nmi", "topsim"))
    (folder / "tracked.csv").write_text(f"run,seed,epoch,metric,value\n{rows}")
    assert [axes.get_ylabel() for axes in build(folder).figures["tracked"].axes] == ["topsim"]


def test_a_search_shows_the_settings_that_followed_the_searched_one(build, tmp_path):
    shapes = [
        {"listener": "gru", "estimator": "soft"},
        {"listener": "transformer", "estimator": "straight_through", "heads": 8},
    ]
    report = build(write_grid(tmp_path / "g", shapes, [0.1], [[[0.3]], [[0.6]]]))
    assert "depend on the searched ones: estimator, heads." in report.text
    assert report.tables["search-runs-1-g"].header[-3:] == ["listener", "estimator", "heads"]
    assert shown(report.tables["settings"]) == [
        ["listener", "varies: gru, transformer"],
        ["estimator", "varies: soft, straight_through"],
        ["heads", "varies: not set, 8"],
    ]


def test_every_setting_that_differs_between_folders_is_shown(build, tmp_path):
    own = {"speaker": "Mine(\n    width = 4\n)", "track": ["topsim"], "noise": 0.1, "extras": None}
    one = write_run(tmp_path / "one", settings={"speaker": "gru", "track": None})
    other = write_run(tmp_path / "other", settings=own)
    edit_config(other, runs=[{"seed": 10}, {"seed": 11, "data_seed": 10}])
    for folder in (one, other):
        game = {"name": "mine", "settings": {"file": f"{folder.name}.npy"}, "paths": ["file"]}
        edit_config(folder, game=game | {"meaning_distance": "hamming"})
    assert shown(build(one, other).tables["settings"]) == [
        ["file", "one.npy", "other.npy"],
        ["speaker", "gru", "Mine( width = 4 )"],
        ["track", "not set", '["topsim"]'],
        ["noise", "not set", "0.1"],
        ["data_seed", "not set", "10"],
    ]


def test_rounding_never_merges_two_settings(build, tmp_path):
    folder = write_run(tmp_path / "g", [0.3, 0.6] * 2, rates=[0.1000001, 0.1000002] * 2)
    assert len(shown(build(folder).tables["search-grid-1-g"])) == 2


@pytest.mark.parametrize("table", ["summary", "runs", "history"])
def test_a_table_that_has_lost_runs_is_refused(build, tmp_path, table):
    folder = write_run(tmp_path / "run", [0.1, 0.2, 0.3, 0.4, 0.5])
    edit_table(folder / f"{table}.csv", lambda rows: rows[rows.run < 2])
    with pytest.raises(jaxcomm.InputError, match=rf"{table}\.csv"):
        build(folder)


def test_a_missing_transcript_is_refused(build, tmp_path):
    folder = write_run(tmp_path / "run")
    (folder / "messages" / "test.npz").unlink()
    with pytest.raises(jaxcomm.InputError, match="test"):
        build(folder)


def test_the_folder_s_own_complaint_is_passed_on(build, tmp_path, monkeypatch):
    def refuse(_):
        raise jaxcomm.InputError("summary.csv was cut short")

    monkeypatch.setattr(RunFolder, "summary", property(refuse))
    with pytest.raises(jaxcomm.InputError, match="was cut short"):
        build(write_run(tmp_path / "run"))


def test_a_cell_counts_the_values_that_it_used(build, tmp_path):
    folder = write_run(tmp_path / "run", [0.3, 0.6, 0.9])
    edit_table(folder / "summary.csv", lambda t: t[(t.run != 1) | (t.metric != "posdis")])
    table = build(folder).tables["language"]
    assert row(table, split="test", metric="posdis").seeds == 2
    assert shown(table)[-1][table.header.index("posdis")].endswith("(2 of 3 seeds)")


def test_a_group_that_some_seeds_never_played_says_so(build, tmp_path):
    games = transcript(MEANINGS, [0.6, 0.6])
    games["context"][0, 0] = 2
    report = build(write_run(tmp_path / "run", splits={"train": games}))
    assert shown(report.tables["accuracy-by-context"])[0][-1] == "0.600 (1 of 2 seeds)"


def test_real_valued_meanings_have_no_levels_lexicon_or_examples(build, tmp_path):
    splits = to_specific([0.6, 0.9])
    folder = write_run(tmp_path / "run", splits=splits)
    for name, arrays in splits.items():
        meanings = np.where(arrays["meanings"] == 1, 0.25, arrays["meanings"])
        np.savez(folder / "messages" / f"{name}.npz", **arrays | {"meanings": meanings})
    stems = " ".join(build(folder).tables)
    assert "results" in stems and "accuracy-by-context" in stems
    assert not any(word in stems for word in ("level", "lexicon", "examples"))


def test_splits_may_differ_in_shape(build, tmp_path):
    wide = transcript(np.pad(MEANINGS[LEVELS == 1], ((0, 0), (0, 1))), [1])
    splits = {"train": transcript(MEANINGS[LEVELS == 3], [1]), "test": wide}
    report = build(write_run(tmp_path / "run", [1], splits=splits))
    assert {len(each.split()) for each in report.tables["examples-1-run"].tidy.meaning} == {3}
