"""The labels of rows held in memory, and their loss as a function of the rows' scores."""

from dataclasses import dataclass, replace

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import softmax_into
from ftrl.learners.adaptive import working
from ftrl.learners.base import SOFTMAX
from ftrl.maths import scores
from ftrl.maths.scores import ScoreLoss


@inline
def derive(loss: ScoreLoss, kink: float, s: Array, y: float, slopes: Array, bends: Array) -> None:
    """Write the slope and the curvature of one row's working loss in each of its scores."""
    if loss[0] != SOFTMAX:
        slopes[0], bends[0] = working.quadratic(loss, kink, s[0], y)
        return
    softmax_into(slopes, 1.0, s)
    for k in range(len(s)):
        hit = 1.0 if k == y else 0.0
        slopes[k] -= hit
        bends[k] = working.class_curvature(slopes[k], hit)


@loop
def _derivatives(
    loss: ScoreLoss, kink: float, row_scores: Array, rows: tuple[Array, Array], out: Array
) -> None:
    labels, weights = rows
    for r in range(len(labels)):
        derive(loss, kink, row_scores[r], labels[r], out[0, r], out[1, r])
        for k in range(row_scores.shape[1]):
            out[0, r, k] *= weights[r]
            out[1, r, k] *= weights[r]


@loop
def _losses(loss: ScoreLoss, row_scores: Array, labels: Array, work: Array, out: Array) -> None:
    for r in range(len(labels)):
        if loss[0] == SOFTMAX:
            out[r] = softmax_into(work, 1.0, row_scores[r]) - row_scores[r, int(labels[r])]
        else:
            out[r] = scores.value(loss, row_scores[r, 0], labels[r])


@dataclass(frozen=True)
class Targets:
    """``kink`` is the scale of a Huber or quantile loss, or the overdispersion of a Poisson one,
    as the online learner measured it."""

    kind: ScoreLoss
    kink: float
    outputs: int
    labels: Array
    weights: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Targets":
        return replace(
            self, labels=self.labels[rows], weights=self.weights[rows], offsets=self.offsets[rows]
        )

    def derivatives(self, row_scores: Array) -> tuple[Array, Array]:
        """Return the weighted slopes and curvatures."""
        out = np.empty((2, *row_scores.shape))
        _derivatives(self.kind, self.kink, row_scores, (self.labels, self.weights), out)
        return out[0], out[1]

    def losses(self, row_scores: Array) -> Array:
        """Return each row's weighted loss."""
        out = np.empty(len(self))
        _losses(self.kind, row_scores, self.labels, np.empty(self.outputs), out)
        if self.kind[0] == scores.POISSON and (kink := self.kink):  # the negative binomial's
            y, rates = self.labels, np.exp(np.minimum(row_scores[:, 0], 230.0))
            logs = np.log1p(kink * y) - np.log1p(kink * rates)
            out = y * (np.log(y + (y == 0)) - row_scores[:, 0]) - (y + 1 / kink) * logs
        return out * self.weights

    def loss(self, row_scores: Array) -> float:
        return float(self.losses(row_scores).sum())

    def dispersion(self, slopes: Array, curvatures: Array) -> float:
        """Return what the loss is divided by to be a log-likelihood: for an amount, its noise."""
        if not working.is_number(self.kind[0]):
            return 1.0
        return float(slopes @ (slopes / self.weights) / (curvatures.sum() + 1e-300)) + 1e-300

    def shortfall(self, row_scores: Array) -> float:
        """Return what a quantile needs added to cover its share, less where few rows are beyond."""
        if self.kind[0] != scores.QUANTILE:
            return 0.0
        beyond = len(self) * min(self.kind[1], 1 - self.kind[1])
        shift = replace(self, offsets=row_scores[:, 0]).best_constant()[0]
        return float(shift * beyond / (beyond + 20))

    def best_constant(self) -> Array:
        """Return the score of each output that, with the offsets, fits the labels about best."""
        kind, labels, weights = self.kind[0], self.labels, self.weights
        if kind == SOFTMAX:
            shares = np.bincount(labels.astype(int), weights, self.outputs) + weights.mean() / 2
            return np.asarray(np.log(shares / shares.sum()))
        if kind in (scores.QUANTILE, scores.HUBER):
            level = self.kind[1] if kind == scores.QUANTILE else 0.5
            rest = labels - self.offsets
            return np.quantile(rest, [level], method="inverted_cdf", weights=weights)
        if kind == scores.POISSON:
            return np.log([(weights @ labels + 1e-300) / (weights @ np.exp(self.offsets))])
        mean, offset = (np.average(array, weights=weights) for array in (labels, self.offsets))
        if kind == scores.SQUARED:
            return np.array([mean - offset])
        odds = (mean + 0.5 / len(self)) / (1 - mean + 0.5 / len(self))
        return np.array([np.log(odds) - offset])
