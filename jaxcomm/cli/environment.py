"""The process-wide state that only the command line may set."""

import logging
import os
import sys
import warnings
from pathlib import Path

import jax

from jaxcomm.errors import InputError


def prepare(distributed: bool) -> None:
    """Keep compiled code between starts, and join the other machines if there are any."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxcomm"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Without a usable cache, starting is slower and nothing else changes.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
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
            jax.distributed.initialize()
    except ValueError as error:
        raise InputError(
            "--distributed found no cluster: start it with srun or mpirun, or set "
            f"JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID ({error})"
        ) from None
