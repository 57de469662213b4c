"""A job with a user's components resumes, loads, tracks, searches and reports like any other."""

import io
import signal

import jax
import numpy as np
import optax
import own_components as own
import pandas as pd
import pytest
from support import ROOT, SMALL_RECURRENT, TINY, assert_same_results, flags
from tiny import Naming

import jaxcomm
from jaxcomm import metrics
from jaxcomm.cli import main

FILE = ROOT / "tests" / "own_components.py"
OWN = {
    "speaker": own.Normalised(),
    "listener": own.Joined(),
    "channel": own.Counting(),
    "optimizer": own.momentum,
    "extras": own.small_logits,
}
JOB = {"seeds": 2, "epochs": 8, "track_every": 4, "keep_every": 4, "patience": 99, "noise": 0.1}
TRACK = ["topsim", own.first_symbol]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("own")
    return jaxcomm.train(Naming(), out=out, track=TRACK, snapshot_every=4, **OWN, **JOB)


def test_state_is_kept_with_the_agents_of_each_epoch(run):
    for epoch in (4, 8):
        speaker = run.agents(1, epoch=epoch).variables["speaker"]
        assert speaker["counts"]["channel"]["games"] == 40 * epoch
        assert speaker["batch_stats"]["agent"]["BatchNorm_0"]["mean"].any()


def test_tracked_metrics_and_logs_are_those_of_their_epoch(run):
    assert list(run.tracked) == ["run", "seed", "epoch", "metric", "value"]
    tracked = run.tracked.set_index(["metric", "epoch"]).value.sort_index()
    for epoch in (4, 8):
        said = run.snapshot(epoch)
        topsim = metrics.measure(said).values["topsim"]
        np.testing.assert_allclose(tracked["topsim", epoch], topsim)
        np.testing.assert_allclose(
            tracked["first_symbol", epoch], said.messages[..., 0].mean(axis=1)
        )
    assert tracked["epoch"].tolist() == pytest.approx(np.repeat(range(8), 2))
    again = run.agents(0, epoch=4).evaluate("validation")
    assert np.array_equal(again.messages, run.snapshot(4).messages[0])


def test_loading_takes_the_components_or_imports_them_when_asked(run):
    with pytest.raises(jaxcomm.InputError, match=r"pass speaker=Normalised\(\), or import_game"):
        jaxcomm.load(run.path, game=Naming()).agents()
    with pytest.raises(jaxcomm.InputError, match=r"not Normalised\(hidden=3\)"):
        jaxcomm.load(run.path, speaker=own.Normalised(3), import_game=True).agents()
    agents, test = jaxcomm.load(run.path, import_game=True).agents(1), run.transcript()
    said = agents.speak(meanings=test.meanings[1, 0])
    assert said == test.messages[1, 0, : int(test.length[1, 0])].tolist()


def test_agents_are_evaluated_on_new_games_and_through_more_noise(run):
    stored, same = run.transcript(), run.evaluate()
    assert np.array_equal(same.accuracy, stored.accuracy)
    larger = Naming(games=4000)
    for noise in (0, 0.5):
        said = run.evaluate("train", game=larger, noise=noise)
        spoken = said.messages > 0
        assert said.messages.shape == (2, 4000, 3)
        assert (said.heard_messages != said.messages)[spoken].mean() == pytest.approx(
            noise, abs=0.03
        )
    with pytest.raises(jaxcomm.InputError, match="do not fit"):
        run.evaluate(game=Naming(things=5))


@pytest.mark.slow
def test_named_in_a_file_and_interrupted_the_job_gives_the_same(run, tmp_path, monkeypatch):
    def interrupt(report):
        if report.epoch == 4:
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(jaxcomm.Interrupted):
        jaxcomm.train(Naming(), out=tmp_path, track=TRACK, callback=interrupt, **OWN, **JOB)
    names = dict(
        zip(OWN, ("Normalised", "Joined", "Counting", "momentum", "small_logits"), strict=True)
    )
    named = flags({setting: f"{FILE}:{name}" for setting, name in names.items()} | JOB)
    track = ["--track", "topsim", f"{FILE}:first_symbol"]
    assert main(["train", TINY, *named, *track, "--out", str(tmp_path)]) == 0
    assert_same_results(tmp_path, run.path)
    pd.testing.assert_frame_equal(jaxcomm.load(tmp_path).tracked, run.tracked)


