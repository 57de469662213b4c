"""The Transformer speaker and listener (Bosc, 2022)."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomm.agents.attention import Layer, LayerNorm, Memory, Stack, columns
from jaxcomm.agents.layers import Affine, constant, normal, parameter
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.channels.protocol import Emit, Message, Vectors


def sinusoids(positions: int, width: int) -> Float[np.ndarray, "position width"]:
    """Sines, then cosines, of frequency 10000^(−2i/width)."""
    angles = np.arange(positions)[:, None] * 10000 ** (-np.arange(0, width, 2) / width)
    return np.hstack([np.sin(angles), np.cos(angles)])[:, :width].astype(np.float32)


class TransformerSpeaker(nn.Module):
    """A causal decoder over what it has seen, with a cache of its own keys and values."""

    @nn.compact
    def __call__(
        self, seen: Tokens, emit: Emit, cues: Vectors, net: Network
    ) -> tuple[Vectors, Vectors]:
        decoder = _Decoder(net, cues.shape[-1])
        nn.share_scope(self, decoder)
        return decoder(seen, emit, cues)


class _Decoder(nn.Module):
    """Its layers are used both outside and inside a scan, which takes `setup` and known sizes."""

    net: Network
    vocabulary: int

    def setup(self) -> None:
        width = self.net.width
        self.first_input = parameter(self, "start", constant(0, width))
        self.table = parameter(self, "symbol", normal(width**-0.5, self.vocabulary, width))
        self.layer = [Layer(self.net) for _ in range(self.net.depth)]
        self.logits = Affine(self.vocabulary)

    def __call__(self, seen: Tokens, emit: Emit, cues: Vectors) -> tuple[Vectors, Vectors]:
        (games, positions, _), width, heads = cues.shape, self.net.width, self.net.heads
        memories = [
            layer.cross.memory(columns(seen.vectors), games, seen.mask) for layer in self.layer
        ]
        slots = jnp.arange(positions)[:, None, None]

        def step(speaker: _Decoder, carry: Any, inputs: Any) -> tuple[Any, Any]:
            (x, caches), (position, sinusoid, cue) = carry, inputs
            x, updated = x + sinusoid[:, None], []
            for layer, cache, memory in zip(speaker.layer, caches, memories, strict=True):
                keys, values = (
                    jnp.where(slots[:, 0] == position, new, old)
                    for new, old in zip(layer.own.memory(x, games, None)[:2], cache, strict=True)
                )
                updated.append((keys, values))
                own = Memory(keys, values, slots <= position)
                x = layer(x, own, memory, speaker.net.dropout.at(position))
            logits = speaker.logits(x.T)
            symbols = emit(logits, cue)
            return ((symbols @ speaker.table).T * math.sqrt(width), updated), (symbols, logits)

        empty = jnp.zeros((heads, width // heads, positions, games))
        start = jnp.broadcast_to(self.first_input[:, None], (width, games))
        _, (symbols, logits) = nn.scan(
            step,
            variable_broadcast="params",
            split_rngs={"params": False},
            # The check traces the step again, and is needed only to create parameters.
            check_constancy_invariants=self.is_initializing(),
        )(
            self,
            (start, [(empty, empty)] * self.net.depth),
            (jnp.arange(positions), sinusoids(positions, width), cues.swapaxes(0, 1)),
        )
        return symbols.swapaxes(0, 1), logits.swapaxes(0, 1)


class TransformerListener(nn.Module):
    """An encoder, whose one reading is its output at the message's last position."""

    def __call__(self, message: Message, net: Network) -> Float[Array, "game width"]:
        return self._encoded(message, net, whole=False)[:, 0]

    def read_whole(self, message: Message, net: Network) -> Tokens:
        return Tokens(self._encoded(message, net, whole=True), message.mask)

    @nn.compact
    def _encoded(
        self, message: Message, net: Network, whole: bool
    ) -> Float[Array, "game token width"]:
        games, positions, vocabulary = message.vectors.shape
        table = parameter(self, "symbol", normal(1, vocabulary, net.width))
        embedded = (message.vectors.reshape(-1, vocabulary) @ table).reshape(games, positions, -1)
        tokens = Tokens(embedded + sinusoids(positions, net.width), message.mask)
        encoder = Stack(net, name="encoder")
        return (
            LayerNorm(name="norm")(encoder(tokens)) if whole else encoder(tokens, at=message.last)
        )
