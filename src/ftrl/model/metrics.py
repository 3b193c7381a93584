"""Loss, AUC and calibration of a stream of scores, in memory that does not grow."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, kernel, loop, row_loop
from ftrl._native.intrinsics import float_to_bits, prefetch
from ftrl._native.vectors import exp_in_place, log_into, softmax_into
from ftrl.errors import Notes
from ftrl.io.limits import MOST_CLASSES
from ftrl.learners.base import SOFTMAX, Batch, Loss
from ftrl.maths import scores
from ftrl.maths.formulas import clip

ROWS, WEIGHT, LOSS, FIRST, SHIFTED, SQUARES, ERRORS, PREDICTED, HITS, ENTROPY = range(10)
FALLS, RISES, PREVIOUS = range(10, 13)
_SCORE_BINS, _WIDEST_SCORE = 1 << 15, 32.0
_CURVE_STEP = 1.15


@inline
def _label_bin(shifted: float) -> int:
    """Bin by sign, exponent and six bits of mantissa, in the order of the values."""
    size: int = min(max((float_to_bits(abs(shifted)) >> 46) - (1023 - 128 << 6), 0), (1 << 14) - 1)
    return (1 << 14) + size if shifted >= 0 else (1 << 14) - 1 - size


@inline
def _score_bin(score: float) -> int:
    return int((0.5 + clip(score, _WIDEST_SCORE) / (2 * _WIDEST_SCORE)) * (_SCORE_BINS - 1))


@inline
def _logistic_parts(row_scores: Array, parts: Array) -> None:
    """Fill in ``exp(-|score|)`` and the logarithm of one more, in vectors."""
    small, logarithms, sums = parts[0], parts[1], parts[2]
    for row in range(len(small)):
        small[row] = -abs(row_scores[row, 0])
    exp_in_place(small)
    for row in range(len(small)):
        sums[row] = 1.0 + small[row]
    log_into(logarithms, sums)
    for row in range(len(small)):  # what the sum rounded away
        logarithms[row] += (small[row] - (sums[row] - 1.0)) / sums[row]


@loop
def _add(
    loss: scores.ScoreLoss,
    row_scores: Array,
    labels: Array,
    weights: Array,
    sums: Array,
    bins: Array,
    room: tuple[Array, Array],
) -> None:
    """Add rows to the sums, and to bins of weight, weighted label and weighted prediction."""
    work, parts = room
    if loss[0] == scores.LOGISTIC:
        _logistic_parts(row_scores, parts)
    for row in range(len(labels)):
        y, weight, score = labels[row], weights[row], row_scores[row, 0]
        if math.isnan(y):
            continue
        if sums[ROWS] == 0:
            sums[FIRST] = sums[PREVIOUS] = y
        shifted = y - sums[FIRST]
        if loss[0] == SOFTMAX:
            own = row_scores[row, int(y)]
            cost = softmax_into(work, 1.0, row_scores[row]) - own
            place, predicted = int(y), work[int(y)]
            best = True
            for k in range(row_scores.shape[1]):
                best &= (row_scores[row, k] < own) | (row_scores[row, k] == own) & (k >= place)
            sums[HITS] += weight * best
        else:
            if loss[0] == scores.LOGISTIC:
                cost = max(score, 0.0) + parts[1, row] - y * score
                predicted = max(1.0 * (score >= 0), parts[0, row]) / parts[2, row]
            else:
                cost, predicted = scores.value(loss, score, y), scores.prediction(loss, score)
            if loss[0] == scores.LOGISTIC or loss[0] == scores.HINGE:
                place = _score_bin(score)
                prefetch(bins, 3 * _score_bin(row_scores[min(row + 8, len(labels) - 1), 0]) + 1)
                sums[HITS] += weight * (y if score > 0 else 1.0 - y)
            else:
                place = _label_bin(shifted)
                sums[ERRORS] += weight * min(abs(predicted - y), 1e130) ** 2
                if loss[0] == scores.POISSON and y > 0:
                    sums[ENTROPY] += weight * y * math.log(y)
        bins[place, 0] += weight
        bins[place, 1] += weight * y
        bins[place, 2] += weight * predicted
        sums[ROWS] += 1
        sums[WEIGHT] += weight
        sums[LOSS] += weight * min(cost, 1e260)
        sums[SHIFTED] += weight * shifted
        sums[SQUARES] += weight * shifted * shifted
        sums[PREDICTED] += weight * predicted
        sums[FALLS] += y < sums[PREVIOUS]
        sums[RISES] += y > sums[PREVIOUS]
        sums[PREVIOUS] = y


@loop
def _rebin(bins: Array, first: float, into: Array) -> None:
    """Add bins of labels to others, which are laid out around the label ``first``."""
    for i in range(len(bins)):
        if bins[i, 0] > 0:
            place = _label_bin(bins[i, 1] / bins[i, 0] - first)
            for j in range(3):
                into[place, j] += bins[i, j]


@row_loop
def fill_predictions(loss: scores.ScoreLoss, row_scores: Array, out: Array) -> None:
    """Turn (rows, outputs) scores into predictions."""
    for row in range(len(row_scores)):
        if loss[0] == SOFTMAX:
            softmax_into(out[row], 1.0, row_scores[row])
        else:
            out[row, 0] = scores.prediction(loss, row_scores[row, 0])


@loop
def _fill_losses(
    loss: scores.ScoreLoss, row_scores: Array, labels: Array, work: Array, out: Array
) -> None:
    for row in range(len(labels)):
        y = labels[row]
        if math.isnan(y):
            out[row] = math.nan
        elif loss[0] == SOFTMAX:
            out[row] = softmax_into(work, 1.0, row_scores[row]) - row_scores[row, int(y)]
        else:
            out[row] = scores.value(loss, row_scores[row, 0], y)


def row_losses(loss: Loss, row_scores: Array, labels: Array) -> Array:
    """Return each row's loss; NaN if it has no label."""
    out = np.empty(len(labels))
    _fill_losses(loss.code, row_scores, labels, np.empty(row_scores.shape[1]), out)
    return out


