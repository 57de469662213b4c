"""A game on images, with a convolutional encoder that has BatchNorm.

Each image shows a bar of some colour and direction, at a random place and under noise. The
listener must find the speaker's image among the others of its batch.

    python examples/image_game.py runs/images
"""

import sys
from dataclasses import dataclass
from functools import cached_property

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax

import jaxcomm


def encode(games, net: jaxcomm.Network):
    """A vector for each game's image. Each agent that calls this gets weights of its own."""
    x = nn.Conv(8, (3, 3), strides=2)(games["images"][games["item"]])
    x = nn.relu(nn.BatchNorm(use_running_average=not net.training, momentum=0.9)(x))
    return nn.Dense(net.width)(x.reshape(len(x), -1))


@dataclass(frozen=True)
class ImageGame(jaxcomm.Game):
    images: int = 2000
    """How many images there are."""

    candidates_from_batch = True

    @property
    def defaults(self) -> jaxcomm.Settings:
        sizes = {"speaker_width": 32, "listener_width": 32, "embedding_size": 16}
        return jaxcomm.Settings(**sizes, max_length=3, fixed_length=True, batch_size=16)

    @cached_property
    def labels(self):
        """Each image's colour, direction and place."""
        return np.random.default_rng(0).integers((3, 2, 8), size=(self.images, 3))

    @cached_property
    def shared_arrays(self):
        images = np.random.default_rng(1).normal(0, 0.1, (self.images, 8, 8, 3))
        for image, (colour, upright, place) in zip(images, self.labels, strict=True):
            (image.swapaxes(0, 1) if upright else image)[place, :, colour] += 1
        return {"images": images.astype(np.float32)}

    def generate(self, seed: int):
        order = np.random.default_rng(seed).permutation(self.images)
        test, validation, train = np.split(order, [self.images // 10, self.images // 5])
        splits = {"train": train, "validation": validation, "test": test}
        return {name: {"item": i, "meanings": self.labels[i]} for name, i in splits.items()}

    def speaker_tokens(self, games, net):
        return jaxcomm.Tokens(jnp.tanh(encode(games, net))[:, None])

    def listener_output(self, games, reading, net):
        return reading @ encode(games, net).T  # [game, candidate]

    def score(self, games, output):
        own = jnp.arange(len(output))
        loss = optax.softmax_cross_entropy_with_integer_labels(output, own)
        return jaxcomm.Score(loss, output.argmax(axis=1) == own)


if __name__ == "__main__":
    run = jaxcomm.train(ImageGame(), epochs=30, out=sys.argv[1] if sys.argv[1:] else "runs/images")
    print("Test accuracy among 16 images:", run.transcript("test").accuracy.mean())
