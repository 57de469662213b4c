"""The `jaxcomm` command. Each subcommand is a module, imported only when it is asked for."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
lazy from importlib.metadata import version

from jaxcomm.errors import InputError

_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE has ended

COMMANDS = {
    "train": "train agents on a game, or resume or extend a run folder",
    "iterate": "pass a language through generations of agents, by iterated learning",
    "search": "train many settings of a game and tabulate the results",
    "report": "write tables, figures and an HTML page from run or search folders",
    "metrics": "measure the messages in a run folder or a file",
    "check": "check that a GPU, TPU or CPU trains correctly, and time it",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status."""
    # A console's encoding may lack a character of the help or of a user's text.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("jaxcomm", description="Emergent communication in JAX.")
    # Reading the package's metadata would slow the start of every other command.
    release = version("jaxcomm") if arguments and arguments[0] not in COMMANDS else ""
    parser.add_argument("--version", action="version", version=f"jaxcomm {release}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(arguments[:1]).command
    try:
        status = importlib.import_module(f"jaxcomm.cli.{command}").main(arguments[1:]) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os._exit(_CLOSED_PIPE)
    except (InputError, OSError) as error:
        print(f"jaxcomm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interruption:
        with suppress(OSError):  # the terminal may have closed
            print(str(interruption) or "Stopped.", file=sys.stderr, flush=True)
        # A usual exit would wait for the epochs in flight, whose results nobody wants.
        os._exit(128 + getattr(interruption, "signal", signal.SIGINT))
