"""The books kept for one kind of learner.

An audit sees only the decisions and the losses. It works out for itself what the decisions
should satisfy, so a bug in a learner cannot cancel against the same bug here.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.games.audits.log import ALLOWED, CHARGE, DUST, NORM, RATE, SAVED, STABILITY
from ftrl.games.stretch import Stretch


class NoBound(FtrlError):
    """An assumption of the bound fails. The message says which."""


class Unaudited(NamedTuple):
    """Takes the place of an audit for a learner that declares nothing.

    It can give only the regret.
    """

    reason: str
    charges: tuple[float, float] = (0.0, 0.0)


class Rounds(NamedTuple):
    """A stretch, with each loss evaluated at the point played."""

    stretch: Stretch
    values: Array
    gradients: Array  # (rounds, dim)

    def part(self, start: int, stop: int) -> "Rounds":
        cut = slice(start, stop)
        return Rounds(self.stretch.part(start, stop), self.values[cut], self.gradients[cut])


def value_at(psi: Callable[[Array], float], u: Array) -> float:
    """Return ψ(u). Where a formula such as ``x ln x`` gives NaN at 0, return its limit."""
    with np.errstate(all="ignore"):
        value = psi(u)
        return float(psi(np.where(u == 0, DUST, u)) if math.isnan(value) else value)


class Audit(ABC):
    """Subclasses fill the log; this sums it and watches the rates."""

    linearized = True  # whether the learner is led by stand-ins for the losses
    assumes_curvature = False  # whether convexity is too little to keep those below the losses
    charges = (0.0, 0.0)  # of the elastic-net term added to each loss
    closed_form = False  # whether the bound is free of the rounding in these books
    on_average = False  # whether the bound is on the expected regret, which one run may pass
    unbounded = "the regularizer is not strongly convex"  # why a round's bound may be infinite

    def __init__(self) -> None:
        self.rounds = 0
        self.stability = self.allowed = self.charge = self.saved = 0.0
        self.last_rate = np.inf
        self.rising: str | None = None
        self.fault: tuple[str, str] | None = None  # a condition of its own that fails, and how

    def record(self, rounds: Rounds) -> Array:
        """Return the log of more rounds. The first decision's residual is filled only once."""
        log = np.zeros((NORM + 1, len(rounds.stretch.points)))
        self._fill(rounds, log)
        if len(rounds.values):
            log[RATE, 0] = self.last_rate
            rises = log[RATE, 1:] > log[RATE, :-1]
            if self.rising is None and rises.any():
                t = int(rises.argmax())
                old, new = log[RATE, t : t + 2]
                self.rising = f"the rate rises in round {self.rounds + t + 1} ({old:g} to {new:g})"
            self.last_rate = log[RATE, -1]
        self.rounds += len(rounds.values)
        self.stability += log[STABILITY].sum()
        self.allowed += log[ALLOWED].sum()
        self.charge += log[CHARGE].sum()
        self.saved += log[SAVED].sum()
        return log

    @abstractmethod
    def _fill(self, rounds: Rounds, log: Array) -> None: ...

    @abstractmethod
    def penalty(self, u: Array) -> float: ...

    @abstractmethod
    def surrogate_regret(self, u: Array) -> float:
        """Return the regret on the losses that lead the learner, such as their linearizations."""

    def gap(self, u: Array) -> float:
        """Return what the penalty and the stability leave of the surrogate regret."""
        return self.surrogate_regret(u) - self.penalty(u) - self.stability

    @abstractmethod
    def bound(self, u: Array) -> float:
        """Return a bound on the surrogate regret, or raise `NoBound`."""

    def settled(self, total: float) -> float:
        """Return the total loss.

        An audit that knows it more exactly than the running sum ``total`` returns that instead.
        """
        return total

    def require_falling_rates(self) -> None:
        if self.rising:
            raise NoBound(f"no bound: {self.rising}")

    def moving_penalty(self, path: Array, points: Array, rates: Array) -> Array:
        """Return what each round adds to the penalty of a comparator that follows ``path``."""
        raise NoBound(
            "no bound against a moving comparator: this learner weighs old losses like new ones,"
            " so it is slow to follow a change; OSD has such a bound"
        )

    def restart(self) -> None:
        """Account from here on for the rounds to come, against a comparator of their own."""
        raise NoBound(
            "this learner has no bound over an interval, since earlier losses hold it back;"
            " OSD and OMD have one"
        )

    def steps(self, log: Array) -> Array:
        """Bound how far each round of the latest log moved the decision, in the primal norm."""
        raise NoBound("under delay, only OSD, OMD and linearized FTRL with a fixed ψ have one")

    def require_surrogate(self, excess: float, convex: str | None) -> None:
        """Refuse a bound if regret may pass the surrogate regret.

        ``excess`` is by how much it does, beyond rounding; ``convex`` names a loss that is not.
        """
        if convex:
            raise NoBound(f"no bound: {convex}")
