"""Telling a wild value from a long tail.

A value is wild if it lies beyond the range of the others by several times the width of that
range. The longer the tail that the others show, the further it must lie. Wild values are few by
definition: once many have come, they are data.
"""

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline

FIRST = 16  # values that are judged together, since the first of them may be the wild one
MOST_AT_FIRST = FIRST // 5  # wild values among those, that `tame_range` can find at one end
LEAST_GAP = 2.0  # widths of the range
FEW = 10.0  # wild values, beyond the share that is tolerated


@inline
def is_wild(x: float, low: float, high: float, deviation: float) -> bool:
    """Judge a value by the others' range and standard deviation. A constant makes nothing wild.

    >>> is_wild(30.0, -3.0, 3.0, 1.0), is_wild(30.0, 0.0, 6.0, 0.1), is_wild(30.0, 1.0, 1.0, 0.0)
    (True, False, False)
    """
    width = high - low
    if not (width > 0 and deviation > 0):
        return False
    gap = width * max(LEAST_GAP, width / (4.0 * deviation))
    return x > high + gap or x < low - gap


@formula
def tame_range(values: Array, gap: float) -> tuple[float, float]:
    """Return the range of some values, less a few that lie ``gap`` widths beyond the rest.

    It sorts them in place.

    >>> tame_range([1e6, *range(15)], 4.0), tame_range([1e6, *[0] * 15], 4.0)
    ((0, 14), (0, 1000000.0))
    """
    for end in range(1, len(values)):
        for i in range(end, 0, -1):
            if values[i] < values[i - 1]:
                values[i], values[i - 1] = values[i - 1], values[i]
    low = len(values) // 5
    high = len(values) - 1 - low
    while True:
        reach = gap * (values[high] - values[low])
        if low > 0 and (reach == 0 or values[low] - values[low - 1] <= reach):
            low -= 1
        elif high < len(values) - 1 and (reach == 0 or values[high + 1] - values[high] <= reach):
            high += 1
        else:
            return values[low], values[high]
