"""Learners for exp-concave losses, which measure distance by ``A = λI + γ Σ g g'``."""

import math
from typing import Self

import numpy as np

from ftrl._native.compile import kernel
from ftrl._native.vectors import add_into, dot, multiply_into, scale_into
from ftrl.errors import FtrlError, require_positive
from ftrl.games.audits.base import (
    Audit,
)
from ftrl.games.audits.newton import NewtonAudit, NewtonRule, Sums, first_sums
from ftrl.games.domains import Domain, Simplex
from ftrl.games.domains.geometry import SIMPLEX, outside
from ftrl.games.domains.programs import minimize_quadratic
from ftrl.games.learners.base import GameLearner
from ftrl.games.losses.packed import Course, evaluate
from ftrl.games.stretch import Stretch
from ftrl.maths.cholesky import add_outer, rotate_in, solve


@kernel
def _play(rule: NewtonRule, sums: Sums, course: Course) -> int:
    losses, points, played, _ = course
    (shape, gamma, delta, leads), (A, L, c) = rule, sums
    g = np.empty(c.size)
    for t in range(len(points) - 1):
        x, after = points[t], points[t + 1]
        if not math.isfinite(evaluate(losses, t, played[t], g) + dot(g, g)):
            return t
        add_outer(A, gamma, g)
        if leads:
            add_into(c, delta * (gamma * dot(g, x) - 1.0), g)
        else:
            multiply_into(c, A, x)
            add_into(c, -1.0, g)
        # If the unconstrained minimiser is feasible, a round costs only dim².
        if shape[0] != SIMPLEX:
            scale_into(after, math.sqrt(gamma), g)
            rotate_in(L, after)
            scale_into(after, 1.0, c)
            solve(L, after)
            if outside(shape, after) <= 0:
                continue
        scale_into(after, 1.0, x)
        if not minimize_quadratic(shape, A, c, after):
            return t
    return len(points) - 1


class ONS(GameLearner):
    """Online Newton Step: ``x_{t+1} = Π(x_t - A_t⁻¹g_t)``, projected in the norm of ``A_t``.

    ``A_t = strength I + curvature Σ g g'``. Regret is logarithmic if every loss lies above
    its tangent plane by ``curvature (g'(u - x))²/2``; `tuned` finds a curvature that is safe.
    """

    _leads, _delta = False, 1.0

    def __init__(self, domain: Domain, curvature: float, strength: float = 1.0) -> None:
        super().__init__(domain)
        if not domain.built_in:
            raise FtrlError(f"Newton steps project in a norm of their own, which {domain!r} cannot")
        require_positive("curvature", curvature)
        require_positive("strength", strength)
        self.curvature, self.strength = float(curvature), float(strength)
        self._sums = first_sums(domain.dim, self.strength)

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
    def _rule(self) -> NewtonRule:
        return self.domain.shape, self.curvature, self._delta, self._leads

    def _advance(self, stretch: Stretch) -> int:
        return _play(self._rule, self._sums, stretch.course)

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
