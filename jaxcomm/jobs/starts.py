"""`start_from`: runs that begin with trained agents in place of fresh ones."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcomm.errors import require, require_count
from jaxcomm.settings import AGENTS, Settings
from jaxcomm.store.folder import RunFolder
from jaxcomm.trained.agents import Agents
from jaxcomm.trained.loading import load_runs
from jaxcomm.trained.plans import read_plans
from jaxcomm.training.epochs import RunState
from jaxcomm.training.population import member
from jaxcomm.training.wiring import Variables, require_fitting


class Start(NamedTuple):
    """What one run begins with."""

    variables: Variables
    """Of those agents that do not start afresh."""
    data_seeds: frozenset[int] = frozenset()
    """The seeds of the games that they were trained on, where those are known."""


def starts_of(start_from: Any, runs: int) -> list[Start]:
    """Each run's start, from what the user gave."""
    if start_from is None:
        return [Start({})] * runs
    sources = start_from if isinstance(start_from, Mapping) else dict.fromkeys(AGENTS, start_from)
    require(sources.keys() <= {*AGENTS}, "the keys of start_from must be speaker and listener")
    # One folder usually gives both agents, and its checkpoint is then loaded once.
    loaded = {id(source): source for source in sources.values()}
    loaded = {identity: _for_each_run(source, runs) for identity, source in loaded.items()}
    by_agent = {agent: loaded[id(source)] for agent, source in sources.items()}
    return [
        Start(
            {agent: each[run][0][agent] for agent, each in by_agent.items()},
            frozenset(seed for each in by_agent.values() if (seed := each[run][1]) is not None),
        )
        for run in range(runs)
    ]


def data_seed_of(seed: int, given: int | None, start: Start) -> int:
    """The seed of a run's games: the given one, that of its trained agents, or its own.

    Another seed's test would hold games that trained agents have seen.
    """
    if given is not None:
        require_count("data_seed", given, least=0)
        return int(given)
    require(
        len(start.data_seeds) <= 1,
        "the agents of start_from were trained on different games: choose some with data_seed",
    )
    return next(iter(start.data_seeds), seed)


def digests(starts: Sequence[Start]) -> list[dict[str, str]]:
    """What a folder records of each run's start."""
    distinct = {id(own): own for start in starts for own in start.variables.values()}
    known = {identity: _digest(own) for identity, own in distinct.items()}
    return [{agent: known[id(own)] for agent, own in each.variables.items()} for each in starts]


def started_from(state: RunState, start: Start, settings: Settings) -> RunState:
    """A fresh state with the given agents' variables. Their optimisers stay fresh.

    A population starts from a population of its own size, or else all its members from one agent.
    """
    variables = dict(state.training.variables)
    for agent, given in start.variables.items():
        fresh = variables[agent]
        # Anything but the parameters may be left out, and then starts afresh.
        given = {name: given.get(name, collection) for name, collection in fresh.items()}
        needed = fresh
        if _axes(given["params"]) < _axes(fresh["params"]):
            needed = jax.eval_shape(lambda rows: member(settings, rows, 0), fresh)
        require_fitting({agent: given}, {agent: needed}, "this job's settings")
        arrays = dict(jax.tree.leaves_with_path(given))
        variables[agent] = jax.tree.map_with_path(
            lambda path, like, arrays=arrays: np.full(like.shape, arrays[path], like.dtype), fresh
        )
    best = state.best and state.best._replace(variables=variables)
    return state._replace(training=state.training._replace(variables=variables), best=best)


def _for_each_run(source: Any, runs: int) -> list[tuple[Variables, int | None]]:
    """A source's variables for either agent, and the seed of the games that it was trained on."""
    if isinstance(source, Agents):
        return [(source.variables, source.data_seed)] * runs
    if isinstance(source, Mapping):
        own = dict(source) if "params" in source else {"params": source}
        return [(dict.fromkeys(AGENTS, own), None)] * runs
    require(
        isinstance(source, RunFolder | str | Path),
        "start_from takes run.agents(i), a run folder, or a dictionary with one for each agent",
    )
    folder = source if isinstance(source, RunFolder) else RunFolder(Path(source))
    stored = list(zip(read_plans(folder.config), load_runs(folder), strict=False))
    require(
        len(stored) >= runs,
        f"each run starts from its namesake in {folder.path}, which has only {len(stored)} runs",
    )
    return [(run.kept_variables(plan.settings), plan.data_seed) for plan, run in stored[:runs]]


def _axes(tree: Any) -> int:
    return max((len(each.shape) for each in jax.tree.leaves(tree)), default=0)


def _digest(variables: dict[str, Any]) -> str:
    return hashlib.sha256(
        b"".join(np.asarray(a).tobytes() for a in jax.tree.leaves(variables))
    ).hexdigest()
