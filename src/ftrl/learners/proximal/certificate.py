"""FTRL-Proximal's regret, from its final state.

The run is linearized FTRL whose regularizer gains a term centred on each weight that it plays.
Against any weights u, even ones chosen afterwards, and for a convex loss,

    regret <= linear regret = sum of g*(w - u) <= bound = penalty + sum of g**2/(2*curvature')
"""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.learners.proximal.state import (
    PLAYED,
    PULLS,
    RHO,
    STEEPEST,
    STEPS,
    THETA,
    WEIGHT,
    ProximalState,
    Z,
)
from ftrl.maths.formulas import proximal_curvature, proximal_weight

_STEEPEST_RATE = 1e50  # a Poisson rate is capped near 1e100; no honest gradient comes near this


class Regret:
    """The regret of the run so far. A comparator has the shape (slots, outputs)."""

    def __init__(self, state: ProximalState, slots: int) -> None:
        alpha, beta, self._l1, l2 = state.rates
        self._z, rho, self._theta = (state.state[:slots, :, part] for part in (Z, RHO, THETA))
        if not np.isfinite(state.sums).all():
            raise FtrlError(
                "no regret bound holds: the model is a merge, or otherwise not one run of "
                "FTRL-Proximal. Train it in one process"
            )
        if rho.max(initial=0.0) >= (_STEEPEST_RATE if state.loss.name == "poisson" else STEEPEST):
            raise FtrlError(
                "no regret bound holds: gradients grew so large that they were clipped. "
                "Scale the values down, or lower --alpha"
            )
        self._curvature = proximal_curvature(rho, alpha, beta, l2)
        self.weights: Array = proximal_weight(self._z, self._curvature, self._l1)
        self.total_weight = float(state.sums[WEIGHT])
        self._played, sums = float(state.sums[PLAYED]), state.sums
        self._pulls = float(sums[PULLS]) / (2 * alpha) if len(sums) > PULLS else None
        # The bound at u = 0. Without l1 each round meets its own bound, so only the gap is slack.
        self._base = (
            self._played - self.gap(0 * self.weights)
            if self._pulls is None
            else self._pulls + float(sums[STEPS]) / 2
        )

    def linear(self, u: Array) -> float:
        return self._played + float((self._theta * u).sum())

    def _growth(self, u: Array) -> float:
        """Return the regularizer at ``u``, less that at 0."""
        slopes = 0.5 * self._curvature * u + self._theta + self._z
        return float((self._l1 * np.abs(u) + slopes * u).sum())

    def bound(self, u: Array) -> float:
        return self._base + self._growth(u)

    def penalty(self, u: Array) -> float | None:
        """Return the last regularizer at ``u``, if the run kept the sum that this needs."""
        return None if self._pulls is None else self._pulls + self._growth(u)

    def gap(self, u: Array) -> float:
        """Return the last objective at the weights, less that at ``u``. It is never positive."""
        kinks = self._l1 * np.abs(u) + u * np.clip(self._z, -self._l1, self._l1)
        return 0.0 - float((0.5 * self._curvature * (u - self.weights) ** 2 + kinks).sum())

    def worst_linear(self, norm: float) -> float:
        """Return the largest `linear` over all comparators of at most this Euclidean norm."""
        return self._played + norm * float(np.linalg.norm(self._theta))

    def worst_bound(self, norm: float) -> float:
        """Return the largest `bound` over them."""
        slopes = np.abs(self._theta + self._z) + self._l1
        return self._base + most_on_ball(self._curvature.ravel(), slopes.ravel(), norm)


def most_on_ball(curvatures: Array, slopes: Array, radius: float) -> float:
    """Return the maximum of ``sum(curvatures*u**2/2 + slopes*u)`` over a ball, for terms >= 0.

    This is a trust-region problem. Any multiplier above the largest curvature gives an upper
    bound, and Newton's method on the reciprocal norm climbs to the one that makes it exact.

    >>> round(most_on_ball(np.array([2.0, 2.0]), np.array([3.0, 4.0]), 1.0), 9)
    6.0
    """
    top, sloped = float(curvatures.max(initial=0.0)), slopes > 0
    if not (radius and sloped.any()):
        return 0.5 * top * radius**2
    gaps, slopes = top - curvatures[sloped], slopes[sloped] / radius
    excess = max(float((slopes - gaps).max()), 0.0)
    for _ in range(100):
        squares = (slopes / (gaps + excess)) ** 2
        if (length := math.sqrt(squares.sum())) < 1 + 1e-9:
            break
        excess += (length - 1) * length**2 / float((squares / (gaps + excess)).sum())
    return 0.5 * radius**2 * (top + excess + float((slopes * (slopes / (gaps + excess))).sum()))
