"""Hyperparameter tuning, by gradient steps on the loss of rows that are not yet learned.

It moves each group's strength and forgetting rate. A live learner uses its loss on the next row.
Any other uses the loss of a snapshot of the weights, taken as the epoch began. So it gains nothing
from short runs in the data, which a frozen model could not follow. Scores are measured in
``shared[UNIT]`` here, so every figure is a log-likelihood.
"""

import math
from typing import Any

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, inline
from ftrl._native.gathering import add, are_neighbours, gather, neighbours, read
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, load, some, store
from ftrl.learners.adaptive import layout as at
from ftrl.maths.formulas import clip, soft_threshold

STEP_ROWS = 16  # hypergradients are summed over this many rows
FADE = 0.8  # what the end of an epoch leaves of the running figures
LARGE = 1e3  # no factor of a hypergradient is larger

# AdaGrad on ln λ and ln q
FIRST_SQUARES, FIRST_DRIFT_SQUARES = 0.03, 3e-4
STRENGTH_RATE, COMMON_RATE = 0.5, 0.1
LIVE_STRENGTH_RATE, LIVE_COMMON_RATE, DRIFT_RATE = 1.2, 0.3, 1.8
MOST_STRENGTH, MOST_COMMON, LEAST_DRIFT = 1e6, 100.0, 1e-12

# The level of the scores drifts if its chi-square over an epoch passes CHANCE. However fast it
# does, the intercept remembers this share of an epoch, so many rows, and so much curvature.
CHANCE, LEAST_MEMORY, LEAST_ROWS, LEAST_EVIDENCE = 8.0, 0.2, 1000.0, 150.0

CONFIDENCE_PRIOR, LEAST_CONFIDENCE = 300.0, 0.3

RowFigures = tuple[float, float, bool]  # the slope and curvature that are tested, and if it is live


@inline
def _credit(groups: Array, tallies: Array, place: Any, terms: Any, row: RowFigures) -> None:
    """Add what a row shows of one group, or of up to eight neighbours."""
    (slope, tangent, fresh, change, part), (g, h, live) = terms, row
    apart = part - read(tallies, at.PART_MEAN, place)
    add(groups, at.HELP, place, 0.5 * h * apart * apart - g * part)
    add(groups, at.STRENGTH_SLOPE, place, slope)
    add(groups, at.DRIFT_SLOPE if live else at.MOVEMENT, place, change)
    add(tallies, at.TANGENT_SUM, place, tangent)
    add(tallies, at.PART_SUM, place, fresh)


@inline
def _credit_runs(
    groups: Array, tallies: Array, members: Ints, j: int, own: Array, row: RowFigures
) -> float:
    """Credit the terms in ``own`` from ``j`` on. Return when the first of those groups is due."""
    due = math.inf
    while j < len(members):
        c, slope, tangent, fresh, change, part = members[u(j)], 0.0, 0.0, 0.0, 0.0, 0.0
        while j < len(members) and members[u(j)] == c:
            slope, tangent = slope + own[at.TO_STRENGTH, u(j)], tangent + own[at.TO_TANGENT, u(j)]
            fresh, change = fresh + own[at.TO_PART, u(j)], change + own[at.TO_CHANGE, u(j)]
            part, j = part + own[at.TESTED, u(j)], j + 1
        _credit(groups, tallies, c, (slope, tangent, fresh, change, part), row)
        due = min(due, groups[at.DUE, c])
    return due


@inline
def stand_alone(members: Ints, j: int) -> bool:
    """Are eight features from ``j`` on in neighbouring groups, each with no other feature?"""
    before = j == 0 or members[u(j - 1)] != members[u(j)]
    after = j + LANES >= len(members) or members[u(j + LANES)] != members[u(j + LANES - 1)]
    return bool(before & after & are_neighbours(members, j))


