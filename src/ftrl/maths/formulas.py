"""Small formulas shared by every learner, in Python and in kernels."""

import math
from typing import Any, TypeAlias

from ftrl._native.compile import formula

Real: TypeAlias = Any  # a float, or an array of NumPy, PyTorch or JAX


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


def shapley(x00: Real, x01: Real, x10: Real, x11: Real) -> tuple[Real, Real, Real]:
    """Split ``x11 - x00`` between the changes of the two indices. Return their interaction too."""
    first, second = ((x10 - x00) + (x11 - x01)) / 2, ((x01 - x00) + (x11 - x10)) / 2
    return first, second, (x11 - x01) - (x10 - x00)


# FTRL-Proximal (McMahan et al. 2013, Algorithm 1). A coordinate keeps ``z`` and ``rho``, the root
# of its summed squared gradients. These three use arithmetic alone, so they also apply element by
# element to the arrays of any library.


@formula
def proximal_curvature(rho: Real, alpha: float, beta: float, l2: float) -> Real:
    """Return the curvature of a coordinate's regularizer: one over its learning rate."""
    return (beta + rho) * (1.0 / alpha) + l2


@formula
def proximal_weight(z: Real, curvature: Real, l1: float) -> Real:
    """Return the w that minimises ``z*w + curvature*w**2/2 + l1*|w|``; 0 if nothing is known.

    >>> proximal_weight(z=-3.0, curvature=4.0, l1=1.0)
    0.5
    """
    pull = (z < -l1) * (-l1 - z) + (z > l1) * (l1 - z)
    return pull / (curvature + (curvature == 0.0))


@formula
def proximal_step(z: Real, rho: Real, w: Real, g: Real, alpha: float) -> tuple[Real, Real]:
    """Return ``z`` and ``rho`` after the gradient ``g`` was seen at the weight ``w``."""
    new_rho = (rho * rho + g * g) ** 0.5
    return z + g - (new_rho - rho) * (1.0 / alpha) * w, new_rho
