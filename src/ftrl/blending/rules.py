"""The ways of weighting forecasters among which the blend chooses. Each one's weights sum to 1."""

import math

from ftrl.arrays import Array
from ftrl.compile import inline, loop
from ftrl.convex.cholesky import add_outer, rotate_in, solve_factored
from ftrl.domains.programs import factor
from ftrl.vectors import TINY, dot, scale, scale_into, total

# Ridge blends: a strength is in rows' worth of a forecaster's mean squared spread.
STRENGTHS = (0.1, 3.0, 100.0)
DISCOUNTS = (1.0, 0.99, 0.9, 0.6)
RIDGES = len(STRENGTHS) * len(DISCOUNTS)

REGRET, SQUARES, LARGEST = range(3)  # the rows of MLpol's record


@loop
def mlpol_weights(record: Array, awake: Array, out: Array) -> None:
    """MLpol (Gaillard, Stoltz and van Erven 2014): positive regret times a rate of one's own."""
    for i in range(out.size):
        rate = 1.0 / (record[SQUARES, i] + record[LARGEST, 0] + TINY)
        out[i] = awake[i] * max(record[REGRET, i], 0.0) * rate
    if not total(out) > 0:
        scale_into(out, 1.0, awake)
    scale(out, 1.0 / total(out))


@loop
def mlpol_learn(
    record: Array, awake: Array, forecasts: Array, own: float, outcome: float, dust: float
) -> None:
    """Add each one's regret on the linearized loss. Differences below ``dust`` are rounding."""
    for i in range(forecasts.size):
        if awake[i] and min(abs(own - forecasts[i]), abs(own - outcome)) > dust:
            regret = (own - outcome) * (own - forecasts[i])
            record[REGRET, i] += regret
            record[SQUARES, i] += regret**2
            record[LARGEST, 0] = max(record[LARGEST, 0], regret**2)


@inline
def accuracy_weights(
    errors: Array, rows: Array, excess: Array, awake: Array, precise: Array, leading: Array
) -> None:
    """Weight by inverse mean squared error, and by exponential weights, which find a leader."""
    worst, least, lead = TINY, math.inf, math.inf
    for i in range(awake.size):
        precise[i] = errors[i] / max(rows[i], 1.0) + TINY
        worst = max(worst, precise[i])
    for i in range(awake.size):
        precise[i] = precise[i] if rows[i] else worst
        if awake[i]:
            least, lead = min(least, precise[i]), min(lead, excess[i])
    for i in range(awake.size):
        precise[i] = least / precise[i] if awake[i] else 0.0
        leading[i] = math.exp((lead - excess[i]) / (4.0 * least)) if awake[i] else 0.0
    scale(precise, 1.0 / total(precise))
    scale(leading, 1.0 / total(leading))


@inline
def ridge_weights(
    R: Array, strength: float, spreads: Array, center: Array, awake: Array, out: Array, work: Array
) -> None:
    """Minimise the discounted squared error plus ``strength Σ spread (w - center)²``.

    The weight of a forecaster who sits out goes to the others, in the center's proportions.
    """
    for i in range(out.size):
        out[i], work[i] = strength * spreads[i] * center[i], spreads[0]
    solve_factored(R, out)
    solve_factored(R, work)
    multiplier, vacant = (1.0 - total(out)) / total(work), 0.0
    for i in range(out.size):
        out[i] += multiplier * work[i]
        vacant += 0.0 if awake[i] else out[i]
    for i in range(out.size):
        out[i] = awake[i] * out[i] + vacant * center[i]
    if not math.isfinite(dot(out, out)):  # nothing has been learned, or all have always agreed
        scale_into(out, 1.0, center)


@inline
def ridge_learn(grams: Array, errors: Array) -> None:
    for g in range(len(DISCOUNTS)):
        for i in range(errors.size):
            scale(grams[g, i], DISCOUNTS[g])
        add_outer(grams[g], 1.0, errors)


@inline
def ridge_refactor(grams: Array, spreads: Array, factors: Array) -> None:
    size = spreads.size
    for r in range(RIDGES):
        gram, R = grams[r // len(STRENGTHS)], factors[r]
        for i in range(size):
            scale_into(R[i], 1.0, gram[i])
            R[i, i] += STRENGTHS[r % len(STRENGTHS)] * spreads[i] + 1e-9 * gram[i, i]
        if not factor(R, 0.0, size, R):
            R[0, 0] = math.nan
        for i in range(size):
            for j in range(i):
                R[j, i] = R[i, j]


@inline
def ridge_rotate(factors: Array, errors: Array, work: Array) -> None:
    for r in range(RIDGES):
        scale_into(work, 1.0, errors)
        rotate_in(factors[r], work)
