"""One resumable job: a game's runs, trained into one folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from jaxcomm.errors import require
from jaxcomm.games.protocol import Game
from jaxcomm.jobs import rehearsal, replay, results, resuming, starts
from jaxcomm.jobs.config import ELSEWHERE, Config, describe_job, has_trained, stored_config
from jaxcomm.jobs.display import Display
from jaxcomm.jobs.options import Options
from jaxcomm.jobs.preview import Preview
from jaxcomm.jobs.reports import Callback
from jaxcomm.jobs.starts import Start
from jaxcomm.jobs.stopping import stop_requests
from jaxcomm.jobs.supervision import Supervisor
from jaxcomm.jobs.watching import keep_ending
from jaxcomm.store.checkpoints import Checkpoints, require_savable
from jaxcomm.store.ownership import locked, remove
from jaxcomm.store.writing import write_json
from jaxcomm.training import hosts, memory, placement
from jaxcomm.training.runs import Plan, RunSoFar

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
    starts: Sequence[Start]
    epochs: int
    folder: Path
    options: Options
    display: Display
    on_epoch: Callback

    def check(self) -> tuple[Preview, Config, int]:
        """Refuse, with nothing written, a job that cannot work or does not fit its folder.

        Returns the job's first run, its configuration, and how many runs to train at once.
        """
        require_savable(self.folder)
        preview, where = Preview(self.game, self.plans[0]), placement.choose(self.options.placement)
        if not preview.programs.is_built_in:
            rehearsal.require_repeatable(preview)
        own = {"epochs": self.epochs, "starts": starts.digests(self.starts)}
        config = describe_job(self.game, preview.data, self.plans) | own
        if stored := self._stored_work():
            resuming.continued(self.folder, stored, config)
        sizes = (preview.settings, preview.shapes, preview.data, len(self.plans))
        starts.started_from(preview.shapes, self.starts[0], preview.settings)
        fitting = memory.runs_that_fit(preview.programs, *sizes, where)
        return preview, config, self.options.runs_at_once or fitting

    def run(self) -> None:
        """Start, resume or extend the job."""
        earlier = {} if self.options.overwrite else stored_config(self.folder)
        replace(self, options=self.options.completed(earlier.get("options", {})))._run()

    def _run(self) -> None:
        self.display.status("checking the game and the agents")
        preview, config, most_runs = self.check()
        config["options"] = self.options.described()
        if not preview.programs.is_built_in and not self._stored_work():
            self.display.say("Compiling a trial of your code.")
            rehearsal.rehearse(preview)
        rehearsal.try_tracking(preview, self.options.track or ())
        with sole_writer(self.folder), stop_requests() as stop:
            # Now under the lock, the folder can no longer change.
            stored, checkpoints, runs = self._stored_work(), Checkpoints(self.folder), []
            if stored:
                config = resuming.continued(self.folder, stored, config)
                runs = resuming.stored_runs(self.folder, stored, config, checkpoints, preview)
                if any(stored["starts"]):
                    self.display.say(f"The runs of {self.folder} started from trained agents.")
                if resuming.is_finished(self.folder, stored, config, runs):
                    self.display.say(f"{self.folder} is already finished.")
                    return
                require(
                    runs, f"{self.folder} has results but no checkpoint to go on from: {ELSEWHERE}"
                )
                self.display.say(f"Going on from the checkpoint in {self.folder}.")
            runs += [self._fresh_run(preview, config, i) for i in range(len(runs), len(self.plans))]
            hosts.on_leader(self._begin, preview, config, stored, runs)
            supervisor = Supervisor(self, preview.programs, checkpoints, stop, runs)
            del preview  # its games would stay in memory throughout
            supervisor.train(most_runs)
            hosts.on_leader(self._finish, config, supervisor)
            supervisor.stop_if(int(hosts.agreed(stop.signal)[0]))

    def _stored_work(self) -> Config:
        """The configuration of the runs to go on from, if the folder has any."""
        stored = stored_config(self.folder)
        return stored if has_trained(self.folder) and not self.options.overwrite else {}

    def _fresh_run(self, preview: Preview, config: Config, index: int) -> RunSoFar:
        start, plan = self.starts[index], self.plans[index]
        require(
            start.variables or not any(config["starts"]),
            f"the runs of {self.folder} started from trained agents: more runs need start_from too",
        )
        return RunSoFar(starts.started_from(preview.fresh_state(plan), start, plan.settings))

    def _begin(
        self, preview: Preview, config: Config, stored: Config, runs: list[RunSoFar]
    ) -> None:
        if not stored and (self.folder / "config.json").exists():
            remove(self.folder, CONTENTS)
        for index, (plan, run) in enumerate(zip(self.plans, runs, strict=True)):
            if run.epoch == stored.get("epochs") and run.status(self.epochs) == "training":
                keep_ending(self.folder, index, plan, run)
        write_json(self.folder / "config.json", config)
        if not preview.programs.is_built_in:
            preview.replay.write(self.folder)

    def _finish(self, config: Config, supervisor: Supervisor) -> None:
        for index, (plan, run) in enumerate(zip(self.plans, supervisor.runs, strict=True)):
            if run.state.diverged:
                _logger.warning(
                    "Run %d (seed %d) diverged in epoch %d.", index, plan.seed, run.epoch
                )
        self.display.status("evaluating")
        rows = supervisor.write_standing() | results.write_outcome(
            self.folder,
            supervisor.programs,
            self.plans,
            supervisor.runs,
            lambda: supervisor.stop_if(supervisor.stop.signal),
        )
        snapshots = (
            file.relative_to(self.folder) for file in self.folder.glob("snapshots/**/*.npz")
        )
        rows |= Counter(file.parent.as_posix() for file in snapshots)
        write_json(self.folder / "config.json", config | {"finished": True, "rows": rows})


def sole_writer(folder: Path) -> ExitStack:
    """A context in which the leader holds the folder's lock."""
    with ExitStack() as stack:
        hosts.on_leader(stack.enter_context, locked(folder))
        return stack.pop_all()
