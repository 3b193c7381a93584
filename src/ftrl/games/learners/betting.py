"""Coin betting: online learning with no rate and no radius."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import loop
from ftrl._native.vectors import add_into, dot, scale_into
from ftrl.errors import FtrlError, require_positive
from ftrl.games.audits.betting import LONGEST, BettingAudit
from ftrl.games.domains import Reals
from ftrl.games.domains.geometry import length
from ftrl.games.learners.base import GameLearner
from ftrl.games.losses.packed import LINEAR, Course, find_gradient
from ftrl.games.stretch import Stretch

RICHEST = 1e300  # so that the ledger can still add up the losses


@loop
def _play(
    limit: float, rounds: int, wealth: float, vectors: Array, course: Course
) -> tuple[int, float, float]:
    """Return the rounds played, the wealth, and the norm of a gradient that was not played."""
    losses, points, played, _ = course
    theta, slope = vectors[0], vectors[1]
    for t in range(len(points) - 1):
        g = losses[1][t] if losses[0] == LINEAR else slope
        if not find_gradient(losses, t, played[t], g):
            return t, wealth, np.nan
        norm, after = length(g), wealth - dot(g, points[t]) / limit
        if norm > LONGEST * limit or not after * max(limit, 1.0) < RICHEST:
            return t, wealth, norm
        wealth = after
        add_into(theta, -1.0 / limit, g)
        scale_into(points[t + 1], wealth / (rounds + t + 2), theta)
    return len(points) - 1, wealth, np.nan


class CoinBetting(GameLearner):
    """Bets a share of its ``wealth`` along minus the mean gradient: ``x_t = W_{t-1} θ_t / t``.

    This is the Krichevsky-Trofimov bettor. Winning bets grow the wealth exponentially, so it
    reaches an optimum at any distance. No gradient's norm may pass ``lipschitz``.

    >>> learner = CoinBetting(1)
    >>> learner.update([-1.0]); learner.update([-1.0])
    >>> learner.wealth, learner.decision
    (1.5, array([1.]))
    """

    def __init__(self, dim: int, wealth: float = 1.0, lipschitz: float = 1.0) -> None:
        super().__init__(Reals(dim))
        require_positive("wealth", wealth)
        require_positive("lipschitz", lipschitz)
        self.wealth = self._first_wealth = float(wealth)
        self.lipschitz, self._vectors = (
            float(lipschitz),
            np.zeros((2, dim)),
        )  # θ, and one to work in

    def _advance(self, stretch: Stretch) -> int:
        limit, course = self.lipschitz, stretch.course
        played, self.wealth, norm = _play(limit, self.rounds, self.wealth, self._vectors, course)
        if np.isnan(norm):
            return played
        self._moved(stretch.points, played, played)
        if norm > LONGEST * limit:
            raise FtrlError(
                f"round {self.rounds + 1}: the gradient's norm is {norm:.8g}, over"
                f" lipschitz={limit:g}; give CoinBetting a lipschitz that no gradient passes"
            )
        raise FtrlError(
            f"round {self.rounds + 1}: the wealth has grown past {RICHEST:g}, as the losses keep"
            " falling in one direction; coin betting needs losses that have a minimum"
        )

    def audit(self) -> BettingAudit:
        return BettingAudit(self.domain.dim, self._first_wealth, self.lipschitz)

    def __repr__(self) -> str:
        settings = f"wealth={self._first_wealth}, lipschitz={self.lipschitz}"
        return f"CoinBetting({self.domain.dim}, {settings})"
