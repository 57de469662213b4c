"""Values that other programs give on small languages, or that can be worked out by hand."""

from itertools import product

import numpy as np
import pytest

from jaxcomm import metrics
from jaxcomm.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.array(list(product(range(3), repeat=2)))
HOLISTIC = [[1, 4], [2, 5], [2, 6], [3, 5], [1, 6], [2, 4], [3, 6], [3, 4], [1, 5]]
# Four runs: own symbols for each attribute, shared symbols, holistic, and the first attribute only.
LANGUAGES = np.stack([GRID + np.array([1, 4]), GRID + 1, HOLISTIC, GRID * [1, 0] + [1, 4]])
SAMPLE = [0, 0, 0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1, 2, 0]
JOINS = [first + second for first, second in product(["12", "34", "56"], repeat=2)]
TRIPLES = [
    list(map(int, text)) for text in ["011", "012", "013", "011", "411", "213", "412", "314", "115"]
]


def to(digits, value):
    return pytest.approx(value, abs=0.5 * 10**-digits)


def test_ami_as_scikit_learn_gives_it():
    twice = np.tile(GRID, (2, 1)), np.tile(LANGUAGES, (1, 2, 1))
    assert metrics.ami(*twice) == to(6, [1, 1, 1, 0.471102])
    assert metrics.ami(GRID, LANGUAGES) == to(6, [1, 1, 1, 0])
    assert metrics.ami(*SAMPLE, eos=None) == to(6, 0.266489)
    assert metrics.nmi(*SAMPLE, eos=None) == to(6, 0.516238)


def test_context_independence_as_mu_and_korbak_give_it():
    assert metrics.context_independence(GRID, LANGUAGES) == to(6, [1, 1, 1, 0.333333])
    assert metrics.context_independence(*SAMPLE, eos=None) == to(6, 0.576389)
    by_symbol = metrics.symbol_context_independence(GRID, LANGUAGES)
    assert by_symbol[:3] == to(6, [0.25, 0.222222, 0.083333])
    # In the last language a first attribute's own symbol ties with the constant one, and wins.
    assert by_symbol[3] == pytest.approx((1 / 2 * 1 / 2 + 1 / 2 * 1 / 6) / 2)


@pytest.mark.parametrize(
    ("share", "values"),
    [
        ("good", [1, 0.667, 0.444, 0.667]),
        ("ambiguous", [0, 0.333, 0.556, 0.333]),
        ("unmatched", [0, 0.5, 0, 0.333]),
        ("paraphrase", [0, 0, 0, 0]),
    ],
)
def test_best_match_as_carmeli_gives_it(share, values):
    assert metrics.best_match(GRID, LANGUAGES, share=share) == to(3, values)


def test_a_second_symbol_for_one_value_is_a_paraphrase():
    assert metrics.best_match([0, 0, 0, 1], list("aabc"), share="paraphrase") == 1 / 4


def test_tre_is_the_minimum_that_andreas_descent_approaches():
    exact = metrics.tre(GRID, LANGUAGES)
    assert exact == to(6, [0, 0, 1.777778, 0])
    # His program's steps have a fixed size, so it ends a little above the minimum.
    excess = np.array([0.094, 0.094, 1.813, 0.047]) - exact
    assert excess.min() > 0 and excess.max() < 0.1


@pytest.mark.parametrize("threshold", [0, 0.5, 1, 1.2924])
def test_harris_finds_the_words_that_were_joined(threshold):
    assert metrics.harris_boundaries(JOINS, threshold=threshold) == 2
    assert metrics.harris_boundaries(JOINS, threshold=threshold, count_end=False) == 1
    assert metrics.harris_words(JOINS, threshold=threshold) == 3
    words = metrics.harris_segments(JOINS, threshold=threshold).words
    assert words.tolist() == [(tuple(text[:2]), tuple(text[2:])) for text in JOINS]


