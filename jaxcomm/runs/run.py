"""`jaxcomm.load`. JAX is imported only when agents are asked for."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from jaxcomm.errors import require
from jaxcomm.store.folder import RunFolder, game_settings, require_unchanged

if TYPE_CHECKING:
    from jaxcomm.games.protocol import Game
    from jaxcomm.runs.agents import Agents


@dataclass(frozen=True)
class Run(RunFolder):
    """A run folder's tables and transcripts, and the agents of each of its runs."""

    given_game: "Game | None" = field(default=None, repr=False)
    import_game: bool = field(default=False, repr=False)

    @cached_property
    def game(self) -> "Game":
        from jaxcomm.games import registry

        return self.given_game or registry.rebuild(self.config["game"], self.import_game)

    def agents(self, run: int = 0) -> "Agents":
        """A run's speaker and listener: its last or, with early stopping, its best."""
        count = len(self._agents)
        require(
            isinstance(run, Integral) and run in range(count),
            f"run must be from 0 to {count - 1}, not {run!r}",
        )
        return self._agents[run]

    @cached_property
    def _agents(self) -> "list[Agents]":
        from jaxcomm.runs.agents import load_agents

        return load_agents(self, self.game)


def load(folder: str | Path, *, game: "Game | None" = None, import_game: bool = False) -> Run:
    """Open a run folder. Tables and transcripts need nothing else, on any machine.

    The agents of a user's own game need that game. Pass it as `game`, or set `import_game` to run
    the file that the folder names: no code is imported otherwise.
    """
    run = Run(Path(folder).absolute(), game, import_game)
    stored = run.config["game"]
    if game is not None:
        from jaxcomm.games import registry

        require_unchanged(run.path, game_settings(stored), game_settings(registry.describe(game)))
    return run
