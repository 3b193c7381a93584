"""The working loss: each loss as a slope and a curvature that do not depend on units.

The label's origin and scale, and the scale of the row weights, are running figures kept in
``shared``. They follow the rows up to the one being learned, which has been scored by then.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl.learners.adaptive import layout as at
from ftrl.learners.base import SOFTMAX
from ftrl.maths import scores

TINY = 1e-200
OUTLIER = 10.0  # no row counts as more than this many standard deviations in a running scale
SURPRISE = 0.1  # the share of g**2 in a class's curvature; it tempers steps on rare classes
NUMBER_WEIGHT = 0.1  # a number's row starts with about the curvature of a class's row
MOST_CURVATURE = 1e9
OVERDISPERSION = 0.25  # the share of it that is heeded; with more, the largest rates fit worse
THRESHOLD = 3.4  # Huber's usual 1.345 standard deviations, over half the mean absolute error


@inline
def is_number(kind: int) -> bool:
    """Return whether a loss's label is a number, and not a class."""
    return kind != scores.LOGISTIC and kind != scores.HINGE and kind != SOFTMAX


@inline
def relative_weight(shared: Array, weight: float) -> float:
    """Return the row's weight over the mean weight, phased in over the first rows."""
    rows = shared[at.ROWS]
    if weight == shared[at.MEAN_WEIGHT] == 1.0:
        return weight
    shared[at.MEAN_WEIGHT] += (weight - shared[at.MEAN_WEIGHT]) / rows
    mean = shared[at.MEAN_WEIGHT] + TINY
    return float(weight / mean * max(0.1, min(10.0, mean)) ** (1.0 / (rows + 1.0)))


@inline
def class_curvature(g: float, y: float) -> float:
    p = g + y
    return (1.0 - SURPRISE) * max(0.0, p * (1.0 - p)) + SURPRISE * g * g


@inline
def quadratic(loss: scores.ScoreLoss, kink: float, s: float, y: float) -> tuple[float, float]:
    """Return the working loss's slope and curvature at ``s``. A Huber threshold of 0 is open.

    For Poisson, the variance of a label is taken to grow as ``rate * (1 + kink * rate)``.
    """
    kind, shape = loss
    if kind == scores.HUBER and shape == 0:
        shape = kink
    g = scores.slope((kind, shape), s, y)
    if kind == scores.LOGISTIC:
        return g, class_curvature(g, y)
    if kind == scores.HUBER:  # iteratively reweighted least squares
        return g, g / (s - y) if abs(s - y) > shape else 1.0
    if kind == scores.QUANTILE:
        return g * kink, 1.0
    if kind == scores.HINGE:  # its kinks, smoothed
        margin = 1.0 - abs(s)
        return g, 0.5 / (1.0 + 4.0 * margin * margin) + SURPRISE * g * g
    if kind == scores.POISSON:
        h = rate = max(0.0, g + y)
        damping = 1.0 + kink * rate
        # Far from the label, the secant: Newton's step would overshoot, or from above fall short.
        if y > 2.0 * rate + TINY or (kink > 0 and rate > 2.0 * y > TINY):
            h = -g / (math.log(y) - s)
        elif y == 0:
            h = rate / (1.0 + math.log(damping))
        return g / damping, h / damping
    return g, 1.0


@formula
def expand(
    scratch: Array, which: int, loss: scores.ScoreLoss, kink: float, y: float, weight: float
) -> None:
    """Write each class's weighted slope and curvature beside its fresh or stale score."""
    top, total = -math.inf, 0.0
    if loss[0] == SOFTMAX:
        for k in range(len(scratch)):
            top = max(top, scratch[k, at.SUMS, which])
        for k in range(len(scratch)):
            scratch[k, at.SUMS, which + at.SLOPE] = math.exp(scratch[k, at.SUMS, which] - top)
            total += scratch[k, at.SUMS, which + at.SLOPE]
    for k in range(len(scratch)):
        if loss[0] == SOFTMAX:
            hit = 1.0 if k == y else 0.0
            g = scratch[k, at.SUMS, which + at.SLOPE] / total - hit
            h = class_curvature(g, hit)
        else:
            g, h = quadratic(loss, kink, scratch[k, at.SUMS, which], y)
        scale = weight if weight * h <= MOST_CURVATURE else MOST_CURVATURE / h
        scratch[k, at.SUMS, which + at.SLOPE] = scale * g
        scratch[k, at.SUMS, which + at.CURVE] = scale * h


