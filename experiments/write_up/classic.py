"""The tables of the classic games: beside EGG, and the two short studies."""

from pathlib import Path

from results import Result, Results, Row, Tables, difference, interval, read_results

_STORED = Path(__file__).parents[1] / "results"
_COMPARED = {
    "Accuracy": ("validation_accuracy", 3),
    "Length": ("validation_length", 2),
    "Epochs": ("epoch", 0),
}


def tables(results: Results) -> Tables:
    stored = read_results(_STORED)  # no study runs EGG, so its runs are always these
    beside = {
        f"{game}-beside-egg": _beside(stored[f"{game}-by-egg"], results[f"{game}-as-in-egg"])
        for game in ("referential", "attribute-value", "zipf")
        if f"{game}-as-in-egg" in results
    }
    return beside | {
        "world-size": [_world(*each) for each in _numbered(results, "world-")],
        "zipf-cost": [_cost(*each) for each in _numbered(results, "zipf-cost-")],
    }


def _numbered(results: Results, prefix: str) -> list[tuple[float, Result]]:
    """The cells whose name is the prefix and a number, in the order of their numbers."""
    names = (name for name in results if name.startswith(prefix))
    return sorted((float(name.removeprefix(prefix)), results[name]) for name in names)


def _beside(egg: Result, ours: Result) -> list[Row]:
    rows = []
    for label, (column, digits) in _COMPARED.items():
        theirs, own = egg.runs[column], ours.runs[column]
        rows.append(
            {"Measure": label, "EGG": interval(theirs, digits), "jaxcomm": interval(own, digits)}
            | {"Difference": difference(own, theirs, digits)}
        )
    return [*rows, {"Measure": "Runs that stopped", "EGG": _stops(egg), "jaxcomm": _stops(ours)}]


def _stops(result: Result) -> str:
    return f"{(result.runs.status == 'stopped').sum()} of {len(result.runs)}"


def _world(objects: float, result: Result) -> Row:
    runs = result.runs
    return {
        "Objects": result.label(f"{objects:.0f}", seeds=5),
        "Runs that stopped": _stops(result),
        "Epochs": interval(runs.epoch, 0),
        "Test accuracy": interval(runs.test_accuracy),
        "Topsim": interval(runs.train_topsim),
        "Posdis": interval(runs.train_posdis),
    }


def _cost(cost: float, result: Result) -> Row:
    runs = result.runs
    by_rank = runs.filter(like="length_at_rank_")
    return {
        "Length cost": result.label(f"{cost:g}", seeds=6),
        "Accuracy": interval(runs.train_accuracy),
        "Weighted accuracy": interval(runs.train_weighted_accuracy),
        "Length, ranks 1 to 3": interval(by_rank.iloc[:, :3].mean(axis=1), 1),
        "Length, ranks 11 to 20": interval(by_rank.iloc[:, 10:].mean(axis=1), 1),
        "Weighted less plain length": interval(runs.train_weighted_length - runs.train_length),
    }
