"""What the two papers leave open, each at the smallest size that shows it.

    python experiments/open_questions.py cost-0 cost-0.005

The cells `cost-…` ask whether brevity helps with generic concepts, `gru-…` and `transformer…`
whether messages for specific concepts are concatenations, and `complexity-…` whether that takes
meanings of varied complexity. The published recipe's side of these comes from zero_shot.py.
"""

from functools import partial
from typing import Any

from study import Cell, by_run, run_study

import jaxcomm
from jaxcomm import ConceptGame, DiscriminationGame

TRANSFORMER = {
    **dict.fromkeys(("speaker", "listener"), "transformer"),
    **dict.fromkeys(("speaker_width", "listener_width"), 64),
    **dict.fromkeys(("speaker_layers", "listener_layers"), 1),
}
# Charged for every game, a speaker falls silent before its listener has learned anything.
GATED = {"weighting": "per_game", "cost_threshold": 0.3}
# Room for two messages end to end, and a reason to leave it unused.
BRIEF = GATED | {"max_length": 6, "length_cost": 0.005}
# The paper's own settings memorise their 3,000 games, and stop short of winning.
WINNING = TRANSFORMER | {
    "vocabulary": 128,
    "dropout": 0,
    "temperature": 3,
    "length_cost": 0.1,
    "learning_rate": 1e-3,
    "batch_size": 128,
    "validate_every": 1,
    "epochs": 20,
}


def condition(game: jaxcomm.Game, settings: dict[str, Any], cell: Cell) -> None:
    run = cell.train(game, **settings)
    runs = by_run(run)
    if isinstance(game, ConceptGame):
        runs["pragmatic_accuracy"] = jaxcomm.pragmatic_transcript(run).accuracy.mean(axis=1)
    cell.keep(run, runs)


CONDITIONS = {
    **{
        f"cost-{cost}": (ConceptGame(split="to_generic"), GATED | {"length_cost": cost})
        for cost in (0, 0.005, 0.03)
    },
    "gru-brief": (ConceptGame(), BRIEF),
    "transformer": (ConceptGame(), TRANSFORMER),
    "transformer-brief": (ConceptGame(), TRANSFORMER | BRIEF),
    **{
        f"complexity-{kind}": (DiscriminationGame(train_games=30_000, complexity=kind), WINNING)
        for kind in ("mixed", "simple", "complex")
    },
}
CELLS = {name: partial(condition, *each) for name, each in CONDITIONS.items()}

if __name__ == "__main__":
    run_study(__doc__, CELLS, quick=["cost-0.005", "transformer-brief", "complexity-complex"])
