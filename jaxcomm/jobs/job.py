"""One resumable job: a game's runs, trained into one folder."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jax
import numpy as np

from jaxcomm.errors import InputError, require
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.protocol import Game
from jaxcomm.games.sampling import Arrays
from jaxcomm.jobs import replay, results, starts, tracking
from jaxcomm.jobs.config import (
    ELSEWHERE,
    Config,
    describe_job,
    has_trained,
    require_same_job,
    stored_config,
)
from jaxcomm.jobs.display import Display
from jaxcomm.jobs.options import Options
from jaxcomm.jobs.rehearsal import first_games, rehearse, require_repeatable
from jaxcomm.jobs.replay import Replay
from jaxcomm.jobs.reports import Callback
from jaxcomm.jobs.stopping import StopRequest, stop_requests
from jaxcomm.jobs.supervision import Supervisor
from jaxcomm.jobs.watching import keep_ending
from jaxcomm.store.checkpoints import Checkpoints, require_savable
from jaxcomm.store.folder import RunFolder
from jaxcomm.store.ownership import locked, remove
from jaxcomm.store.writing import as_json, write_json
from jaxcomm.trained.agents import Agents
from jaxcomm.trained.loading import members_of
from jaxcomm.training import batches, epochs, hosts, memory, placement, serialising
from jaxcomm.training.batched import BatchedAgents
from jaxcomm.training.epochs import RunState
from jaxcomm.training.population import pair_of
from jaxcomm.training.programs import Programs, jit_for_one_use
from jaxcomm.training.runs import Plan, RunSoFar
from jaxcomm.training.wiring import Variables

_logger = logging.getLogger(__name__)

# All that a job writes, but for config.json, in the order in which an overwrite removes it.
CONTENTS = (
    *("summary.csv", "messages", "history.csv", "runs.csv", "tracked.csv", "checkpoints"),
    *("snapshots", "agents", "tensorboard", "speakers.csv", "pairs.csv", replay.FILE),
)


@dataclass(frozen=True, eq=False)
class Job:
    """Runs whose settings differ in traced values at most, and so share a compiled program."""

    game: Game
    plans: Sequence[Plan]
    starts: list[Variables]
    """For each run, any trained agents that it begins with."""
    epochs: int
    folder: Path
    options: Options
    display: Display
    on_epoch: Callback

    def check(self) -> None:
        """Refuse, with nothing written, a job that cannot work or does not fit its folder."""
        _Attempt(self).check()

    def run(self) -> None:
        """Start, resume or extend the job."""
        _Attempt(self).run()


def sole_writer(folder: Path) -> ExitStack:
    """A context in which the leader holds the folder's lock."""
    with ExitStack() as stack:
        hosts.on_leader(stack.enter_context, locked(folder))
        return stack.pop_all()


