"""How a constrained minimiser moves when the gradient of its objective does."""

from collections.abc import Callable

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.games.domains import Ball, Domain, Simplex
from ftrl.games.domains.geometry import TOUCHING
from ftrl.games.domains.programs import minimize_within
from ftrl.games.solver.objective import GameObjective


class Kink(FtrlError):
    """The decision has no derivative here, or only a one-sided one."""


class Optimality:
    """The optimality conditions at the minimiser ``x``, ready to be differentiated.

    A coordinate is free, held (by a wall or by L1), or at a kink, where it may move one way.
    """

    def __init__(self, objective: GameObjective, domain: Domain, x: Array) -> None:
        if objective.evidence.kinks() is not None:
            raise FtrlError("exact FTRL has tangents for smooth losses only, not hinge or absolute")
        if not domain.built_in:
            raise FtrlError(f"tangents need a built-in domain; {domain!r} has only a projection")
        simplex = isinstance(domain, Simplex)
        touching = TOUCHING * np.abs(x).max()
        if not objective.steep:  # a solver may leave dust where 0 is meant
            x = np.where(np.abs(x) <= touching, 0.0, x)
        self.x, self.l1 = x, 0.0 if simplex else objective.l1
        self.has_l1 = not simplex  # on the simplex the L1 norm is constant
        self.cusp = objective.steep and not x.any()
        _, gradient, size = objective.local(x)
        tolerance = 1e-9 * size

        self.normal, self.loose_normal, bend = None, None, 0.0
        if simplex:
            self.normal, gradient = np.ones(x.size), gradient - gradient @ x
        elif isinstance(domain, Ball) and x @ x >= domain.radius**2 * (1 - TOUCHING):
            bend = float(-(gradient + self.l1 * np.sign(x)) @ x / (x @ x))  # the multiplier
            gradient = gradient + bend * x
            if bend * domain.radius > tolerance:
                self.normal = x
            else:
                self.loose_normal = x

        at_top, at_bottom = domain.upper - x <= touching, x - domain.lower <= touching
        cornered = at_top | at_bottom | ((x == 0) & (self.l1 > 0))
        uphill = gradient + np.where(x >= 0, self.l1, -self.l1) > tolerance
        downhill = gradient + np.where(x > 0, self.l1, -self.l1) < -tolerance
        self.up, self.down = ~(at_top | (cornered & uphill)), ~(at_bottom | (cornered & downhill))
        if objective.barrier:  # which never reaches a wall, though a weight may underflow
            self.up = self.down = x > 0
        self._solve = self._factor(objective, bend)

    def _factor(self, objective: GameObjective, bend: float) -> Callable[[Array], Array]:
        """Return what applies H⁻¹ to columns, on the coordinates that can move."""
        moving, x = self.up | self.down, self.x
        psi = objective.regularizer
        diagonal = psi.diagonal(x) if psi is not None and objective.evidence.is_linear else None
        if diagonal is not None:
            inverse = moving / (objective.strength * diagonal + objective.l2 + bend)
            return lambda v: inverse[:, None] * v
        H = objective.hessian(x) + bend * np.eye(x.size)
        if self.normal is not None:  # moves keep to the normal's plane, so this changes none
            weight = np.median(np.abs(np.diag(H))) or 1.0
            H += weight * np.outer(self.normal, self.normal) / (self.normal @ self.normal)
        H = H[np.ix_(moving, moving)]
        try:
            np.linalg.cholesky(H - 1e-13 * np.diag(np.diag(H)))
        except np.linalg.LinAlgError:
            raise Kink("the objective is flat here, so the decision may jump") from None
        units = 1.0 / np.sqrt(np.diag(H))[:, None]

        def solve(v: Array) -> Array:
            out = np.zeros_like(v)
            out[moving] = units * np.linalg.solve(units * H * units.T, units * v[moving])
            return out

        return solve

    def _along_plane(self, columns: Array) -> Array:
        moves = self._solve(columns)
        if self.normal is not None:
            across = self._solve(self.normal[:, None])
            moves = moves - across * (self.normal @ moves) / (self.normal @ across)
        return moves

    def respond(self, v: Array, d_l1: float) -> tuple[Array, bool]:
        """Return dx for a change ``v`` of the smooth gradient, and whether it is one-sided."""
        x, one_way = self.x, self.up.astype(float) - self.down
        if self.cusp and v.any():
            raise Kink("the p-norm's dual map has no derivative at 0")
        if d_l1 and self.has_l1:
            if ((x == 0) & self.up & self.down).any():
                raise Kink("a weight is at 0 with no L1 term yet, and may leave it either way")
            v = v + d_l1 * np.where(x != 0, np.sign(x), one_way)
        free = -self._along_plane(v[:, None])[:, 0]

        kinks = np.flatnonzero(one_way)
        limits = np.zeros((x.size, kinks.size))  # dx must not point against any column
        limits[kinks, np.arange(kinks.size)] = one_way[kinks]
        if self.loose_normal is not None:
            limits = np.c_[limits, -self.loose_normal / np.linalg.norm(self.loose_normal)]
        if np.abs(free @ limits).max(initial=0.0) <= 1e-12 * np.abs(free).max():
            return free, False

        pushes = self._along_plane(limits)
        gram, count = limits.T @ pushes, limits.shape[1]
        gram += 1e-12 * np.trace(gram) * np.eye(count)
        multipliers, bounds = np.zeros(count), (np.zeros(count), np.full(count, np.inf))
        minimize_within(*bounds, False, gram, -free @ limits, multipliers)
        return free + pushes @ multipliers, True
