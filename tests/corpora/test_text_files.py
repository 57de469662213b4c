"""Tables, JSON Lines and text, as people save them."""

import os
import subprocess
import sys

import pytest

from jaxcomm import corpora, metrics
from jaxcomm.cli import main

MEANINGS = [[3, 2], [3, 1], [0, 1], [0, -1]]
MESSAGES = [(13, 6, 0), (13, 7, 0), (2, 7, 0), (2, 0, 0)]
CLEAN = "meaning,message\n3 2,13 6 0\n3 1,13 7 0\n0 1,2 7 0\n0 -1,2 0 0\n"


def table(meaning, message, separator=","):
    rows = [meaning(c) + separator + message(m) for c, m in zip(MEANINGS, MESSAGES, strict=True)]
    return "\n".join([f"meaning{separator}message", *rows])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="corpus.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


SAME = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "pipes.csv": CLEAN.replace(",", " | "),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank-rows.csv": "\n" + CLEAN.replace("\n", "\n\n,\n"),
    "title.csv": "Messages\nExported today,\n\n" + CLEAN,
    "headers.csv": CLEAN.replace("meaning,message", " MEANING , Message"),
    "empty-column.csv": CLEAN.replace("\n", ",\n"),
    "numpy.csv": table(lambda c: "[{}. {}.]".format(*c), lambda m: f'"{list(m)}"'),
    "unquoted-lists.tsv": table(str, str, "\t"),
    "reprs.tsv": table(
        lambda c: "[np.int64({}), np.float32({}.0)]".format(*c),
        lambda m: f"tensor({list(m)}, device='cuda:0')",
        "\t",
    ),
    "objects.jsonl": "\n".join(
        f'{{"Meaning": {{"b": {c[1]}, "a": {c[0]}}}, "message": {list(m)}}}\n'
        for c, m in zip(MEANINGS, MESSAGES, strict=True)
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_corpus_however_it_is_saved(name, saved):
    corpus = corpora.read(saved(SAME[name], name))
    assert (corpus.meanings.tolist(), corpus.messages, corpus.eos) == (MEANINGS, MESSAGES, 0)


@pytest.mark.parametrize(
    ("name", "text", "options", "messages"),
    [
        ("a.txt", "13 6 6\n\n2\n", {}, [(13, 6, 6), (2,)]),
        ("a.txt", "1,2\n3,4\n", {}, [(1, 2), (3, 4)]),
        ("a.txt", "wak\nkü\n", {}, [("w", "a", "k"), ("k", "ü")]),
        ("a.txt", "wak\nkü\n", {"symbols": "words"}, [("wak",), ("kü",)]),
        ("a.txt", "ku\u0308\n", {}, [("k", "ü")]),
        ("a.jsonl", '["13", "0"]\n', {}, [(13, 0)]),
        ("a.txt", "red ball\nit's big\n", {}, [("red", "ball"), ("it's", "big")]),
        ("a.txt", "136\n21\n", {"symbols": "letters"}, [(1, 3, 6), (2, 1)]),
        ("a.txt", "wa ki\nk\ta\n", {"symbols": "letters"}, [tuple("waki"), ("k", "a")]),
        ("a.txt", "ac<eos>\n", {"eos": "<eos>"}, [("a", "c", "<eos>")]),
        ("a.txt", "['a b', 'c']\n[]\n", {}, [("a b", "c"), ()]),
        ("a.jsonl", '[13, 6.0]\n[]\n["ab"]\n', {}, [(13, 6), (), ("ab",)]),
        ("a.csv", "message\n[1, 2]\n[3]\n", {}, [(1, 2), (3,)]),
        ("a.csv", "a,b\n13,6\n12,\n", {"messages": ["a", "b"]}, [(13, 6), (12,)]),
        ("a.csv", "a,b\n1,NA\n0,2\n", {"messages": ["a", "b"], "eos": None}, [(1,), (0, 2)]),
        ("a.txt", "1 2 nan\nNA\n", {}, [(1, 2), ()]),
        ("a.jsonl", "[1.0, NaN]\n[2, null]\n", {}, [(1,), (2,)]),
        ("a.txt", "ka\nnan\n", {"eos": None}, [("k", "a"), ("n", "a", "n")]),
        ("a.txt", "ka\nNA\n", {"eos": "NA"}, [("k", "a"), ("NA",)]),
        ("a.txt", "👨‍🌾🌽\n🇫🇮❄️\nn̪a\n", {}, [("👨‍🌾", "🌽"), ("🇫🇮", "❄️"), ("n̪", "a")]),
        ("a.txt", "(a,b),c\nd,e\n(a,b)\n", {}, [("(a,b)", "c"), ("d", "e"), ("(a,b)",)]),
        ("a.txt", "(1, 2)\n(3,)\n(4)\n()\n", {}, [(1, 2), (3,), (4,), ()]),
        ("a.txt", "c(1, 2)\nc(3)\n", {}, [(1, 2), (3,)]),
        ("a.json", '["ab", "c"]', {}, [("a", "b"), ("c",)]),
        ("a.json", "[1, 2]\n[3]\n", {}, [(1, 2), (3,)]),
        ("a.tsv", "x\t1 2\ny\t3\n", {"messages": "2", "header": False}, [(1, 2), (3,)]),
    ],
)
def test_message_cells(name, text, options, messages, saved):
    assert corpora.read(saved(text, name), **options).messages == messages


@pytest.mark.parametrize(
    ("rows", "options", "meanings"),
    [
        ("red,1,a\nlight blue,2,b", {"meanings": "x"}, [["red"], ["light blue"]]),
        ("red box,1,a\nblue ball,2,b", {"meanings": "x"}, [["red", "box"], ["blue", "ball"]]),
        ("None,,a\nNA,2.0,b", {"meanings": ["X", "y"]}, [["None", -1], ["NA", 2]]),
        ("1,NA,a\nNaN,2,b", {"meanings": ["x", "y"]}, [[1, -1], [-1, 2]]),
        ("−2,1,a\n40000,2,b", {"meanings": "x"}, [[-2], [40000]]),
        ("[0.5 -1],1e-3,a\n[2. 1e3],2,b", {"meanings": ["x", "y"]}, [[0.5, -1, 1e-3], [2, 1e3, 2]]),
        ("TRUE,1,a\nFALSE,2,b", {"meanings": ["x", "y"]}, [[1, 1], [0, 2]]),
        ('"0,5",1,a\n"2",2,b', {"meanings": "x", "comma": "decimal"}, [[0.5], [2]]),
        ('"0,5",1,a\n"2,3",2,b', {"meanings": "x", "comma": "separator"}, [[0, 5], [2, 3]]),
        ("[3 2],[1 0],a\n[1 2],[0 1],b", {"meanings": "x", "fixed": "y"}, [[3, -1], [-1, 2]]),
    ],
)
def test_meaning_cells(rows, options, meanings, saved):
    assert corpora.read(saved(f"x,y,message\n{rows}"), **options).meanings.tolist() == meanings


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "a,b\n1,2\n", "'a', 'b' is called 'message': name one with --messages"),
        ("a.csv", "id,message\n1,2\n", "'id' hold the meanings? Name them with --meanings"),
        ("a.csv", "signal,message\n1,2\n", "could each be the messages"),
        ("a.txt", "1 2 0\n1 0 2\n", "first in message 2: pass --eos 0"),
        ("a.txt", "1 2 -1\n", "--eos=-1"),
        ("a.txt", "a c <eos> <pad>\n", "pass --eos '<eos>'"),
        ("a.txt", "a c [PAD]\na [SEP] c\n", "pass --eos '[PAD]'"),
        ("a.txt", "ac</s>\n", "pass --eos '</s>'"),
        ("a.jsonl", '["a", "EOS", "<pad>"]', "pass --eos 'EOS'"),
        ("a.csv", "meaning,message\n0 1 0 0 0 0,a\n1 0 0 0 0 1,b\n0 0 1 1 0 0,c", "--one-hot 3"),
        ("a.txt", "136\n21\n", "--symbols letters"),
        ("a.txt", "ka\nb12\n", "line 2: 'b12' could be one symbol or several"),
        ("a.txt", "wa\nki\nwa ki\n", "line 3: 'wa ki' has several words"),
        ("a.txt", "My run\n1 2\n3 4\n", "line 1: 'My run' is text among numbers"),
        ("a.txt", "0 1\t1 2\n", "--no-header and column numbers"),
        ("a.txt", "[1 2]\n[1 ... 2]\n", "line 2: '[1 ... 2]' was shortened"),
        ("a.txt", "[1, 2]\n[1, ", "cut short"),
        ("a.txt", "0.5 0.5\n", "symbols are whole numbers"),
        ("a.csv", CLEAN + "3 1", "line 6 has 1 cells"),
        ("a.csv", CLEAN + '3 1,"[1, 2', "cut short"),
        ("a.csv", CLEAN + "3,1 0", "line 6: '3' does not have 2 attributes"),
        ("a.csv", CLEAN + CLEAN, "line 6 repeats the header"),
        ("a.csv", "meaning;message\n0,5;1 2\n", "could be one number or two"),
        ("a.csv", "meaning,message\n", "no rows"),
        ("a.csv", "\n", "empty"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.jsonl", '{"message": [1]}\n{"message": [1', "line 2 is not one whole JSON value"),
        ("a.jsonl", '{"message": [1], "meaning": 1}\n{"message": [1]}', "line 2 has no 'meaning'"),
        ("a.tsv", "meaning\tmessage\n1,5 2,25\ta\n", "--comma decimal"),
        ("a.csv", "meaning,message\n0.5,a\n1.5,b\n", "pass --distance euclidean"),
        ("a.csv", "meaning,message\n0.5,a\n(1.5),b\n", "line 3: '(1.5)' is not a number"),
        ("a.csv", "meaning,message\n0.5,a\n,b\n", "line 3: '' is not a number"),
        ("a.csv", "meaning,message\n[0.5 1],a\n[2 3],a\n[0.5],b\n", "line 4: '[0.5]' does not"),
        ("a.jsonl", '{"meaning": [0.5, NaN], "message": [1]}', "is not a number"),
        ("a.txt", "ka\nNA\n", "pass --eos 'NA'"),
        ("a.txt", "1 NA 2\n", "position 2 is empty, but position 3"),
        ("a.txt", "7 -> 1,2 -> 7\n8 -> 1,3 -> 8\n", "more than a message"),
        ("a.txt", "input: 7 message: 1 2\n", "more than a message"),
        ("a.txt", "0,1;3 4;1\n", "more than a message"),
        ("a.txt", "ab\n===\ncd\n", "line 2: '===' is a separator"),
        ("a.csv", "message\nab\n[1 2]\n", "different kinds"),
        ("a.csv", ",".join(f"c{n}" for n in range(30)), "'c28', 'c29' is called"),
        ("a.json", '{"a": [{"message": 1}], "b": [{"message": 2}]}', "several lists of games"),
        ("a.json", '{"message": [[1], [2]], "meaning": [1]}', "has no 'meaning'"),
        ("a.json", '[\n{"message": [1]},\n{"mess', "line 3 is not JSON"),
        ("a.csv.gz", CLEAN, "not what its name says"),
        ("a.jsonl", "[[1, 0], [0, 1]]", "nested"),
    ],
)
def test_what_is_unclear_or_broken_gets_one_line(name, text, cause, saved, refused):
    assert cause in refused(saved(text, name))


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("red,a\nRed.,b", "both 'Red.' and 'red'"),
        ("[1 2],a\n[1 x],b", "'x' is read as a label"),
        ("red,a\nNA,b", "'NA' is read as a label"),
        ("red,a\nTotal,", "the first on line 3"),
        ("red,a\n,b", "read as not specified"),
    ],
)
def test_likely_slips_are_pointed_out(rows, note, saved):
    assert note in "\n".join(corpora.read(saved(f"meaning,message\n{rows}")).notes)


