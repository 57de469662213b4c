"""What a large features file and tracked metrics add to a job.

python benchmarks/overheads.py features    # five seeds on 1 MB and on 1 GB of features
python benchmarks/overheads.py tracking    # the demo, with and without tracked metrics
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from training import watch

import jaxcomm

DIMENSIONS = 256


def features(scratch: Path) -> None:
    """From the command to the end of its first epoch, with nothing compiled beforehand."""
    for megabytes in (1, 1000):
        items, cache = megabytes * 10**6 // (4 * DIMENSIONS), scratch / f"cache-{megabytes}"
        np.savez(
            scratch / "items.npz",
            features=np.random.default_rng(0).standard_normal((items, DIMENSIONS), np.float32),
            attributes=np.resize(np.indices((4, 4, 4)).reshape(3, -1).T, (items, 3)),
        )
        job = ["concept", "--features", scratch / "items.npz", "--seeds", 5]
        command = [sys.executable, "-m", "jaxcomm", "train", *job, "--out", f"{cache}-run"]
        (seconds,), memory = watch(list(map(str, command)), 1, JAX_COMPILATION_CACHE_DIR=str(cache))
        cached = sum(file.stat().st_size for file in cache.iterdir()) / 1e6
        print(f"{megabytes} MB: {seconds:.1f} s, {memory:.2f} GB at peak, {cached:.1f} MB cached")


def tracking(scratch: Path) -> None:
    """The whole job, once it is compiled. The two kinds take turns, as a machine's speed drifts."""

    def seconds(epochs: int, track: list[str]) -> float:
        started, job = time.perf_counter(), {"out": scratch / "run", "overwrite": True}
        jaxcomm.train(
            jaxcomm.ConceptGame(), seeds=5, epochs=epochs, track=track, progress=False, **job
        )
        return time.perf_counter() - started

    seconds(1, [])
    times = [[seconds(300, track) for track in ([], ["topsim", "entropy"])] for _ in range(2)]
    plain, tracked = np.mean(times, axis=0)
    print(f"{plain:.1f} s without and {tracked:.1f} s with: {tracked / plain - 1:+.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ["features", "tracking"]:
            {"features": features, "tracking": tracking}[name](Path(folder))
