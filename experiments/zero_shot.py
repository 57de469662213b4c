"""Kobrock et al.'s study: do agents generalise to concepts of a new level of abstraction?

python experiments/zero_shot.py 3x4-to-specific 3x4-to-generic
"""

from functools import partial

import numpy as np
import pandas as pd
from study import Cell, by_run, learning_curve, run_study

import jaxcomm
from jaxcomm import metrics

WORLDS = [(3, 4), (3, 8), (3, 16), (4, 4), (4, 8), (5, 4)]
CURVE_EPOCHS = (1, 2, 5, 10, 20, 50, 100, 300)


def zero_shot(game: jaxcomm.ConceptGame, cell: Cell) -> None:
    run = cell.train(game)
    runs = by_run(run).join(learning_curve(run, CURVE_EPOCHS, "accuracy"))
    runs["pragmatic_accuracy"] = jaxcomm.pragmatic_transcript(run).accuracy.mean(axis=1)
    cell.keep(run, runs.assign(**by_her_protocol(run)), example=example(run), sizes=sizes(run))


def by_her_protocol(run: jaxcomm.Run) -> dict[str, np.ndarray]:
    """What the summary has in our convention alone: her messages are not cut at EOS."""
    train, validation, test = (run.transcript(split) for split in run.splits)
    said, seen = test.uncut_messages, (train.uncut_messages, validation.uncut_messages)
    distinct = [len(np.unique(messages, axis=0)) for messages in said]
    last_epochs = run.history.query("split == 'train'").groupby("run").accuracy.last()
    return {
        "train_kobrock_accuracy": last_epochs.to_numpy(),
        "test_kobrock_distinct_messages": np.array(distinct),
        "test_kobrock_messages_per_concept": np.divide(distinct, said.shape[1]),
        "test_kobrock_reuse": metrics.reuse(said, *seen, eos=None),
    }


def example(run: jaxcomm.Run) -> pd.DataFrame:
    """The first run's first test game, which is a random one, and its attributes' symbols."""
    train, test = run.transcript("train"), run.transcript("test")
    concept, message = test.meanings[0, 0], test.messages[0, 0]
    lexicon = metrics.lexicon(train.meanings[0], train.messages[0], absence=True)
    return lexicon[lexicon.value == concept[lexicon.attribute]].assign(
        concept=" ".join("*" if value < 0 else str(value) for value in concept),
        context=test.context[0, 0],
        message=" ".join(map(str, message[message > 0])),
    )


def sizes(run: jaxcomm.Run) -> pd.DataFrame:
    """The first run's games, and their distinct lists of targets, which the paper counts."""
    rows = []
    for split, games in run.game.generate(0).items():
        targets = games["speaker_objects"][:, : run.game.game_size]
        rows.append((split, len(targets), len(np.unique(targets, axis=0))))
    return pd.DataFrame(rows, columns=["split", "games", "target_lists"])


CELLS = {
    f"{n}x{k}-to-{novel}": partial(zero_shot, jaxcomm.ConceptGame(n, k, f"to_{novel}"))
    for n, k in WORLDS
    for novel in ("specific", "generic")
}

if __name__ == "__main__":
    run_study(__doc__, CELLS, quick=["3x4-to-generic"])