def test_a_table_below_a_title_is_not_told_to_do_without_a_header(saved, refused):
    line = refused(saved("Pilot\n\nround\tsaid\n1\tka\n2\tko\n", "a.txt"))
    assert "'round', 'said'" in line and "--messages" in line and "--no-header" not in line


def test_errors_name_the_line_however_far_down_it_is(saved, refused):
    rows = ['"two\nlines",1 2', "", *["x,1 2"] * 70_000, "x,1 0.5"]
    path = saved("\n".join(["remark,message", *rows]))
    assert "line 70005: '1 0.5'" in refused(path, "--meanings", "none")


def test_eos_settles_what_follows_a_zero(saved, measured):
    path = saved("1 0 2\n1 0 3\n", "a.txt")
    assert measured(path, "--eos", "0") == {"length": 1, "entropy": 0, "distinct_messages": 1}
    assert measured(path, "--eos", "none") == {"length": 3, "entropy": 1, "distinct_messages": 2}
    assert measured(saved("ab.c\nab.d\n", "b.txt"), "--eos", ".")["length"] == 2


def test_eos_settles_a_marker(saved, measured):
    path = saved("a c <eos> <pad>\na <eos> <pad> <pad>\n", "a.txt")
    assert measured(path, "--eos", "<eos>")["length"] == 1.5
    assert measured(path, "--eos", "none")["length"] == 4


