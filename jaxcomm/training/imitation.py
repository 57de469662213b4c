"""How a new speaker learns a sample of an old one's language (Ren et al., 2020)."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jaxcomm.channels.protocol import Channel
from jaxcomm.errors import require
from jaxcomm.games.protocol import Batch
from jaxcomm.training import batches, objective
from jaxcomm.training.optimizers import descended, optimizer_of
from jaxcomm.training.wiring import AgentVariables, Variables

if TYPE_CHECKING:
    from jaxcomm.training.trainer import Trainer


class Lessons(NamedTuple):
    """Some games, and what the old speaker said in them."""

    games: Batch
    symbols: Int[Array, "game position"]


def lessons(
    trainer: "Trainer", old: Variables, train: Batch, epoch: Array, key: PRNGKeyArray
) -> Lessons:
    """`bottleneck` training games, drawn with replacement, with messages sampled as in training."""
    game, settings, wiring = trainer.game, trainer.settings, trainer.wiring
    own, shared = trainer.apart(train)
    size = min(settings.batch_size, len(own["meanings"]))
    order_key, key = jax.random.split(key)
    order = game.epoch_order(own | shared, order_key)

    def one_batch(key: PRNGKeyArray) -> Lessons:
        keys = jax.random.split(key, 5)
        games = batches.take(own, jax.random.choice(keys[0], order, (size,))) | shared
        games = {**shared, **game.redraw(games, own | shared, keys[1])}
        turn = trainer.turn(size, keys[2], epoch)._replace(training=True)
        net = wiring.net("speaker", keys[3])
        spoken, _ = wiring.call("speaker", "speak", old, games, turn, net, key=keys[3])
        symbols = spoken.said.symbols * spoken.said.mask
        if settings.lost_messages == "random":
            message, _ = wiring.call("speaker", "spell", old, symbols, trainer.turn(size, keys[2]))
            verdict, _ = objective.judge(wiring, old, games, message._replace(stops=None))
            won = verdict.score.accuracy[:, None] == 1
            symbols = jnp.where(won, symbols, _random_symbols(trainer, symbols.shape, keys[4]))
        return Lessons({name: games[name] for name in games.keys() - shared.keys()}, symbols)

    drawn = jax.lax.map(one_batch, jax.random.split(key, -(-settings.bottleneck // size)))
    return jax.tree.map(lambda each: jax.lax.collapse(each, 0, 2)[: settings.bottleneck], drawn)


def taught(
    trainer: "Trainer", pupil: AgentVariables, lessons: Lessons, train: Batch, key: PRNGKeyArray
) -> AgentVariables:
    """A speaker after `imitation_steps` steps that make the lessons' messages more likely."""
    settings, wiring, shared = trainer.settings, trainer.wiring, trainer.apart(train)[1]
    require(
        type(wiring.channel).log_prob is not Channel.log_prob,
        "a new speaker learns by the log-probability of messages: give the channel a log_prob",
    )

    def one_step(number: Array, carry: tuple[AgentVariables, Any]) -> tuple[AgentVariables, Any]:
        (own, optimizer), keys = carry, jax.random.split(jax.random.fold_in(key, number), 3)
        rows = jax.random.randint(keys[0], (settings.imitation_batch_size,), 0, settings.bottleneck)
        games, turn = batches.take(lessons.games, rows) | shared, trainer.turn(len(rows), keys[1])

        def loss(params: Any) -> tuple[Array, Variables]:
            variables = {"speaker": own | {"params": params}}
            message, _ = wiring.call("speaker", "spell", variables, lessons.symbols[rows], turn)
            arguments = (games, message, settings.max_length, turn, wiring.net("speaker", keys[2]))
            log_prob, after = wiring.call("speaker", "log_prob", variables, *arguments, key=keys[2])
            return -log_prob.mean(), after

        with wiring.precision():
            (value, after), gradient = jax.value_and_grad(loss, has_aux=True)(own["params"])
        moved, optimizer = descended(
            "speaker", settings, own["params"], optimizer, value, gradient, lambda p: loss(p)[0]
        )
        return after["speaker"] | {"params": moved}, optimizer

    first = (pupil, optimizer_of("speaker", settings).init(pupil["params"]))
    return jax.lax.fori_loop(0, settings.imitation_steps, one_step, first)[0]


def _random_symbols(trainer: "Trainer", shape: tuple[int, ...], key: PRNGKeyArray) -> Array:
    """Messages of a speaker for whom every choice is equally likely."""
    settings = trainer.settings
    lowest = int(not trainer.wiring.channel.has_eos(settings))
    symbols = jax.random.randint(key, shape, lowest, lowest + settings.vocabulary)
    return symbols * jnp.cumprod((symbols > 0) & (jnp.arange(shape[1]) < settings.max_length), 1)
