"""Whatever is done to a file, its reader gives a result or a refusal of one line."""

import io
import os
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from egg_logs import write_egg_log
from hypothesis import given, settings
from hypothesis import strategies as st
from support import MADE_UP_ROLES

from jaxcomm import InputError, corpora
from jaxcomm.games.features import read_features
from jaxcomm.games.reconstruction.protoroles import read_events
from jaxcomm.jobs.space import random_point, read_space

MEANINGS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
MESSAGES = np.array([[1, 3, 0], [1, 4, 0], [2, 3, 0], [2, 0, 0]])
TABLE = pd.DataFrame({"meaning": MEANINGS.tolist(), "message": MESSAGES.tolist()})
TRICKY = [*"\"'[]{}(),;|\t\n\r =-.0\0é²", "nan", "inf", "1e999", "-1", "null", "true", "9" * 30]
PIECES = st.binary(max_size=4) | st.sampled_from(TRICKY).map(str.encode)
EDITS = st.lists(
    st.tuples(st.integers(0, 10**6), st.integers(0, 4), PIECES), min_size=1, max_size=4
)


def measured(path):
    corpora.read(path).measure()


def drawn(path):
    random_point(read_space(path, ["dropout", "learning_rate", "listener"]), 0, 0, 1)


def text(content):
    return lambda path: path.write_text(content, "utf-8")


def roles(path):
    path.write_bytes(b"".join(MADE_UP_ROLES.splitlines(keepends=True)[:37]))


def packed_roles(path):
    roles(table := path.with_name("roles.tsv"))
    with tarfile.open(path, "w:gz") as archive:
        archive.add(table, table.name)


FILES = {
    "a.csv": (
        text('meaning,message,context\n"[0, 1]","[3, 0]",1\n"[1, 1]","[2, 4]",0\n'),
        measured,
    ),
    "a.tsv": (text("meaning\tmessage\nred ball\twaki\nblue box\tnuli\nred box\twali\n"), measured),
    "a.txt": (text("13 6 6\n2 1\n4 0 0\n"), measured),
    "a.jsonl": (
        text('{"meaning": [0, 1], "message": [3, 0]}\n{"meaning": [1, 2], "message": [2]}\n'),
        measured,
    ),
    "a.json": (lambda path: TABLE.to_json(path), measured),
    "b.json": (lambda path: TABLE.to_json(path, orient="records"), measured),
    "a.csv.gz": (
        lambda path: TABLE.to_csv(path, compression={"method": "gzip", "mtime": 0}),
        measured,
    ),
    "a.parquet": (TABLE.to_parquet, measured),
    "a.xlsx": (TABLE.to_excel, measured),
    "a.npy": (lambda path: np.save(path, MESSAGES), measured),
    "a.npz": (lambda path: np.savez(path, meanings=MEANINGS, messages=MESSAGES), measured),
    "a.pt": (lambda path: write_egg_log(path, sender_input=MEANINGS, message=MESSAGES), measured),
    "items.npz": (
        lambda path: np.savez_compressed(path, features=np.eye(4), attributes=MEANINGS),
        read_features,
    ),
    "roles.tsv": (roles, read_events),
    "roles.tar.gz": (packed_roles, read_events),
    "space.toml": (
        text(
            'listener = ["gru"]\ndropout = 0.1\nlearning_rate = {low = 1e-4, high = 1, log = true}'
        ),
        drawn,
    ),
}


def edited(data, edits):
    for place, removed, piece in edits:
        place %= len(data) + 1
        data = data[:place] + piece + data[place + (removed or len(piece)) :]
    return data


def with_member_edited(data, edits, member):
    """An archive whose checksums are right, so that the damage reaches what is inside."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        names = old.namelist()
        for name in names:
            chosen = name == names[member % len(names)]
            new.writestr(name, edited(old.read(name), edits if chosen else []))
    return result.getvalue()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_in_one_line(name, tmp_path):
    (write, read), path = FILES[name], tmp_path / name
    write(path)
    read(path)
    clean, examples = path.read_bytes(), int(os.environ.get("JAXCOMM_FUZZ_EXAMPLES", 60))

    @settings(max_examples=examples, derandomize=True, database=None, deadline=None)
    @given(EDITS, st.none() | st.integers(0, 2), st.none() | st.integers(0, len(clean)))
    def check(edits, member, cut):
        if member is not None and clean.startswith(b"PK"):
            path.write_bytes(with_member_edited(clean, edits, member))
        else:
            path.write_bytes(edited(clean, edits)[:cut])
        try:
            read(path)
        except InputError as error:
            assert len(str(error).splitlines()) == 1

    check()
