"""The audit of online mirror descent."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, dot, inner_loop, scale_into
from ftrl.games.audits.base import Audit, NoBound, Rounds, value_at
from ftrl.games.audits.log import (
    ALLOWED,
    CHARGE,
    NORM,
    RATE,
    RESIDUAL,
    ROUNDING,
    STABILITY,
    has_dust,
    lift_dust,
    settle_dust,
)
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import Shape
from ftrl.games.regularizers import Euclidean, Regularizer
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer
from ftrl.games.schedules import RatePlan, Schedule, ScheduledRates, rate_after

# Domain, schedule, and whether ψ keeps the decisions off every wall. Then the mirror image is kept
# as a running sum, and a weight that has underflowed to 0 can still come back.
MirrorRule = tuple[Shape, RatePlan, bool]
SPENT, PSI, STRENGTH, PLAYED, OFFSET = range(5)


@inner_loop
def _take_in(
    g: Array, before: Array, x: Array, growth: float, vectors: Array
) -> tuple[float, float, float, float]:
    """Update the sums. Return ``g`` and ``image`` times ``before``, then times the step."""
    image, theta, anchor = vectors[0], vectors[1], vectors[2]
    loss = anchored = saved = rise = 0.0
    for j in range(g.size):
        theta[j] -= g[j]
        anchor[j] += growth * image[j]
        loss += g[j] * before[j]
        anchored += image[j] * before[j]
        saved += g[j] * (before[j] - x[j])
        rise += image[j] * (x[j] - before[j])
    return loss, anchored, saved, rise


@inner_loop
def _balance(
    g: Array, rate: float, x: Array, sums: bool, image: Array, force: Array
) -> tuple[float, float]:
    """Step ``image``, and turn ``force`` from ∇ψ(x) into what it leaves of that step.

    Return the size of the terms, and the length of ``x``.
    """
    size = squares = 0.0
    for j in range(g.size):
        slope, target = force[j], image[j] - rate * g[j]
        size += slope * slope + image[j] * image[j] + target * target
        squares += x[j] * x[j]
        image[j], force[j] = target if sums else slope, target - slope
    return math.sqrt(size), math.sqrt(squares)


@loop_per_regularizer
def mirror_books(formulas: Formulas) -> Any:
    evaluate, _, dual_norm, _, unbalanced, steep, *_ = formulas

    def run(
        rule: MirrorRule,
        constants: tuple[float, float, float],
        books: tuple[Any, int, Array, Array],
        points: Array,
        gradients: Array,
        log: Array,
    ) -> None:
        (shape, plan, sums), (modulus, least_pull, stiffness) = rule, constants
        state, rounds, carry, vectors = books
        image, force, work = vectors[0], vectors[3], vectors[4]
        for i in range(1, len(points)):
            g, before, x = gradients[i - 1], points[i - 1], points[i]
            rate, norm = rate_after(plan, rounds + i - 1, carry[SPENT]), dual_norm(state, g)
            dusty = steep and has_dust(x)
            if dusty:
                scale_into(work, 1.0, image)
                add_into(work, -rate, g)
                lift_dust(shape, x, work)
            psi = evaluate(state, work if dusty else x, force)

            # The penalty Σ (1/η_{t-1} - 1/η_{t-2}) B(u, x_t) is ψ(u)/η, plus terms affine in u.
            growth = 1.0 / rate - carry[STRENGTH]
            loss, anchored, saved, rise = _take_in(g, before, x, growth, vectors)
            carry[OFFSET] += growth * (anchored - carry[PSI])
            size, reach = _balance(g, rate, x, sums, image, force)
            size += 1e-3 * least_pull + 1e-6 * stiffness * reach + math.sqrt(TINY)
            if dusty:
                settle_dust(shape, x, work, force)
            log[STABILITY, i] = saved - (psi - carry[PSI] - rise) / rate
            log[ALLOWED, i] = log[CHARGE, i] = rate * norm * norm / (2.0 * modulus)
            log[ROUNDING, i] = 1e-10 * (abs(psi) + abs(carry[PSI]) + size * reach) / rate
            log[RATE, i], log[NORM, i] = rate, norm
            log[RESIDUAL, i] = unbalanced(state, shape, x, force) / size
            carry[SPENT] += norm * norm
            carry[PLAYED] += loss
            carry[STRENGTH], carry[PSI] = 1.0 / rate, psi

    return run


@inner_loop
def _squared_distance(metric: Array, a: Array, b: Array, offset: Array) -> float:
    """Return it in the norm of ``metric``; an empty one is the identity."""
    for j in range(a.size):
        offset[j] = a[j] - b[j]
    squares = 0.0 if metric.size else dot(offset, offset)
    for j in range(len(metric)):
        squares += offset[j] * dot(metric[j], offset)
    return squares


@kernel
def _moving_terms(
    metric: Array, diameter: float, path: Array, points: Array, rates: Array
) -> Array:
    terms, offset, strength = np.zeros(len(path)), np.empty(path.shape[1]), 0.0
    for t in range(len(path)):
        move = _squared_distance(metric, path[t], path[max(t - 1, 0)], offset)
        terms[t], growth = strength * diameter * math.sqrt(move), 1.0 / rates[t] - strength
        if growth:
            terms[t] += 0.5 * growth * _squared_distance(metric, path[t], points[t], offset)
        strength = 1.0 / rates[t]
    return terms


class MirrorAudit(Audit):
    """Stability is ``g_t'(x_t - x_{t+1}) - B(x_{t+1}, x_t)/η``, with B the Bregman divergence."""

    def __init__(self, regularizer: Regularizer, domain: Domain, schedule: Schedule) -> None:
        super().__init__()
        self.regularizer, self.domain = regularizer, domain
        self._sums = regularizer.meets_no_wall(domain)
        self._rates = ScheduledRates(schedule, regularizer.strong_convexity, domain.dim)
        self._constants = float(regularizer.strong_convexity), *regularizer.rounding(domain)
        self._state, self._carry = regularizer.start(domain), np.zeros(OFFSET + 1)
        self._vectors = aligned_zeros(5, domain.dim)
        self._image, self._theta, self._anchor = self._vectors[:3]

    def _fill(self, rounds: Rounds, log: Array) -> None:
        formulas, points = self.regularizer.formulas(self.domain), rounds.stretch.points
        if not self.rounds:  # any feasible start will do
            self._carry[PSI] = formulas.evaluate(self._state, points[0], self._image)
        plan = self._rates.plan(self.rounds, len(rounds.values))
        rule = self.domain.shape, plan, self._sums
        books = self._state, self.rounds, self._carry, self._vectors
        mirror_books(formulas)(rule, self._constants, books, points, rounds.gradients, log)

    def penalty(self, u: Array) -> float:
        curved = self._carry[STRENGTH] * value_at(self.regularizer.value, u)
        return float(curved - self._anchor @ u + self._carry[OFFSET])

    def surrogate_regret(self, u: Array) -> float:
        return float(self._carry[PLAYED] + self._theta @ u)

    def bound(self, u: Array) -> float:
        self.require_falling_rates()
        return self.penalty(u) + self.charge

    def moving_penalty(self, path: Array, points: Array, rates: Array) -> Array:
        """Each move of the comparator costs its length times the domain's diameter, over η."""
        self.require_falling_rates()
        refusal = "no bound against a moving comparator"
        if (quadratic := self.regularizer.as_quadratic(self.domain.dim)) is None:
            raise NoBound(f"{refusal}: that needs the Euclidean or Mahalanobis regularizer")
        if not self.domain.bounded:
            raise NoBound(f"{refusal}: that needs the diameter of the domain, and it has none")
        metric, diameter = quadratic[0], self.domain.diameter
        if isinstance(self.regularizer, Euclidean):
            return _moving_terms(np.empty((0, 0)), diameter, path, points, rates)
        diameter *= math.sqrt(np.linalg.eigvalsh(metric)[-1])
        return _moving_terms(metric, diameter, path, points, rates)

    def restart(self) -> None:
        self._carry[STRENGTH:] = self._theta[:] = self._anchor[:] = 0.0
        self.stability = self.allowed = self.charge = 0.0
        self.last_rate, self.rising = math.inf, None

    def steps(self, log: Array) -> Array:
        return np.asarray(log[RATE, 1:] * log[NORM, 1:] / self.regularizer.strong_convexity)
