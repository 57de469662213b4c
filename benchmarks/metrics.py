"""Time the metrics, and compare them with peers on the same arrays in the same run.

A peer is a command line. It is given the path of an .npz file, and its last line of output must be
`{"seconds": ..., "value": ...}` for one call, without the time that it took to start.

--egg       gets `meanings[game, attribute]` and `messages[game, position]`, and gives topsim by
            Hamming distance. The messages have one length, so normalising changes nothing.
--kobrock   gets `objects[game, 20, features]` (one-hot, targets first) and `messages`.
--harris    gets `messages`, and gives the mean number of boundaries at a threshold of 0.8.
--andreas   gets `meanings` and `messages`, and gives the time of TRE's 1,000 steps. Its value is
            not compared, since a descent stops short of the minimum.
"""

import json
import resource
import shlex
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from sklearn.metrics import adjusted_mutual_info_score

from jaxcomm import metrics

Arrays = dict[str, np.ndarray]


def language(games: int, attributes: int, values: int) -> Arrays:
    """A concept game's arrays, for a speaker who names each attribute but slips 1 time in 5."""
    random = np.random.default_rng(0)
    shape = (games, attributes)
    meanings = random.integers(-1, values, shape)
    slips = random.integers(1, 3 * (values + 1) + 1, shape)
    messages = np.where(random.random(shape) < 0.2, slips, meanings + 2)
    concepts = meanings[:1_000, None]
    drawn = random.integers(0, values, (len(concepts), 10, attributes))
    return {
        "meanings": meanings,
        "messages": messages,
        "uncut_messages": messages,
        "targets": np.where(concepts < 0, drawn, concepts),
        "context": random.integers(0, attributes, games),
    }


def seconds(call: Callable[[], object], repeats: int = 5) -> float:
    return float(np.median(timeit.repeat(call, number=1, repeat=repeats)))


