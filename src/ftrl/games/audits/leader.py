"""The books of FTRL: F_t = ψ_t + Σ_{s<t} ℓ_s, evaluated at the decisions that were played."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.compile import kernel
from ftrl._native.vectors import (
    TINY,
    absolute_total,
    add_into,
    dot,
    inner_loop,
    multiply_into,
    scale_into,
)
from ftrl.games import schedules
from ftrl.games.audits.base import (
    ALLOWED,
    CHARGE,
    NORM,
    RATE,
    RESIDUAL,
    ROUNDING,
    STABILITY,
    Audit,
    NoBound,
    Rounds,
)
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import Shape, length, unbalanced
from ftrl.games.losses import LossArrays
from ftrl.games.losses.packed import Packed
from ftrl.games.losses.runs import LossRun
from ftrl.games.regularizers import L1, Regularizer
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer, stay
from ftrl.games.schedules import MIXABILITY, RatePlan, Schedule, mixability_gap, rate_after
from ftrl.games.solver.objective import LossSum, Objective, charged, fold
from ftrl.games.solver.search import absorb_l1, minimize, reach_of

# Domain, schedule, l1, l2, and whether the learner is optimistic.
LeaderRule = tuple[Shape, RatePlan, float, float, bool]
# What one call of the loop hands to the next.
SPENT, LEADER, EXTRA, TYPICAL, PLAYED, FIRST = range(6)
VALUE, SIZE, LOSS = range(3)  # rows of the exact evidence's trace


@inner_loop
def _take_in(theta: Array, g: Array, x: Array) -> tuple[float, float]:
    """Subtract ``g`` from θ, and return ``g'x`` and ``g'g``, all in one pass."""
    loss = squares = 0.0
    for j in range(g.size):
        theta[j] -= g[j]
        loss += g[j] * x[j]
        squares += g[j] * g[j]
    return loss, squares


@inner_loop
def _balance(pull: Array, strength: float, x: Array, force: Array) -> tuple[float, float, float]:
    """Turn ``force`` from ∇ψ into ``pull - strength ∇ψ``, in one pass.

    Return ``pull'x``, the size of the two terms, and the length of ``x``.
    """
    along = size = squares = 0.0
    for j in range(x.size):
        push = strength * force[j]
        force[j] = pull[j] - push
        along += pull[j] * x[j]
        size += pull[j] * pull[j] + push * push
        squares += x[j] * x[j]
    return along, math.sqrt(size), math.sqrt(squares)


@loop_per_regularizer
def leader_books(formulas: Formulas) -> Any:
    evaluate, _, dual_norm, advance, *_ = formulas
    changes = advance is not stay

    def run(
        rule: LeaderRule,
        constants: tuple[float, float, bool],
        state: Any,
        rounds: int,
        carry: Array,
        vectors: tuple[Array, Array, Array],  # θ, and two to work in
        played: tuple[Array, Array, Array],
        exact: tuple[Array, Array],  # empty if linearized
        log: Array,
    ) -> None:
        shape, plan, l1, l2, optimistic = rule
        modulus, floor, kinked = constants
        (points, gradients, hints), (trace, pulls) = played, exact
        theta, force, work = vectors
        rate = old_rate = rate_after(plan, rounds, carry[SPENT])
        loss = charge = old_psi = 0.0
        for i in range(1 if rounds else 0, len(points)):
            x = points[i]
            if i > 0:  # take in the round that led here
                g, old_rate = gradients[i - 1], rate
                if optimistic:
                    scale_into(work, 1.0, g)
                    add_into(work, -1.0, hints[i - 1])
                norm = dual_norm(state, work if optimistic else g)
                if plan[0] == MIXABILITY:
                    charge = mixability_gap(theta, g, points[i - 1], rate, work)
                    carry[SPENT] += charge
                else:
                    charge = rate * norm * norm / (2.0 * modulus) if modulus > 0 else math.inf
                    carry[SPENT] += norm * norm
                log[CHARGE, i], log[RATE, i], log[NORM, i] = charge, rate, norm
                loss, squares = _take_in(theta, g, points[i - 1])
                loss = trace[LOSS, i] if pulls.size else loss
                carry[PLAYED] += loss
                carry[TYPICAL] = max(carry[TYPICAL], squares)
                if changes:
                    old_psi = evaluate(state, x, work) - floor
                    advance(state, g)
                rounds += 1
                rate = rate_after(plan, rounds, carry[SPENT])

            psi, strength = evaluate(state, x, force) - floor, 1.0 / rate
            if pulls.size:
                _, size, reach = _balance(pulls[i], strength, x, force)
                leader, size = trace[VALUE, i], size + trace[SIZE, i]
            else:
                gain, size, reach = _balance(theta, strength, x, force)
                leader = -gain
            leader += strength * psi
            size += math.sqrt(carry[TYPICAL])
            extra = 0.0  # terms of ℓ_t or ψ_t whose changes telescope
            if optimistic:
                add_into(force, -1.0, hints[i])
                extra = dot(hints[i], x)
                leader, size = leader + extra, size + length(hints[i])
            if l1 > 0 or l2 > 0 or kinked:
                add_into(force, -rounds * l2, x)
                absorb_l1(shape, x, rounds * l1, rounds * l1 + kinked * strength, force)
                net = l1 * absolute_total(x) + 0.5 * l2 * dot(x, x)
                leader, extra = leader + rounds * net, extra + net
                if i > 0:
                    before = points[i - 1]
                    net = l1 * absolute_total(before) + 0.5 * l2 * dot(before, before)
                    loss += net
                    carry[PLAYED] += net
            log[RESIDUAL, i] = unbalanced(shape, x, force) / (size + TINY)

            if i > 0:
                drift = (old_psi if changes else psi) / old_rate - strength * psi
                log[STABILITY, i] = carry[LEADER] - leader + loss
                log[ALLOWED, i] = charge + drift + carry[EXTRA] - extra
                log[ROUNDING, i] = abs(carry[LEADER]) + abs(leader) + strength * abs(floor)
                log[ROUNDING, i] += size * (reach + (1e-3 if pulls.size else 0.0))
            else:
                carry[FIRST] = leader
            carry[LEADER], carry[EXTRA] = leader, extra

    return run


@kernel
def _trace_quadratic(
    losses: Packed, Q: Array, b: Array, c: float, points: Array, trace: Array, slopes: Array
) -> None:
    for i in range(len(points)):
        if i > 0:
            c += fold(losses, i - 1, Q, b)
        multiply_into(slopes[i], Q, points[i])
        trace[VALUE, i] = 0.5 * dot(slopes[i], points[i]) + dot(b, points[i]) + c
        trace[SIZE, i] = length(slopes[i]) + length(b)
        add_into(slopes[i], 1.0, b)


class LeaderAudit(Audit):
    def __init__(
        self,
        regularizer: Regularizer,
        domain: Domain,
        schedule: Schedule,
        *,
        linearize: bool,
        optimistic: bool,
    ) -> None:
        super().__init__()
        self.regularizer, self.domain, self.schedule = regularizer, domain, schedule
        self.linearized, self.optimistic = linearize, optimistic
        self.charges = regularizer.charges
        self._formulas, self._state = regularizer.formulas(), regularizer.start(domain)
        self._plan = schedule.plan(regularizer.strong_convexity, domain.dim)
        self._carry = np.zeros(FIRST + 1)
        self._theta, *self._work = aligned_zeros(3, domain.dim)
        self._hint, self._seen = np.zeros(domain.dim), 0
        self._evidence = LossSum(domain.dim, fold_rows=True)
        self._floor = regularizer.value(regularizer.dual_map(np.zeros(domain.dim), domain))
        self._carry[TYPICAL] = (1e-3 * regularizer.pull_at_origin(domain) / self.rate) ** 2 + TINY
        self.largest_norm = self.self_bounding = 0.0

    @property
    def rate(self) -> float:
        """η_T, behind the decision that follows the last round."""
        return rate_after(self._plan, self._seen, self._carry[SPENT])

    def _fill(self, rounds: Rounds, log: Array) -> None:
        count = len(rounds.losses)
        if self.linearized or self._folds(rounds.losses):
            self._fill_together(rounds, log)
        else:
            for t in range(count):
                one = np.zeros((len(log), 2))
                self._fill_together(rounds.part(t, t + 1), one)
                if self._seen == 1:
                    log[:, 0] = one[:, 0]
                log[:, t + 1] = one[:, 1]
                if self._evidence.kinks() is not None:
                    log[RESIDUAL, t + 1] = self._excess(rounds.points[t + 1])
        self.largest_norm = max(self.largest_norm, log[NORM].max())
        if isinstance(self.schedule, schedules.Adaptive):
            self._watch_self_bounding(log[NORM, 1:], rounds.values)

    def _folds(self, losses: LossRun) -> bool:
        return self._evidence.is_quadratic and self._evidence.folds(losses)

    def _fill_together(self, rounds: Rounds, log: Array) -> None:
        psi = self.regularizer
        rule = self.domain.shape, self._plan, *self.charges, self.optimistic
        constants = float(psi.strong_convexity), self._floor, isinstance(psi, L1)
        exact = (np.empty((0, 0)),) * 2 if self.linearized else self._trace(rounds)
        state = self._state, self._seen, self._carry, (self._theta, *self._work)
        played = rounds.points, rounds.gradients, rounds.hints
        leader_books(self._formulas)(rule, constants, *state, played, exact, log)
        log[ROUNDING] *= 1e-10 if self.linearized else 1e-6
        self._seen += len(rounds.losses)
        if self.optimistic:
            self._hint = rounds.hints[-1].copy()

    def _excess(self, x: Array) -> float:
        """Among kinks a gradient proves nothing, so compare values with a fresh solve."""
        if not self.domain.contains(np.nan_to_num(x), 1e-6):
            return math.inf
        objective = self._objective()
        value, _, size = objective.local(x)
        best = minimize(objective, self.domain, self.domain.project(x))
        reach = reach_of(self.domain, x) + reach_of(self.domain, best)
        return float((value - objective.value(best)) / (abs(value) + size * reach + TINY))

    def _objective(self) -> Objective:
        evidence = LossSum.of_dual_state(self._theta) if self.linearized else self._evidence
        psi = self.regularizer.now(self._state)
        return Objective.of(evidence, psi, self.rate, self._seen, self._hint)

    def _watch_self_bounding(self, norms: Array, values: Array) -> None:
        """Keep the least s for which every round had ‖g‖*² ≤ 2sℓ."""
        if (values < 0).any():
            self.self_bounding = math.inf
        ratios = norms**2 / (2.0 * np.maximum(values, 1e-30 * norms**2 + TINY))
        self.self_bounding = ratios.max(initial=self.self_bounding)

    def _trace(self, rounds: Rounds) -> tuple[Array, Array]:
        """Return the value and the downhill pull of the losses before each decision, at it."""
        losses, points, evidence = rounds.losses, rounds.points, self._evidence
        trace, slopes = np.zeros((LOSS + 1, len(points))), np.empty_like(points)
        trace[LOSS, 1:] = rounds.values
        if isinstance(losses, LossArrays) and self._folds(losses):
            Q = np.zeros((evidence.dim,) * 2) if evidence.Q is None else evidence.Q.copy()
            _trace_quadratic(losses.arrays, Q, evidence.b.copy(), evidence.c, points, trace, slopes)
            self._evidence = evidence.plus(losses)
            return trace, -slopes
        for i, x in enumerate(points):
            evidence = evidence.plus(losses.part(i - 1, i)) if i else evidence
            trace[VALUE, i], slopes[i], trace[SIZE, i] = evidence.local(x)
        self._evidence = evidence
        return trace, -slopes

    def _psi(self, u: Array) -> float:
        return self._formulas.evaluate(self._state, u, np.empty_like(u)) - self._floor

    def _losses(self, u: Array) -> float:
        summed = -self._theta @ u if self.linearized else self._evidence.value(u)
        return float(summed + self.rounds * charged(self.charges, u))

    def penalty(self, u: Array) -> float:
        return float(self._psi(u) / self.rate + self._hint @ u - self._carry[FIRST])

    def surrogate_regret(self, u: Array) -> float:
        return float(self._carry[PLAYED] - self._losses(u))

    def gap(self, u: Array) -> float:
        at_u = self._losses(u) + self._psi(u) / self.rate + self._hint @ u
        return float(self._carry[LEADER] - at_u)

    def bound(self, u: Array) -> float:
        if not self.regularizer.strong_convexity > 0:
            raise NoBound(f"no bound: {self.regularizer!r} is not strongly convex")
        if self.regularizer.changes:  # this form needs no order among the ψ_t
            if math.isinf(self.allowed):
                raise NoBound("no bound: a regularizer of the sequence is not strongly convex")
            return self.penalty(u) + self.allowed
        if self.rising:
            raise NoBound(f"no bound: {self.rising}")
        return self._psi(u) / (self.last_rate if self.rounds else self.rate) + self.charge

    def _tuned(self, u: Array, kind: type[schedules.Lipschitz | schedules.Adaptive]) -> Any:
        """Return G and (ψ(u)/α + α)/√μ, if the schedule is of this kind and G held."""
        self.bound(u)
        schedule = self.schedule
        if not isinstance(schedule, kind) or self.regularizer.changes:
            raise NoBound(f"no bound: this form needs schedules.{kind.__name__} and a fixed ψ")
        if self.largest_norm > schedule.lipschitz * (1 + 1e-12):
            limit = f"lipschitz={schedule.lipschitz:g}"
            raise NoBound(f"no bound: a gradient has dual norm {self.largest_norm:g}, over {limit}")
        weight = self._psi(u) / schedule.alpha + schedule.alpha
        return schedule.lipschitz, weight / math.sqrt(self.regularizer.strong_convexity)

    def lipschitz_bound(self, u: Array) -> float:
        G, K = self._tuned(u, schedules.Lipschitz)
        return float(K * G * math.sqrt(self.rounds))

    def small_loss_bound(self, u: Array, best_loss: float, smoothness: float | None) -> float:
        G, K = self._tuned(u, schedules.Adaptive)
        if math.isinf(self.self_bounding) or best_loss < -1e-9 * self.charge:
            raise NoBound("no bound: the L* form needs losses that are never negative")
        s = self.self_bounding if smoothness is None else smoothness
        if not s * (1 + 1e-9) >= self.self_bounding:
            seen = f"a round needed {self.self_bounding:g}"
            raise NoBound(f"no bound: the losses are not {s:g}-smooth; {seen}")
        return float(2 * s * K * K + K * math.sqrt(G * G + 2 * s * max(best_loss, 0.0)))

    def suboptimality(self, x: Array) -> float:
        if not self._evidence.convex:
            raise NoBound("no bound: the objective is not convex")
        objective = self._objective()
        slope = objective.local(x).gradient + objective.l1 * np.sign(x)
        if (kinks := self._evidence.kinks()) is not None:
            slope += np.where(kinks.rows @ x > kinks.offsets, kinks.high, kinks.low) @ kinks.rows
        return self.regularizer.now(self._state).suboptimality(slope, self.rate)
