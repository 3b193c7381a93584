"""The books kept for one kind of learner.

An audit sees only the decisions and the losses. It works out for itself what the decisions
should satisfy, so a bug in a learner cannot cancel against the same bug here.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.games.losses.runs import LossRun

# An audit's log has a column for each decision. RESIDUAL is about that decision, and the
# other rows are about the round that led to it.
RESIDUAL, STABILITY, ALLOWED, ROUNDING, CHARGE, RATE, NORM = range(7)
NO_HINTS = np.empty((0, 0))


class NoBound(FtrlError):
    """An assumption of the bound fails. The message says which."""


class Rounds(NamedTuple):
    """Some consecutive rounds."""

    losses: LossRun
    points: Array  # (rounds + 1, dim): each decision, and the one after the last
    gradients: Array  # (rounds, dim), at the decisions
    values: Array
    hints: Array  # like points, or empty

    def part(self, start: int, stop: int) -> "Rounds":
        by_round, by_point = slice(start, stop), slice(start, stop + 1)
        return Rounds(
            self.losses.part(start, stop),
            self.points[by_point],
            self.gradients[by_round],
            self.values[by_round],
            self.hints[by_point],
        )


class Audit(ABC):
    """Subclasses fill the log; this sums it and watches the rates."""

    linearized = True  # whether the learner is led by stand-ins for the losses
    assumes_curvature = False  # whether convexity is too little to keep those below the losses
    charges = (0.0, 0.0)  # of the elastic-net term added to each loss

    def __init__(self) -> None:
        self.rounds = 0
        self.stability = self.allowed = self.charge = 0.0
        self.last_rate = np.inf
        self.rising: str | None = None

    def record(self, rounds: Rounds) -> Array:
        """Return the log of more rounds. The first decision's residual is filled only once."""
        log = np.zeros((NORM + 1, len(rounds.points)))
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

    def require_surrogate(self, excess: float, convex: str | None) -> None:
        """Refuse a bound if regret may pass the surrogate regret.

        ``excess`` is by how much it does, beyond rounding; ``convex`` names a loss that is not.
        """
        if convex:
            raise NoBound(f"no bound: {convex}")