class _Attempt:
    """One start of a job, with the first run's games and the compiled code that it needs."""

    def __init__(self, job: Job) -> None:
        require_savable(job.folder)
        self.job, self.settings = job, job.plans[0].settings
        self.options = job.options.completed(self._earlier_config().get("options", {}))
        self.programs = Programs(job.game, self.settings)
        self.data = job.game.generate(job.plans[0].data_seed)
        require_sound_data(job.game, self.data)

    def check(self) -> int:
        """As `Job.check`. The result is how many runs to train at once."""
        job = self.job
        if not self.programs.is_built_in:
            require_repeatable(job.game, job.plans[0].data_seed, self.data)
        for games in self.data.values():
            batches.require_full_batch(job.game, self.settings, len(games["meanings"]))
        self._stored_config()
        where = placement.choose(self.options.placement)
        arguments = (self.settings, self._shapes, self.data, len(job.plans), where)
        fitting = memory.runs_that_fit(self.programs, *arguments)
        return self.options.runs_at_once or fitting

    def run(self) -> None:
        job = self.job
        job.display.status("checking the game and the agents")
        most_runs = self.check()
        if not self._stored_config():
            self._rehearse()
        with sole_writer(job.folder), stop_requests() as stop:
            # Now under the lock, the folder can no longer change.
            stored, checkpoints = self._stored_config(), Checkpoints(job.folder)
            runs = self._stored_runs(stored, checkpoints) if stored else []
            if stored and self._is_finished(stored, runs):
                job.display.say(f"{job.folder} is already finished.")
                return
            require(
                runs or not stored,
                f"{job.folder} has results but no checkpoint to go on from: {ELSEWHERE}",
            )
            if runs:
                job.display.say(f"Going on from the checkpoint in {job.folder}.")
            runs += [self._fresh_run(index) for index in range(len(runs), len(job.plans))]
            config = self._keeping_what_it_predates(stored)
            hosts.on_leader(self._begin, config, stored, runs)
            del self.data
            vars(self).pop("_replay", None)
            supervisor = Supervisor(job, self.options, self.programs, checkpoints, stop, runs)
            supervisor.train(most_runs)
            hosts.on_leader(self._finish, config, supervisor, stop)
            stop.heed(job.folder, int(hosts.agreed(stop.signal)[0]))

    @cached_property
    def _config(self) -> Config:
        job = self.job
        own = {"starts": starts.digests(job.starts), "options": self.options.described()}
        return describe_job(job.game, self.data, job.plans) | {"epochs": job.epochs} | own

    def _keeping_what_it_predates(self, stored: Config) -> Config:
        """A game's setting that a folder predates stays out, so that it still reads as before."""
        game = self._config["game"]
        known = stored["game"]["settings"] if stored else game["settings"]
        settings = {name: value for name, value in game["settings"].items() if name in known}
        return self._config | {"game": game | {"settings": settings}}

    def _earlier_config(self) -> Config:
        stored = stored_config(self.job.folder)
        return {} if self.job.options.overwrite else stored

    def _stored_config(self) -> Config:
        """The configuration of the work that the folder holds, which must be part of this job."""
        stored = self._earlier_config() if has_trained(self.job.folder) else {}
        if stored:
            require_same_job(self.job.folder, stored, self._config)
            reached = 0
            with suppress(InputError):  # a damaged table is rebuilt
                reached = RunFolder(self.job.folder).runs.epoch.max()
            self._require_epochs(reached)
        return stored

    def _stored_runs(self, stored: Config, checkpoints: Checkpoints) -> list[RunSoFar]:
        """The runs of the newest checkpoint, if the code is still what trained them."""
        changed = (
            f"the code of the game or the agents has changed since {self.job.folder} was trained: "
            f"go back to it, {ELSEWHERE}"
        )
        tree = checkpoints.load()
        runs = [
            RunSoFar(serialising.like(self._shapes, run.state, changed), run.history, run.tracked)
            for run in (serialising.from_tree(tree) if tree else [])
        ]
        self._require_epochs(max((run.earliest_end for run in runs), default=0))
        require(self.programs.is_built_in or self._has_same_code(stored, runs), changed)
        return runs

    def _has_same_code(self, stored: Config, runs: list[RunSoFar]) -> bool:
        folder, versions = RunFolder(self.job.folder), self._config["versions"]
        with suppress(InputError, FileNotFoundError):
            same_libraries = all(stored["versions"][n] == versions[n] for n in ("jax", "flax"))
            return self._replay.agrees_with(folder.path, same_libraries)
        with suppress(InputError, FileNotFoundError):
            if stored["finished"] and runs and runs[0].epoch == folder.runs.epoch[0]:
                agents = members_of(self.programs, self.job.plans[0], runs[0]).pair(0)
                return replay.repeats_transcript(folder, agents, self.data["validation"])
        return True  # the folder has nothing to compare with

    def _is_finished(self, stored: Config, runs: list[RunSoFar]) -> bool:
        """Whether the folder has all that is asked for, and every file of its results is whole."""
        job, folder = self.job, RunFolder(self.job.folder)
        if runs:
            ended = all(run.status(job.epochs) != "training" for run in runs)
            trained = ended and len(runs) == len(job.plans)
        else:
            trained = all(stored[key] == as_json(self._config[key]) for key in ("epochs", "runs"))
        return bool(stored["finished"] and trained and folder.is_whole())

    def _require_epochs(self, least: int) -> None:
        require(
            self.job.epochs >= least,
            f"{self.job.folder} has come so far that epochs must be at least {least}",
        )

    def _rehearse(self) -> None:
        """Try any code of the user's own."""
        if not self.programs.is_built_in:
            self.job.display.say("Compiling a trial of your code.")
            rehearse(self._replay, self.data)
        if self.options.track:
            agents = BatchedAgents(self.programs, self.settings, self._replay.fresh)
            transcript = agents.transcribe(first_games(agents, self.data["validation"]))
            for metric in self.options.track:
                tracking.measure(metric, Agents(agents, self.job.plans[0].data_seed), transcript)
        starts.started_from(self._shapes, self.job.starts[0], self.settings)

    @cached_property
    def _replay(self) -> Replay:
        fresh = pair_of(self.settings, self._fresh_state(self.job.plans[0]).training.variables)
        return Replay(self.programs, self.settings, self.data["train"], fresh)

    @cached_property
    def _shapes(self) -> RunState:
        start = self.programs.compiled(epochs.start, how=jit_for_one_use)
        return start.eval_shape(self.settings, self.programs.shared, self._sample, np.uint32(0))

    @property
    def _sample(self) -> Arrays:
        return {name: rows[: self.settings.batch_size] for name, rows in self.data["train"].items()}

    def _fresh_state(self, plan: Plan) -> RunState:
        start = self.programs.compiled(epochs.start, how=jit_for_one_use)
        return jax.device_get(
            start(plan.settings, self.programs.shared, self._sample, np.uint32(plan.seed))
        )

    def _fresh_run(self, index: int) -> RunSoFar:
        state = self._fresh_state(self.job.plans[index])
        return RunSoFar(starts.started_from(state, self.job.starts[index], self.settings))

    def _begin(self, config: Config, stored: Config, runs: list[RunSoFar]) -> None:
        job = self.job
        if not stored and (job.folder / "config.json").exists():
            remove(job.folder, CONTENTS)
        for index, (plan, run) in enumerate(zip(job.plans, runs, strict=True)):
            if run.epoch == stored.get("epochs") and run.status(job.epochs) == "training":
                keep_ending(job.folder, index, plan, run)
        write_json(job.folder / "config.json", config)
        if not self.programs.is_built_in:
            self._replay.write(job.folder)

    def _finish(self, config: Config, supervisor: Supervisor, stop: StopRequest) -> None:
        job, runs = self.job, supervisor.runs
        for index, (plan, run) in enumerate(zip(job.plans, runs, strict=True)):
            if run.state.diverged:
                _logger.warning(
                    "Run %d (seed %d) diverged in epoch %d.", index, plan.seed, run.epoch
                )
        job.display.status("evaluating")
        rows = supervisor.write_standing() | results.write_outcome(
            job.folder, self.programs, job.plans, runs, lambda: stop.heed(job.folder, stop.signal)
        )
        write_json(job.folder / "config.json", config | {"finished": True, "rows": rows})
