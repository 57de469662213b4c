"""Input past a stated limit is refused before it takes memory or time."""

import gzip
import json
import struct
import sys
import tarfile
import zipfile

import pytest
from support import finish, start

# The caps are far below what any of these inputs would need.
UNDER_CAPS = """
import contextlib, io, json, resource, sys
import jax, psutil
import jaxcomm.cli.metrics, jaxcomm.cli.search, jaxcomm.cli.train
jax.numpy.zeros(1).block_until_ready()
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for command in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        print(json.dumps([jaxcomm.cli.main(command.split()), errors.getvalue()]))
"""
REFUSALS = {
    "train concept --attributes 25 --values 100": "2 GiB",
    "train concept --attributes 1000000000": "2 GiB",
    "train concept --game-size 1000000000": "2 GiB",
    "train discrimination --train-games 10000000000": "2 GiB",
    "train concept --seeds 1000000000": "at most 100000",
    "train concept --max-length 257": "from 1 to 256",
    "train concept --vocabulary 1000000": "from 2 to 32767",
    "train concept --epochs 10000000000": "at most 10000000",
    "search concept --runs 1000000000": "at most 100000",
    "search concept --runs 1 --space large.txt": "up to 1 GiB",
    "train reconstruction --data large.txt": "up to 1 GiB",
    "train reconstruction --data large.tar": "up to 1 GiB",
    "train concept --features large.npz": "up to 8 GiB",
    "metrics large.txt": "up to 1 GiB",
    "metrics large.json": "up to 0.25 GiB",
    "metrics packed.json.gz": "up to 0.25 GiB",
    "metrics tall.txt.gz": "20,000,000 lines",
    "metrics large.npz": "up to 8 GiB",
    "metrics boastful.npz --meanings none": "damaged",
    "train concept --features boastful.npz": "damaged",
    "metrics ragged.txt": "500,000,000",
    "metrics memo.pt": "not an EGG interaction log",
}


def write_inputs(folder):
    with (folder / "large.txt").open("wb") as sparse:
        sparse.write(b"1 2 3\n" * 200)
        sparse.truncate(3 * 2**30)
    (folder / "large.json").symlink_to("large.txt")
    (folder / "packed.json.gz").write_bytes(gzip.compress(b" " * 2**20) * 300)
    (folder / "tall.txt.gz").write_bytes(gzip.compress(b"1\n" * 10**6) * 21)
    member = tarfile.TarInfo("roles.tsv")
    member.size = 3 * 2**30
    (folder / "large.tar").write_bytes(member.tobuf() + bytes(2048))
    with zipfile.ZipFile(folder / "large.npz", "w") as archive:
        archive.writestr("messages.npy", b"")
        archive.filelist[0].file_size = 9 * 2**30
    header = b"{'descr': '<i8', 'fortran_order': False, 'shape': (1000000, 1000000)}\n"
    with zipfile.ZipFile(folder / "boastful.npz", "w") as archive:
        for name in ("messages.npy", "features.npy"):
            archive.writestr(name, b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    (folder / "ragged.txt").write_text("1 2\n" * 30_000 + "1 " * 30_000)
    with zipfile.ZipFile(folder / "memo.pt", "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\2]r\xff\xff\xff\x7f.")  # a list, as item 2**31


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_input_past_a_limit_is_refused_at_once(tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    extra = {"train": " --out run", "search": " --out run", "metrics": ""}
    commands = [command + extra[command.split()[0]] for command in REFUSALS]
    outcomes = map(json.loads, finish(start("-c", UNDER_CAPS, *commands)).splitlines())
    for (command, named), (status, errors) in zip(REFUSALS.items(), outcomes, strict=True):
        assert (status, errors.count("\n")) == (2, 1), (command, errors)
        assert named in errors, command
    assert not (tmp_path / "run").exists()
