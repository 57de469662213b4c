"""What was said in one split, as plain arrays."""

from collections.abc import Iterator, Mapping

import numpy as np


class Transcript(Mapping[str, np.ndarray]):
    """The arrays of `messages/<split>.npz`, run axis first, by key or by attribute.

    Every transcript has `messages[run, game, position]`, `meanings[run, game, attribute]`, and
    `loss`, `accuracy` and `length`, each `[run, game]`. A game may add arrays of its own.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.__dict__.update(arrays)

    def __getattr__(self, name: str) -> np.ndarray:
        raise AttributeError(f"the transcript has no {name!r}; it has {', '.join(self)}")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.__dict__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in self.items())
        return f"Transcript({shapes})"
