"""Losses of one row, as functions of its score ``s`` and its label ``y``.

Kernels take a loss as a plain ``(kind, shape)`` tuple, so one compiled loop serves them all.
``shape`` is Huber's threshold or the quantile's level; the others ignore it.
Two-class labels lie in [0, 1].
"""

import math

from ftrl._native.compile import formula
from ftrl.maths.formulas import clip, sigmoid, softplus

LOGISTIC, SQUARED, HUBER, QUANTILE, POISSON, HINGE, ABSOLUTE = range(7)

ScoreLoss = tuple[int, float]


@formula
def prediction(loss: ScoreLoss, s: float) -> float:
    """Return what the score predicts: a probability, a rate, or the score itself."""
    if loss[0] == LOGISTIC:
        return sigmoid(s)
    if loss[0] == POISSON:
        return math.exp(min(s, 230.0))  # about 1e100, so that a squared slope stays finite
    return s


@formula
def value(loss: ScoreLoss, s: float, y: float) -> float:
    """Return the loss. The squared loss is ``(s - y)**2 / 2``.

    >>> value((HUBER, 1.0), 5.0, 0.0)
    4.5
    """
    kind, shape = loss
    r = s - y
    if kind == LOGISTIC:
        return softplus(s) - y * s
    if kind == SQUARED:
        return 0.5 * r * r
    if kind == HUBER:
        return clip(r, shape) * (r - 0.5 * clip(r, shape))
    if kind == QUANTILE:
        return max((1.0 - shape) * r, -shape * r)
    if kind == POISSON:  # half the deviance, so that a perfect prediction costs 0
        return prediction(loss, s) - y * s + (y * math.log(y) - y if y > 0 else 0.0)
    if kind == HINGE:
        return y * max(0.0, 1.0 - s) + (1.0 - y) * max(0.0, 1.0 + s)
    return abs(r)


@formula
def slope(loss: ScoreLoss, s: float, y: float) -> float:
    """Return the loss's derivative in the score, or a subgradient at a kink."""
    kind, shape = loss
    if kind == HUBER:
        return clip(s - y, shape)
    if kind == QUANTILE:
        return 1.0 - shape if s > y else -shape if s < y else 0.0
    if kind == HINGE:
        return (1.0 - y if s > -1.0 else 0.0) - (y if s < 1.0 else 0.0)
    if kind == ABSOLUTE:
        return 1.0 if s > y else -1.0 if s < y else 0.0
    return prediction(loss, s) - y


@formula
def curvature(loss: ScoreLoss, s: float, y: float) -> float:
    """Return the loss's second derivative in the score: 0 where it is piecewise linear."""
    kind, shape = loss
    if kind == LOGISTIC:
        p = sigmoid(s)
        return p * (1.0 - p)
    if kind == POISSON:
        return prediction(loss, s)
    return 1.0 if kind == SQUARED or (kind == HUBER and abs(s - y) <= shape) else 0.0
