import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from jaxcomm.errors import InputError
from jaxcomm.games.concept.world import ConceptWorld

SPLITS = ["to_specific", "to_generic", "random"]
WORLDS = [
    {},
    {"attributes": 2, "values": 2, "game_size": 1},
    {"attributes": 4, "values": (2, 5, 3, 2), "game_size": 4, "games_per_context": 1},
    {"attributes": 2, "values": (128, 2), "games_per_context": 1},
    {"attributes": 2, "values": (3, 200), "games_per_context": 1},
    {"values": (3, 2, 4), "shared_context": True},
    {"granularity": "coarse"},
    {"granularity": "fine"},
]


def agreements(objects, concepts):
    return objects == concepts[:, None]


def levels(games):
    return (games["meanings"] >= 0).sum(axis=1)


def concept_set(games):
    return set(map(tuple, games["meanings"].tolist()))


def listed_pool(sizes, concept, matches):
    objects = itertools.product(*map(range, sizes))
    return [o for o in objects if sum(a == b for a, b in zip(o, concept, strict=True)) == matches]


def repeated(world, concept, context, games):
    return world.draw([concept] * games, [context] * games, np.random.default_rng(0))


def listener_side(games, label):
    objects = games["listener_objects"]
    return objects[games["labels"] == label].reshape(len(objects), -1, objects.shape[-1])


def assert_uniform(draws, outcomes):
    counts = Counter(map(tuple, draws.tolist()))
    assert set(counts) == set(outcomes)
    assert len(counts) == 1 or chisquare(list(counts.values())).pvalue > 1e-5


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("settings", WORLDS, ids=str)
def test_every_game_has_the_right_objects_and_no_test_concept_is_seen(settings, split):
    world = ConceptWorld(split=split, **settings)
    data = world.generate(0)
    assert {name: len(games["context"]) for name, games in data.items()} == world.split_sizes
    assert sum(a.nbytes for games in data.values() for a in games.values()) == world.data_bytes
    for games in data.values():
        level, context = levels(games)[:, None], games["context"][:, None]
        assert np.all((context >= 0) & (context < level))
        assert np.all(games["labels"].sum(axis=1) == world.game_size)
        targets_first = np.arange(2 * world.game_size) < world.game_size
        for agent, is_target in [("speaker", targets_first), ("listener", games["labels"])]:
            objects = games[f"{agent}_objects"]
            assert np.all((objects >= 0) & (objects < world.sizes))
            matches = agreements(objects, games["meanings"]).sum(axis=2)
            np.testing.assert_array_equal(matches, np.where(is_target, level, context))
    seen = concept_set(data["train"]) | concept_set(data["validation"])
    novel = concept_set(data["test"])
    assert not seen & novel
    assert len(seen | novel) == np.prod(np.add(world.sizes, 1)) - 1


@pytest.mark.parametrize(
    ("attributes", "values", "to_specific", "to_generic"),
    [
        (3, 4, (1_080, 64), (2_880, 12)),
        (3, 8, (4_080, 512), (19_200, 24)),
        (3, 16, (15_840, 4_096), (138_240, 48)),
        (4, 4, (9_760, 256), (19_840, 16)),
        (4, 8, (69_440, 4_096), (232_960, 32)),
        (5, 4, (73_800, 1_024), (124_800, 20)),
    ],
)
def test_split_sizes_of_the_papers_worlds(attributes, values, to_specific, to_generic):
    for split, (seen, test) in {"to_specific": to_specific, "to_generic": to_generic}.items():
        sizes = ConceptWorld(attributes, values, split).split_sizes
        assert sizes == {"train": 0.75 * seen, "validation": 0.25 * seen, "test": test}


def test_each_split_holds_out_its_own_concepts():
    specific, generic, random = (ConceptWorld(split=s).generate(0)["test"] for s in SPLITS)
    assert set(levels(specific)) == {3}
    assert set(specific["context"]) == {0, 1, 2}
    assert set(levels(generic)) == {1}
    fixed = Counter(sum(value >= 0 for value in concept) for concept in concept_set(random))
    assert fixed == {1: 3, 2: 10, 3: 13}  # a fifth of 12, 48 and 64, rounded up


def test_each_concept_and_context_has_its_games_in_shuffled_order():
    data = ConceptWorld(split="random", games_per_context=7).generate(0)
    rows = [np.column_stack([g["meanings"], g["context"]]) for g in data.values()]
    assert set(np.unique(np.concatenate(rows), axis=0, return_counts=True)[1]) == {7}
    for games in data.values():
        assert np.count_nonzero(np.diff(levels(games))) > len(games["context"]) / 4


