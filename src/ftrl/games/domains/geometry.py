"""Compiled geometry of the domains: projections, linear minimisers and optimality tests."""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import loop
from ftrl._native.vectors import TINY, absolute_total, dot, inner_loop, largest, scale, total
from ftrl.maths.formulas import soft_threshold

REALS, BALL, BOX, SIMPLEX = range(4)
Shape = tuple[int, float, Array, Array]  # kind, radius, lower, upper
TOUCHING = 1e-10  # a point this close to a boundary, relatively, is on it


@inner_loop
def length(x: Array) -> float:
    """Return the Euclidean norm, even where its square would overflow or vanish."""
    squares = dot(x, x)
    if 1e-280 < squares < 1e280:
        return math.sqrt(squares)
    unit, squares = absolute_total(x) + TINY, 0.0
    for i in range(x.size):
        squares += (x[i] / unit) ** 2
    return unit * math.sqrt(squares)


@inner_loop
def project(shape: Shape, x: Array) -> None:
    """Move ``x`` to the nearest point of the domain."""
    kind, radius, lower, upper = shape
    if kind == BALL:
        norm = length(x)
        if norm > radius:
            scale(x, radius / norm)
    elif kind == BOX:
        for i in range(x.size):
            above = x[i] if x[i] > lower[i] else lower[i]
            x[i] = above if above < upper[i] else upper[i]
    elif kind == SIMPLEX:
        # Michelot's method: raise the threshold until the entries above it stop dropping out.
        top = largest(x, 1.0)
        for i in range(x.size):
            x[i] -= top
        threshold, kept = -1.0, x.size + 1
        while True:
            mass, count = 0.0, 0
            for i in range(x.size):
                mass += x[i] if x[i] > threshold else 0.0
                count += x[i] > threshold
            if count >= kept:
                break
            threshold, kept = (mass - 1.0) / count, count
        for i in range(x.size):
            x[i] = x[i] - threshold if x[i] > threshold else 0.0


@inner_loop
def farthest(shape: Shape, direction: Array, out: Array) -> None:
    """Write the point that maximises ``direction'x``; among ties, the one nearest the origin."""
    kind, radius, lower, upper = shape
    norm, top = length(direction), largest(direction, 1.0)
    for i in range(out.size):
        if kind == BALL:
            out[i] = radius * (direction[i] / norm) if norm > 0 else 0.0
        elif kind == SIMPLEX:
            out[i] = direction[i] == top
        elif direction[i] == 0:
            out[i] = min(max(0.0, lower[i]), upper[i])
        else:
            out[i] = upper[i] if direction[i] > 0 else lower[i]
    if kind == SIMPLEX:
        scale(out, 1.0 / total(out))


@inner_loop
def outside(shape: Shape, x: Array) -> float:
    """Return how far ``x`` is outside the domain, relative to its size; NaN if not finite."""
    kind, radius, lower, upper = shape
    if kind == SIMPLEX:
        return abs(total(x) - 1.0) + abs(absolute_total(x) - 1.0)
    norm = length(x)
    if kind == BALL:
        return norm / radius - 1.0
    excess = 0.0 * norm
    if kind == BOX:
        for i in range(x.size):
            excess += lower[i] - x[i] if x[i] < lower[i] else 0.0
            excess += x[i] - upper[i] if x[i] > upper[i] else 0.0
    return excess / (norm + TINY)


@loop
def first_outside(shape: Shape, points: Array, tolerance: float) -> int:
    """Return the index of the first point that is outside the domain, or -1."""
    for i in range(len(points)):
        if not outside(shape, points[i]) <= tolerance:
            return i
    return -1


@inner_loop
def unbalanced(shape: Shape, x: Array, force: Array) -> float:
    """Return how much of ``force`` the boundary at ``x`` does not take up. It overwrites it.

    With ``force`` the negative gradient, this is 0 exactly where ``x`` is stationary.
    """
    kind, radius, lower, upper = shape
    if kind == SIMPLEX:
        return largest(force, 1.0) - dot(force, x)
    if kind == BALL:
        squares, outward = dot(x, x), dot(force, x)
        if outward > 0 and squares >= radius * radius * (1.0 - TOUCHING):
            multiplier = outward / squares
            for i in range(x.size):
                force[i] -= multiplier * x[i]
    elif kind == BOX:
        for i in range(x.size):
            room = upper[i] - x[i] if force[i] > 0 else x[i] - lower[i]
            force[i] = force[i] if room > TOUCHING * abs(x[i]) else 0.0
    return length(force)


@inner_loop
def shrink(shape: Shape, theta: Array, l1: float, out: Array) -> None:
    """Write the θ whose Euclidean dual map is that of ``theta`` under the penalty ``l1‖x‖₁``."""
    kind, _, lower, upper = shape
    for i in range(out.size):
        if kind == SIMPLEX or lower[i] >= 0:
            out[i] = theta[i] - l1
        elif upper[i] <= 0:
            out[i] = theta[i] + l1
        else:
            out[i] = soft_threshold(theta[i], l1)


@inner_loop
def absorb_l1(shape: Shape, x: Array, l1: float, at_zero: float, force: Array) -> None:
    """Add the pull of ``l1‖x‖₁`` to ``force``. A zero can hold back up to ``at_zero``."""
    for i in range(x.size):
        if x[i] != 0:
            force[i] -= math.copysign(l1, x[i])
        else:
            force[i] = (
                force[i] - at_zero if shape[0] == SIMPLEX else soft_threshold(force[i], at_zero)
            )


@inner_loop
def most_gained(flat: float, slope: float, curvature: float) -> float:
    """Bound how far a function falls below its value at a point with a gradient g.

    One part of the function alone would limit that to ``flat``, in a norm of its own. The other is
    ``curvature``-strongly convex in the Euclidean norm, in which g has the length ``slope``.
    Dividing g between them at best gives the harmonic sum; in one norm, ``‖g‖²/(2(μ + m))``.
    """
    if not curvature > 0:
        return flat
    return 1.0 / (1.0 / flat + 2.0 * (curvature / slope) / slope)
