import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from jaxcomm.errors import InputError
from jaxcomm.games.discrimination.game import target_first
from jaxcomm.games.discrimination.world import DiscriminationWorld, parts

SMALL = {"train_games": 200, "validation_games": 50, "test_games": 50, "ood_games": 50}
HELD_OUT = {(0, 1), (0, 2), (0, 3), (0, 4), (1, 2)}


def lengths(games):
    return (games["objects"][:, :, 0] >= 0).sum(axis=1)


def needed(games):
    return [tuple(np.flatnonzero(row).tolist()) for row in games["necessary"]]


def targets(games):
    return games["objects"][np.arange(len(games["target"])), games["target"]]


def smallest_distinguishing_sets(target, distractors):
    for size in range(1, len(target) + 1):
        found = [
            features
            for features in itertools.combinations(range(len(target)), size)
            if all(any(other[f] != target[f] for f in features) for other in distractors)
        ]
        if found:
            return found
    return []


def assert_well_formed(games):
    rows = zip(games["objects"].tolist(), lengths(games), games["target"], strict=True)
    for (objects, length, place), features in zip(rows, needed(games), strict=True):
        assert np.all(np.equal(objects[length:], -1))
        assert np.min(objects[:length]) >= 0
        distractors = objects[:place] + objects[place + 1 : length]
        assert smallest_distinguishing_sets(objects[place], distractors) == [features]
    expected = np.where(games["necessary"], targets(games), -1)
    np.testing.assert_array_equal(games["meanings"], expected)


def assert_follows(draws, chances):
    counts = Counter(draws)
    assert set(counts) == set(chances)
    expected = np.array(list(chances.values())) / sum(chances.values()) * len(draws)
    assert chisquare([counts[outcome] for outcome in chances], expected).pvalue > 1e-5


def exact_chances():
    """P(chain length, necessary features), from every chain and every target in it."""
    chances = Counter()
    for length, share in {2: 1 / 8, 3: 1 / 8, 4: 1 / 4, 5: 1 / 2}.items():
        weights = Counter()
        for changes in itertools.permutations(range(5), length - 1):
            sets = [tuple(sorted(changes[max(at - 1, 0) : at + 1])) for at in range(length)]
            allowed = [features for features in sets if features not in HELD_OUT]
            three_hits = (1 - len(allowed) / length) ** 3
            for features in allowed:
                weights[features] += (1 - three_hits) / len(allowed)
        chances.update({(length, f): share * w / weights.total() for f, w in weights.items()})
    return chances


@pytest.fixture(scope="module")
def many():
    return DiscriminationWorld(train_games=200_000, ood_games=3_000, novel_test=False).generate(0)


@pytest.mark.parametrize(
    "settings",
    [{}, {"features": 4, "values": 2, "complexity": "complex"}, {"features": 7, "values": 128}],
    ids=str,
)
def test_games_are_chains_whose_necessary_features_match_a_search(settings):
    world = DiscriminationWorld(**SMALL, **settings)
    data = world.generate(0)
    assert [len(games["target"]) for games in data.values()] == [200, 50, 50, 50, 50]
    for games in data.values():
        assert games["objects"].dtype == games["meanings"].dtype == np.int8
        assert games["objects"].max() < world.values
        assert_well_formed(games)
        for objects, length in zip(games["objects"], lengths(games), strict=True):
            distances = (objects[:length, None] != objects[:length]).sum(axis=2)
            order = distances[distances.max(axis=1).argmax()].argsort()
            along_chain = abs(np.subtract.outer(range(length), range(length)))
            np.testing.assert_array_equal(distances[order][:, order], along_chain)


def test_lengths_and_necessary_features_follow_the_exact_distribution(many):
    games = many["train"]
    assert_follows(list(zip(lengths(games).tolist(), needed(games), strict=True)), exact_chances())
    assert np.mean(games["necessary"].sum(axis=1) == 1) == pytest.approx(0.70, abs=0.01)


def test_a_change_goes_from_any_value_to_any_other(many):
    pairs = many["train"]["objects"][lengths(many["train"]) == 2]
    changed = pairs[:, 0] != pairs[:, 1]
    draws = list(zip(pairs[:, 0][changed].tolist(), pairs[:, 1][changed].tolist(), strict=True))
    assert_follows(draws, dict.fromkeys(itertools.permutations(range(8), 2), 1))


