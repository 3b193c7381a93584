"""Built-in losses of many rounds, evaluated together."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import is_semidefinite
from ftrl.games.losses import packed
from ftrl.games.losses.base import RoundLoss
from ftrl.maths import scores


class LossArrays:
    """Built-in losses of one kind, as arrays. Make one with, say, ``Logistic.rows(A, y)``."""

    def __init__(self, make: Callable[..., RoundLoss], arrays: packed.PackedLosses) -> None:
        self.make, self.arrays = make, arrays  # `make` is the class of the losses
        self.kind, self.rows, self.labels, self.weights, self.matrices = arrays

    @staticmethod
    def join(batches: Sequence["LossArrays"]) -> "LossArrays":
        """Return batches of one kind as one."""
        parts = zip(*(batch.arrays[1:] for batch in batches), strict=True)
        rows, labels, weights, matrices = map(np.concatenate, parts)
        return LossArrays(batches[0].make, (batches[0].kind, rows, labels, weights, matrices))

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, start: int, stop: int) -> "LossArrays":
        if start == 0 and stop >= len(self):
            return self
        cut = slice(start, stop)
        arrays = self.rows[cut], self.labels[cut], self.weights[cut], self.matrices[cut]
        return LossArrays(self.make, (self.kind, *arrays))

    def __iter__(self) -> Iterator[RoundLoss]:
        if self.kind == packed.LINEAR:
            return map(self.make, self.rows)
        if self.kind == packed.QUADRATIC:
            return map(self.make, self.matrices, self.rows, self.labels)
        return map(self.make, self.rows, self.labels, self.weights)

    @cached_property
    def convex(self) -> Any:
        """Whether each loss is convex."""
        convex = np.ones(len(self), dtype=bool)
        if self.kind == packed.QUADRATIC and (doubtful := self.strong_convexity == 0).any():
            convex[doubtful] = is_semidefinite(
                self.matrices if doubtful.all() else self.matrices[doubtful]
            )
        return convex

    @cached_property
    def strong_convexity(self) -> Array:
        """Each loss's modulus in the Euclidean norm: its least curvature anywhere."""
        if self.kind == packed.QUADRATIC:
            return _least_eigenvalues(self.matrices)
        if self.kind == scores.SQUARED and self.rows.shape[1] == 1:
            return self.weights * self.rows[:, 0] ** 2
        return np.zeros(len(self))

    @cached_property
    def row_sum(self) -> Array:
        return np.ones(len(self)) @ self.rows

    def along(self, points: Array) -> tuple[Array, Array]:
        """Return each loss's value and gradient at its own point."""
        if self.kind == packed.LINEAR:
            values, self.row_sum = packed.dots_and_sum(self.rows, points)  # one pass, not two
            return values, self.rows
        values, gradients = np.empty(len(self)), np.empty_like(self.rows)
        packed.evaluate_along(self.arrays, points, values, gradients)
        return values, gradients

    def values(self, x: Array) -> Array:
        """Return each loss's value at one point."""
        if self.kind == packed.LINEAR:
            return self.rows @ x
        if self.kind == packed.QUADRATIC:
            return np.asarray((0.5 * (self.matrices @ x) + self.rows) @ x + self.labels)
        return np.asarray(self.weights * self.derivatives(x)[0])

    def derivatives(self, x: Array) -> Array:
        """Return the values, slopes and curvatures of row losses at ``x``, before weighting."""
        out = np.empty((3, len(self)))
        packed.evaluate_rows(self.kind, self.rows @ x, self.labels, out)
        return out


def _least_eigenvalues(matrices: Array) -> Array:
    """Return each least eigenvalue, lowered by its rounding error, or 0 if that is more."""
    least, repeats = np.empty(len(matrices)), np.empty(len(matrices), dtype=bool)
    packed.screen_curvatures(matrices, least, repeats)
    if (unknown := np.isnan(least)).any():
        spectra = np.linalg.eigvalsh(matrices[unknown])
        least[unknown] = np.maximum(spectra[:, 0] - 1e-14 * spectra.sum(axis=1), 0.0)
    return np.asarray(least[~repeats][np.cumsum(~repeats) - 1])
