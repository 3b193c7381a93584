"""The books of FTRL: F_t = ψ_t + Σ_{s<t} ℓ_s, evaluated at the decisions that were played."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import (
    TINY,
)
from ftrl.games import schedules
from ftrl.games.audits.base import Audit, NoBound, Rounds, value_at
from ftrl.games.audits.leader_loops import (
    FIRST,
    LEADER,
    LOSS,
    PLAYED,
    SIZE,
    SPENT,
    VALUE,
    leader_books,
    trace_quadratic,
)
from ftrl.games.audits.log import (
    NORM,
    RATE,
    RESIDUAL,
    ROUNDING,
)
from ftrl.games.domains import Domain
from ftrl.games.losses import LossArrays
from ftrl.games.losses.runs import LossRun
from ftrl.games.regularizers import L1, Regularizer
from ftrl.games.regularizers.objectives import objective_of
from ftrl.games.schedules import Schedule, ScheduledRates
from ftrl.games.solver.objective import GameObjective, charged
from ftrl.games.solver.search import minimize, reach_of
from ftrl.games.solver.sums import LossSum

_NO_TRACE = np.empty((0, 0)), np.empty((0, 0)), np.empty(0)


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
        self._formulas, self._state = regularizer.formulas(domain), regularizer.start(domain)
        self._rates = ScheduledRates(schedule, regularizer.strong_convexity, domain.dim)
        self._carry = np.zeros(FIRST + 1)
        self._theta, *self._work = aligned_zeros(3, domain.dim)
        self._hint, self._seen = np.zeros(domain.dim), 0
        self._evidence = LossSum(domain.dim, fold_rows=True)
        self._floor = float(regularizer.value(regularizer.dual_map(np.zeros(domain.dim), domain)))
        modulus, kinked = float(regularizer.strong_convexity), isinstance(regularizer, L1)
        self._constants = modulus, self._floor, kinked, *regularizer.rounding(domain)
        self.unbounded = f"{regularizer!r} is not strongly convex"
        if regularizer.changes:
            self.unbounded = "a regularizer of the sequence is not strongly convex"
        self.unbounded += "" if linearize else ", and nor is the first loss"
        self._norms = 0.0  # their sum
        self.largest_norm = self.self_bounding = 0.0

    @property
    def rate(self) -> float:
        """η_T, behind the decision that follows the last round."""
        return self._rates.after(self._seen, self._carry[SPENT])

    def _fill(self, rounds: Rounds, log: Array) -> None:
        count = len(rounds.stretch.losses)
        if self.linearized or self._folds(rounds.stretch.losses):
            self._fill_together(rounds, log)
        else:
            for t in range(count):
                one = np.zeros((len(log), 2))
                self._fill_together(rounds.part(t, t + 1), one)
                if self._seen == 1:
                    log[:, 0] = one[:, 0]
                log[:, t + 1] = one[:, 1]
                if self._evidence.kinks() is not None and self.domain.built_in:
                    log[RESIDUAL, t + 1] = self._excess(rounds.stretch.points[t + 1])
        self._norms += log[NORM].sum()
        self.largest_norm = max(self.largest_norm, log[NORM].max())
        if isinstance(self.schedule, schedules.Adaptive):
            self._watch_self_bounding(log[NORM, 1:], rounds.values)

    def _folds(self, losses: LossRun) -> bool:
        return self._evidence.is_quadratic and self._evidence.folds(losses)

    def _fill_together(self, rounds: Rounds, log: Array) -> None:
        plan = self._rates.plan(self._seen, len(rounds.values) + 1)
        rule = self.domain.shape, plan, *self.charges, self.optimistic
        exact = _NO_TRACE if self.linearized else self._trace(rounds)
        state = self._state, self._seen, self._carry, (self._theta, *self._work)
        played = rounds.stretch.points, rounds.gradients, rounds.stretch.hints
        leader_books(self._formulas)(rule, self._constants, state, played, exact, log)
        log[ROUNDING] *= 1e-10 if self.linearized else 1e-6
        self._seen += len(rounds.stretch.losses)
        if self.optimistic:
            self._hint = rounds.stretch.hints[-1].copy()

    def _excess(self, x: Array) -> float:
        """Among kinks a gradient proves nothing, so compare values with a fresh solve."""
        if not self.domain.contains(np.nan_to_num(x), 1e-6):
            return math.inf
        objective = self._objective()
        value, _, size = objective.local(x)
        best = minimize(objective, self.domain, self.domain.nearest(x))
        reach = reach_of(self.domain, x) + reach_of(self.domain, best)
        return float((value - objective.value(best)) / (abs(value) + size * reach + TINY))

    def _objective(self) -> GameObjective:
        evidence = LossSum.of_dual_state(self._theta) if self.linearized else self._evidence
        psi = self.regularizer.now(self._state)
        return objective_of(evidence, psi, self.rate, self._seen, self._hint)

    def _watch_self_bounding(self, norms: Array, values: Array) -> None:
        """Keep the least s for which every round had ‖g‖*² ≤ 2sℓ."""
        if (values < 0).any():
            self.self_bounding = math.inf
        ratios = norms**2 / (2.0 * np.maximum(values, 1e-30 * norms**2 + TINY))
        self.self_bounding = ratios.max(initial=self.self_bounding)

    def _trace(self, rounds: Rounds) -> tuple[Array, Array, Array]:
        """Return the past losses' value and downhill pull at each decision, and each modulus."""
        losses, points, evidence = rounds.stretch.losses, rounds.stretch.points, self._evidence
        trace, slopes = np.zeros((LOSS + 1, len(points))), np.empty_like(points)
        trace[LOSS, 1:] = rounds.values
        if isinstance(losses, LossArrays) and self._folds(losses):
            Q = np.zeros((evidence.dim,) * 2) if evidence.Q is None else evidence.Q.copy()
            trace_quadratic(
                losses.arrays, (Q, evidence.b.copy(), evidence.c), points, trace, slopes
            )
            self._evidence = evidence.plus(losses)
            return trace, -slopes, losses.strong_convexity
        for i, x in enumerate(points):
            evidence = evidence.plus(losses.part(i - 1, i)) if i else evidence
            trace[VALUE, i], slopes[i], trace[SIZE, i] = evidence.local(x)
        self._evidence = evidence
        return trace, -slopes, losses.strong_convexity

    def _psi(self, u: Array) -> float:
        evaluate = self._formulas.evaluate
        return value_at(lambda x: evaluate(self._state, x, np.empty_like(x)), u) - self._floor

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
        flat = not self.regularizer.strong_convexity > 0
        if (flat and not self.rounds) or (
            (flat or self.regularizer.changes) and math.isinf(self.charge)
        ):
            raise NoBound(f"no bound: {self.unbounded}")
        if self.regularizer.changes:  # this form needs no order among the ψ_t
            return self.penalty(u) + self.allowed
        self.require_falling_rates()
        return self._psi(u) / (self.last_rate if self.rounds else self.rate) + self.charge

    def steps(self, log: Array) -> Array:
        """The decision is the dual map of ηθ, which moves with the gradient and with the rate."""
        psi = self.regularizer
        plain = self.linearized and not (self.optimistic or psi.changes or any(self.charges))
        if not (plain and psi.strong_convexity > 0):
            return super().steps(log)
        if isinstance(self.schedule, schedules.Mixability):
            raise NoBound("under delay, AdaHedge has none: its first rate is infinite")
        norms, rates = log[NORM, 1:], np.append(log[RATE, 1:], self.rate)
        theta = self._norms - norms.sum() + norms.cumsum()  # at least its dual norm
        return np.asarray((rates[:-1] * norms + abs(np.diff(rates)) * theta) / psi.strong_convexity)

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
        objective = self._objective()
        if math.isinf(bound := objective.suboptimality(objective.subgradient(x))):
            raise NoBound("no bound: the objective is not known to be strongly convex")
        return bound
