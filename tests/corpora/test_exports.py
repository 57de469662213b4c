"""Tables as spreadsheets, R and array libraries export them."""

import openpyxl
import pandas as pd
import pytest

from jaxcomm import InputError, corpora

GAMES = pd.DataFrame(
    {"a": ["x", "x", "y", "y"], "b": [0, 1, 0, 1], "message": ["ka", "ki", "ta", "ti"]}
)


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path, measured):
    path = tmp_path / "a.xlsx"
    GAMES.set_index(["a", "b"]).to_excel(path, startrow=2, startcol=1)  # pandas merges equal a's
    assert measured(path, "--meanings", "a", "b")["topsim"] == pytest.approx(1)
    groups = measured(path, "--meanings", "b", "--by", "a")
    assert [(group["a"], group["entropy"]) for group in groups] == [("x", 1), ("y", 1)]


def test_merged_titles_and_margins_make_no_games(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Results"], [], ["meaning", "message"], [], ["x", "ka"], ["y", "ti"]):
        book.active.append(row)
    for cells in ("A1:B2", "A3:A4", "B3:B4", "A6:A8", "F9:G12"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert corpora.read(tmp_path / "a.xlsx").messages == [("k", "a"), ("t", "i")]


@pytest.mark.parametrize(
    ("name", "cell"), [("a.csv", "#NAME?"), ("a.xlsx", "#NAME?"), ("a.xlsx", "=A4&B4")]
)
@pytest.mark.parametrize("column", ["a", "message", "unused"])
def test_a_spreadsheets_error_is_no_message_or_meaning(tmp_path, name, cell, column):
    games, path = GAMES.assign(unused="z"), tmp_path / name
    games.loc[2, column] = cell
    (games.to_csv if name == "a.csv" else games.to_excel)(path, index=False)
    if column == "unused":
        assert len(corpora.read(path, meanings="a").messages) == 4
    else:
        with pytest.raises(InputError, match=r"line 4: '#.*' is a spreadsheet's error"):
            corpora.read(path, meanings="a")


@pytest.mark.parametrize(
    "form",
    [
        "Array([{}, {}, {}], dtype=int32)",
        "[tensor({}), tensor({}), tensor({})]",
        "(tensor({}., device='cuda:0'), tensor({}., device='cuda:0'), tensor({}.))",
        "[Array({}, dtype=int32), Array({}, dtype=int32), Array({}, dtype=int32, weak_type=True)]",
        "(np.int64({}), np.int64({}), np.int64({}))",
    ],
)
def test_printed_arrays_and_scalars_are_their_numbers(form):
    frame = pd.DataFrame({"message": [form.format(13, 6, 0), form.format(2, 0, 0)]})
    corpus = corpora.from_table(frame.assign(meaning=["tensor(4)", "tensor(7)"]))
    assert (corpus.messages, corpus.eos) == ([(13, 6, 0), (2, 0, 0)], 0)
    assert corpus.meanings.tolist() == [[4], [7]]


def test_rs_write_table_is_a_table(tmp_path, refused):
    path = tmp_path / "a.txt"
    path.write_text('"meaning" "message"\n10 "ka mo"\n11 "ti mo"\n')
    assert corpora.read(path).messages == [("ka", "mo"), ("ti", "mo")]
    path.write_text('"meaning" "message"\n"1" 10 "ka mo"\n"2" 11 "ti mo"\n')
    assert "row.names=FALSE" in refused(path)


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "meaning,message\nx,ka\n"), ("a.txt", "ka\n")]
)
def test_joined_files_with_byte_order_marks_are_refused(tmp_path, refused, name, text):
    (tmp_path / name).write_bytes(2 * text.encode("utf-8-sig"))
    assert "byte-order mark" in refused(tmp_path / name)


@pytest.mark.parametrize("choice", [{"by": "chain"}, {"where": {"chain": "1.1"}}])
def test_labels_that_are_equal_as_numbers_are_not_pooled(choice):
    with pytest.raises(InputError, match=r"row 3: '1.10' and '1.1' could be one number or two"):
        corpora.from_table(GAMES.assign(chain=["1.1", "1.1", "1.10", "2"]), meanings="a", **choice)


def test_where_takes_sets_and_missing_values():
    games = GAMES.assign(chain=[1, 2, 3, None])
    for wanted, kept in [({1, 3}, ["ka", "ta"]), (None, ["ti"]), ([2, None], ["ki", "ti"])]:
        corpus = corpora.from_table(games, meanings="a", where={"chain": wanted})
        assert corpus.messages == list(map(tuple, kept))
    with pytest.raises(InputError, match="where is a dictionary"):
        corpora.from_table(games, meanings="a", where="chain=1")
