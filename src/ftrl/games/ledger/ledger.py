"""The regret ledger: what a learner lost, where that went, and what it was allowed to lose."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import (
    ALLOWED,
    NO_HINTS,
    RATE,
    ROUNDING,
    STABILITY,
    Audit,
    NoBound,
    Rounds,
)
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.domains import Domain
from ftrl.games.ledger.checks import CheckFailed, Faults
from ftrl.games.losses.runs import LossRun
from ftrl.games.solver.objective import LossSum, charged
from ftrl.games.solver.search import NoMinimiser, best_point
from ftrl.plotting import axes


class RegretTerms(NamedTuple):
    """The regret equality: ``regret = penalty + stability.sum() + gap``."""

    penalty: float  # ψ_{T+1}(u) - min ψ_1
    stability: Array  # by round; in summary mode, one entry that holds their sum
    gap: float  # F_{T+1}(x_{T+1}) - F_{T+1}(u), plus `linearization`
    linearization: float  # regret less the regret on the tangent planes; ≤ 0 for convex losses


class RegretCurve(NamedTuple):
    """Regret and its bound after some of the rounds. The bound is NaN where there is none."""

    rounds: Array
    regret: Array
    bound: Array


class Ledger:
    """The account of one run of `play`. Where ``u`` is omitted, it is the `best` in hindsight."""

    def __init__(
        self,
        domain: Domain,
        audit: Callable[[], Audit] | str,  # fresh books, or why there are none
        *,
        summary: bool = False,
        comparators: Iterable[ArrayLike] = (),
    ) -> None:
        self.domain, self.summary = domain, summary
        self.rounds, self.loss = 0, 0.0
        self._new_audit = audit
        self._books = audit if isinstance(audit, str) else audit()
        self._charges = (0.0, 0.0) if isinstance(self._books, str) else self._books.charges
        self._evidence, self._whole = LossSum(domain.dim, fold_rows=summary), True
        self._named = [as_floats("a comparator", u, domain.dim) for u in comparators]
        self._named_losses = np.zeros(len(self._named))
        self._faults, self._turnover, self._slack = Faults(), 0.0, 1e-13
        self._nonconvex: str | None = None
        self._groups: list[tuple[LossRun, Array]] = []
        self._columns: list[list[Array]] = []
        self._decisions = self._last = np.zeros(domain.dim)
        self._best: Array | None = None

    def record(self, group: LossRun, points: Array, hints: Array = NO_HINTS) -> None:
        """Enter more rounds: their losses, their decisions and the decision after them."""
        if strayed := self._faults.find_infeasible(self.domain, points, self.rounds):
            points = np.nan_to_num(points, posinf=0.0, neginf=0.0)
        values, gradients = group.along(points)
        if not strayed and np.isnan(values).any():
            raise FtrlError(f"round {self.rounds + np.isnan(values).argmax() + 1}: the loss is NaN")
        convex = group.convex
        if self._nonconvex is None and not convex.all():
            t = self.rounds + int(convex.argmin()) + 1
            self._nonconvex = f"the loss of round {t} is not known to be convex"

        columns = []
        if not isinstance(self._books, str):
            log = self._books.record(Rounds(group, points, gradients, values, hints))
            self._faults.find_in_log(log, self.rounds, convex | self._books.linearized)
            self._slack = max(self._slack, log[ROUNDING].max())
            columns = [] if self.summary else list(log[[STABILITY, ALLOWED, RATE], 1:])
        if any(self._charges):
            values = values + charged(self._charges, points[:-1])
        if not self.summary:
            self._groups.append((group, hints))
            self._columns.append([values, *columns])
        if not self.summary or self._evidence.folds(group):
            self._evidence.add(group, convex=self._nonconvex is None)
        else:
            self._whole = False
        self._named_losses += [group.values(u).sum() for u in self._named]
        self.rounds += len(group)
        self.loss += float(values.sum())
        self._turnover += float(np.abs(values).sum())
        self._last, self._best = points[-1].copy(), None

    def close(self, decisions: Array) -> None:
        """Keep the run's decisions, which have been entered."""
        decisions.flags.writeable = False
        self._decisions = decisions

    def _require_rounds(self) -> None:
        if self.summary:
            raise FtrlError("a summary keeps nothing by round; play with summary=False")

    def _column(self, index: int) -> Array:
        self._require_rounds()
        if index:
            self._audit()
        return np.concatenate([columns[index] for columns in self._columns])

    @property
    def decisions(self) -> Array:
        """x₁ .. x_{T+1}."""
        self._require_rounds()
        return self._decisions

    @property
    def losses(self) -> Array:
        """ℓ_t(x_t), by round."""
        return self._column(0)

    @property
    def stability(self) -> Array:
        """``F_t(x_t) - F_{t+1}(x_{t+1}) + ℓ_t(x_t)``, by round."""
        return self._column(1)

    @property
    def stability_bounds(self) -> Array:
        """The stability lemma's bound on each round's term."""
        if self._nonconvex and not self._audit().linearized:
            raise NoBound(f"no bound: {self._nonconvex}")
        if np.isinf(allowed := self._column(2)).any():
            raise NoBound("no bound: the regularizer is not strongly convex")
        return allowed

    @property
    def rates(self) -> Array:
        """η₀ .. η_{T-1}; zeros for a learner without a schedule."""
        return self._column(3)

    @property
    def best(self) -> Array:
        """The point of the domain with the least total loss. For non-convex losses, locally."""
        if self._best is None:
            self._require_whole()
            l1, l2 = (self.rounds * charge for charge in self._charges)
            try:
                self._best = best_point(self._evidence, l1, l2, self.domain, self._last)
            except NoMinimiser as error:
                raise NoMinimiser(f"no best point in hindsight: {error}; name a u") from None
        return self._best.copy()

    def _require_whole(self) -> None:
        if not self._whole:
            raise FtrlError(
                "a summary cannot sum losses of this kind;"
                " name the points beforehand, with play(..., comparators=[u])"
            )

    def _point(self, u: ArrayLike | None, *, feasible: bool = True) -> Array:
        point = self.best if u is None else as_floats("u", u, self.domain.dim)
        if feasible and not self.domain.contains(point, 1e-7):
            raise FtrlError(f"u must lie in {self.domain!r}")
        return point

    def _audit(self) -> Audit:
        if isinstance(self._books, str):
            raise NoBound(f"only regret is accounted for: {self._books}")
        return self._books

    def _leader_audit(self) -> LeaderAudit:
        if not isinstance(books := self._audit(), LeaderAudit):
            raise NoBound("no bound: this form is for FTRL; use bound()")
        books.require_surrogate(0.0, self._nonconvex)
        return books

    def loss_of(self, u: ArrayLike | None = None) -> float:
        """Return the total loss of playing ``u`` in every round."""
        u = self._point(u, feasible=False)
        charge = self.rounds * float(charged(self._charges, u))
        for named, loss in zip(self._named, self._named_losses, strict=True):
            if np.array_equal(named, u):
                return float(loss) + charge
        self._require_whole()
        return self._evidence.value(u) + charge

    def regret(self, u: ArrayLike | None = None) -> float:
        """Return ``Σ ℓ_t(x_t) - ℓ_t(u)``."""
        return self.loss - self.loss_of(u)

    def terms(self, u: ArrayLike | None = None) -> RegretTerms:
        """Return the regret equality, term by term. It needs no convexity."""
        books, u = self._audit(), self._point(u)
        excess = self.regret(u) - books.surrogate_regret(u) if books.linearized else 0.0
        stability = np.array([books.stability]) if self.summary else self.stability
        return RegretTerms(books.penalty(u), stability, books.gap(u) + excess, excess)

    def _rounding(self, u: Array) -> float:
        books = self._audit()
        sizes = books.penalty(u), books.stability, books.surrogate_regret(u), self._turnover
        return 1e-7 * sum(map(abs, sizes)) + self._slack

    def bound(self, u: ArrayLike | None = None) -> float:
        """Return the bound on ``regret(u)``, or raise `NoBound` with the assumption that fails.

        For FTRL it is ``ψ(u)/η_{T-1} + Σ η_{t-1}‖g_t‖*²/(2μ)``.
        """
        books = self._audit()
        books.require_surrogate(0.0, self._nonconvex)
        u = self._point(u)
        bound = books.bound(u)
        if books.assumes_curvature:
            excess = self.regret(u) - books.surrogate_regret(u) - self._rounding(u)
            books.require_surrogate(excess, None)
        return float(bound)

    def lipschitz_bound(self, u: ArrayLike | None = None) -> float:
        """Return ``(ψ(u)/α + α) G √(T/μ)``, for FTRL under `schedules.Lipschitz`."""
        return self._leader_audit().lipschitz_bound(self._point(u))

    def small_loss_bound(
        self, u: ArrayLike | None = None, smoothness: float | None = None
    ) -> float:
        """Return the L* bound ``2sK² + K√(G² + 2sL*)``, for FTRL under `schedules.Adaptive`.

        L* is the loss of ``u`` and ``K = (ψ(u)/α + α)/√μ``. By default the smoothness s is the
        least for which ``‖g_t‖*² ≤ 2sℓ_t(x_t)`` held in every round, which is all the proof uses.
        """
        books, u = self._leader_audit(), self._point(u)
        return books.small_loss_bound(u, self.loss_of(u), smoothness)

    def suboptimality(self, x: ArrayLike) -> float:
        """Bound ``F_{T+1}(x) - min F_{T+1}`` by strong convexity, from the gradient at ``x``."""
        return self._leader_audit().suboptimality(self._point(x))

    def _probes(self) -> list[Array]:
        """Points at which a wrong gap would show: the best, and others around the last one."""
        last, probes = (
            np.nan_to_num(self._last),
            [u for u in self._named if self.domain.contains(u)],
        )
        cheap = self._evidence.is_linear or self.domain.dim <= 100 or self._best is not None
        with suppress(FtrlError):  # there is none, or a summary cannot find it
            probes += [self.best] if cheap else []
        downhill = -self._evidence.b / (np.linalg.norm(self._evidence.b) or 1.0)
        return probes + [self.domain.project(x) for x in (0 * last, last + downhill)]

    def faults(self) -> list[CheckFailed]:
        """Return the first failure of each condition that `check` tests, earliest first."""
        found = self._faults.copy()
        if isinstance(self._books, str):
            return found.in_order()
        for u in self._probes() if self._books.linearized or not self._nonconvex else []:
            if not (gap := self._books.gap(u)) <= 0 and not gap <= self._rounding(u):
                found.add("gap", self.rounds + 1, f"the gap is {gap:.3g} at u = {u}, above 0")
            try:
                regret, bound = self.regret(u), self.bound(u)
            except FtrlError:  # no bound, or a summary that cannot tell
                continue
            if not regret <= bound and not regret <= bound + self._rounding(u):
                found.add("bound", self.rounds, f"regret {regret:.6g} passes its bound {bound:.6g}")
        return found.in_order()

    def check(self) -> None:
        """Raise `CheckFailed`, naming the round and the condition, if the learner misplayed.

        It tests that each decision is feasible and optimal, that each stability term is within
        its bound, that the gap is not positive, and that regret is within its bound.
        """
        if faults := self.faults():
            raise faults[0]
        if isinstance(self._books, str):
            raise FtrlError(f"the decisions are feasible, but no more is known: {self._books}")

    def history(self, u: ArrayLike | None = None, points: int = 200) -> RegretCurve:
        """Return regret against ``u``, and its bound, after up to ``points`` of the rounds."""
        self._require_rounds()
        u = self._point(u)
        stops = np.unique(np.linspace(0, self.rounds, points + 1).round().astype(int))
        replay = Ledger(self.domain, self._new_audit, summary=True, comparators=[u])
        decisions, rows = self._decisions.copy(), [(0.0, 0.0, math.nan)]
        for group, hints in self._groups:
            first, last = replay.rounds, replay.rounds + len(group)
            for stop in np.union1d(stops[(stops > first) & (stops < last)], [last]).tolist():
                i, j = replay.rounds - first, stop - first
                replay.record(group.part(i, j), decisions[first + i : stop + 1], hints[i : j + 1])
                if stop and stop in stops:
                    rows.append((stop, replay.regret(u), replay._bound_or_nan(u)))
        if abs(rows[-1][1] - self.regret(u)) > 1e-6 * (self._turnover + abs(self.loss_of(u))):
            raise FtrlError("the array of gradients has been changed since it was played")
        return RegretCurve(*np.array(rows).T)

    def _bound_or_nan(self, u: Array) -> float:
        try:
            return self.bound(u)
        except NoBound:
            return math.nan

    def plot(self, u: ArrayLike | None = None, *, ax: Any = None, label: str = "regret") -> Any:
        """Draw regret against its bound on Matplotlib axes, and return them."""
        history, ax = self.history(u), axes(ax)
        (line,) = ax.plot(history.rounds, history.regret, label=label)
        if not np.isnan(history.bound).all():
            name = "its bound" if label == "regret" else f"{label}: bound"
            ax.plot(history.rounds, history.bound, "--", color=line.get_color(), label=name)
        ax.set(xlabel="round", ylabel="regret")
        ax.legend()
        return ax

    def _repr_html_(self) -> str:
        from ftrl.reporting import notebook

        return notebook.ledger(self)

    def __repr__(self) -> str:
        return f"Ledger(rounds={self.rounds}, loss={self.loss:.6g}, domain={self.domain!r})"
