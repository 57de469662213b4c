"""A game that is learned in a second, and has a known solution: name one of four things."""

from dataclasses import dataclass

import flax.linen as nn
import numpy as np
import optax

import jaxcomm


@dataclass(frozen=True)
class Naming(jaxcomm.Game):
    things: int = 4
    games: int = 40

    @property
    def defaults(self):
        return jaxcomm.Settings(
            speaker_width=16,
            listener_width=16,
            embedding_size=8,
            speaker_layers=1,
            listener_layers=1,
            heads=2,
            feed_forward=16,
            vocabulary=8,
            max_length=2,
            batch_size=16,
            learning_rate=0.01,
        )

    def generate(self, seed):
        rng = np.random.default_rng(seed)
        counts = {"train": self.games, "validation": 12, "test": 8}
        return {
            split: {"meanings": rng.permutation(np.arange(count) % self.things)[:, None]}
            for split, count in counts.items()
        }

    def speaker_tokens(self, games, net):
        embed = nn.Embed(self.things, net.width, embedding_init=nn.initializers.normal(1))
        return jaxcomm.Tokens(embed(games["meanings"]))

    def listener_output(self, games, reading, net):
        return nn.Dense(self.things)(reading)

    def score(self, games, output):
        thing = games["meanings"][:, 0]
        loss = optax.softmax_cross_entropy_with_integer_labels(output, thing)
        return jaxcomm.Score(loss, output.argmax(axis=-1) == thing)