@pytest.mark.parametrize("threshold", [1.2925, 1.5])
def test_harris_finds_nothing_above_the_rise_of_1_292481_bits(threshold):
    assert metrics.harris_boundaries(JOINS, threshold=threshold) == 0
    assert metrics.harris_words(JOINS, threshold=threshold) == 9


@pytest.mark.parametrize(
    ("threshold", "cut", "boundaries", "words"),
    [(0.5, [1, 2, 3, 4, 5, 7], 0.6667, 8), (1, [1, 2, 3, 4], 0.4444, 9)],
)
def test_harris_as_ueda_and_emlangkit_give_it(threshold, cut, boundaries, words):
    options = {"threshold": threshold, "eos": None}
    assert metrics.harris_boundaries(TRIPLES, **options) == to(4, boundaries)
    assert metrics.harris_words(TRIPLES, **options) == words
    found = metrics.harris_segments(TRIPLES, **options).set_index("message").words.to_dict()
    for number, message in enumerate(map(tuple, TRIPLES), 1):
        assert found[message] == ((message[:2], message[2:]) if number in cut else (message,))


def test_true_words_give_a_higher_topsim_than_symbols_or_random_cuts():
    words, grid = ["ab", "cdef", "ghi", "jklmn"], list(product(range(4), repeat=2))
    messages = [words[first] + words[second] for first, second in grid]
    assert metrics.harris_topsim(grid, messages) == pytest.approx(1)
    assert metrics.topsim(grid, messages) < 0.9
    assert metrics.harris_topsim(grid, messages, random_cuts=True) < 0.5


@pytest.mark.parametrize(
    ("lengths", "symbols", "p_value"),
    [([1, 2, 2, 3], 23, 1 / 12), ([2, 1, 3, 3], 29, 1 / 3), ([3, 2, 2, 1], 37, 1)],
)
def test_abbreviation_keeps_its_ties(lengths, symbols, p_value):
    distinct = [letter * length for letter, length in zip("abcd", lengths, strict=True)]
    result = metrics.abbreviation(np.repeat(distinct, [8, 4, 2, 1]))
    assert (result.token_length, result.type_length) == (symbols / 15, np.mean(lengths))
    assert result.p_value == p_value
    assert symbols != 37 or result.p_value_longer == 1 / 12


def test_speaker_consistency_as_lowe_gives_it():
    assert metrics.speaker_consistency(*SAMPLE, eos=None) == to(6, 0.519860)


def test_causal_influence_is_a_mutual_information():
    """Lowe's program adds the log of the number of messages: it gives 0.968543 and 0.693147."""
    even, hearing, deaf = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.3, 0.7]] * 2
    assert metrics.causal_influence(even, hearing) == to(6, 0.275396)
    assert metrics.causal_influence(even, deaf) == to(12, 0)
    assert metrics.causal_influence([1, 0], hearing) == 0
    runs = metrics.causal_influence([[even] * 2] * 2, [[hearing, deaf], [np.eye(2)] * 2])
    assert runs == to(6, [0.275396 / 2, np.log(2)])


@pytest.mark.parametrize(
    ("said", "done", "cause"),
    [
        ([2, -1], np.eye(2), "message_chances must be probabilities"),
        ([0.5, 0.5], 2 * np.eye(2), "action_chances must be probabilities"),
        ([0.5, 0.5], np.eye(3), r"shape \(2,\) and action_chances \(3, 3\)"),
        ([0.5, 0.5], [[1], [0, 1]], "rectangular"),
    ],
)
def test_causal_influence_refuses_what_is_not_a_table_of_chances(said, done, cause):
    with pytest.raises(InputError, match=cause):
        metrics.causal_influence(said, done)


def test_bosdis_as_egg_gives_it():
    meanings = list(product(range(3), range(2)))
    messages = [[0, 1, 1], [0, 2, 0], [3, 0, 1], [3, 2, 2], [1, 0, 3], [0, 0, 2]]
    assert metrics.bosdis(meanings, messages, eos=None, ignore=0) == to(6, 0.442096)
    assert metrics.bosdis(meanings, messages, eos=None) != to(2, 0.442096)
