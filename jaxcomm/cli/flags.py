"""The flags that `train` and `search` share: a game's, the settings' and the options'."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcomm.cli.parsing import Parser
from jaxcomm.errors import require
from jaxcomm.games import catalogue
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.options import Options
from jaxcomm.settings import GROUPS, Settings


@dataclass(frozen=True)
class JobFlags:
    out: Path
    """The folder for the results. The same command resumes it."""
    epochs: int | None = None
    """The most epochs to train. The default is the folder's own number, or else the game's."""
    first_seed: int | None = None
    """The seed of the first run. The others count up from it. In a new folder the default is 0."""
    data_seed: int | None = None
    """Give every run the games of this seed. By default each run has its own games."""
    start_from: Path | None = None
    """Begin with the trained agents of this run folder, which needs a run for each of these."""
    distributed: bool = False
    """Share the runs among the machines of a SLURM job or a TPU pod."""
    quiet: bool = False
    """Show no progress."""


def parse(command: str, arguments: Sequence[str], job_flags: type) -> tuple[Game, dict[str, Any]]:
    """The game, and the other flags that were given. Those left out keep their usual meaning."""
    name = _game_name(command, arguments)
    kind: Any = catalogue.game_class(name)
    require(dataclasses.is_dataclass(kind), f"{kind.__name__} must be a frozen dataclass")
    taken = _names(job_flags) | _names(Settings) | _names(Options)
    for field in sorted(_names(kind) & taken):
        require(
            False,
            f"the game's field {field} has the name of a jaxcomm setting: "
            "rename it, or give that setting a value in the game's defaults",
        )
    parser, usual = Parser(f"jaxcomm {command} {name}", kind.__doc__), _usual_settings(kind)
    parser.add_fields("The job", job_flags)
    parser.add_fields("The game", kind)
    for group in GROUPS:
        parser.add_fields(str(group.__doc__).rstrip("."), group, usual, group.__annotations__)
    parser.add_fields("Options, which may change when the job is resumed", Options)
    given = parser.given(arguments[1:])
    game = kind(**{field: given.pop(field) for field in _names(kind) & given.keys()})
    given["progress"] = False if given.pop("quiet", False) else sys.stdout
    return game, given


def _game_name(command: str, arguments: Sequence[str]) -> str:
    """The game comes first, because it decides which flags there are."""
    games = f"{', '.join(catalogue.BUILT_IN)}, or FILE.py with your own. Add --help for its flags"
    parser = Parser(f"jaxcomm {command}", None)
    parser.usage = "%(prog)s GAME [flags]"
    parser.add_argument("game", metavar="GAME", help=games)
    return parser.parse_args(arguments[:1]).game


def _names(kind: type) -> set[str]:
    return {each.name for each in dataclasses.fields(kind)}


def _usual_settings(kind: Any) -> Settings:
    """The defaults to show in the help."""
    missing = dataclasses.MISSING
    needs_flags = any(f.default is f.default_factory is missing for f in dataclasses.fields(kind))
    usual = None if needs_flags else kind().defaults
    return usual if isinstance(usual, Settings) else Settings()
