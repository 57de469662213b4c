"""`start_from`: runs that begin with trained agents in place of fresh ones."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcomm.errors import require
from jaxcomm.settings import AGENTS, Settings
from jaxcomm.store.folder import RunFolder
from jaxcomm.trained.agents import Agents
from jaxcomm.trained.loading import load_runs
from jaxcomm.trained.plans import read_plans
from jaxcomm.training.epochs import RunState
from jaxcomm.training.population import member
from jaxcomm.training.wiring import Variables, require_fitting


def starting_variables(start_from: Any, runs: int) -> list[Variables]:
    """For each run, the variables of those agents that do not start afresh."""
    if start_from is None:
        return [{}] * runs
    sources = start_from if isinstance(start_from, Mapping) else dict.fromkeys(AGENTS, start_from)
    require(sources.keys() <= {*AGENTS}, "the keys of start_from must be speaker and listener")
    by_agent = {agent: _for_each_run(agent, source, runs) for agent, source in sources.items()}
    return [{agent: each[run] for agent, each in by_agent.items()} for run in range(runs)]


def digests(starts: list[Variables]) -> list[dict[str, str]]:
    """What a folder records of each run's start."""
    distinct = {id(own): own for start in starts for own in start.values()}
    known = {identity: _digest(own) for identity, own in distinct.items()}
    return [{agent: known[id(own)] for agent, own in start.items()} for start in starts]


def started_from(state: RunState, start: Variables, settings: Settings) -> RunState:
    """A fresh state with the given agents' variables. Their optimisers stay fresh.

    A population starts from a population of its own size, or else all its members from one agent.
    """
    variables = dict(state.training.variables)
    for agent, given in start.items():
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


def _for_each_run(agent: str, source: Any, runs: int) -> list[dict[str, Any]]:
    if isinstance(source, Agents):
        return [source.variables[agent]] * runs
    if isinstance(source, Mapping):
        return [dict(source) if "params" in source else {"params": source}] * runs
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
    return [run.kept_variables(plan.settings)[agent] for plan, run in stored[:runs]]


def _axes(tree: Any) -> int:
    return max((len(each.shape) for each in jax.tree.leaves(tree)), default=0)


def _digest(variables: dict[str, Any]) -> str:
    return hashlib.sha256(
        b"".join(np.asarray(a).tobytes() for a in jax.tree.leaves(variables))
    ).hexdigest()
