"""The adaptive learner's pass over a batch: score each row, tune the regularizer, learn it."""

from typing import Any

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, inline, row_loop
from ftrl._native.gathering import gather, locate, pick, rest, scatter
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, add_in_order, load, some, spread, store, total
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import taming, tuning, wild, working
from ftrl.learners.adaptive.moves import make_moves
from ftrl.learners.adaptive.update import decide, evidence, retained
from ftrl.learners.tiles import is_learned, tile_at
from ftrl.maths import scores

LIVE_ROWS = 100  # a learner that looks no further ahead than this is live
GROWTH = 0.25  # an epoch adds at most this share to the rows learned
EVERY_ROW = 1 << 16  # past this many rows, a sample of the rows is enough to test a snapshot
_AHEAD, _CACHED = 96, 1 << 15  # features are fetched so far ahead, from a table of more figures

Kept = tuple[Array, Array, Array, Array, Array]  # features, groups, tallies, totals, shared


@inline
def _look_up(state: Kept, members: Ints, common: Array) -> None:
    """Write each feature's mechanism. It holds for a whole tile, or until tuning takes a step."""
    _, groups, _, _, shared = state
    for j in range(0, len(members), LANES):
        store(common, at.ITS_STRENGTH, j, pick(groups, at.STRENGTH, members, j) * shared[at.COMMON])
        store(common, at.ITS_DRIFT, j, pick(groups, at.DRIFT, members, j))
        common[at.ALONE, u(j)] = tuning.stand_alone(members, j)


@inline
def _lay_out(features: Array, batch: Any, start: int, width: int, common: Array) -> None:
    """Write a row's places and values in whole lanes, and send for the features that follow."""
    starts, slots, _, values, labels, _, _ = batch
    its_slots, its_values = slots[u(start) : u(start + width)], values[u(start) : u(start + width)]
    for j in range(0, width, LANES):
        store(common, at.PLACE, j, locate(features, its_slots, j))
        store(common, at.VALUE, j, rest(its_values, j))
    if features.size > _CACHED and start + _AHEAD + width + LANES <= starts[len(labels)]:
        stride = features.shape[1] * at.FEATURE_WIDTH
        for j in range(start + _AHEAD, start + _AHEAD + width, LANES):
            for lane in range(LANES):
                prefetch(features, slots[u(j + lane)] * stride)


@inline
def _score(state: Kept, width: int, scratch: Array, k: int, stale: int, sparsity: float) -> float:
    """Write the weights and their variances, fresh (0) or stale (2), and return ``Σ w*x``."""
    features, _, _, _, shared = state
    common, own, threshold = scratch[0], scratch[u(k)], sparsity * shared[at.UNIT]
    score, variance = 0.0, spread(0.0)
    for j in range(0, width, LANES):
        x = load(common, at.VALUE, j)
        z, H = gather(features, common[at.PLACE], j, at.FEATURE_WIDTH * k + stale)
        w, v = decide(z, load(common, at.ITS_STRENGTH, j) + H, threshold)
        store(own, at.WEIGHT + stale, j, w)
        store(own, at.VARIANCE + stale, j, v)
        score = add_in_order(score, w * x)  # so that a feature with no weight yet changes no bit
        if not stale:
            store(own, at.ITS_Z, j, z)
            store(own, at.ITS_H, j, H)
            variance = variance + v * x * x
    if not stale:
        own[at.SUMS, at.SPREAD] = total(variance)
    return score


@inline
def _learn(features: Array, width: int, scratch: Array, k: int, live: bool) -> None:
    """Add the row's evidence to its features, then let each forget at its group's rate."""
    common, own, first = scratch[0], scratch[u(k)], at.FEATURE_WIDTH * k
    g, h, variance = own[at.SUMS, at.SLOPE], own[at.SUMS, at.CURVE], own[at.SUMS, at.SPREAD]
    for j in range(0, width, LANES):
        x, drift = load(common, at.VALUE, j), load(common, at.ITS_DRIFT, j)
        others = variance - load(own, at.VARIANCE, j) * x * x
        dz, dH = evidence(g, h, x, load(own, at.WEIGHT, j), others)
        z, H = load(own, at.ITS_Z, j) + dz, load(own, at.ITS_H, j) + dH
        if some(drift):
            f = retained(drift, H)
            if live:
                dot_z, dot_H = gather(features, common[at.PLACE], j, first + at.DOT_Z)
                dot_f = -f * f * drift * (H + dot_H)
                dot_z, dot_H = dot_z * f + z * dot_f, dot_H * f + H * dot_f
                scatter(features, common[at.PLACE], j, first + at.DOT_Z, dot_z, dot_H)
            z, H = z * f, H * f
        scatter(features, common[at.PLACE], j, first + at.Z, z, H)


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
    _, _, all_members, _, labels, weights, offsets = batch
    tames = working.is_number(loss[0]) and shared[at.TAMES] != 0
    live, classes = ahead <= LIVE_ROWS, len(scratch)
    start = width = rows_left = 0
    for r in range(len(labels)):
        start, rows_left = start + width, rows_left - 1
        is_first = rows_left <= 0
        if is_first:
            start, width, rows_left = tile_at(batch, r)
        members = all_members[u(start) : u(start + width)]
        if is_first:
            _look_up(state, members, scratch[0])
        _lay_out(features, batch, start, width, scratch[0])
        offset, y = offsets[r], labels[r]
        prefetch(offsets, r + 16)
        for k in range(classes):
            s = shared[at.ORIGIN] + _score(state, width, scratch, k, 0, sparsity)
            out[r, k] = offset + s - (1.0 - shared[at.CONFIDENCE]) * (s - shared[at.PIVOT])
            scratch[k, at.SUMS, at.FRESH] = offset + s
        if not is_learned(batch, r):
            continue

        shared[at.ROWS] += 1
        weight = working.relative_weight(shared, weights[r])
        new = shared[at.REPEATS] == 0  # a row that was learned before can test nothing
        intercept = width > 0 and members[0] == 0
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
                    s = shared[at.ORIGIN] + _score(state, width, scratch, k, at.STALE_Z, sparsity)
                    scratch[k, at.SUMS, at.STALE] = offset + s
                working.expand(scratch, at.STALE, loss, shared[at.KINK], y, weight)
            due = tuning.observe(state, members, scratch, offset + shared[at.PIVOT], live)
            if tuning.step(state, members[: width * due], live, 2.0 / (ahead * ahead)):
                _look_up(state, members, scratch[0])

        for k in range(classes):
            _learn(features, width, scratch, k, live)
        make_moves(features, moves, shared[at.ROWS])
        is_reviewed = tames and new and shared[at.ROWS] == wild.FIRST
        if is_reviewed and taming.review_first_labels(shared, loss, offset, intercept):
            _start_again(state)
        if new and shared[at.ROWS] >= shared[at.EPOCH_END]:
            _next_epoch(state, ahead)
