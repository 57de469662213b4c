"""All the agents of one run, from which any speaker and any listener can be put together."""

from dataclasses import dataclass

import numpy as np

from jaxcomm.games.sampling import Arrays
from jaxcomm.metrics.agreement import synchronisation
from jaxcomm.settings import Settings
from jaxcomm.settings.population import Pair
from jaxcomm.trained.agents import Agents
from jaxcomm.training.batched import BatchedAgents
from jaxcomm.training.population import pair_of
from jaxcomm.training.programs import Programs
from jaxcomm.training.runs import Plan
from jaxcomm.training.wiring import Variables

SCORES = ("loss", "accuracy")
"""The arrays of a transcript that depend on who listens."""


@dataclass(frozen=True, eq=False)
class Members:
    """A run's speakers and listeners at one epoch. Often there is just one of each."""

    programs: Programs
    plan: Plan
    variables: Variables
    epoch: int

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    def pair(self, speaker: int | None = None, listener: int | None = None) -> Agents:
        """Two of them, as `Settings.chosen_pair` chooses them."""
        own = pair_of(self.settings, self.variables, self.settings.chosen_pair(speaker, listener))
        settings = self.settings.for_one_pair()
        batched = BatchedAgents(self.programs, settings, own, self.plan.seed, self.epoch)
        return Agents(batched, self.plan.data_seed)

    @property
    def speakers(self) -> list[Agents]:
        """Each speaker, with its partner: the listener that `pair` chooses for it."""
        return [self.pair(number) for number in range(self.settings.count("speaker"))]

    def scores(self, games: Arrays, pairs: list[Pair]) -> dict[Pair, Arrays]:
        """Each pair's loss and accuracy in each game."""
        played = ((pair, self.pair(*pair).batched.play(games)) for pair in pairs)
        return {pair: {name: arrays[name] for name in SCORES} for pair, arrays in played}

    def with_all_listeners(
        self, speaker: int, transcript: Arrays, scores: dict[Pair, Arrays]
    ) -> Arrays:
        """A speaker's transcript, with each game's scores as means over its linked listeners."""
        own = [scores[pair] for pair in self.settings.linked_pairs if pair[0] == speaker]
        return transcript | {name: np.mean([each[name] for each in own], axis=0) for name in SCORES}

    def transcripts(self, games: Arrays) -> list[Arrays]:
        """Each speaker's transcript of these games."""
        spoken = [agents.batched.transcribe(games) for agents in self.speakers]
        if len(self.settings.linked_pairs) == len(spoken):
            return spoken
        scores = self.scores(games, self.settings.linked_pairs)
        return [self.with_all_listeners(n, each, scores) for n, each in enumerate(spoken)]

    def synchronisation(self, messages: list[np.ndarray]) -> float:
        """The synchronisation of the speakers, given the messages of each for the same games."""
        return synchronisation(messages, eos=0, count_eos=self.pair(0).batched.has_eos)
