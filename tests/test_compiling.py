"""How hard the compiler is asked to work."""

import jax
import pytest

from jaxcomm.training import programs


@pytest.fixture
def level(monkeypatch):
    monkeypatch.setattr(jax, "jit", lambda function, compiler_options: compiler_options)
    return programs.jit(abs)["xla_backend_optimization_level"]


@pytest.mark.optimised
def test_programs_are_optimised_by_default(level):
    assert level > 0


def test_jaxs_own_switch_turns_that_off(level):
    assert jax.config.read("jax_disable_most_optimizations")  # as for most tests
    assert level == 0
