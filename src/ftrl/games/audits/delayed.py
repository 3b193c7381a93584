"""The audit of a learner that sees each loss late."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl.games.audits.base import Audit, NoBound, Rounds
from ftrl.games.audits.log import ALLOWED, CHARGE, NORM, ROUNDING, STABILITY
from ftrl.games.solver.objective import charged


class DelayedAudit(Audit):
    """The learner's own books, and the *lag*: what playing an older decision cost in each round.

    The lag joins the stability term. It is at most the gradient's dual norm times the length of
    the ``delay`` steps that the learner had not yet taken.
    """

    def __init__(self, prompt: Audit, delay: int) -> None:
        super().__init__()
        self._prompt, self._delay = prompt, delay
        self.linearized, self.charges = prompt.linearized, prompt.charges
        self._lag = self._lag_bound = 0.0
        self._steps = np.empty(0)  # of the last `delay` rounds

    def _fill(self, rounds: Rounds, log: Array) -> None:
        stretch = rounds.stretch
        played, own = stretch.played[:-1], stretch.points[:-1]
        if self.linearized:
            lag = np.einsum("ti,ti->t", rounds.gradients, played - own)
        else:
            late, rounds = rounds.values, Rounds(stretch, *stretch.losses.along(stretch.points))
            lag = late - rounds.values
        lag += charged(self.charges, played) - charged(self.charges, own)
        log[:] = self._prompt.record(rounds)
        log[STABILITY, 1:] += lag
        self._lag += lag.sum()
        try:
            steps = np.concatenate([self._steps, self._prompt.steps(log)])
        except NoBound as error:
            self.unbounded, self._lag_bound, log[ALLOWED, 1:] = str(error), math.inf, math.inf
            return
        walked, now = (
            np.concatenate([[0.0], steps.cumsum()]),
            np.arange(self._steps.size, steps.size),
        )
        bounds = log[NORM, 1:] * (walked[now] - walked[np.maximum(now - self._delay, 0)])
        log[ALLOWED, 1:] += bounds
        log[CHARGE, 1:] += bounds
        log[ROUNDING, 1:] += 1e-12 * log[NORM, 1:] * walked[now]
        self._lag_bound += bounds.sum()
        self._steps = steps[-self._delay :]

    def _require_steps(self) -> None:
        if math.isinf(self._lag_bound):
            raise NoBound(f"no bound: {self.unbounded}")

    def penalty(self, u: Array) -> float:
        return self._prompt.penalty(u)

    def surrogate_regret(self, u: Array) -> float:
        return self._prompt.surrogate_regret(u) + self._lag

    def gap(self, u: Array) -> float:
        return self._prompt.gap(u)

    def bound(self, u: Array) -> float:
        self._require_steps()
        return self._prompt.bound(u) + self._lag_bound

    def moving_penalty(self, path: Array, points: Array, rates: Array) -> Array:
        return self._prompt.moving_penalty(path, points, rates)

    def restart(self) -> None:
        self._prompt.restart()
        self.stability = self._lag = self._lag_bound = 0.0
