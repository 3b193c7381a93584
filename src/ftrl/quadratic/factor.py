"""Triangular factors, updated by Givens rotations without square roots (Gentleman, 1973).

A factor stands for ``sum of weight * (a'x - y)**2`` over some rows, as ``|Ux - f|**2`` weighted
by the pivots ``D``, plus a residual. It is one array with the columns ``[features | targets]``:

====================  =========================================================================
``factor[PIVOT]``     ``D``, then each target's residual
``factor[ENERGY]``    each column's weighted sum of squares
``factor[SUM]``       each column's weighted sum
``factor[COUNT]``     each column's number of non-zeros
``factor[TOTALS]``    the total ``WEIGHT``, and the number of ``ROWS`` that have any
``factor[TOP + i]``   row i of ``[U | f]``; U's unit diagonal is stored as 0
====================  =========================================================================

Rows are rotated in four at a time, to share each pass over the factor. Each still meets exactly
the arithmetic that it would alone, so batching never changes a bit of any result.
"""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.compile import inline, loop
from ftrl._native.simd import (
    LANES,
    Lanes,
    after,
    fma,
    load,
    padded,
    spread,
    store,
    total,
)

PIVOT, ENERGY, SUM, COUNT, TOTALS, TOP = range(6)
WEIGHT, ROWS = range(2)

# A block is scratch space: BLOCK rows on their way in, their predictions, weights and decays.
BLOCK = 4
GUESSES, WEIGHTS, DECAYS = BLOCK, 2 * BLOCK, 2 * BLOCK + 1

# Numba compiles a function again for each literal int or bool passed to it, but not for these.
FIRST: Any = np.intp(0)
NO: Any = np.False_
YES: Any = np.True_

LARGEST = 1e100  # beyond this, sums of squares could overflow
TINY = 1e-250  # a smaller square counts as 0, so that no reciprocal overflows
FAINT = 1e-30  # a row whose weight has shrunk below this is rescaled before it can underflow


def new_factor(dim: int, targets: int, probed: bool = False) -> Array:
    """Return the factor of no rows. A probed one has ``dim`` more right-hand sides."""
    return aligned_zeros(TOP + dim, padded(dim + targets) + probed * padded(dim))


def new_block(factor: Array) -> Array:
    """Return scratch space for rotating rows into ``factor``, or into a narrower one."""
    return aligned_zeros(DECAYS + 1, factor.shape[1])


@inline
def _rotation(pivot: float, weight: float, p: float) -> tuple[float, float, float, float]:
    """Return the new pivot, the weight left to the row, and the rotation ``(c, s)``."""
    pull = weight * p
    gain = pull * p
    if abs(gain) < TINY:
        return pivot, weight, 1.0, 0.0
    inverse = 1.0 / (pivot + gain)
    c = pivot * inverse
    return pivot + gain, weight * c, c, pull * inverse


@inline
def _turn(
    block: Array, k: int, j: int, u: Lanes, p: float, c: float, s: float, guess: bool
) -> Lanes:
    """Rotate lanes of block row ``k`` against the factor's ``u``, and return the new ``u``."""
    v = load(block, k, j)
    store(block, k, j, fma(-p, u, v))
    if guess:  # label minus residual would let the label's rounding into its own prediction
        store(block, GUESSES + k, j, fma(p, u, load(block, GUESSES + k, j)))
    return fma(c, u, s * v)


@inline
def _rescaled(block: Array, k: int, weight: float) -> float:
    if abs(weight) >= FAINT:
        return weight
    for j in range(0, block.shape[1], LANES):
        store(block, k, j, math.sqrt(abs(weight)) * load(block, k, j))
    return math.copysign(1.0, weight)


