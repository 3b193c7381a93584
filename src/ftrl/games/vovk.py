"""The Vovk-Azoury-Warmuth forecaster: ridge regression that counts the coming row."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, as_floats, dot, multiply_into, scale_into
from ftrl.errors import FtrlError, require_positive
from ftrl.games.audit import ALLOWED, CHARGE, RESIDUAL, ROUNDING, STABILITY, Audit, Rounds
from ftrl.games.cholesky import add_outer, rotate_in, solve_factored
from ftrl.games.domains import Reals
from ftrl.games.domains.geometry import length
from ftrl.games.learner import Learner
from ftrl.games.losses import Batch, Loss, Squared
from ftrl.games.losses.batch import Group
from ftrl.games.losses.packed import Packed
from ftrl.maths import scores


@kernel
def _play(R: Array, b: Array, losses: Packed, points: Array) -> int:
    _, rows, labels, weights, _ = losses
    played = len(points) - 1
    for t in range(len(points)):
        x = points[t]
        if t < played and not math.isfinite(weights[t] * (dot(rows[t], rows[t]) + labels[t] ** 2)):
            played = t
        if t < played:
            scale_into(x, math.sqrt(weights[t]), rows[t])
            rotate_in(R, x)
        scale_into(x, 1.0, b)
        solve_factored(R, x)
        if t == played:
            break
        add_into(b, weights[t] * labels[t], rows[t])
    return played


@kernel
def _books(A: Array, R: Array, b: Array, losses: Packed, points: Array, log: Array) -> None:
    _, rows, labels, weights, _ = losses
    work = b.copy()
    solve_factored(R, work)
    fit = dot(b, work)  # twice what ridge regression saves over predicting 0
    for t in range(len(points) - 1):
        a, y, weight, x = rows[t], labels[t], weights[t], points[t]
        add_outer(A, weight, a)
        scale_into(work, math.sqrt(weight), a)
        growth = rotate_in(R, work)
        multiply_into(work, A, x)
        size = length(work) + length(b)
        add_into(work, -1.0, b)
        log[RESIDUAL, t] = length(work) / (size + TINY)

        add_into(b, weight * y, a)
        scale_into(work, 1.0, b)
        solve_factored(R, work)
        old_fit, fit, s = fit, dot(b, work), dot(a, x)
        log[STABILITY, t + 1] = 0.5 * (fit - old_fit + weight * s * (s - 2.0 * y))
        log[ALLOWED, t + 1] = -0.5 * weight * y * y * math.expm1(-growth)
        log[CHARGE, t + 1] = 0.5 * growth
        log[ROUNDING, t + 1] = 1e-8 * (fit + weight * y * y)


def _squared(group: Group) -> Batch:
    if not (isinstance(group, Batch) and (group.kind == scores.SQUARED or not len(group))):
        raise FtrlError("VovkAzouryWarmuth plays only against losses.Squared")
    return group


class VovkAzouryWarmuth(Learner):
    """Online regression with logarithmic regret and no bound on the decisions.

    It sees each row's features before it decides: `play` shows them, or call `expect`.
    """

    def __init__(self, dim: int, strength: float = 1.0) -> None:
        super().__init__(Reals(dim))
        require_positive("strength", strength)
        self.strength = float(strength)
        self._R, self._b = math.sqrt(strength) * np.eye(dim), np.zeros(dim)

    def expect(self, features: ArrayLike) -> None:
        """Decide again, for a coming row with these features."""
        R, self._x = self._R.copy(), as_floats("features", features, self.domain.dim)
        rotate_in(R, self._x)
        self._x[:] = self._b
        solve_factored(R, self._x)

    def preview(self, loss: Loss) -> None:
        if isinstance(loss, Squared):
            self.expect(math.sqrt(loss.weight) * loss.a)

    def _advance(self, batch: Batch, points: Array, hints: Array) -> int:
        return _play(self._R, self._b, _squared(batch).arrays, points)

    def audit(self) -> Audit:
        return VovkAudit(self.domain.dim, self.strength)

    def __repr__(self) -> str:
        return f"VovkAzouryWarmuth({self.domain.dim}, strength={self.strength})"


class VovkAudit(Audit):
    """The leader here is plain ridge regression, on which the forecaster improves."""

    linearized = False

    def __init__(self, dim: int, strength: float) -> None:
        super().__init__()
        self._strength, self._b = strength, np.zeros(dim)
        self._A, self._R = strength * np.eye(dim), math.sqrt(strength) * np.eye(dim)
        self._largest_square = self._saved = 0.0

    def _fill(self, rounds: Rounds, log: Array) -> None:
        batch = _squared(rounds.losses)
        _books(self._A, self._R, self._b, batch.arrays, rounds.points, log)
        squares = batch.weights * batch.labels**2
        self._largest_square = squares.max(initial=self._largest_square)
        self._saved += (0.5 * squares - rounds.values).sum()

    def penalty(self, u: Array) -> float:
        return float(0.5 * self._strength * u @ u)

    def surrogate_regret(self, u: Array) -> float:
        return float(self._b @ u - 0.5 * u @ self._A @ u + self.penalty(u) - self._saved)

    def bound(self, u: Array) -> float:
        return self.penalty(u) + self._largest_square * self.charge
