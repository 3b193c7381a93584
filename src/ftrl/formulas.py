"""Small formulas shared by every learner, in Python and in kernels."""

import math

from ftrl.compile import formula


@formula
def sigmoid(score: float) -> float:
    """Return ``1 / (1 + exp(-score))`` without overflow.

    >>> sigmoid(0.0)
    0.5
    """
    small = math.exp(-abs(score))
    return (1.0 if score >= 0 else small) / (1.0 + small)


@formula
def softplus(score: float) -> float:
    """Return ``log(1 + exp(score))`` without overflow."""
    return max(score, 0.0) + math.log1p(math.exp(-abs(score)))


@formula
def clip(value: float, limit: float) -> float:
    """Return the point of ``[-limit, limit]`` nearest to ``value``."""
    return max(-limit, min(limit, value))


@formula
def soft_threshold(value: float, threshold: float) -> float:
    """Move ``value`` towards zero by ``threshold``, stopping at exactly zero.

    >>> soft_threshold(-3.0, 1.0), soft_threshold(0.5, 1.0)
    (-2.0, 0.0)
    """
    return value - clip(value, threshold)
