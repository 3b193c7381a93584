"""Which readings to believe.

A forecast is wild when it is much further from the row's median than that forecaster has been.
It then sits the row out. If it turns out right, the forecaster is believed that far in future.
"""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import inline
from ftrl._native.intrinsics import unsigned as u

WILD = 6.0  # root mean squares
STRAYED, ROWS, TRUST = range(3)  # the record kept of each forecaster


@inline
def _partition(values: Array, low: int, high: int, limit: float) -> int:
    """Move the values below a limit to the front, with no branch. Return where they end."""
    for i in range(low, high):
        value = values[u(i)]
        values[u(i)], values[u(low)] = values[u(low)], value
        low += value < limit
    return low


@inline
def _median(values: Array, count: int) -> float:
    """Return the median of the first ``count`` values, which are reordered (quickselect)."""
    low, high, middle = 0, count, (count - 1) // 2
    while high - low > 1:
        pivot = values[u((low + high) // 2)]
        below = _partition(values, low, high, pivot)
        if middle < below:
            high = below
        else:  # those that equal the pivot come next
            low = (
                below
                if below > low
                else _partition(values, low, high, np.nextafter(pivot, math.inf))
            )
            if low > middle:
                break
    lower = upper = values[middle]
    if count % 2 == 0:
        upper = math.inf
        for i in range(middle + 1, count):
            upper = min(upper, values[u(i)])
    return float(0.5 * (lower + upper))


@inline
def consensus(forecasts: Array, last_outcome: float, work: Array) -> tuple[float, float]:
    """Return the forecasts' median and median deviation; NaN if all are missing."""
    count = 0
    for forecast in forecasts:
        if not math.isnan(forecast):
            work[count] = forecast
            count += 1
    if count == 0:
        return math.nan, math.nan
    if count % 2 == 0 and not math.isnan(last_outcome):  # it tells which of two has gone wild
        work[count] = last_outcome
        count += 1
    median = _median(work, count)
    for i in range(count):
        work[i] = abs(work[i] - median)
    return median, _median(work, count)


@inline
def believe(record: Array, offsets: Array, spread: float, mse: float, awake: Array) -> None:
    """Set ``awake`` to 1 for each believable offset from the median, and else to 0."""
    nearest = math.inf
    for offset in offsets:
        nearest = abs(offset) if abs(offset) < nearest else nearest
    for i in range(offsets.size):
        # A short record leans on how far the others stray, and on the blend's own error.
        usual = (record[STRAYED, i] + 100.0 * spread**2 + 3.0 * mse) / (record[ROWS, i] + 1.0)
        limit = WILD * math.sqrt(usual + 0.25 * spread**2)
        awake[i] = abs(offsets[i]) <= max(limit, record[TRUST, i], nearest)


@inline
def review(record: Array, offsets: Array, blend: float, outcome: float, awake: Array) -> float:
    """Once the outcome is known, readmit each wild forecast that was nearer to it than the blend.

    Return how far the outcome lies outside the range of the forecasts.
    """
    lowest, highest = math.inf, -math.inf
    for i in range(offsets.size):
        record[TRUST, i] *= 0.999
        if not awake[i] and abs(offsets[i] - outcome) < abs(blend - outcome):
            awake[i], record[TRUST, i] = 1.0, 2.0 * abs(offsets[i])
        if awake[i]:
            record[STRAYED, i] += offsets[i] ** 2
            record[ROWS, i] += 1.0
            lowest, highest = min(lowest, offsets[i]), max(highest, offsets[i])
    return outcome - min(max(outcome, lowest), highest)