@kernel
def _least_loss(loss: scores.ScoreLoss, labels: Array, weights: Array) -> float:
    """Return the least total loss of a constant, by bisection on its slope."""
    low, high = labels[0], labels[-1]
    for _ in range(64):
        middle, slope = 0.5 * (low + high), 0.0
        for i in range(len(labels)):
            slope += weights[i] * scores.slope(loss, middle, labels[i])
        low, high = (low, middle) if slope >= 0 else (middle, high)
    total = 0.0
    for i in range(len(labels)):
        total += weights[i] * scores.value(loss, high, labels[i])
    return total


@dataclass
class Summary:
    """How a model did on some rows. In training, each row was scored before it was learned."""

    rows: int = 0  # how many rows had a label, and were scored
    skipped: int = 0  # bad rows, under ``on_error="skip"``
    unlabelled: int = 0  # rows without a label
    features: int = 0  # the size of the model
    loss_name: str = ""
    loss: float | None = None  # the mean loss; the squared loss is half the squared error
    baseline_loss: float | None = None  # the loss of the best constant prediction
    auc: float | None = None
    accuracy: float | None = None
    baseline_accuracy: float | None = None  # the accuracy of always predicting the commonest class
    rmse: float | None = None
    baseline_rmse: float | None = None  # the RMSE of always predicting the mean label
    mae: float | None = None  # a forecast's mean absolute error
    naive: str | None = None  # the best naive forecast, in words
    naive_mae: float | None = None
    level: float | None = None  # the level of the prediction intervals, such as 0.9
    coverage: float | None = None  # the share of the labels that lay inside them
    below: dict[str, float] | None = None  # the share at or below each of several quantiles
    mean_prediction: float | None = None
    mean_label: float | None = None
    # By tenths of the rows: weight, predicted, observed.
    calibration: list[list[float]] = field(default_factory=list)
    curve: list[list[float]] = field(default_factory=list)  # rows, loss, baseline loss, so far
    # The figures behind a report's plots.
    plots: dict[str, Any] = field(default_factory=dict, repr=False)
    workers: int | None = None  # how many Dask workers trained it
    exact: bool | None = None  # on Dask: whether the model is the one that one machine gives
    seconds: float = 0.0
    notes: list[str] = field(default_factory=Notes)

    def __post_init__(self) -> None:
        self.notes = Notes(self.notes)

    @property
    def beats_constant(self) -> bool:
        return self.loss is not None and self.loss < (self.baseline_loss or 0.0)

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class Metrics:
    """Collects a `Summary`. With ``curve``, it also notes the losses as the rows grow."""

    def __init__(self, loss: Loss, curve: bool = False) -> None:
        self._loss, self._sums = loss, np.zeros(13)
        self._bins = np.zeros((MOST_CLASSES if loss.many_classes else _SCORE_BINS, 3))
        self._seen, self._next_point = 0, 100 if curve else math.inf
        self._curve: list[list[float]] = []

    def add(self, batch: Batch, row_scores: Array) -> None:
        start, work = 0, np.empty(row_scores.shape[1])
        while start < batch.rows:
            stop = int(min(batch.rows, start + self._next_point - self._seen))
            labels, weights = batch.labels[start:stop], batch.weights[start:stop]
            own, room = row_scores[start:stop], (work, np.empty((3, stop - start)))
            _add(self._loss.code, own, labels, weights, self._sums, self._bins, room)
            self._seen, start = self._seen + stop - start, stop
            if self._seen == self._next_point:
                self._next_point = math.ceil(self._seen * _CURVE_STEP)
                self._curve += self._point()

    def merge(self, other: "Metrics") -> None:
        """Add the figures of other rows."""
        ours, theirs = self._sums, other._sums.copy()
        first = ours[FIRST] if ours[ROWS] else theirs[FIRST]
        shift = theirs[FIRST] - first
        theirs[SQUARES] += shift * (2 * theirs[SHIFTED] + shift * theirs[WEIGHT])
        theirs[SHIFTED] += shift * theirs[WEIGHT]
        ours += theirs
        ours[FIRST], ours[PREVIOUS] = first, theirs[PREVIOUS]
        if self._loss.classifies:
            self._bins += other._bins
        else:
            _rebin(other._bins, first, self._bins)
        self._seen += other._seen
        if self._seen >= self._next_point:
            self._next_point = math.ceil(self._seen * _CURVE_STEP)
            self._curve += self._point()

    @property
    def mean_loss(self) -> float | None:
        return float(self._sums[LOSS] / self._sums[WEIGHT]) if self._sums[WEIGHT] else None

    def _point(self) -> list[list[float]]:
        loss = self.mean_loss
        return [] if loss is None else [[int(self._sums[ROWS]), loss, self._baseline()]]

    def _mean_label(self) -> float:
        return float(self._sums[FIRST] + self._sums[SHIFTED] / self._sums[WEIGHT])

    def _label_variance(self) -> float:
        means = self._sums / self._sums[WEIGHT]
        return float(max(means[SQUARES] - means[SHIFTED] ** 2, 0.0))

    def _shares(self) -> Array:
        """Return the share of the weight that each class, or each bin of labels, has."""
        if self._loss.two_classes:
            return np.array([self._mean_label(), 1 - self._mean_label()])
        return np.asarray(self._bins[:, 0] / self._sums[WEIGHT])

    def _baseline(self) -> float:
        sums, name, mean = self._sums / self._sums[WEIGHT], self._loss.name, self._mean_label()
        if name == "squared":
            return self._label_variance() / 2
        if name == "poisson":
            return float(sums[ENTROPY] - (mean * math.log(mean) if mean > 0 else 0.0))
        if name == "hinge":
            return 2 * min(mean, 1 - mean)
        if self._loss.classifies:
            shares = self._shares()
            return float(-shares[shares > 0] @ np.log(shares[shares > 0])) + 0.0
        weights, totals, _ = self._bins[self._bins[:, 0] > 0].T.copy()
        return float(_least_loss(self._loss.code, totals / weights, weights) / self._sums[WEIGHT])

    def sorted_by_label(self) -> bool:
        """Did the label change far less often than it would in any other order?"""
        rows, falls, rises = self._sums[[ROWS, FALLS, RISES]]
        if not self._sums[WEIGHT] or rows < 200:
            return False
        # How often the label would change, were the rows shuffled.
        expected = rows * (1 - np.square(self._shares()).sum())
        if self._loss.classifies:
            return bool(expected >= 30 and falls + rises < 0.05 * expected)
        return bool(expected >= 30 and min(falls, rises) < 0.005 * expected)

    def ends_with_a_total(self) -> bool:
        """Is the last label the sum of all the others, as in the last row of a spreadsheet?"""
        sums = self._sums
        total = sums[FIRST] * sums[WEIGHT] + sums[SHIFTED]
        is_varied = min(sums[FALLS], sums[RISES]) >= 5 and not self._loss.classifies
        return bool(is_varied and abs(total - 2 * sums[PREVIOUS]) < 1e-6 * abs(total))

    def gains(self) -> tuple[Array, Array]:
        """With two classes, return the weight of all rows, and of the positives, above each score.

        Both start at 0, and the scores fall.
        """
        bins = self._bins[np.flatnonzero(self._bins[:, 0])[::-1], :2]
        taken, found = np.vstack([np.zeros(2), bins]).cumsum(axis=0).T
        return taken, found

    def thresholds(self) -> Array:
        """Return the least score of the rows that each point of `gains` counts, after the first."""
        shares = np.flatnonzero(self._bins[:, 0])[::-1] / (_SCORE_BINS - 1)
        return np.asarray((2 * shares - 1) * _WIDEST_SCORE)

    def summary(self) -> Summary:
        sums, loss = self._sums, self._loss
        result = Summary(rows=int(sums[ROWS]), loss_name=loss.name)
        if not sums[WEIGHT]:
            return result
        result.loss, result.baseline_loss = self.mean_loss, self._baseline()
        result.curve = [point for point in self._curve if point[0] < result.rows] + self._point()
        if loss.classifies:
            result.accuracy = float(sums[HITS] / sums[WEIGHT])
            result.baseline_accuracy = float(self._shares().max())
        else:
            result.rmse = math.sqrt(sums[ERRORS] / sums[WEIGHT])
            result.baseline_rmse = math.sqrt(self._label_variance())
        if loss.name not in ("softmax", "hinge"):
            result.mean_prediction = float(sums[PREDICTED] / sums[WEIGHT])
            result.mean_label = self._mean_label()
        if loss.two_classes:
            bins = self._bins[np.flatnonzero(self._bins[:, 0])]
            positive, negative = bins[:, 1], bins[:, 0] - bins[:, 1]
            if pairs := positive.sum() * negative.sum():
                result.auc = float((positive * (np.cumsum(negative) - negative / 2)).sum() / pairs)
            if loss.name == "logistic":
                tenth = (10 * (np.cumsum(bins[:, 0]) - bins[:, 0] / 2) / sums[WEIGHT]).astype(int)
                totals = np.add.reduceat(bins, np.unique(tenth, return_index=True)[1]).tolist()
                result.calibration = [[w, p / w, y / w] for w, y, p in totals]
        return result
