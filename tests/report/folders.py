"""Small run folders and search folders, written with NumPy and pandas."""

import itertools
import json

import numpy as np
import pandas as pd

from jaxcomm import metrics

# Three attributes of two values: 6 meanings of level 1, 12 of level 2 and 8 of level 3.
MEANINGS = np.array(list(itertools.product([-1, 0, 1], repeat=3))[1:])
LEVELS = (MEANINGS >= 0).sum(axis=1)


def spell(meanings):
    """A concatenative language: symbol 1 + 2·attribute + value for each attribute, in order."""
    messages = np.zeros((len(meanings), 4), np.int8)
    for message, meaning in zip(messages, meanings, strict=True):
        word = [1 + 2 * attribute + value for attribute, value in enumerate(meaning) if value >= 0]
        message[: len(word)] = word
    return messages


def transcript(meanings, skills):
    """A run's accuracy is its skill over the level. Its Cᴸ is skill − 1, and its Cˢ −10·skill."""
    messages, skill = spell(meanings), np.array(skills, float)[:, None]
    shared = {
        "meanings": meanings,
        "messages": messages,
        "length": np.count_nonzero(messages, axis=1),
        "context": np.arange(len(meanings)) % 2,
        "concat_game": np.array([0]),
    }
    accuracy, joined = skill / (meanings >= 0).sum(axis=1), np.array([[0, 1, 1]])
    return {name: np.stack([array] * len(skills)) for name, array in shared.items()} | {
        "accuracy": accuracy,
        "loss": 1 - accuracy,
        "concat_loss": (1 - skill)[..., None] * joined,
        "concat_log_prob": -10 * skill[..., None] * joined,
    }


def to_specific(skills):
    return {
        "train": transcript(MEANINGS[LEVELS < 3], skills),
        "test": transcript(MEANINGS[LEVELS == 3], skills),
    }


def write_run(
    path,
    skills=(0.6, 0.9),
    *,
    splits=None,
    diverged=(),
    finished=True,
    epochs=3,
    rates=None,
    first_seed=10,
    settings=None,
    digest="games",
):
    """A run for each skill. Those in `diverged` keep their values, so that any use shows."""
    splits, runs = splits or to_specific(skills), range(len(skills))
    (path / "messages").mkdir(parents=True)
    entries = [{"seed": first_seed + run} for run in runs]
    for entry, rate in zip(entries, rates or (), strict=False):
        entry |= {} if rate == rates[0] else {"learning_rate": rate}
    game = {"name": "mine", "settings": {}, "paths": []}
    config = {
        "jaxcomm_format": 1,
        "finished": finished,
        "game": game | {"meaning_distance": "hausdorff"},
        "data_digest": digest,
        "epochs": epochs,
        "settings": {"learning_rate": rates[0] if rates else 0.001} | (settings or {}),
        "runs": entries,
    }
    (path / "config.json").write_text(json.dumps(config))
    status = ["diverged" if run in diverged else "finished" for run in runs]
    seeds = [entry["seed"] for entry in entries]
    standing = {"run": runs, "seed": seeds, "epoch": 3, "best_epoch": 3, "status": status}
    pd.DataFrame(standing).to_csv(path / "runs.csv", index=False)
    history = [
        (run, seeds[run], epoch, name, 1 / epoch, skills[run] * epoch / 3, 2.0)
        for run, epoch, name in itertools.product(runs, (1, 2, 3), ("train", "validation"))
    ]
    columns = ["run", "seed", "epoch", "split", "loss", "accuracy", "length"]
    pd.DataFrame(history, columns=columns).to_csv(path / "history.csv", index=False)
    metrics.summarise(splits, distance="hausdorff").to_csv(path / "summary.csv", index=False)
    for name, arrays in splits.items():
        np.savez(path / "messages" / f"{name}.npz", **arrays)
    return path


def write_grid(path, shapes, rates, skills):
    """A shape for each set of settings, in which each rate has a seed for each of its skills.

    `skills[shape][rate]` lists them. Only the first of a shape's settings counts as searched.
    """
    rows = []
    for shape, (settings, own) in enumerate(zip(shapes, skills, strict=True)):
        name, seeds = f"shape-{shape:03d}", range(len(own[0]))
        flat = [by_seed[seed] for seed in seeds for by_seed in own]
        folder = write_run(path / name, flat, rates=rates * len(seeds), settings=settings)
        entries = [{"seed": seed, "learning_rate": rate} for seed in seeds for rate in rates]
        edit_config(folder, runs=entries)
        rows += [(len(rows) + index, name, index, 3, True) for index in range(len(flat))]
    results = pd.DataFrame(rows, columns=["run", "folder", "index", "epoch", "kept"])
    results.to_csv(path / "results.csv", index=False)
    search = {
        "game": "mine",
        "grid": True,
        "space": {next(iter(shapes[0])): [], "learning_rate": []},
    }
    record = {"jaxcomm_format": 1, "search": search, "runs": len(rows)}
    (path / "search.json").write_text(json.dumps(record))
    return path


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_table(file, change):
    change(pd.read_csv(file)).to_csv(file, index=False)


def write_search(path, skills, rates, *, dropped=(), diverged=(), planned=None):
    """Runs go to two shapes in turn, so that a run's number is not its index in a shape."""
    rows = []
    for shape in (0, 1):
        runs, name = range(shape, len(skills), 2), f"shape-{shape:03d}"
        lost = [index for index, run in enumerate(runs) if run in diverged]
        own = {"rates": rates[shape::2], "diverged": lost, "first_seed": 100 * shape}
        write_run(path / name, skills[shape::2], **own)
        rows += [(run, name, index, 3, run not in dropped) for index, run in enumerate(runs)]
    results = pd.DataFrame(sorted(rows), columns=["run", "folder", "index", "epoch", "kept"])
    results.to_csv(path / "results.csv", index=False)
    record = {"jaxcomm_format": 1, "search": {"game": "mine"}, "runs": planned or len(skills)}
    (path / "search.json").write_text(json.dumps(record))
    return path
