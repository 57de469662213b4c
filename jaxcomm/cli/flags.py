"""The flags that `train` and `search` share: a game's, the settings' and the options'."""

import argparse
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from jaxcomm.errors import require
from jaxcomm.games import registry
from jaxcomm.games.protocol import Game
from jaxcomm.jobs.options import Options
from jaxcomm.settings import Settings

_RULES = ConstructorRegistry()


@_RULES.primitive_rule
def _hyphenated_choices(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    """Choices are spelled like flags, to-specific, although to_specific is understood too."""
    if get_origin(info.type) is not Literal:
        return None
    choices = {str(choice).replace("_", "-"): choice for choice in get_args(info.type)}

    def chosen(words: list[str]) -> Any:
        spelling = words[0].replace("_", "-")
        require(spelling in choices, f"choose from {', '.join(choices)}, not {words[0]!r}")
        return choices[spelling]

    return PrimitiveConstructorSpec(
        nargs=1,
        metavar="{" + ",".join(choices) + "}",
        instance_from_str=chosen,
        is_instance=lambda choice: choice in choices.values(),
        str_from_instance=lambda choice: [str(choice).replace("_", "-")],
    )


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
    groups: list[Any] = [
        ("job", job_flags),
        ("game", _unchecked(kind)),
        ("settings", Settings, dataclasses.field(default=_usual_settings(kind))),
        ("options", _unchecked(Options)),
    ]
    parsed: Any = tyro.cli(
        dataclasses.make_dataclass(
            "Flags", groups, kw_only=True, namespace={"__doc__": kind.__doc__}
        ),
        prog=f"jaxcomm {command} {name}",
        args=flags,
        config=(tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone),
        registry=_RULES,
    )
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
    return kind().defaults if has_default else Settings()
