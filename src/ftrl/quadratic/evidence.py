"""The summed losses, held as a square root and apart from any regularizer."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, Ints, aligned_copy
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError
from ftrl.quadratic import factor as layout
from ftrl.quadratic.factor import absorb, combine, new_block, new_factor
from ftrl.quadratic.lag import column_squares
from ftrl.quadratic.rows import Rows, bounded
from ftrl.tangents.directions import require_symmetric

ROUNDING = 1e-13  # eigenvalues below this share of the largest are 0, give or take


def loss_rows(Q: ArrayLike, shape: tuple[int, ...]) -> Rows:
    """Return rows with label 0 whose losses sum to ``x'Qx/2``, or refuse a non-convex ``Q``."""
    matrix = finite_array("Q", bounded("Q", Q), (shape[0],) * 2)
    require_symmetric("Q", matrix)
    diagonal = np.diag(matrix)
    # Unit columns keep the digits of small ones, unless they are mere rounding.
    for units in np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0).clip(1e-300)), 1.0:
        values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
        if values[0] >= -ROUNDING * len(values) * values[-1]:
            kept = values > np.finfo(float).eps * len(values) * values[-1]
            labels = np.zeros((kept.sum(), math.prod(shape[1:])))
            return Rows(vectors.T[kept] * units, labels, values[kept])
    raise FtrlError(
        f"Q must be positive semidefinite, so that the loss is convex;"
        f" its smallest eigenvalue is {values[0]:.3g}"
    )


