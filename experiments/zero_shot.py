"""Kobrock et al.'s zero-shot study: train the chosen cells, and print their accuracies.

    python experiments/zero_shot.py                          # all twelve
    python experiments/zero_shot.py 3x4-to-specific 3x4-to-generic --seeds 10

A cell that has finished is skipped, and one that was stopped goes on.
"""

import argparse
from pathlib import Path

import jaxcomm

WORLDS = [(3, 4), (3, 8), (3, 16), (4, 4), (4, 8), (5, 4)]
CELLS = {
    f"{attributes}x{values}-to-{novel}": jaxcomm.ConceptGame(attributes, values, f"to_{novel}")
    for attributes, values in WORLDS
    for novel in ("specific", "generic")
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cells", nargs="*", metavar="CELL", help=", ".join(CELLS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("runs/zero-shot"))
    arguments = parser.parse_args()
    if unknown := set(arguments.cells) - CELLS.keys():
        parser.error(f"no cell {min(unknown)}; choose from {', '.join(CELLS)}")

    print(f"{'accuracy':18}{'train':16}{'validation':16}test")
    for cell in arguments.cells or CELLS:
        run = jaxcomm.train(
            CELLS[cell], seeds=arguments.seeds, epochs=arguments.epochs, out=arguments.out / cell
        )
        accuracy = run.summary.query("metric == 'accuracy'").groupby("split").value
        # The paper gives the population deviation.
        mean, deviation = accuracy.mean(), accuracy.std(ddof=0)
        columns = (f"{mean[split]:.3f} ± {deviation[split]:.3f}" for split in run.splits)
        print(f"{cell:18}{'   '.join(columns)}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (jaxcomm.InputError, jaxcomm.Interrupted) as error:
        raise SystemExit(str(error)) from None
