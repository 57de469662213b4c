"""What a game's data must look like."""

import re
from typing import Any

import numpy as np

from jaxcomm.errors import require


def require_sound_data(data: Any) -> None:
    """Refuse what `Game.generate` returned, unless it can be trained on and stored."""
    require(
        isinstance(data, dict) and {"train", "validation", "test"} <= data.keys(),
        "generate must return a dictionary with the splits train, validation and test",
    )
    for split, games in data.items():
        require(re.fullmatch(r"[\w-]+", str(split)), f"split {split!r} cannot be a file's name")
        require(
            isinstance(games, dict) and "meanings" in games,
            f"split {split} must be a dictionary of arrays, with one named meanings",
        )
        for name, array in games.items():
            require(
                isinstance(array, np.ndarray) and array.ndim and array.dtype.kind in "biuf",
                f"{name} in split {split} must be a NumPy array of numbers, game axis first",
            )
            require(
                array.dtype.kind != "f" or np.isfinite(array).all(),
                f"{name} in split {split} has NaN or infinity",
            )
        counts = {name: len(array) for name, array in games.items()}
        require(
            len(set(counts.values())) == 1,
            f"the arrays of split {split} differ in length: {counts}",
        )
        require(counts["meanings"], f"split {split} has no games")
        require(
            games["meanings"].ndim == 2 and games["meanings"].dtype.kind in "iu",
            f"meanings in split {split} must be whole numbers, [game, attribute]",
        )
    layouts = {
        split: {name: array.shape[1:] for name, array in games.items()}
        for split, games in data.items()
    }
    for split, layout in layouts.items():
        require(
            layout == layouts["train"],
            f"split {split} has arrays {layout}, but train has {layouts['train']}",
        )
