"""One batch of games, played and scored: the loss that training descends."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Key, PRNGKeyArray

from jaxcomm.agents import channel, randomness
from jaxcomm.agents.interface import Message, Readings
from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch, Game, Score
from jaxcomm.settings import Settings
from jaxcomm.training import pair
from jaxcomm.training.pair import Params

MEASURES = ("loss", "accuracy", "length")


class Noise(NamedTuple):
    """The randomness of a training step. Without the keys there is no dropout."""

    gumbel: Float[Array, "game position symbol"]
    temperature: Float[Array, ""]
    speaker_key: PRNGKeyArray | None = None
    listener_key: PRNGKeyArray | None = None


class Play(NamedTuple):
    """What happened in a batch of games."""

    message: Message
    logits: Message
    output: Any
    readings: Readings
    scores: Score
    """The game's score at each reading: [game, reading]."""
    penalties: Float[Array, "game reading"]
    measures: Float[Array, "measure game"]
    """`MEASURES` at each game's own first EOS. The loss includes the penalty."""


def draw_noise(settings: Settings, games: int, temperature: Array, keys: Key[Array, "3"]) -> Noise:
    shape = (games, settings.max_length, settings.vocabulary)
    return Noise(randomness.gumbel(pair.seed_of(keys[0]), shape), temperature, keys[1], keys[2])


def utter(
    game: Game, settings: Settings, params: Params, games: Batch, noise: Noise | None
) -> tuple[Message, Message]:
    """The speaker's message, greedy if there is no noise, and the logits of its free positions."""
    if noise is None or settings.freeze_speaker:
        cues = pair.blank(settings, games, settings.max_length)
        symbols, logits = pair.speak(game, settings, params, games, channel.sampled, cues)
        logits = jax.lax.stop_gradient(logits)
    else:
        emit: Any = {
            "soft": partial(channel.soft, temperature=noise.temperature),
            "straight_through": partial(channel.straight_through, temperature=noise.temperature),
            "reinforce": channel.sampled,
        }[settings.estimator]
        symbols, logits = pair.speak(
            game, settings, params, games, emit, noise.gumbel, noise.speaker_key
        )
    return symbols if settings.fixed_length else channel.with_eos(symbols), logits


def judge(
    game: Game,
    settings: Settings,
    params: Params,
    games: Batch,
    message: Message,
    key: PRNGKeyArray | None = None,
    last_only: bool = False,
) -> tuple[Any, Readings, Score]:
    """The listener's output and its score, at each of its readings or where the message ends."""
    output, readings = pair.listen(game, settings, params, games, message, key, last_only)
    scores = jax.vmap(partial(game.score, games), in_axes=1, out_axes=-1)(output)
    require(
        isinstance(scores, Score)
        and all(jnp.shape(each) == readings.chance.shape for each in jax.tree.leaves(scores)),
        "score must return a Score with one loss and one accuracy for each game",
    )
    require(
        scores.log_prob is None or settings.estimator == "reinforce",
        "this game's score has no gradient, so estimator must be reinforce",
    )
    return output, readings, scores


def play(
    game: Game, settings: Settings, params: Params, games: Batch, noise: Noise | None = None
) -> Play:
    """Speak, listen and score: as in training if there is noise, and else greedily."""
    message, logits = utter(game, settings, params, games, noise)
    key = None if noise is None else noise.listener_key
    # Only a Gumbel-softmax gradient depends on the places where the message did not stop.
    last_only = noise is None or settings.estimator == "reinforce" or settings.fixed_length
    output, readings, scores = judge(game, settings, params, games, message, key, last_only)
    penalties = least_effort(settings, scores, readings.length)
    measures = jnp.stack([scores.loss + penalties, scores.accuracy, readings.length], axis=-1)
    at_end = channel.at_end(measures, message, settings.fixed_length)[:, 0].T
    return Play(message, logits, output, readings, scores, penalties, at_end)


def least_effort(settings: Settings, scores: Score, length: Array) -> Array:
    """λ · 1[l < τ] · f(|e|), where f is 0 up to n_min, and then |e| − n_min or |e|."""
    gate = (scores.loss if scores.gate is None else scores.gate) < settings.cost_threshold
    charged = length - settings.free_length if settings.charge == "excess" else length
    # Unlike jnp.maximum, this passes no gradient at exactly n_min.
    return jnp.where(gate & (length > settings.free_length), settings.length_cost * charged, 0)


def loss(
    game: Game,
    settings: Settings,
    params: Params,
    games: Batch,
    noise: Noise,
    real: Bool[Array, " game"],
) -> tuple[Float[Array, ""], Play]:
    """The mean, over the games that are not padding, of Σ_t w_t · (l_t + penalty_t).

    Under batch-mean weighting, as in Kobrock et al.'s runs, l_t is the batch's mean at t.
    """
    played = play(game, settings, params, games, noise)
    share = real / real.sum()
    task = played.scores.loss
    if settings.weighting == "batch_mean":
        task = (share[:, None] * task).sum(axis=0)
    cost = (played.readings.chance * (task + played.penalties)).sum(axis=1)
    if settings.estimator == "reinforce":
        surrogate = _reinforce(settings, played, cost, real)
        cost += surrogate - jax.lax.stop_gradient(surrogate)
    return (share * cost).sum(), played


def trial_loss(game: Game, settings: Settings, params: Params, games: Batch) -> Float[Array, ""]:
    """`loss` under arbitrary noise, for sizing a training step or trying one out."""
    count, keys = len(games["meanings"]), jax.random.split(jax.random.key(0), 3)
    noise = draw_noise(settings, count, jnp.float32(1), keys)
    return loss(game, settings, params, games, noise, jnp.ones(count, bool))[0]


def _reinforce(
    settings: Settings, played: Play, cost: Float[Array, " game"], real: Bool[Array, " game"]
) -> Float[Array, " game"]:
    """A term whose gradient is (cost − baseline) · ∇ log p − bonus · ∇ entropy (Williams, 1992).

    A game's baseline is the mean cost of the batch's other games, so it adds no bias.
    """
    log_probs = jax.nn.log_softmax(played.logits)
    chosen = channel.spoken(played.message, settings.fixed_length)[:, : settings.max_length]
    log_prob = ((log_probs * played.message[:, : settings.max_length]).sum(-1) * chosen).sum(1)
    if played.scores.log_prob is not None:
        log_prob += (played.readings.chance * played.scores.log_prob).sum(axis=1)
    entropy = (-(jnp.exp(log_probs) * log_probs).sum(-1) * chosen).sum(1) / chosen.sum(1)
    baseline = ((cost * real).sum() - cost) / jnp.maximum(real.sum() - 1, 1)
    return jax.lax.stop_gradient(cost - baseline) * log_prob - settings.entropy_bonus * entropy