@pytest.mark.parametrize(
    ("complexity", "sizes", "chain_lengths"),
    [
        ("mixed", {1, 2}, {2: 1, 3: 1, 4: 2, 5: 4}),
        ("simple", {1}, {2: 1, 3: 1, 4: 2, 5: 4}),
        ("complex", {2}, {3: 1, 4: 1, 5: 2}),
    ],
)
def test_controls_change_training_only_and_no_held_out_pair_is_seen(
    complexity, sizes, chain_lengths, many
):
    data = DiscriminationWorld(complexity=complexity, novel_test=False).generate(0)
    for split in ("train", "validation"):
        assert set(map(len, needed(data[split]))) == sizes
        assert not set(needed(data[split])) & HELD_OUT
        assert_follows(lengths(data[split]).tolist(), chain_lengths)
    np.testing.assert_equal(data["test"], many["test"])
    assert set(map(len, needed(data["test"]))) == {1, 2}


def test_out_of_distribution_games_need_the_held_out_pairs(many):
    assert set(needed(many["ood_easy"])) == {(1, 2)}
    assert_follows(needed(many["ood_hard"]), dict.fromkeys(HELD_OUT - {(1, 2)}, 1))
    for split in ("ood_easy", "ood_hard"):
        assert_follows(lengths(many[split]).tolist(), {3: 1, 4: 1, 5: 2})


def test_neither_agents_order_gives_the_chain_away(many):
    games = many["ood_hard"]
    full = lengths(games) == 5
    for objects, orders in [
        (games["objects"], itertools.permutations([0, 1, 1, 2, 3])),
        (
            np.asarray(target_first(games["objects"], games["target"])),
            ((0, *rest) for rest in itertools.permutations([1, 1, 2, 3])),
        ),
    ]:
        distances = (objects != targets(games)[:, None]).sum(axis=2)[full]
        assert_follows(list(map(tuple, distances.tolist())), dict.fromkeys(orders, 1))


def test_the_inferring_speaker_sees_the_target_first_and_padding_last():
    objects = np.array([[[1, 2], [3, 2], [3, 4], [-1, -1], [-1, -1]]])
    view = target_first(objects, np.array([2]))
    assert view.tolist() == [[[3, 4], [1, 2], [3, 2], [-1, -1], [-1, -1]]]


def test_parts_keep_the_target_and_one_neighbour():
    games = DiscriminationWorld(**SMALL).generate(0)["train"]
    index, first, second = parts(games)
    assert index.tolist() == [i for i, features in enumerate(needed(games)) if len(features) == 2]
    joined = [a + b for a, b in zip(needed(first), needed(second), strict=True)]
    assert joined == [needed(games)[i] for i in index]
    for part in (first, second):
        assert_well_formed(part)
        assert set(lengths(part)) == {2}
        np.testing.assert_array_equal(targets(part), targets(games)[index])
        same = part["objects"][:, :2, None] == games["objects"][index, None]
        assert same.all(axis=3).any(axis=2).all()


def test_simple_games_have_no_parts():
    index, first, _ = parts(DiscriminationWorld(**SMALL, complexity="simple").generate(0)["train"])
    assert index.shape == (0,)
    assert first["objects"].shape == (0, 5, 5)


def test_another_seed_gives_other_games():
    first, second = (DiscriminationWorld(**SMALL).generate(seed)["test"] for seed in (0, 1))
    assert not np.array_equal(first["objects"], second["objects"])


@pytest.mark.parametrize(
    "settings",
    [
        {"features": 3},
        {"features": 10**9},
        {"values": 1},
        {"values": 10**9},
        {"train_games": 0},
        {"ood_games": -1},
        {"complexity": "hard"},
    ],
    ids=str,
)
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        DiscriminationWorld(**settings)


def identities(games):
    return [
        (tuple(objects[target]), frozenset(map(tuple, objects)))
        for objects, target in zip(games["objects"].tolist(), games["target"], strict=True)
    ]


def test_no_test_game_of_a_small_world_is_trained_on():
    small = {"features": 4, "values": 3, "train_games": 1000, "validation_games": 200}
    before, now = (DiscriminationWorld(**small, novel_test=on).generate(0) for on in (False, True))
    seen = {*identities(now["train"]), *identities(now["validation"])}
    assert len(seen & {*identities(before["test"])}) > 20
    assert not seen & {*identities(now["test"])}
    np.testing.assert_equal(now["train"], before["train"])
    assert np.array_equal(lengths(now["test"]), lengths(before["test"]))
    with pytest.raises(InputError, match="no new ones for the test"):
        DiscriminationWorld(features=4, values=2).generate(0)
