"""A channel of your own: vector quantisation (van den Oord et al., 2017).

The speaker produces a vector at each position, and the channel sends the nearest vector of its
codebook. A symbol is the number of that vector.

    python examples/quantised_channel.py runs/quantised
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp

import jaxcomm


class QuantisedChannel(jaxcomm.Channel):
    size: int = 4
    """The length of a codebook's vectors."""
    commitment: float = 0.02
    """How strongly the speaker's vectors and their nearest codes are pulled together."""

    @nn.compact
    def codebook(self, turn: jaxcomm.Turn):
        shape = (turn.settings.vocabulary, self.size)
        return unit(self.param("codebook", nn.initializers.normal(1), shape))

    def emitter(self, turn):
        codebook = self.codebook(turn)

        def emit(vectors, cue):
            vectors = unit(vectors)
            nearest = codebook[(vectors @ codebook.T).argmax(axis=-1)]
            return vectors + jax.lax.stop_gradient(nearest - vectors)  # straight through

        return emit, jnp.zeros((turn.games, turn.settings.max_length, self.size))

    def message(self, emitted, logits, turn):
        symbols = 1 + (logits @ self.codebook(turn).T).argmax(axis=-1)
        return jaxcomm.Message.without_eos(emitted, symbols)

    def spell(self, symbols, turn):
        return jaxcomm.Message.without_eos(self.codebook(turn)[symbols - 1], symbols)

    def loss(self, outcome: jaxcomm.Outcome, turn):
        codes = self.spell(outcome.message.symbols, turn).vectors
        return self.commitment * ((codes - unit(outcome.logits)) ** 2).sum(axis=2).mean(axis=1)


def unit(vectors):
    """With all vectors of one length, the nearest code has the largest dot product."""
    return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else "runs/quantised"
    run = jaxcomm.train(jaxcomm.ConceptGame(), channel=QuantisedChannel(), epochs=60, out=out)
    print("Validation accuracy:", run.transcript("validation").accuracy.mean())
    print("The concept [0, -1, 2] is called", run.agents().speak(concept=[0, -1, 2]))
