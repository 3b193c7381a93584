"""The backward sweep through FTRL-Proximal. The derivatives are exact, and total.

The hinge and quantile losses have no curvature but at a kink, yet later rows do make up for a
deleted one, by crossing it. So for the influences, a second sweep spreads the kink out.
"""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.adaptive.working import quadratic
from ftrl.learners.base import Batch
from ftrl.learners.judging import judge
from ftrl.learners.proximal.state import RHO, STEEPEST, ProximalState, Rates, Z
from ftrl.learners.tape import Segment, Sweep, Tracing, cuts, through_softmax
from ftrl.maths import scores
from ftrl.maths.formulas import clip, proximal_curvature, proximal_step, proximal_weight
from ftrl.maths.scores import ScoreLoss

# Of a step: the weight, its slope in -z, and rho before and after.
WEIGHT, REACH, OLD_RHO, NEW_RHO = range(4)


@loop
def _steps(rows: Any, state: Array, slopes: Array, rates: Rates, steps: Array) -> None:
    starts, members, values = rows
    alpha, beta, l1, l2 = rates
    for k in range(slopes.shape[1]):
        for row in range(len(slopes)):
            for at in range(u(starts[row]), u(starts[row + 1])):
                z, rho = state[members[at], k, Z], state[members[at], k, RHO]
                curvature = proximal_curvature(rho, alpha, beta, l2)
                reach = 1.0 / curvature if curvature > 0 and (abs(z) > l1 or l1 == 0) else 0.0
                w = proximal_weight(z, 1.0, l1) * reach
                g = clip(slopes[row, k] * values[at], STEEPEST)
                z, new_rho = proximal_step(z, rho, w, g, alpha)
                state[members[at], k, Z], state[members[at], k, RHO] = z, new_rho
                steps[k, at, WEIGHT], steps[k, at, REACH] = w, reach
                steps[k, at, OLD_RHO], steps[k, at, NEW_RHO] = rho, new_rho


@loop
def _step_back(
    rows: Any, by_row: Any, steps: Array, rates: Rates, adjoint: Array, out: Any, work: Array
) -> None:
    """A name that ends in ``_bar`` is the target's derivative in that quantity."""
    (starts, members, values), (slopes, bends, chances, seeds) = rows, by_row
    influences, slope_bars, rate_bars = out
    pace, beta = 1.0 / rates[0], rates[1]
    for row in range(len(slopes) - 1, -1, -1):
        start, stop, influence = u(starts[row]), u(starts[row + 1]), 0.0
        for k in range(len(work)):
            slope_bar = 0.0
            for at in range(start, stop):
                i, g = members[at], slopes[row, k] * values[at]
                w, rho, new_rho = steps[k, at, WEIGHT], steps[k, at, OLD_RHO], steps[k, at, NEW_RHO]
                z_bar, rho_bar = adjoint[i, k, Z], adjoint[i, k, RHO]
                rho_bar = (rho_bar - z_bar * w * pace) / new_rho if new_rho > 0 else 0.0
                influence += g * (z_bar + 0.5 * rho_bar * g)  # the row added g and g**2
                slope_bar += values[at] * (z_bar + rho_bar * g)
                adjoint[i, k, RHO] = rho_bar * rho
            slope_bars[row, k], work[k] = slope_bar, slope_bar * bends[row, k]
        through_softmax(work, chances[row])
        alpha_bar = curvature_bar = l1_bar = 0.0
        for k in range(len(work)):
            score_bar = work[k] + seeds[row, k]
            for at in range(start, stop):
                i, w, rho = members[at], steps[k, at, WEIGHT], steps[k, at, OLD_RHO]
                z_bar, sigma = adjoint[i, k, Z], (steps[k, at, NEW_RHO] - rho) * pace
                pull = (sigma * z_bar - score_bar * values[at]) * steps[k, at, REACH]
                adjoint[i, k, Z] = z_bar + pull
                adjoint[i, k, RHO] += (z_bar + pull) * w * pace
                alpha_bar += w * (z_bar * sigma - pull * (beta + rho) * pace)
                curvature_bar += pull * w
                l1_bar += pull * ((w > 0) - (w < 0))
        influences[row] = influence
        rate_bars[0] += alpha_bar * pace
        rate_bars[1] += curvature_bar * pace
        rate_bars[2] += l1_bar
        rate_bars[3] += curvature_bar


