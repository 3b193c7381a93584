"""The regret ledger: what a learner lost, where that went, and what it was allowed to lose."""

import math
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, Ints
from ftrl._native.vectors import as_floats, finite_array
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Audit, NoBound, Unaudited
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.audits.log import ALLOWED, RATE, STABILITY
from ftrl.games.domains.geometry import length
from ftrl.games.ledger.checks import CheckFailed
from ftrl.games.ledger.journal import Journal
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
    """The account of one run of `play`. Where ``u`` is omitted, it is the `best` in hindsight.

    For regret, its bound, its history and its check, ``u`` may also be a path, with a point for
    each round.
    """

    def __init__(self, journal: Journal, decisions: Array | None = None) -> None:
        self._journal, self._decisions = journal, decisions
        self.domain, self.summary = journal.domain, journal.summary
        self.rounds, self.loss = journal.rounds, journal.loss
        if isinstance(journal.books, Audit):
            self.loss = journal.books.settled(journal.loss)

    # The rounds

    @property
    def decisions(self) -> Array:
        """x₁ .. x_{T+1}. A bandit's are the chances of its arms."""
        self._journal.require_rounds()
        if self._decisions is None:
            played = [stretch.played[:-1] for stretch in self._journal.stretches]
            self._decisions = np.vstack([*played, self._journal.last])
        self._decisions.flags.writeable = False
        return self._decisions

    @property
    def losses(self) -> Array:
        """ℓ_t(x_t), by round. A bandit's is the mean over its arms, weighted by their chances."""
        self._journal.require_rounds()
        return np.concatenate(self._journal.values)

    @property
    def arms(self) -> Ints:
        """The arm that a bandit pulled in each round."""
        self._journal.require_rounds()
        arms = np.concatenate([stretch.arms for stretch in self._journal.stretches])
        if len(arms) != self.rounds:
            raise FtrlError("only a bandit pulls arms; see decisions")
        return arms

    def _column(self, row: int) -> Array:
        self._audit()
        return self._journal.column(row)

    @property
    def stability(self) -> Array:
        """``F_t(x_t) - F_{t+1}(x_{t+1}) + ℓ_t(x_t)``, by round."""
        return self._column(STABILITY)

    @property
    def stability_bounds(self) -> Array:
        """The stability lemma's bound on each round's term."""
        books = self._audit()
        if self._journal.nonconvex and not books.linearized:
            raise NoBound(f"no bound: {self._journal.nonconvex}")
        if np.isinf(allowed := self._column(ALLOWED)).any():
            raise NoBound(f"no bound: {books.unbounded}")
        return allowed

    @property
    def rates(self) -> Array:
        """η₀ .. η_{T-1}; zeros for a learner without a schedule."""
        return self._column(RATE)

    def interval(self, start: int, stop: int) -> "Ledger":
        """Return the ledger of the rounds ``[start:stop]``, with a `best` point of their own."""
        journal = self._journal
        journal.require_unchanged()
        whole = all(isinstance(end, int | np.integer) for end in (start, stop))
        if not (whole and 0 <= start < stop <= self.rounds):
            raise FtrlError(f"an interval needs integers with 0 ≤ start < stop ≤ {self.rounds}")
        part = partial(Journal, self.domain, before=journal.before + start)
        later = start and isinstance(journal.books, Audit)
        try:
            inside = part(partial(journal.audit_after, start) if later else journal.new_audit)
        except NoBound as error:
            inside = part(Unaudited(str(error), journal.books.charges))
        for stretch in journal.between(start, stop):
            inside.enter(stretch)
        return Ledger(inside)

    # Points

    @cached_property
    def _best(self) -> Array:
        journal = self._journal
        journal.require_whole()
        l1, l2 = (self.rounds * charge for charge in journal.books.charges)
        try:
            return best_point(journal.evidence, l1, l2, self.domain, journal.last)
        except NoMinimiser as error:
            raise NoMinimiser(f"no best point in hindsight: {error}; name a u") from None

    @property
    def best(self) -> Array:
        """The point of the domain with the least total loss. For non-convex losses, locally."""
        return self._best.copy()

    @property
    def average(self) -> Array:
        """The mean of the decisions played: online-to-batch. See `average_bound`."""
        if not self.rounds:
            raise FtrlError("no round was played, so there is no average")
        if self.summary:
            return self._journal.summed_points / self.rounds
        return np.asarray(np.ones(self.rounds) @ self.decisions[:-1] / self.rounds)

    def _comparator(self, u: ArrayLike | None, *, feasible: bool = True) -> Array:
        """Return a point, or a path that moves."""
        if u is None:
            return self.best
        dim = self.domain.dim
        path = finite_array("u", u, (dim,), (self.rounds, dim))
        path = as_floats("u", path.reshape(-1, dim), None, dim, copy=False)
        if feasible and (t := self.domain.first_outside(path, 1e-7)) >= 0:
            raise FtrlError(f"u{[t] if len(path) > 1 else ''} must lie in {self.domain!r}")
        if len(path) and (path[-1] == path[0]).all() and (path == path[0]).all():
            return np.array(path[0])
        self._journal.require_rounds()
        return path

    def _point(self, u: ArrayLike | None) -> Array:
        if (point := self._comparator(u)).ndim > 1:
            raise FtrlError("this needs one point u; regret, bound, history and check take a path")
        return point

    # Regret

    def loss_of(self, u: ArrayLike | None = None) -> float:
        """Return the total loss of playing ``u``."""
        u = self._comparator(u, feasible=False)
        return (
            self._journal.loss_of(u) if u.ndim == 1 else float(self._journal.losses_along(u).sum())
        )

    def regret(self, u: ArrayLike | None = None) -> float:
        """Return ``Σ ℓ_t(x_t) - ℓ_t(u)``."""
        return self.loss - self.loss_of(u)

    def terms(self, u: ArrayLike | None = None) -> RegretTerms:
        """Return the regret equality, term by term. It needs no convexity."""
        books, u = self._audit(), self._point(u)
        excess = self.regret(u) - books.surrogate_regret(u) if books.linearized else 0.0
        stability = np.array([books.stability]) if self.summary else self.stability
        return RegretTerms(books.penalty(u), stability, books.gap(u) + excess, excess)

    # Bounds

    def _audit(self) -> Audit:
        if isinstance(books := self._journal.books, Unaudited):
            raise NoBound(f"only regret is accounted for: {books.reason}")
        return books

    def _convex_audit(self) -> Audit:
        (books := self._audit()).require_surrogate(0.0, self._journal.nonconvex)
        return books

    def _leader_audit(self) -> LeaderAudit:
        if not isinstance(books := self._convex_audit(), LeaderAudit):
            raise NoBound("no bound: this form is for FTRL without delay; use bound()")
        return books

    def _rounding(self, u: Array) -> float:
        books, journal = self._audit(), self._journal
        if u.ndim > 1:
            sizes = [np.abs(journal.losses_along(u)).sum(), self.bound(u, curved=False)]
        else:
            sizes = [books.penalty(u), books.stability, books.surrogate_regret(u)]
        return float(1e-7 * (sum(map(abs, sizes)) + journal.turnover) + journal.slack)

    def _saving(self, u: Array) -> float:
        """Return by how much the losses' strong convexity lowers a bound."""
        return self._audit().saved + self._journal.scatter.around(u)

    def bound(self, u: ArrayLike | None = None, *, curved: bool = True) -> float:
        """Return the bound on ``regret(u)``, or raise `NoBound` with the assumption that fails.

        For FTRL it is ``ψ(u)/η_{T-1} + Σ η_{t-1}‖g_t‖*²/(2μ)``, less what the losses' strong
        convexity saves, unless ``curved`` is false. A bandit's bounds its expected regret.
        """
        books, u = self._convex_audit(), self._comparator(u)
        if u.ndim > 1:
            return float(self._journal.bounds_along(books, u, curved=curved).sum())
        bound = books.bound(u)
        if books.assumes_curvature:
            excess = self.regret(u) - books.surrogate_regret(u) - self._rounding(u)
            books.require_surrogate(excess, None)
        if self._saving(u):  # then the bound can be exact, and must not lose to regret's rounding
            bound += 1e-13 * (self._journal.turnover + abs(bound))
        if curved:
            return float(bound - self._journal.scatter.around(u))
        if math.isinf(books.saved):
            raise NoBound("no bound: only the losses are strongly convex; use curved=True")
        return float(bound + books.saved)

    def average_bound(self, u: ArrayLike | None = None) -> float:
        """Return ``bound(u)/T``. If the losses are independent draws with the mean f, and u was
        fixed beforehand, then on average over runs it bounds ``f(average) - f(u)``."""
        if not self.rounds:
            raise FtrlError("no round was played, so there is no average")
        return self.bound(self._point(u)) / self.rounds

    def lipschitz_bound(self, u: ArrayLike | None = None) -> float:
        """Return ``(ψ(u)/α + α) G √(T/μ)``, for FTRL under `schedules.Lipschitz`."""
        books, u = self._leader_audit(), self._point(u)
        return float(books.lipschitz_bound(u) - self._saving(u))

    def small_loss_bound(
        self, u: ArrayLike | None = None, smoothness: float | None = None
    ) -> float:
        """Return the L* bound ``2sK² + K√(G² + 2sL*)``, for FTRL under `schedules.Adaptive`.

        L* is the loss of ``u`` and ``K = (ψ(u)/α + α)/√μ``. By default the smoothness s is the
        least for which ``‖g_t‖*² ≤ 2sℓ_t(x_t)`` held in every round, which is all the proof uses.
        """
        books, u = self._leader_audit(), self._point(u)
        return float(books.small_loss_bound(u, self.loss_of(u), smoothness) - self._saving(u))

    def suboptimality(self, x: ArrayLike) -> float:
        """Bound ``F_{T+1}(x) - min F_{T+1}`` by strong convexity, from the gradient at ``x``."""
        return self._leader_audit().suboptimality(self._point(x))

    # Checks

    def _probes(self) -> list[Array]:
        """Return where to check the gap: at the best point, and near the last decision."""
        journal, domain = self._journal, self.domain
        last, probes = np.nan_to_num(journal.last), [u for u in journal.named if domain.contains(u)]
        cheap = journal.evidence.is_linear or domain.dim <= 100 or "_best" in vars(self)
        with suppress(FtrlError):  # there is none, or a summary cannot find it
            probes += [self.best] if cheap else []
        downhill = -journal.evidence.b / (length(journal.evidence.b) or 1.0)
        return [*probes, domain.origin, domain.nearest(last + min(1.0, domain.diameter) * downhill)]

    def faults(self, *comparators: ArrayLike) -> list[CheckFailed]:
        """Return the first failure of each condition that `check` tests, earliest first."""
        journal, given = self._journal, [self._comparator(u) for u in comparators]
        found, books, end = journal.faults.copy(), journal.books, journal.before + self.rounds
        if isinstance(books, Unaudited) or (journal.nonconvex and not books.linearized):
            return found.in_order()
        for path in (u for u in given if u.ndim > 1):
            self.bound(path)  # with none there is nothing to check, and the caller must hear that
        for u in given + self._probes():
            gap = books.gap(u) if u.ndim == 1 else 0.0
            if not gap <= 0 and not gap <= self._rounding(u):
                found.add("gap", end + 1, f"the gap is {gap:.3g} at u = {u}, above 0")
            try:
                regret, bound = self.regret(u), self.bound(u)
            except FtrlError:  # no bound, or a summary that cannot tell
                continue
            if regret <= bound or books.on_average:
                continue
            rounding = 1e-7 * (bound + journal.turnover) if books.closed_form else self._rounding(u)
            if not regret <= bound + rounding:
                found.add("bound", end, f"regret {regret:.6g} passes its bound {bound:.6g}")
        return found.in_order()

    def check(self, *comparators: ArrayLike) -> None:
        """Raise `CheckFailed`, naming the round and the condition, if the learner misplayed.

        It tests that each decision is feasible and optimal, that each stability term is within
        its bound, that the gap is not positive, and that regret is within its bound. The last two
        are tested at a few points, and at the points or paths given.
        """
        if faults := self.faults(*comparators):
            raise faults[0]
        if isinstance(books := self._journal.books, Unaudited):
            raise FtrlError(f"the decisions are feasible, but no more is known: {books.reason}")

    # Pictures

    def history(self, u: ArrayLike | None = None, points: int = 200) -> RegretCurve:
        """Return regret against ``u``, and its bound, after up to ``points`` of the rounds."""
        journal = self._journal
        journal.require_unchanged()
        u = self._comparator(u)
        stops = np.unique(np.linspace(0, self.rounds, points + 1).round().astype(int))
        if u.ndim > 1:
            bounds = np.full(self.rounds, math.nan)
            with suppress(NoBound):
                bounds = journal.bounds_along(self._convex_audit(), u, curved=True).cumsum()
            regrets = np.r_[0.0, np.cumsum(self.losses - journal.losses_along(u))]
            return RegretCurve(1.0 * stops, regrets[stops], np.r_[math.nan, bounds][stops])
        replay = Journal(self.domain, journal.new_audit, summary=True, comparators=[u])
        rows = [(0.0, 0.0, math.nan)]
        for start, stop in pairwise(stops.tolist()):
            for stretch in journal.between(start, stop):
                replay.enter(stretch)
            rows.append((stop, Ledger(replay).regret(u), Ledger(replay)._bound_or_nan(u)))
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
