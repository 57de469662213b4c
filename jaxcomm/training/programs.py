"""A game's compiled functions, which all the runs of a job share."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import Any, cast

import jax

from jaxcomm.games.protocol import Game
from jaxcomm.importing import is_built_in
from jaxcomm.settings import Settings
from jaxcomm.training import hosts
from jaxcomm.training.scatters import with_wide_indices
from jaxcomm.training.trainer import Trainer

Function = Callable[..., Any]
_Compiled = dict[Hashable, Function]


def jit(
    function: Function, optimised: bool = True, deterministic: bool = True, **keywords: Any
) -> Any:
    """`jax.jit`, tuned for the device. A GPU repeats its results only if it is `deterministic`."""
    optimised = optimised and not jax.config.read("jax_disable_most_optimizations")
    options: dict[str, Any] = {} if optimised else {"xla_backend_optimization_level": 0}
    if jax.default_backend() == "gpu" and deterministic:
        options["xla_gpu_deterministic_ops"] = True
        function = with_wide_indices(function)
    if jax.default_backend() == "cpu":
        options["xla_cpu_prefer_vector_width"] = 512  # XLA would leave half of AVX-512 unused
        # This compiles sooner than the usual level, and a discrimination step takes 19% less time.
        options.setdefault("xla_backend_optimization_level", 1)
        # XLA would compile in 32 parts. On two cores a first start then takes up to 25% longer.
        options["xla_cpu_parallel_codegen_split_count"] = min(hosts.cores(), 32)
    return jax.jit(function, compiler_options=options, **keywords)


def jit_for_one_use(function: Function) -> Any:
    """For a function so little used that optimising it would take longer than it saves."""
    return jit(function, optimised=False)


class Programs:
    """Compiles functions of the form `function(trainer, shared, *arrays)` for one game.

    Built-in code is compiled once in a process. A user's code may have changed since it was last
    traced, if only through a global variable, so every new `Programs` traces it afresh.
    """

    def __init__(self, game: Game, settings: Settings) -> None:
        self.game, self.is_built_in = game, uses_only_built_in_code(game, settings)
        self._own: _Compiled = {}
        # A cached program keeps its game alive, and with it any large arrays.
        reusable = self.is_built_in and not game.shared_arrays
        self._common = _of_built_in(cast(Hashable, game)) if reusable else self._own

    @cached_property
    def shared(self) -> dict[str, jax.Array]:
        """The game's shared arrays, on the device."""
        return jax.device_put(dict(self.game.shared_arrays))

    def compiled(self, function: Function, *fixed: Hashable, how: Function = jit) -> Any:
        """`how(function)`, with settings in place of the trainer, and `fixed` as last arguments."""
        game = self.game

        def with_settings(settings: Settings, shared: Any, *arrays: Any) -> Any:
            return function(Trainer(game, settings), shared, *arrays, *fixed)

        with_settings.__name__ = function.__name__
        # Making fresh agents may read a game's files, which can change between jobs.
        cache = self._own if how is jit_for_one_use else self._common
        return cache.setdefault((function, fixed, how), how(with_settings))


def uses_only_built_in_code(game: Game, settings: Settings) -> bool:
    own = settings.own_components
    return "optimizer" not in own and all(map(is_built_in, [game, *own.values()]))


def forget() -> None:
    """Let go of all compiled code, which takes much memory after many shapes."""
    _of_built_in.cache_clear()


@lru_cache(maxsize=8)
def _of_built_in(game: Hashable) -> _Compiled:
    return {}
