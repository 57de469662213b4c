"""The flags that `train` and `search` share: a game's, the settings' and the options'."""

import argparse
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcomm.cli.arguments import parse_flags
from jaxcomm.errors import require
from jaxcomm.games import registry
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.options import Options
from jaxcomm.settings import Settings


@dataclass(frozen=True)
class JobFlags:
    out: Path
    """The folder for the results. The same command resumes it."""
    epochs: int | None = None
    """The most epochs to train. By default, the game's usual number."""
    first_seed: int = 0
    """The seed of the first run. The others count up from it."""
    distributed: bool = False
    """Share the runs among the machines of a SLURM job or a TPU pod."""


def parse(command: str, arguments: Sequence[str], job_flags: type) -> tuple[Game, Any, dict]:
    """The game, the command's own flags, and the settings and options that were given."""
    parser = argparse.ArgumentParser(f"jaxcomm {command}", usage="%(prog)s GAME [flags]")
    parser.add_argument(
        "game",
        metavar="GAME",
        help=f"{', '.join(registry.BUILT_IN)}, or FILE.py with your own. Add --help for its flags",
    )
    name, flags = parser.parse_args(arguments[:1]).game, arguments[1:]
    kind: Any = registry.game_class(name)
    taken = {
        each.name for group in (job_flags, Settings, Options) for each in dataclasses.fields(group)
    }
    require(dataclasses.is_dataclass(kind), f"{kind.__name__} must be a frozen dataclass")
    for each in dataclasses.fields(kind):
        require(
            each.name not in taken,
            f"the game's field {each.name} has the name of a jaxcomm setting: "
            "rename it, or give that setting a value in the game's defaults",
        )
    groups: list[Any] = [
        ("job", job_flags),
        ("game", _unchecked(kind)),
        ("settings", Settings, dataclasses.field(default=_usual_settings(kind))),
        ("options", _unchecked(Options)),
    ]
    everything = dataclasses.make_dataclass(
        "Flags", groups, kw_only=True, namespace={"__doc__": kind.__doc__}
    )
    parsed = parse_flags(everything, f"{command} {name}", flags)
    # Defaults depend on the game's settings and on each other, so only given flags are passed on.
    names = (flag.partition("=")[0][2:].replace("-", "_") for flag in flags if flag[:2] == "--")
    given = {name.removeprefix("no_") for name in names}
    settings = dataclasses.asdict(parsed.settings).items()
    changes = {name: value for name, value in settings if name in given}
    return kind(**vars(parsed.game)), parsed.job, changes | dataclasses.asdict(parsed.options)


def _unchecked(kind: type) -> type:
    """The dataclass without its checks, which come after parsing: tyro would box a refusal."""
    return type(kind.__name__, (kind,), {"__post_init__": lambda _: None, "__doc__": ""})


def _usual_settings(kind: Any) -> Settings:
    """The defaults to show in the help."""
    fields = dataclasses.fields(kind)
    missing = dataclasses.MISSING
    has_default = all(
        each.default is not missing or each.default_factory is not missing for each in fields
    )
    usual = kind().defaults if has_default else None
    return usual if isinstance(usual, Settings) else Settings()
