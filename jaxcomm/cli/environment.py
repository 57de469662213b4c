"""The process-wide state that only the command line may set."""

import logging
import os
import sys

import jax

from jaxcomm.compile_cache import keep_compiled_code
from jaxcomm.errors import InputError


def prepare(distributed: bool) -> None:
    """Keep compiled code between starts, and join the other machines if there are any."""
    keep_compiled_code()
    # Orbax and its tasks log tracebacks beside each failure that we report in one line.
    for logger in ("absl", "asyncio"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    sys.unraisablehook = _unless_after_a_failed_save
    if distributed:
        _join_cluster()


def _unless_after_a_failed_save(unraisable: "sys.UnraisableHookArgs") -> None:
    """When one of Orbax's writes fails, the others return to an event loop that it has closed."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _join_cluster() -> None:
    """JAX detects SLURM, Open MPI and TPU pods. Elsewhere three variables describe the cluster."""
    # JAX's own handler would take SIGTERM away from the job, which saves on it.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if "JAX_PROCESS_ID" in os.environ:
            jax.distributed.initialize(
                num_processes=int(os.environ.get("JAX_NUM_PROCESSES", "")),
                process_id=int(os.environ["JAX_PROCESS_ID"]),
                cluster_detection_method="deactivate",
            )
        else:
            jax.distributed.initialize(local_device_ids=_own_gpus())
    except ValueError as error:
        raise InputError(
            "--distributed found no cluster: start it with srun or mpirun, or set "
            f"JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID ({error})"
        ) from None


def _own_gpus() -> list[int] | None:
    """Under SLURM's --gpus-per-task a task sees only its own GPUs, which it numbers from 0.

    JAX would look for the GPU with the task's own number.
    """
    count = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # as in a100:2
    return list(range(int(count))) if count.isdigit() else None
