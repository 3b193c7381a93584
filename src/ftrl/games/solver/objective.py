"""The sum of the losses so far, and the objective that a leader minimises."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import add_into, inner_loop
from ftrl.games.losses import LossArrays, RoundLoss, packed
from ftrl.games.losses.runs import LossRun
from ftrl.games.regularizers import L1, Regularizer, Zero
from ftrl.maths import scores

FOLDABLE = (packed.LINEAR, packed.QUADRATIC, scores.SQUARED)
KINKED = (scores.ABSOLUTE, scores.HINGE)


@inner_loop
def fold(losses: packed.Packed, t: int, Q: Array, b: Array) -> float:
    """Add loss ``t``, of a foldable kind, to ``(Q, b)``, and return its constant."""
    kind, rows, labels, weights, matrices = losses
    if kind == scores.SQUARED:
        for i in range(b.size):
            add_into(Q[i], weights[t] * rows[t, i], rows[t])
        add_into(b, -weights[t] * labels[t], rows[t])
        return float(0.5 * weights[t] * labels[t] ** 2)
    add_into(b, 1.0, rows[t])
    if kind == packed.LINEAR:
        return 0.0
    for i in range(b.size):
        add_into(Q[i], 1.0, matrices[t, i])
    return float(labels[t])


class Local(NamedTuple):
    """A function near a point."""

    value: float
    gradient: Array
    size: float  # of the terms that were summed into the gradient: the scale of its rounding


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
        self.convex = True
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


def charged(charges: tuple[float, float], x: Array) -> Any:
    """Return ``l1‖x‖₁ + l2‖x‖²/2`` for a point, or for each row of points."""
    l1, l2 = charges
    if not l1 and not l2:
        return 0.0
    return l1 * np.abs(x).sum(axis=-1) + 0.5 * l2 * np.square(x).sum(axis=-1)


@dataclass(frozen=True)
class Objective:
    """``evidence + strength ψ + l1‖x‖₁ + l2‖x‖²/2 + hint'x``, where ψ is smooth."""

    evidence: LossSum
    regularizer: Regularizer
    strength: float
    l1: float
    l2: float
    hint: Array

    @staticmethod
    def of(
        evidence: LossSum, regularizer: Regularizer, rate: float, rounds: int, hint: Array
    ) -> "Objective":
        """Return the objective after ``rounds`` rounds."""
        l1, l2 = (rounds * charge for charge in regularizer.charges)
        if isinstance(regularizer, Zero):
            return Objective(evidence, Zero(), 0.0, isinstance(regularizer, L1) / rate, 0.0, hint)
        return Objective(evidence, regularizer, 1.0 / rate, l1, l2, hint)

    def _extra(self, x: Array) -> float:
        penalty = self.strength * self.regularizer.value(x) if self.strength else 0.0
        return float(penalty + charged((self.l1, self.l2), x) + self.hint @ x)

    def value(self, x: Array) -> float:
        return self.evidence.value(x) + self._extra(x)

    def local(self, x: Array) -> Local:
        """Return the whole value, with the gradient of all but the kinks and the L1 term."""
        value, gradient, size = self.evidence.local(x)
        pull = self.strength * self.regularizer.gradient(x) + self.l2 * x
        size += float(np.linalg.norm(pull) + np.linalg.norm(self.hint)) + self.l1
        return Local(value + self._extra(x), gradient + pull + self.hint, size)

    def hessian(self, x: Array) -> Array:
        bend = self.strength * self.regularizer.hessian(x) + self.l2 * np.eye(x.size)
        return self.evidence.hessian(x) + bend
