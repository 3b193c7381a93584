"""The audit of the learners that measure distance by ``A = λI + γ Σ g g'``."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, dot, multiply_into, scale_into
from ftrl.games.audits.base import Audit, NoBound, Rounds
from ftrl.games.audits.log import (
    ALLOWED,
    CHARGE,
    RESIDUAL,
    ROUNDING,
    STABILITY,
    diagonal_size,
)
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import Shape, length, unbalanced
from ftrl.maths.cholesky import add_outer, rotate_in

NewtonRule = tuple[Shape, float, float, bool]  # domain, γ, δ, and whether it follows the leader
Sums = tuple[Array, Array, Array]  # A, its factor, and c = δ Σ (γ g'x - 1) g


def first_sums(dim: int, strength: float) -> Sums:
    return strength * np.eye(dim), math.sqrt(strength) * np.eye(dim, order="F"), np.zeros(dim)


@kernel
def _books(rule: NewtonRule, sums: Sums, points: Array, gradients: Array, log: Array) -> float:
    """Fill the log, and return the sum of the surrogate losses' constants."""
    (shape, gamma, delta, leads), (A, L, c) = rule, sums
    force, step, bent, constant = np.empty(c.size), np.empty(c.size), np.empty(c.size), 0.0
    for i in range(1, len(points)):
        g, before, x = gradients[i - 1], points[i - 1], points[i]
        score = dot(g, before)
        slope = delta + (1.0 - delta) * gamma * score  # of the surrogate along g; 1 if δ = 1
        add_outer(A, gamma, g)
        add_into(c, gamma * score - slope, g)
        constant += score * (0.5 * gamma * score - slope)
        scale_into(force, math.sqrt(gamma), g)
        growth = rotate_in(L, force)

        scale_into(step, 1.0, x)
        add_into(step, -1.0, before)
        multiply_into(bent, A, step)
        multiply_into(force, A, x)
        size = length(force) + length(g) + (length(c) if leads else 0.0)
        size += 1e-6 * diagonal_size(A) * (length(x) + length(before))
        if leads:  # F_t(x_t) = F_{t+1}(x_t), so stability is a difference of F_{t+1}
            for j in range(c.size):
                force[j] = c[j] - force[j]
            log[STABILITY, i] = dot(force, step) + 0.5 * dot(bent, step)
        else:
            scale_into(force, -1.0, bent)
            add_into(force, -1.0, g)
            log[STABILITY, i] = -dot(g, step) - 0.5 * dot(bent, step)
        log[RESIDUAL, i] = unbalanced(shape, x, force) / (size + TINY)
        log[ALLOWED, i] = -0.5 * slope * slope * math.expm1(-growth) / gamma
        log[CHARGE, i] = 0.5 * growth / gamma
        log[ROUNDING, i] = 1e-9 * size * (length(x) + length(before))
    return constant


class NewtonAudit(Audit):
    assumes_curvature = True

    def __init__(self, rule: NewtonRule, domain: Domain, strength: float) -> None:
        super().__init__()
        self._rule, self._strength = rule, strength
        self._sums, self._constant = first_sums(domain.dim, strength), 0.0
        self._first = domain.origin

    def _fill(self, rounds: Rounds, log: Array) -> None:
        if not self.rounds:
            log[RESIDUAL, 0] = length(rounds.stretch.points[0] - self._first)
        self._constant += _books(
            self._rule, self._sums, rounds.stretch.points, rounds.gradients, log
        )

    def penalty(self, u: Array) -> float:
        first, leads = self._first, self._rule[3]
        squares = u @ u - first @ first if leads else (u - first) @ (u - first)
        return float(0.5 * self._strength * squares)

    def surrogate_regret(self, u: Array) -> float:
        A, _, c = self._sums
        return float(c @ u - 0.5 * (u @ A @ u - self._strength * u @ u) - self._constant)

    def bound(self, u: Array) -> float:
        if (delta := self._rule[2]) != 1:
            raise NoBound(f"no bound: delta={delta:g} moves the leader; the bound needs delta=1")
        return float(0.5 * self._strength * u @ u + self.charge)

    def require_surrogate(self, excess: float, convex: str | None) -> None:
        super().require_surrogate(excess, convex)
        if excess > 0 and self._rule[2] == 1:
            raise NoBound(
                f"no bound: the losses bend less than curvature={self._rule[1]:g} assumes;"
                " lower it, or use exp-concave losses"
            )
