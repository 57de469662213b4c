import signal
import time

import pytest
from support import SMALL_RECURRENT, assert_same_results, finish, flags, start

import jaxcomm
from jaxcomm.cli import main

JOB = ["-m", "jaxcomm", "train", "concept", "--attributes", "2", "--values", "3", "4"]
JOB += ["--split", "to-generic", "--seeds", "3", "--epochs", "300", *flags(SMALL_RECURRENT)]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    return out, finish(start(*JOB, "--out", out))


def wait_for(folder, pattern, process):
    deadline = time.monotonic() + 200
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_output_is_plain_lines_and_a_closing_table(undisturbed):
    out, output = undisturbed
    assert output.startswith("Compiling")
    assert output.splitlines()[1].startswith("epoch 1 ")
    assert "\x1b" not in output
    accuracy = jaxcomm.load(out).transcript("test").accuracy.mean(axis=1)
    row = next(line for line in output.splitlines() if line.split()[:1] == ["test"])
    assert row.split()[1:4] == [f"{accuracy.mean():.3f}", "±", f"{accuracy.std(ddof=1):.3f}"]


@pytest.mark.slow
def test_a_job_killed_again_and_again_ends_as_one_never_stopped(undisturbed, tmp_path):
    command = [*JOB, "--out", tmp_path, "--checkpoint-seconds", "0"]
    # Just after a save, during a save, and during the final evaluation.
    for moment in ("checkpoints/000002", "checkpoints/000004*", "messages/*"):
        process = start(*command)
        wait_for(tmp_path, moment, process)
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    finish(start(*command))
    assert_same_results(undisturbed[0], tmp_path)


@pytest.mark.slow
def test_sigterm_saves_and_says_how_to_go_on(undisturbed, tmp_path):
    process = start(*JOB, "--out", tmp_path)
    next(line for line in process.stdout if line.startswith("epoch"))
    process.terminate()
    _, errors = process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert errors.strip().endswith("Run the same command to go on.")
    assert jaxcomm.load(tmp_path).runs.epoch.max() >= 1
    assert "Going on" in finish(start(*JOB, "--out", tmp_path))
    assert_same_results(undisturbed[0], tmp_path)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("concept --attributes 0", "attributes"),
        ("concept --values 1", "values"),
        ("concept --attributes 1", "at least 2 attributes"),
        ("concept --learning-rate -0.1", "learning_rate"),
        ("concept --learning-rate nan", "learning_rate"),
        ("concept --attributes 12 --values 20", "GiB"),
        ("concept --seeds 0", "seeds"),
        ("concept --epochs 0", "epochs"),
        ("concept --seeds 100000 --speaker-width 4096", "memory"),
        ("concept --checkpoint-seconds -1", "checkpoint_seconds"),
        ("concept --listener transformer --estimator soft", "discrete symbols"),
        ("concept --estimator reinforce --weighting batch-mean", "batch_mean"),
        ("concept --fixed-length --length-cost 0.1", "fixed_length"),
        ("concept --features missing.npz", "missing.npz"),
        ("discrimination --speaker-width 20", "multiple of heads"),
        ("concept --vocab-size 9", "did you mean --vocabulary?"),
        ("reconstruction --data missing.tsv", "missing.tsv"),
        ("concept --epochs abc", "--epochs"),
        ("concept --speaker rnn", "choose from gru, lstm, transformer"),
        ("concept --sedes 3", "--sedes"),
        ("chess", "no game 'chess'"),
    ],
)
def test_impossible_settings_get_one_line_and_no_folder(arguments, named, tmp_path, capsys):
    assert main(["train", *arguments.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not (tmp_path / "run").exists()


def test_help_and_transcripts_need_no_jax_and_importing_changes_no_settings(undisturbed):
    script = """
import contextlib, os, sys, jaxcomm, jaxcomm.cli
with contextlib.suppress(SystemExit):
    jaxcomm.cli.main(["--help"])
jaxcomm.load(sys.argv[1]).transcript("test")
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values), dict(os.environ)
jaxcomm.train, jaxcomm.search, jaxcomm.ConceptGame
assert before[0].items() <= jax.config.values.items() and before[1] == dict(os.environ)
"""
    assert "metrics" in finish(start("-c", script, undisturbed[0]))
