"""The adaptive learner's pass over a batch: score each row, tune the regularizer, learn it."""

import math
from typing import Any

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, inline, row_loop
from ftrl._native.gathering import gather, pick, rest, scatter
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, load, spread, store, total
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import taming, tuning, wild, working
from ftrl.learners.adaptive.moves import make_moves
from ftrl.learners.adaptive.update import decide, evidence, retained
from ftrl.maths import scores

LIVE_ROWS = 100  # a learner that looks no further ahead than this is live
GROWTH = 0.25  # an epoch adds at most this share to the rows learned
EVERY_ROW = 1 << 16  # past this many rows, a sample of the rows is enough to test a snapshot

Kept = tuple[Array, Array, Array, Array, Array]  # features, groups, tallies, totals, shared
Row = tuple[Ints, Ints, Array]  # slots, groups and values


@inline
def _score(state: Kept, row: Row, scratch: Array, k: int, stale: int, sparsity: float) -> float:
    """Write the weights and their variances, fresh (0) or stale (2), and return ``Σ w*x``."""
    features, groups, _, _, shared = state
    slots, members, values = row
    common, threshold = shared[at.COMMON], sparsity * shared[at.UNIT]
    own, score, variance = scratch[k], 0.0, spread(0.0)
    for j in range(0, len(slots), LANES):
        x, (z, H) = rest(values, j), gather(features, slots, j, at.FEATURE_WIDTH * k + stale)
        if stale:
            strength = load(own, at.ITS_STRENGTH, j)
        else:
            strength = pick(groups, at.STRENGTH, members, j) * common
            store(own, at.ITS_STRENGTH, j, strength)
        w, v = decide(z, strength + H, threshold)
        store(own, at.WEIGHT + stale, j, w)
        store(own, at.VARIANCE + stale, j, v)
        store(own, at.TESTED, j, w * x)
        for lane in range(LANES):  # in order, so that a feature with no weight yet changes no bit
            score += own[at.TESTED, u(j + lane)]
        variance = variance + v * x * x
    if not stale:
        own[at.SUMS, at.SPREAD] = total(variance)
    return score


@inline
def _learn(state: Kept, row: Row, scratch: Array, k: int, live: bool) -> None:
    """Add the row's evidence to its features, then let each forget at its group's rate."""
    features, groups, _, _, _ = state
    slots, members, values = row
    own, first = scratch[k], at.FEATURE_WIDTH * k
    g, h, variance = own[at.SUMS, at.SLOPE], own[at.SUMS, at.CURVE], own[at.SUMS, at.SPREAD]
    for j in range(0, len(slots), LANES):
        x, (z, H) = rest(values, j), gather(features, slots, j, first + at.Z)
        others = variance - load(own, at.VARIANCE, j) * x * x
        dz, dH = evidence(g, h, x, load(own, at.WEIGHT, j), others)
        z, H, drift = z + dz, H + dH, pick(groups, at.DRIFT, members, j)
        f = retained(drift, H)
        if live:
            dot_z, dot_H = gather(features, slots, j, first + at.DOT_Z)
            dot_f = -f * f * drift * (H + dot_H)
            dot_z, dot_H = dot_z * f + z * dot_f, dot_H * f + H * dot_f
            scatter(features, slots, j, first + at.DOT_Z, dot_z, dot_H)
        scatter(features, slots, j, first + at.Z, z * f, H * f)


@inline
def _is_tested(rows: int) -> bool:
    """Pick the rows that test the snapshot. The hash keeps clear of any period in the data."""
    draw = rows * 0x1E3779B97F4A7C15 >> 40 & 0xFFFF
    return draw < 0x10000 // 32 or draw * rows < 0x10000 * EVERY_ROW


@inline
def _next_epoch(state: Kept, ahead: float) -> None:
    features, groups, tallies, totals, shared = state
    tuning.close_epoch(groups, tallies, totals, shared)
    rows = shared[at.ROWS]
    length = GROWTH * rows
    if ahead > LIVE_ROWS:
        # A snapshot costs a pass over all features, so epochs must grow with the rows.
        length = min(length, max(2.0 * ahead, rows / 64.0))
        for i in range(len(features)):
            for k in range(len(totals)):
                features[i, k, at.STALE_Z] = features[i, k, at.Z]
                features[i, k, at.STALE_H] = features[i, k, at.H]
    shared[at.EPOCH_END] = rows + 1 + int(length)


