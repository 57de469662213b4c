import numpy as np
import pytest
from report.folders import transcript, write_run

FREQUENCIES, LENGTHS = np.array([2, 8, 1, 4]), np.array([2, 1, 3, 2])


def zipf_folder(path, meanings, **more):
    """Only the most frequent of the four meanings is understood."""
    games = transcript(np.zeros((len(meanings), 1), int), [1])
    length = LENGTHS[meanings]
    own = {"meanings": meanings[:, None], "length": length, "accuracy": 1.0 * (meanings == 1)}
    own["messages"] = (np.arange(4) < length[:, None]) * (meanings[:, None] + 1)
    games |= {name: array[None] for name, array in (own | more).items()}
    return write_run(path, [1], splits={"train": games})


@pytest.mark.parametrize("stored", [True, False])
def test_length_is_set_against_stored_or_counted_frequencies(build, tmp_path, stored):
    if stored:
        report = build(zipf_folder(tmp_path / "run", np.arange(4), frequency=FREQUENCIES / 15))
    else:
        report = build(zipf_folder(tmp_path / "run", np.repeat(np.arange(4), 20 * FREQUENCIES)))
    (curve,) = report.figures["frequency"].axes[0].lines
    np.testing.assert_array_equal(curve.get_xydata(), [[1, 1], [2, 2], [3, 2], [4, 3]])
    means = report.tables["frequency"].tidy.set_index("metric")["mean"]
    assert dict(means) == pytest.approx(
        {
            "frequency_length_spearman": -np.sqrt(0.9),
            "length_per_meaning": 2,
            "length_per_game": 23 / 15,
            "accuracy_per_meaning": 1 / 4,
            "accuracy_per_game": 8 / 15,
        }
    )
    # Of the 24 orders of the lengths, two give so short a mean.
    assert report.tables["frequency-test"].tidy.median_p.item() == pytest.approx(1 / 12)
    assert "abbreviation" in report.tables
    # An input that is stored once has no NMI with any symbol.
    assert ("lexicon-1-run" in report.tables) is not stored


def test_counts_that_differ_only_by_chance_get_no_section(build, tmp_path):
    meanings = np.random.default_rng(0).integers(4, size=300)
    assert len(set(np.bincount(meanings))) > 1
    assert "frequency" not in build(zipf_folder(tmp_path / "run", meanings)).tables


def test_equal_stored_frequencies_get_no_section(build, tmp_path):
    folder = zipf_folder(tmp_path / "run", np.arange(4), frequency=np.full(4, 0.25))
    assert "frequency" not in build(folder).tables
