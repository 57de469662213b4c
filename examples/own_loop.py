"""A training loop of your own, with a curriculum: the most generic concepts come first.

python examples/own_loop.py
"""

import jax
import numpy as np

import jaxcomm

game = jaxcomm.ConceptGame()
data = game.generate(0)
train, rng = data["train"], np.random.default_rng(0)
levels = (train["meanings"] >= 0).sum(axis=1)

trainer = jaxcomm.Trainer(game, learning_rate=2e-3)
state, step = jax.jit(trainer.init)(0), jax.jit(trainer.step)

for level in (1, 2):
    for _ in range(600):
        rows = rng.choice(np.flatnonzero(levels <= level), 32)
        state, logs = step(state, {name: array[rows] for name, array in train.items()})
    print(f"Up to level {level}: the last batch's loss is {logs['loss']:.3f}")

validation = jaxcomm.Agents.of(trainer, state).evaluate("validation")
print(f"Validation accuracy: {validation.accuracy.mean():.3f}")
