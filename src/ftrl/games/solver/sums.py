"""The sum of the losses so far."""

import copy
import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.games.losses import LossArrays, RoundLoss, packed
from ftrl.games.losses.runs import LossRun
from ftrl.maths import scores

FOLDABLE = (packed.LINEAR, packed.QUADRATIC, scores.SQUARED)
KINKED = (scores.ABSOLUTE, scores.HINGE)


class Local(NamedTuple):
    """A function near a point."""

    value: float
    gradient: Array
    size: float  # of the terms that were summed into the gradient: the scale of its rounding

    @property
    def finite(self) -> bool:
        return math.isfinite(self.value) and bool(np.isfinite(self.gradient).all())


class Kinks(NamedTuple):
    """``Σ max(low r, high r)``, where ``r = rows @ x - offsets``."""

    rows: Array
    offsets: Array
    low: Array
    high: Array

    def value(self, x: Array) -> float:
        r = self.rows @ x - self.offsets
        return float(np.maximum(self.low * r, self.high * r).sum())


class LossSum:
    """A sum of losses. Linear and quadratic ones fold into ``x'Qx/2 + b'x + c``; others are kept.

    Squared rows fold only if asked, since that takes dim² memory and squares their rounding.
    """

    def __init__(self, dim: int, *, fold_rows: bool) -> None:
        self.dim, self.fold_rows = dim, fold_rows
        self.Q: Array | None = None
        self.b, self.c = np.zeros(dim), 0.0
        self.convex, self.strong_convexity = True, 0.0
        self._batches: dict[int, list[LossArrays]] = {}
        self.objects: list[RoundLoss] = []

    @staticmethod
    def of_dual_state(theta: Array) -> "LossSum":
        """Return the linearized losses, ``-theta'x``."""
        evidence = LossSum(theta.size, fold_rows=True)
        evidence.b = -theta
        return evidence

    def folds(self, group: LossRun) -> bool:
        kinds = FOLDABLE if self.fold_rows else FOLDABLE[:2]
        return isinstance(group, LossArrays) and group.kind in kinds

    def add(self, group: LossRun, *, convex: bool) -> None:
        self.convex &= convex
        self.strong_convexity += float(group.strong_convexity.sum())
        if not isinstance(group, LossArrays):
            self.objects += group.losses
        elif not self.folds(group):
            self._batches.setdefault(group.kind, []).append(group)
        elif group.kind == packed.LINEAR:
            self.b = self.b + group.row_sum
        elif group.kind == packed.QUADRATIC:
            self._fold(group.matrices.sum(axis=0), group.rows.sum(axis=0), group.labels.sum())
        else:
            pulls = group.weights * group.labels
            Q = (group.rows.T * group.weights) @ group.rows
            self._fold(Q, -pulls @ group.rows, float(0.5 * pulls @ group.labels))

    def _fold(self, Q: Array, b: Array, c: float) -> None:
        self.Q = Q if self.Q is None else self.Q + Q
        self.b, self.c = self.b + b, self.c + c

    def plus(self, group: LossRun) -> "LossSum":
        """Return the sum with more losses, leaving this one as it is."""
        more = copy.copy(self)
        more._batches = {batch.kind: [batch] for batch in self.batches}
        more.objects = list(self.objects)
        more.add(group, convex=bool(group.convex.all()))
        return more

    @property
    def batches(self) -> list[LossArrays]:
        for parts in self._batches.values():
            if len(parts) > 1:
                parts[:] = [LossArrays.join(parts)]
        return [parts[0] for parts in self._batches.values()]

    @property
    def is_quadratic(self) -> bool:
        return not self._batches and not self.objects

    @property
    def is_linear(self) -> bool:
        return self.is_quadratic and self.Q is None

    def value(self, x: Array) -> float:
        value = self.b @ x + self.c + (0.0 if self.Q is None else 0.5 * x @ self.Q @ x)
        value += sum(batch.values(x).sum() for batch in self.batches)
        return float(value + sum(loss.value(x) for loss in self.objects))

    def local(self, x: Array) -> Local:
        """Return the whole value, with the gradient of all but the `kinks`."""
        value, gradient, size = self.b @ x + self.c, self.b.copy(), np.abs(self.b)
        if self.Q is not None:
            value += 0.5 * x @ self.Q @ x
            gradient += self.Q @ x
            size += np.abs(self.Q) @ np.abs(x)
        for batch in self.batches:
            values, slopes, curvatures = batch.weights * batch.derivatives(x)
            value += values.sum()
            magnitudes = np.abs(batch.rows)
            if batch.kind in KINKED:
                size += batch.weights @ magnitudes
            else:
                gradient += slopes @ batch.rows
                size += (np.abs(slopes) + curvatures * (magnitudes @ np.abs(x))) @ magnitudes
        for loss in self.objects:
            slope = loss.gradient(x)
            value, gradient, size = value + loss.value(x), gradient + slope, size + np.abs(slope)
        return Local(float(value), gradient, float(np.linalg.norm(size)))

    def hessian(self, x: Array) -> Array:
        H = np.zeros((self.dim, self.dim)) if self.Q is None else self.Q.copy()
        for batch in self.batches:
            if batch.kind not in KINKED:
                H += (batch.rows.T * (batch.weights * batch.derivatives(x)[2])) @ batch.rows
        for loss in self.objects:
            H += loss.hessian(x)
        return H

    def kinks(self) -> Kinks | None:
        """Return the absolute and hinge losses, if there are any."""
        parts = []
        for batch in self.batches:
            rows, y, w = batch.rows, batch.labels, batch.weights
            if batch.kind == scores.ABSOLUTE:
                parts.append((rows, y, -w, w))
            elif batch.kind == scores.HINGE:
                one = np.ones(len(batch))
                parts += [(rows, one, -w * y, 0 * one), (rows, -one, 0 * one, w * (1 - y))]
        if not parts:
            return None
        every = Kinks(*map(np.concatenate, zip(*parts, strict=True)))
        return Kinks(*(part[every.low < every.high] for part in every))
