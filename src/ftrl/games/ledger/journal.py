"""What a ledger keeps as the rounds go by."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, Flags
from ftrl._native.vectors import TINY, as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Audit, Rounds, Unaudited
from ftrl.games.audits.log import CHARGE, RATE, ROUNDING
from ftrl.games.domains import Domain
from ftrl.games.ledger.checks import Faults
from ftrl.games.losses import LossArrays
from ftrl.games.losses.packed import LINEAR
from ftrl.games.solver.objective import charged
from ftrl.games.solver.sums import LossSum
from ftrl.games.stretch import Stretch

AuditMaker = Callable[[], Audit] | Unaudited


class Scatter:
    """``Σ m_t‖x_t - u‖²/2`` for any u, kept about the weighted mean so that nothing cancels."""

    def __init__(self, dim: int) -> None:
        self._weight, self._mean, self._spread = 0.0, np.zeros(dim), 0.0

    def add(self, weights: Array, points: Array) -> None:
        if not (weight := float(weights.sum())):
            return
        mean = self._mean + weights @ (points - self._mean) / (self._weight + weight)
        self._spread = self.around(mean) + 0.5 * float(weights @ squared_norms(points - mean))
        self._weight, self._mean = self._weight + weight, mean

    def around(self, u: Array) -> float:
        if not self._weight:
            return 0.0
        return self._spread + 0.5 * self._weight * float((u - self._mean) @ (u - self._mean))


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("ti,ti->t", rows, rows))


class Journal:
    """Totals, the first faults, and, unless it is a ``summary``, every round."""

    def __init__(
        self,
        domain: Domain,
        audit: AuditMaker,
        *,
        summary: bool = False,
        comparators: Iterable[ArrayLike] = (),
        before: int = 0,  # the rounds of the run that precede these
    ) -> None:
        self.domain, self.summary, self.before, self.new_audit = domain, summary, before, audit
        self.books = audit if isinstance(audit, Unaudited) else audit()
        self.rounds, self.loss = 0, 0.0
        self.turnover, self.slack = 0.0, TINY  # the sizes that rounding is judged by
        self.evidence, self.whole = LossSum(domain.dim, fold_rows=summary), True
        self.named = [as_floats("a comparator", u, domain.dim) for u in comparators]
        self.named_losses = np.zeros(len(self.named))
        self.faults, self.scatter = Faults(), Scatter(domain.dim)
        self.nonconvex: str | None = None
        self.stretches: list[Stretch] = []
        self.values: list[Array] = []
        self.logs: list[Array] = []
        self.last, self.summed_points = np.zeros(domain.dim), np.zeros(domain.dim)

    def enter(self, stretch: Stretch) -> None:
        """Enter more rounds."""
        losses, before = stretch.losses, self.before + self.rounds
        if strayed := self.faults.find_infeasible(self.domain, stretch.played, before):
            points, played = (np.nan_to_num(x, posinf=0.0, neginf=0.0) for x in stretch[1:3])
            stretch = stretch._replace(points=points, played=played)
        values, gradients = losses.along(played := stretch.played)
        if not strayed and np.isnan(values).any():
            raise FtrlError(f"round {before + np.isnan(values).argmax() + 1}: the loss is NaN")
        convex = self._convex_so_far(losses.convex, before)

        if isinstance(books := self.books, Audit):
            log = books.record(Rounds(stretch, values, gradients))
            self.faults.find_in_log(log, before, books.linearized or convex)
            if books.fault:
                self.faults.add(books.fault[0], before + len(losses), books.fault[1])
            self.slack = max(self.slack, log[ROUNDING].max())
            self.logs += [] if self.summary else [log]
            if self.credits_curvature:
                self.scatter.add(losses.strong_convexity, played[:-1])
        if any(books.charges):
            values = values + charged(books.charges, played[:-1])
        if self.summary:
            self.summed_points += np.ones(len(losses)) @ played[:-1]
        else:
            self.stretches.append(stretch)
            self.values.append(values)
        if not self.summary or self.evidence.folds(losses):
            self.evidence.add(losses, convex=self.nonconvex is None)
        else:
            self.whole = False
        self.named_losses += [losses.values(u).sum() for u in self.named]
        self.rounds += len(losses)
        self.loss += float(values.sum())
        self.turnover += float(np.abs(values).sum())
        self.last = played[-1].copy()

    def _convex_so_far(self, convex: Flags, before: int) -> Flags | bool:
        """Return whether the losses up to each round are all convex, and note one that is not."""
        if self.nonconvex or convex.all():
            return not self.nonconvex
        self.nonconvex = (
            f"the loss of round {before + convex.argmin() + 1} is not known to be convex"
        )
        return np.logical_and.accumulate(convex)

    @property
    def credits_curvature(self) -> bool:
        """Whether the bound is on tangent planes, above which a curved loss rises at u."""
        books = self.books
        return isinstance(books, Audit) and books.linearized and not books.assumes_curvature

    def require_rounds(self) -> None:
        if self.summary:
            raise FtrlError("a summary keeps nothing by round; play with summary=False")

    def require_unchanged(self) -> None:
        """An array of gradients is not copied, so see that it still gives the losses recorded."""
        self.require_rounds()
        for stretch, recorded in zip(self.stretches, self.values, strict=True):
            if isinstance(losses := stretch.losses, LossArrays) and losses.kind == LINEAR:
                values, _ = losses.along(stretch.played)
                if any(self.books.charges):
                    values += charged(self.books.charges, stretch.played[:-1])
                if not np.array_equal(values, recorded, equal_nan=True):
                    raise FtrlError("the array of gradients has been changed since it was played")

    def require_whole(self) -> None:
        if not self.whole:
            raise FtrlError(
                "a summary cannot sum losses of this kind;"
                " name the points beforehand, with play(..., comparators=[u])"
            )

    def column(self, row: int) -> Array:
        """Return a row of the audit's log, by round."""
        self.require_rounds()
        return np.concatenate([log[row, 1:] for log in self.logs])

    def between(self, start: int, stop: int) -> Iterator[Stretch]:
        """Yield the stretches of the rounds after ``start``, up to ``stop``."""
        first = 0
        for stretch in self.stretches:
            count = len(stretch.losses)
            if max(start, first) < min(stop, first + count):
                yield stretch.part(max(start - first, 0), min(stop - first, count))
            first += count

    def loss_of(self, u: Array) -> float:
        charge = self.rounds * float(charged(self.books.charges, u))
        for named, loss in zip(self.named, self.named_losses, strict=True):
            if np.array_equal(named, u):
                return float(loss) + charge
        self.require_whole()
        return self.evidence.value(u) + charge

    def losses_along(self, path: Array) -> Array:
        """Return each round's loss at its own point of ``path``."""
        self.require_unchanged()
        values, first = [], 0
        for stretch in self.stretches:
            values.append(stretch.losses.along(path[first : first + len(stretch.losses)])[0])
            first += len(stretch.losses)
        return np.asarray(np.concatenate(values) + charged(self.books.charges, path))

    def bounds_along(self, books: Audit, path: Array, *, curved: bool) -> Array:
        """Return what each round adds to the bound against ``path``."""
        points = np.concatenate([stretch.points[:-1] for stretch in self.stretches])
        terms = books.moving_penalty(path, points, self.column(RATE)) + self.column(CHARGE)
        moduli = np.concatenate([stretch.losses.strong_convexity for stretch in self.stretches])
        if curved and moduli.any():
            played = np.concatenate([stretch.played[:-1] for stretch in self.stretches])
            terms -= 0.5 * moduli * squared_norms(played - path)
        return terms

    def audit_after(self, rounds: int) -> Audit:
        """Return books that have followed so many rounds, and then been restarted."""
        assert not isinstance(self.new_audit, Unaudited)
        self.new_audit().restart()  # if it refuses, before any work
        books = self.new_audit()
        for stretch in self.between(0, rounds):
            books.record(Rounds(stretch, *stretch.losses.along(stretch.played)))
        books.restart()
        return books