def run_peer(command: str, expected: float | None, arrays: Arrays) -> float:
    """The peer's time, once it is known to have computed the same number."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "language.npz"
        np.savez(path, allow_pickle=False, **arrays)
        output = subprocess.check_output([*shlex.split(command), path], text=True)
    result = json.loads(output.splitlines()[-1])
    if expected is not None and not abs(result["value"] - expected) < 1e-5:
        sys.exit(f"the peer's value is {result['value']} and ours {expected}")
    return result["seconds"]


def report(what: str, ours: float, peer: float | None = None, remark: str = "") -> None:
    ratio = "" if peer is None else f"; peer {peer:.1f} s, {peer / ours:,.0f} times as long"
    print(f"{what}: {ours:.3g} s{ratio}{remark}", flush=True)


def exact_topsim() -> None:
    arrays = language(20_000, 8, 10)
    meanings, messages = arrays["meanings"], arrays["messages"]
    distinct = len(np.unique(np.hstack([meanings, messages]), axis=0))
    time = seconds(lambda: metrics.topsim(meanings, messages, exact_rows=None), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    report(f"Exact topsim, {distinct:,} distinct rows", time, remark=f"; {megabytes:.0f} MB peak")


def hamming_topsim(egg: str | None) -> None:
    arrays = language(1_000, 4, 8)
    topsim = partial(metrics.topsim, arrays["meanings"], arrays["messages"])
    peer = run_peer(egg, float(topsim()), arrays) if egg else None
    report("Hamming topsim, 1,000 rows", seconds(topsim), peer)


def kobrock_topsim(kobrock: str | None, peer_games: int) -> None:
    arrays, peer, remark = language(1_000, 3, 4), None, ""
    if kobrock:
        part = {name: array[:peer_games] for name, array in arrays.items()}
        targets = np.eye(4, dtype=np.float32)[part["targets"]].reshape(peer_games, 10, -1)
        objects = np.concatenate([targets, targets], axis=1)  # the distractors are not read
        given = {"objects": objects, "messages": part["messages"]}
        peer = run_peer(kobrock, float(metrics.kobrock_topsim(part)), given)
        if peer_games < 1_000:
            peer *= 1_000 * 999 / (peer_games * (peer_games - 1))
            remark = f" (the peer's time is scaled by pairs from {peer_games} games)"
    time = seconds(lambda: metrics.kobrock_topsim(arrays))
    report("Kobrock's protocol, 1,000 games", time, peer, remark)


def nmi() -> None:
    arrays = language(1_000_000, 8, 10)
    report(
        "NMI, 1,000,000 rows", seconds(lambda: metrics.nmi(arrays["meanings"], arrays["messages"]))
    )


def each_metric(harris: str | None, andreas: str | None) -> None:
    arrays = language(10_000, 4, 10)
    meanings, messages = arrays["meanings"], arrays["messages"]
    labels = [np.unique(rows, axis=0, return_inverse=True)[1] for rows in (meanings, messages)]
    start = timeit.default_timer()
    theirs = adjusted_mutual_info_score(*labels)
    peers = {"ami": timeit.default_timer() - start}
    if not abs(theirs - metrics.ami(meanings, messages)) < 1e-8:
        sys.exit("scikit-learn's AMI is not ours")
    if harris:
        expected = float(metrics.harris_boundaries(messages))
        peers["harris_boundaries"] = run_peer(harris, expected, arrays)
    if andreas:
        peers["tre"] = run_peer(andreas, None, arrays)

    ragged = np.where(np.arange(4) <= arrays["context"][:, None], messages, 0)
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(32), 10_000), random.dirichlet(np.ones(10), (10_000, 32))
    inputs: dict[str, tuple] = {
        "ami": (meanings, messages),
        "context_independence": (meanings, messages),
        "symbol_context_independence": (meanings, messages),
        "best_match": (meanings, messages),
        "tre": (meanings, messages),
        "harris_boundaries": (messages,),
        "harris_words": (messages,),
        "harris_segments": (messages,),
        "harris_topsim": (meanings, messages),
        "abbreviation": (ragged,),
        "speaker_consistency": (arrays["context"], messages),
        "causal_influence": chances,
    }
    for name, given in inputs.items():
        time = seconds(partial(getattr(metrics, name), *given), repeats=3)
        report(f"{name}, 10,000 rows", time, peers.get(name))


def large_inputs() -> None:
    def measured(what: str, arrays: Arrays, distance: str = "hamming") -> None:
        games = {name: arrays[name] for name in ("meanings", "messages")}
        report(f"measure, {what}", seconds(lambda: metrics.measure(games, distance=distance), 1))

    measured("1,000,000 rows", language(1_000_000, 5, 10))
    random = np.random.default_rng(0)
    long = {"messages": random.integers(1, 20, (45_000, 100))}
    measured("45,000 messages of 100 symbols", language(45_000, 5, 10) | long)
    wide = {"meanings": random.standard_normal((20_000, 2_048), np.float32)}
    measured("20,000 meanings of 2,048 floats", language(20_000, 5, 10) | wide, "cosine")


def summary(name: str, attributes: int, values: int, seen: int, test: int) -> None:
    sizes = {"train": seen * 3 // 4, "validation": seen // 4, "test": test}
    splits = {split: language(games, attributes, values) for split, games in sizes.items()}
    time = seconds(lambda: metrics.summarise(splits, distance="hausdorff"), repeats=3)
    report(f"One run's summary, synthetic messages at the size of {name}", time)


def main(
    egg: str | None = None,
    kobrock: str | None = None,
    harris: str | None = None,
    andreas: str | None = None,
    peer_games: int = 1_000,
) -> None:
    """Run every benchmark. With fewer `peer_games`, Kobrock's time is scaled up to 1,000."""
    exact_topsim()  # first, so that the process's peak memory is its own
    hamming_topsim(egg)
    kobrock_topsim(kobrock, min(peer_games, 1_000))
    nmi()
    each_metric(harris, andreas)
    large_inputs()
    summary("D(3,4) to specific", 3, 4, 1_080, 64)
    summary("D(3,16) to specific", 3, 16, 15_840, 4_096)
    summary("D(4,8) to generic", 4, 8, 232_960, 32)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
