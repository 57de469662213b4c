"""What a job writes into its folder, beside checkpoints."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from jaxcomm import metrics
from jaxcomm.games.protocol import Game
from jaxcomm.store.folder import snapshot_file
from jaxcomm.store.writing import write_arrays, write_table
from jaxcomm.training.evaluation import Player
from jaxcomm.training.objective import MEASURES
from jaxcomm.training.placement import cores
from jaxcomm.training.progress import Plan, Progress
from jaxcomm.training.transcripts import Arrays, stack_runs, transcribe, transcribe_run


def write_progress(
    folder: Path, plans: Sequence[Plan], runs: Sequence[Progress], epochs: int
) -> None:
    """Write history.csv and runs.csv."""
    histories = []
    for index, (plan, run) in enumerate(zip(plans, runs, strict=True)):
        measured = ~np.isnan(run.history).all(axis=2)
        measured[:, 0] = True  # even in the epoch in which a run diverges
        epoch, split = np.nonzero(measured)
        names = np.array(["train", "validation"])[split]
        labels = {"run": index, "seed": plan.seed, "epoch": epoch + 1, "split": names}
        histories.append(
            pd.DataFrame(labels | dict(zip(MEASURES, run.history[measured].T, strict=True)))
        )
    write_table(folder / "history.csv", pd.concat(histories))
    standing = {
        "run": range(len(runs)),
        "seed": [plan.seed for plan in plans],
        "epoch": [len(run.history) for run in runs],
        "best_epoch": [run.kept_epoch for run in runs],
        "status": [run.status(epochs) for run in runs],
    }
    write_table(folder / "runs.csv", pd.DataFrame(standing))


def write_snapshot(folder: Path, game: Game, index: int, plan: Plan, run: Progress) -> None:
    """Write one run's validation transcript as it is now."""
    player = Player(game, plan.settings, run.state.params)
    arrays = transcribe(player, game.generate(plan.data_seed)["validation"])
    write_arrays(snapshot_file(folder, len(run.history), index), arrays)


def write_outcome(
    folder: Path,
    game: Game,
    plans: Sequence[Plan],
    runs: Sequence[Progress],
    check_stop: Callable[[], None],
) -> None:
    """Write every split's messages, and summary.csv. A diverged run's values are all NaN."""

    def evaluate(index: int) -> tuple[dict[str, Arrays], pd.DataFrame]:
        check_stop()
        plan, run = plans[index], runs[index]
        splits = transcribe_run(game, plan, run, game.generate(plan.data_seed))
        summary = metrics.summarise(
            {name: stack_runs([arrays]) for name, arrays in splits.items()},
            eos=0,
            distance=game.meaning_distance,
        ).assign(run=index, seed=plan.seed)
        return splits, summary.assign(value=np.nan) if run.state.diverged else summary

    with ThreadPoolExecutor(cores()) as pool:
        transcripts, summaries = zip(*pool.map(evaluate, range(len(runs))), strict=True)
    for split in transcripts[0]:
        arrays = stack_runs([each[split] for each in transcripts])
        write_arrays(folder / "messages" / f"{split}.npz", arrays)
    columns = ["run", "seed", "split", "metric", "value"]
    write_table(folder / "summary.csv", pd.concat(summaries)[columns])
