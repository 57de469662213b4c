"""A folder's agents, after checking that they and their games are the ones that it reports on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxcomm.errors import require
from jaxcomm.games.description import data_digest
from jaxcomm.games.protocol import Game
from jaxcomm.settings import AGENTS
from jaxcomm.store.checkpoints import Checkpoints
from jaxcomm.store.folder import RunFolder, epoch_file
from jaxcomm.store.trees import read_tree
from jaxcomm.trained.members import Members
from jaxcomm.trained.plans import read_plans
from jaxcomm.training import serialising
from jaxcomm.training.programs import Programs
from jaxcomm.training.runs import Plan, RunSoFar


def load_runs(folder: RunFolder) -> list[RunSoFar]:
    """Each run as the newest checkpoint has it, unless the folder's tables are of later epochs."""
    tree = Checkpoints(folder.path).load()
    require(tree, f"{folder.path} has no checkpoint, and so no agents")
    runs = serialising.from_tree(tree or {})
    reported = folder.runs.epoch.tolist() if (folder.path / "runs.csv").exists() else []
    for index, epoch in enumerate(reported):
        saved = runs[index].epoch if index < len(runs) else 0
        require(
            saved >= epoch,
            f"{folder.path} reports epoch {epoch}, but its newest whole checkpoint is of epoch "
            f"{saved}: run the same training command again to train the rest once more",
        )
    return runs


def load_members(
    folder: RunFolder, game: Game, components: Mapping[str, Any]
) -> list[tuple[Members, RunSoFar]]:
    """Each run's kept agents, and the run."""
    config = folder.config
    plans, runs = read_plans(config, components), load_runs(folder)
    _require_same_data(folder, game, plans[0].data_seed, config["data_digest"])
    programs = Programs(game, plans[0].settings)
    return [(members_of(programs, plan, run), run) for plan, run in zip(plans, runs, strict=False)]


def members_of(programs: Programs, plan: Plan, run: RunSoFar, latest: bool = False) -> Members:
    """A run's agents: the kept ones, which early stopping may have chosen, or the latest."""
    variables = run.state.training.variables if latest else run.kept_variables(plan.settings)
    return Members(programs, plan, variables, run.epoch)


def at_epoch(folder: RunFolder, index: int, agents: Members, run: RunSoFar, epoch: int) -> Members:
    """The same run's agents as they were after an epoch."""
    known = {run.kept_epoch(agents.settings): agents.variables}
    known[run.epoch] = run.state.training.variables
    kept = [e for e in folder.kept_epochs if epoch_file(folder.path, "agents", e, index).exists()]
    require(
        epoch in known or epoch in kept,
        f"run {index} has no agents of epoch {epoch!r}, only of {sorted({*known, *kept})}: "
        "keep_every keeps more",
    )
    if epoch not in known:
        stored = read_tree(epoch_file(folder.path, "agents", epoch, index))
        known[epoch] = {agent: {"params": {}} | stored.get(agent, {}) for agent in AGENTS}
    return replace(agents, variables=known[epoch], epoch=epoch)


def _require_same_data(folder: RunFolder, game: Game, seed: int, stored: str) -> None:
    if any(isinstance(each, Path) and not each.exists() for each in vars(game).values()):
        return  # hand-written input may need no file, and `games` will say that it is missing
    require(
        data_digest(game, game.generate(seed)) == stored,
        f"{folder.path} was trained on other data than its game now gives: "
        "a file that the game reads has changed, or its generate method has",
    )
