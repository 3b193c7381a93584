"""The audit of coin betting, by the Krichevsky-Trofimov potential (Orabona and Pál 2016).

With gradients in units of their limit, the wealth never falls below

    Φ_t = ε 2^t Γ((t + 1 + ‖θ‖)/2) Γ((t + 1 - ‖θ‖)/2) / (π t!)

since no round multiplies the wealth by less than it does Φ. A round's stability term is its loss
plus the growth of Φ.
"""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import TINY, add_into, dot, scale_into
from ftrl.games.audits.base import Audit, NoBound, Rounds
from ftrl.games.audits.log import ALLOWED, NORM, RESIDUAL, ROUNDING, STABILITY
from ftrl.games.domains.geometry import length

LONGEST = 1.0 + 1e-6  # gradient, in units of the limit: a float32 unit vector may round up
WEALTH, POTENTIAL, LOG_GAMMAS, PLAYED, LARGEST = range(5)


@kernel
def _books(
    rule: tuple[float, int],  # the limit of the gradients, and the rounds so far
    carry: Array,
    theta: Array,
    points: Array,
    gradients: Array,
    log: Array,
) -> None:
    (limit, rounds), work = rule, np.empty(theta.size)
    for i in range(1, len(points)):
        g, t, wealth = gradients[i - 1], rounds + i, carry[WEALTH]
        loss, log[NORM, i] = dot(g, points[i - 1]), length(g)
        # By ratios: in a sum of the losses, rounding at a past peak would swamp a small wealth.
        carry[WEALTH] *= 1.0 - dot(g, theta) / (limit * t)
        carry[PLAYED] += loss
        carry[LARGEST] = max(carry[LARGEST], log[NORM, i] / limit)
        add_into(theta, -1.0 / limit, g)
        bet, lead = carry[WEALTH] / (t + 1), length(theta)
        scale_into(work, 1.0, points[i])
        add_into(work, -bet, theta)
        log[RESIDUAL, i] = length(work) / (abs(bet) * (lead + carry[LARGEST]) + TINY)

        lead, potential = min(lead, t), carry[POTENTIAL]
        gammas = math.lgamma(0.5 * (t + 1 + lead)) + math.lgamma(0.5 * (t + 1 - lead))
        ratio = math.exp(gammas - carry[LOG_GAMMAS]) * 2.0 / t
        carry[POTENTIAL], carry[LOG_GAMMAS] = potential * ratio, gammas
        log[STABILITY, i] = loss + limit * potential * (ratio - 1.0)
        log[ALLOWED, i] = limit * (potential - wealth) * (ratio - 1.0)
        if carry[LARGEST] > LONGEST:
            log[ALLOWED, i] = math.inf
        slack = 1e-11 + 10.0 * max(0.0, carry[LARGEST] - 1.0)
        log[ROUNDING, i] = slack * t * limit * (abs(wealth) + abs(carry[WEALTH]))


class BettingAudit(Audit):
    closed_form = True

    def __init__(self, dim: int, wealth: float, lipschitz: float) -> None:
        super().__init__()
        self._wealth, self._limit = wealth, lipschitz
        self._theta, self._carry = np.zeros(dim), np.zeros(LARGEST + 1)
        self._carry[: LOG_GAMMAS + 1] = wealth, wealth, math.log(math.pi)
        self._turnover = 0.0
        self.unbounded = f"a gradient's norm is over lipschitz={lipschitz:g}"

    def _fill(self, rounds: Rounds, log: Array) -> None:
        points = rounds.stretch.points
        if not self.rounds:
            log[RESIDUAL, 0] = length(points[0]) / self._wealth
        _books((self._limit, self.rounds), self._carry, self._theta, points, rounds.gradients, log)
        self._turnover += np.abs(rounds.values).sum()

    def penalty(self, u: Array) -> float:
        """Return ε plus a bound on the conjugate of Φ_T, which plays the part of ψ_{T+1}."""
        T, distance = self.rounds, length(u)
        log_term = 2.0 * math.log(math.hypot(1.0, math.sqrt(24.0) * T * distance / self._wealth))
        return self._limit * (self._wealth + distance * math.sqrt(T * log_term))

    def settled(self, total: float) -> float:
        """A fortune won and lost leaves a sum of losses with only rounding; the wealth is exact."""
        lost = self._limit * (self._wealth - self._carry[WEALTH])
        return float(lost if abs(total - lost) <= 1e-11 * self._turnover else total)

    def surrogate_regret(self, u: Array) -> float:
        return self.settled(self._carry[PLAYED]) + self._limit * float(self._theta @ u)

    def gap(self, u: Array) -> float:
        reached = self._wealth + self._theta @ u - self._carry[POTENTIAL]
        return float(self._limit * reached - self.penalty(u))

    def bound(self, u: Array) -> float:
        if self._carry[LARGEST] > LONGEST:
            raise NoBound(f"no bound: {self.unbounded}")
        return self.penalty(u)
