"""The built-in losses as arrays, and the compiled formulas that evaluate them."""

import math

import numpy as np

from ftrl._native.arrays import Array, Flags
from ftrl._native.compile import kernel
from ftrl._native.vectors import add_into, dot, inner_loop, multiply_into, scale_into
from ftrl.maths import scores
from ftrl.maths.cholesky import factor

LINEAR, QUADRATIC, LOG_WEALTH = -1, -2, -3  # the other kinds are those of ftrl.maths.scores

# The kind, then by round: a row (or gradient, or b), a label (or c), a weight, a matrix.
# Arrays that a kind does not use are empty.
PackedLosses = tuple[int, Array, Array, Array, Array]
NO_NUMBERS, NO_MATRICES = np.empty(0), np.empty((0, 0, 0))
# What a learner's loop is given: the losses, the decisions to write, the points played, the hints.
Course = tuple[PackedLosses, Array, Array, Array]


@inner_loop
def row_loss(kind: int, s: float, y: float) -> tuple[float, float]:
    """Return the value and the slope of a row's loss at the score ``s``."""
    if kind == LOG_WEALTH:
        return (-math.log(s), -1.0 / s) if s > 0 else (math.inf, 0.0)
    return scores.value((kind, 0.0), s, y), scores.slope((kind, 0.0), s, y)


@inner_loop
def evaluate(losses: PackedLosses, t: int, x: Array, gradient: Array) -> float:
    """Return the value of loss ``t`` at ``x``, and write its gradient."""
    kind, rows, labels, weights, matrices = losses
    s = dot(rows[t], x)
    if kind == LINEAR:
        scale_into(gradient, 1.0, rows[t])
        return s
    if kind == QUADRATIC:
        multiply_into(gradient, matrices[t], x)
        curved = 0.5 * dot(gradient, x)
        add_into(gradient, 1.0, rows[t])
        return float(curved + s + labels[t])
    value, slope = row_loss(kind, s, labels[t])
    scale_into(gradient, weights[t] * slope, rows[t])
    return float(weights[t] * value)


@inner_loop
def find_gradient(losses: PackedLosses, t: int, x: Array, g: Array) -> bool:
    """Write the gradient of loss ``t``, and return whether it is safely finite.

    Linear losses are their own gradients: pass the row itself as ``g``, and nothing is copied.
    """
    value = 0.0 if losses[0] == LINEAR else evaluate(losses, t, x, g)
    return math.isfinite(value + dot(g, g))


@kernel
def evaluate_along(losses: PackedLosses, points: Array, values: Array, gradients: Array) -> None:
    """Evaluate each loss at its own point."""
    for t in range(values.size):
        values[t] = evaluate(losses, t, points[t], gradients[t])


@kernel
def evaluate_rows(kind: int, s: Array, labels: Array, out: Array) -> None:
    """Write each row's value, slope and curvature at its score to the three rows of ``out``."""
    for t in range(s.size):
        out[0, t], out[1, t] = row_loss(kind, s[t], labels[t])
        if kind == LOG_WEALTH:
            out[2, t] = out[1, t] ** 2
        else:
            out[2, t] = scores.curvature((kind, 0.0), s[t], labels[t])


@inner_loop
def _dot_and_add(row: Array, x: Array, summed: Array) -> float:
    product = 0.0
    for j in range(row.size):
        product += row[j] * x[j]
        summed[j] += row[j]
    return product


@kernel
def dots_and_sum(rows: Array, points: Array) -> tuple[Array, Array]:
    """Return each row times its point, and the sum of the rows."""
    products, summed = np.empty(rows.shape[0]), np.zeros(rows.shape[1])
    for t in range(products.size):
        products[t] = _dot_and_add(rows[t], points[t], summed)
    return products, summed


@inner_loop
def fold(losses: PackedLosses, t: int, Q: Array, b: Array) -> float:
    """Add loss ``t``, of a foldable kind, to ``(Q, b)``, and return its constant."""
    kind, rows, labels, weights, matrices = losses
    if kind == scores.SQUARED:
        for i in range(b.size):
            add_into(Q[i], weights[t] * rows[t, i], rows[t])
        add_into(b, -weights[t] * labels[t], rows[t])
        return float(0.5 * weights[t] * labels[t] ** 2)
    add_into(b, 1.0, rows[t])
    if kind == LINEAR:
        return 0.0
    for i in range(b.size):
        add_into(Q[i], 1.0, matrices[t, i])
    return float(labels[t])


@kernel
def screen_curvatures(matrices: Array, least: Array, repeats: Flags) -> None:
    """Find the least eigenvalues that come cheaply, as 0 if not positive. The others become NaN.

    A matrix that ``repeats`` the one before is left out.
    """
    dim = matrices.shape[1]
    L = np.empty((dim, dim))
    for t in range(len(matrices)):
        Q, same, diagonal, least[t] = matrices[t], t > 0, True, math.inf
        for i in range(dim):
            least[t] = min(least[t], max(Q[i, i], 0.0))
            for j in range(i + 1):
                same &= Q[i, j] == matrices[max(t - 1, 0), i, j]
                diagonal &= (i == j) | (Q[i, j] == 0)
            if not (same or diagonal):
                break
        repeats[t] = same
        if not (same or diagonal):
            least[t] = math.nan if factor(Q, 0.0, dim, L) else 0.0
