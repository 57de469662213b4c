import signal
import time
from pathlib import Path

import pytest
from support import SMALL_RECURRENT, TINY, assert_same_results, finish, flags, start

import jaxcomm
from jaxcomm.cli import environment, main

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
    # No test concept occurs twice, so shuffled messages would have the same NMI.
    assert row.split()[7:9] == ["n/a", "n/a"]
    assert "n/a" not in next(line for line in output.splitlines() if line.startswith("train"))


def test_the_version_is_the_one_that_a_folder_records(undisturbed):
    recorded = jaxcomm.load(undisturbed[0]).config["versions"]["jaxcomm"]
    assert finish(start("-m", "jaxcomm", "--version")).split() == ["jaxcomm", recorded]


def test_help_survives_a_console_without_unicode(tmp_path):
    (tmp_path / "game.py").write_text(Path(TINY).read_text() + '\nNaming.__doc__ = "\\u03bb"')
    shown = finish(
        start("-m", "jaxcomm", "train", tmp_path / "game.py", "--help", PYTHONIOENCODING="cp1252")
    )
    assert "--vocabulary N" in shown
    assert "(default: 8)" in shown


def test_a_closed_pipe_has_a_status_of_its_own(undisturbed):
    process = start(*JOB, "--out", undisturbed[0])
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, "")


def test_a_slurm_task_with_gpus_of_its_own_numbers_them_from_0(monkeypatch):
    calls = []
    monkeypatch.setenv("SLURM_GPUS_PER_TASK", "a100:2")
    monkeypatch.setattr("jax.distributed.initialize", lambda **keywords: calls.append(keywords))
    environment._join_cluster()
    assert calls == [{"local_device_ids": [0, 1]}]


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
        ("concept --speaker mlp", "choose from rnn, gru, lstm, transformer"),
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
