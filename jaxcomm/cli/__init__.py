"""The `jaxcomm` command. Each subcommand is a module, imported only when it is asked for."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from jaxcomm.errors import InputError

COMMANDS = {
    "train": "train agents on a game, or resume or extend a run folder",
    "search": "train many settings of a game and tabulate the results",
    "report": "write tables, figures and an HTML page from run or search folders",
    "metrics": "measure the messages in a run folder or a file",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("jaxcomm", description="Emergent communication in JAX.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(arguments[:1]).command
    try:
        return importlib.import_module(f"jaxcomm.cli.{command}").main(arguments[1:]) or 0
    except (InputError, OSError) as error:
        print(f"jaxcomm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Stopped.", file=sys.stderr, flush=True)
        # A usual exit would wait for the epochs in flight, whose results nobody wants.
        os._exit(128 + getattr(interruption, "signal", signal.SIGINT))
