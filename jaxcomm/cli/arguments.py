"""Parsing flags into a dataclass."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from itertools import takewhile
from typing import Any, Literal, get_args, get_origin

import tyro
from rich.text import Text
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from jaxcomm.errors import InputError, require

_RULES = ConstructorRegistry()


def parse_flags(flags: type, command: str, arguments: Sequence[str]) -> Any:
    """An instance of the dataclass `flags`, whose nested dataclasses add no prefix."""
    prog = f"jaxcomm {command}"
    config = (tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone)
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            return tyro.cli(flags, prog=prog, args=arguments, config=config, registry=_RULES)
    except SystemExit as ending:
        if not ending.code:  # --help
            raise
    # tyro draws a box, in which the cause comes after the title and before the first rule.
    _, *lines = Text.from_ansi(complaint.getvalue()).plain.splitlines()
    cause = takewhile(lambda line: "──" not in line, lines)
    words = " ".join(line.strip("│ ") for line in cause).split()
    raise InputError(f"{' '.join(words)} (see {prog} --help)")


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
