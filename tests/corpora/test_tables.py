"""One table in every format, from a DataFrame, and divided into groups."""

import time

import numpy as np
import pandas as pd
import pytest

from jaxcomm import InputError, corpora, metrics
from jaxcomm.cli import main
from jaxcomm.cli import metrics as command

MEANINGS = [[0, "x"], [0, "y"], [1, "x"], [1, "y"]]
MESSAGES = [(13, 6), (13, 7), (2, 6, 6), (2,)]
GAMES = pd.DataFrame(MEANINGS, columns=["a", "b"]).assign(message=list(map(list, MESSAGES)))

WRITERS = {
    **dict.fromkeys(["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zip"], GAMES.to_csv),
    "a.tsv.gz": lambda path: GAMES.to_csv(path, sep="\t"),
    "a.parquet": GAMES.to_parquet,
    "indexed.parquet": GAMES.set_index("b").to_parquet,
    "a.xlsx": lambda path: GAMES.to_excel(path, startrow=2),
    "columns.json": GAMES.to_json,
    "records.json.gz": lambda path: GAMES.to_json(path, orient="records"),
    "document.json": lambda path: GAMES.to_json(path, orient="table", indent=2),
    "a.jsonl.gz": lambda path: GAMES.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_corpus(name, tmp_path):
    WRITERS[name](tmp_path / name)
    corpus = corpora.read(tmp_path / name, meanings=["a", "b"])
    assert (corpus.meanings.tolist(), corpus.messages) == (MEANINGS, MESSAGES)


def test_a_workbook_of_several_sheets_is_refused(tmp_path, refused):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("pilot", "main"):
            GAMES.to_excel(book, sheet_name=name)
    assert "'pilot', 'main'" in refused(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "frame",
    [
        GAMES,
        GAMES.assign(message=GAMES["message"].map(np.array)).set_axis([7, 7, 3, 1]),
        GAMES.astype({"a": float, "b": "category"}).set_index(["a", "b"]),
        GAMES.astype(str).astype(object),
    ],
)
def test_a_data_frame_is_read_and_left_as_it_was(frame):
    before = frame.copy()
    corpus = corpora.from_table(frame, meanings=["a", "b"])
    assert (corpus.meanings.tolist(), corpus.messages) == (MEANINGS, MESSAGES)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("dtype", [float, "Int64", object])
def test_missing_values_of_a_data_frame_are_no_symbols(dtype):
    frame = pd.DataFrame([dict(enumerate(message)) for message in MESSAGES]).astype(dtype)
    assert corpora.from_table(frame, messages=[0, 1, 2]).messages == MESSAGES


@pytest.mark.parametrize("eos", [None, 0, 3])
def test_a_corpus_measures_what_the_metrics_would(eos):
    random = np.random.default_rng(0)
    meanings = random.integers(0, 3, (60, 2))
    messages = [random.integers(0, 12, size).tolist() for size in random.integers(1, 5, 60)]
    frame = pd.DataFrame({"meaning": meanings.tolist(), "message": messages})
    expected = metrics.measure({"meanings": meanings, "messages": messages}, eos=eos).values
    values = corpora.from_table(frame, eos=eos).measure().values
    assert values == pytest.approx(expected, nan_ok=True)


@pytest.fixture
def chains(tmp_path):
    """Two perfect languages, a third that is not, and rows that hold no message at all."""
    words = {9: "ac ad bc bd", 2: "bd bc ad ac", 5: "ac bdd bc ac"}
    rows = [
        (chain, "test", *meaning, word)
        for chain, said in words.items()
        for meaning, word in zip(MEANINGS, said.split(), strict=True)
    ]
    rows.append((9, "watch", "", "", "[not typed"))
    frame = pd.DataFrame(rows, columns=["chain", "phase", "a", "b", "message"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv", "--meanings", "a", "b", "--where", "phase=test"


def test_each_group_is_measured_as_if_it_were_alone(chains, measured):
    groups = measured(*chains, "--by", "chain", "Phase")
    assert [(each["chain"], each["phase"]) for each in groups] == [(n, "test") for n in (9, 2, 5)]
    assert [each["topsim"] for each in groups[:2]] == pytest.approx([1, 1])
    for group in groups:
        alone = measured(*chains, f"chain={group.pop('chain')}.0")
        assert group == pytest.approx(alone | {"phase": "test"})


def test_a_column_named_twice_accepts_either_value(chains, measured):
    assert measured(*chains, "chain=9", "chain=2")["nmi"] == pytest.approx(0.5)  # 1 bit of 2


def test_groups_are_named_in_the_tables_and_share_their_notes(chains, capsys):
    assert main(["metrics", *map(str, chains), "--by", "chain"]) == 0
    output = capsys.readouterr()
    assert [line for line in output.out.split() if "=" in line] == ["chain=9", "chain=2", "chain=5"]
    assert output.err.count("no meaning occurs twice") == 1


def test_a_group_column_does_not_hide_a_metric(tmp_path, measured):
    (tmp_path / "a.csv").write_text("length,message\nlong,1 2\n,3 4 5\n")
    groups = measured(tmp_path / "a.csv", "--by", "length")
    assert [(each["by_length"], each["length"]) for each in groups] == [("long", 2), ("", 3)]


def test_conditions_that_find_nothing_are_refused(chains, refused):
    assert "are '9', '2', '5'" in refused(*chains, "chain=7")
    assert "--where names 'round'" in refused(*chains, "round=1")
    assert "COLUMN=VALUE" in refused(*chains, "chain")


def test_groups_are_not_pooled_by_accident():
    with pytest.raises(InputError, match="groups"):
        corpora.from_table(GAMES, meanings="b", by="a").measure()


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_slow_work_shows_progress_on_standard_error(terminal, chains, monkeypatch, capsys):
    measure, shown = metrics.measure, []

    def slow_measure(*arguments, progress, **options):
        progress("a slow step", 0.5)
        for _ in range(1000):
            shown.append(capsys.readouterr().err)
            if "a slow step" in "".join(shown):
                break
            time.sleep(0.01)
        return measure(*arguments, **options)

    monkeypatch.setattr(metrics, "measure", slow_measure)
    monkeypatch.setattr(command, "QUIET_SECONDS", 0.05)
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert main(["metrics", *map(str, chains), "--by", "phase", "--json"]) == 0
    assert "group 1 of 1: a slow step" in "".join(shown)
    assert capsys.readouterr().out.startswith("[{")


def test_the_command_gives_every_metric_of_a_language(chains, measured):
    others = {"loss", "accuracy", "concatenation_share"}  # these need more than this table has
    others |= {"attribute_accuracy", "weighted_accuracy", "weighted_length"}
    assert set(metrics.named.NAMES) - others <= set(measured(*chains))
