"""The audit of a bandit: FTRL's books, kept on the estimates of the losses."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import TINY
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Audit, Rounds
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.audits.log import ALLOWED, CHARGE, RATE, ROUNDING
from ftrl.games.regularizers import Tsallis

# An honest draw strays this far, on the scale of Freedman's inequality, about once in e^40 tries.
SURPRISE = 40.0


def expected_regret(tsallis: bool, arms: int, rounds: int) -> float:
    """Return the bound of Tsallis-INF (Zimmert and Seldin 2021), or that of Exp3."""
    if tsallis:
        return 4.0 * math.sqrt(rounds * arms) + 1.0
    return 2.0 * math.sqrt(rounds * arms * math.log(arms))


class BanditAudit(Audit):
    """The lemma is in the local norm: a pull with the chance x costs ``η ĝ²/(2ψ''(x))``.

    The bound on regret holds on average. What must hold in every run is checked on the estimates.
    """

    on_average = True

    def __init__(self, leader: LeaderAudit) -> None:
        super().__init__()
        self._leader = leader
        self._pulls, self._chances = np.zeros((2, leader.domain.dim))

    def _fill(self, rounds: Rounds, log: Array) -> None:
        arms, points = rounds.stretch.arms, rounds.stretch.points[:-1]
        if len(arms) != len(points):
            raise FtrlError("a bandit's audit needs the arms pulled: subclass Exp3 or TsallisINF")
        pulled = np.arange(len(arms)), arms
        chances, estimates = np.maximum(points[pulled], TINY), np.zeros(points.shape)
        estimates[pulled] = seen = rounds.gradients[pulled] / chances
        log[:] = self._leader.record(Rounds(rounds.stretch, rounds.gradients[pulled], estimates))

        bend = self._leader.regularizer.diagonal(chances)
        assert bend is not None
        local = 0.5 * log[RATE, 1:] * seen * (seen / bend)
        log[ROUNDING] += 1e-15 * log[CHARGE]
        log[ALLOWED, 1:] += local - log[CHARGE, 1:]
        log[CHARGE, 1:] = local

        self._pulls += np.bincount(arms, minlength=points.shape[1])
        self._chances += np.ones(len(points)) @ points
        margin = 2.0 * np.sqrt(SURPRISE * np.abs(self._chances)) + SURPRISE
        if (strays := np.abs(self._pulls - self._chances) > margin).any():
            arm = int(strays.argmax())
            times = f"{self._pulls[arm]:.0f} times, but its chances sum to {self._chances[arm]:.0f}"
            self.fault = "sampling", f"arm {arm} was pulled {times}"

    def penalty(self, u: Array) -> float:
        return self._leader.penalty(u)

    def surrogate_regret(self, u: Array) -> float:
        return self._leader.surrogate_regret(u)

    def gap(self, u: Array) -> float:
        return self._leader.gap(u)

    def bound(self, u: Array) -> float:
        return expected_regret(isinstance(self._leader.regularizer, Tsallis), u.size, self.rounds)
