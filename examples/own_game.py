"""A game of your own: the speaker sees two numbers, and the listener must name the larger.

Some pairs are never trained on, so the test shows whether the agents can handle new ones.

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
class MaximumGame(jaxcomm.Game):
    """The listener names the larger of the two numbers that the speaker sees."""

    values: int = 10
    """The numbers run from 0 up to, but not including, this."""
    held_out: float = 0.1
    """The share of pairs that occur in the test alone."""
    repeats: int = 10
    """How often an epoch shows each training pair."""

    @property
    def defaults(self) -> jaxcomm.Settings:
        return jaxcomm.Settings(
            speaker_width=64,
            listener_width=64,
            embedding_size=32,
            vocabulary=20,
            fixed_length=True,
            temperature=10.0,
            learning_rate=3e-3,
        )

    def generate(self, seed: int) -> dict[str, dict[str, np.ndarray]]:
        grid = np.indices((self.values, self.values), dtype=np.int16)
        pairs = np.random.default_rng(seed).permutation(grid.reshape(2, -1).T)
        novel, familiar = np.split(pairs, [round(self.held_out * len(pairs))])
        return {
            "train": {"meanings": np.tile(familiar, (self.repeats, 1))},
            "validation": {"meanings": familiar},
            "test": {"meanings": novel},
        }

    def speaker_tokens(self, games, net: jaxcomm.Network) -> jaxcomm.Tokens:
        """One token for each number."""
        embed = nn.Embed(self.values, net.width, embedding_init=nn.initializers.normal(1))
        return jaxcomm.Tokens(embed(games["meanings"]))

    def listener_output(self, games, reading: jax.Array, net: jaxcomm.Network) -> jax.Array:
        """A logit for each number."""
        return nn.Dense(self.values)(reading)

    def score(self, games, output: jax.Array) -> jaxcomm.Score:
        larger = games["meanings"].max(axis=1)
        loss = optax.softmax_cross_entropy_with_integer_labels(output, larger)
        return jaxcomm.Score(loss, accuracy=output.argmax(axis=-1) == larger)


if __name__ == "__main__":
    game = MaximumGame()
    jaxcomm.testing.check_game(game)
    out = sys.argv[1] if sys.argv[1:] else "runs/own"
    # Most seeds need about 30 epochs. A few are slow to find messages for the rare, small answers.
    run = jaxcomm.train(game, seeds=2, epochs=500, stop_accuracy=1.0, out=out)
    shown = run.summary.query("metric in ['accuracy', 'distinct_messages']")
    print(shown.pivot_table("value", "metric", "split")[run.splits].round(3))

    agents = run.agents(0)
    message = agents.speak(meanings=[3, 7])
    print(f"[3, 7] is called {message}, and heard as {agents.listen(message).argmax()}")
