"""Jobs that share a machine. A barrier that several calls must reach shows that they overlap."""

import io
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from jaxlib import xla_client
from support import assert_same_results, checkpoint
from tiny import Naming

import jaxcomm
from jaxcomm.jobs.job import Job
from jaxcomm.training import hosts, machine, placement
from jaxcomm.training.loop import Loop
from jaxcomm.training.placement import Needs, RunPerCore, Vectorised

PATIENCE = 120
SMALL = Needs(stored=1, working=1, shared=0, on_host=1, operations=2000)


def meet_in_the_first_epoch(monkeypatch, calls):
    """No run trains until so many calls are under way. Returns the groups that met."""
    barrier, groups, call = threading.Barrier(calls, timeout=PATIENCE), [], Loop._call

    def meeting(loop, advance, group):
        if group.epochs_per_call and not group.states[0].training.epoch:
            groups.append(group)
            barrier.wait()
        return call(loop, advance, group)

    monkeypatch.setattr(Loop, "_call", meeting)
    return groups


@pytest.mark.slow
def test_a_search_gives_every_core_a_run_and_checks_each_shape_once(monkeypatch, tmp_path):
    job = {"space": {"vocabulary": [6, 8]}, "grid": True, "seeds": 2, "epochs": 3}
    in_turn = jaxcomm.search(Naming(), out=tmp_path / "in turn", shapes_at_once=1, **job)
    monkeypatch.setattr(hosts, "cores", lambda: 4)
    groups, checked, check = meet_in_the_first_epoch(monkeypatch, 4), [], Job.check
    monkeypatch.setattr(Job, "check", lambda job: checked.append(job.folder.name) or check(job))
    reports, shown = [], io.StringIO()
    job |= {"callback": reports.append, "progress": shown}
    pd.testing.assert_frame_equal(
        jaxcomm.search(Naming(), out=tmp_path / "at once", **job), in_turn
    )
    assert (len(groups), checked) == (4, ["shape-000", "shape-001"])
    for name in checked:
        assert_same_results(tmp_path / "at once" / name, tmp_path / "in turn" / name)
    assert sorted((r.run, r.epoch) for r in reports) == [
        (r, e) for r in range(4) for e in (1, 2, 3)
    ]
    assert [report.epochs_left for report in reports] == list(reversed(range(12)))
    assert "shape-001: Compiling" in shown.getvalue()
    assert "2 of 2 shapes are finished" in shown.getvalue()


