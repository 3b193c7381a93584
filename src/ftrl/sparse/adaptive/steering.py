"""Steering: the mechanism follows the hypergradient of the loss on rows not yet learned.

A live learner steers by its loss on the next row. Any other steers by the loss of a snapshot,
taken as the epoch began, so that short runs in the data, which a frozen model cannot follow,
earn nothing. Scores are measured in ``shared[UNIT]`` here, so every figure is a log-likelihood.
"""

import math

from ftrl.arrays import Array, Ints
from ftrl.compile import formula, inline
from ftrl.formulas import clip, soft_threshold
from ftrl.sparse.adaptive import layout as at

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


@inline
def observe(
    state: tuple[Array, Array, Array, Array, Array],
    row: tuple[Ints, Ints, Array],
    scratch: Array,
    pivot: float,
    live: bool,
) -> bool:
    """Add one row's hypergradients, and what it shows of each group's help and movement.

    Return whether any of its groups is due to take a step.
    """
    features, groups, tallies, totals, shared = state
    slots, members, values = row
    per_unit = 1.0 / (shared[at.UNIT] + 1e-100)
    common, steps, due = shared[at.COMMON], shared[at.STEPS], False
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
        part = 0.0
        for j in range(len(slots)):
            i, c, x = slots[j], members[j], values[j] * per_unit
            w, v = scratch[k, at.WEIGHT, j], scratch[k, at.VARIANCE, j]
            fresh, tested = w * x, scratch[k, weights, j] * x
            if abs(fresh) + abs(tested) > LARGE:
                fresh, tested = clip(fresh, LARGE), clip(tested, LARGE)
            tested_v = scratch[k, weights + 1, j]
            # The mechanism tangent: dw/d ln λ = -λ v w.
            strength = groups[c, at.STRENGTH] * common
            groups[c, at.STRENGTH_SLOPE] -= g * strength * tested_v * tested
            tallies[c, k, at.TANGENT_SUM] -= fresh_h * strength * v * fresh
            tallies[c, k, at.PART_SUM] += fresh_h * fresh
            if live:
                dw = -(features[i, k, at.DOT_Z] + features[i, k, at.DOT_H] * w) * v
                groups[c, at.DRIFT_SLOPE] += g * clip(dw * x, LARGE)
            else:
                chance = h * (tested_v - v) * values[j] * values[j]
                groups[c, at.MOVEMENT] += unlevelled * (tested - fresh) - chance
            part += tested
            if j + 1 == len(slots) or members[j + 1] != c:
                apart = part - tallies[c, k, at.PART_MEAN]
                groups[c, at.HELP] += 0.5 * h * apart * apart - g * part
                due |= steps >= groups[c, at.DUE]
                part = 0.0
    return due


@inline
def _descend(value: float, slope: float, squares: float, rate: float) -> float:
    """Take an AdaGrad step in ``ln value``."""
    return value * math.exp(-rate * slope / math.sqrt(squares))


@inline
def _settle(groups: Array, tallies: Array, totals: Array, c: int) -> None:
    """Take out of a group's figures what only moves the level of all scores.

    The intercept would make up for that, so it is not the group's to gain or lose.
    """
    for k in range(len(totals)):
        slope = totals[k, at.EPOCH_SLOPE] - tallies[c, k, at.MARK]
        tallies[c, k, at.MARK] = totals[k, at.EPOCH_SLOPE]
        groups[c, at.STRENGTH_SLOPE] -= slope * tallies[c, k, at.TANGENT_MEAN]
        groups[c, at.HELP] += slope * tallies[c, k, at.PART_MEAN]


@inline
def step(
    state: tuple[Array, Array, Array, Array, Array], members: Ints, live: bool, most_drift: float
) -> None:
    """Move the mechanism of those of the row's groups that are due, then the shared one."""
    _, groups, tallies, totals, shared = state
    steps = shared[at.STEPS]
    for j in range(len(members)):
        c = members[j]
        if steps < groups[c, at.DUE]:
            continue
        groups[c, at.DUE] = steps + STEP_ROWS
        _settle(groups, tallies, totals, c)
        if c > 0:  # the intercept stays free
            slope, rate = (
                groups[c, at.STRENGTH_SLOPE],
                LIVE_STRENGTH_RATE if live else STRENGTH_RATE,
            )
            shared[at.COMMON_SLOPE] += slope
            groups[c, at.STRENGTH_SQUARES] += slope * slope
            moved = _descend(groups[c, at.STRENGTH], slope, groups[c, at.STRENGTH_SQUARES], rate)
            groups[c, at.STRENGTH] = max(
                groups[c, at.LEAST] / shared[at.COMMON], min(MOST_STRENGTH, moved)
            )
        if live:
            slope = groups[c, at.DRIFT_SLOPE]
            groups[c, at.DRIFT_SQUARES] += slope * slope
            moved = _descend(groups[c, at.DRIFT], slope, groups[c, at.DRIFT_SQUARES], DRIFT_RATE)
            groups[c, at.DRIFT] = max(LEAST_DRIFT, min(most_drift, moved))
        else:
            groups[c, at.DRIFT] = groups[c, at.FOLLOWS] * shared[at.LEVEL_DRIFT]
        groups[c, at.STRENGTH_SLOPE] = groups[c, at.DRIFT_SLOPE] = 0.0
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


@formula
def close_epoch(groups: Array, tallies: Array, totals: Array, shared: Array) -> None:
    """Renew the groups' means and the level's drift, and let the running figures fade."""
    for c in range(len(groups)):
        _settle(groups, tallies, totals, c)
        groups[c, at.HELP] *= FADE
        groups[c, at.MOVEMENT] *= FADE
        for k in range(len(totals)):
            curvature = totals[k, at.CURVATURE] + 1e-9
            tallies[c, k, at.TANGENT_MEAN] = tallies[c, k, at.TANGENT_SUM] / curvature
            tallies[c, k, at.PART_MEAN] = tallies[c, k, at.PART_SUM] / curvature
            tallies[c, k, at.MARK] = 0.0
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
