"""The pragmatic (RSA) speaker of the concept game, on a trained run."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomm.agents import channel
from jaxcomm.errors import require
from jaxcomm.games.concept import ConceptGame
from jaxcomm.games.protocol import Batch
from jaxcomm.runs.agents import Agents
from jaxcomm.runs.run import Run
from jaxcomm.settings import Settings
from jaxcomm.store.transcript import Transcript
from jaxcomm.training import pair
from jaxcomm.training.evaluation import as_vectors
from jaxcomm.training.pair import Params
from jaxcomm.training.transcripts import stack_runs

_GAMES_AT_ONCE = 256


def pragmatic_transcript(run: Run, split: str = "test", cost: float = 0.01) -> Transcript:
    """A split as played by a speaker who chooses each message for its effect on the listener.

    The candidates are the messages that the run used in training. One is worth the margin by which
    it makes the listener score the speaker's own targets above its distractors, on average, less
    `cost` for each symbol. Of equally good ones the shortest wins, and then the first in order.
    """
    require(
        type(run.game).listener_output is ConceptGame.listener_output,
        "the pragmatic speaker needs the concept game's own listener_output",
    )
    require(np.isfinite(cost) and cost >= 0, f"cost must be a number of at least 0, not {cost}")
    corpora = enumerate(run.transcript("train").messages)
    return Transcript(stack_runs([_play(run.agents(i), said, split, cost) for i, said in corpora]))


def _play(agents: Agents, corpus: np.ndarray, split: str, cost: float) -> dict[str, np.ndarray]:
    games, player = agents.games(split), agents.batched
    candidates = np.unique(corpus, axis=0)
    lengths = (candidates != channel.EOS).sum(axis=1)
    order = lengths.argsort(kind="stable")
    candidates, lengths = candidates[order], lengths[order]
    # Scores are linear in the reading, so a utility is a dot product of a vector for the game with
    # one for the message, and no pair of the two has to be played.
    own = {key.replace("speaker", "listener"): games[key] for key in games if "speaker" in key}
    contrasts = player.in_chunks(_contrasts, own)
    anywhere = {name: array[np.zeros(len(candidates), int)] for name, array in own.items()}
    readings = player.in_chunks(_readings, anywhere, candidates).astype(np.float64)
    blocks = np.split(contrasts, range(_GAMES_AT_ONCE, len(contrasts), _GAMES_AT_ONCE))
    chosen = np.concatenate(
        [(each @ readings.T - cost * lengths).argmax(axis=1) for each in blocks]
    )
    score = agents.game.score(games, player.listen(games, candidates[chosen]))
    return agents.game.annotations(games) | {
        "messages": candidates[chosen],
        "meanings": games["meanings"],
        "loss": np.asarray(score.loss),
        "accuracy": np.asarray(score.accuracy),
        "length": lengths[chosen].astype(np.float32),
    }


def _readings(
    game: ConceptGame,
    settings: Settings,
    params: Params,
    games: Batch,
    symbols: Int[Array, "game position"],
) -> Float[Array, "game width"]:
    message = as_vectors(settings, symbols)
    _, readings = pair.listen(game, settings, params, games, message, last_only=True)
    return jnp.asarray(readings.content)[:, 0]


def _contrasts(
    game: ConceptGame, settings: Settings, params: Params, games: Batch
) -> Float[Array, "game width"]:
    """How each game's mean target score, less its mean distractor score, grows with the reading."""

    def contrast(reading: Array) -> Array:
        scores = pair.answer(game, settings, params, games, reading)
        targets, distractors = jnp.split(scores, 2, axis=1)
        return (targets - distractors).mean(axis=1).sum()

    return jax.grad(contrast)(jnp.zeros((len(games["listener_objects"]), settings.listener_width)))
