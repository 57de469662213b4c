import os
import shutil
import tempfile

import pytest

# Tests and the programs that they start share compiled code, and leave the user's cache alone.
_CACHE = "JAXCOMM_TEST_CACHE"


def pytest_configure(config):
    if _CACHE not in os.environ:
        os.environ[_CACHE] = tempfile.mkdtemp(prefix="jaxcomm-tests-")
        config.add_cleanup(lambda: shutil.rmtree(os.environ[_CACHE], ignore_errors=True))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = os.environ[_CACHE]
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
    os.environ["JAX_PLATFORMS"] = "cpu"
    # Most of the tests' time goes to compiling. These make their programs compile sooner.
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"
    os.environ["XLA_FLAGS"] = (
        "--xla_backend_optimization_level=1 --xla_cpu_parallel_codegen_split_count=1"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Compile a test that is marked `optimised`, and its fixtures, as users' programs are."""
    if not item.get_closest_marker("optimised"):
        return (yield)
    _optimise(True)
    try:
        return (yield)
    finally:
        _optimise(False)


def _optimise(wanted):
    import jax  # not before the environment is set

    from jaxcomm.training import programs

    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not wanted)
    jax.config.update("jax_disable_most_optimizations", not wanted)
    programs.forget()
