"""The ridge blends, solved side by side: each is one lane of a vector.

Blend r minimises its discounted squared error plus ``strength Σ spread (w - center)²``, over
weights that sum to 1. Matrices are lower triangles, packed by rows; each entry is a row of lanes.
A factor holds ``H = L diag(d) L'``, with ``1/d`` in the place of L's unit diagonal.
"""

import itertools
import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, loop
from ftrl._native.simd import LANES, fma, load, padded, spread, store
from ftrl._native.vectors import dot, scale_into

# A strength is in rows' worth of a forecaster's mean squared spread.
SETTINGS = list(itertools.product((0.1, 3.0, 100.0), (1.0, 0.99, 0.9, 0.6)))
COUNT, WIDTH = len(SETTINGS), padded(len(SETTINGS))
_BY_LANE = np.resize(SETTINGS, (WIDTH, 2)).T.copy()
STRENGTH, DISCOUNT = range(2)


@inline
def start_of(i: int) -> int:
    """Return where row ``i`` of a packed triangle starts."""
    return i * (i + 1) // 2


@loop
def solve(factor: Array, spreads: Array, center: Array, work: Array) -> None:
    """Leave each blend's weights in the first ``size`` rows of ``work``, which has twice that."""
    size = center.size
    for k in range(0, WIDTH, LANES):
        # H w = pull + multiplier · 1. Solving forwards for both parts is enough to fix the sum.
        # The ones are scaled by a spread, to keep the units of the data out of the products.
        across, norm = spread(0.0), spread(0.0)
        for i in range(size):
            pull, one = spreads[i] * center[i] * load(_BY_LANE, STRENGTH, k), spread(spreads[0])
            for j in range(i):
                entry = load(factor, start_of(i) + j, k)
                pull = pull - entry * load(work, j, k)
                one = one - entry * load(work, size + j, k)
            store(work, i, k, pull)
            store(work, size + i, k, one)
            scaled = one * load(factor, start_of(i) + i, k)
            across, norm = fma(scaled, pull, across), fma(scaled, one, norm)
        multiplier = (spreads[0] - across) / norm
        for i in range(size):
            both = fma(multiplier, load(work, size + i, k), load(work, i, k))
            store(work, i, k, both * load(factor, start_of(i) + i, k))
        for i in range(size - 1, 0, -1):
            weight = load(work, i, k)
            for j in range(i):
                store(work, j, k, load(work, j, k) - load(factor, start_of(i) + j, k) * weight)


@loop
def weights(solved: Array, r: int, center: Array, awake: Array, out: Array) -> None:
    """Take blend r's weights. Those of forecasters who sit out are shared as the center is."""
    vacant = 0.0
    for i in range(out.size):
        vacant += 0.0 if awake[i] else solved[i, r]
    for i in range(out.size):
        out[i] = awake[i] * solved[i, r] + vacant * center[i]
    if not math.isfinite(dot(out, out)):  # nothing has been learned, or all have always agreed
        scale_into(out, 1.0, center)


@loop
def tally(gram: Array, errors: Array) -> None:
    """Discount the sums of the errors' products, and add a row."""
    for i in range(errors.size):
        for j in range(i + 1):
            at = start_of(i) + j
            for k in range(0, WIDTH, LANES):
                kept = load(_BY_LANE, DISCOUNT, k) * load(gram, at, k)
                store(gram, at, k, kept + errors[i] * errors[j])


@loop
def refactor(gram: Array, spreads: Array, factor: Array, work: Array) -> None:
    """Factor each blend's matrix afresh, at its present discount and strength."""
    for k in range(0, WIDTH, LANES):
        for i in range(spreads.size):
            row = start_of(i)
            pivot = (1.0 + 1e-9) * load(gram, row + i, k) + spreads[i] * load(_BY_LANE, STRENGTH, k)
            for j in range(i):
                rest = load(gram, row + j, k)
                for m in range(j):
                    rest = rest - load(work, m, k) * load(factor, start_of(j) + m, k)
                entry = rest * load(factor, start_of(j) + j, k)
                store(work, j, k, rest)
                store(factor, row + j, k, entry)
                pivot = pivot - entry * rest
            store(factor, row + i, k, 1.0 / pivot)


@loop
def rotate_in(factor: Array, errors: Array, work: Array) -> None:
    """Add a row to the factors, with no discount."""
    size = errors.size
    for k in range(0, WIDTH, LANES):
        weight = spread(1.0)
        for i in range(size):
            row, rest = start_of(i), spread(errors[i])
            for j in range(i):
                entry = load(factor, row + j, k)
                rest = rest - load(work, j, k) * entry
                store(factor, row + j, k, fma(load(work, size + j, k), rest, entry))
            inverse = load(factor, row + i, k)
            shrink = 1.0 / fma(weight * rest, rest * inverse, spread(1.0))
            store(factor, row + i, k, inverse * shrink)
            store(work, i, k, rest)
            store(work, size + i, k, weight * rest * inverse * shrink)
            weight = weight * shrink
