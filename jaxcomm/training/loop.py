"""Advancing many runs, each at its own pace, until all have ended."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcomm.games.protocol import Game
from jaxcomm.training import run
from jaxcomm.training.compiled import compiled
from jaxcomm.training.placement import Placement, agreed
from jaxcomm.training.progress import History, Plan, Progress

# Long enough to hide a dispatch's overhead, and short enough to share cores evenly to the end.
_SECONDS_PER_DISPATCH = 0.5
_SECONDS_BETWEEN_YIELDS = 0.2


class Measures(NamedTuple):
    """Means over a split's games."""

    loss: float
    accuracy: float
    length: float


@dataclass(frozen=True)
class EpochReport:
    """One epoch of one run."""

    run: int
    seed: int
    epoch: int
    train: Measures
    validation: Measures | None
    epochs_left: int
    """The most epochs that the job has yet to train, summed over its runs."""


@dataclass
class _Group:
    """Runs that one dispatch advances together."""

    members: list[int]
    state: Any = None
    inputs: Any = None
    epochs_per_dispatch: int = 1
    ahead_of_host: bool = False


class _Dispatch(NamedTuple):
    state: Any
    results: list[tuple[History, int, bool]]  # for each run: records, epoch, whether it has ended
    seconds: float


class Loop:
    """Trains runs up to `epochs`, with at most `most_runs` of them in device memory."""

    def __init__(
        self,
        game: Game,
        plans: Sequence[Plan],
        runs: Sequence[Progress],
        placement: Placement,
        epochs: int,
        most_runs: int,
        pause_every: int = 0,
    ) -> None:
        self._game, self._plans, self._placement = game, plans, placement
        self._epochs, self._most_runs, self._pause_every = epochs, most_runs, pause_every or epochs
        self._states = [each.state for each in runs]
        self._histories = [each.history for each in runs]
        self._active = {i for i, each in enumerate(runs) if each.status(epochs) == "training"}
        self._groups: dict[int, _Group] = {}
        self._advance = compiled(run.advance, game, placement)

    def progress(self, index: int) -> Progress:
        """A run as of its last report. Valid while `reports` is paused or exhausted."""
        if index in self._groups:
            self._fetch(self._groups[index])
        return Progress(self._states[index], self._histories[index])

    def reports(self) -> Generator[list[EpochReport], None, None]:
        """Train, pausing with the news after each dispatch. A dispatch ends at `pause_every`."""
        waiting = deque(sorted(self._active))
        under_way: dict[Future[_Dispatch], _Group] = {}
        most_groups, group_size = self._placement.waves(self._most_runs)
        # A donated state is unreadable until its dispatch returns, so then there is no early pause.
        timeout = None if self._placement.donates else _SECONDS_BETWEEN_YIELDS
        pool = ThreadPoolExecutor(self._placement.workers)
        try:
            while waiting or under_way:
                while waiting and len(under_way) < most_groups:
                    group = _Group(
                        [waiting.popleft() for _ in range(min(group_size, len(waiting)))]
                    )
                    self._groups |= dict.fromkeys(group.members, group)
                    under_way[pool.submit(self._dispatch, group)] = group
                for future in wait(under_way, timeout, FIRST_COMPLETED).done:
                    group = under_way.pop(future)
                    yield self._record(group, future.result())
                    going_on = [index for index in group.members if index in self._active]
                    if going_on and not self._should_shrink(group, going_on):
                        under_way[pool.submit(self._dispatch, group)] = group
                    else:
                        self._dissolve(group)
                        waiting.extendleft(reversed(going_on))
                    break
                else:
                    yield []
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _should_shrink(self, group: _Group, going_on: list[int]) -> bool:
        """Ended runs cost as much as others in a group, but each new size costs a compile.

        A new size also rounds differently, so it comes at set epochs, whatever the clock says.
        """
        at_set_epoch = len(self._histories[going_on[0]]) % run.MOST_EPOCHS_AT_ONCE == 0
        return at_set_epoch and 2 * len(going_on) <= len(group.members)

    def _dispatch(self, group: _Group) -> _Dispatch:
        """Advance a group. This runs in a worker thread."""
        placement, state = self._placement, group.state
        if state is None:
            state = placement.put([self._states[index] for index in group.members])
            group.inputs = placement.put([self._inputs(index) for index in group.members])
        limits = placement.put([self._limits(index, group) for index in group.members])
        started = time.perf_counter()
        state, records = self._advance(state, *group.inputs, *limits)
        results = placement.get((records, state.epoch, state.stopped, state.diverged))
        seconds = time.perf_counter() - started
        return _Dispatch(state, [(r, int(e), bool(s | d)) for r, e, s, d in results], seconds)

    def _inputs(self, index: int) -> Any:
        plan = self._plans[index]
        data = self._game.generate(plan.data_seed)
        settings = jax.tree.map(np.float32, plan.settings)
        return settings, {split: data[split] for split in ("train", "validation")}

    def _limits(self, index: int, group: _Group) -> tuple[np.int32, np.int32]:
        done = len(self._histories[index])
        periods = (self._pause_every, run.MOST_EPOCHS_AT_ONCE)
        pauses = [(done // period + 1) * period for period in periods]
        until = min(done + group.epochs_per_dispatch, *pauses, self._epochs)
        return np.int32(until), np.int32(self._epochs)

    def _record(self, group: _Group, dispatch: _Dispatch) -> list[EpochReport]:
        group.state, group.ahead_of_host = dispatch.state, True
        news, most_epochs = [], 1
        for index, (records, epoch, ended) in zip(group.members, dispatch.results, strict=False):
            history = self._histories[index]
            fresh = records[: epoch - len(history)]
            if len(fresh) and len(history) % self._plans[index].settings.validate_every:
                # The run was extended, so its former last epoch is no longer special.
                history = history.copy()
                history[-1:, 1] = np.nan
            self._histories[index] = np.concatenate([history, fresh])
            news += [(index, *each) for each in enumerate(fresh.tolist(), start=len(history) + 1)]
            most_epochs = max(most_epochs, len(fresh))
            if ended or epoch == self._epochs:
                self._active.discard(index)
        (seconds,) = agreed(dispatch.seconds)
        group.epochs_per_dispatch = max(1, int(most_epochs * _SECONDS_PER_DISPATCH / seconds))
        left = len(news) + sum(self._epochs - len(self._histories[i]) for i in self._active)
        return [
            EpochReport(
                index,
                self._plans[index].seed,
                epoch,
                Measures(*trained),
                None if np.isnan(validated).all() else Measures(*validated),
                left - number,
            )
            for number, (index, epoch, (trained, validated)) in enumerate(news, start=1)
        ]

    def _fetch(self, group: _Group) -> None:
        if group.ahead_of_host:
            for index, state in zip(group.members, self._placement.get(group.state), strict=False):
                self._states[index] = state
            group.ahead_of_host = False

    def _dissolve(self, group: _Group) -> None:
        self._fetch(group)
        group.state = group.inputs = None
        for index in group.members:
            del self._groups[index]
