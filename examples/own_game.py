"""A game of your own: the attribute-value game of Chaabouni et al. (2020).

The speaker sees an object, and the listener must rebuild it from the message. Some combinations
of values are never trained on, so the test shows whether the language generalises.

    python examples/own_game.py runs/own
    jaxcomm train examples/own_game.py --values 8 --seeds 5 --out runs/own-8
"""

import sys
from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np
import optax

import jaxcomm


@dataclass(frozen=True)
class AttributeValueGame(jaxcomm.Game):
    """The listener names every attribute's value of the object that the speaker sees."""

    attributes: int = 2
    """How many attributes an object has."""
    values: int = 10
    """How many values an attribute has."""
    held_out: float = 0.1
    """The share of objects that occur in the test alone."""
    repeats: int = 10
    """How often an epoch shows each training object."""

    @property
    def defaults(self) -> jaxcomm.Settings:
        return jaxcomm.Settings(
            speaker_width=64,
            listener_width=64,
            embedding_size=32,
            vocabulary=20,
            fixed_length=True,
            temperature=3.0,
            learning_rate=3e-3,
        )

    def generate(self, seed: int) -> dict[str, dict[str, np.ndarray]]:
        grid = np.indices((self.values,) * self.attributes, dtype=np.int16)
        objects = np.random.default_rng(seed).permutation(grid.reshape(self.attributes, -1).T)
        novel, familiar = np.split(objects, [round(self.held_out * len(objects))])
        return {
            "train": {"meanings": np.tile(familiar, (self.repeats, 1))},
            "validation": {"meanings": familiar},
            "test": {"meanings": novel},
        }

    def speaker_tokens(self, games, net: jaxcomm.Network) -> jaxcomm.Tokens:
        """One token for each attribute."""
        cells = games["meanings"] + self.values * np.arange(self.attributes)
        unit_normal = nn.initializers.normal(1)
        embed = nn.Embed(self.attributes * self.values, net.width, embedding_init=unit_normal)
        return jaxcomm.Tokens(embed(cells))

    def listener_output(self, games, reading: jax.Array, net: jaxcomm.Network) -> jax.Array:
        """Logits, [game, attribute, value]."""
        return nn.DenseGeneral((self.attributes, self.values))(reading)

    def score(self, games, output: jax.Array) -> jaxcomm.Score:
        losses = optax.softmax_cross_entropy_with_integer_labels(output, games["meanings"])
        right = output.argmax(axis=-1) == games["meanings"]
        return jaxcomm.Score(loss=losses.sum(axis=1), accuracy=right.all(axis=1))


if __name__ == "__main__":
    game = AttributeValueGame()
    jaxcomm.testing.check_game(game)
    run = jaxcomm.train(game, seeds=2, out=sys.argv[1] if sys.argv[1:] else "runs/own")
    shown = run.summary.query("metric in ['accuracy', 'topsim', 'posdis']")
    print(shown.pivot_table("value", "metric", "split")[run.splits].round(3))

    pair = run.agents(0)
    message = pair.speak(meanings=[3, 7])
    print(f"[3, 7] is called {message}, and heard as {pair.listen(message).argmax(axis=-1)}")
