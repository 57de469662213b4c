"""`jaxcomm search`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.table import Table

from jaxcomm.cli import environment, flags
from jaxcomm.jobs.display import PlainConsole
from jaxcomm.jobs.search import search
from jaxcomm.training.hosts import is_leader

_BEST_SHOWN = 10


@dataclass(frozen=True)
class SearchFlags(flags.JobFlags):
    """What to search, and where. A setting that is given as a flag is fixed, and not searched."""

    runs: int | None = None
    """How many random settings to draw."""
    space: Path | None = None
    """A TOML file with the choices for each setting. By default, the game's own space."""
    grid: bool = False
    """Try every combination instead of random ones."""
    seeds: int | None = None
    """How many seeds each point of a grid gets. By default, one."""
    runs_per_shape: int = 4
    """How many random runs in a row share the settings that need a compile of their own."""


def main(arguments: Sequence[str]) -> int:
    game, keywords = flags.parse("search", arguments, SearchFlags)
    environment.prepare(keywords.pop("distributed", False))
    results = search(game, **keywords)
    table = Table(
        "run",
        "status",
        "epochs",
        "validation accuracy",
        "length",
        "test accuracy",
        box=box.SIMPLE_HEAD,
    )
    for row in results[results.kept].nlargest(_BEST_SHOWN, "validation_accuracy").itertuples():
        measures = (row.validation_accuracy, row.validation_length, row.test_accuracy)
        table.add_row(str(row.run), row.status, str(row.epoch), *(f"{x:.3f}" for x in measures))
    console, diverged = PlainConsole(quiet=not is_leader()), results.status == "diverged"
    if table.rows:
        console.print(table)
    console.print(
        f"Of {len(results)} runs, {results.kept.sum()} are kept, {diverged.sum()} diverged, "
        f"and the length filter drops {(~results.kept & ~diverged).sum()}.\n"
        f"All are in {keywords['out'] / 'results.csv'}."
    )
    return int(diverged.all())
