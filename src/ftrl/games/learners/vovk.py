"""The Vovk-Azoury-Warmuth forecaster: ridge regression that counts the coming row."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import add_into, as_floats, dot, scale_into
from ftrl.errors import require_positive
from ftrl.games.audits.base import Audit
from ftrl.games.audits.vovk import VovkAudit, require_squared
from ftrl.games.domains import Reals
from ftrl.games.learners.base import GameLearner
from ftrl.games.losses import RoundLoss, Squared
from ftrl.games.losses.packed import PackedLosses
from ftrl.games.stretch import Stretch
from ftrl.maths.cholesky import rotate_in, solve


@kernel
def _play(L: Array, b: Array, losses: PackedLosses, points: Array) -> int:
    _, rows, labels, weights, _ = losses
    played = len(points) - 1
    for t in range(len(points)):
        x = points[t]
        if t < played and not math.isfinite(weights[t] * (dot(rows[t], rows[t]) + labels[t] ** 2)):
            played = t
        if t < played:
            scale_into(x, math.sqrt(weights[t]), rows[t])
            rotate_in(L, x)
        scale_into(x, 1.0, b)
        solve(L, x)
        if t == played:
            break
        add_into(b, weights[t] * labels[t], rows[t])
    return played


class VovkAzouryWarmuth(GameLearner):
    """Online regression with logarithmic regret and no bound on the decisions.

    It sees each row's features before it decides: `play` shows them, or call `expect`.
    """

    linearize = False

    def __init__(self, dim: int, strength: float = 1.0) -> None:
        super().__init__(Reals(dim))
        require_positive("strength", strength)
        self.strength = float(strength)
        self._L, self._b = math.sqrt(strength) * np.eye(dim, order="F"), np.zeros(dim)

    def expect(self, features: ArrayLike) -> None:
        """Decide again, for a coming row with these features."""
        L, self._x = self._L.copy("F"), as_floats("features", features, self.domain.dim)
        rotate_in(L, self._x)
        self._x[:] = self._b
        solve(L, self._x)

    def preview(self, loss: RoundLoss) -> None:
        """See what the rules of the game reveal of a loss before the decision: its features."""
        if isinstance(loss, Squared):
            self.expect(math.sqrt(loss.weight) * loss.a)

    def _advance(self, stretch: Stretch) -> int:
        return _play(self._L, self._b, require_squared(stretch.losses).arrays, stretch.points)

    def audit(self) -> Audit:
        return VovkAudit(self.domain.dim, self.strength)

    def __repr__(self) -> str:
        return f"VovkAzouryWarmuth({self.domain.dim}, strength={self.strength})"
