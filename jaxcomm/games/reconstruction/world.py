"""The reconstruction game's data (Bosc): events, some of whose entities the listener lacks."""

import itertools

import numpy as np
from jaxtyping import Bool, Int

from jaxcomm.errors import require
from jaxcomm.games.reconstruction.protoroles import PROPERTIES, ROLES, VALUES, Events
from jaxcomm.games.sampling import Arrays, compact_dtype, permutations, split_pairs

_MASKS = np.array(list(itertools.product([False, True], repeat=len(ROLES)))[1:])

# The real data's counts: of relations, and of events with one, two and three entities.
_RELATIONS = 1639
_EVENTS_BY_SIZE = (1579, 3061, 505)
_PROTOTYPES = 8
_TYPICAL_SHARE = 0.6
_NOISY_SHARE = 0.05


def synthetic_events() -> Events:
    """Generated events, always the same, with as many relations and games as the real ones.

    An entity is a slightly noisy copy of one of its role's prototypes, most often the one that
    its relation favours. So the relation predicts it in part, and a short message nearly in full.
    """
    rng = np.random.default_rng(0)
    sizes = np.repeat(np.arange(1, len(ROLES) + 1), _EVENTS_BY_SIZE)
    present = permutations(len(sizes), len(ROLES), rng) < sizes[:, None]
    # Every relation occurs, and their frequencies follow Zipf's law.
    zipf = 1 / np.arange(1, _RELATIONS + 1)
    repeats = rng.choice(_RELATIONS, len(sizes) - _RELATIONS, p=zipf / zipf.sum())
    relation = rng.permutation(np.concatenate([np.arange(_RELATIONS), repeats]))

    def partly_redrawn(values: np.ndarray, share: float, choices: int) -> np.ndarray:
        redrawn = rng.random(values.shape) < share
        return np.where(redrawn, rng.integers(choices, size=values.shape), values)

    prototypes = rng.integers(VALUES, size=(len(ROLES), _PROTOTYPES, len(PROPERTIES)))
    favoured = rng.integers(_PROTOTYPES, size=(_RELATIONS, len(ROLES)))
    kinds = partly_redrawn(favoured[relation], 1 - _TYPICAL_SHARE, _PROTOTYPES)
    entities = partly_redrawn(prototypes[np.arange(len(ROLES)), kinds], _NOISY_SHARE, VALUES)
    return Events(relation, (entities * present[..., None]).astype(np.int8), present)


def generate(events: Events, seed: int) -> dict[str, Arrays]:
    """One game for each event and each non-empty set of its entities to hide.

    Events of each size are divided 70/10/20 among `train`, `validation` and `test`. `ood` has the
    test games' roles and masks, with relations and entities that no longer belong together.
    `meanings[game, role * property]` has the hidden entities' values, and -1 elsewhere.
    """
    rng = np.random.default_rng(seed)
    sizes = events.present.sum(axis=1)
    groups = [rng.permutation(np.flatnonzero(sizes == size)) for size in np.unique(sizes)]
    shares = [np.split(group, [7 * len(group) // 10, 8 * len(group) // 10]) for group in groups]
    relation = events.relation.astype(np.promote_types(np.int16, compact_dtype(events.relations)))
    data = {}
    for position, name in enumerate(("train", "validation", "test")):
        members = np.concatenate([share[position] for share in shares])
        require(len(members), f"{len(sizes)} events are too few: the {name} split would be empty")
        possible = (events.present[members, None] >= _MASKS).all(axis=2)
        member, mask = rng.permutation(np.argwhere(possible)).T
        event = members[member]
        data[name] = _games(
            relation[event], events.entities[event], events.present[event], _MASKS[mask]
        )
    present, hidden = data["test"]["present"], data["test"]["hidden"]
    entities = _redrawn_entities(events, present, rng)
    return data | {"ood": _games(rng.choice(relation, len(present)), entities, present, hidden)}


def parts(games: Arrays) -> tuple[Int[np.ndarray, " case"], Arrays, Arrays]:
    """Which games hide two entities, and for each of the two a game that hides it alone."""
    index, first, second = split_pairs(games["hidden"])
    relation, entities, present = (games[key][index] for key in ("relation", "entities", "present"))
    return (
        index,
        _games(relation, entities, present, first),
        _games(relation, entities, present, second),
    )


def _redrawn_entities(
    events: Events, present: Bool[np.ndarray, "game role"], rng: np.random.Generator
) -> Int[np.ndarray, "game role property"]:
    """An entity for each filled role, as often as it has that role among the events."""
    entities = np.zeros((*present.shape, len(PROPERTIES)), np.int8)
    for role, filled in enumerate(present.T):
        pool = events.entities[events.present[:, role], role]
        entities[filled, role] = rng.choice(pool, filled.sum())
    return entities


def _games(
    relation: Int[np.ndarray, " game"],
    entities: Int[np.ndarray, "game role property"],
    present: Bool[np.ndarray, "game role"],
    hidden: Bool[np.ndarray, "game role"],
) -> Arrays:
    meanings = np.where(hidden[..., None], entities, -1)
    return {
        "relation": relation,
        "entities": entities,
        "present": present,
        "hidden": hidden,
        "meanings": meanings.reshape(-1, len(ROLES) * len(PROPERTIES)),
    }
