import numpy as np
import pytest
from scipy.stats import chisquare

from jaxcomm.errors import InputError
from jaxcomm.games.features import read_features

VALUES = np.array([[1, 2], [0, 0], [1, 0], [0, 2], [1, 2], [0, 1], [1, 1], [1, 2]])
WORDS = np.column_stack(
    [np.array(["blue", "red"])[VALUES[:, 0]], np.array(["ball", "cone", "cube"])[VALUES[:, 1]]]
)
FEATURES = np.arange(24.0).reshape(8, 3)


def read(folder, **arrays):
    arrays = {"features": FEATURES, "attributes": WORDS} | arrays
    np.savez(folder / "items.npz", **{key: a for key, a in arrays.items() if a is not None})
    return read_features(folder / "items.npz")


@pytest.mark.parametrize(
    ("attributes", "labels"),
    [
        (WORDS, (("blue", "red"), ("ball", "cone", "cube"))),
        (5 * VALUES - 1, ((-1, 4), (-1, 4, 9))),
        (VALUES.astype(float), ((0, 1), (0, 1, 2))),
    ],
    ids=["strings", "integers", "floats"],
)
def test_an_object_is_shown_as_an_item_with_its_labels(tmp_path, attributes, labels):
    table = read(tmp_path, attributes=attributes)
    assert (table.labels, table.sizes) == (labels, (2, 3))
    np.testing.assert_array_equal(table.features, FEATURES.astype(np.float32), strict=True)
    rng = np.random.default_rng(0)
    objects = rng.integers((2, 3), size=(50, 4, 2)).astype(np.int8)
    np.testing.assert_array_equal(VALUES[table.draw_items(objects, rng)], objects)


def test_a_combinations_items_are_equally_likely(tmp_path):
    drawn = read(tmp_path).draw_items(np.tile([1, 2], (3_000, 1)), np.random.default_rng(0))
    items, counts = np.unique(drawn, return_counts=True)
    assert items.tolist() == [0, 4, 7]
    assert chisquare(counts).pvalue > 1e-5


@pytest.mark.parametrize("objects", [[[2, 0]], [[0, -1]], [[0, 0, 0]]], ids=str)
def test_objects_outside_the_table_are_refused(tmp_path, objects):
    with pytest.raises(InputError, match=r"below \(2, 3\)"):
        read(tmp_path).draw_items(np.array(objects), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"features": np.where(FEATURES == 7, np.nan, FEATURES)}, "NaN or infinity in item 2"),
        ({"features": np.where(FEATURES == 9, -np.inf, 0).astype(np.float16)}, "in item 3"),
        ({"features": FEATURES * 1e300}, "infinity in item 0"),
        ({"features": FEATURES.astype(str)}, "real numbers"),
        ({"features": FEATURES[:7]}, "7 items, but attributes has 8"),
        ({"features": FEATURES[:, 0]}, r"features must be a table .* \[8\]"),
        ({"features": FEATURES[:6], "attributes": WORDS[:6]}, r"\('red', 'cone'\) \(1 missing"),
        ({"attributes": np.tile(np.arange(8)[:, None], 40)}, "no item has the attribute comb"),
        ({"attributes": None, "labels": WORDS}, "no array named attributes.*labels"),
        ({"attributes": WORDS.astype(object)}, "'attributes' is pickled"),
        ({"attributes": np.where(VALUES == 0, np.nan, VALUES)}, "item 1 .* has nan"),
        ({"attributes": VALUES * [1, 0]}, "attribute 1 .* only the label 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=rf"items\.npz: .*{cause}"):
        read(tmp_path, **arrays)


def test_other_kinds_of_file_are_refused(tmp_path):
    np.save(tmp_path / "items.npy", FEATURES)
    for name, cause in (("items.npy", "savez, features.* and attributes"), ("absent", "no such")):
        with pytest.raises(InputError, match=cause):
            read_features(tmp_path / name)
