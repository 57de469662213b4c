"""A user's items: feature vectors or images, which may be labelled with attributes."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
from jaxtyping import Float, Int, Real

from jaxcomm.archives import array_names, opened_archive, read_array
from jaxcomm.errors import InputError, require
from jaxcomm.games.sampling import compact_dtype

Labels = tuple[tuple[int | str, ...], ...]


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Items in the order of their file, and which of them show each attribute combination."""

    features: Float[np.ndarray, "item dimension"]
    """The items' vectors, in float32."""
    labels: Labels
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


@dataclass(frozen=True, eq=False)
class Items:
    """Items in the order of their file. Their labels need not fill a grid."""

    features: Real[np.ndarray, "item *shape"]
    """Vectors, or images as [height, width, channel]."""
    labels: Labels
    """Each attribute's labels, sorted. There are none if the file has no attributes."""
    values: Int[np.ndarray, "item attribute"]
    """The place of each item's labels in `labels`."""


def read_features(path: str | Path) -> FeatureTable:
    """Read an .npz file of `features[item, dimension]` and `attributes[item, attribute]`."""
    with _opened(path) as archive:
        features, attributes = (_array(archive, key, 2, 2) for key in ("features", "attributes"))
        return _table(_items(features, attributes))


def read_items(path: str | Path) -> Items:
    """Read an .npz file of `features[item, ...]`, and `attributes[item, attribute]` if it has any.

    Images may lack their channel axis, and a single attribute may be a plain list of labels.
    """
    with _opened(path) as archive:
        features = _array(archive, "features", 2, 4)
        attributes = np.empty((len(features), 0))
        if "attributes" in array_names(archive):
            attributes = _array(archive, "attributes", 1, 2)
        return _items(
            features[..., None] if features.ndim == 3 else features,
            attributes[:, None] if attributes.ndim == 1 else attributes,
        )


@contextmanager
def _opened(path: str | Path) -> Iterator[ZipFile]:
    """The archive. Any complaint about its contents is given the file's name."""
    try:
        require(Path(path).is_file(), "there is no such file")
        require(
            is_zipfile(path),
            "it is cut short, or is no .npz file: save two arrays with numpy.savez, "
            "features[item, dimension] and attributes[item, attribute]",
        )
        with opened_archive(Path(path)) as archive:
            yield archive
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _array(archive: ZipFile, key: str, fewest_axes: int, most_axes: int) -> np.ndarray:
    names = array_names(archive)
    require(key in names, f"it has no array named {key}, only {names}")
    array = read_array(archive, key)
    images = ", or images as [item, height, width, channel]" if most_axes == 4 else ""
    require(
        fewest_axes <= array.ndim <= most_axes and array.size,
        f"{key} must be a table with a row for each item{images}, not of shape {list(array.shape)}",
    )
    return array


def _items(features: np.ndarray, attributes: np.ndarray) -> Items:
    require(
        len(features) == len(attributes),
        f"features has {len(features)} items, but attributes has {len(attributes)}",
    )
    require(features.dtype.kind in "biuf", f"features must be real numbers, not {features.dtype}")
    # The extremes of each row need no second copy of a large array.
    within = tuple(range(1, features.ndim))
    extremes = np.stack([features.min(axis=within), features.max(axis=within)]).astype(float)
    finite = (abs(extremes) <= np.finfo(np.float32).max).all(axis=0)
    require(finite.all(), f"features has NaN or infinity in item {finite.argmin()} (from 0)")
    numbered = list(itertools.starmap(_numbered, enumerate(attributes.T)))
    values = np.array([each for _, each in numbered], int).reshape(-1, len(features)).T
    return Items(features, tuple(labels for labels, _ in numbered), values)


def _table(items: Items) -> FeatureTable:
    labels, sizes = items.labels, tuple(map(len, items.labels))
    combinations, counts = np.unique(items.values, axis=0, return_counts=True)
    if missing := math.prod(sizes) - len(combinations):
        shown = set(map(tuple, combinations.tolist()))
        first = next(c for c in itertools.product(*map(range, sizes)) if c not in shown)
        named = tuple(names[value] for names, value in zip(labels, first, strict=True))
        raise InputError(
            f"no item has the attribute combination {named} ({missing} missing in all)"
        )
    order = np.ravel_multi_index(tuple(items.values.T), sizes).argsort(kind="stable")
    return FeatureTable(
        items.features.astype(np.float32, copy=False),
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
