"""Perceptual objects: a user's feature vectors, each labelled with its attributes' values."""

import itertools
import math
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
from jaxtyping import Float, Int

from jaxcomm.archives import array_names, opened_archive, read_array
from jaxcomm.errors import InputError, require
from jaxcomm.games.sampling import compact_dtype


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Items in the order of their file, and which of them show each attribute combination."""

    features: Float[np.ndarray, "item dimension"]
    """The items' vectors, in float32."""
    labels: tuple[tuple[int | str, ...], ...]
    """Each attribute's labels, sorted: value v of attribute a stands for `labels[a][v]`."""
    grouped_items: Int[np.ndarray, " item"]
    """Item numbers, sorted by combination."""
    group_bounds: Int[np.ndarray, " combination+1"]
    """Where each combination's items start in `grouped_items`, and where the last ones end."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of values of each attribute."""
        return tuple(map(len, self.labels))

    def draw_items(
        self, objects: Int[np.ndarray, "*shape attribute"], rng: np.random.Generator
    ) -> Int[np.ndarray, " *shape"]:
        """For each object a row of `features`, drawn uniformly from the items that show it."""
        require(
            objects.shape[-1:] == (len(self.sizes),)
            and np.all((objects >= 0) & (objects < self.sizes)),
            f"an object needs a value for each attribute, from 0 and below {self.sizes}",
        )
        group = np.ravel_multi_index(tuple(np.moveaxis(objects, -1, 0)), self.sizes)
        places = rng.integers(self.group_bounds[group], self.group_bounds[1:][group])
        return self.grouped_items[places]

    def divided(self, share: float, rng: np.random.Generator) -> tuple["FeatureTable", ...]:
        """A table of familiar items, and one with a random share of each combination's items."""
        counts = np.diff(self.group_bounds)
        require(
            counts.min() > 1,
            "some objects have only one item, so none can be held out for the test: add items, "
            "or set held_out_items to 0 to test on the items of training",
        )
        group = np.repeat(np.arange(len(counts)), counts)
        shuffled = self.grouped_items[np.lexsort((rng.random(len(group)), group))]
        held_out = np.clip(np.round(share * counts).astype(int), 1, counts - 1)
        is_novel = np.arange(len(group)) - self.group_bounds[group] < held_out[group]
        return tuple(
            replace(self, grouped_items=shuffled[kept], group_bounds=np.append(0, sizes.cumsum()))
            for kept, sizes in ((~is_novel, counts - held_out), (is_novel, held_out))
        )


def read_features(path: str | Path) -> FeatureTable:
    """Read an .npz file of `features[item, dimension]` and `attributes[item, attribute]`."""
    try:
        require(Path(path).is_file(), "there is no such file")
        require(
            is_zipfile(path),
            "it is cut short, or is no .npz file: save two arrays with numpy.savez, "
            "features[item, dimension] and attributes[item, attribute]",
        )
        with opened_archive(Path(path)) as archive:
            return _table(_array(archive, "features"), _array(archive, "attributes"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _array(archive: ZipFile, key: str) -> np.ndarray:
    names = array_names(archive)
    require(key in names, f"it has no array named {key}, only {names}")
    array = read_array(archive, key)
    require(
        array.ndim == 2 and array.size,
        f"{key} must be a table with a row for each item, not of shape {list(array.shape)}",
    )
    return array


def _table(features: np.ndarray, attributes: np.ndarray) -> FeatureTable:
    require(
        len(features) == len(attributes),
        f"features has {len(features)} items, but attributes has {len(attributes)}",
    )
    require(features.dtype.kind in "biuf", f"features must be real numbers, not {features.dtype}")
    # The extremes of each row need no second copy of a large array.
    extremes = np.stack([features.min(axis=1), features.max(axis=1)]).astype(float)
    finite = (abs(extremes) <= np.finfo(np.float32).max).all(axis=0)
    require(finite.all(), f"features has NaN or infinity in item {finite.argmin()} (from 0)")
    labels, values = zip(*itertools.starmap(_numbered, enumerate(attributes.T)), strict=True)
    sizes = tuple(map(len, labels))
    combinations, counts = np.unique(np.column_stack(values), axis=0, return_counts=True)
    if missing := math.prod(sizes) - len(combinations):
        shown = set(map(tuple, combinations.tolist()))
        first = next(c for c in itertools.product(*map(range, sizes)) if c not in shown)
        named = tuple(names[value] for names, value in zip(labels, first, strict=True))
        raise InputError(
            f"no item has the attribute combination {named} ({missing} missing in all)"
        )
    order = np.ravel_multi_index(values, sizes).argsort(kind="stable")
    return FeatureTable(
        features.astype(np.float32, copy=False),
        labels,
        order.astype(compact_dtype(len(order))),
        np.concatenate([[0], counts.cumsum()]),
    )


def _numbered(
    attribute: int, column: np.ndarray
) -> tuple[tuple[int | str, ...], Int[np.ndarray, " item"]]:
    """One attribute's sorted labels, and each item's place among them."""
    if column.dtype.kind == "f":
        whole = np.isfinite(column) & (column == column.round())
        require(
            whole.all(),
            f"attributes must be whole numbers or strings, but item {whole.argmin()} (from 0) "
            f"has {column[whole.argmin()]}",
        )
        column = column.astype(int)
    labels, values = np.unique(column, return_inverse=True)
    require(len(labels) > 1, f"attribute {attribute} (from 0) has only the label {labels[0]}")
    return tuple(labels.tolist()), values
