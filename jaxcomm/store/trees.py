"""Nested dictionaries of arrays, such as a run's agents, in .npz files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcomm.store.folder import read_arrays
from jaxcomm.store.writing import write_arrays


def write_tree(file: Path, tree: Mapping[str, Any]) -> None:
    """Write nested dictionaries of arrays as an .npz file, whose names are their paths."""
    write_arrays(file, {path: np.asarray(a) for path, a in flatten_dict(tree, sep="/").items()})


def read_tree(file: Path) -> dict[str, Any]:
    return unflatten_dict(read_arrays(file), sep="/")
