"""Sparse tables of how often symbols, games and values go together."""

from typing import Any

import numpy as np
import scipy  # its subpackages load on first use, which keeps this import quick
from jaxtyping import Int

from jaxcomm.metrics.coding import Meanings, Messages
from jaxcomm.metrics.run_axis import defined_for_attributes, defined_if

Sparse = Any
Indices = Int[np.ndarray, " entry"]


def count_cells(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Sparse:
    """How often each (row, column) occurs."""
    return scipy.sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)


def count_by_code(counts: Sparse, codes: Int[np.ndarray, " game"]) -> Sparse:
    """Add up the games of `counts[row, game]` that have the same code, into `[row, code]`."""
    rows, size = counts.shape[0], int(codes.max(initial=0)) + 1
    if rows * size > counts.nnz:  # most cells stay empty
        return counts @ count_cells(np.arange(len(codes)), codes, (len(codes), size))
    cells = np.repeat(np.arange(rows) * size, np.diff(counts.indptr))
    cells += codes.take(counts.indices)
    table = np.bincount(cells, counts.data, rows * size).astype(np.int64)
    return scipy.sparse.csr_array(table.reshape(rows, size))


def symbol_counts(messages: Messages) -> Sparse:
    """`[symbol, game]`: how often each message holds each symbol."""
    symbols = messages.codes[messages.codes > 0] - 1
    starts = np.concatenate([[0], np.cumsum(messages.lengths)])
    shape = len(messages.symbols), len(messages)
    counts = scipy.sparse.csc_array(
        (np.ones(len(symbols), np.int32), symbols, starts), shape
    ).tocsr()
    counts.sum_duplicates()
    return counts


def defined_for_values(meanings: Meanings) -> None:
    defined_for_attributes(meanings)
    defined_if(len(meanings), "there are no games")
    defined_if(meanings.levels.any(), "no meaning specifies any attribute")


def attribute_values(meanings: Meanings) -> Sparse:
    """`[game, value]`, with a column for each value that some game gives some attribute."""
    defined_for_values(meanings)
    specified, sizes = meanings.codes > 0, meanings.codes.max(axis=0).astype(np.int32)
    columns = (meanings.codes + (np.cumsum(sizes, dtype=np.int32) - sizes - 1))[specified]
    starts = np.concatenate([[0], np.cumsum(meanings.levels)])
    shape = len(meanings), int(sizes.sum())
    return scipy.sparse.csr_array((np.ones(len(columns), np.int32), columns, starts), shape)
