"""One of each kind of component, all with state or parameters of their own."""

import flax.linen as nn
import jax.numpy as jnp
import optax

import jaxcomm


class Normalised(nn.Module):
    hidden: int = 8

    @nn.compact
    def __call__(self, seen, emit, cues, net):
        hidden = nn.BatchNorm(not net.training, momentum=0.5)(
            nn.Dense(self.hidden)(seen.vectors[:, 0])
        )
        logits = nn.DenseGeneral(cues.shape[1:])(hidden)
        return emit(logits, cues), logits


class Joined(nn.Module):
    @nn.compact
    def __call__(self, message, net):
        return jnp.tanh(nn.DenseGeneral(net.width, axis=(1, 2))(message.vectors))


class Counting(jaxcomm.SymbolChannel):
    @nn.compact
    def carry(self, message, turn):
        games = self.variable("counts", "games", jnp.zeros, (), int)
        if turn.training:
            games.value += turn.real.sum()
        return super().carry(message, turn)


momentum = optax.sgd(0.1, momentum=0.9)


def small_logits(play):
    return 0.001 * (play.logits**2).mean(), {"epoch": play.epoch}


def first_symbol(messages):
    return messages[:, 0].mean()
