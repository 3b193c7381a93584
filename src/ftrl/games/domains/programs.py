"""Compiled minimisers of ``x'Hx/2 - c'x`` over a domain, for positive definite ``H``.

They run once a round inside the learners' loops, where a call to a library would cost more
than the solve.
"""

import math
from functools import partial

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import dot, inner_loop, largest, scale, scale_into, total
from ftrl.games.domains.geometry import BALL, REALS, SIMPLEX, Shape, length, project
from ftrl.maths.cholesky import factor, solve, solve_lower


@inner_loop
def minimize_diagonal(shape: Shape, h: Array, x: Array) -> None:
    """Minimise for ``H = diag(h)``. ``x`` holds ``c`` on entry and the minimiser on return."""
    kind, radius = shape[0], shape[1]
    shift = 0.0
    if kind == BALL:
        for _ in range(100):  # Newton's method on 1/|x|, which approaches from below
            squares, slope = 0.0, 0.0
            for i in range(x.size):
                inverse = 1.0 / (h[i] + shift)
                squares += (x[i] * inverse) ** 2
                slope += (x[i] * inverse) ** 2 * inverse
            excess = math.sqrt(squares) / radius - 1.0
            if not excess > 1e-14:
                break
            shift += excess * squares / slope
    if kind != SIMPLEX:
        for i in range(x.size):
            x[i] /= h[i] + shift
        project(shape, x)
        return
    top = largest(x, 1.0)  # taken out first, as a large common pull would swamp the rest
    for i in range(x.size):
        x[i] -= top
    threshold, kept = -math.inf, x.size + 1
    while True:  # Michelot's method, weighted
        mass, weight, count = 0.0, 0.0, 0
        for i in range(x.size):
            if x[i] > threshold:
                mass, weight, count = mass + x[i] / h[i], weight + 1.0 / h[i], count + 1
        if count >= kept or count == 0:
            break
        threshold, kept = (mass - 1.0) / weight, count
    for i in range(x.size):
        x[i] = max(x[i] - threshold, 0.0) / h[i]
    scale(x, 1.0 / total(x))


@kernel
def minimize_on_ball(radius: float, H: Array, c: Array, x: Array) -> bool:
    """The Moré-Sorensen method, from the multiplier that fits the old ``x``."""
    dim = x.size
    L, w = np.empty((dim, dim)), np.empty(dim)
    shift = 0.0
    if dot(x, x) > 0.999 * radius * radius:
        for i in range(dim):
            shift += x[i] * (c[i] - dot(H[i], x))
        shift = max(shift / dot(x, x), 0.0)
    for _ in range(50):
        if not factor(H, shift, dim, L):
            return False
        scale_into(x, 1.0, c)
        solve(L, x)
        norm = length(x)
        if shift == 0.0 and norm <= radius:
            return True
        if abs(norm - radius) <= 1e-12 * radius:
            scale(x, radius / norm)
            return True
        scale_into(w, 1.0, x)
        solve_lower(L, w)
        shift = max(0.0, shift + (norm / length(w)) ** 2 * (norm / radius - 1.0)) if norm else 0.0
    return False


@partial(kernel, _nrt=True)  # it allocates, even when called from a loop that does not
def minimize_within(
    lower: Array, upper: Array, simplex: bool, H: Array, c: Array, x: Array
) -> bool:
    """A primal active-set method from the feasible ``x``, which sums to 1 if ``simplex``."""
    dim = x.size
    L, force, step, unit = np.empty((dim, dim)), np.empty(dim), np.empty(dim), np.empty(dim)
    free = np.empty(dim, np.int64)
    count = 0
    for i in range(dim):
        if lower[i] < x[i] < upper[i]:
            free[count] = i
            count += 1
    for _ in range(20 * dim + 100):
        for a in range(count):
            step[a], unit[a] = c[free[a]] - dot(H[free[a]], x), 1.0
            for b in range(a + 1):
                L[a, b] = H[free[a], free[b]]
        if not factor(L, 0.0, count, L):
            return False
        level = 0.0  # the multiplier of the sum
        if simplex:
            level = step[0]  # taken out first, as a large common force would swamp the rest
            for a in range(count):
                step[a] -= level
        solve(L, step[:count])
        if simplex:
            solve(L, unit[:count])
            rest = total(step[:count]) / total(unit[:count])
            level += rest
            for a in range(count):
                step[a] -= rest * unit[a]

        reach, blocked = 1.0, -1
        for a in range(count):
            wall = upper[free[a]] if step[a] > 0 else lower[free[a]]
            if abs(wall - x[free[a]]) < reach * abs(step[a]):
                reach, blocked = (wall - x[free[a]]) / step[a], a
        for a in range(count):
            i = free[a]
            x[i] = min(max(x[i] + reach * step[a], lower[i]), upper[i])
        if blocked >= 0:
            x[free[blocked]] = upper[free[blocked]] if step[blocked] > 0 else lower[free[blocked]]
            count -= 1
            free[blocked] = free[count]
            continue

        for i in range(dim):  # how hard each coordinate pulls away from its wall
            push = dot(H[i], x)
            pull = c[i] - push - level
            force[i] = (pull if x[i] < upper[i] else -pull) - 1e-12 * (abs(c[i]) + abs(push))
        for a in range(count):
            force[free[a]] = 0.0
        freed = 0
        for i in range(dim):
            if lower[i] == upper[i]:
                force[i] = 0.0
            if force[i] > force[freed]:
                freed = i
        if not force[freed] > 0:
            if simplex:
                scale(x, 1.0 / total(x))
            return True
        free[count] = freed
        count += 1
    return False


@kernel
def minimize_quadratic(shape: Shape, H: Array, c: Array, x: Array) -> bool:
    """Move the feasible ``x`` to the minimiser. Return False if ``H`` is not definite enough."""
    kind, radius, lower, upper = shape
    if kind in (REALS, BALL):
        return minimize_on_ball(radius, H, c, x)
    return minimize_within(lower, upper, kind == SIMPLEX, H, c, x)
