"""Checks on objects that a user types in."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxcomm.errors import InputError, require


def checked_objects(
    name: str, objects: object, sizes: Sequence[int]
) -> Int[np.ndarray, "object attribute"]:
    """A list of objects as an array, if each has a possible value for every attribute."""
    expected = f"{name} must have {len(sizes)} whole numbers to an object, from 0 and below {sizes}"
    try:
        array = np.asarray(objects)
    except ValueError:
        raise InputError(expected) from None
    require(array.size and array.dtype.kind in "iu" and array.shape[1:] == (len(sizes),), expected)
    require(np.all((array >= 0) & (array < sizes)), expected)
    return array


def checked_flags(name: str, chosen: Sequence[int], count: int) -> np.ndarray:
    """A mask of `count` places from a list of their numbers."""
    require(
        all(
            type(place) is not bool and place in range(count) for place in np.ravel(chosen).tolist()
        ),
        f"{name} must list numbers from 0 to {count - 1}, not {chosen!r}",
    )
    return np.isin(np.arange(count), chosen)