@inline
def observe(
    state: tuple[Array, Array, Array, Array, Array],
    members: Ints,
    scratch: Array,
    pivot: float,
    live: bool,
) -> bool:
    """Add one row's hypergradients, and what it shows of each group's help and movement.

    Return whether any of its groups is due to take a step.
    """
    features, groups, tallies, totals, shared = state
    common, per_unit = scratch[0], 1.0 / (shared[at.UNIT] + 1e-100)
    steps, due = shared[at.STEPS], False
    which = at.FRESH if live else at.STALE
    weights = at.WEIGHT if live else at.STALE_WEIGHT
    for k in range(len(scratch)):
        g = clip(scratch[k, at.SUMS, which + at.SLOPE] * per_unit, LARGE)
        h, fresh_h = scratch[k, at.SUMS, which + at.CURVE], scratch[k, at.SUMS, at.CURVE]
        totals[k, at.EPOCH_SLOPE] += g
        totals[k, at.EPOCH_CURVATURE] += h
        totals[k, at.CURVATURE] += fresh_h
        if not live:
            lean = clip((scratch[k, at.SUMS, at.STALE] - pivot) * per_unit, LARGE)
            shared[at.CONFIDENCE_SLOPE] += g * lean
            shared[at.CONFIDENCE_CURVATURE] += h * lean * lean
            shared[at.AGE] += h * (shared[at.ROWS] - shared[at.EPOCH_START])
        unlevelled = g - h * totals[k, at.EPOCH_SLOPE] / (totals[k, at.EPOCH_CURVATURE] + 1e-9)
        own, its_tallies, figures, credited = scratch[k], tallies[k], (g, h, live), 0
        for j in range(0, len(members), LANES):
            value, strength = load(common, at.VALUE, j), load(common, at.ITS_STRENGTH, j)
            x, w, v = value * per_unit, load(own, at.WEIGHT, j), load(own, at.VARIANCE, j)
            fresh, tested = clip(w * x, LARGE), clip(load(own, weights, j) * x, LARGE)
            tested_v = load(own, weights + 1, j)
            if live:
                dots = at.FEATURE_WIDTH * k + at.DOT_Z
                dot_z, dot_H = gather(features, common[at.PLACE], j, dots)
                change = g * clip(-(dot_z + dot_H * w) * v * x, LARGE)
            else:
                change = unlevelled * (tested - fresh) - h * (tested_v - v) * value * value
            # The mechanism tangent: dw/d ln λ = -λ v w.
            slope, tangent = -g * strength * tested_v * tested, -fresh_h * strength * v * fresh
            terms = slope, tangent, fresh_h * fresh, change, tested
            if not common[at.ALONE, u(j)]:
                for i in range(len(terms)):
                    store(own, at.TO_STRENGTH + i, j, terms[i])
                continue
            if credited < j:
                earlier = members[:j]
                due |= steps >= _credit_runs(groups, its_tallies, earlier, credited, own, figures)
            place, credited = neighbours(members, j), j + LANES
            _credit(groups, its_tallies, place, terms, figures)
            due |= some(1.0 - (read(groups, at.DUE, place) > steps))
        due |= steps >= _credit_runs(groups, its_tallies, members, credited, own, figures)
    return due


@inline
def _descend(value: float, slope: float, squares: float, rate: float) -> float:
    """Take an AdaGrad step in ``ln value``."""
    return value * math.exp(-rate * slope / math.sqrt(squares))


@inline
def _settle(groups: Array, tallies: Array, totals: Array, c: int) -> None:
    """Remove from a group's statistics whatever only shifts all scores alike.

    The intercept would cancel such a shift, so the group deserves neither credit nor blame for it.
    """
    for k in range(len(totals)):
        slope = totals[k, at.EPOCH_SLOPE] - tallies[k, at.MARK, c]
        tallies[k, at.MARK, c] = totals[k, at.EPOCH_SLOPE]
        groups[at.STRENGTH_SLOPE, c] -= slope * tallies[k, at.TANGENT_MEAN, c]
        groups[at.HELP, c] += slope * tallies[k, at.PART_MEAN, c]


