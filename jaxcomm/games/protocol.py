"""What the trainer needs from a game."""

import hashlib
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomm.agents.protocol import Network, Tokens
from jaxcomm.errors import InputError
from jaxcomm.games import concatenation
from jaxcomm.games.hand_written import like_generated
from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import Settings

if TYPE_CHECKING:
    from jaxcomm.training.batched import BatchedAgents

Batch = Mapping[str, Any]
"""Some rows of a split's arrays, on the device, together with the game's `shared_arrays`."""


class Score(NamedTuple):
    """How well the listener did in each game."""

    loss: Float[Array, " game"]
    accuracy: Float[Array, " game"]
    gate: Float[Array, " game"] | None = None
    """The part of the loss that is compared with `cost_threshold`, if not all of it."""
    log_prob: Float[Array, " game"] | None = None
    """For a loss with no gradient: the log-probability of the choices the listener sampled."""


class Parts(NamedTuple):
    """Two-part meanings: for each case, the whole game's index and a game for either part."""

    game: Int[np.ndarray, " case"]
    first: Arrays
    second: Arrays


class Game(Protocol):
    """Data, two input encoders and a score. A game does not know which agents play it.

    Subclass this as a frozen dataclass, whose fields are the game's settings, and write the
    first four methods. The encoders run inside a compact Flax method, so they can create layers.
    """

    default_epochs: ClassVar[int] = 100
    meaning_distance: ClassVar[str] = "hamming"
    """The distance between meanings that the summary's topsim uses."""
    attends_to_message: ClassVar[bool] = False
    """The listener's reading is `Tokens` for the whole message, and not one vector."""
    candidates_from_batch: ClassVar[bool] = False
    """A game's result depends on its batch, so every split is played in batches of one size."""
    search_space: ClassVar[Mapping[str, Any]] = {
        "learning_rate": [3e-4, 1e-3, 3e-3],
        "temperature": [1.0, 1.5, 2.0],
        "beta2": [0.99, 0.999],
    }
    """What a search varies unless it is given a space."""
    kept_lengths: ClassVar[tuple[float, float]] = (0, math.inf)
    """A search keeps the runs whose mean validation length lies within these bounds."""

    def generate(self, seed: int) -> dict[str, Arrays]:
        """The games of one seed, by split: `train`, `validation`, `test` and any others.

        Each split has `meanings[game, attribute]`. The same seed must always give the same arrays.
        Every seed must give arrays of the same shapes.
        """
        raise InputError(f"{type(self).__name__} has no generate method")

    def speaker_tokens(self, games: Batch, net: Network) -> Tokens:
        """What the speaker sees, as vectors of size `net.width`."""
        raise InputError(f"{type(self).__name__} has no speaker_tokens method")

    def listener_output(self, games: Batch, reading: Any, net: Network) -> Any:
        """The listener's answer, from its own input and its `reading[game, width]`."""
        raise InputError(f"{type(self).__name__} has no listener_output method")

    def score(self, games: Batch, output: Any) -> Score:
        """Judge the listener's answer."""
        raise InputError(f"{type(self).__name__} has no score method")

    @property
    def defaults(self) -> Settings:
        """The settings that apply unless the user changes them."""
        return Settings()

    @property
    def shared_arrays(self) -> Arrays:
        """Large arrays, such as images, that are held once for all seeds.

        Every batch has them whole, so that `games["images"][games["item"]]` looks items up.
        """
        return {}

    @property
    def fingerprint(self) -> str:
        """A digest of the data that the encoders use and `generate` does not return."""
        arrays = [np.ascontiguousarray(each) for _, each in sorted(self.shared_arrays.items())]
        return "".join(hashlib.sha256(array.data).hexdigest() for array in arrays)

    def epoch_order(self, train: Batch, key: PRNGKeyArray) -> Int[Array, " game"]:
        """The rows of the training split that one epoch plays. By default, all in random order."""
        return jax.random.permutation(key, len(train["meanings"]))

    def redraw(self, games: Batch, train: Batch, key: PRNGKeyArray) -> Batch:
        """The games that a training step plays, given its rows and the whole training split.

        Draw distractors or noise here, with `jax.random`, to have fresh ones at every step.
        """
        return games

    def annotations(self, games: Arrays) -> dict[str, np.ndarray]:
        """Further arrays to store in a split's transcript."""
        return {}

    def parts(self, games: Arrays, seed: int) -> Parts | None:
        """A split's two-part meanings, if concatenability is defined for this game."""
        return None

    def probe(
        self,
        agents: "BatchedAgents",
        data: Mapping[str, Arrays],
        transcripts: Mapping[str, Arrays],
        seed: int,
    ) -> dict[str, Arrays]:
        """Question the trained agents, and return more arrays for each split's transcript.

        By default this scores the concatenations of the messages for `parts`.
        """
        return concatenation.probe(self, agents, data, transcripts, seed)

    def action_logits(self, output: Any) -> Float[Array, "game decision option"]:
        """The listener's output as logits for each decision it makes, for causal influence."""
        raise InputError(f"{type(self).__name__} has no action_logits method")

    def speaker_input(self, *args: Any, **arrays: Any) -> Arrays:
        """One game's arrays, without a game axis, from the arguments of `Agents.speak`."""
        return like_generated(self.generate, args, arrays)

    def listener_input(self, *args: Any, **arrays: Any) -> Arrays:
        """One game's arrays, without a game axis, from the arguments of `Agents.listen`."""
        return like_generated(self.generate, args, arrays)