@formula
def _start_again(state: Kept) -> None:
    """Forget the first rows. Tuning has not yet taken a step, so the strengths can stay."""
    features, groups, tallies, totals, shared = state
    features.fill(0.0)
    tallies.fill(0.0)
    totals.fill(0.0)
    for figure in at.STRENGTH_SLOPE, at.DRIFT_SLOPE, at.HELP, at.MOVEMENT:
        groups[figure].fill(0.0)
    for figure in at.AGE, at.COMMON_SLOPE, at.CONFIDENCE_SLOPE, at.CONFIDENCE_CURVATURE:
        shared[figure] = 0.0


@row_loop
def run(
    state: Kept,
    loss: scores.ScoreLoss,
    ahead: float,
    sparsity: float,
    batch: Any,
    scratch: Array,
    out: Array,
    moves: Array,
) -> None:
    """Write each row's scores to ``out``, then learn the row unless its label is NaN.

    The batch has been through a scaler, which queued the ``moves``.
    """
    features, _, _, _, shared = state
    starts, slots, members, values, labels, weights, offsets = batch
    tames = working.is_number(loss[0]) and shared[at.TAMES] != 0
    live, classes = ahead <= LIVE_ROWS, len(scratch)
    stride, fetched = features.shape[1] * at.FEATURE_WIDTH, starts[0]
    for r in range(len(labels)):
        start, stop = starts[r], starts[r + 1]
        for soon in slots[fetched : min(stop + 64, starts[len(labels)])]:
            prefetch(features, soon * stride)
        fetched = stop + 64
        row = slots[start:stop], members[start:stop], values[start:stop]
        offset, y = offsets[r], labels[r]
        for k in range(classes):
            s = shared[at.ORIGIN] + _score(state, row, scratch, k, 0, sparsity)
            out[r, k] = offset + s - (1.0 - shared[at.CONFIDENCE]) * (s - shared[at.PIVOT])
            scratch[k, at.SUMS, at.FRESH] = offset + s
        if math.isnan(y) or weights[r] == 0:
            continue

        shared[at.ROWS] += 1
        weight = working.relative_weight(shared, weights[r])
        new = shared[at.REPEATS] == 0  # a row that was learned before can test nothing
        intercept = start < stop and members[start] == 0
        if tames:
            y = taming.tamed(shared, y, new)
            weight *= taming.repayment(shared, y)
        scratch[0, at.SUMS, at.LABEL] = y
        if not new:
            weight /= shared[at.REPEATS] + 1
        elif working.is_number(loss[0]):
            s = scratch[0, at.SUMS, at.FRESH]
            s, shared[at.GAIN] = working.follow_label(shared, loss, s, offset, y, intercept)
            scratch[0, at.SUMS, at.FRESH] = s
        weight *= shared[at.GAIN]
        working.expand(scratch, at.FRESH, loss, shared[at.KINK], y, weight)

        if new and (live or _is_tested(int(shared[at.ROWS]))):
            if not live:
                for k in range(classes):
                    s = shared[at.ORIGIN] + _score(state, row, scratch, k, at.STALE_Z, sparsity)
                    scratch[k, at.SUMS, at.STALE] = offset + s
                working.expand(scratch, at.STALE, loss, shared[at.KINK], y, weight)
            due = tuning.observe(state, row, scratch, offset + shared[at.PIVOT], live)
            tuning.step(state, row[1][: len(row[1]) * due], live, 2.0 / (ahead * ahead))

        for k in range(classes):
            _learn(state, row, scratch, k, live)
        make_moves(features, moves, shared[at.ROWS])
        is_reviewed = tames and new and shared[at.ROWS] == wild.FIRST
        if is_reviewed and taming.review_first_labels(shared, loss, offset, intercept):
            _start_again(state)
        if new and shared[at.ROWS] >= shared[at.EPOCH_END]:
            _next_epoch(state, ahead)
