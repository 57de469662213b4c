"""Time `corpora.read` and the whole `jaxcomm metrics` command, and measure reading's memory.

Each file holds a million games, in which nearly every message is different: the slowest case.
The file of real-valued vectors holds a tenth as many.
Memory is how far reading raises the process's peak, as a multiple of the file's size.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tyro

READ = """
import json, re, sys, time
from pathlib import Path
from jaxcomm import corpora

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

choices = json.loads(sys.argv[2])
before, start = peak(), time.perf_counter()
corpora.read(sys.argv[1], **choices)
print(time.perf_counter() - start, peak() - before)
"""


def write_files(folder: Path, games: int) -> Iterator[tuple[Path, dict[str, list[str]]]]:
    """Each file, and the columns that have to be named."""
    random = np.random.default_rng(0)
    meanings, symbols = random.integers(0, 8, (games, 4)), random.integers(1, 20, (games, 8))
    lists = pd.DataFrame({"meaning": meanings.tolist(), "message": symbols.tolist()})
    spaced = lists.map(lambda cell: " ".join(map(str, cell)))
    wide = pd.DataFrame(np.hstack([meanings, symbols]), columns=list("abcdstuvwxyz"))
    words = (symbols + 96).astype(np.uint8).view("S8")[:, 0].astype(str)
    labels = np.array(["red", "green", "blue", "pink", "grey", "black", "white", "tan"])[meanings]
    named = pd.DataFrame(labels, columns=list("abcd")).assign(message=words)
    vectors = pd.DataFrame({"meaning": random.normal(size=(games // 10, 32)).round(6).tolist()})
    tables = {
        "spaced.csv": (spaced, {}),
        "lists.csv": (lists, {}),
        "wide.csv": (wide, {"meanings": list("abcd"), "messages": list("stuvwxyz")}),
        "vectors.csv": (vectors.assign(message=spaced["message"]), {}),
        "words.csv": (named, {"meanings": list("abcd")}),
    }
    for name, (table, columns) in tables.items():
        table.to_csv(folder / name, index=False)
        yield folder / name, columns
    (folder / "lines.txt").write_text("\n".join(spaced["message"]))
    lists.to_json(folder / "games.jsonl", orient="records", lines=True)
    lists.to_json(folder / "games.json", orient="records")
    yield from ((folder / name, {}) for name in ("lines.txt", "games.jsonl", "games.json"))


def main(games: int = 1_000_000, only: tuple[str, ...] = ()) -> None:
    """Print a line for each kind of file, or for `only` those named. It needs Linux."""
    with tempfile.TemporaryDirectory() as folder:
        for path, columns in write_files(Path(folder), games):
            if only and path.name not in only:
                continue
            output = subprocess.check_output(
                [sys.executable, "-c", READ, path, json.dumps(columns)]
            )
            reading, memory = map(float, output.split())
            flags = [word for role, names in columns.items() for word in (f"--{role}", *names)]
            flags += ["--distance", "euclidean"] * (path.name == "vectors.csv")
            start = time.perf_counter()
            command = [sys.executable, "-m", "jaxcomm", "metrics", str(path), *flags]
            subprocess.run(command, check=True, capture_output=True)
            whole, size = time.perf_counter() - start, path.stat().st_size
            print(
                f"{path.name}, {size / 1e6:.0f} MB: read in {reading:.1f} s with "
                f"{memory / size:.1f} times its size; the whole command takes {whole:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
