import json

import pytest

from jaxcomm.cli import main


@pytest.fixture
def measured(capsys):
    """Run `jaxcomm metrics --json` and return its object."""

    def run(path, *flags):
        status = main(["metrics", str(path), "--json", *flags])
        output = capsys.readouterr()
        assert status == 0, output.err
        return json.loads(output.out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def refused(capsys):
    """Run `jaxcomm metrics`, which must fail with one line, and return that line."""

    def run(path, *flags):
        assert main(["metrics", str(path), *flags]) == 2
        output = capsys.readouterr()
        (line,) = output.err.splitlines()
        assert not output.out
        return line

    return run
