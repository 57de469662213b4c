import itertools
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.stats import chisquare

from jaxcomm.errors import InputError
from jaxcomm.games.reconstruction.protoroles import Events
from jaxcomm.games.reconstruction.world import generate, parts, synthetic_events

SYNTHETIC = synthetic_events()
# With a relation of its own, an event can be recognised in any game.
EVENTS = Events(np.arange(5_145), SYNTHETIC.entities, SYNTHETIC.present)
DATA = generate(EVENTS, 0)
FAMILIAR = ("train", "validation", "test")


def assert_meanings_are_the_hidden_values(games):
    meanings = games["meanings"].reshape(-1, 3, 18)
    np.testing.assert_array_equal(meanings[games["hidden"]], games["entities"][games["hidden"]])
    assert np.all(meanings[~games["hidden"]] == -1)


def test_synthetic_events_are_fixed_and_shaped_like_the_real_ones():
    np.testing.assert_equal(vars(synthetic_events()), vars(SYNTHETIC))
    assert np.bincount(SYNTHETIC.present.sum(axis=1)).tolist() == [0, 1_579, 3_061, 505]
    assert SYNTHETIC.relations == len(set(SYNTHETIC.relation)) == 1_639
    assert set(np.unique(SYNTHETIC.entities)) == {0, 1, 2, 3}
    assert not SYNTHETIC.entities[~SYNTHETIC.present].any()


def test_a_synthetic_relation_predicts_its_entities_but_only_in_part():
    agents, relation = (
        a[SYNTHETIC.present[:, 0]] for a in (SYNTHETIC.entities, SYNTHETIC.relation)
    )
    order = relation.argsort()
    agreement = (agents[order[1:], 0] == agents[order[:-1], 0]).mean(axis=1)
    same_relation = np.diff(relation[order]) == 0
    assert agreement[~same_relation].mean() + 0.1 < agreement[same_relation].mean() < 0.8


def test_each_event_has_all_its_masks_in_one_split():
    masks = defaultdict(list)
    for split in FAMILIAR:
        games = DATA[split]
        np.testing.assert_array_equal(games["entities"], EVENTS.entities[games["relation"]])
        np.testing.assert_array_equal(games["present"], EVENTS.present[games["relation"]])
        assert np.mean(np.diff(games["relation"]) == 0) < 0.05  # shuffled
        for event, hidden in zip(games["relation"].tolist(), games["hidden"].tolist(), strict=True):
            masks[split, event].append(tuple(hidden))
    assert sorted(event for _, event in masks) == list(range(5_145))
    for (_, event), found in masks.items():
        subsets = itertools.product(*([0, 1] if there else [0] for there in EVENTS.present[event]))
        assert sorted(found) == list(subsets)[1:]


def test_events_of_each_size_are_divided_70_10_20():
    for split, share in zip(FAMILIAR, (0.7, 0.1, 0.2), strict=True):
        sizes = EVENTS.present[np.unique(DATA[split]["relation"])].sum(axis=1)
        assert np.bincount(sizes)[1:] == pytest.approx(share * np.array([1_579, 3_061, 505]), abs=1)


def test_a_seed_decides_the_games_but_not_their_shapes_or_types():
    np.testing.assert_equal(generate(EVENTS, 0), DATA)
    for split, games in generate(EVENTS, 1).items():
        assert not np.array_equal(games["relation"], DATA[split]["relation"])
        assert [a.shape for a in games.values()] == [a.shape for a in DATA[split].values()]
        assert [a.dtype for a in games.values()] == [np.int16, np.int8, bool, bool, np.int8]
        assert_meanings_are_the_hidden_values(games)


def test_out_of_distribution_games_are_independent_draws_from_the_frequencies():
    # A quarter of the events are of a rare kind, which shows in the relation and both entities.
    rare = (np.arange(4_000) % 4 == 0).astype(np.int8)
    entities = np.zeros((4_000, 3, 18), np.int8)
    entities[:, 0], entities[:, 1] = rare[:, None], 2 + rare[:, None]
    data = generate(Events(rare, entities, np.tile([True, True, False], (4_000, 1))), 0)
    ood = data["ood"]
    draws = np.column_stack([ood["relation"], ood["entities"][:, :2, 0] - [0, 2]])
    counts = Counter(map(tuple, draws.tolist()))
    kinds = list(itertools.product([0, 1], repeat=3))
    expected = [len(draws) * 0.25 ** sum(kind) * 0.75 ** (3 - sum(kind)) for kind in kinds]
    assert chisquare([counts[kind] for kind in kinds], expected).pvalue > 1e-5
    assert np.all(ood["entities"] == ood["entities"][..., :1])


def test_out_of_distribution_games_keep_the_tests_roles_and_masks():
    for key in ("present", "hidden"):
        np.testing.assert_array_equal(DATA["ood"][key], DATA["test"][key])
    assert not DATA["ood"]["entities"][~DATA["ood"]["present"]].any()


def test_parts_hide_one_of_the_two_entities_each():
    games = DATA["validation"]
    index, first, second = parts(games)
    assert index.tolist() == [i for i, hidden in enumerate(games["hidden"]) if sum(hidden) == 2]
    np.testing.assert_array_equal(first["hidden"] ^ second["hidden"], games["hidden"][index])
    for part in (first, second):
        assert set(part["hidden"].sum(axis=1)) == {1}
        assert_meanings_are_the_hidden_values(part)
        for key in ("relation", "entities", "present"):
            np.testing.assert_array_equal(part[key], games[key][index])


def test_too_few_events_are_refused():
    with pytest.raises(InputError, match="3 events are too few"):
        generate(Events(EVENTS.relation[:3], EVENTS.entities[:3], EVENTS.present[:3]), 0)