@dataclass(frozen=True, eq=False)
class Evidence:
    """The sum ``x'Qx/2 + b'x + c``, as least-squares rows plus ``linear'x + constant``."""

    factor: Array
    linear: Array  # the decision's shape: (dim,) or (dim, targets)
    constant: Array  # () or (targets,)

    @classmethod
    def of(cls, shape: tuple[int, ...], rows: Rows | None = None) -> "Evidence":
        """Return the evidence of ``rows``, for a decision of this shape."""
        empty = cls(
            new_factor(shape[0], math.prod(shape[1:])), np.zeros(shape), np.zeros(shape[1:])
        )
        return empty if rows is None else empty.with_rows(rows)

    @property
    def dim(self) -> int:
        """The number of features."""
        return len(self.linear)

    @property
    def columns(self) -> int:
        """The number of features and targets."""
        return self.dim + int(self.constant.size)

    @property
    def rows(self) -> float:
        """The number of rows that have any weight, each counted by its discount."""
        return float(self.factor[layout.TOTALS, layout.ROWS])

    @property
    def weight(self) -> float:
        """The rows' total weight."""
        return float(self.factor[layout.TOTALS, layout.WEIGHT])

    @property
    def mean_squares(self) -> Array:
        """Each feature's weighted mean square; 0 for one that has always been 0."""
        energy = self.factor[layout.ENERGY, : self.dim]
        return np.where(energy > layout.TINY, energy / max(self.weight, layout.TINY), 0.0)

    @property
    def variances(self) -> Array:
        """Each feature's variance, if the first is always 1. A constant has its mean square."""
        squares = [column_squares(self.factor, j, True) for j in range(self.dim)]
        return np.asarray(np.divide(squares, max(self.weight, layout.TINY)))

    @property
    def means(self) -> Array:
        """Each feature's weighted mean."""
        return self.factor[layout.SUM, : self.dim] / max(self.weight, layout.TINY)

    @property
    def root(self) -> Rows:
        """``dim`` rows that stand for all the rows, but for their :attr:`residual`."""
        body = self.factor[layout.TOP :, : self.columns]
        U = body[:, : self.dim] + np.eye(self.dim)
        return Rows(U, body[:, self.dim :], self.factor[layout.PIVOT, : self.dim])

    @property
    def residual(self) -> Array:
        """Each target's sum of squares that no decision can explain."""
        return self.factor[layout.PIVOT, self.dim : self.columns]

    @property
    def Q(self) -> Array:
        """The summed curvature."""
        U, _, pivots = self.root
        scaled = np.sqrt(pivots)[:, None] * U
        return scaled.T @ scaled

    @property
    def b(self) -> Array:
        """The summed gradient at 0."""
        U, f, pivots = self.root
        return self.linear - ((U.T * pivots) @ f).reshape(self.linear.shape)

    @property
    def c(self) -> Array:
        """The summed loss at 0."""
        return self.value(np.zeros_like(self.linear))

    def value(self, x: Array) -> Array:
        """Return the summed loss at ``x``, for each target."""
        U, f, pivots = self.root
        misses = np.sqrt(pivots)[:, None] * (U @ x.reshape(self.dim, -1) - f)
        squares = ((misses**2).sum(axis=0) + self.residual).reshape(self.constant.shape)
        return np.asarray(squares / 2 + (self.linear * x).sum(axis=0) + self.constant)

    def with_rows(self, rows: Rows) -> "Evidence":
        """Return this evidence and that of ``rows``, at ``O(dim**2)`` a row."""
        factor, block = aligned_copy(self.factor), new_block(self.factor)
        for part, chunk in rows.chunks():
            absorb(factor, chunk, np.array(rows.weights[part]), 1.0, self.columns, block)
        return replace(self, factor=factor)

    def faded(self, discount: float) -> "Evidence":
        """Return this evidence times ``discount``."""
        factor = self.factor.copy()
        factor[: layout.TOP] *= discount
        return Evidence(factor, discount * self.linear, discount * self.constant)

    def __add__(self, other: "Evidence") -> "Evidence":
        if other.linear.shape != self.linear.shape:
            raise FtrlError(
                f"evidence for decisions of shapes {self.linear.shape} and {other.linear.shape}"
                " cannot be merged"
            )
        factor = aligned_copy(self.factor)
        combine(factor, other.factor, self.columns, new_block(factor))
        return Evidence(factor, self.linear + other.linear, self.constant + other.constant)

    def rerooted(self, root: Rows, residual: Array, sums: Array, totals: Array) -> "Evidence":
        """Return this evidence with other rows, given as a root and their own column sums."""
        factor = Evidence.of(self.linear.shape, root).factor
        factor[layout.PIVOT, self.dim : self.columns] += residual
        factor[layout.ENERGY : layout.TOTALS, : self.columns] = sums
        factor[layout.TOTALS, : len(totals)] = totals
        return replace(self, factor=factor)

    def copied(self, sources: Ints) -> "Evidence":
        """Return the evidence of rows whose feature i is their ``sources[i]``, or 0 for -1."""
        (U, f, pivots), kept = self.root, sources >= 0
        sums = self.factor[layout.ENERGY : layout.TOTALS, : self.columns].copy()
        sums[:, : self.dim] = sums[:, sources] * kept
        root, totals = Rows(U[:, sources] * kept, f, pivots), self.factor[layout.TOTALS, :2]
        linear = (self.linear[sources].T * kept).T
        return replace(self, linear=linear).rerooted(root, self.residual, sums, totals)

    def moved(self, places: Ints, dim: int) -> "Evidence":
        """Return the same evidence over ``dim`` features, feature i being at ``places[i]``.

        Features past the end of ``places`` must have always been 0, and are dropped.
        """
        kept = len(places)
        linear = np.zeros((dim, *self.linear.shape[1:]))
        linear[places] = self.linear[:kept]
        wide = Evidence(new_factor(dim, self.constant.size), linear, self.constant)
        columns = np.r_[places, dim : wide.columns]
        source = self.factor[: layout.TOP + kept, np.r_[:kept, self.dim : self.columns]]
        wide.factor[: layout.TOTALS, columns] = source[: layout.TOTALS]
        wide.factor[layout.TOTALS, :2] = self.factor[layout.TOTALS, :2]
        wide.factor[np.ix_(layout.TOP + places, columns)] = source[layout.TOP :]
        if (np.diff(places) > 0).all():
            return wide  # still triangular
        sums = wide.factor[layout.ENERGY : layout.TOTALS, : wide.columns]
        return wide.rerooted(wide.root, wide.residual, sums, wide.factor[layout.TOTALS, :2])
