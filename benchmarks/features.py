"""Time every phase of a job, on small and large inputs, through Python and the command line.

    python benchmarks/features.py            # every case, in about ten minutes on two cores
    python benchmarks/features.py d34 search # some of them

Each case is one short job with nothing compiled beforehand. Times are in seconds. "finish" is the
last save, the evaluation and its metrics, and memory's growth is over the second half of training.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import jaxcomm
from jaxcomm import ConceptGame, DiscriminationGame, ReconstructionGame
from jaxcomm.games.catalogue import game_class
from jaxcomm.store.checkpoints import Checkpoints
from jaxcomm.training import programs

EXAMPLE = str(Path(__file__).parent.parent / "examples" / "own_game.py")


def perceptual(scratch: Path) -> ConceptGame:
    attributes = np.tile(np.indices((4, 4, 4)).reshape(3, -1).T, (100, 1))
    features = np.random.default_rng(0).normal(size=(len(attributes), 128))
    np.savez(scratch / "items.npz", features=features, attributes=attributes)
    return ConceptGame(features=scratch / "items.npz")


# For each case: the game, the seeds, the epochs to time, and other settings.
CASES = {
    "d34-1-seed": (ConceptGame(), 1, 40, {}),
    "d34": (ConceptGame(), 5, 300, {}),
    "d34-64-seeds": (ConceptGame(), 64, 10, {}),
    "d34-10x-games": (ConceptGame(games_per_context=100), 5, 4, {}),
    "d34-vmap": (ConceptGame(), 5, 20, {"placement": "vmap"}),
    "uneven-world": (ConceptGame(5, (2, 3, 2, 6, 3), "random", games_per_context=3), 2, 3, {}),
    "d48-specific": (ConceptGame(4, 8), 2, 1, {}),
    "lstm": (ConceptGame(), 2, 40, {"speaker": "lstm", "listener": "lstm"}),
    "transformer": (ConceptGame(), 2, 10, {"speaker": "transformer", "listener": "transformer"}),
    "reinforce": (ConceptGame(), 2, 40, {"estimator": "reinforce"}),
    "perceptual": (perceptual, 2, 20, {}),
    "own-game": (game_class(EXAMPLE)(), 2, 40, {}),
    "discrimination": (DiscriminationGame(), 2, 5, {}),
    "inferring": (DiscriminationGame(inferring=True), 2, 5, {}),
    "discrimination-gru": (DiscriminationGame(), 2, 10, {"speaker": "gru", "listener": "gru"}),
    "reconstruction": (ReconstructionGame(), 2, 2, {}),
    "flat": (ReconstructionGame(tokens="flat"), 2, 1, {}),
}


def seconds(function, *arguments, **keywords) -> float:
    started = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started


def command(*arguments) -> float:
    line = [sys.executable, "-m", "jaxcomm", *map(str, arguments)]
    return seconds(subprocess.run, line, check=True, capture_output=True)


def phases(name: str, scratch: Path) -> dict[str, float]:
    game, seeds, epochs, settings = CASES[name]
    game, out, times = game(scratch) if callable(game) else game, scratch / name, []
    megabytes, process = [], psutil.Process()

    def note(_: jaxcomm.EpochReport) -> None:
        times.append(time.perf_counter())
        megabytes.append(process.memory_info().rss / 1e6)

    programs.forget()
    data, started = seconds(game.generate, 0), time.perf_counter()
    job = {"seeds": seeds, "epochs": 1 + epochs, "out": out, "progress": False}
    run = jaxcomm.train(game, callback=note, **job, **settings)
    finished = time.perf_counter()
    steps = -(-run.transcript("train").loss.shape[1] // run.config["settings"]["batch_size"])
    epoch = (times[-1] - times[seeds - 1]) / seeds / epochs
    tree, transcripts = (
        Checkpoints(out).load(),
        {split: run.transcript(split) for split in run.splits},
    )
    result = {
        "data": data,
        "first epoch": times[0] - started,
        "ms a step": 1000 * epoch / steps,
        "MB grown": megabytes[-1] - megabytes[len(megabytes) // 2],
        "finish": finished - times[-1],
        "save": seconds(Checkpoints(scratch).save, tree),
        "load": seconds(lambda: jaxcomm.load(out, game=game).agents(0)),
        "summarise": seconds(
            jaxcomm.metrics.summarise, transcripts, distance=game.meaning_distance
        ),
        "jaxcomm metrics": command("metrics", out, "--split", "train"),
    }
    if name in ("d34", "d48-specific"):
        result["pragmatic"] = seconds(jaxcomm.pragmatic_transcript, run)
    return result


def other_calls(scratch: Path) -> dict[str, float]:
    search = ["search", "concept", "--runs", 8, "--epochs", 10, "--out"]
    teacher = jaxcomm.train(ConceptGame(), epochs=10, out=scratch / "teacher").agents(0)
    pupils = {"seeds": 5, "epochs": 40, "out": scratch / "pupils"}
    return {
        "jaxcomm --help": command("--help"),
        "jaxcomm search, 8 runs of 10 epochs": command(*search, scratch / "search"),
        "the same, finished": command(*search, scratch / "search"),
        "jaxcomm.search, the same": seconds(
            jaxcomm.search, ConceptGame(), runs=8, epochs=10, out=scratch / "search-2"
        ),
        "jaxcomm report on it": command("report", scratch / "search", "--out", scratch / "report"),
        "ease_of_learning, 5 listeners of 40 epochs": seconds(
            jaxcomm.ease_of_learning, teacher, **pupils
        ),
        "speak, first call": seconds(teacher.speak, concept=[0, -1, 1]),
        "speak, again": seconds(teacher.speak, concept=[1, -1, 1]),
    }


def main() -> None:
    names = sys.argv[1:] or [*CASES, "search"]
    if unknown := set(names) - {*CASES, "search"}:
        sys.exit(f"no case {min(unknown)}; choose from {', '.join(CASES)}, search")
    with tempfile.TemporaryDirectory() as scratch:
        for name in (name for name in names if name in CASES):
            measured = phases(name, Path(scratch)).items()
            print(
                f"{name}:", ", ".join(f"{key} {value:.2f}" for key, value in measured), flush=True
            )
        if "search" in names:
            print(pd.Series(other_calls(Path(scratch))).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
