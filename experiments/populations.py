"""Do new listeners, new generations or a population change the language that emerges?

    python experiments/populations.py resets-control resets

The cells `resets…` are a small version of Li and Bowling's study, and `iterated…` of Ren et al.'s.
The cells `generic-…` ask whether either kind of pressure helps Kobrock et al.'s agents with generic
concepts. Each control is one pair that is never replaced, and takes as many steps as the others.
"""

from functools import partial
from typing import Any

from study import Cell, by_run, run_study

import jaxcomm
from jaxcomm import ConceptGame, ReferentialGame

STEPS_PER_EPOCH = 100
SMALL_LSTMS = {
    **{"speaker": "lstm", "listener": "lstm", "speaker_width": 32, "listener_width": 32},
    **{"embedding_size": 8, "vocabulary": 8, "max_length": 2, "fixed_length": True},
    **{"estimator": "reinforce", "learning_rate": 0.003, "seeds": 10},
}

LI_AND_BOWLING = ReferentialGame(
    values=(8, 4), candidates=5, held_out=0, games_per_epoch=100 * STEPS_PER_EPOCH
)
LIFETIME, LIFETIMES = 10, 30
TEACHING = SMALL_LSTMS | {"batch_size": 100, "entropy_bonus": 0.2, "epochs": LIFETIMES * LIFETIME}
RESETS = {"reset_listeners_every": LIFETIME, "reset_speaker_optimizer": True}

REN = ReferentialGame(
    values=(8, 8),
    candidates=15,
    held_out=8 / 64,
    test_distractors="all",
    games_per_epoch=56 * STEPS_PER_EPOCH,
)
GENERATIONS, PLAYED, IMITATED = 20, 20, 10
LEARNING = SMALL_LSTMS | {"batch_size": 56, "entropy_bonus": 0.1, "clip_norm": 50}
TRANSMISSION = {
    **{"generations": GENERATIONS, "epochs": PLAYED, "listener_head_start": 2},
    **{"bottleneck": 100, "imitation_steps": IMITATED * STEPS_PER_EPOCH, "lost_messages": "random"},
}

GENERIC = ConceptGame(split="to_generic")


def condition(game: jaxcomm.Game, settings: dict[str, Any], cell: Cell) -> None:
    run = cell.train(game, **settings)
    cell.keep(run, by_run(run))


def iterated(cell: Cell) -> None:
    run = cell.iterate(REN, track=["topsim"], **LEARNING | TRANSMISSION)
    curve = run.generations.pivot(index="run", columns="generation", values="value")
    cell.keep(run, by_run(run).join(curve.add_prefix("validation_topsim_generation_")))


CELLS = {
    "resets-control": partial(condition, LI_AND_BOWLING, TEACHING),
    "resets": partial(condition, LI_AND_BOWLING, TEACHING | RESETS),
    # This control plays for as many steps as the generations play and imitate together.
    "iterated-control": partial(
        condition, REN, LEARNING | {"epochs": GENERATIONS * (PLAYED + IMITATED)}
    ),
    "iterated": iterated,
    # The control of these two is the cell 3x4-to-generic of zero_shot.py.
    "generic-resets": partial(condition, GENERIC, {"reset_listeners_every": 50}),
    "generic-population": partial(condition, GENERIC, {"population": 3}),
}

if __name__ == "__main__":
    run_study(__doc__, CELLS, quick=["iterated"])
