"""NumPy arrays and SciPy sparse matrices. Column j is the feature named j, with its value as is."""

from functools import partial
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.io import batches
from ftrl.io.base import HEAD_ROWS, Jobs, SparseSource
from ftrl.io.batches import UNGROUPED, Features, Rows
from ftrl.io.cells.converting import number_fault
from ftrl.io.cells.text import padded
from ftrl.io.cells.tokens import whole_token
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
            columns, values = np.tile(np.arange(matrix.shape[1]), stop - start), part.ravel()
        else:
            edges = matrix.indptr[start : stop + 1]
            starts = (edges - edges[0]).astype(np.int64)
            columns, values = (a[edges[0] : edges[-1]] for a in (matrix.indices, matrix.data))
        values = np.require(values, np.float64, ["C", "W"])
        origin = self.origin_of(start, stop)
        low, high = (values.min(), values.max()) if len(values) else (1.0, 1.0)
        if not -LARGEST_NUMBER <= low <= high <= LARGEST_NUMBER:
            at = np.flatnonzero(~(np.abs(values) <= LARGEST_NUMBER))
            bad = np.zeros(stop - start, bool)
            bad[starts.searchsorted(at, "right") - 1] = True
            fault = number_fault(values[at[0]]) + "; only a data frame may have missing values"
            origin.refuse(bad, lambda _: fault, str(columns[at[0]]))
        if not (low > 0 or values.all()):  # a zero is no feature, as in every sparse format
            kept = np.flatnonzero(values)
            starts, columns, values = kept.searchsorted(starts), columns[kept], values[kept]
        tokens = np.add(columns, whole_token(0), dtype=np.int64)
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
            one_hot=low == high == 1,
        )
        return Rows(origin, features)
