"""One resumable job: a game's runs, trained into one folder."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import jax

from jaxcomm.errors import Interrupted, require
from jaxcomm.games.checks import require_sound_data
from jaxcomm.games.protocol import Game
from jaxcomm.games.registry import BUILT_IN
from jaxcomm.games.sampling import Games
from jaxcomm.jobs import results, tensorboard
from jaxcomm.jobs.config import Config, describe_job, require_same_job
from jaxcomm.jobs.options import Options
from jaxcomm.jobs.rehearsal import rehearse
from jaxcomm.jobs.stopping import StopRequest, stop_requests
from jaxcomm.store.checkpoints import Checkpoints, require_savable
from jaxcomm.store.folder import RunFolder
from jaxcomm.store.writing import as_json, locked, require_ours, write_json
from jaxcomm.training import memory, placement, progress
from jaxcomm.training.loop import EpochReport, Loop
from jaxcomm.training.pair import Params
from jaxcomm.training.progress import Plan, Progress

_logger = logging.getLogger(__name__)

Callback = Callable[[EpochReport], object]


@dataclass(frozen=True, eq=False)
class Job:
    """Runs whose settings differ in traced values at most, and so share a compiled program."""

    game: Game
    plans: Sequence[Plan]
    epochs: int
    folder: Path
    options: Options
    callback: Callback | None = None
    speaker: Params | None = None
    """A trained speaker that every run starts with, in place of a fresh one."""

    def check(self) -> tuple[Config, dict[str, Games], int]:
        """Refuse, with nothing written, a job that cannot work or does not fit its folder.

        Returns its configuration, its first run's data, and how many runs to train at once.
        """
        require(self.callback is None or callable(self.callback), "callback must be a function")
        require_ours(self.folder, "config.json")
        require_savable(self.folder)
        data = self.game.generate(self.plans[0].data_seed)
        require_sound_data(data)
        config = self._config(data)
        if self._stored_config(config) and (self.folder / "runs.csv").exists():
            self._require_epochs(RunFolder(self.folder).runs.epoch.max())
        where, settings = placement.choose(self.options.placement), self.plans[0].settings
        fitting = memory.runs_that_fit(self.game, settings, data, len(self.plans), where)
        return config, data, self.options.runs_at_once or fitting

    def run(self) -> None:
        """Start, resume or extend the job."""
        config, data, most_runs = self.check()
        if type(self.game) not in BUILT_IN.values() and not self._stored_config(config):
            rehearse(self.game, self.plans[0], data)
        sample = {name: array[:1].copy() for name, array in data["train"].items()}
        del data
        with sole_writer(self.folder), stop_requests() as stop:
            self._carry_out(config, sample, most_runs, stop)
            self._stop_if(int(placement.agreed(stop.signal)[0]))

    def _carry_out(self, config: Config, sample: Games, most_runs: int, stop: StopRequest) -> None:
        # Now under the lock, the folder can no longer change.
        stored, checkpoints = self._stored_config(config), Checkpoints(self.folder)
        runs = progress.from_tree(tree) if (tree := checkpoints.load()) else []
        del tree
        if runs:
            self._require_epochs(max(run.earliest_end for run in runs))
            trained = len(runs) == len(self.plans) and not self._any_training(runs)
        else:
            trained = all(stored.get(key) == as_json(config[key]) for key in ("epochs", "runs"))
        if stored.get("finished") and trained:
            _logger.info("%s is already finished.", self.folder)
            return
        require(
            runs or not (self.folder / "history.csv").exists(),
            f"{self.folder} has results but no checkpoint to go on from: choose another folder",
        )
        if runs:
            _logger.info("Going on from the checkpoint in %s.", self.folder)
        runs += [
            progress.fresh(self.game, plan, sample, self.speaker)
            for plan in self.plans[len(runs) :]
        ]
        placement.on_leader(write_json, self.folder / "config.json", config)
        if self._any_training(runs):
            runs = self._train(runs, most_runs, checkpoints, stop)
        placement.on_leader(self._finish, config, runs, stop)

    def _train(
        self, runs: list[Progress], most_runs: int, checkpoints: Checkpoints, stop: StopRequest
    ) -> list[Progress]:
        every, where = self.options.snapshot_every, placement.choose(self.options.placement)
        loop = Loop(self.game, self.plans, runs, where, self.epochs, most_runs, every)
        runs.clear()  # the loop has the states now, and frees each as it is outdated

        def save() -> list[Progress]:
            runs = [loop.progress(index) for index in range(len(self.plans))]
            checkpoints.save(progress.to_tree(runs))
            placement.on_leader(self._write_progress, runs)
            return runs

        saved_at, unsaved = time.monotonic(), False
        with closing(loop.reports()) as dispatches:
            for reports in dispatches:
                for report in reports:
                    if every and report.epoch % every == 0:
                        plan, run = self.plans[report.run], loop.progress(report.run)
                        placement.on_leader(
                            results.write_snapshot, self.folder, self.game, report.run, plan, run
                        )
                failure, unsaved = self._tell(reports), unsaved or bool(reports)
                due = time.monotonic() - saved_at >= self.options.checkpoint_seconds
                signal, failed, is_due = placement.agreed(stop.signal, failure is not None, due)
                if unsaved and (signal or failed or is_due):
                    save()
                    saved_at, unsaved = time.monotonic(), False
                if failed:
                    raise failure or RuntimeError("the first process's callback failed")
                self._stop_if(int(signal))
        return save() if unsaved else [loop.progress(index) for index in range(len(self.plans))]

    def _tell(self, reports: Sequence[EpochReport]) -> BaseException | None:
        """Call back. An error there, such as a closed pipe, is held until the job has saved."""
        try:
            if self.callback and placement.is_leader():
                for report in reports:
                    self.callback(report)
        except (Exception, SystemExit) as error:
            return error
        return None

    def _finish(self, config: Config, runs: Sequence[Progress], stop: StopRequest) -> None:
        for index, (plan, run) in enumerate(zip(self.plans, runs, strict=True)):
            if run.state.diverged:
                _logger.warning(
                    "Run %d (seed %d) diverged in epoch %d.", index, plan.seed, len(run.history)
                )
        self._write_progress(runs)
        results.write_outcome(
            self.folder, self.game, self.plans, runs, lambda: self._stop_if(stop.signal)
        )
        write_json(self.folder / "config.json", config | {"finished": True})

    def _config(self, data: dict[str, Games]) -> Config:
        config = describe_job(self.game, data, self.plans, self.epochs, self.options)
        if self.speaker:
            weights = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(self.speaker))
            config["speaker_digest"] = hashlib.sha256(weights).hexdigest()
        return config

    def _stored_config(self, asked: Config) -> Config:
        """What the folder holds so far, which must be part of this job."""
        if not (self.folder / "config.json").exists():
            return {}
        stored = RunFolder(self.folder).config
        require_same_job(self.folder, stored, asked)
        return stored

    def _write_progress(self, runs: Sequence[Progress]) -> None:
        results.write_progress(self.folder, self.plans, runs, self.epochs)
        if self.options.tensorboard:
            tensorboard.write_curves(self.folder, self.plans, runs)

    def _any_training(self, runs: Sequence[Progress]) -> bool:
        return any(run.status(self.epochs) == "training" for run in runs)

    def _require_epochs(self, least: int) -> None:
        require(
            self.epochs >= least,
            f"{self.folder} has come so far that epochs must be at least {least}",
        )

    def _stop_if(self, signal: int) -> None:
        if signal:
            raise Interrupted(
                f"Stopped, with progress saved in {self.folder}. Run the same command to go on.",
                signal,
            )


def sole_writer(folder: Path) -> ExitStack:
    """A context in which the leader holds the folder's lock."""
    with ExitStack() as stack:
        placement.on_leader(stack.enter_context, locked(folder))
        return stack.pop_all()
