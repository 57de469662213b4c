"""Many speakers and listeners, trained by the step of one pair.

In a population's state, every array of an agent has a leading axis with a row for each member.
A population of one pair has no such axis and draws nobody, so it compiles to the pair's own step.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Int, Key, PRNGKeyArray

from jaxcomm.settings import AGENTS, Settings
from jaxcomm.training.objective import Logs
from jaxcomm.training.wiring import Variables

if TYPE_CHECKING:
    from jaxcomm.training.trainer import State

ByAgent = dict[str, Any]
"""A tree of arrays for the `speaker`, and one for the `listener`."""

PairStep = Callable[["State", Key[Array, "3"]], tuple["State", Logs]]
Rows = Int[Array, " game"]

# What a step's first key is folded with. The channel and the game take the numbers below 4.
_PAIR_STREAM, _CHANCE_STREAM, _OWN_SPEAKER_STREAM = 100, 101, 102
_FEWEST_DEALT = 32


def member(settings: Settings, tree: Any, number: Any) -> Any:
    """One member's share of the arrays of all the speakers, or of all the listeners."""
    return tree if settings.is_one_pair else jax.tree.map(lambda rows: rows[number], tree)


def pair_of(settings: Settings, trees: Mapping[str, Any], pair: Any = (0, 0)) -> ByAgent:
    """The share of one speaker and one listener."""
    return {agent: member(settings, trees[agent], pair[n]) for n, agent in enumerate(AGENTS)}


def with_member(settings: Settings, state: "State", agent: str, number: Any, new: Any) -> "State":
    """The state with `new` for one member's variables and optimiser state."""
    if not settings.is_one_pair:
        new = jax.tree.map(
            lambda rows, row: jax.lax.dynamic_update_index_in_dim(rows, row, number, 0),
            _own(state, agent),
            new,
        )
    return state._replace(
        variables=state.variables | {agent: new[0]}, optimizer=state.optimizer | {agent: new[1]}
    )


def founded(
    settings: Settings, fresh: Callable[[PRNGKeyArray], tuple[ByAgent, ByAgent]], key: PRNGKeyArray
) -> tuple[ByAgent, ByAgent]:
    """Every member's first variables and optimiser state, where `fresh` makes those of a pair."""
    if settings.is_one_pair:
        return fresh(key)
    pairs = jax.lax.map(fresh, jax.random.split(key, max(map(settings.count, AGENTS))))
    variables, optimizer = (
        {agent: member(settings, trees[agent], slice(settings.count(agent))) for agent in AGENTS}
        for trees in pairs
    )
    return variables, optimizer


def step(
    settings: Settings, pair_step: PairStep, state: "State", keys: Key[Array, "3"]
) -> tuple["State", Logs]:
    """Draw a linked pair and let it play. Only its two agents' rows are read and written."""
    links = settings.linked_pairs
    pair: Any = links[0]
    if len(links) > 1:
        drawn = jax.random.randint(jax.random.fold_in(keys[0], _PAIR_STREAM), (), 0, len(links))
        pair = jnp.array(links)[drawn]
    # A partitioned listener learns in a second game, with the speaker of its own number.
    pairs = [pair, (pair[1], pair[1])] if settings.pairing == "partitioned" else [pair]
    before, *at_home = _copied_out(settings, state, pairs)
    after, logs = pair_step(before, keys)
    learned = {agent: _own(after, agent) for agent in AGENTS}
    if at_home:
        # Half of each step's result is dropped, and the compiler then drops the work for it too.
        own_keys = jax.random.split(jax.random.fold_in(keys[0], _OWN_SPEAKER_STREAM), 3)
        learned["listener"] = _own(pair_step(at_home[0], own_keys)[0], "listener")
    for agent in settings.learners:
        number, new = pair[AGENTS.index(agent)], learned[agent]
        for condition in _conditions(settings, agent, number, state.epoch, keys[0]):
            new = optax.tree.where(condition, new, _own(before, agent))
        state = with_member(settings, state, agent, number, new)
    return state._replace(step=after.step), logs


def dealt_means(
    settings: Settings,
    sums: Callable[[Variables, Rows], Logs],
    variables: Variables,
    games: int,
    fewest: int,
) -> Logs:
    """Means over the linked pairs and the games, where `sums` gives one pair's on some games.

    A large split is cut into equal parts, and each pair plays one of them, so that many pairs cost
    little more than one. Every game is played equally often. A part has at least `fewest` games,
    and row numbers from `games` on only fill up the last.
    """
    links = settings.linked_pairs
    # A decision to stop must rest on what every pair makes of every game.
    decides = settings.patience or settings.stop_accuracy is not None
    most = 1 if decides else max(1, games // max(fewest, _FEWEST_DEALT))
    parts = max(count for count in range(1, min(most, len(links)) + 1) if len(links) % count == 0)
    rows = jnp.arange(-(-games // parts) * parts).reshape(parts, -1)
    if settings.is_one_pair:
        return {name: each / games for name, each in sums(variables, rows[0]).items()}
    by_pair = jax.lax.map(
        lambda dealt: sums(pair_of(settings, variables, dealt[0]), rows[dealt[1] % parts]),
        (jnp.array(links), jnp.arange(len(links))),
    )
    return {name: each.sum() / (games * len(links) // parts) for name, each in by_pair.items()}


def _conditions(
    settings: Settings, agent: str, number: Any, epoch: Array, key: PRNGKeyArray
) -> list[Bool[Array, ""]]:
    """What must be true for a member to keep what it has learned in a step."""
    conditions = []
    if (chances := getattr(settings, f"{agent}_update_chance")) is not None:
        chance = jnp.broadcast_to(jnp.asarray(chances), settings.count(agent))[number]
        draws = jax.random.uniform(jax.random.fold_in(key, _CHANCE_STREAM), (len(AGENTS),))
        conditions.append(draws[AGENTS.index(agent)] < chance)
    if agent == "speaker" and settings.generation_epochs and settings.listener_head_start:
        conditions.append(epoch % settings.generation_epochs >= settings.listener_head_start)
    return conditions


def _copied_out(settings: Settings, state: "State", pairs: Any) -> list["State"]:
    """A state for each of these pairs on its own."""

    def rows(numbers: Any) -> list[tuple[ByAgent, ...]]:
        trees = (state.variables, state.optimizer)
        return [tuple(pair_of(settings, each, pair) for each in trees) for pair in numbers]

    if settings.is_one_pair:
        return [state]
    # XLA would fuse plain look-ups into the update, and then copy every member's arrays so as not
    # to overwrite what it still reads, which triples the time of a step of ten pairs. It cannot
    # fuse across this loop, whose single trip it cannot foresee.
    pairs, first = jnp.array(pairs), pairs[0][0]
    blank = optax.tree.zeros_like(rows(pairs))
    taken = jax.lax.fori_loop(first, first + 1, lambda n, _: rows(pairs + n - first), blank)
    return [state._replace(variables=own, optimizer=optimizer) for own, optimizer in taken]


def _own(state: "State", agent: str) -> tuple[Any, Any]:
    return state.variables[agent], state.optimizer[agent]
