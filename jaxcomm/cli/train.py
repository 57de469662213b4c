"""`jaxcomm train`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich import box
from rich.table import Table

from jaxcomm.cli import environment, flags, progress
from jaxcomm.jobs.train import train
from jaxcomm.runs.run import Run
from jaxcomm.training.placement import is_leader

_SHOWN = ("accuracy", "length", "nmi", "topsim")


@dataclass(frozen=True)
class TrainFlags(flags.JobFlags):
    """What to train, and where."""

    seeds: int = 1
    """How many runs to train."""


def main(arguments: Sequence[str]) -> int:
    game, job, settings = flags.parse("train", arguments, TrainFlags)
    keywords = dict(vars(job))
    environment.prepare(keywords.pop("distributed"))
    with progress.display(quiet=not is_leader()) as show:
        run = train(game, callback=show, **keywords, **settings)
    return _conclude(run, job.out) if is_leader() else 0


def _conclude(run: Run, out: Path) -> int:
    """Print the main results. The status is 1 if every run diverged."""
    runs, summary, console = (
        run.runs,
        run.summary,
        progress.plain_console(),
    )
    sound = runs[runs.status != "diverged"]
    if len(sound):
        table = Table("split", *_SHOWN, box=box.SIMPLE_HEAD, show_edge=False)
        values = summary[summary.run.isin(sound.run)].groupby(["split", "metric"]).value
        for split in run.splits:
            table.add_row(split, *(_spread(values.get_group((split, name))) for name in _SHOWN))
        console.print(
            f"\nMean ± sd over {len(sound)} seeds:" if len(sound) > 1 else "", table, sep="\n"
        )
    if len(sound) < len(runs):
        seeds = ", ".join(map(str, runs.seed[runs.status == "diverged"]))
        console.print(f"Left out, as they diverged: seeds {seeds}.")
    console.print(f"The results are in {out}.")
    return 0 if len(sound) else 1


def _spread(values: pd.Series) -> str:
    """The mean and sample deviation, and of how many values if some are undefined."""
    defined = values.dropna()
    if defined.empty:
        return "undefined"
    text = f"{defined.mean():.3f}" + (f" ± {defined.std():.3f}" if len(defined) > 1 else "")
    return text + (f" (of {len(defined)})" if len(defined) < len(values) else "")
