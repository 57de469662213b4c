"""`jaxcomm.load`. JAX is imported only when agents are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcomm.errors import require
from jaxcomm.store.folder import RunFolder, game_settings
from jaxcomm.store.transcript import Transcript, stack_runs

if TYPE_CHECKING:
    from jaxcomm.games.protocol import Game
    from jaxcomm.trained.agents import Agents
    from jaxcomm.training.runs import RunSoFar


@dataclass(frozen=True)
class Run(RunFolder):
    """A run folder's tables and transcripts, and the agents of each of its runs."""

    given_game: "Game | None" = field(default=None, repr=False)
    import_game: bool = field(default=False, repr=False)
    given_components: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def game(self) -> "Game":
        from jaxcomm.games.description import rebuild

        return self.given_game or rebuild(self.config["game"], self.import_game)

    def agents(self, run: int = 0, *, epoch: int | None = None) -> "Agents":
        """A run's speaker and listener.

        Args:
            run: The run's number, from 0.
            epoch: One of `kept_epochs`. By default the last or, with `patience`, the best.
        """
        from jaxcomm.trained.loading import at_epoch

        count = len(self._loaded)
        require(
            isinstance(run, Integral) and run in range(count),
            f"run must be from 0 to {count - 1}, not {run!r}",
        )
        agents, so_far = self._loaded[run]
        return agents if epoch is None else at_epoch(self, run, agents, so_far, epoch)

    def evaluate(
        self, split: str = "test", *, game: "Game | None" = None, **changes: Any
    ) -> Transcript:
        """Let every run's agents play a split again, under other conditions.

        Args:
            split: The split to play. Each run plays the games of its own data seed.
            game: A variant of the folder's game, such as one with more distractors.
            **changes: Settings for this evaluation, such as `noise=0.2` or another `channel`.
        """
        from jaxcomm.trained.agents import evaluate_all

        return Transcript(
            stack_runs(evaluate_all([a for a, _ in self._loaded], split, game, changes))
        )

    @cached_property
    def _loaded(self) -> "list[tuple[Agents, RunSoFar]]":
        from jaxcomm.trained.components import rebuild_components
        from jaxcomm.trained.loading import load_agents

        game, given = self.game, self.given_components
        return load_agents(
            self, game, rebuild_components(self.path, self.config, given, self.import_game)
        )


def load(
    folder: str | Path,
    *,
    game: "Game | None" = None,
    speaker: Any = None,
    listener: Any = None,
    channel: Any = None,
    import_game: bool = False,
) -> Run:
    """Open a run folder. Tables and transcripts need nothing else, on any machine.

    The agents also need any code of your own that they were trained with. No code is imported
    unless you ask for it.

    Args:
        folder: A folder that `train` has written.
        game: The game, if it is your own or its file has moved.
        speaker: The speaker's module, if it is your own.
        listener: The listener's module, if it is your own.
        channel: The channel, if it is your own.
        import_game: Get all of those by running the files that the folder names.
    """
    path = Path(folder).absolute()
    stored = RunFolder(path).config["game"]
    if game is not None:
        from jaxcomm.games.description import as_stored, require_game

        require_game(game)
        game = as_stored(game, path, game_settings(stored))
    given = {"speaker": speaker, "listener": listener, "channel": channel}
    return Run(path, game, import_game, {name: v for name, v in given.items() if v is not None})
