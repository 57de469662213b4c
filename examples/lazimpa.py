"""LazImpa (Rita et al., 2020): a lazy speaker and an impatient listener in the Zipf game.

The impatient listener guesses after every symbol, and all of its guesses count. The lazy speaker
pays for its symbols, but only once the agents are nearly always right.

    python examples/lazimpa.py runs/lazimpa
"""

import sys
from dataclasses import dataclass

import jax.numpy as jnp
import optax

import jaxcomm


@dataclass(frozen=True)
class ImpatientGame(jaxcomm.ZipfGame):
    """The Zipf game with a listener that guesses after every symbol, up to and including EOS."""

    attends_to_message = True

    def listener_output(self, games, reading: jaxcomm.Tokens, net: jaxcomm.Network):
        """Logits [game, position, input], and which of the positions the message has."""
        return super().listener_output(games, reading.vectors, net), reading.mask

    def score(self, games, output) -> jaxcomm.Score:
        """The loss is the mean over all the guesses. The last guess is the answer."""
        logits, heard = output
        wanted = jnp.broadcast_to(games["meanings"], heard.shape)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
        right = logits.argmax(axis=-1) == wanted
        last = right[jnp.arange(len(right)), heard.sum(axis=1) - 1]
        return jaxcomm.Score(losses.mean(axis=1, where=heard), last)


def laziness(play: jaxcomm.Play):
    """Each symbol and the EOS cost A⁴⁵ / 10, where A is the accuracy in this batch."""
    # With a whole-number exponent, XLA would raise the sum to it before dividing, and overflow.
    price = play.score.accuracy.mean() ** 45.0 / 10
    return price * (play.message.length + 1), {"price": price}


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else "runs/lazimpa"
    common = {"seeds": 2, "epochs": 20, "speaker_width": 32, "listener_width": 32}
    common["stop_accuracy"] = None
    runs = {
        "standard": jaxcomm.train(jaxcomm.ZipfGame(10), out=f"{out}/standard", **common),
        "LazImpa": jaxcomm.train(ImpatientGame(10), out=f"{out}/lazy", extras=laziness, **common),
    }
    for name, run in runs.items():
        means = run.summary.query("split == 'train'").groupby("metric").value.mean()
        print(f"{name}: accuracy {means.weighted_accuracy:.2f}, length {means.weighted_length:.2f}")
