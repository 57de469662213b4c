"""Compiling a game's functions once in a process, however many jobs and threads call them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax

from jaxcomm.games.protocol import Game

Function = Callable[..., Any]


def compiled(function: Function, game: Game, how: Function = jax.jit) -> Function:
    """`how(function)`, with the game as its fixed first argument."""
    return _compiled(function, game, game.fingerprint, how)


@lru_cache(maxsize=64)
def _compiled(function: Function, game: Game, fingerprint: str, how: Function) -> Function:
    return how(partial(function, game))
