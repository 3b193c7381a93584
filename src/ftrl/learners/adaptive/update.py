"""The adaptive learner's update of one feature: quadratic FTRL with a diagonal.

A feature's evidence is ``z*w + H*w**2/2`` and its mechanism is ``strength*w**2/2``. Read as a
Gaussian belief, its weight has the variance ``v = 1/(strength + H)``.
"""

import math

from ftrl._native.compile import inline
from ftrl.maths.formulas import soft_threshold


@inline
def decide(z: float, precision: float, threshold: float) -> tuple[float, float]:
    """Return the weight and its variance, where ``precision`` is ``strength + H``.

    A weight within ``threshold`` standard deviations of zero is exactly zero.

    >>> decide(z=-3.0, precision=4.0, threshold=0.0), decide(-3.0, 4.0, 1.0)
    ((0.75, 0.25), (0.25, 0.25))
    """
    v = 1.0 / precision
    if threshold > 0:
        z = soft_threshold(z, threshold * math.sqrt(precision))
    return -z * v, v


@inline
def evidence(g: float, h: float, x: float, w: float, others: float) -> tuple[float, float]:
    """Return what one row adds to ``(z, H)`` of a feature with value ``x`` and weight ``w``.

    ``g`` and ``h`` are the loss's slope and curvature at the row's score. ``others`` is the
    variance of the rest of the score: what the other features may explain counts for less here.

    >>> evidence(g=-1.0, h=1.0, x=1.0, w=0.0, others=1.0)
    (-0.5, 0.5)
    """
    share = x / (1.0 + h * others)
    return (g - h * x * w) * share, h * x * share


@inline
def retained(drift: float, H: float) -> float:
    """Return the share of the evidence to keep if the weight gains the variance ``drift``."""
    return 1.0 / (1.0 + drift * H)
