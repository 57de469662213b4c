"""One run's arrays, and what several metrics derive from them. Each is derived on first use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from jaxcomm.metrics.alignment import Alignment
from jaxcomm.metrics.coding import Eos, Meanings, Messages, code_meanings, code_messages
from jaxcomm.metrics.distances import compares_categories
from jaxcomm.metrics.parts import levels_of
from jaxcomm.metrics.run_axis import Data, same_games
from jaxcomm.metrics.segmentation import Segmentation
from jaxcomm.metrics.topography import TopsimResult, TopsimSettings, topsim_of
from jaxcomm.metrics.zipf import frequencies_of


@dataclass(frozen=True, eq=False)
class Language:
    arrays: Mapping[str, Data]
    eos: Eos
    settings: TopsimSettings
    part_size: int

    @cached_property
    def messages(self) -> Messages:
        return code_messages(self.arrays["messages"], self.eos)

    @cached_property
    def meanings(self) -> Meanings:
        same_games("meanings", self.arrays["meanings"], self.messages)
        return code_meanings(self.arrays["meanings"], compares_categories(self.settings.distance))

    @property
    def paired(self) -> tuple[Meanings, Messages]:
        return self.meanings, self.messages

    @cached_property
    def frequency(self) -> Float[np.ndarray, " game"] | None:
        """How often each game occurs, if the transcript says so."""
        return frequencies_of(self.arrays.get("frequency"), self.messages)

    @cached_property
    def levels(self) -> Int[np.ndarray, " game"]:
        return levels_of(self.meanings.codes, 1 if self.meanings.real_valued else self.part_size)

    @cached_property
    def topsim(self) -> TopsimResult:
        return topsim_of(*self.paired, self.settings)

    @cached_property
    def word_topsim(self) -> TopsimResult:
        return topsim_of(self.meanings, self.segmentation.words, self.settings, "harris_topsim")

    @cached_property
    def random_word_topsim(self) -> TopsimResult:
        words = self.segmentation.random_words(self.settings.seed)
        return topsim_of(self.meanings, words, self.settings, "harris_random_topsim")

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(*self.paired)

    @cached_property
    def segmentation(self) -> Segmentation:
        return Segmentation(self.messages)
