"""The compiled loop that predicts each row and then learns it.

Two factors are kept. The *evidence* holds the rows alone. The *posterior* holds the regularizer
too and makes the predictions; whenever it is stale it is made again from the evidence.
"""

import math
from typing import Any

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.simd import LANES, after, load, maximum, some, spread, store
from ftrl.quadratic.factor import (
    BLOCK,
    ENERGY,
    FIRST,
    GUESSES,
    NO,
    PIVOT,
    TINY,
    TOP,
    TOTALS,
    WEIGHT,
    WEIGHTS,
    YES,
    absorb,
    clear,
    combine,
    decide,
    overwrite,
    place,
    row_product,
    substitute,
    sweep,
    tally,
)
from ftrl.quadratic.lag import (
    FIXED,
    HELD,
    IDLE,
    OFFSETS,
    PEAK,
    Relative,
    column_squares,
    correct,
    finish_waking,
    follow,
    prepare_to_wake,
    wakes,
)
from ftrl.quadratic.window import gather

# Places in `clock`: rounds played, rounds since the posterior was made (-1 if it is stale), the
# rounding that removals have left in it, the discount on the linear term, and the progressive
# loss's derivative in the log strength (kept only with probes).
ROUNDS, AGE, WEAR, FADE, SLOPE = range(5)

MOST_WEAR = 1e4  # in units of rounding error; removing a row of leverage h adds 1 / (1 - h)
DEEPEST_FALL = 1e-3  # a column that has shrunk by more than this holds too much of its old rounding


@loop
def renew(
    posterior: Array,
    evidence: Array,
    prior: Array,
    linear: Array,
    fade: float,
    relative: Relative,
    notes: Array,
    block: Array,
    work: Array,
) -> None:
    """Make the posterior from the evidence and the regularizer, and start its notes afresh."""
    dim, targets, span = len(prior) - TOP, len(work), prior.shape[1]
    probed = posterior.shape[1] > span
    overwrite(posterior, prior)
    for j in range(span):
        live = relative[0] > 0 and j < dim and evidence[ENERGY, j] > TINY
        if live:
            squares = column_squares(evidence, j, relative[1])
            posterior[PIVOT, j] = prior[PIVOT, j] * (squares / evidence[TOTALS, WEIGHT])
        notes[HELD, j] = posterior[PIVOT, j] if j < dim else 1.0
        notes[FIXED, j] = 0.0 if live else notes[HELD, j]
        notes[IDLE, j] = relative[0] > 0 and j < dim and not live
        notes[PEAK, j] = evidence[ENERGY, j]
    for j in range(dim if probed else 0):
        posterior[TOP + j, span + j] = 1.0
    combine(posterior, evidence, dim + targets, block)
    if fade:
        overwrite(work, linear)
        substitute(posterior, work, YES, NO)
        for target in range(targets):
            for i in range(dim):
                posterior[TOP + i, dim + target] -= fade * work[target, i]
    if probed:
        decide(posterior, work)
        for target in range(targets):
            for i in range(dim):
                seen = work[target, i] + row_product(prior, i, work, target)
                notes[OFFSETS + target, i] = seen - prior[TOP + i, dim + target]


@loop
def decide_exactly(lags: bool, spare: tuple[Array, Array], rows: Array, arguments: Any) -> bool:
    """Fill ``rows`` with the decisions. Return whether that took a fresh factor, in ``spare``.

    The ``arguments`` are those of `advance` from ``settings`` on, of which no state is changed.
    """
    (discount, window, _, relative, _), clock, posterior, prior, linear, _ = arguments[:6]
    sums, ring, ring_weights, marks, block, work, aged = arguments[6:]
    fresh = lags or clock[AGE] < 0
    if fresh and window:
        rounds, columns = int(clock[ROUNDS]), len(prior) - TOP + len(work)
        gather(sums, ring, ring_weights, marks, rounds, window, discount, columns, block, aged)
    if fresh:
        renew(spare[0], sums[0], prior, linear, clock[FADE], relative, spare[1], block, work)
    decide(spare[0] if fresh else posterior, rows)
    return bool(fresh)