@pytest.mark.slow
def test_forty_cores_run_forty_programs_at_once_with_the_same_results(monkeypatch, tmp_path):
    small = jaxcomm.train(Naming(), seeds=2, epochs=1, out=tmp_path / "small")
    inside_xla, epoch = threading.Barrier(40, timeout=PATIENCE), jaxcomm.Trainer.epoch

    def meeting(trainer, state, games):
        jax.debug.callback(lambda _: inside_xla.wait() and None, state.epoch)
        return epoch(trainer, state, games)

    monkeypatch.setattr(jaxcomm.Trainer, "epoch", meeting)
    monkeypatch.setattr(hosts, "cores", lambda: 40)
    monkeypatch.setenv("PJRT_NPROC", "40")  # XLA's own count of the cores, read by a new client
    large_cpu = RunPerCore((xla_client.make_cpu_client().local_devices()[0],), hosts.cores())
    monkeypatch.setattr(placement, "choose", lambda *_: large_cpu)
    large = jaxcomm.train(Naming(), seeds=40, epochs=1, out=tmp_path / "large")
    assert not inside_xla.broken
    pd.testing.assert_frame_equal(large.history.query("run < 2"), small.history, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(("devices", "runs_on_each"), [(8, 1), (1, 4)])
def test_two_jobs_fill_eight_devices_without_padding_or_share_one(
    devices, runs_on_each, monkeypatch, tmp_path
):
    whole = Vectorised(tuple(xla_client.make_cpu_client(num_devices=devices).local_devices()))
    monkeypatch.setattr(placement, "choose", lambda *_: whole)
    groups = meet_in_the_first_epoch(monkeypatch, 2)
    train = partial(jaxcomm.train, Naming(), seeds=4, epochs=1)
    runs = jaxcomm.together({name: partial(train, out=tmp_path / name) for name in "ab"})
    shards = [s for group in groups for s in group.on_device[1].stopped.addressable_shards]
    assert {shard.device for shard in shards} == {*whole.devices}
    assert [len(shard.data) for shard in shards] == [runs_on_each] * (8 // runs_on_each)
    assert_same_results(runs["a"].path, runs["b"].path)


class MustWait(Exception):
    pass


def admitted(monkeypatch, whole, runs, jobs, needs=SMALL, memory=2**40, mappings=10**6):
    """The shares of the jobs that get in before the first one has to wait."""

    def refuse(seconds):
        raise MustWait

    monkeypatch.setattr(hosts, "memory", lambda: memory)
    monkeypatch.setattr(hosts, "mappings", lambda: mappings)
    one, shares = machine.Machine(), []
    with monkeypatch.context() as patch, ExitStack() as stack, pytest.raises(MustWait):
        patch.setattr(machine.time, "sleep", refuse)
        for _ in range(1000):
            shares.append(stack.enter_context(one.share(whole, needs, runs, 0, jobs)))
    return shares


def test_shapes_of_four_runs_fill_64_cores_and_no_more(monkeypatch):
    shares = admitted(monkeypatch, RunPerCore(("cpu",), 64), runs=4, jobs=72)
    assert len(shares) == (64 + 8) / 4
    assert len({share.workers for share in shares}) == 1


def test_many_shapes_get_one_of_eight_devices_each(monkeypatch):
    shares = admitted(monkeypatch, Vectorised(tuple("abcdefgh")), runs=4, jobs=72)
    assert [share.placement.devices for share in shares[:16]] == [(d,) for d in "abcdefgh" * 2]


@pytest.mark.parametrize(("runs", "devices"), [(1, 1), (5, 5), (9, 5), (16, 8), (65, 8)])
def test_no_device_gets_nothing_but_padding(runs, devices):
    assert Vectorised(tuple("abcdefgh")).devices_for(runs, jobs=1) == devices


def test_a_job_waits_for_memory_and_for_mappings(monkeypatch):
    cores, large = RunPerCore(("cpu",), 64), SMALL._replace(stored=10**10)
    assert len(admitted(monkeypatch, cores, 1, 99, large, memory=7 * 10**10)) == 3
    assert len(admitted(monkeypatch, cores, 1, 99, large, memory=10**10)) == 1
    assert len(admitted(monkeypatch, cores, 1, 99, mappings=65_530)) == 26
    monkeypatch.setattr(machine, "device_memory", lambda: 5 * 10**10)
    assert len(admitted(monkeypatch, Vectorised(("gpu",)), 1, 99, large)) == 2


@dataclass(frozen=True)
class GloballySeeded(Naming):
    def generate(self, seed):
        np.random.seed(seed)
        time.sleep(0.02)  # any other thread that may run now does
        return super().generate(np.random.randint(10**6))


@pytest.mark.slow
def test_a_signal_saves_every_job_and_no_job_disturbs_another(tmp_path):
    train, seen = partial(jaxcomm.train, GloballySeeded(), seeds=2), set()

    def stop_once_both_train(report):
        seen.add(report.seed // 2)
        if len(seen) == 2:
            signal.raise_signal(signal.SIGTERM)

    def jobs(**keywords):
        return {
            seed: partial(train, first_seed=seed, out=tmp_path / str(seed), **keywords)
            for seed in (0, 2)
        }

    with pytest.raises(jaxcomm.Interrupted, match="every job has saved") as stopped:
        jaxcomm.together(jobs(epochs=10**6, callback=stop_once_both_train))
    assert stopped.value.signal == signal.SIGTERM
    reached = [checkpoint(tmp_path / name)["epoch"].max() for name in "02"]
    assert min(reached) > 0
    epochs = int(max(reached)) + 2
    runs = jaxcomm.together(jobs(epochs=epochs))
    for seed, run in runs.items():
        alone = train(first_seed=seed, epochs=epochs, out=tmp_path / f"alone-{seed}")
        assert_same_results(run.path, alone.path)


@pytest.mark.slow
def test_an_error_stops_the_other_jobs_which_save(tmp_path, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # or else each round of the loop takes seconds
    has_trained = threading.Event()

    def fail():
        # A job makes way for the others, and the rest of a function does not.
        while not has_trained.wait(0.05):
            jaxcomm.together({"a": partial(time.sleep, 0), "b": partial(time.sleep, 0)})
        raise ZeroDivisionError

    job = {"epochs": 10**6, "callback": lambda _: has_trained.set(), "out": tmp_path}
    with pytest.raises(ZeroDivisionError):
        jaxcomm.together({"long": partial(jaxcomm.train, Naming(), **job), "faulty": fail})
    assert checkpoint(tmp_path)["epoch"].max() > 0


def test_functions_run_one_piece_at_a_time_and_keep_their_names():
    def draw(seed):
        np.random.seed(seed)
        time.sleep(0.02)
        return np.random.rand()

    drawn = jaxcomm.together({seed: partial(draw, seed) for seed in (3, 1, 2)})
    assert list(drawn.items()) == [(seed, draw(seed)) for seed in (3, 1, 2)]


@pytest.mark.parametrize(
    ("functions", "at_once", "named"),
    [([print], None, "dictionary"), ({"a": 1}, None, "functions"), ({}, 0, "at_once")],
)
def test_bad_arguments_are_refused(functions, at_once, named):
    with pytest.raises(jaxcomm.InputError, match=named):
        jaxcomm.together(functions, at_once=at_once)
