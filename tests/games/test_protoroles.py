import tarfile
from pathlib import Path

import numpy as np
import pytest

from jaxcomm.errors import InputError
from jaxcomm.games.reconstruction.protoroles import PROPERTIES, read_events
from jaxcomm.games.reconstruction.world import generate

ARCHIVE = Path(__file__).parents[3] / "shared" / "data" / "protoroles_eng_pb.tar.gz"
HEADER = "Split Sentence.ID Pred.Token Arg Arg.Pos Roleset Gram.Func Property Response Applicable"


def argument(sentence, token, arg, roleset, responses, position="0:1"):
    """Rows for one argument. Properties beyond the given responses do not apply."""
    answers = [f"{response} True" for response in responses] + ["5 False"] * 18
    return [
        f"train {sentence} {token} {arg} {position} {roleset} subj {name} {answer}"
        for name, answer in zip(sorted(PROPERTIES), answers, strict=False)
    ]


ROWS = [
    *argument("01_1", 2, 0, "see.01", [1, 2, 3, 4, 5]),
    *argument("01_1", 2, 2, "see.01", []),  # all zero, but present
    *argument("01_1", 2, 3, "see.01", [5]),  # not one of the three roles
    *argument("01_1", 7, 1, "eat.01", [3]),
    *argument("01_1", 7, 0, "eat.01", [5]),  # in two positions
    *argument("01_1", 7, 0, "eat.01", [1], position="4:1"),
    *argument("02_0", 1, 0, "be.01", []),  # an event that is all zero
    *argument("03_4", 1, 1, "see.01", [5] * 18),
]
TEXT = "\n".join([HEADER, *ROWS, ""]).replace(" ", "\t")


def saved(folder, text, name="roles.tsv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def packed(folder, *files):
    with tarfile.open(folder / "roles.tar.gz", "w:gz") as archive:
        for file in files:
            archive.add(file, f"roles/{file.name}")
    return folder / "roles.tar.gz"


def assert_is_the_sample(events):
    entities = np.zeros((3, 3, 18))
    entities[0, 0, :5] = [1, 1, 2, 3, 3]
    entities[1, 1, 0] = 2
    entities[2, 1] = 3
    np.testing.assert_array_equal(events.entities, entities)
    assert events.present.tolist() == [[1, 0, 1], [0, 1, 0], [0, 1, 0]]
    assert events.relation.tolist() == [1, 0, 1]
    assert events.relations == 2


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.upper(),
        TEXT.replace("\t2\t", "\t2.0\t", 9),
        TEXT.replace("\t", " \t").replace("\n", "\n\n"),
        "\n".join([HEADER, *reversed(ROWS)]).replace(" ", "\t"),
    ],
    ids=["clean", "windows", "capitals", "decimals", "spaced", "reversed"],
)
def test_a_table_becomes_events_however_it_was_saved(tmp_path, text):
    assert_is_the_sample(read_events(saved(tmp_path, text)))


def test_an_archive_is_read_past_its_companion_files(tmp_path):
    companion = saved(tmp_path, "not data", "._roles.tsv")
    assert_is_the_sample(read_events(packed(tmp_path, companion, saved(tmp_path, TEXT))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("Roleset", "Verb"), "column Roleset is missing"),
        (TEXT.replace("Split", "Arg"), "column Arg is repeated"),
        (TEXT.replace("\t", ","), "separated by tabs"),
        (TEXT.replace("3\tTrue", "7\tTrue"), "line 4 .*Response must be 1 to 5, not '7'"),
        (TEXT.replace("\n", "\n\n", 1).replace("False", "No"), "line 8 .*Applicable .*'no'"),
        (TEXT.replace("volition", "will"), "line 19 .*Property .*'will'"),
        (TEXT.replace("\t7\t", "\tN/A\t"), "line 56 .*Pred.Token must be a whole number"),
        (TEXT.replace("0:1", "0:11", 1), "line 2 .*fewer than the 18"),
        (TEXT.replace("eat.01", ""), "line 56 .*Roleset is empty"),
        (TEXT.replace("see.01", "saw.01", 1), "line 3 .*Roleset differs"),
        (TEXT.replace("volition", "sentient"), "line 19 .*second row"),
        (TEXT[: TEXT.rindex("train")], "line 128 .*fewer than the 18"),
        (TEXT.replace("True\n", "True\textra\n"), "line 2"),
        (TEXT[: TEXT.index("train")], "no event"),
        ("", "cannot read"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_table_gets_one_line_that_names_the_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"roles\.tsv: .*{cause}") as error:
        read_events(saved(tmp_path, text))
    assert "\n" not in str(error.value)


def test_files_that_hold_no_table_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_events(tmp_path / "absent.tsv")
    with pytest.raises(InputError, match=r"one \.tsv file"):
        read_events(packed(tmp_path, saved(tmp_path, "notes", "README.md")))
    archive = packed(tmp_path, saved(tmp_path, TEXT))
    archive.write_bytes(archive.read_bytes()[:-300])
    with pytest.raises(InputError, match="cannot read"):
        read_events(archive)


@pytest.mark.skipif(not ARCHIVE.exists(), reason="the Proto-Roles archive is not here")
def test_the_real_archive():
    events = read_events(ARCHIVE)
    assert np.bincount(events.present.sum(axis=1)).tolist() == [0, 1_579, 3_061, 505]
    assert events.relations == len(set(events.relation)) == 1_639
    data = generate(events, 0)
    assert sum(len(data[split]["hidden"]) for split in ("train", "validation", "test")) == 14_297
