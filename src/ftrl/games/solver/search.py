"""Minimise an objective over a domain, and prove it by an optimality residual.

Each step is Newton's, on a model that keeps the domain and the kinks exact. Where those steps
stall, SciPy's SLSQP takes over. No point is returned unless its residual is small.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import TINY
from ftrl.errors import FtrlError
from ftrl.games.domains import Ball, Domain, Simplex
from ftrl.games.domains.geometry import absorb_l1, farthest, shrink, unbalanced
from ftrl.games.losses import RoundLoss
from ftrl.games.losses.runs import LossObjects
from ftrl.games.solver.objective import GameObjective, SmoothPart
from ftrl.games.solver.projected import descend
from ftrl.games.solver.steps import minimize_with_l1, step_with_kinks
from ftrl.games.solver.sums import Kinks, Local, LossSum

AIM, ACCEPT = 1e-13, 1e-7  # residuals, relative to the terms of the gradient


class NoMinimiser(FtrlError):
    """The objective is unbounded below, or the solver could not prove a point optimal."""


def reach_of(domain: Domain, x: Array) -> float:
    """Return a length that suits the neighbourhood of ``x``, even at the origin."""
    return float(np.linalg.norm(x)) + 1e-3 * min(domain.diameter, 1.0)


class _Step(NamedTuple):
    path: Callable[[float], Array]
    slopes: Array  # of the kinks, at the path's end


class _Search:
    def __init__(self, objective: GameObjective, domain: Domain) -> None:
        self.objective, self.domain = objective, domain
        self.kinks = objective.evidence.kinks()
        self.least_size, self.largest_size = TINY, math.inf
        if domain.bounded and not objective.strength:  # where every term of the gradient may fade
            size = objective.local(domain.origin).size
            self.least_size += 1e-6 * size if math.isfinite(size) else 0.0
        if self.kinks is not None and objective.l1:
            l1 = np.full(domain.dim, objective.l1)
            both = zip(self.kinks, (np.eye(domain.dim), 0 * l1, -l1, l1), strict=True)
            self.kinks = Kinks(*map(np.concatenate, both))
        self.mirrored = objective.steep  # then steps follow the regularizer's dual map

    def residual(self, x: Array, here: Local, H: Array, slopes: Array) -> float:
        size = here.size + float(np.linalg.norm(np.abs(H) @ np.abs(x))) + self.least_size
        size = min(size, self.largest_size)
        force, l1 = -here.gradient, self.objective.l1
        if self.kinks is None:
            absorb_l1(self.domain.shape, x, l1, l1, force)
            return unbalanced(self.domain.shape, x, force) / size
        # An interior-point method never touches a wall, so measure by a projected step.
        force -= slopes @ self.kinks.rows
        reach = reach_of(self.domain, x)
        moved = np.linalg.norm(self.domain.project(x + force * (reach / size)) - x) / reach
        slack = self.kinks.value(x) - slopes @ (self.kinks.rows @ x - self.kinks.offsets)
        return float(max(0.01 * moved, slack / (abs(here.value) + size * reach)))

    def step(self, x: Array, here: Local, H: Array) -> _Step | None:
        """Return the way to the model's minimiser, damping the model until it has one."""
        if not self.objective.evidence.convex:
            H = H + 2.0 * max(0.0, -np.linalg.eigvalsh(H)[0]) * np.eye(x.size)
        diagonal = np.abs(np.diag(H))
        floor = here.size / min(self.domain.diameter, 1.0 + np.linalg.norm(x))
        diagonal = np.where(diagonal > 0, diagonal, max(diagonal.max(), floor, TINY))
        for damping in (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
            if found := self._model_step(x, here.gradient, H + np.diag(damping * diagonal)):
                d, slopes = found
                if self.mirrored:
                    return _Step(self._mirror_path(x, here.gradient, d, slopes), slopes)
                return _Step(self._straight_path(x, d), slopes)
        return None

    def _model_step(self, x: Array, g: Array, H: Array) -> tuple[Array, Array] | None:
        if self.kinks is not None:
            return step_with_kinks(self.domain, H, g, self.kinks, x, walls=not self.mirrored)
        if self.mirrored:
            units = 1.0 / np.sqrt(np.diag(H))
            rhs = units[:, None] * np.c_[-g, np.ones(x.size)]
            d, spread = units * np.linalg.solve(units * H * units[:, None], rhs).T
            keeps_sum = isinstance(self.domain, Simplex)
            return d - keeps_sum * spread * (d.sum() / spread.sum()), np.empty(0)
        target = minimize_with_l1(self.domain, H, H @ x - g, self.objective.l1, x)
        return None if target is None else (target - x, np.empty(0))

    def _straight_path(self, x: Array, d: Array) -> Callable[[float], Array]:
        if self.kinks is None:  # projecting on the simplex would turn exact zeros into dust
            return lambda t: np.clip(x + t * d, self.domain.lower, self.domain.upper)
        return lambda t: self.domain.project(x + t * d)

    def _mirror_path(self, x: Array, g: Array, d: Array, slopes: Array) -> Callable[[float], Array]:
        psi, force = self.objective.regularizer, -g - self.objective.evidence.hessian(x) @ d
        if self.kinks is not None:
            force -= slopes @ self.kinks.rows
        assert psi is not None
        start = psi.gradient(x)
        return lambda t: psi.dual_map(start + t * force / self.objective.strength, self.domain)

    def newton(self, x: Array) -> tuple[Array, float]:
        """Return the point with the smallest residual on Newton's path, and that residual."""
        best, slopes, aim = (x, math.inf), np.empty(0), AIM if self.kinks is None else 1e-10
        for _ in range(200):
            here, H = self.objective.local(x), self.objective.hessian(x)
            if not (math.isfinite(here.value) and np.isfinite(H).all()):
                break
            if self.kinks is None or slopes.size:
                residual = self.residual(x, here, H, slopes)
                stalled = best[1] < 0.1 * ACCEPT and residual > 0.5 * best[1]
                best = min(best, (x, residual), key=lambda pair: pair[1])
                if residual < aim or stalled:
                    break
            if (step := self.step(x, here, H)) is None:
                break
            slopes = step.slopes
            # A curved path leaves a kink at second order, which must not halt the last steps.
            rounding = 1e-13 if self.kinks is None else 1e-6
            size = here.size + 1e6 * self.least_size
            ceiling = here.value + rounding * (abs(here.value) + size * reach_of(self.domain, x))
            better = self._backtrack(step, ceiling)
            if better is None or np.abs(better).max() > 1e100:
                break
            x = better
        return best

    def _backtrack(self, step: _Step, ceiling: float) -> Array | None:
        """Return the furthest point of the step whose value is low enough."""
        share = 1.0
        for _ in range(60):
            there = self.objective.local(x := step.path(share))
            if there.finite and there.value <= ceiling:
                return x
            # A function such as x ln x has no gradient on the wall, but its minimum may be close.
            share = 0.999 if share == 1 and not there.finite else share / 2
        return None

    def library(self, x: Array) -> Array:
        from scipy import optimize

        def value_and_slope(z: Array) -> tuple[float, Array]:
            value, gradient, _ = self.objective.local(z)
            return value, gradient + self.objective.l1 * np.sign(z)

        domain, constraints = self.domain, []
        if isinstance(domain, Simplex):
            constraints.append({"type": "eq", "fun": lambda z: z.sum() - 1, "jac": np.ones_like})
        elif isinstance(domain, Ball):
            room = {"fun": lambda z: domain.radius**2 - z @ z, "jac": lambda z: -2 * z}
            constraints.append({"type": "ineq", **room})
        with warnings.catch_warnings(action="ignore"):
            result = optimize.minimize(
                value_and_slope,
                x,
                jac=True,
                method="SLSQP",
                bounds=optimize.Bounds(domain.lower, domain.upper),
                constraints=constraints,
                options={"ftol": 1e-16, "maxiter": 300},
            )
        return domain.project(result.x)

    def solve(self, start: Array) -> tuple[Array, float]:
        if not self.domain.bounded:  # or running off to infinity would make any residual look small
            pull = np.abs(self.objective.hessian(start)) @ np.abs(start)
            self.largest_size = 1e3 * (self.objective.local(start).size + pull.sum()) + TINY
        x, residual = self.newton(start)
        if residual > ACCEPT and self.kinks is None:
            try:
                return min((x, residual), self.newton(self.library(x)), key=lambda pair: pair[1])
            except FtrlError:  # it ran off to infinity
                pass
        return x, residual


def _starts(objective: GameObjective, domain: Domain, start: Array) -> Iterator[Array]:
    """The warm start; for a non-convex objective, also points along its lowest curvatures."""
    if (psi := objective.regularizer) is not None and psi.steep and not start.any():
        start = 1e-9 * psi.dual_map(-objective.local(start).gradient, domain)
    yield start
    if not objective.evidence.convex:
        reach = domain.diameter if domain.bounded else 1.0 + np.linalg.norm(start)
        for axis in np.linalg.eigh(objective.evidence.hessian(start))[1].T[:2]:
            for sign in (1.0, -1.0):
                yield 0.01 * start + 0.99 * domain.project(start + sign * reach * axis)


def minimize(objective: GameObjective, domain: Domain, start: Array) -> Array:
    """Return the minimiser; for a non-convex objective, the best of a few local ones."""
    if not domain.built_in and objective.evidence.kinks() is not None:
        raise NoMinimiser(f"on {domain!r}, the solver takes no hinge or absolute losses")
    with np.errstate(all="ignore"):
        solve = (
            _Search(objective, domain).solve
            if domain.built_in
            else partial(descend, objective, domain)
        )
        found = [solve(point) for point in _starts(objective, domain, start)]
    proven = [x for x, residual in found if residual <= ACCEPT]
    if not proven:
        advice = "Try units nearer to 1. A function of your own must be smooth"
        if not domain.bounded:
            advice = f"It may be unbounded below on {domain!r}"
        residual = min(residual for _, residual in found)
        raise NoMinimiser(f"found no minimiser (optimality residual {residual:.1e}). {advice}")
    return min(proven, key=objective.value) if len(proven) > 1 else proven[0]


def best_point(evidence: LossSum, l1: float, l2: float, domain: Domain, played: Array) -> Array:
    """Return the minimiser of the losses plus an elastic net. They are finite at ``played``."""
    if not (evidence.is_linear and domain.built_in):
        objective = GameObjective(evidence, l1=l1, l2=l2)
        if math.isfinite(evidence.value(domain.origin)):
            with suppress(NoMinimiser):  # as when it is very far; the learner may have come closer
                return minimize(objective, domain, domain.origin)
        return minimize(objective, domain, domain.nearest(played))
    pull, best = -evidence.b, np.empty(domain.dim)
    shrink(domain.shape, pull, l1, pull)
    farthest(domain.shape, pull, best)
    best = domain.project(pull / l2) if l2 else best
    if not np.isfinite(best).all():
        raise NoMinimiser(f"the losses are unbounded below on {domain!r}")
    return best


class _AsLoss(RoundLoss):
    """A regularizer without its dual map, which the solver would otherwise use."""

    convex = True

    def __init__(self, psi: SmoothPart) -> None:
        self._psi = psi

    def value(self, x: Array) -> float:
        return float(self._psi.value(x))

    def gradient(self, x: Array) -> Array:
        return np.asarray(self._psi.gradient(x), dtype=np.float64)

    def hessian(self, x: Array) -> Array:
        return self._psi.hessian(x)


def solve_dual_map(psi: SmoothPart, theta: Array, domain: Domain, near: Array | None) -> Array:
    """Return the point that maximises ``theta'x - ψ(x)``, starting ``near`` it if that is known."""
    evidence = LossSum.of_dual_state(theta)
    evidence.add(LossObjects([_AsLoss(psi)]), convex=True)
    objective = GameObjective(evidence)
    with np.errstate(all="ignore"):
        starts = (x for x in _inner_points(domain, near) if objective.local(x).finite)
        start = next(starts, None)
    try:
        if start is None:
            raise NoMinimiser(f"it or its gradient is not finite in the middle of {domain!r}")
        return minimize(objective, domain, start)
    except NoMinimiser as error:
        raise NoMinimiser(f"no dual map for {psi!r}: {error}; or define dual_map") from None


def _inner_points(domain: Domain, near: Array | None) -> Iterator[Array]:
    """Points to start from. The last is off the walls, on which a barrier is infinite."""
    if near is not None:
        yield near.copy()
    yield domain.origin
    margin = np.minimum(0.5 * (domain.upper - domain.lower), 1.0)
    yield domain.nearest(np.clip(margin, domain.lower + margin, domain.upper - margin))