@inline
def _has_fallen(posterior: Array, notes: Array, dim: int, decay: float) -> bool:
    """Update each column's peak energy, and say whether any is now far below it."""
    fallen = spread(0.0)
    for j in range(0, notes.shape[1], LANES):
        energy = load(posterior, ENERGY, j)
        peak = maximum(decay * load(notes, PEAK, j), energy)
        store(notes, PEAK, j, peak)
        fixed = load(notes, FIXED, j)
        size = energy + (fixed - after(fixed, dim - 1 - j))  # labels have no regularizer
        fallen = fallen + (DEEPEST_FALL * peak > size)
    return bool(some(fallen))


@loop
def advance(
    rows: Array,
    weights: Array,
    predictions: Array,
    summed: int,
    settings: tuple[float, int, int, Relative, float],
    clock: Array,
    posterior: Array,
    prior: Array,
    linear: Array,
    notes: Array,
    sums: Array,
    ring: Array,
    ring_weights: Array,
    marks: Ints,
    block: Array,
    work: Array,
    aged: Array,
) -> None:
    """Play one round for each of the padded ``rows``. One whose weight is NaN is only predicted.

    The evidence is ``sums[0]``. The caller sees to adding the first ``summed`` rows to it.
    """
    discount, window, oldest, relative, tolerance = settings
    dim, targets, evidence = len(prior) - TOP, len(work), sums[0]
    columns, probed = dim + targets, posterior.shape[1] > prior.shape[1]
    rounds, age, wear, fade = int(clock[ROUNDS]), int(clock[AGE]), clock[WEAR], clock[FADE]
    stride = 2 if window else 1  # block rows a round: the new row, then the one that leaves
    leaving, most = -(discount ** float(window)), min(BLOCK // stride, window or BLOCK)
    done = FIRST
    while True:
        if not window and (age < 0 or done == len(rows)):
            absorb(evidence, rows[summed:done], weights[summed:done], discount, columns, block)
            summed = done
        if done == len(rows):
            break
        if age < 0:
            if window:
                gather(
                    sums, ring, ring_weights, marks, rounds, window, discount, columns, block, aged
                )
            renew(posterior, evidence, prior, linear, fade, relative, notes, block, work)
            age, wear = 0, 0.0

        count = min(most, len(rows) - done, oldest - age)
        clear(block, posterior, YES)
        ahead, waking = rounds, False
        for n in range(count):
            if math.isnan(weights[done + n]):
                place(block, stride * n, rows, done + n, 0.0, 1.0)
                continue
            if probed and relative[0] and wakes(notes, rows, done + n, weights[done + n]):
                if n:  # it must lead a block
                    count = n
                    break
                prepare_to_wake(posterior, prior, notes, rows[done], weights[done], relative[1])
                waking = True
            place(block, stride * n, rows, done + n, weights[done + n], discount)
            if window and ahead >= window:
                slot = ahead % window
                place(block, 2 * n + 1, ring, slot, leaving * ring_weights[slot], 1.0)
            ahead += 1
        sweep(posterior, block, columns, FIRST, YES)

        # The posterior is ahead of this loop. If a row finds it stale, it is thrown away anyhow.
        for k in range(0, stride * count, stride):
            if probed:
                close, slope = correct(
                    (posterior, prior), notes, block, k, relative, tolerance, predictions[done]
                )
                if age and not close:
                    age = -1
                    break
            if not (probed and age):
                for target in range(targets):
                    predictions[done, target] = block[GUESSES + k, dim + target]
            if math.isnan(weights[done]):
                done += 1
                continue
            if probed:
                clock[SLOPE] += weights[done] * slope
                follow(notes, block, k, dim, discount)
            if probed or window:
                tally(posterior, rows, done, weights[done], discount)
            if waking:
                finish_waking(posterior, notes)
            if window:
                slot = rounds % window
                weight = leaving * ring_weights[slot] if rounds >= window else 0.0
                if weight:
                    tally(posterior, ring, slot, weight, 1.0)
                    growth = block[WEIGHTS, k + 1] / weight
                    wear += growth if growth > 0 else 2 * MOST_WEAR
                    if probed:
                        follow(notes, block, k + 1, dim, 1.0)
                if _has_fallen(posterior, notes, dim, discount):
                    wear = 2 * MOST_WEAR
                for j in range(0, rows.shape[1], LANES):
                    store(ring, slot, j, load(rows, done, j))
                ring_weights[slot] = weights[done]
            done, rounds, age, fade = done + 1, rounds + 1, age + 1, fade * discount
            if age == oldest or wear > MOST_WEAR:
                age = -1
                break
    clock[ROUNDS], clock[AGE], clock[WEAR], clock[FADE] = rounds, age, wear, fade
