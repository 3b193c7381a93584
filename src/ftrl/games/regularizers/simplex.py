"""Regularizers of the simplex that keep every weight positive."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import (
    TINY,
    dot,
    inner_loop,
    largest,
    log_into,
    scale,
    softmax_into,
)
from ftrl.games.domains import Simplex
from ftrl.games.domains.geometry import (
    Shape,
)
from ftrl.games.regularizers.built_in import BuiltInRegularizer, static


class _OnSimplex(BuiltInRegularizer):
    """1-strongly convex in the ℓ1 norm."""

    strong_convexity = 1.0
    domains = (Simplex,)
    barrier = _may_be_steep = True

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        return max(largest(g, 1.0), largest(g, -1.0))

    def norm(self, x: Array) -> float:
        return float(np.abs(x).sum())


class Entropy(_OnSimplex):
    """``Σ x ln x + ln dim`` on the simplex. Its dual map is the softmax.

    >>> Entropy().dual_map([0.0, -1.0], Simplex(2)).round(6)
    array([0.731059, 0.268941])
    """

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        log_into(out, x)
        value = dot(x, out) + float(state)
        _add_constant(out, 1.0)
        return value

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        softmax_into(out, rate, theta)

    def _state(self, dim: int) -> Any:
        return math.log(dim)

    def diagonal(self, x: Array) -> Array:
        return np.asarray(1.0 / np.maximum(x, 1e-200))


@inner_loop
def _add_constant(out: Array, constant: float) -> None:
    for i in range(out.size):
        out[i] += constant


class Tsallis(_OnSimplex):
    """``4(√dim - Σ √x)`` on the simplex: the ½-Tsallis entropy, which suits bandits.

    A weight falls as the square of its lag, where `Entropy`'s falls exponentially.

    >>> Tsallis().dual_map([0.0, -5 / 6], Simplex(2)).round(6)
    array([0.64, 0.36])
    """

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        return 4.0 * (math.sqrt(x.size) - _roots_and_slopes(x, out))

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        tsallis_into(out, rate, theta)

    def diagonal(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 1e-200) ** -1.5)


@inner_loop
def _roots_and_slopes(x: Array, out: Array) -> float:
    roots = 0.0
    for i in range(x.size):
        root = math.sqrt(x[i] if x[i] > TINY else TINY)
        roots += root
        out[i] = -2.0 / root
    return roots


@inner_loop
def tsallis_into(out: Array, rate: float, theta: Array) -> None:
    """Write ``1/(level + rate (max θ - θ)/2)²``, at the level that makes the sum 1.

    ``out`` holds a first guess. One over the root of the sum is concave and nearly linear in the
    level, so after its first step Newton's method approaches from below.
    """
    top, half = largest(theta, 1.0), 0.5 * rate
    level, mass = 1.0 / math.sqrt(largest(out, 1.0)), 1.0
    for _ in range(100):
        level = level if level > 1.0 else 1.0
        mass = cubes = 0.0
        for i in range(out.size):
            root = 1.0 / (level + half * (top - theta[i]))
            out[i] = root * root
            mass += root * root
            cubes += root * root * root
        if not abs(mass - 1.0) > 1e-13:
            break
        level += (math.sqrt(mass) - 1.0) * mass / cubes
    scale(out, 1.0 / mass)