@pytest.mark.parametrize(
    ("concept", "context"),
    [((1, -1, -1), 0), ((-1, 4, 0), 0), ((0, 2, -1), 1), ((1, 0, 2), 1), ((0, 3, 1), 2)],
)
def test_draws_are_uniform_over_the_listed_pool(concept, context):
    world = ConceptWorld(values=(2, 5, 3), game_size=7)
    games = repeated(world, concept, context, 3_000)
    targets = listed_pool(world.sizes, concept, sum(value >= 0 for value in concept))
    distractors = listed_pool(world.sizes, concept, context)
    for objects, pool in [
        (games["speaker_objects"][:, :7], targets),
        (games["speaker_objects"][:, 7:], distractors),
        (listener_side(games, True), targets),
        (listener_side(games, False), distractors),
    ]:
        assert_uniform(objects[:, 0], pool)
        assert_uniform(objects[:, -1], pool)
        distinct = {len(set(map(tuple, game))) == 7 for game in objects.tolist()}
        assert distinct == {len(pool) >= 7}


@pytest.mark.parametrize("pool", [2, 3, 4])
def test_whole_draws_are_uniform_with_and_without_replacement(pool):
    games = repeated(ConceptWorld(2, (2, pool), game_size=3), (0, -1), 0, 3_000)
    with_replacement = itertools.product(range(pool), repeat=3)
    outcomes = itertools.permutations(range(pool), 3) if pool >= 3 else with_replacement
    assert_uniform(games["speaker_objects"][:, :3, 1], outcomes)


def test_the_agents_draws_and_the_listeners_order_are_independent():
    games = repeated(ConceptWorld(2, 3, game_size=1), (0, -1), 0, 2_000)
    speaker, listener = games["speaker_objects"][:, 0, 1], listener_side(games, True)[:, 0, 1]
    draws = np.column_stack([speaker, listener, games["labels"][:, 0]])
    assert_uniform(draws, itertools.product(range(3), range(3), range(2)))


def test_granularity_chooses_the_contexts():
    for games in ConceptWorld(granularity="coarse").generate(0).values():
        assert not games["context"].any()
    for games in ConceptWorld(granularity="fine").generate(0).values():
        np.testing.assert_array_equal(games["context"], levels(games) - 1)


def test_a_shared_context_is_one_uniform_set_of_attributes_for_both_agents():
    games = repeated(ConceptWorld(4, (2, 5, 3, 4), shared_context=True), (1, 2, -1, 0), 1, 2_000)
    distractors = np.hstack([games["speaker_objects"][:, 10:], listener_side(games, False)])
    shared = agreements(distractors, games["meanings"])
    assert np.all(shared == shared[:, :1])
    assert_uniform(shared[:, 0], [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 1)])


def test_games_depend_on_the_seed_and_settings_alone():
    first = ConceptWorld(values=(2, 3, 4)).generate(1)
    from_json = ConceptWorld(values=[2, 3, 4])
    assert from_json == ConceptWorld(values=(2, 3, 4))
    np.testing.assert_equal(from_json.generate(1), first)
    assert not np.array_equal(from_json.generate(2)["test"]["labels"], first["test"]["labels"])
    assert first["train"]["speaker_objects"].dtype == np.int8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"attributes": 0}, "attributes must be"),
        ({"values": 1}, "values must be"),
        ({"values": 2.5}, "values must be"),
        ({"values": (4, 1, 4)}, "values must be"),
        ({"values": (4, 4)}, "values lists 2 sizes"),
        ({"game_size": 0}, "game_size"),
        ({"games_per_context": -1}, "games_per_context"),
        ({"split": "specific"}, "split must be one of"),
        ({"granularity": "medium"}, "granularity"),
        ({"attributes": 1}, "at least 2 attributes"),
        ({"attributes": 1, "values": 2, "split": "random", "games_per_context": 1}, "train split"),
        ({"attributes": 10**12}, "GiB"),
        ({"attributes": 12}, "GiB"),
        ({"values": 10**9}, "GiB"),
        ({"game_size": 10**9}, "GiB"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        ConceptWorld(**settings)


@pytest.mark.parametrize(
    ("concepts", "contexts", "cause"),
    [
        ([0, 1, 2], [0], "shape"),
        ([[0, 1, 2]], [0, 1], "shape"),
        ([[0, 4, 2]], [0], "values"),
        ([[0, 0.5, 2]], [0], "values"),
        ([[-1, -1, -1]], [0], "at least one"),
        ([[0, -1, 2]], [2], "context"),
    ],
)
def test_impossible_hand_written_games_are_refused(concepts, contexts, cause):
    with pytest.raises(InputError, match=cause):
        ConceptWorld().draw(concepts, contexts, np.random.default_rng(0))
