"""Learners for exp-concave losses, which measure distance by ``A = λI + γ Σ g g'``."""

import math
from typing import Self

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, dot, multiply_into, scale_into
from ftrl.errors import FtrlError, require_positive
from ftrl.games.audit import ALLOWED, CHARGE, RESIDUAL, ROUNDING, STABILITY, Audit, NoBound, Rounds
from ftrl.games.cholesky import add_outer, rotate_in, solve_factored
from ftrl.games.domains import Domain, Simplex
from ftrl.games.domains.geometry import SIMPLEX, Shape, length, outside, unbalanced
from ftrl.games.domains.programs import minimize_quadratic
from ftrl.games.learner import Learner
from ftrl.games.losses import Batch
from ftrl.games.losses.packed import Packed, evaluate

Rule = tuple[Shape, float, float, bool]  # domain, γ, δ, and whether it follows the leader
Sums = tuple[Array, Array, Array]  # A, its factor, and c = δ Σ (γ g'x - 1) g


def _start(dim: int, strength: float) -> Sums:
    return strength * np.eye(dim), math.sqrt(strength) * np.eye(dim), np.zeros(dim)


@kernel
def _play(rule: Rule, sums: Sums, losses: Packed, points: Array) -> int:
    (shape, gamma, delta, leads), (A, R, c) = rule, sums
    g = np.empty(c.size)
    for t in range(len(points) - 1):
        x, after = points[t], points[t + 1]
        if not math.isfinite(evaluate(losses, t, x, g) + dot(g, g)):
            return t
        add_outer(A, gamma, g)
        if leads:
            add_into(c, delta * (gamma * dot(g, x) - 1.0), g)
        else:
            multiply_into(c, A, x)
            add_into(c, -1.0, g)
        if shape[0] != SIMPLEX:  # where the free minimiser is feasible, a round costs dim²
            scale_into(after, math.sqrt(gamma), g)
            rotate_in(R, after)
            scale_into(after, 1.0, c)
            solve_factored(R, after)
            if outside(shape, after) <= 0:
                continue
        scale_into(after, 1.0, x)
        if not minimize_quadratic(shape, A, c, after):
            return t
    return len(points) - 1


@kernel
def _books(rule: Rule, sums: Sums, points: Array, gradients: Array, log: Array) -> float:
    """Fill the log, and return the sum of the surrogate losses' constants."""
    (shape, gamma, delta, leads), (A, R, c) = rule, sums
    force, step, bent, constant = np.empty(c.size), np.empty(c.size), np.empty(c.size), 0.0
    for i in range(1, len(points)):
        g, before, x = gradients[i - 1], points[i - 1], points[i]
        score = dot(g, before)
        slope = delta + (1.0 - delta) * gamma * score  # of the surrogate along g; 1 if δ = 1
        add_outer(A, gamma, g)
        add_into(c, gamma * score - slope, g)
        constant += score * (0.5 * gamma * score - slope)
        scale_into(force, math.sqrt(gamma), g)
        growth = rotate_in(R, force)

        scale_into(step, 1.0, x)
        add_into(step, -1.0, before)
        multiply_into(bent, A, step)
        multiply_into(force, A, x)
        size = length(force) + length(g) + (length(c) if leads else 0.0)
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


class ONS(Learner):
    """Online Newton Step: ``x_{t+1} = Π(x_t - A_t⁻¹g_t)``, projected in the norm of ``A_t``.

    ``A_t = strength I + curvature Σ g g'``. Regret is logarithmic if every loss lies above
    its tangent plane by ``curvature (g'(u - x))²/2``; `tuned` finds a curvature that is safe.
    """

    _leads, _delta = False, 1.0

    def __init__(self, domain: Domain, curvature: float, strength: float = 1.0) -> None:
        super().__init__(domain)
        require_positive("curvature", curvature)
        require_positive("strength", strength)
        self.curvature, self.strength = float(curvature), float(strength)
        self._sums = _start(domain.dim, self.strength)

    @classmethod
    def tuned(cls, domain: Domain, exp_concavity: float, lipschitz: float) -> Self:
        """Return the learner for losses with this exp-concavity and largest gradient norm."""
        require_positive("exp_concavity", exp_concavity)
        require_positive("lipschitz", lipschitz)
        if not domain.bounded:
            raise FtrlError(f"tuning needs the diameter of the domain, and {domain!r} has none")
        curvature = 0.5 * min(exp_concavity, 1.0 / (lipschitz * domain.diameter))
        return cls(domain, curvature, 1.0 / (curvature * domain.diameter**2))

    @property
    def _rule(self) -> Rule:
        return self.domain.shape, self.curvature, self._delta, self._leads

    def _advance(self, batch: Batch, points: Array, hints: Array) -> int:
        return _play(self._rule, self._sums, batch.arrays, points)

    def audit(self) -> Audit:
        return NewtonAudit(self._rule, self.domain, self.strength)

    def __repr__(self) -> str:
        settings = f"curvature={self.curvature}, strength={self.strength}"
        return f"{type(self).__name__}({self.domain!r}, {settings})"


class FTAL(ONS):
    """Follow-the-Approximate-Leader: FTRL on ``g'(x - x_t) + curvature (g'(x - x_t))²/2``."""

    _leads = True


class PortfolioONS(FTAL):
    """The portfolio rule of Agarwal et al. 2006, as the portfolio literature runs it.

    It is FTAL with its target scaled by ``delta``. Unless that is 1, it has no bound here.
    """

    def __init__(self, assets: int, beta: float = 1.0, delta: float = 0.125) -> None:
        require_positive("beta", beta)
        require_positive("delta", delta)
        super().__init__(Simplex(assets), curvature=beta, strength=beta)
        self._delta = float(delta)


class NewtonAudit(Audit):
    assumes_curvature = True

    def __init__(self, rule: Rule, domain: Domain, strength: float) -> None:
        super().__init__()
        self._rule, self._strength = rule, strength
        self._sums, self._constant = _start(domain.dim, strength), 0.0
        self._first = domain.project(np.zeros(domain.dim))

    def _fill(self, rounds: Rounds, log: Array) -> None:
        if not self.rounds:
            log[RESIDUAL, 0] = length(rounds.points[0] - self._first)
        self._constant += _books(self._rule, self._sums, rounds.points, rounds.gradients, log)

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