def test_a_gap_between_positions_is_refused(saved, refused):
    path = saved("m1,m2,m3\n1,2,\n1,,3\n,2,3\n")
    assert "line 3: 'm2' is empty, but 'm3'" in refused(path, "--messages", "m1", "m2", "m3")


@pytest.mark.parametrize(
    ("cells", "options", "meanings"),
    [
        (["1 0 0 0 1", "0 1 1 0 0", "0 1 0 1 0"], {}, [[0, 2], [1, 0], [1, 1]]),
        (["True False", "False True"], {}, [[0], [1]]),
        (["1 0", "0 1"], {"one_hot": None}, [[1, 0], [0, 1]]),
        (["0 1 0 0", "1 0 0 1"], {"one_hot": 2}, [[1, -1], [0, 1]]),
        (["0 0", "0 1", "1 0", "1 1"], {}, [[0, 0], [0, 1], [1, 0], [1, 1]]),
        (["1 1", "1 1"], {}, [[1, 1], [1, 1]]),
    ],
)
def test_one_hot_cells(cells, options, meanings, saved):
    text = "meaning,message\n" + "".join(f"{cell},a\n" for cell in cells)
    corpus = corpora.read(saved(text), **options)
    assert corpus.meanings.tolist() == meanings
    decoded = len(meanings[0]) < len(cells[0].split())
    assert any("one-hot" in note for note in corpus.notes) == decoded


