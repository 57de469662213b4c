"""The Lewis referential game: the listener must pick the speaker's target among candidates."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxcomm.agents.layers import Affine, one_hots
from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.errors import require, require_choice
from jaxcomm.games import choosing
from jaxcomm.games.hand_written import checked_numbers, checked_objects
from jaxcomm.games.protocol import Batch, Game, Score
from jaxcomm.games.referential import candidates
from jaxcomm.games.referential.world import ReferentialWorld
from jaxcomm.games.sampling import Arrays, require_epoch_size
from jaxcomm.settings import Settings

_FEWEST_GAMES_PER_EPOCH = 3200
_IMAGE_CHANNELS = 16
_LARGEST_FEATURE_MAP = 4


@dataclass(frozen=True)
class ReferentialGame(ReferentialWorld, Game):
    """The speaker sees one item, and the listener must pick it among several candidates."""

    encoding: Literal["one_hot", "integer"] = "one_hot"
    """Show a generated object as joined one-hot vectors, or as its values counted from 1."""
    standardise: bool = True
    """Centre each of your own features on 0, and scale them together to a deviation of 1."""
    games_per_epoch: int | None = None
    """How many games an epoch has. By default, one for each training item, but at least 3,200."""

    default_epochs: ClassVar[int] = 50

    def __post_init__(self) -> None:
        require_choice("encoding", self.encoding, ("one_hot", "integer"))
        if self.games_per_epoch is not None:
            require_epoch_size("games_per_epoch", self.games_per_epoch)
        super().__post_init__()

    @property
    def candidates_from_batch(self) -> bool:  # type: ignore[override]
        return self.distractors == "batch"

    @property
    def defaults(self) -> Settings:
        needed = max(self.candidates, self.candidates_in_test) if self.candidates_from_batch else 0
        return Settings(
            speaker_width=64,
            listener_width=64,
            embedding_size=32,
            batch_size=max(32, needed),
            temperature=2.0,
            learning_rate=2e-3,
        )

    @property
    def shared_arrays(self) -> Arrays:
        return {"features": self._features} if self.features else {}

    def epoch_order(self, train: Batch, key: PRNGKeyArray) -> Int[Array, " game"]:
        """The training items in random order, again and again until the epoch is full."""
        items = len(train["item"])
        games = self.games_per_epoch or max(items, _FEWEST_GAMES_PER_EPOCH)
        keys = jax.random.split(key, math.ceil(games / items))
        return jax.vmap(lambda each: jax.random.permutation(each, items))(keys).ravel()[:games]

    def redraw(self, games: Batch, train: Batch, key: PRNGKeyArray) -> Batch:
        if self.candidates_from_batch:
            return games
        shown, target = candidates.drawn(games["item"], train["item"], self.candidates, key)
        return {**games, "candidates": shown, "target": target}

    def speaker_tokens(self, games: Batch, net: Network) -> Tokens:
        return Tokens(self.embed(games, games["item"], net)[:, None])

    def listener_output(
        self, games: Batch, reading: Float[Array, "game width"], net: Network
    ) -> Float[Array, "game candidate"]:
        """A score for each candidate.

        If the batch gives the candidates, there is a score for each game's target, which is −∞
        where that target is no candidate.
        """
        if "candidates" in games:
            return jnp.einsum("gw,gcw->gc", reading, self.embed(games, games["candidates"], net))
        scores = reading @ self.embed(games, games["item"], net).T
        most = max(self.candidates, self.candidates_in_test)
        require(len(scores) >= most, f"batch_size must be at least {most}, to give the candidates")
        among = candidates.in_batch(games["item"], games["candidate_count"])
        return jnp.where(among, scores, -jnp.inf)

    def embed(
        self, games: Batch, items: Int[Array, " *shape"], net: Network
    ) -> Float[Array, "*shape width"]:
        """An agent's vector for each of these items. Override this for an encoder of your own."""
        if self.features:
            shown = games["features"][items.ravel()]
            vectors = (_convolved(shown) if shown.ndim == 4 else shown).reshape(*items.shape, -1)
        else:
            values = jnp.stack(jnp.unravel_index(items, self.sizes), axis=-1)
            vectors = one_hots(values, self.sizes) if self.encoding == "one_hot" else values + 1.0
        return jnp.tanh(Affine(net.width, name="item")(vectors))

    def score(self, games: Batch, output: Float[Array, "game candidate"]) -> Score:
        return choosing.score(output, games.get("target", jnp.arange(len(output))))

    def action_logits(self, output: Float[Array, "game candidate"]) -> Array:
        require(not self.candidates_from_batch, "causal influence needs distractors to be fresh")
        return output[:, None]

    def annotations(self, games: Arrays) -> dict[str, np.ndarray]:
        return {"item": games["item"]}

    def speaker_input(self, target: ArrayLike) -> Arrays:
        """An object as a list of values, or with `features` an item's number in the file."""
        return {"item": self._numbers("target", [target])[0]}

    def listener_input(self, candidates: ArrayLike) -> Arrays:
        """Any number of objects as lists of values, or with `features` a list of item numbers."""
        return {"candidates": self._numbers("candidates", candidates)}

    def _numbers(self, name: str, given: object) -> Int[np.ndarray, " item"]:
        if not self.features:
            return np.ravel_multi_index(
                tuple(checked_objects(name, given, self.sizes).T), self.sizes
            )
        return checked_numbers(name, given, len(self.items.features))

    @cached_property
    def _features(self) -> Float[np.ndarray, "item *shape"]:
        features = self.items.features
        if not self.standardise:
            return features.astype(np.float32, copy=False)
        centred = np.empty(features.shape, np.float32)
        np.subtract(features, features.mean(axis=0, dtype=float), out=centred)
        flat = centred.ravel()
        deviation = np.sqrt(np.einsum("i,i", flat, flat, dtype=float) / flat.size)
        require(deviation, f"all the items of {self.features} have the same features")
        return np.divide(centred, deviation, out=centred)


def _convolved(images: Float[Array, "item height width channel"]) -> Array:
    """3×3 convolutions that each halve an image, until it is small enough for an affine map."""
    while max(images.shape[1:3]) > _LARGEST_FEATURE_MAP:
        images = nn.relu(nn.Conv(_IMAGE_CHANNELS, (3, 3), strides=2)(images))
    return images
