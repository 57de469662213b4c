"""Each metric against the obvious SciPy or scikit-learn computation, on awkward input."""

from collections import Counter
from itertools import combinations, pairwise, permutations, product, takewhile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.spatial import distance as spatial
from sklearn.metrics import (
    adjusted_mutual_info_score,
    homogeneity_completeness_v_measure,
    mutual_info_score,
    normalized_mutual_info_score,
)

from jaxcomm import metrics

pytestmark = [
    pytest.mark.filterwarnings("ignore::jaxcomm.metrics.MetricWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
ends = st.sampled_from([0, None, 2])


@st.composite
def languages(draw):
    """Ragged messages, with few enough values that rows repeat, stay constant or are empty."""
    meaning = st.tuples(*[st.integers(-1, 1)] * draw(st.integers(1, 3)))
    rows = draw(st.lists(st.tuples(meaning, st.lists(st.integers(0, 3), max_size=4)), max_size=10))
    rows += draw(st.lists(st.sampled_from(rows), max_size=4)) if rows else []
    return [meaning for meaning, _ in rows], [message for _, message in rows]


def on_languages(test):
    for language in [([], []), ([(0, 1)] * 3, [[1]] * 3), ([(0, 1), (1, 1), (1, 0)], [[], [], []])]:
        test = example(language=language, eos=0)(test)
    return quick(given(language=languages(), eos=ends)(test))


def cut(messages, eos):
    return [tuple(takewhile(lambda symbol: symbol != eos, message)) for message in messages]


def labels(items):
    return [str(item) for item in items]


def nats(items):
    return stats.entropy(list(Counter(items).values()))


def close(value):
    return pytest.approx(value, abs=1e-9, nan_ok=True)


def levenshtein(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def spearman(xs, ys):
    return stats.spearmanr(xs, ys).statistic if min(len(set(xs)), len(set(ys))) > 1 else np.nan


def one_hot(objects, values=2):
    return np.eye(values)[np.array(objects)].reshape(len(objects), -1)


def hausdorff(one, other):
    """Between all the objects of two concepts."""
    a, b = (one_hot(list(product(*[(0, 1) if v < 0 else (v,) for v in c]))) for c in (one, other))
    return max(spatial.directed_hausdorff(a, b)[0], spatial.directed_hausdorff(b, a)[0])


def cosine(one, other):
    return round(spatial.cosine(one, other), 9) if any(one) and any(other) else np.nan


@on_languages
def test_information(language, eos):
    meanings, messages = language
    meant, said = labels(meanings), labels(cut(messages, eos))
    many_meanings, many_messages = len(set(meant)) > 1, len(set(said)) > 1
    homogeneity, completeness, _ = homogeneity_completeness_v_measure(meant, said)
    assert metrics.entropy(messages, eos=eos) == close(nats(said) / np.log(2) if said else np.nan)
    assert metrics.nmi(meanings, messages, eos=eos) == close(
        normalized_mutual_info_score(meant, said) if many_meanings or many_messages else np.nan
    )
    assert metrics.ami(meanings, messages, eos=eos) == close(
        adjusted_mutual_info_score(meant, said) if many_meanings or many_messages else np.nan
    )
    assert metrics.effectiveness(meanings, messages, eos=eos) == close(
        homogeneity if many_meanings else np.nan
    )
    assert metrics.consistency(meanings, messages, eos=eos) == close(
        completeness if many_messages else np.nan
    )


@pytest.mark.parametrize(
    ("distance", "reference", "normalise"),
    [
        ("hamming", spatial.hamming, False),
        ("hamming", spatial.hamming, True),
        ("hausdorff", hausdorff, False),
        ("euclidean", spatial.euclidean, False),
        ("cosine", cosine, True),
        (spatial.cityblock, spatial.cityblock, False),
    ],
)
@on_languages
def test_topsim(distance, reference, normalise, language, eos):
    meanings, messages = language
    apart = [reference(*pair) for pair in combinations(meanings, 2)]
    edits = [
        levenshtein(a, b) / ((len(a + b) / 2 or 1) if normalise else 1)
        for a, b in combinations(cut(messages, eos), 2)
    ]
    found = metrics.topsim(meanings, messages, distance=distance, normalise=normalise, eos=eos)
    assert found == close(spearman(apart, edits))


@pytest.mark.parametrize("skew", [1.2, 2, 4])
def test_ami_of_large_and_uneven_groups(skew):
    random = np.random.default_rng(0)
    meanings = random.zipf(skew, 3_000) % 200
    messages = np.where(random.random(3_000) < 0.5, meanings, random.zipf(skew, 3_000) % 300)
    assert metrics.ami(meanings, messages, eos=None) == close(
        adjusted_mutual_info_score(meanings, messages)
    )


def mean_gap(meanings, features):
    attributes = list(zip(*meanings, strict=True))
    gaps = []
    for feature in features:
        if len(set(feature)) > 1 and len(attributes) > 1:
            *_, second, first = sorted(mutual_info_score(a, feature) for a in attributes)
            gaps.append((first - second) / nats(feature))
    return np.mean(gaps) if gaps else np.nan


@on_languages
def test_disentanglement(language, eos):
    meanings, messages = language
    said = cut(messages, eos)
    positions = [[m[p] if p < len(m) else -1 for m in said] for p in range(4)]
    counts = [[m.count(symbol) for m in said] for symbol in range(4)]
    assert metrics.posdis(meanings, messages, eos=eos) == close(mean_gap(meanings, positions))
    assert metrics.bosdis(meanings, messages, eos=eos) == close(mean_gap(meanings, counts))


def values_of(meaning):
    return [pair for pair in enumerate(meaning) if pair[1] != -1]


def mean_at_best(counts, concepts, merit):
    """Context independence from counts of (concept, word)."""

    def ranked(concept, word):
        count = counts[concept, word]
        given_word = count / sum(n for (_, other), n in counts.items() if other == word)
        given_concept = count / sum(n for (other, _), n in counts.items() if other == concept)
        return merit(count, given_word), given_word * given_concept

    best = [
        max((ranked(*pair) for pair in counts if pair[0] == c), default=(0, 0)) for c in concepts
    ]
    return np.mean([value for _, value in best]) if best else np.nan


@on_languages
def test_context_independence_and_best_match(language, eos):
    meanings, messages = language
    games = list(zip(meanings, cut(messages, eos), strict=True))
    whole = mean_at_best(Counter(games), set(meanings), lambda _, given_word: given_word)
    spoken = any(message for _, message in games)
    assert metrics.context_independence(*language, eos=eos) == close(whole if spoken else np.nan)

    counts = Counter(pair for c, m in games for pair in product(values_of(c), m))
    values = {value for meaning in meanings for value in values_of(meaning)}
    symbols = {symbol for _, message in games for symbol in message}
    by_symbol = matched = np.nan
    if values and symbols:
        by_symbol = mean_at_best(counts, values, lambda count, _: count)
        matchings = permutations([*values, *[None] * (len(symbols) - len(values))], len(symbols))
        good = max(sum(counts[pair] for pair in zip(m, symbols, strict=True)) for m in matchings)
        matched = good / sum(max(len(values_of(c)), len(m)) for c, m in games)
    assert metrics.symbol_context_independence(*language, eos=eos) == close(by_symbol)
    assert metrics.best_match(*language, eos=eos) == close(matched)


def least_error(meanings, said):
    """TRE by the primal linear program, a game at a time."""
    values = sorted({value for meaning in meanings for value in values_of(meaning)})
    if not values:
        return np.nan
    design = np.array([[value in values_of(meaning) for value in values] for meaning in meanings])
    slack = np.eye(len(said))
    errors = [
        optimize.linprog(
            [0] * len(values) + [1] * 2 * len(said),
            A_eq=np.hstack([design, slack, -slack]),
            b_eq=[cell in enumerate(message) for message in said],
            bounds=[(None, None)] * len(values) + [(0, None)] * 2 * len(said),
        ).fun
        for cell in {cell for message in said for cell in enumerate(message)}
    ]
    return sum(errors) / len(said)


@on_languages
def test_tre(language, eos):
    meanings, messages = language
    assert metrics.tre(*language, eos=eos) == close(least_error(meanings, cut(messages, eos)))


@pytest.mark.parametrize("slips", [0.05, 0.3, 0.6])
def test_tre_of_a_partly_compositional_language(slips):
    random = np.random.default_rng(0)
    meanings = random.integers(-1, 3, (120, 3))
    spoken = np.stack([meanings[:, 0] + 2, meanings[:, 1:].max(axis=1) + 2], axis=1)
    messages = np.where(
        random.random(spoken.shape) < slips, random.integers(1, 5, (120, 2)), spoken
    )
    assert metrics.tre(meanings, messages) == close(least_error(meanings, messages.tolist()))


@quick
@given(
    messages=st.lists(st.lists(st.integers(1, 3), max_size=9).map(tuple), min_size=1, max_size=25),
    threshold=st.sampled_from([0, 0.25, 0.5, 1]),
)
def test_harris_segmentation(messages, threshold):
    messages += messages[::3]
    counts = Counter(m[i:j] for m in messages for i, j in combinations(range(len(m) + 1), 2))

    def branching(string):
        chances = [counts[*string, symbol] / counts[string] for symbol in (1, 2, 3)]
        return -sum(chance * np.log2(chance) for chance in chances if chance)

    def boundaries(m):
        spans = ((i, j) for i in range(len(m) - 1) for j in range(i + 2, max(i + 3, len(m))))
        return {
            j for i, j in spans if branching(m[i:j]) - branching(m[i : j - 1]) > threshold + 1e-9
        }

    words = {
        m: tuple(m[i:j] for i, j in pairwise(sorted({0, *boundaries(m), len(m)}))) for m in messages
    }
    table = metrics.harris_segments(messages, threshold=threshold)
    assert dict(zip(table.message, table.words, strict=True)) == words
    assert metrics.harris_words(messages, threshold=threshold) == len(set().union(*words.values()))
    assert metrics.harris_boundaries(messages, threshold=threshold) == close(
        np.mean([len(boundaries(m)) for m in messages])
    )
    meanings = [(len(m), sum(m) % 3) for m in messages]
    edits = [levenshtein(words[a], words[b]) for a, b in combinations(messages, 2)]
    assert metrics.harris_topsim(meanings, messages, threshold=threshold) == close(
        spearman(spatial.pdist(meanings, "hamming"), edits)
    )


def test_shuffles_for_abbreviation_approach_the_share_of_all_orders():
    uses, lengths = np.array([9, 5, 5, 3, 2, 1, 1, 1]), [2, 1, 3, 2, 4, 1, 3, 3]
    messages = [[symbol + 1] * lengths[symbol] for symbol in np.repeat(range(8), uses)]
    totals = np.array(list(permutations(lengths))) @ uses
    result = metrics.abbreviation(messages, permutations=100_000)
    error = 4 * np.sqrt(0.25 / 100_000)
    assert result.p_value == pytest.approx(np.mean(totals <= uses @ lengths), abs=error)
    assert result.p_value_longer == pytest.approx(np.mean(totals >= uses @ lengths), abs=error)


@on_languages
def test_usage(language, eos):
    meanings, messages = language
    said = cut(messages, eos)
    if not said:
        assert np.isnan([metrics.length([]), metrics.reuse([], [[1]])]).all()
        return
    assert metrics.length(messages, eos=eos) == close(np.mean([len(m) for m in said]))
    assert metrics.messages_per_concept(meanings, messages, eos=eos) == close(
        len(set(said)) / len(set(meanings))
    )
    test, seen = set(said[::3]), set(said[1::3] + said[2::3])
    splits = messages[::3], messages[1::3], messages[2::3]
    assert metrics.reuse(*splits, eos=eos) == close(len(test & seen) / len(test))
    assert metrics.novelty(*splits, eos=eos) == close(len(test - seen) / len(test))


@pytest.mark.parametrize("absence", [False, True])
@on_languages
def test_lexicon(absence, language, eos):
    meanings, messages = language
    said = cut(messages, eos)
    table = metrics.lexicon(meanings, messages, eos=eos, absence=absence)
    assert list(zip(table["attribute"], table["value"], strict=True)) == sorted(
        {pair for meaning in meanings for pair in enumerate(meaning) if pair[1] != -1}
    )
    for attribute, value, symbol, score in table.itertuples(index=False):
        has = [meaning[attribute] == value for meaning in meanings]
        present = {s: [s in message for message in said] for s in sorted(set().union(*said))}
        scores = {
            s: round(normalized_mutual_info_score(has, there), 11)
            for s, there in present.items()
            if not all(has + there) and (absence or np.cov(has, there, bias=True)[0, 1] > -1e-9)
        }
        assert score == close(max(scores.values(), default=np.nan))
        assert not scores or symbol == max(scores, key=scores.get)


@on_languages
def test_phrase_book(language, eos):
    meanings, messages = language
    said = cut(messages, eos)
    table = metrics.phrase_book(meanings, messages, eos=eos)
    assert list(table["meaning"]) == sorted(set(meanings))
    for meaning, message, games, share, _ in table.itertuples(index=False):
        uses = Counter(m for c, m in zip(meanings, said, strict=True) if c == meaning)
        assert message == min(uses, key=lambda m: (-uses[m], len(m), m))
        assert (games, share) == (uses.total(), uses[message] / uses.total())


@quick
@given(language=languages(), seed=st.integers(0, 99))
def test_what_follows_eos_row_order_and_symbol_names_change_nothing(language, seed):
    meanings, messages = language
    random = np.random.default_rng(seed)
    names = [0, *random.choice(100_000, 3, replace=False) + 1]
    padded = np.array([[*m, 0, *random.integers(0, 4, 5 - len(m))] for m in messages], int)
    order = random.permutation(len(messages))
    changed = {"meanings": [meanings[i] for i in order], "messages": np.take(names, padded[order])}
    before = metrics.measure({"meanings": meanings, "messages": messages}, eos=0).values
    after = metrics.measure(changed, eos=0).values
    # The phrase book breaks ties by symbol, so renaming may change which message it lists.
    before.pop("concatenation_share", None)
    # So may best match's choice among equal matchings, and the row order changes random cuts.
    for name in ("ambiguous", "paraphrase", "unmatched"):
        before.pop(f"best_match_{name}", None)
    before.pop("harris_random_topsim", None)
    assert {name: after[name] for name in before} == close(before)


def test_kobrock_protocol_is_directed_uncut_and_stops_at_its_number_of_games(monkeypatch):
    monkeypatch.setattr("jaxcomm.metrics.kobrock.GAMES", 30)
    random = np.random.default_rng(0)
    targets, messages = random.integers(0, 3, (40, 3, 4)), random.integers(0, 3, (40, 3))
    pairs = list(combinations(range(30), 2))
    vectors = [one_hot(drawn, 3) for drawn in targets]
    expected = spearman(
        [spatial.directed_hausdorff(vectors[i], vectors[j])[0] for i, j in pairs],
        [levenshtein(messages[i], messages[j]) for i, j in pairs],
    )
    meanings = targets[:, 0, :2]
    transcript = {"targets": targets, "uncut_messages": messages, "meanings": meanings}
    assert metrics.kobrock_topsim(transcript) == close(expected)
    assert metrics.kobrock_nmi(transcript) == close(
        normalized_mutual_info_score(labels(meanings), labels(messages))
    )


@pytest.mark.parametrize("distance", ["hamming", "euclidean"])
def test_topsim_across_tiles(distance, monkeypatch):
    monkeypatch.setattr("jaxcomm.metrics.pairs._TILE", 16)
    random = np.random.default_rng(1)
    meanings = random.integers(0, 3, (60, 3)) + (distance == "euclidean") * random.random((60, 3))
    messages = np.where(random.random((60, 3)) < 0.7, meanings.astype(int) + 1, 4)
    games = random.integers(0, 60, 120)
    edits = [levenshtein(*pair) for pair in combinations(messages[games].tolist(), 2)]
    assert metrics.topsim(meanings[games], messages[games], distance=distance) == close(
        spearman(spatial.pdist(meanings[games], distance), edits)
    )


def test_rows_too_wide_for_one_integer_stay_distinct():
    meanings = np.vstack([np.eye(200, dtype=int)] * 2)
    messages = meanings[:, ::-1] + 1
    assert metrics.entropy(messages) == close(np.log2(200))
    assert metrics.nmi(meanings, messages) == close(1)
