"""Where runs are computed. No other module knows of cores, devices or machines.

A placement moves runs in *groups*: a group is what one dispatch advances.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcomm.errors import Interrupted, require
from jaxcomm.training.compiled import Function, jit

Kind = Literal["auto", "cores", "vmap"]

# What a wave may take of the memory. Estimates of a run's needs are rough.
_MEMORY_SHARE = 0.5
_FAILED = 1000  # not a signal's number
_BY_RUN = PartitionSpec("run")


@dataclass(frozen=True)
class RunPerCore:
    """Each run is a group of its own, and runs take turns on the CPU's cores.

    Small products are faster on one core than split over several. And as every run executes the
    same one-run program, its result does not depend on which others there are.
    """

    workers: int
    donates: ClassVar[bool] = False

    def __call__(self, function: Function) -> Function:
        return jit(function)

    def waves(self, most_runs: int) -> tuple[int, int]:
        """How many groups are under way together, and how many runs are in each."""
        return most_runs, 1

    def runs_that_fit(self, stored_bytes: int, working_bytes: Function) -> int:
        return max(1, int(_MEMORY_SHARE * psutil.virtual_memory().total / stored_bytes))

    def put(self, runs: Sequence[Any]) -> Any:
        return jax.device_put(runs[0])

    def get(self, group: Any) -> list[Any]:
        return [jax.device_get(group)]


@dataclass(frozen=True)
class Vectorised:
    """One group, vmapped over its runs and sharded over the devices of every process."""

    devices: tuple[Any, ...]
    workers: ClassVar[int] = 1
    donates: ClassVar[bool] = True

    def __call__(self, function: Function) -> Function:
        """The function over a group. Its first argument's buffers are reused for the result."""
        sharded = jax.shard_map(
            jax.vmap(function),
            mesh=self._mesh,
            in_specs=_BY_RUN,
            out_specs=_BY_RUN,
            check_vma=False,
        )
        return jit(sharded, donate_argnums=0)

    def waves(self, most_runs: int) -> tuple[int, int]:
        return 1, most_runs

    def runs_that_fit(self, stored_bytes: int, working_bytes: Function) -> int:
        shared_host = psutil.virtual_memory().total / jax.local_device_count()
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", shared_host)
        on_device = int(_MEMORY_SHARE * memory / (stored_bytes + working_bytes()))
        # The group's data passes through each host's memory, and is copied once on the way.
        on_host = int(_MEMORY_SHARE * psutil.virtual_memory().total / (2 * stored_bytes))
        return -int(agreed(-max(1, min(on_device * len(self.devices), on_host)))[0])

    def put(self, runs: Sequence[Any]) -> Any:
        """Stack the runs, repeating the last until they divide among the devices."""
        size = math.ceil(len(runs) / len(self.devices)) * len(self.devices)
        padded = [*runs, *[runs[-1]] * (size - len(runs))]
        sharding = NamedSharding(self._mesh, _BY_RUN)

        def place(array: np.ndarray) -> jax.Array:
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        return jax.tree.map(place, stack(padded))

    def get(self, group: Any) -> list[Any]:
        """Each run's share of a result, on every host. Padding comes last."""
        return unstack(multihost_utils.process_allgather(group, tiled=True))

    @property
    def _mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), ("run",))


Placement = RunPerCore | Vectorised


def choose(kind: Kind) -> Placement:
    """A run to a core on a single machine's CPU, and else one vectorised program."""
    one_cpu = jax.default_backend() == "cpu" and jax.process_count() == 1
    require(kind != "cores" or one_cpu, "placement cores needs a single machine's CPU")
    return RunPerCore(cores()) if one_cpu and kind != "vmap" else Vectorised(tuple(jax.devices()))


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_leader() -> bool:
    """Whether this is the process that writes the run folder and shows progress."""
    return jax.process_index() == 0


def agreed(*numbers: float) -> list[float]:
    """The largest of each number over all processes, so that they all decide alike."""
    if jax.process_count() == 1:
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.float32)).max(axis=0).tolist()


def on_leader(function: Function, *arguments: Any) -> None:
    """Call a function in the leader, once all processes are here. They all fail if it does."""
    agreed(0)
    try:
        if is_leader():
            function(*arguments)
    except Interrupted as interruption:
        agreed(interruption.signal)
        raise
    except BaseException:
        agreed(_FAILED)
        raise
    (outcome,) = agreed(0)
    require(outcome != _FAILED, "the first process has failed: its output says why")
    if outcome:
        raise Interrupted("Stopped.", int(outcome))


def stack(runs: Sequence[Any]) -> Any:
    """Equal trees as one, with a leading run axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)


def unstack(stacked: Any) -> list[Any]:
    leaves, structure = jax.tree.flatten(stacked)
    return [jax.tree.unflatten(structure, run) for run in zip(*leaves, strict=True)]
