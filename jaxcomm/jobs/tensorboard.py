"""TensorBoard logs, with a curve for each run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxcomm.training.objective import MEASURES
from jaxcomm.training.progress import Plan, Progress


def write_curves(folder: Path, plans: Sequence[Plan], runs: Sequence[Progress]) -> None:
    """Replace each run's log by its history, so that a resume repeats and skips nothing."""
    from tensorboardX import SummaryWriter

    for index, (plan, run) in enumerate(zip(plans, runs, strict=True)):
        logs = folder / "tensorboard" / f"run-{index}-seed-{plan.seed}"
        for outdated in logs.glob("events.*"):
            outdated.unlink()
        with SummaryWriter(str(logs)) as writer:
            for epoch, split, measure in np.argwhere(~np.isnan(run.history)):
                tag = f"{('train', 'validation')[split]}/{MEASURES[measure]}"
                writer.add_scalar(tag, run.history[epoch, split, measure], epoch + 1)
