"""Compiling a game's functions once in a process, however many jobs and threads call them."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, cast

import jax

from jaxcomm.games.protocol import Game

Function = Callable[..., Any]


def jit(function: Function, optimised: bool = True, **keywords: Any) -> Function:
    """`jax.jit`, tuned for a CPU, and with repeatable results on a GPU too."""
    options: dict[str, Any] = {} if optimised else {"xla_backend_optimization_level": 0}
    if jax.default_backend() == "gpu":
        options["xla_gpu_deterministic_ops"] = True
    if jax.default_backend() == "cpu":
        options["xla_cpu_prefer_vector_width"] = 512  # XLA would leave half of AVX-512 unused
    return jax.jit(function, compiler_options=options, **keywords)


def jit_for_one_use(function: Function) -> Function:
    """For a function so little used that optimising it would take longer than it saves."""
    return jit(function, optimised=False)


def compiled(function: Function, game: Game, how: Function = jit) -> Function:
    """`how(function)`, with the game as its fixed first argument."""
    return _compiled(function, cast(Hashable, game), game.fingerprint, how)


def forget() -> None:
    """Let go of all compiled code, which takes much memory after many shapes."""
    _compiled.cache_clear()


@lru_cache(maxsize=64)
def _compiled(function: Function, game: Hashable, fingerprint: str, how: Function) -> Function:
    return how(partial(function, game))
