"""Each row's influence on a ridge model, in closed form: no row needs to be learned again."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.base import Batch
from ftrl.learners.ridge.state import RidgeState
from ftrl.quadratic.rows import Rows
from ftrl.quadratic.statistics import without_each_row

_TOLERANCE, _MOST_ROUNDS = 1e-10, 200


class RidgeInfluence:
    """Judges rows against a target with this ``gradient`` and ``curvature`` in the decision.

    Without a row the Hessian loses one rank, which Sherman and Morrison's formula undoes. The
    unit-free regularizer also moves a little with the variances; iteration takes that in.
    """

    def __init__(
        self, state: RidgeState, gradient: Array, curvature: Array | None, half_life: float | None
    ) -> None:
        quadratic, self._half_life = state.quadratic, half_life
        self._state, self._solution, self._curvature = state, quadratic.solution, curvature
        self._gradient = np.zeros(quadratic.dim)
        self._gradient[: len(state.slots)] = gradient[state.slots]
        self._adjoint = self._solution.solve(self._gradient)
        evidence, (strength, self._centred) = quadratic.evidence, quadratic.mechanism.relative
        self._squares, self._total = quadratic.mechanism.scales(evidence), evidence.weight
        self._means = evidence.means * self._centred
        self._relative = strength * quadratic.mechanism.metric if strength else None
        mechanism, x = self._solution.mechanism, self._solution.decision
        self._pull = mechanism.strength * mechanism.weigh(x)  # the regularizer's gradient
        self._balance, self._size = self._pull.copy(), np.abs(self._pull)
        self._weight = self._discount_bar = 0.0
        self._later = quadratic.rounds  # how many rows follow those that `discounts` has seen

    def removals(self, batch: Batch, shares: Array) -> tuple[Array, Array]:
        """Return the influences of rows that count ``shares`` times, and their held-out scores."""
        parts = []
        for piece in self._state.pieces(batch):
            X, Y, weights = self._state.rows(piece)
            parts.append(self._remove(Rows(X, Y, weights * shares[: piece.rows])))
            shares = shares[piece.rows :]
        influences, scores = map(np.concatenate, zip(*parts, strict=True))
        return influences, scores + batch.offsets

    def _remove(self, rows: Rows) -> tuple[Array, Array]:
        X, weights, x = rows.X, rows.weights, self._solution.decision
        scores = X @ x
        pulls = weights * (scores - rows.Y[:, 0])
        self._balance += pulls @ X
        self._size += (weights * (np.abs(scores) + np.abs(rows.Y[:, 0]))) @ np.abs(X)
        self._weight += weights.sum()
        gains = self._solution.solve(X.T).T
        errors, rest = without_each_row(self._solution, rows, np.einsum("ri,ri->r", X, gains))
        shifts = gains * (weights[:, None] * errors)
        if self._relative is not None:
            self._follow_metric(self._relative, rows, gains * (weights / rest)[:, None], shifts)
        influences = -shifts @ self._gradient
        if self._curvature is not None:
            influences -= 0.5 * np.einsum("ri,ri->r", shifts @ self._curvature, shifts)
        return influences, scores + np.einsum("ri,ri->r", X, shifts)

    def _follow_metric(self, factors: Array, rows: Rows, gains: Array, shifts: Array) -> None:
        """Correct the decision's ``shifts`` for the variance that each row takes with it."""
        X, weights = rows.X, rows.weights
        others = self._total - weights
        share = np.divide(weights, others, out=0 * others, where=others > 1e-12 * self._total)
        stretch = 1 + share[:, None] * self._centred  # a row also takes its part of the mean
        change = (self._squares - stretch * (X - self._means) ** 2) * share[:, None]
        change[change < (1e-9 - 1) * self._squares] = 0.0  # a feature in no other row: weight 0
        change *= -factors
        units = np.sqrt(self._squares)
        moving, step = np.arange(len(X)), self._solution.decision + shifts
        for _ in range(_MOST_ROUNDS):
            last, step = step, self._solution.solve((change * step).T).T
            step += gains * np.einsum("ri,ri->r", X, step)[:, None]
            shifts[moving] += step
            sizes, last_sizes = np.abs(step) @ units, np.abs(last) @ units
            # The steps shrink by a steady factor, which foretells the next.
            still = sizes * sizes > _TOLERANCE * last_sizes * (np.abs(shifts[moving]) @ units)
            if not still.any():
                return
            moving, step, change, gains, X = (a[still] for a in (moving, step, change, gains, X))

    def discounts(self, batch: Batch) -> Array:
        """Return what forgetting has left of the next rows, in the order of learning."""
        quadratic, learned = self._state.quadratic, ~np.isnan(batch.labels) & (batch.weights > 0)
        ages = np.maximum(self._later - np.cumsum(learned), 0)
        self._later -= int(learned.sum())
        discounts = np.where(ages < (quadratic.window or np.inf), quadratic.discount**ages, 0.0)
        if self._half_life:
            self._add_ages(batch, ages, discounts)
        return discounts

    def _add_ages(self, batch: Batch, ages: Array, discounts: Array) -> None:
        """Take in rows of these ages, for the slope in the half-life."""
        for piece in self._state.pieces(batch):
            X, Y, weights = self._state.rows(piece)
            x, here = self._solution.decision, slice(piece.rows)
            weight_bars = -(X @ x - Y[:, 0]) * (X @ self._adjoint)
            if self._relative is not None:
                metric_bar = -self._relative * self._adjoint * x
                weight_bars += ((X - self._means) ** 2 - self._squares) @ metric_bar / self._total
            self._discount_bar += float(weight_bars @ (weights * ages[here] * discounts[here]))
            ages, discounts = ages[piece.rows :], discounts[piece.rows :]

    def balanced(self) -> bool:
        """Return whether the decision minimises the rows so far, as it must if they are its own."""
        weighs_right = abs(self._weight - self._total) <= 1e-7 * self._total
        return bool(weighs_right and (np.abs(self._balance) <= 1e-7 * self._size + 1e-200).all())

    def slopes(self) -> dict[str, tuple[float, float]]:
        """Return each setting's value, and the target's slope in it."""
        quadratic = self._state.quadratic
        strength = quadratic.strength
        name = "unit-free strength" if quadratic.mechanism.unit_free else "strength"
        slopes = {name: (strength, -float(self._adjoint @ self._pull) / strength)}
        if life := self._half_life:
            slopes["half_life"] = life, self._discount_bar * np.log(2) / life**2
        return slopes
