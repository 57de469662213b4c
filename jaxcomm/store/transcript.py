"""What was said in one split, as plain arrays."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np


class Transcript(Mapping[str, np.ndarray]):
    """The arrays of `messages/<split>.npz`, run axis first, by key or by attribute.

    Every transcript has `messages[run, game, position]`, `meanings[run, game, attribute]`, and
    `loss`, `accuracy` and `length`, each `[run, game]`. A game may add arrays of its own.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = dict(arrays)

    def __getattr__(self, name: str) -> np.ndarray:
        arrays = vars(self).get("_arrays", {})  # a copy that is being made has none yet
        if name not in arrays:
            raise AttributeError(f"the transcript has no {name!r}; it has {', '.join(arrays)}")
        return arrays[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in self.items())
        return f"Transcript({shapes})"


def stack_runs(runs: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The runs' arrays under a run axis. Shorter ones are padded with −1, or NaN."""

    def stacked(arrays: list[np.ndarray]) -> np.ndarray:
        first = arrays[0]
        if not first.ndim:
            return np.stack(arrays)
        result = np.empty((len(arrays), max(map(len, arrays)), *first.shape[1:]), first.dtype)
        for row, array in zip(result, arrays, strict=True):
            row[: len(array)] = array
            if len(array) < len(row):
                row[len(array) :] = np.nan if first.dtype.kind == "f" else -1
        return result

    return {name: stacked([np.asarray(run[name]) for run in runs]) for name in runs[0]}