@inline
def _follow(shared: Array, figure: int, sample: float, limit: float) -> float:
    """Move a running mean, in which later rows weigh more and outliers are cut."""
    mean = shared[figure]
    kept = min(sample, limit * mean) if mean > 0 else sample
    shared[figure] = mean + 2.0 / (shared[at.ROWS] + 1.0) * (kept - mean)
    return float(shared[figure])


@inline
def _follow_dispersion(shared: Array, rate: float, y: float, error: float) -> float:
    """Follow a Poisson label's variance, ``a*rate + b*rate**2``. Set the kink, and return 1/a.

    Were ``b`` left out, rows with large rates would seem so precise that small ones were ignored.
    The large rates tell ``b``, and the small ones ``a``.
    """
    rows, mean, rate = shared[at.ROWS], shared[at.MEAN_LABEL], rate + TINY
    usual = rate * (1.0 + shared[at.KINK] * rate) / shared[at.GAIN] if shared[at.KINK] else math.inf
    square = min(error * error, OUTLIER**2 * usual * max(1.0, usual / rate / rate))
    positive = _follow(shared, at.POSITIVE_SHARE, 1.0 * (y > 0), math.inf)
    # Where labels are often zero they come in lumps, and no rate counts as smaller than one.
    lump = mean * (1.0 - positive) / (positive + TINY)
    smallness = 1.0 / (rate + lump + mean / rows)
    a = _follow(shared, at.SMALL_ERRORS, smallness * square / rate, math.inf)
    a /= _follow(shared, at.SMALLNESS, smallness, math.inf)
    b = _follow(shared, at.ERROR_VARIANCE, square, math.inf)
    b = b / (shared[at.LABEL_SQUARES] / rows + mean * mean + TINY) + 1e-6 + 1.0 / rows
    a = max(a, lump * (1.0 - positive) ** 2) + b * mean / rows + TINY
    shared[at.KINK] = OVERDISPERSION * b / a
    return float(1.0 / a)


@formula
def follow_label(
    shared: Array, loss: scores.ScoreLoss, s: float, offset: float, y: float, intercept: bool
) -> tuple[float, float]:
    """Follow a numeric label's origin and scale. Return the row's score and its precision.

    The origin is the first label, or the first count above zero, so the score may move.
    Rows count for more as the errors shrink, so the first, badly predicted rows fade.
    """
    kind, shape = loss
    rows, origin = shared[at.ROWS], shared[at.ORIGIN]
    if intercept:
        if kind == scores.POISSON and shared[at.MEAN_LABEL] == 0:
            shared[at.ORIGIN] = math.log(y if y > 0 else 0.1) - math.log(rows) - offset
        elif rows == 1:
            shared[at.ORIGIN] = y - offset
        s += shared[at.ORIGIN] - origin
        shared[at.PIVOT] += shared[at.ORIGIN] - origin
        shared[at.PIVOT] += (s - offset - shared[at.PIVOT]) / rows
    shared[at.MEAN_LABEL] += (y - shared[at.MEAN_LABEL]) / rows
    mean, error = shared[at.MEAN_LABEL], scores.prediction(loss, s) - y
    if kind == scores.POISSON and mean == 0:
        return s, 0.0
    if shared[at.ORIGIN] != origin:  # the error is only rounding
        error = 0.0
    if kind == scores.POISSON and shared[at.TAMES]:
        return s, _follow_dispersion(shared, scores.prediction(loss, s), y, error)
    unexplained = _follow(shared, at.ERROR_VARIANCE, error * error, OUTLIER**2)
    if kind == scores.POISSON:  # in a model of the first edition: one over the dispersion
        return s, mean / (unexplained + (1e-6 + 1.0 / rows) * mean * mean + TINY)
    spread = _follow(shared, at.LABEL_VARIANCE, (y - mean) * (y - mean), OUTLIER**2)
    level = shape if kind == scores.QUANTILE else 0.5
    size = _follow(shared, at.ERROR_SIZE, max((1.0 - level) * error, -level * error), OUTLIER)
    shared[at.KINK] = THRESHOLD * size
    if kind == scores.QUANTILE:  # as if the errors were logistic; far tails are phased in
        entropy = -level * math.log(level) - (1.0 - level) * math.log(1.0 - level)
        shared[at.KINK] = size / (level * (1.0 - level) * (entropy + 1.0 / math.sqrt(rows)))
    g, _ = quadratic(loss, shared[at.KINK], s, y)
    gain = (
        NUMBER_WEIGHT
        * 4.0
        * level
        * (1.0 - level)
        * max(1.0, spread / (unexplained + 1e-6 * spread + TINY))
    )
    shared[at.UNIT] = math.sqrt(gain * _follow(shared, at.NOISE, g * g, OUTLIER**2))
    return s, gain
