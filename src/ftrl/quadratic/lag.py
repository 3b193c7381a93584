"""Predicting with a regularizer that is slightly out of date, and knowing by how much.

Under forgetting, or with a metric that follows the data, the wanted regularizer ``P`` differs
after every row from the one held in the factor, by a matrix ``E`` of full rank. Refactoring
costs ``O(dim**3)``. Instead the factor carries *probes*, right-hand sides from which each row
``a`` reads ``k = H^-1 a`` for the held ``H``. With ``z`` the held decision less the centre,

    exact prediction = held prediction - k'Ez + (Ek)' (H + E)^-1 (Ez)

The middle term is applied. The last is at most ``|Ek| |Ez|`` in the norm of ``P^-1``, and the
factor is renewed before any row for which that bound passes the tolerance. All vectors are in
the coordinates that make ``P`` diagonal.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, row_loop
from ftrl._native.simd import LANES, fma, load, maximum, spread, store, total, where
from ftrl.quadratic.factor import ENERGY, GUESSES, PIVOT, SUM, TINY, TOP, TOTALS, WEIGHT, WEIGHTS

# Rows of `notes`. The wanted diagonal is FIXED plus a multiple of each column's mean square.
# IDLE marks columns that have no mean square yet, and PEAK is for windows. Then z, by target.
HELD, FIXED, IDLE, PEAK, OFFSETS = range(5)

# Shares of a column's mean square. With a variance below the first, it is constant but for
# rounding. Below the second, the variance cannot be told from the column's sums.
CONSTANT, UNCLEAR = 1e-14, 1e-10

Relative = tuple[float, bool]  # see `Mechanism.relative`


@row_loop
def column_squares(evidence: Array, j: int, centred: bool) -> float:
    """Return a column's sum of squares: if ``centred``, about its mean, unless it is constant.

    The first column is then all ones, so the factor's later rows hold what the mean leaves.
    """
    energy = evidence[ENERGY, j] if evidence[ENERGY, j] > TINY else 0.0
    squares = evidence[PIVOT, j] if centred and j else 0.0
    for i in range(1, j if centred else 0):
        squares += evidence[PIVOT, i] * evidence[TOP + i, j] * evidence[TOP + i, j]
    return float(squares if squares > CONSTANT * energy > 0 else energy)


@inline
def correct(
    factors: tuple[Array, Array],
    notes: Array,
    block: Array,
    k: int,
    relative: Relative,
    tolerance: float,
    predictions: Array,
) -> tuple[bool, float]:
    """Correct block row ``k``'s predictions. Return whether they are within ``tolerance`` of the
    label's spread, and the derivative of the row's loss in the regularizer's log strength."""
    (posterior, prior), (strength, centred) = factors, relative
    dim = len(prior) - TOP
    probes = -(-dim // LANES) * LANES
    span, weight = posterior.shape[1] - probes, max(posterior[TOTALS, WEIGHT], TINY)
    close, slope = True, 0.0
    for target in range(len(predictions)):
        shift = reach = pull = moved = spread(0.0)
        for j in range(0, probes, LANES):
            held, energy = load(notes, HELD, j), load(posterior, ENERGY, j)
            fixed = load(notes, FIXED, j)
            wanted = maximum(fma(strength / weight, energy, fixed), 1e-300)
            if centred:
                squares = energy - load(posterior, SUM, j) * load(posterior, SUM, j) / weight
                is_clear = (squares > UNCLEAR * energy) * (fixed == 0.0)
                wanted = where(is_clear, load(prior, PIVOT, j) * squares / weight, held)
            idle = load(notes, IDLE, j)  # such a column has no effect, whatever its regularizer
            lack, inverse = (1.0 - idle) * (wanted - held), 1.0 / wanted
            probe, z = load(block, k, span + j), load(notes, OFFSETS + target, j)  # probe: -held*k
            ek, ez = probe * (lack / held), lack * z
            shift, moved = fma(ek, z, shift), fma(probe, z, moved)
            reach, pull = fma(ek * inverse, ek, reach), fma(ez * inverse, ez, pull)
        mean = posterior[SUM, dim + target] / weight
        variance = max(posterior[ENERGY, dim + target] / weight - mean * mean, 0.0)
        bound = math.sqrt(total(reach) * total(pull))
        close &= bound <= tolerance * math.sqrt(variance)
        predictions[target] = block[GUESSES + k, dim + target] + total(shift)
        slope -= block[k, dim + target] * total(moved)
    return close, slope


@inline
def follow(notes: Array, block: Array, k: int, dim: int, decay: float) -> None:
    """Move the held regularizer and ``z`` as block row ``k`` moved the factor."""
    probes = -(-dim // LANES) * LANES
    span = block.shape[1] - probes
    for j in range(0, probes, LANES):
        held = decay * load(notes, HELD, j)
        store(notes, HELD, j, held)
        gain = -block[WEIGHTS, k] * load(block, k, span + j) / held
        for target in range(len(notes) - OFFSETS):
            z = load(notes, OFFSETS + target, j)
            store(notes, OFFSETS + target, j, fma(block[k, dim + target], gain, z))


@inline
def wakes(notes: Array, rows: Array, r: int, weight: float) -> bool:
    """Say whether ``rows[r]`` has the first non-zero value of some column."""
    energy = spread(0.0)
    for j in range(0, rows.shape[1], LANES):
        v = load(rows, r, j)
        energy = fma(load(notes, IDLE, j) * v, v, energy)
    return bool(weight * total(energy) > TINY)


@inline
def prepare_to_wake(
    posterior: Array, prior: Array, notes: Array, row: Array, weight: float, centred: bool
) -> None:
    """Give a regularizer to the columns that get their first non-zero value in ``row``.

    Nothing yet depends on their pivots.
    """
    share = weight / (posterior[TOTALS, WEIGHT] + weight)
    if centred and share < 1.0 - CONSTANT:
        share *= 1.0 - share
    for j in range(len(row)):
        if notes[IDLE, j] and weight * row[j] * row[j] > TINY:
            pivot = max(prior[PIVOT, j] * share * row[j] * row[j], 1e-300)
            posterior[PIVOT, j] = notes[HELD, j] = pivot


@inline
def finish_waking(posterior: Array, notes: Array) -> None:
    """Let the regularizer of each column that now has a mean square follow that from here on."""
    for j in range(notes.shape[1]):
        if notes[IDLE, j] and posterior[ENERGY, j] > TINY:
            notes[IDLE, j] = notes[FIXED, j] = 0.0
