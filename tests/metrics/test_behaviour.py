"""Input forms, warnings, sampling and the metrics that have answers worked out by hand."""

import doctest
import importlib
import pkgutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cityblock

from jaxcomm import metrics
from jaxcomm.errors import InputError
from jaxcomm.metrics import named

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.array(list(product(range(4), repeat=3)))
COMPOSITIONAL = GRID + np.array([1, 5, 9])
HOLISTIC = np.random.default_rng(0).permutation(COMPOSITIONAL)
PAIRED = [metrics.nmi, metrics.topsim, metrics.posdis, metrics.bosdis, metrics.consistency]


def noisy(games):
    random = np.random.default_rng(0)
    meanings = random.integers(0, 6, (games, 5))
    return meanings, np.where(random.random(meanings.shape) < 0.7, meanings + 1, 7)


def test_docstring_examples():
    modules = pkgutil.iter_modules(metrics.__path__, "jaxcomm.metrics.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) and not any(r.failed for r in results)


@pytest.mark.parametrize("metric", PAIRED)
def test_a_run_axis_gives_each_runs_value(metric):
    each = [metric(GRID, COMPOSITIONAL), metric(GRID, HOLISTIC)]
    stacked = np.stack([COMPOSITIONAL, HOLISTIC])
    assert metric(np.stack([GRID, GRID]), stacked).tolist() == each
    assert metric(GRID, stacked).tolist() == each
    ragged = metric([GRID[:40].tolist(), GRID], [HOLISTIC[:40].tolist(), HOLISTIC])
    assert ragged.tolist() == [metric(GRID[:40], HOLISTIC[:40]), each[1]]


@pytest.mark.parametrize("metric", PAIRED)
def test_labels_words_and_data_frames_are_as_good_as_numbers(metric):
    named = pd.DataFrame(np.array(["red", "green", "blue", "grey"])[GRID])
    words = ["".join(chr(ord("a") + symbol) for symbol in message) for message in HOLISTIC]
    for messages in (words, np.array(words), pd.Series(list(HOLISTIC)), HOLISTIC.astype(float)):
        assert metric(named, messages) == pytest.approx(metric(GRID, HOLISTIC))


def test_an_undefined_value_is_nan_and_the_warning_names_run_and_reason():
    messages = np.stack([COMPOSITIONAL, np.ones_like(GRID)])
    with pytest.warns(metrics.MetricWarning, match="run 1: posdis .* no position varies") as caught:
        assert metrics.posdis(GRID, messages) == pytest.approx([1, np.nan], nan_ok=True)
    assert caught[0].filename == __file__


def test_level_one_concepts_have_no_hausdorff_topsim():
    concepts = [[0, -1], [1, -1], [-1, 0], [-1, 1]]
    with pytest.warns(metrics.MetricWarning, match="all meanings are the same distance apart"):
        assert np.isnan(metrics.topsim(concepts, ["a", "bb", "ab", "c"], distance="hausdorff"))


@pytest.mark.parametrize(
    ("meanings", "messages", "options", "cause"),
    [
        (GRID[:5], HOLISTIC, {}, "5 meanings but 64 messages"),
        ([GRID] * 3, [HOLISTIC] * 2, {}, "3 runs of meanings but 2"),
        (GRID[None], HOLISTIC, {}, "no run axis"),
        (GRID, np.eye(13)[HOLISTIC], {}, "argmax"),
        ([1, 2], [[1.5], [1]], {}, "not 1.5"),
        ([1, 2], [[1, np.nan], [1, 2]], {}, "not nan"),
        ([1, 2], [[1], [[2]]], {}, "nested unevenly"),
        ([[1, 2], [1]], ["a", "b"], {}, "number of attributes"),
        ([1, np.nan], ["a", "b"], {}, "write -1"),
        (["x", "y"], ["a", "b"], {"distance": "euclidean"}, "not labels"),
        (GRID, HOLISTIC, {"distance": "manhattan"}, "choose from hamming"),
    ],
)
def test_bad_input_is_named(meanings, messages, options, cause):
    with pytest.raises(InputError, match=cause):
        metrics.topsim(meanings, messages, **options)


def test_a_sample_says_so_follows_its_seed_and_is_close():
    language = noisy(3_000)
    with pytest.warns(metrics.MetricWarning, match="sample of .* of 4,498,500 pairs"):
        first, again, other = (metrics.topsim(*language, exact_rows=9, seed=s) for s in (0, 0, 1))
    assert first == again != other
    assert first == pytest.approx(metrics.topsim(*language), abs=0.003)


def test_repeated_rows_do_not_count_against_exactness():
    meanings, messages = np.tile(GRID, (1_000, 1)), np.tile(COMPOSITIONAL, (1_000, 1))
    assert metrics.topsim(meanings, messages, exact_rows=64) == pytest.approx(1)


@pytest.mark.parametrize(
    ("limit", "distance"),
    [("topography.MAX_TALLY_CELLS", "euclidean"), ("distances.MAX_TABULATED_MEANINGS", cityblock)],
)
def test_costly_distances_are_sampled_unless_that_is_forbidden(limit, distance, monkeypatch):
    meanings, messages = noisy(200)
    exact = metrics.topsim(meanings, messages, distance=distance)
    monkeypatch.setattr(f"jaxcomm.metrics.{limit}", 10)
    monkeypatch.setattr("jaxcomm.metrics.topography.SAMPLED_PAIRS", 12_000)
    with pytest.warns(metrics.MetricWarning, match="sample"):
        assert metrics.topsim(meanings, messages, distance=distance) == pytest.approx(exact, 0.1)
    assert metrics.topsim(meanings, messages, distance=distance, exact_rows=None) == exact


def test_long_messages_and_wide_meanings_are_sampled_sooner(monkeypatch):
    monkeypatch.setattr("jaxcomm.metrics.topography.SAMPLED_PAIRS", 12_000)
    monkeypatch.setattr("jaxcomm.metrics.topography.EXACT_SECONDS", 0.002)
    meanings, messages = noisy(300)
    exact = metrics.topsim(meanings, messages)
    wide, long = np.tile(meanings, 200), np.tile(messages, 20)
    for language in ((wide, messages), (meanings, long)):
        with pytest.warns(metrics.MetricWarning, match="sample"):
            metrics.topsim(*language)
    assert metrics.topsim(wide, messages, exact_rows=60_000) == pytest.approx(exact)


def test_measure_reports_each_step_and_how_far_the_long_ones_are():
    steps = {}
    meanings, messages = noisy(1_100)
    result = metrics.measure(
        {"meanings": meanings, "messages": np.stack([messages] * 2)},
        permutations=4,
        progress=lambda step, share: steps.setdefault(step, []).append(share),
    )
    assert {step.removeprefix("run 1: ") for step in steps if "run 1" in step} <= set(result.values)
    for name in ("topsim", "topsim_chance", "tre"):
        shares = steps[f"run 1: {name}"]
        assert shares == sorted(shares) and shares[0] == 0 and 0.7 < shares[-1] <= 1


def test_measure_gives_each_functions_value_and_says_what_it_leaves_out(monkeypatch):
    meanings, messages = noisy(150)
    messages = np.where(np.arange(5) <= meanings[:, :1], messages, 0)
    games = {"meanings": meanings, "messages": messages}
    values = metrics.measure(games).values
    for name in ("ami", "context_independence", "symbol_context_independence", "best_match", "tre"):
        assert values[name] == getattr(metrics, name)(meanings, messages)
    assert values["harris_words"] == metrics.harris_words(messages)
    assert values["harris_boundaries"] == metrics.harris_boundaries(messages)
    assert values["harris_topsim"] == metrics.harris_topsim(meanings, messages)
    assert values["harris_random_topsim"] == metrics.harris_topsim(
        *games.values(), random_cuts=True
    )
    assert values["abbreviation_p_value"] == metrics.abbreviation(messages).p_value
    summarised = set(metrics.summarise({"train": games}).metric)
    assert set(values) - summarised == {"tre", "harris_topsim", "harris_random_topsim"}

    monkeypatch.setattr("jaxcomm.metrics.named.MAX_TRE_SIZE", 10)
    monkeypatch.setattr("jaxcomm.metrics.named.MAX_WORD_TOPSIM_ROWS", 10)
    limited = metrics.measure(games)
    assert np.isnan(limited.values["tre"])
    assert "tre, harris_topsim and harris_random_topsim are not computed" in " ".join(limited.notes)
    assert named.evaluate("tre", games, distance=None) == values["tre"]


def test_the_baseline_tells_structure_from_mere_consistency():
    meanings = np.tile(GRID[::4], (20, 1))
    messages = np.stack([np.tile(code[::4], (20, 1)) for code in (COMPOSITIONAL, HOLISTIC)])
    baseline = metrics.topsim_baseline(meanings, messages, permutations=39)
    assert baseline.p_value[0] == 1 / 40
    assert baseline.p_value[1] > 0.05
    mantel = metrics.topsim_baseline(meanings, messages[1], permutations=39, shuffle="games")
    assert mantel.p_value == 1 / 40
    assert abs(mantel.mean) < 0.01 < baseline.mean[1]


def test_breakdowns():
    meanings = [[0, -1], [1, -1], [0, 0], [0, 0], [0, 1], [0, 1]]
    messages = ["a", "b", "aa", "ab", "aa", "ab"]
    levels = metrics.by_level(meanings, messages)
    assert levels[["level", "games", "length", "nmi"]].values.tolist() == [
        [1, 2, 1, 1],
        [2, 4, 2, 0],
    ]
    contexts = metrics.by_context(meanings, [[list(m) for m in messages]] * 2, list("xyxyxy"))
    assert contexts[["run", "context", "games"]].values.tolist() == [
        [run, context, 3] for run in (0, 1) for context in "xy"
    ]
    with pytest.warns(metrics.MetricWarning, match="nmi at context 1 is undefined"):
        metrics.by_context(meanings, messages, [0, 0, 0, 0, 0, 1])


@pytest.mark.parametrize("part_size", [1, 3])
def test_concatenation_in_the_phrase_book(part_size):
    book = {
        (0, -1): "a",
        (1, -1): "",
        (-1, 0): "xy",
        (-1, 1): "z",
        (0, 0): "xya",
        (0, 1): "zz",
        (1, 0): "xy",
        (2, 0): "bxy",
    }
    language = np.repeat(list(book), part_size, axis=1), list(book.values())
    table = metrics.phrase_book(*language, part_size=part_size).dropna()
    assert table["concatenated"].tolist() == [True, False]
    assert metrics.concatenation_share(*language, part_size=part_size) == 0.5


NAN = [np.nan] * 3
CONCATENATIONS = {
    "concat_game": np.array([[0, 0, 3, 4, -1]]),
    "concat_loss": np.array([[[1, 2, 4], [1, 7, 4], [2, 1, 3], NAN, NAN]]),
    "concat_log_prob": -np.array([[[1, 3, 4], [1, 6, 5], [2, 9, 3], NAN, NAN]]),
}


@pytest.mark.parametrize(("parts", "prefix"), [("re-encoded", ""), ("corpus", "corpus_")])
def test_concatenability_averages_games_and_counts_skipped_cases(parts, prefix):
    stored = {prefix + name: array for name, array in CONCATENATIONS.items()}
    assert metrics.concatenability_listener(stored, parts) == [((-1 - 3) / 2 + 1) / 2]
    assert metrics.concatenability_speaker(stored, parts) == [((-2 - 4) / 2 - 1) / 2]
    assert metrics.order_sensitivity(stored, parts) == [((2 + 3) / 2 + 2) / 2]
    assert metrics.order_sensitivity(stored, parts, agent="speaker") == [(1 + 6) / 2]
    assert metrics.concatenability_skipped(stored, parts) == [1]


def test_concatenability_needs_its_arrays():
    with pytest.raises(InputError, match="corpus_concat_game"):
        metrics.concatenability_listener(CONCATENATIONS, "corpus")


def test_summarise_has_what_applies_and_never_warns(monkeypatch):
    def split(meanings, messages, loss):
        losses = np.full((1, len(messages)), loss)
        return {"meanings": meanings[None], "messages": messages[None], "loss": losses}

    monkeypatch.setattr("jaxcomm.metrics.summary.SUMMARY_EXACT_ROWS", 100)
    meanings, messages = noisy(2_100)
    half_new = np.array([messages[0], [9] * 5])
    table = metrics.summarise(
        {
            "train": split(meanings, messages, 0.25) | CONCATENATIONS,
            "test": split(meanings[:2], half_new, np.nan),
        },
        eos=0,
        distance="hausdorff",
    )
    assert list(table) == ["run", "split", "metric", "value"]
    train, test = (
        table[table["split"] == name].set_index("metric")["value"] for name in ("train", "test")
    )
    assert train["nmi"] == metrics.nmi(meanings, messages)
    shown = ["loss", "length", "topsim_sampled", "concatenability_listener"]
    assert train[shown].tolist() == [0.25, 5, 1, -0.5]
    assert test[["reuse", "novelty", "topsim_sampled"]].tolist() == [0.5, 0.5, 0]
    assert test[["loss", "topsim"]].isna().all()
    assert "reuse" not in train and "concatenability_listener" not in test


def test_a_hidden_entity_is_one_part():
    meanings = np.array(
        [[0, 1, -1, -1], [-1, -1, 1, 0], [-1, -1, 1, 1], [0, 1, 1, 0], [0, 1, 1, 1]]
    )
    messages = np.array([[4, 0], [6, 0], [6, 0], [6, 4], [5, 0]])
    games = {"meanings": meanings, "messages": messages, "part_size": np.full(len(meanings), 2)}
    values = metrics.summarise({"train": games}).set_index("metric").value
    assert values["concatenation_share"] == 0.5
    said = np.log2(3) - 2 / 3  # three meanings, two of which share a message
    assert values.filter(like="nmi_level").to_dict() == pytest.approx(
        {"nmi_level_1": 2 * said / (said + np.log2(3)), "nmi_level_2": 1}
    )
    assert metrics.by_level(meanings, messages, part_size=2).level.tolist() == [1, 2]
    bare = {"meanings": meanings, "messages": messages}
    assert metrics.measure(bare, part_size=2).values["concatenation_share"] == 0.5
