"""Agents of your own: two perceptrons in place of the recurrent speaker and listener.

python examples/own_agent.py runs/perceptrons
jaxcomm train concept --speaker examples/own_agent.py:PerceptronSpeaker --out runs/mixed
"""

import sys

import flax.linen as nn

import jaxcomm


class PerceptronSpeaker(nn.Module):
    """Chooses all of a message's symbols at once."""

    hidden: int = 128

    @nn.compact
    def __call__(self, seen: jaxcomm.Tokens, emit, cues, net: jaxcomm.Network):
        hidden = nn.relu(nn.DenseGeneral(self.hidden, axis=(1, 2))(seen.vectors))
        logits = nn.DenseGeneral(cues.shape[1:])(hidden)  # [game, position, symbol]
        return emit(logits, cues), logits


class PerceptronListener(nn.Module):
    """Reads the whole message in one glance."""

    @nn.compact
    def __call__(self, message: jaxcomm.Message, net: jaxcomm.Network):
        spoken = message.vectors * message.mask[..., None]  # what follows EOS was never said
        return nn.Dense(net.width)(nn.relu(nn.DenseGeneral(net.width, axis=(1, 2))(spoken)))


if __name__ == "__main__":
    run = jaxcomm.train(
        jaxcomm.ConceptGame(),
        speaker=PerceptronSpeaker(),
        listener=PerceptronListener(),
        fixed_length=True,
        seeds=2,
        epochs=100,
        out=sys.argv[1] if sys.argv[1:] else "runs/perceptrons",
    )
    print("Validation accuracy:", run.transcript("validation").accuracy.mean(axis=1))
