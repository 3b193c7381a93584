"""NumPy arrays and SciPy sparse matrices. Column j is the feature, or the column, named j."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl.errors import FtrlError
from ftrl.io import batches
from ftrl.io.base import HEAD_ROWS, Jobs, SparseSource, TableSource, head_rows
from ftrl.io.batches import UNGROUPED, Features, Origin, Rows, Table
from ftrl.io.cells.converting import AS_CATEGORY, AS_MIXED, AS_NUMBER, Wanted
from ftrl.io.cells.faults import number_fault
from ftrl.io.cells.text import padded
from ftrl.io.cells.tokens import number_token, whole_token
from ftrl.io.limits import LARGEST_NUMBER

_NO_TEXT = padded()


class Matrix(SparseSource):
    """A two-dimensional array of numbers."""

    name = "the matrix"

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise FtrlError(
                f"expected a matrix of real numbers, rows by columns, got shape {matrix.shape} "
                f"and type {matrix.dtype}. For one row or one column, reshape it"
            )
        self._dense = isinstance(matrix, np.ndarray)
        self._matrix: Any = np.asarray(matrix) if self._dense else matrix.tocsr()
        self.size, self._done = matrix.shape[0], 0
        self.width = matrix.shape[1] if self._dense else None

    @property
    def position(self) -> int:
        return self._done

    def as_table(self) -> "MatrixTable":
        return MatrixTable(self._matrix)

    def sample(self) -> Rows:
        return self._rows(0, min(HEAD_ROWS, self._matrix.shape[0], self._stop(0)))

    def rows(self) -> Jobs[Rows]:
        while (start := self._done) < self._matrix.shape[0]:
            self._done = self._stop(start)
            yield partial(self._rows, start, self._done)

    def _stop(self, start: int) -> int:
        if self._dense:
            stop = start + batches.BATCH_CELLS // max(self._matrix.shape[1], 1)
        else:
            edges = self._matrix.indptr
            limit = min(int(edges[start]) + batches.BATCH_CELLS, int(edges[-1]))
            stop = int(edges.searchsorted(edges.dtype.type(limit), "right")) - 1
        return int(min(max(stop, start + 1), self._matrix.shape[0]))

    def _rows(self, start: int, stop: int) -> Rows:
        matrix = self._matrix
        if self._dense:
            part = matrix[start:stop]
            starts = np.arange(stop - start + 1) * matrix.shape[1]
            columns, values = (
                np.tile(np.arange(matrix.shape[1], dtype=np.int32), len(part)),
                part.ravel(),
            )
        else:
            edges = matrix.indptr[start : stop + 1]
            starts = (edges - edges[0]).astype(np.int64)
            columns, values = (a[edges[0] : edges[-1]] for a in (matrix.indices, matrix.data))
        values = np.require(values, np.float64, ["C", "W"])
        origin, tokens = self.origin_of(start, stop), np.empty(len(values), np.int64)
        if _column_tokens(np.require(columns, None, ["C", "W"]), tokens) > matrix.shape[1]:
            raise FtrlError("the matrix has an index outside its columns. Build it again")
        all_ones, has_zeros, all_proper = _survey(values)
        if not all_proper:
            at = np.flatnonzero(~(np.abs(values) <= LARGEST_NUMBER))
            _refuse(origin, starts.searchsorted(at, "right") - 1, columns[at[0]], values[at[0]])
        if has_zeros:  # a zero is no feature, as in every sparse format
            kept = np.flatnonzero(values)
            starts, tokens, values = kept.searchsorted(starts), tokens[kept], values[kept]
        members = np.zeros(len(tokens), np.uint32)
        repeats = not (self._dense or matrix.has_canonical_format)
        features = Features(
            groups=[UNGROUPED],
            starts=starts,
            members=members,
            tokens=tokens,
            values=values,
            spans=tokens,  # no token is hashed, so these are never read
            text=_NO_TEXT,
            repeats=repeats,
            columns=matrix.shape[1],
            one_hot=all_ones,
        )
        return Rows(origin, features)


class MatrixTable(TableSource):
    """A matrix as a table, in which a zero is a value like any other."""

    name = Matrix.name

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.size, self._done = matrix, matrix.shape[0], 0
        self.name_columns(range(matrix.shape[1]))
        self.width = matrix.shape[1]

    @property
    def position(self) -> int:
        return self._done

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        stop = min(head_rows(len(self.columns)), self._matrix.shape[0])
        return self._table(*self._plan(wanted), 0, stop)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        plan, step = self._plan(wanted), self.batch_rows(max(len(self.columns), 1))
        while (start := self._done) < self._matrix.shape[0]:
            self._done = min(start + step, self._matrix.shape[0])
            yield partial(self._table, *plan, start, self._done)

    def _plan(self, wanted: Sequence[Wanted]) -> tuple[Ints, Ints]:
        """Return the wanted columns' places, and which of them are to be read as tokens."""
        for name, mode in (column[:2] for column in wanted):
            if mode not in (AS_NUMBER, AS_CATEGORY, AS_MIXED):
                raise FtrlError(
                    f"a matrix holds only numbers, so its column {name} cannot be read as text, "
                    "ids or dates. Give a data frame"
                )
        places = np.array([self.place(column.name) for column in wanted], np.int64)
        return places, np.flatnonzero([column.mode != AS_NUMBER for column in wanted])

    def _table(self, places: Ints, as_tokens: Ints, start: int, stop: int) -> Table:
        part, origin = self._matrix[start:stop], self.origin_of(start, stop)
        part = part if isinstance(part, np.ndarray) else part.toarray()
        numbers = np.require(part.take(places, axis=1), np.float64, ["C", "W"])
        if not _survey(numbers.reshape(-1))[2]:
            rows, columns = np.nonzero(~(np.abs(numbers) <= LARGEST_NUMBER))
            _refuse(origin, rows, places[columns[0]], numbers[rows[0], columns[0]])
        cells = numbers.view(np.int64)
        if len(as_tokens):
            _write_tokens(numbers, as_tokens, cells)
        no_spans = np.zeros((len(cells), 1), np.int64)
        return Table(origin, cells, _NO_TEXT, no_spans, np.zeros(len(places), np.int64))


@loop
def _survey(values: Array) -> tuple[bool, bool, bool]:
    """Return whether all values are 1, whether any is 0, and whether all are proper numbers."""
    ones = zeros = proper = 0
    for i in range(len(values)):
        ones += values[i] == 1
        zeros += values[i] == 0
        proper += abs(values[i]) <= LARGEST_NUMBER
    return ones == len(values), zeros > 0, proper == len(values)


@loop
def _column_tokens(columns: Ints, tokens: Ints) -> int:
    """Fill in the tokens. Return the width that the columns need; a negative one needs more."""
    highest = -1
    for i in range(len(columns)):
        tokens[i], highest = whole_token(columns[i]), max(highest, columns[i] & (1 << 62) - 1)
    return highest + 1


@loop
def _write_tokens(numbers: Array, columns: Ints, cells: Ints) -> None:
    for row in range(len(cells)):
        for column in columns:
            cells[row, column] = number_token(numbers[row, column])


def _refuse(origin: Origin, rows: Ints, column: int, value: float) -> None:
    """Mark the rows that hold no proper number. The first has this value in this column."""
    bad = np.zeros(len(origin.bad), bool)
    bad[rows] = True
    fault = number_fault(value) + "; only a data frame may have missing values"
    origin.refuse(bad, lambda _: fault, str(column))
