"""Bosc's study: do messages for complex meanings join those for simple ones?

    python experiments/meaning_complexity.py --data protoroles_eng_pb.tar.gz

The cells `discrimination` and `reconstruction` also write a report beside their runs,
whose example messages are the paper's tables.
"""

import numpy as np
import pandas as pd
from study import Cell, by_run, learning_curve, run_study

import jaxcomm

CURVE_EPOCHS = (5, 10, 20, 40, 60, 90)
RESULTS = r"^(?!(train|validation|test|ood)_)|_(accuracy|length|concatenability_\w+)$"


def defaults(cell: Cell) -> None:
    """The discrimination game's learning curve, and its test by the features that a game needs."""
    run = cell.train(jaxcomm.DiscriminationGame(), seeds=4, epochs=300)
    curves = [learning_curve(run, CURVE_EPOCHS, measure) for measure in ("accuracy", "length")]
    test = run.transcript("test")
    needed = (test.meanings >= 0).sum(axis=2)
    by_need = {
        f"test_{measure}_{count}_needed": test[measure].mean(axis=1, where=needed == count)
        for measure in ("accuracy", "length")
        for count in (1, 2)
    }
    cell.keep(run, by_run(run).join(curves).assign(**by_need))


def discrimination(cell: Cell) -> None:
    runs = cell.search(jaxcomm.DiscriminationGame(), runs=16).filter(regex=RESULTS)
    cell.keep(jaxcomm.load(cell.folder / runs.folder[0]), runs, examples=examples(cell))


def reconstruction(cell: Cell) -> None:
    """The shallowest agents of the paper's search space, since they are the quickest to train."""
    game = jaxcomm.ReconstructionGame(cell.flags.data)
    run = cell.train(game, seeds=3, speaker_layers=1, listener_layers=1)
    worth = pd.DataFrame([worth_of_messages(run, index) for index in run.runs.run])
    cell.keep(run, by_run(run).join(worth), examples=examples(cell))


def worth_of_messages(run: jaxcomm.Run, index: int) -> dict[str, float]:
    """The test's task loss with the right messages and with others', and what they cost."""
    pair, test = run.agents(index), run.transcript("test")
    games, own = pair.games("test"), test.messages[index]
    said = {"own": own, "shuffled": np.random.default_rng(0).permutation(own)}
    losses = {f"{name}_loss": pair.batched.rate(games, each)[0] for name, each in said.items()}
    hidden = games["hidden"].sum(axis=1)
    lengths = {f"length_{count}_hidden": test.length[index, hidden == count] for count in (1, 2, 3)}
    return {name: values.mean() for name, values in (losses | lengths).items()}


def examples(cell: Cell) -> pd.DataFrame:
    """Parts and wholes, from the runs with the lowest and the highest Cᴸ."""
    page = jaxcomm.write_report(cell.folder, out=f"{cell.folder}-report")
    tables = [pd.read_csv(file, dtype=str) for file in page.parent.glob("tables/examples-*.csv")]
    # There is no table if the length filter keeps no run.
    return tables[0].drop(columns="name") if tables else pd.DataFrame(columns=["run"])


CELLS = {"defaults": defaults, "discrimination": discrimination, "reconstruction": reconstruction}

if __name__ == "__main__":
    run_study(__doc__, CELLS, quick=list(CELLS))
