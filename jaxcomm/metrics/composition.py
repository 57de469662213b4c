"""Tree reconstruction error: how far messages are from sums of their parts' representations."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy
from jaxtyping import Float

from jaxcomm.metrics.coding import UNSTATED, Eos, Meanings, Messages, first_rows, row_ids
from jaxcomm.metrics.counting import Sparse, attribute_values, count_cells
from jaxcomm.metrics.run_axis import Data, PerRun, paired_runs

ByMeaning = Float[np.ndarray, " meaning"]

_OVERHEAD_OF_A_CELL = 1_000
_MANY_VALUES = 500  # past this, a system of equations with one unknown for each value is slow


def tre(meanings: Data, messages: Data, *, eos: Eos = UNSTATED) -> PerRun:
    """Tree reconstruction error with additive composition (Andreas, 2019). Lower is better.

    Each message is written as a one-hot matrix `[symbol, position]`, with zeros after its end.
    Each attribute value gets a matrix of that shape, and a meaning's prediction is the sum of its
    values' matrices. TRE is the least mean L1 distance between prediction and message that any
    such matrices reach. It is found exactly, so a compositional language gets 0.

    Args:
        meanings: `[game, attribute]` numbers or labels.
        messages: `[game, position]` symbols or strings, or `[run, game, position]`.
        eos: The symbol that ends a message, or None if there is none.

    >>> grid = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> tre(grid, ["ax", "ay", "bx", "by"]), tre(grid, ["a", "b", "b", "a"])
    (0.0, 1.0)
    """
    return paired_runs(meanings, messages, eos).per_run("tre", tre_of)


def tre_of(
    meanings: Meanings, messages: Messages, progress: Callable[[float], None] = lambda _: None
) -> float:
    """Each cell of the matrices is a least-absolute-error regression of its own."""
    values = attribute_values(meanings[first_rows(meanings.ids)]).astype(float)
    games = np.bincount(meanings.ids).astype(float)
    error = 0.0
    for done, ones in _cells(meanings, messages):
        progress(done)
        proven = _error_of_a_simple_fit(values, games, ones)
        error += _least_error(values, games, ones) if proven is None else proven
    return round(error / len(messages), 10) + 0.0  # the digits beyond are the solver's noise


def tre_size(meanings: Meanings, messages: Messages) -> int:
    """A rough size of the regressions, to which the time that they take is proportional."""
    cells = sum(np.count_nonzero(np.bincount(column)[1:]) for column in messages.codes.T)
    entries = meanings.levels[first_rows(meanings.ids)].sum()
    values = meanings.codes.max(axis=0, initial=0).sum()
    return int(cells * (entries + _OVERHEAD_OF_A_CELL) * (1 + values / _MANY_VALUES))


def _cells(meanings: Meanings, messages: Messages) -> Iterator[tuple[float, ByMeaning]]:
    """For each (symbol, position) that occurs, how many games of each meaning have a 1 there."""
    game, position = np.nonzero(messages.codes)
    cell = row_ids(np.stack([position, messages.codes[game, position]]).T)
    cells = cell.max(initial=-1) + 1
    counts = count_cells(cell, meanings.ids[game], (cells, meanings.ids.max() + 1))
    for index in range(cells):
        yield index / cells, counts[[index]].toarray()[0].astype(float)


def _least_error(values: Sparse, games: ByMeaning, ones: ByMeaning) -> float:
    """Solve the dual linear program, which has one constraint for each value.

    Every game gets a weight in [−1, 1], and the weights of each value's games must sum to 0. The
    least error is the greatest sum of the weights of the games that have a 1.
    """
    zeros = games - ones
    bounds = np.concatenate([ones[ones > 0], zeros[zeros > 0]])
    solution = scipy.optimize.linprog(
        -1.0 * (np.arange(len(bounds)) < np.count_nonzero(ones)),
        A_eq=scipy.sparse.vstack([values[ones > 0], values[zeros > 0]]).T,
        b_eq=np.zeros(values.shape[1]),
        bounds=np.stack([-bounds, bounds], axis=1),
        method="highs-ipm",  # three to five times as fast here as the simplex method
        options={"presolve": False},
    )
    return -solution.fun


def _error_of_a_simple_fit(values: Sparse, games: ByMeaning, ones: ByMeaning) -> float | None:
    """The error of predicting 1 for the values that mostly have a 1, if no fit can do better.

    That is so for most cells, and proving it is far quicker than `_least_error`. The games that
    the fit gets wrong take the dual weight ±1. The proof is to find weights within [−1, 1] for
    the other games that balance them, which is tried by least squares.
    """
    if values.shape[1] > _MANY_VALUES:
        return None
    fit = values @ (values.T @ (2 * ones - games) > 0)
    zeros = games - ones
    right = ones * (fit == 1) + zeros * (fit == 0)
    unbalanced = values.T @ (ones * np.sign(1 - fit) - zeros * np.sign(fit))
    normal = (values.T @ (values * right[:, None])).toarray()
    shift = np.linalg.solve(normal + 1e-9 * np.eye(len(normal)), unbalanced)
    weights = (values @ shift)[right > 0]
    if np.allclose(normal @ shift, unbalanced, 0, 1e-7) and (np.abs(weights) <= 1 + 1e-9).all():
        return float(ones @ np.abs(1 - fit) + zeros @ fit)
    return None
