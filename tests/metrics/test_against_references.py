"""Each metric against the obvious SciPy or scikit-learn computation, on awkward input."""

from collections import Counter
from itertools import combinations, product, takewhile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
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


@on_languages
def test_lexicon(language, eos):
    meanings, messages = language
    said = cut(messages, eos)
    table = metrics.lexicon(meanings, messages, eos=eos)
    assert list(zip(table["attribute"], table["value"], strict=True)) == sorted(
        {pair for meaning in meanings for pair in enumerate(meaning) if pair[1] != -1}
    )
    for attribute, value, symbol, score in table.itertuples(index=False):
        has = [meaning[attribute] == value for meaning in meanings]
        present = {s: [s in message for message in said] for s in sorted(set().union(*said))}
        scores = {
            s: round(normalized_mutual_info_score(has, there), 11)
            for s, there in present.items()
            if not all(has + there)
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
    monkeypatch.setattr("jaxcomm.metrics.topography._TILE", 16)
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
