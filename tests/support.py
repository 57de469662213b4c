"""What several test files share."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

from jaxcomm.store.checkpoints import Checkpoints

ROOT = Path(__file__).parent.parent
TINY = str(ROOT / "tests" / "tiny.py")
FORMAT_1 = ROOT / "tests" / "data" / "format-1"
MADE_UP_ROLES = gzip.decompress((FORMAT_1 / "roles.tsv.gz").read_bytes())
SMALL_RECURRENT = {"speaker_width": 16, "listener_width": 16, "embedding_size": 8}
SMALL_TRANSFORMER = {
    "speaker_width": 8,
    "listener_width": 8,
    "speaker_layers": 1,
    "listener_layers": 1,
    "heads": 2,
    "feed_forward": 8,
    "max_length": 3,
}


def start(*arguments, under=(), **environment):
    """Start Python with the arguments, its output and errors piped, perhaps under a wrapper."""
    return subprocess.Popen(
        [*under, sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def checkpoint(folder):
    return Checkpoints(Path(folder)).load()


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def assert_same_results(first, second):
    """Two run folders agree bit for bit."""
    for table in ("history.csv", "summary.csv", "runs.csv"):
        assert (first / table).read_text() == (second / table).read_text(), table
    for split in ("train", "validation", "test"):
        ours, theirs = (dict(np.load(run / "messages" / f"{split}.npz")) for run in (first, second))
        np.testing.assert_equal(ours, theirs)
    jax.tree.map(np.testing.assert_array_equal, checkpoint(first), checkpoint(second))