@pytest.mark.slow
def test_vmapped_runs_agree_and_are_reported_on(run, tmp_path):
    job = {"out": tmp_path / "vmap", "placement": "vmap", "track": TRACK}
    mapped = jaxcomm.train(Naming(), **job, **OWN, **JOB)
    pd.testing.assert_frame_equal(mapped.history, run.history, rtol=1e-3)
    page = jaxcomm.write_report(run.path, mapped.path, out=tmp_path / "report").read_text("utf-8")
    assert "Normalised()" in page
    assert list((tmp_path / "report" / "figures").glob("tracked*"))


@pytest.mark.slow
def test_a_search_names_components_and_every_setting_that_follows(tmp_path):
    space = {"optimizer": [optax.sgd(0.0), optax.sgd(0.5)]}
    results = jaxcomm.search(
        Naming(), space=space, grid=True, epochs=2, data_seed=5, out=tmp_path / "a"
    )
    assert results.optimizer.tolist() == ["an Optax optimiser #1", "an Optax optimiser #2"]
    assert results.train_loss[0] != results.train_loss[1]
    space = {"listener": ["gru", "transformer", own.Joined()]}
    job = {"space": space, "grid": True, "heads": 2, "listener_layers": 1, **SMALL_RECURRENT}
    results = jaxcomm.search(jaxcomm.ConceptGame(2, 2), epochs=1, out=tmp_path / "b", **job)
    assert results.test_nmi.isna().all() and results.train_nmi.notna().all()
    assert results[["listener", "estimator", "weighting"]].to_numpy().tolist() == [
        ["gru", "soft", "batch_mean"],
        ["transformer", "straight_through", "per_game"],
        ["Joined()", "soft", "batch_mean"],
    ]
    assert jaxcomm.search(jaxcomm.ConceptGame(2, 2), out=tmp_path / "b", **job).epoch.max() == 1


def test_runs_start_from_trained_agents_on_shared_games_and_show_progress(tmp_path):
    def train(name, **changes):
        game, job = jaxcomm.ConceptGame(2, 3), {"seeds": 2, "epochs": 1, **SMALL_RECURRENT}
        return jaxcomm.train(game, out=tmp_path / name, **job | changes)

    def assert_same(first, second):
        jax.tree.map(np.testing.assert_array_equal, first, second)

    shown, first = io.StringIO(), train("first", progress=False)
    still = {"learning_rate": 0, "first_seed": 5, "data_seed": 1}
    both = train("both", start_from=first.agents(1), progress=shown, **still)
    assert_same(both.agents(0).params, first.agents(1).params)
    assert np.array_equal(both.transcript().loss, first.transcript().loss[[1, 1]])
    assert [line.split()[0] for line in shown.getvalue().splitlines()] == [
        "Compiling",
        "epoch",
        "epoch",
    ]
    speakers = train("speakers", start_from={"speaker": first}, **still)
    assert_same(speakers.agents(1).params["speaker"], first.agents(1).params["speaker"])
    inherited = train("inherited", start_from=first, first_seed=5)
    assert np.array_equal(inherited.transcript().meanings, first.transcript().meanings)
    assert train("inherited", epochs=2).runs.epoch.tolist() == [2, 2]
    with pytest.raises(jaxcomm.InputError, match="need start_from too"):
        train("inherited", epochs=2, seeds=3)
    assert not np.array_equal(speakers.transcript().loss[1], first.transcript().loss[1])
    with pytest.raises(jaxcomm.InputError, match="other agents"):
        train("both", start_from=first.agents(0), **still)
    with pytest.raises(jaxcomm.InputError, match="do not fit"):
        train("wider", start_from=first.agents(0), speaker_width=17)
    assert not (tmp_path / "wider").exists()
