"""The audit of online mirror descent."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import TINY, inner_loop
from ftrl.games import regularizers
from ftrl.games.audits.base import (
    ALLOWED,
    CHARGE,
    RATE,
    RESIDUAL,
    ROUNDING,
    STABILITY,
    Audit,
    NoBound,
    Rounds,
)
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import Shape, unbalanced
from ftrl.games.regularizers import Regularizer
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer
from ftrl.games.schedules import RatePlan, Schedule, rate_after

# Domain, schedule, and whether projecting only normalises. Then the mirror image is kept as a
# running sum, so that a weight which has underflowed to 0 can still come back.
MirrorRule = tuple[Shape, RatePlan, bool]
SPENT, STRENGTH, PSI, PLAYED, OFFSET, FLOOR = range(6)


@inner_loop
def _take_in(
    g: Array, before: Array, x: Array, image: Array, growth: float, theta: Array, anchor: Array
) -> tuple[float, float, float, float]:
    """Update the sums. Return ``g`` and ``image`` times ``before``, then times the step."""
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
    g: Array, rate: float, x: Array, normalises: bool, image: Array, force: Array
) -> tuple[float, float]:
    """Step ``image``, and turn ``force`` from ∇ψ(x) into what it leaves of that step.

    Return the size of the terms, and the length of ``x``.
    """
    size = squares = 0.0
    for j in range(g.size):
        slope, target = force[j], image[j] - rate * g[j]
        size += slope * slope + image[j] * image[j] + target * target
        squares += x[j] * x[j]
        image[j], force[j] = target if normalises else slope, target - slope
    return math.sqrt(size), math.sqrt(squares)


@loop_per_regularizer
def mirror_books(formulas: Formulas) -> Any:
    evaluate, _, dual_norm, *_ = formulas

    def run(
        rule: MirrorRule,
        modulus: float,
        state: Any,
        rounds: int,
        carry: Array,
        vectors: tuple[Array, ...],
        points: Array,
        gradients: Array,
        log: Array,
    ) -> None:
        shape, plan, normalises = rule
        image, theta, anchor, force = vectors
        for i in range(1, len(points)):
            g, before, x = gradients[i - 1], points[i - 1], points[i]
            rate, norm = rate_after(plan, rounds + i - 1, carry[SPENT]), dual_norm(state, g)
            psi = evaluate(state, x, force)

            # The penalty Σ (1/η_{t-1} - 1/η_{t-2}) B(u, x_t) is ψ(u)/η, plus terms affine in u.
            growth = 1.0 / rate - carry[STRENGTH]
            loss, anchored, saved, rise = _take_in(g, before, x, image, growth, theta, anchor)
            carry[OFFSET] += growth * (anchored - carry[PSI])
            size, reach = _balance(g, rate, x, normalises, image, force)
            size += carry[FLOOR]
            log[STABILITY, i] = saved - (psi - carry[PSI] - rise) / rate
            log[ALLOWED, i] = log[CHARGE, i] = rate * norm * norm / (2.0 * modulus)
            log[ROUNDING, i] = 1e-10 * (abs(psi) + abs(carry[PSI]) + size * reach) / rate
            log[RATE, i] = rate
            log[RESIDUAL, i] = unbalanced(shape, x, force) / size
            carry[SPENT] += norm * norm
            carry[PLAYED] += loss
            carry[STRENGTH], carry[PSI] = 1.0 / rate, psi

    return run


class MirrorAudit(Audit):
    """Stability is ``g_t'(x_t - x_{t+1}) - B(x_{t+1}, x_t)/η``, with B the Bregman divergence."""

    def __init__(self, regularizer: Regularizer, domain: Domain, schedule: Schedule) -> None:
        super().__init__()
        self.regularizer, self.domain = regularizer, domain
        plan = schedule.plan(regularizer.strong_convexity, domain.dim)
        self._rule = domain.shape, plan, isinstance(regularizer, regularizers.Entropy)
        self._state, self._carry = regularizer.start(domain), np.zeros(FLOOR + 1)
        self._carry[FLOOR] = 1e-3 * regularizer.pull_at_origin(domain) + math.sqrt(TINY)
        self._image, self._theta, self._anchor, *self._work = aligned_zeros(4, domain.dim)

    def _fill(self, rounds: Rounds, log: Array) -> None:
        psi, formulas = self.regularizer, self.regularizer.formulas()
        if not self.rounds:  # any feasible start will do
            self._carry[PSI] = formulas.evaluate(self._state, rounds.points[0], self._image)
        state = (
            self._state,
            self.rounds,
            self._carry,
            (self._image, self._theta, self._anchor, *self._work),
        )
        mirror_books(formulas)(
            self._rule, float(psi.strong_convexity), *state, rounds.points, rounds.gradients, log
        )

    def penalty(self, u: Array) -> float:
        curved = self._carry[STRENGTH] * self.regularizer.value(u)
        return float(curved - self._anchor @ u + self._carry[OFFSET])

    def surrogate_regret(self, u: Array) -> float:
        return float(self._carry[PLAYED] + self._theta @ u)

    def bound(self, u: Array) -> float:
        if self.rising:
            raise NoBound(f"no bound: {self.rising}")
        return self.penalty(u) + self.charge
