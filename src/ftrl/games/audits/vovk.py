"""The audit of the Vovk-Azoury-Warmuth forecaster."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, dot, multiply_into, scale_into
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Audit, Rounds
from ftrl.games.audits.log import (
    ALLOWED,
    CHARGE,
    RESIDUAL,
    ROUNDING,
    STABILITY,
    diagonal_size,
)
from ftrl.games.domains.geometry import length
from ftrl.games.losses import LossArrays
from ftrl.games.losses.packed import PackedLosses
from ftrl.games.losses.runs import LossRun
from ftrl.maths import scores
from ftrl.maths.cholesky import add_outer, rotate_in, solve


@kernel
def _books(A: Array, L: Array, b: Array, losses: PackedLosses, points: Array, log: Array) -> None:
    _, rows, labels, weights, _ = losses
    work = b.copy()
    solve(L, work)
    fit = dot(b, work)  # twice what ridge regression saves over predicting 0
    for t in range(len(points) - 1):
        a, y, weight, x = rows[t], labels[t], weights[t], points[t]
        add_outer(A, weight, a)
        scale_into(work, math.sqrt(weight), a)
        growth = rotate_in(L, work)
        multiply_into(work, A, x)
        size = length(work) + length(b) + 1e-6 * diagonal_size(A) * length(x)
        add_into(work, -1.0, b)
        log[RESIDUAL, t] = length(work) / (size + TINY)

        add_into(b, weight * y, a)
        scale_into(work, 1.0, b)
        solve(L, work)
        old_fit, fit, s = fit, dot(b, work), dot(a, x)
        log[STABILITY, t + 1] = 0.5 * (fit - old_fit + weight * s * (s - 2.0 * y))
        log[ALLOWED, t + 1] = -0.5 * weight * y * y * math.expm1(-growth)
        log[CHARGE, t + 1] = 0.5 * growth
        log[ROUNDING, t + 1] = 1e-8 * (fit + weight * y * y)


def require_squared(group: LossRun) -> LossArrays:
    if not (isinstance(group, LossArrays) and (group.kind == scores.SQUARED or not len(group))):
        raise FtrlError("VovkAzouryWarmuth plays only against losses.Squared")
    return group


class VovkAudit(Audit):
    """The leader here is plain ridge regression, on which the forecaster improves."""

    linearized = False

    def __init__(self, dim: int, strength: float) -> None:
        super().__init__()
        self._strength, self._b = strength, np.zeros(dim)
        self._A, self._L = strength * np.eye(dim), math.sqrt(strength) * np.eye(dim, order="F")
        self._largest_square = self._saved = 0.0

    def _fill(self, rounds: Rounds, log: Array) -> None:
        batch = require_squared(rounds.stretch.losses)
        _books(self._A, self._L, self._b, batch.arrays, rounds.stretch.points, log)
        squares = batch.weights * batch.labels**2
        self._largest_square = squares.max(initial=self._largest_square)
        self._saved += (0.5 * squares - rounds.values).sum()

    def penalty(self, u: Array) -> float:
        return float(0.5 * self._strength * u @ u)

    def surrogate_regret(self, u: Array) -> float:
        return float(self._b @ u - 0.5 * u @ self._A @ u + self.penalty(u) - self._saved)

    def bound(self, u: Array) -> float:
        return self.penalty(u) + self._largest_square * self.charge
