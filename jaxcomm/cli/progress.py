"""Showing a job's progress: a live bar on a terminal, and plain lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from statistics import fmean

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from jaxcomm.training.loop import EpochReport

_SECONDS_BETWEEN_LINES = 10


class _Tally:
    """What the reports so far add up to."""

    def __init__(self) -> None:
        self.done = 0
        self._latest: dict[int, EpochReport] = {}
        self._validation: dict[int, float] = {}
        self._started = 0.0

    def add(self, report: EpochReport) -> None:
        # The clock starts at the first report, so that compiling is left out of the pace.
        self._started = self._started or time.monotonic()
        self.done += 1
        self._latest[report.run] = report
        if report.validation:
            self._validation[report.run] = report.validation.accuracy

    def describe(self, epochs_left: int) -> str:
        """Means over the runs that have reported, and the time left if none stops early."""
        latest = self._latest.values()
        text = f"epoch {fmean(report.epoch for report in latest):.0f}"
        text += f"  train accuracy {fmean(report.train.accuracy for report in latest):.3f}"
        if self._validation:
            text += f"  validation {fmean(self._validation.values()):.3f}"
        if self.done > 2 * len(latest):
            seconds = (time.monotonic() - self._started) / (self.done - 1) * epochs_left
            text += f"  {timedelta(seconds=round(seconds))} left"
        return text


class _Notes(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(record.getMessage())


def plain_console(quiet: bool = False) -> Console:
    """A console that prints users' text as it is."""
    return Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def display(quiet: bool = False) -> Iterator[Callable[[EpochReport], None]]:
    """A callback that shows progress. The library's notes appear above it."""
    console, tally, last_line = plain_console(quiet), _Tally(), -float("inf")
    columns = (SpinnerColumn(), BarColumn(20), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task("preparing data and compiling", total=None)

    def show(report: EpochReport) -> None:
        nonlocal last_line
        tally.add(report)
        pause = 0.1 if console.is_terminal else _SECONDS_BETWEEN_LINES
        if report.epochs_left and time.monotonic() - last_line < pause:
            return
        last_line, text = time.monotonic(), tally.describe(report.epochs_left)
        text += "" if report.epochs_left else "; evaluating"
        bar.update(
            task, description=text, completed=tally.done, total=tally.done + report.epochs_left + 1
        )
        if not console.is_terminal:
            console.print(text)

    logger, notes = logging.getLogger("jaxcomm"), _Notes(console)
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        with bar if console.is_terminal else nullcontext():
            yield show
    finally:
        logger.removeHandler(notes)
        logger.propagate = True
