"""Ways of weighting forecasters that are never negative. Each one's weights sum to 1."""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import TINY, scale, scale_into, total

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
