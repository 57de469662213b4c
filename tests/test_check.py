"""`jaxcomm check`, on a CPU."""

import re
import time
from typing import get_args

import pytest

from jaxcomm.checkup import measurements
from jaxcomm.checkup.checks import Checkup
from jaxcomm.cli import main
from jaxcomm.cli.check import Recorded
from jaxcomm.games.catalogue import BUILT_IN

SOUND = {
    "device": "1 × Mock",
    "recorded_steps": [0.5, "loss"],
    "demo": {"accuracy": 0.92, "losses": [[0.7, 0.6], [0.5, 0.4]]},
    "first_losses": [[0.7, 0.6], [0.5, 0.4]],
    "replayed_test": {"same_messages": 1.0, "accuracy_change": 0.0},
    "epoch_seconds": 0.2,
}


def table(capsys):
    """Each check's result and details."""
    rows = re.findall(r"^\| (.*?) \| (.*?) \| (.*?) \|$", capsys.readouterr().out, re.MULTILINE)
    return {check: rest for check, *rest in rows[1:]}


def failed(rows):
    return [check for check, (result, _) in rows.items() if result == "FAILED"]


@pytest.mark.slow
@pytest.mark.optimised
def test_a_demo_that_has_hardly_trained_fails_and_all_else_passes(capsys):
    assert main(["check", "--epochs=2", "--recorded=zipf", "--seed-counts"]) == 1
    rows = table(capsys)
    assert failed(rows) == ["The demo's accuracy"]
    assert [result for result, _ in rows.values()].count("passed") == 3
    assert rows["The same seeds again"][1].startswith("in 2 of 2 epochs")


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({}, None),
        ({"epoch_seconds": "the job needs more memory"}, None),
        ({"recorded_steps": [1.01, "loss"]}, "Recorded steps: zipf"),
        ({"demo": SOUND["demo"] | {"accuracy": float("nan")}}, "The demo's accuracy"),
        ({"first_losses": [[0.7, 0.6], [0.5, 0.4 + 1e-8]]}, "The same seeds again"),
        ({"first_losses": [[0.7, 0.6]]}, "The same seeds again"),
        ({"replayed_test": {"same_messages": 0.9, "accuracy_change": 0}}, "Loading the demo"),
        ({"replayed_test": {"same_messages": 1, "accuracy_change": -0.01}}, "Loading the demo"),
    ],
)
def test_each_fault_fails_its_own_check(fault, check, capsys, monkeypatch):
    monkeypatch.setattr(Checkup, "measured", lambda _, name, *a, **k: (SOUND | fault)[name])
    assert main(["check", "--recorded=zipf"]) == bool(check)
    assert [each.startswith(check) for each in failed(table(capsys))] == [True] * bool(check)


def test_with_no_time_left_checks_fail_and_timings_are_left_out(tmp_path):
    rows = Checkup(tmp_path, deadline=time.monotonic()).rows(["zipf"], 300, [1], True)
    assert [row.result for row in rows] == ["FAILED"] * 4 + ["not timed"]


def test_a_crash_fails_its_check_and_shows_why(tmp_path, capsys):
    row = next(Checkup(tmp_path, time.monotonic() + 600).rows(["chess"], 300, [], True))
    assert row.result == "FAILED"
    assert "KeyError: 'chess'" in capsys.readouterr().err


def test_a_timing_leaves_out_the_first_epoch(monkeypatch):
    times = [30, 30, 32, 32, 34, 34, 36, 36]  # two seeds, which report together
    monkeypatch.setattr(measurements, "_timed_reports", lambda *_: [(at, None) for at in times])
    assert measurements.epoch_seconds("unused", seeds=2, epochs=3, deterministic=True) == 2


def test_every_built_in_game_can_be_chosen():
    assert set(get_args(Recorded)) == set(measurements.REPLAYS) == set(BUILT_IN)


@pytest.mark.parametrize("flag", ["--minutes=0", "--minutes=nan", "--seed-counts=0", "--epochs=0"])
def test_bad_flags_are_refused(flag, capsys):
    assert main(["check", flag]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
