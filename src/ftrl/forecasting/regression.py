"""Small ridge regressions, kept as sums of products with the target in the last place."""

import math

from ftrl._native.arrays import Array
from ftrl._native.vectors import inner_loop


@inner_loop
def add_row(sums: Array, x: Array, target: float, weight: float) -> None:
    """Add a row to the lower triangle. The corner counts the weight."""
    size = len(x)
    for i in range(size):
        own, scaled = sums[i], weight * x[i]
        for j in range(min(i // 8 * 8 + 8, size)):  # whole vectors are quicker than a true triangle
            own[j] += scaled * x[j]
    for j in range(size):
        sums[size, j] += weight * target * x[j]
    sums[size, size] += weight


@inner_loop
def fade(sums: Array, kept: float) -> None:
    for i in range(len(sums)):
        for j in range(len(sums)):
            sums[i, j] *= kept


@inner_loop
def solve(sums: Array, strength: float, share: float, factor: Array, weights: Array) -> None:
    """Find the weights. A weight's penalty is ``strength``, plus ``share`` of its own evidence."""
    size = len(weights)
    for i in range(size + 1):  # Cholesky, which solves forwards for the target's row as it goes
        for j in range(min(i + 1, size)):
            rest = sums[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest * factor[j, j]
            else:
                factor[i, i] = 1.0 / math.sqrt(max(rest, 0.0) + strength + share * sums[i, i])
    for i in range(size - 1, -1, -1):
        weights[i] = factor[size, i] * factor[i, i]
        for k in range(i):
            factor[size, k] -= weights[i] * factor[i, k]
