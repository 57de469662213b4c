"""What a population costs, as a ratio to one pair. Run it on one core:

taskset -c 0 python benchmarks/populations.py concept referential
"""

import argparse
import time

import jax
import numpy as np

import jaxcomm
from jaxcomm.games import catalogue
from jaxcomm.training.programs import jit

SIZES = (1, 10, 20)
REPEATS = 7


def measure(name: str, seeds: int) -> None:
    game = catalogue.game_class(name)()
    train, epochs, states = jax.device_put(game.generate(0)["train"]), {}, {}
    for size in SIZES:
        trainer = jaxcomm.Trainer(game, population=size)
        init, epoch, seed = trainer.init, trainer.epoch, 0
        if seeds > 1:
            init, epoch, seed = jax.vmap(init), jax.vmap(epoch, (0, None)), np.arange(seeds)
        states[size] = jax.jit(init)(seed)
        epochs[size] = jit(epoch, donate_argnums=0).lower(states[size], train).compile()
    seconds: dict[int, list[float]] = {size: [] for size in SIZES}
    # The sizes take turns, so that a busy moment on the machine slows them all alike.
    for _ in range(REPEATS):
        for size in SIZES:
            started = time.perf_counter()
            states[size], _ = jax.block_until_ready(epochs[size](states[size], train))
            seconds[size].append(time.perf_counter() - started)
    for size in SIZES:
        steps, memory = np.max(states[size].step) / REPEATS, epochs[size].memory_analysis()
        print(
            f"{name}, {size} pairs: {np.median(seconds[size]) / steps * 1e3:.3f} ms a step, "
            f"{np.median(seconds[size]) / np.median(seconds[1]):.2f} times one pair's. "
            f"State {memory.alias_size_in_bytes / 2**20:.1f} MiB, "
            f"working memory {memory.temp_size_in_bytes / 2**20:.1f} MiB."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="+", help="the games to time, with their default settings")
    parser.add_argument("--seeds", type=int, default=1, help="vmap over so many seeds")
    arguments = parser.parse_args()
    for each in arguments.games:
        measure(each, arguments.seeds)