@inline
def step(
    state: tuple[Array, Array, Array, Array, Array], members: Ints, live: bool, most_drift: float
) -> bool:
    """Move the mechanism of those of the row's groups that are due, then the shared one.

    Return whether anything may have moved.
    """
    _, groups, tallies, totals, shared = state
    steps = shared[at.STEPS]
    for j in range(len(members)):
        c = members[j]
        if steps < groups[at.DUE, c]:
            continue
        groups[at.DUE, c] = steps + STEP_ROWS
        _settle(groups, tallies, totals, c)
        if c > 0:  # the intercept stays free
            slope, rate = (
                groups[at.STRENGTH_SLOPE, c],
                LIVE_STRENGTH_RATE if live else STRENGTH_RATE,
            )
            shared[at.COMMON_SLOPE] += slope
            groups[at.STRENGTH_SQUARES, c] += slope * slope
            moved = _descend(groups[at.STRENGTH, c], slope, groups[at.STRENGTH_SQUARES, c], rate)
            groups[at.STRENGTH, c] = max(
                groups[at.LEAST, c] / shared[at.COMMON], min(MOST_STRENGTH, moved)
            )
        if live:
            slope = groups[at.DRIFT_SLOPE, c]
            groups[at.DRIFT_SQUARES, c] += slope * slope
            moved = _descend(groups[at.DRIFT, c], slope, groups[at.DRIFT_SQUARES, c], DRIFT_RATE)
            groups[at.DRIFT, c] = max(LEAST_DRIFT, min(most_drift, moved))
        else:
            groups[at.DRIFT, c] = groups[at.FOLLOWS, c] * shared[at.LEVEL_DRIFT]
        groups[at.STRENGTH_SLOPE, c] = groups[at.DRIFT_SLOPE, c] = 0.0
    if int(steps) % STEP_ROWS == 0:
        slope, rate = shared[at.COMMON_SLOPE], LIVE_COMMON_RATE if live else COMMON_RATE
        shared[at.COMMON_SQUARES] += slope * slope
        moved = _descend(shared[at.COMMON], slope, shared[at.COMMON_SQUARES], rate)
        shared[at.COMMON] = max(1.0 / MOST_COMMON, min(MOST_COMMON, moved))
        shared[at.COMMON_SLOPE] = 0.0
        # One Newton step from full confidence, less one standard error.
        curvature = CONFIDENCE_PRIOR + shared[at.CONFIDENCE_CURVATURE]
        excess = soft_threshold(shared[at.CONFIDENCE_SLOPE], math.sqrt(curvature)) / curvature
        shared[at.CONFIDENCE] = max(LEAST_CONFIDENCE, min(1.0, 1.0 - excess))
    shared[at.STEPS] += 1
    shared[at.RECENT_STEPS] += 1
    return int(steps) % STEP_ROWS == 0 or len(members) > 0


@formula
def close_epoch(groups: Array, tallies: Array, totals: Array, shared: Array) -> None:
    """Renew the groups' means and the level's drift, and let the running figures fade."""
    for c in range(groups.shape[1]):
        _settle(groups, tallies, totals, c)
        groups[at.HELP, c] *= FADE
        groups[at.MOVEMENT, c] *= FADE
        for k in range(len(totals)):
            curvature = totals[k, at.CURVATURE] + 1e-9
            tallies[k, at.TANGENT_MEAN, c] = tallies[k, at.TANGENT_SUM, c] / curvature
            tallies[k, at.PART_MEAN, c] = tallies[k, at.PART_SUM, c] / curvature
            tallies[k, at.MARK, c] = 0.0
    rows, drift = shared[at.ROWS] - shared[at.EPOCH_START], 0.0
    for k in range(len(totals)):
        slope, curvature = totals[k, at.EPOCH_SLOPE], totals[k, at.EPOCH_CURVATURE] + 1e-9
        squared_shift = max(0.0, slope * slope / curvature - CHANCE) / curvature
        kept = max(LEAST_EVIDENCE, curvature * max(LEAST_MEMORY, LEAST_ROWS / rows))
        drift += min(squared_shift, curvature / (kept * kept)) / (rows * len(totals))
        totals[k, at.EPOCH_SLOPE] = totals[k, at.EPOCH_CURVATURE] = 0.0
    shared[at.LEVEL_DRIFT] += (1.0 - FADE) * (drift - shared[at.LEVEL_DRIFT])
    shared[at.CONFIDENCE_SLOPE] *= FADE
    shared[at.CONFIDENCE_CURVATURE] *= FADE
    shared[at.RECENT_STEPS] *= FADE
    shared[at.AGE] *= FADE
    shared[at.EPOCH_START] = shared[at.ROWS]