@loop
def _spread(loss: ScoreLoss, row_scores: Array, labels: Array, recent: Array, bends: Array) -> None:
    """Write a kinked loss's mean curvature. ``recent`` follows the rows and their mean loss."""
    kind, level = loss
    for row in range(len(labels)):
        if np.isnan(labels[row]):
            continue
        recent[0] += 1
        cost = scores.value(loss, row_scores[row, 0], labels[row])
        recent[1] += 2.0 / (recent[0] + 1.0) * (cost - recent[1])
        if kind == scores.HINGE:
            bends[row, 0] = quadratic(loss, 0.0, row_scores[row, 0], labels[row])[1]
        else:  # the errors' density at 0, were they asymmetric Laplace
            bends[row, 0] = level * (1.0 - level) / (recent[1] + 1e-100)


class ProximalSweep(Sweep):
    """After each `step_back`, ``slope_bars`` has the target's slope in those rows' loss slopes.

    A row's adjoint in its weight is that times the loss's slope; in its label, times ``-weight``.
    """

    def __init__(self, state: ProximalState, tracing: Tracing) -> None:
        super().__init__(tracing)
        self.state, self._rate_bars, self._shape_bar = state, np.zeros(4), 0.0
        self._kinked, self._spreading = self.loss.name in ("hinge", "quantile"), False
        self._recent = np.zeros(2)

    def learn(self, batch: Batch, places: Ints) -> Array:
        ends = cuts(batch, self.state.outputs)
        return np.concatenate([self._learn(batch.part(a, b), places[a:b]) for a, b in ends])

    def _learn(self, batch: Batch, places: Ints) -> Array:
        segment = self.begin(self.state.state, batch.starts, batch.slots)
        row_scores = self.state.learn(batch)
        _, slopes, bends = judge(self.loss, row_scores, batch.labels)
        weights = batch.weights * ~np.isnan(batch.labels)
        slopes *= weights[:, None]
        if self._kinked:
            labels = np.where(weights > 0, batch.labels, np.nan)
            _spread(self.loss.code, row_scores, labels, self._recent, bends)
        values = batch.values[batch.starts[0] : batch.starts[-1]]
        self.write(segment, values, slopes * self.progressive, places, slopes, bends, weights)
        return row_scores

    def score_only(self, slots: Ints, values: Array, output: int) -> None:
        seeds = np.ones((1, 1))
        segment = self.begin(self.state.state, np.array([0, len(slots)]), slots, output)
        self.write(segment, values, seeds, slots[:0], 0 * seeds, 0 * seeds, np.zeros(1))

    def steps(self, segment: Segment, *notes: Any) -> Array:
        steps = np.empty((segment.before.shape[1], len(segment.members), 4))
        _steps(segment[:3], segment.before, notes[0], self.state.rates, steps)
        return steps

    def step_back(self, adjoint: Array, steps: Array, segment: Segment, *notes: Any) -> Array:
        slopes, bends, weights = notes
        chances = bends * self.loss.many_classes
        by_row = slopes, bends * weights[:, None], chances, segment.seeds
        if self._kinked:  # a row can make up for no more than the whole of a change in its score
            reaches = np.r_[0, np.cumsum(steps[0, :, REACH] * segment.values**2)][segment.starts]
            by_row[1][:] *= self._spreading / (1 + by_row[1] * np.diff(reaches)[:, None])
        influences, self.slope_bars = np.empty(len(weights)), np.empty(slopes.shape)
        rate_bars = np.zeros(4) if self._spreading else self._rate_bars
        out, rates = (influences, self.slope_bars, rate_bars), self.state.rates
        _step_back(segment[:3], by_row, steps, rates, adjoint, out, np.empty(len(steps)))
        if self.loss.name == "quantile" and not self._spreading:
            self._shape_bar -= self.slope_bars[:, 0] @ (weights * (slopes[:, 0] != 0))
        if self.loss.name == "huber":
            self._shape_bar += (self.slope_bars * slopes)[bends == 0].sum() / self.loss.shape
        return influences

    def back(self, shape: tuple[int, ...], influences: Array, threads: int) -> None:
        super().back(shape, influences, threads)
        if self._kinked:
            influences[:], self._spreading = 0.0, True
            super().back(shape, influences, threads)

    def slopes(self) -> dict[str, tuple[float, float]]:
        settings = zip(("alpha", "beta", "l1", "l2"), self.state.rates, strict=True)
        slopes = {
            n: (float(v), float(bar)) for (n, v), bar in zip(settings, self._rate_bars, strict=True)
        }
        if name := {"huber": "delta", "quantile": "quantile"}.get(self.loss.name):
            slopes[name] = self.loss.shape, self._shape_bar
        return slopes
