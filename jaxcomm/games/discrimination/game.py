"""Bosc's discrimination game: name the one or two features that single out a target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

from jaxcomm.agents.attention import Stack
from jaxcomm.agents.layers import Affine, Table, embeddings, joined_embeddings
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.errors import require
from jaxcomm.games import bosc
from jaxcomm.games.discrimination import world
from jaxcomm.games.discrimination.world import MAX_OBJECTS, PADDING, DiscriminationWorld
from jaxcomm.games.hand_written import checked_flags, checked_objects
from jaxcomm.games.protocol import Batch, Game, Parts, Score
from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import Settings


@dataclass(frozen=True)
class DiscriminationGame(DiscriminationWorld, Game):
    """The listener must pick the speaker's target from two to five similar objects."""

    inferring: bool = False
    """The speaker sees all objects, instead of the target with its necessary features flagged."""

    default_epochs: ClassVar[int] = 2000
    kept_lengths: ClassVar[tuple[float, float]] = bosc.KEPT_LENGTHS
    search_space: ClassVar[Mapping[str, Any]] = {
        "batch_size": [32, 128],
        "vocabulary": [32, 128],
        "speaker_layers": [1, 2, 3],
        "listener_layers": [1, 2, 3],
        "speaker_width": [32, 64],
        "beta1": [0.3, 0.9],
        "beta2": [0.9, 0.99, 0.999],
        "temperature": [0.9, 1.0, 1.2],
        "dropout": [0.2, 0.3],
        "length_cost": [0.1, 0.3, 1.0],
        "cost_threshold": [0.1, 0.3],
        "free_length": [0.0, 1.0],
    }

    @property
    def defaults(self) -> Settings:
        return replace(
            bosc.SETTINGS,
            dropout=0.2,
            vocabulary=32,
            length_cost=0.3,
            cost_threshold=0.1,
            free_length=1.0,
            validate_every=5,
            patience=15,
        )

    def speaker_tokens(self, games: Batch, net: Network) -> Tokens:
        """One token for each feature of the target."""
        objects = target_first(games["objects"], games["target"])
        tables = Table(name="value")(self.features, self.values, net.width)
        features = Table(name="feature")(self.features, net.width)
        if not self.inferring:
            flags = games["necessary"][..., None] * Table(name="flag")(net.width)
            return Tokens(embeddings(tables, objects[:, 0]) + features + flags)
        cells = embeddings(tables, objects) + Table(name="slot")(MAX_OBJECTS, 1, net.width)
        by_feature = Tokens(
            cells.swapaxes(1, 2).reshape(-1, MAX_OBJECTS, net.width),
            (objects != PADDING).swapaxes(1, 2).reshape(-1, MAX_OBJECTS),
        )
        at_target = jnp.zeros(len(by_feature.vectors), int)
        compared = Stack(net, name="across_objects")(by_feature, at=at_target)
        tokens = Tokens(compared.reshape(-1, self.features, net.width) + features)
        return Tokens(Stack(net, name="across_features")(tokens))

    def listener_output(
        self, games: Batch, reading: Float[Array, "game width"], net: Network
    ) -> Float[Array, "game object"]:
        """A logit for each object, and −∞ for padding."""
        table = Table(name="value")(self.values, net.width)
        tables = jnp.broadcast_to(table, (self.features, *table.shape))
        objects = joined_embeddings(tables, games["objects"], Affine(net.width, name="object"))
        scores = jnp.einsum("gw,gow->go", Affine(net.width, name="summary")(reading), objects)
        return jnp.where(games["objects"][..., 0] == PADDING, -jnp.inf, scores)

    def score(self, games: Batch, output: Float[Array, "game object"]) -> Score:
        is_target = jnp.arange(output.shape[-1]) == games["target"][:, None]
        loss = -jnp.where(is_target, jax.nn.log_softmax(output), 0).sum(axis=-1)
        return Score(loss, output.argmax(axis=-1) == games["target"])

    def action_logits(self, output: Float[Array, "game object"]) -> Float[Array, "game 1 object"]:
        return output[:, None]

    def parts(self, games: Arrays, seed: int) -> Parts:
        return Parts(*world.parts(games))

    def speaker_input(
        self,
        target: Sequence[int],
        *,
        necessary: Sequence[int] | None = None,
        distractors: ArrayLike | None = None,
    ) -> Arrays:
        """A target's values, and the numbers of its necessary features or its distractors."""
        require(
            (distractors is not None, necessary is None) == (self.inferring, self.inferring),
            f"this speaker takes a target and {'distractors' if self.inferring else 'necessary'}",
        )
        seen = checked_objects("target", [target], (self.values,) * self.features)
        if distractors is not None:
            seen = np.vstack([seen, self.listener_input(distractors)["objects"]])
        require(len(seen) <= MAX_OBJECTS, f"at most {MAX_OBJECTS - 1} distractors fit a game")
        return {
            "objects": np.pad(
                seen, ((0, MAX_OBJECTS - len(seen)), (0, 0)), constant_values=PADDING
            ),
            "target": np.array(0),
            "necessary": checked_flags(
                "necessary", [] if necessary is None else necessary, self.features
            ),
        }

    def listener_input(self, objects: ArrayLike) -> Arrays:
        """Any number of objects, as lists of values."""
        return {"objects": checked_objects("objects", objects, (self.values,) * self.features)}


def target_first(
    objects: Int[Array, "game object feature"], target: Int[Array, " game"]
) -> Int[Array, "game object feature"]:
    """The target, then the distractors in their stored order, which is random, then padding."""
    slot = jnp.arange(MAX_OBJECTS)
    order = jnp.where(slot == 0, target[:, None], slot - (slot <= target[:, None]))
    return jnp.take_along_axis(objects, order[..., None], axis=1)