def test_flags_reach_the_metrics(saved, measured):
    options = {"distance": "euclidean", "normalise": True, "permutations": 9, "seed": 3}
    baseline = metrics.topsim_baseline(MEANINGS, MESSAGES, **options)
    flags = ["--distance", "euclidean", "--normalise", "--permutations", "9", "--seed", "3"]
    values = measured(saved(CLEAN), *flags)
    assert (values["topsim"], values["topsim_chance"]) == (baseline.topsim, baseline.mean)
    assert "nmi" not in measured(saved(CLEAN), "--meanings", "none")


def test_a_flag_that_would_be_ignored_is_refused(saved, refused):
    assert "--split does not apply" in refused(saved(CLEAN), "--split", "train")
    assert "--meanings names 'colour'" in refused(saved(CLEAN), "--meanings", "colour")


def test_a_pipe_is_refused(tmp_path, refused):
    os.mkfifo(tmp_path / "said.txt")
    assert "is a pipe" in refused(tmp_path / "said.txt")


def test_labels_are_printed_as_text(saved, capsys):
    path = saved("meaning,context,message\na,x[/b]y,1\nb,x[/b]y,2\na,z,1\n")
    assert main(["metrics", str(path)]) == 0
    assert "nmi_context_x[/b]y" in capsys.readouterr().out


def test_neither_jax_nor_pytorch_is_loaded(saved):
    program = (
        "import sys, jaxcomm.metrics, jaxcomm.cli;"
        "status = jaxcomm.cli.main(['metrics', sys.argv[1]]);"
        "sys.exit(status or bool({'jax', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program, saved(CLEAN)], check=True, capture_output=True)
