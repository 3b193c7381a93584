"""One evidence and one mechanism, factored together: the decision, and solves with its Hessian."""

from functools import cached_property

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.simd import padded
from ftrl.quadratic.advance import renew
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.factor import PIVOT, TOP, decide, new_block, new_factor, substitute
from ftrl.quadratic.lag import OFFSETS
from ftrl.quadratic.mechanism import Mechanism


def as_padded_rows(columns: Array) -> Array:
    """Return a vector, or a matrix's columns, as padded rows for :func:`substitute`."""
    dim = len(columns)
    rows = np.zeros((columns.size // dim, padded(dim)))
    rows[:, :dim] = columns.T
    return rows


class Solution:
    """The minimiser of evidence plus mechanism, and the factor of ``H = strength * metric + Q``."""

    def __init__(self, factor: Array, mechanism: Mechanism) -> None:
        self.factor, self.mechanism = factor, mechanism
        shape = mechanism.center.shape
        self.dim = dim = shape[0]
        rows = np.zeros((mechanism.center.size // dim, padded(dim)))
        decide(factor, rows)
        self.decision: Array = rows[:, :dim].T.reshape(shape)
        self.decision.flags.writeable = False

    @classmethod
    def of(cls, evidence: Evidence, mechanism: Mechanism) -> "Solution":
        """Factor any evidence with any mechanism, in ``O(dim**3)`` and with no look at the data."""
        mechanism, linear = mechanism.at(evidence), as_padded_rows(evidence.linear)
        factor = new_factor(evidence.dim, len(linear))
        notes, block = np.zeros((OFFSETS, factor.shape[1])), new_block(factor)
        fade, work = float(linear.any()), np.zeros_like(linear)
        renew(
            factor,
            evidence.factor,
            mechanism.factor,
            linear,
            fade,
            mechanism.relative,
            notes,
            block,
            work,
        )
        return cls(factor, mechanism)

    @cached_property
    def offset(self) -> Array:
        """The decision less the centre."""
        return self.decision - self.mechanism.center

    @cached_property
    def fingerprint(self) -> bytes:
        """What tells this Hessian from that of another learner with the same decision."""
        return self.factor[PIVOT, : self.dim].tobytes()

    @property
    def root(self) -> Array:
        """The upper triangular ``R`` with ``H = R'R``."""
        unit = self.factor[TOP:, : self.dim] + np.eye(self.dim)
        root: Array = np.sqrt(self.factor[PIVOT, : self.dim])[:, None] * unit
        return root

    def solve(self, vectors: Array) -> Array:
        """Return ``H^-1`` times a vector, or times each column of a matrix."""
        rows = as_padded_rows(vectors)
        substitute(self.factor, rows, True, True)
        return rows[0, : self.dim] if vectors.ndim == 1 else rows[:, : self.dim].T

    def leverage(self, X: Array) -> Array:
        """Return ``a' H^-1 a`` for each row ``a`` of ``X``."""
        rows = as_padded_rows(X.T)
        substitute(self.factor, rows, True, False)
        rows = rows[:, : self.dim]
        return np.asarray(np.einsum("ri,i,ri->r", rows, self.factor[PIVOT, : self.dim], rows))