@loop
def sweep(factor: Array, block: Array, columns: int, start: int, predicting: bool) -> None:
    """Rotate in a block whose rows are 0 before column ``start``; a negative weight removes one.

    The factor is multiplied by each row's decay just before that row enters. If ``predicting``,
    the block is left with each row's prediction, its residual and ``weight / (1 + leverage)``.
    """
    dim, span = len(factor) - TOP, -(-columns // LANES) * LANES
    probed = factor.shape[1] > span
    w0, w1, w2, w3 = block[WEIGHTS, 0], block[WEIGHTS, 1], block[WEIGHTS, 2], block[WEIGHTS, 3]
    g0, g1, g2, g3 = block[DECAYS, 0], block[DECAYS, 1], block[DECAYS, 2], block[DECAYS, 3]
    k0, k1, k2, k3 = FIRST, FIRST + 1, FIRST + 2, FIRST + 3
    for i in range(start, dim):
        if not predicting and (
            (abs(w0) < FAINT) | (abs(w1) < FAINT) | (abs(w2) < FAINT) | (abs(w3) < FAINT)
        ):
            w0, w1 = _rescaled(block, k0, w0), _rescaled(block, k1, w1)
            w2, w3 = _rescaled(block, k2, w2), _rescaled(block, k3, w3)
        p0, p1, p2, p3 = block[0, i], block[1, i], block[2, i], block[3, i]
        pivot, w0, c0, s0 = _rotation(g0 * factor[PIVOT, i], w0, p0)
        pivot, w1, c1, s1 = _rotation(g1 * pivot, w1, p1)
        pivot, w2, c2, s2 = _rotation(g2 * pivot, w2, p2)
        factor[PIVOT, i], w3, c3, s3 = _rotation(g3 * pivot, w3, p3)
        # Row i has only the probes from `start` to i; see `combine`.
        j, stop = (i + 1) & -LANES, span + i + 1 if probed else span
        while j < stop:
            guess = predicting & (j + LANES > dim) & (j < span)
            u = _turn(block, k0, j, load(factor, TOP + i, j), p0, c0, s0, guess)
            u = _turn(block, k1, j, u, p1, c1, s1, guess)
            u = _turn(block, k2, j, u, p2, c2, s2, guess)
            u = _turn(block, k3, j, u, p3, c3, s3, guess)
            store(factor, TOP + i, j, after(u, i - j))
            j += LANES + (start & -LANES) * (j + LANES == span)
    block[WEIGHTS, 0], block[WEIGHTS, 1], block[WEIGHTS, 2], block[WEIGHTS, 3] = w0, w1, w2, w3
    for j in range(dim, columns):
        for k in range(BLOCK):
            residual = block[WEIGHTS, k] * block[k, j] * block[k, j]
            factor[PIVOT, j] = block[DECAYS, k] * factor[PIVOT, j] + residual


@inline
def clear(block: Array, factor: Array, predicting: bool) -> None:
    """Fill as much of a block as ``factor`` will use with rows that change nothing."""
    for j in range(0, factor.shape[1], LANES):
        for k in range(BLOCK):
            store(block, k, j, 0.0)
            if predicting:
                store(block, GUESSES + k, j, 0.0)
    store(block, WEIGHTS, 0, 1.0)
    store(block, DECAYS, 0, 1.0)


@inline
def place(block: Array, k: int, rows: Array, r: int, weight: float, decay: float) -> None:
    """Make ``rows[r]`` the block's row ``k``."""
    for j in range(0, rows.shape[1], LANES):
        store(block, k, j, load(rows, r, j))
    block[WEIGHTS, k], block[DECAYS, k] = weight, decay


@inline
def tally(factor: Array, rows: Array, r: int, weight: float, decay: float) -> None:
    """Count ``rows[r]`` into the factor's column sums."""
    sign = 1.0 * (weight > 0) - 1.0 * (weight < 0)
    for j in range(0, rows.shape[1], LANES):
        v = load(rows, r, j)
        store(factor, ENERGY, j, fma(decay, load(factor, ENERGY, j), weight * v * v))
        store(factor, SUM, j, fma(decay, load(factor, SUM, j), weight * v))
        store(factor, COUNT, j, fma(decay, load(factor, COUNT, j), sign * (v * v > 0.0)))
    factor[TOTALS, WEIGHT] = decay * factor[TOTALS, WEIGHT] + weight
    factor[TOTALS, ROWS] = decay * factor[TOTALS, ROWS] + sign


@loop
def absorb(
    factor: Array, rows: Array, weights: Array, decay: float, columns: int, block: Array
) -> None:
    """Add padded ``rows`` in order, multiplying what came before each one by ``decay``.

    A row whose weight is NaN is passed over.
    """
    for first in range(0, len(rows), BLOCK):
        clear(block, factor, NO)
        for r in range(first, min(first + BLOCK, len(rows))):
            if not math.isnan(weights[r]):
                place(block, r - first, rows, r, weights[r], decay)
                tally(factor, rows, r, weights[r], decay)
        sweep(factor, block, columns, FIRST, NO)


@loop
def combine(factor: Array, other: Array, columns: int, block: Array) -> None:
    """Add the rows that ``other`` stands for, in ``O(dim**3)``."""
    dim = len(factor) - TOP
    # Shortest rows first: then probes that began as the identity fill in one corner at a time.
    for first in range((dim - 1) & -BLOCK, -1, -BLOCK):
        clear(block, factor, NO)
        for i in range(first, min(first + BLOCK, dim)):
            place(block, i - first, other, TOP + i, other[PIVOT, i], 1.0)
            block[i - first, i] = 1.0
        sweep(factor, block, columns, first, NO)
    for j in range(dim, columns):
        factor[PIVOT, j] += other[PIVOT, j]
    for row in range(ENERGY, TOP):
        for j in range(0, other.shape[1], LANES):
            store(factor, row, j, load(factor, row, j) + load(other, row, j))


@inline
def overwrite(factor: Array, other: Array) -> None:
    """Copy ``other`` into ``factor``, which is at least as wide; further columns become 0."""
    for i in range(len(other)):
        for j in range(0, factor.shape[1], LANES):
            store(factor, i, j, load(other, i, j) if j < other.shape[1] else spread(0.0))


@inline
def row_product(factor: Array, i: int, vectors: Array, r: int) -> float:
    """Return ``(Ux)[i] - x[i]`` for ``x = vectors[r]``, which is padded with zeros."""
    products = spread(0.0)
    for j in range(vectors.shape[1] - LANES, ((i + 1) & -LANES) - 1, -LANES):
        products = fma(load(factor, TOP + i, j), load(vectors, r, j), products)
    return float(total(products))


@loop
def substitute(factor: Array, vectors: Array, forward: bool, backward: bool) -> None:
    """Apply ``(U'D)^-1`` (forward), then ``U^-1`` (backward), to each padded row of ``vectors``."""
    dim = len(factor) - TOP
    for r in range(len(vectors)):
        for i in range(dim if forward else 0):
            p = vectors[r, i]
            for j in range((i + 1) & -LANES, vectors.shape[1], LANES):
                store(vectors, r, j, fma(-p, load(factor, TOP + i, j), load(vectors, r, j)))
        for i in range(vectors.shape[1] if forward else 0):
            vectors[r, i] = vectors[r, i] / factor[PIVOT, i] if i < dim else 0.0
        for i in range(dim - 1 if backward else -1, -1, -1):
            vectors[r, i] -= row_product(factor, i, vectors, r)


@loop
def decide(factor: Array, decisions: Array) -> None:
    """Solve ``Ux = f`` into a padded row of ``decisions`` for each target."""
    dim = len(factor) - TOP
    for target in range(len(decisions)):
        for i in range(dim):
            decisions[target, i] = factor[TOP + i, dim + target]
    substitute(factor, decisions, NO, YES)


@inline
def scale(factor: Array, by: float) -> None:
    """Multiply the weight of every row that ``factor`` stands for."""
    for row in range(TOP):
        for j in range(0, factor.shape[1], LANES):
            store(factor, row, j, by * load(factor, row, j))
