"""The concept game of Kobrock et al.: tell the listener which objects are targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxcomm.agents.layers import Affine, one_hots, summed_rows
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.errors import require
from jaxcomm.games.concept.world import ConceptWorld
from jaxcomm.games.features import FeatureTable, read_features
from jaxcomm.games.hand_written import checked_objects
from jaxcomm.games.protocol import Batch, Game, Parts, Score
from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import Settings

if TYPE_CHECKING:
    from jaxcomm.training.batched import BatchedAgents

_GAMES_WITH_STORED_TARGETS = 1000  # as many as the published topsim reads
_GAMES_TAKEN_APART = 5000  # a random sample, as splits are shuffled


@dataclass(frozen=True)
class ConceptGame(ConceptWorld, Game):
    """The speaker sees a concept's targets among distractors, and the listener must find them."""

    context_aware: bool = True
    """The speaker sees the distractors as well as the targets."""
    features: Path | None = None
    """An .npz file of feature vectors to show objects as. It sets attributes and values."""
    held_out_items: float = field(default=0.2, metadata={"before": 0.0})
    """With features, the share of each object's items that occur in the test alone."""

    default_epochs: ClassVar[int] = 300
    meaning_distance: ClassVar[str] = "hausdorff"

    def __post_init__(self) -> None:
        require(0 <= self.held_out_items < 1, "held_out_items must be at least 0, and below 1")
        if self.features is not None:
            object.__setattr__(self, "features", Path(self.features).absolute())
            sizes = self._items.sizes
            require(
                (self.attributes, self.values) == (ConceptWorld.attributes, ConceptWorld.values)
                or (self.attributes, tuple(self.sizes)) == (len(sizes), sizes),
                f"{self.features} has attributes of sizes {sizes}: leave out attributes and values",
            )
            object.__setattr__(self, "attributes", len(sizes))
            object.__setattr__(self, "values", sizes)
        super().__post_init__()

    @property
    def defaults(self) -> Settings:
        """The recipe behind the published figures."""
        return Settings(
            vocabulary=3 * (max(self.sizes) + 1) + 1,
            max_length=self.attributes,
            estimator="soft",
            temperature=2.0,
            temperature_decay=0.99,
            weighting="batch_mean",
            free_length=-1.0,
        )

    @property
    def shared_arrays(self) -> Arrays:
        return {"features": self._items.features} if self.features else {}

    def generate(self, seed: int) -> dict[str, Arrays]:
        data = super().generate(seed)
        if self.features and self.held_out_items:
            rng = np.random.default_rng([seed, 1])
            familiar, novel = self._items.divided(self.held_out_items, rng)
            for split, games in data.items():
                for agent in ("speaker", "listener"):
                    items = novel if split == "test" else familiar
                    games[f"{agent}_items"] = items.draw_items(games[f"{agent}_objects"], rng)
        return data

    def draw(self, concepts: ArrayLike, contexts: ArrayLike, rng: np.random.Generator) -> Arrays:
        games = super().draw(concepts, contexts, rng)
        for agent in ("speaker", "listener"):
            games |= self._shown(agent, games[f"{agent}_objects"], rng)
        return games

    def speaker_tokens(self, games: Batch, net: Network) -> Tokens:
        def embedded(name: str, half: slice) -> Float[Array, "game width"]:
            if self.features:
                vectors = games["features"][games["speaker_items"][:, half]]
            else:
                vectors = one_hots(games["speaker_objects"][:, half], self.sizes)
            return nn.relu(Affine(net.width, name=name)(vectors.reshape(len(vectors), -1)))

        state = embedded("targets", slice(self.game_size))
        if self.context_aware:
            distractors = embedded("distractors", slice(self.game_size, None))
            state = jnp.tanh(Affine(net.width, name="joint")(jnp.hstack([state, distractors])))
        return Tokens(state[:, None])

    def listener_output(
        self, games: Batch, reading: Float[Array, "game width"], net: Network
    ) -> Float[Array, "game object"]:
        """A score for each object. A positive one says "target"."""
        return jnp.einsum("gw,gow->go", reading, self.listener_objects(games, net))

    def listener_objects(self, games: Batch, net: Network) -> Float[Array, "game object width"]:
        """The listener's embedding of each object."""
        embed = Affine(net.width, name="object")
        if self.features:
            return jnp.tanh(embed(games["features"][games["listener_items"]]))
        weights = embed.weights(sum(self.sizes))
        return jnp.tanh(summed_rows(weights.W, games["listener_objects"], self.sizes) + weights.b)

    def score(self, games: Batch, output: Float[Array, "game object"]) -> Score:
        labels = games["labels"].astype(bool)
        cross_entropy = _softplus(jnp.where(labels, -output, output))
        return Score(cross_entropy.mean(axis=-1), ((output > 0) == labels).mean(axis=-1))

    def action_logits(self, output: Float[Array, "game object"]) -> Float[Array, "game object 2"]:
        return jnp.stack([jnp.zeros_like(output), output], axis=-1)

    def annotations(self, games: Arrays) -> dict[str, np.ndarray]:
        targets = games["speaker_objects"][:_GAMES_WITH_STORED_TARGETS, : self.game_size]
        return {"context": games["context"], "targets": targets}

    def probe(
        self,
        agents: "BatchedAgents",
        data: Mapping[str, Arrays],
        transcripts: Mapping[str, Arrays],
        seed: int,
    ) -> dict[str, Arrays]:
        """Add the messages that Kobrock et al. measure: not cut at EOS, and noisy in training."""
        found = super().probe(agents, data, transcripts, seed)
        for split, games in data.items():
            said = (
                agents.sample(games) if split == "train" else agents.play(games)["uncut_messages"]
            )
            found[split] = found.get(split, {}) | {"uncut_messages": said}
        return found

    def parts(self, games: Arrays, seed: int) -> Parts:
        """Each way to split a concept into one attribute and the rest, in their finest contexts."""
        fixed = games["meanings"][:_GAMES_TAKEN_APART] >= 0
        level = fixed.sum(axis=1, keepdims=True)
        # Either attribute of a level-2 concept gives the same two parts.
        splits = fixed & ((level > 2) | ((level == 2) & (fixed.cumsum(axis=1) == 1)))
        game, attribute = np.nonzero(splits)
        alone, concepts = np.arange(self.attributes) == attribute[:, None], games["meanings"][game]
        rng = np.random.default_rng(seed)
        first, second = (
            self.draw(part, (part >= 0).sum(axis=1) - 1, rng)
            for part in (np.where(alone, concepts, -1), np.where(alone, -1, concepts))
        )
        return Parts(game, first, second)

    def speaker_input(
        self,
        targets: ArrayLike | None = None,
        distractors: ArrayLike | None = None,
        *,
        concept: ArrayLike | None = None,
        context: int = 0,
        seed: int = 0,
    ) -> Arrays:
        """Objects as lists of values, repeated to fill the game, or a concept to draw them for."""
        rng = np.random.default_rng(seed)
        require(
            (targets is None) == (distractors is None) == (concept is not None),
            "give the speaker either targets and distractors, or a concept",
        )
        if concept is not None:
            game = self.draw(np.asarray(concept)[None], [context], rng)
            return {name: array[0] for name, array in game.items()}
        halves = []
        for name, given in (("targets", targets), ("distractors", distractors)):
            objects = checked_objects(name, given, self.sizes)
            require(len(objects) <= self.game_size, f"at most {self.game_size} {name} fit a game")
            halves.append(np.resize(objects, (self.game_size, self.attributes)))
        return self._shown("speaker", np.concatenate(halves), rng)

    def listener_input(self, objects: ArrayLike, *, seed: int = 0) -> Arrays:
        """Any number of objects, as lists of values."""
        checked = checked_objects("objects", objects, self.sizes)
        return self._shown("listener", checked, np.random.default_rng(seed))

    def _shown(self, agent: str, objects: np.ndarray, rng: np.random.Generator) -> Arrays:
        items = {f"{agent}_items": self._items.draw_items(objects, rng)} if self.features else {}
        return {f"{agent}_objects": objects} | items

    @cached_property
    def _items(self) -> FeatureTable:
        return read_features(str(self.features))


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """log(1 + eˣ). A CPU vectorises `log` and not `jax.nn.softplus`'s `log1p`: 1% of a step."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda tangent, _, x: tangent * nn.sigmoid(x))
