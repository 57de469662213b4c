"""The processes of a job, which may be on several machines, and how they agree."""

import os
import socket
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils

from jaxcomm.errors import Interrupted, require

_FAILED = 1000  # not a signal's number
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """The bytes that this process may use: its share of the machine's or its control group's."""
    return min([psutil.virtual_memory().total, *_group_limits()]) // processes_here()


def processes_here() -> int:
    """How many of the job's processes are on the machine that has the most."""
    if jax.process_count() == 1:
        return 1
    machines = multihost_utils.process_allgather(
        np.uint32(zlib.crc32(socket.gethostname().encode()))
    )
    return int(np.unique(machines, return_counts=True)[1].max())


def is_leader() -> bool:
    """Whether this is the process that writes the run folder and shows progress."""
    return jax.process_index() == 0


def agreed(*numbers: float) -> list[float]:
    """The largest of each number over all processes, so that they all decide alike."""
    if jax.process_count() == 1:
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.float32)).max(axis=0).tolist()


def on_leader(function: Callable[..., Any], *arguments: Any) -> None:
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


def _group_limits() -> list[int]:
    """The memory limits that SLURM or a container has set, in either version of control groups."""
    files = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            files += [_GROUPS / controllers / each / name for each in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit.isdigit()]
