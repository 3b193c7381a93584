"""Labels that are numbers: the range that they keep to, and what is learned of one far outside it.

A wild label is learned as if it lay at the edge of the range. See `ftrl.learners.adaptive.wild`.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import wild, working
from ftrl.learners.base import NO_FLOOR
from ftrl.maths import scores

TOLERATED = 1e-5  # the share of rows that may be wild for ever; with more, a rare group is lost
FIRST_GAP = 10.0  # widths of the range; it is generous, as a few labels say little about their tail
TAIL = 3.0  # standard deviations


@inline
def _take_in(shared: Array, y: float, rows: float) -> None:
    shared[at.LABEL_LOW] = min(shared[at.LABEL_LOW], y) if rows > 1 else y
    shared[at.LABEL_HIGH] = max(shared[at.LABEL_HIGH], y) if rows > 1 else y
    deviation = y - shared[at.MEAN_LABEL]
    shared[at.LABEL_SQUARES] += deviation * deviation * (rows - 1.0) / rows


@inline
def is_nines(y: float) -> bool:
    """Whether a label is written as codes for "missing" are. If it is wild, it then stays so.

    >>> [is_nines(y) for y in (-999.0, 99999.0, 9.0, 1000.0)]
    [True, True, False, False]
    """
    size = abs(y) + 1.0
    return size >= 100.0 and size == 10.0 ** math.floor(math.log10(size) + 0.5)


@inline
def tamed(shared: Array, y: float, new: bool) -> float:
    """Return the label to learn for ``y``. A ``new`` row, already counted, moves the range."""
    rows, low, high = shared[at.ROWS], shared[at.LABEL_LOW], shared[at.LABEL_HIGH]
    if not new:
        return max(low, min(high, y))
    if y < 0:
        shared[at.FLOOR] = NO_FLOOR
    shared[at.WILD_LATELY] = max(0.0, shared[at.WILD_LATELY] - TOLERATED)
    if rows <= wild.FIRST:
        shared[at.FIRST_LABELS + int(rows) - 1] = y
    elif (y < low or y > high) and wild.is_wild(
        y, low, high, math.sqrt(shared[at.LABEL_SQUARES] / rows)
    ):
        if is_nines(y):
            return max(low, min(high, y))
        if shared[at.WILD_LATELY] < wild.FEW:
            shared[at.WILD_LATELY] += 1
            shared[at.TAMED] += 1
            return max(low, min(high, y))
        shared[at.OWED], shared[at.TAMED], shared[at.WILD_LATELY] = shared[at.TAMED], 0.0, 0.0
    _take_in(shared, y, rows)
    return y


@inline
def repayment(shared: Array, y: float) -> float:
    """Return a factor on the row's weight. If the labels that were tamed have proved to be a
    tail, as many later labels of that tail count twice, so that the mean is kept."""
    if shared[at.OWED] < 1:
        return 1.0
    deviation = y - shared[at.MEAN_LABEL]
    if deviation * deviation * shared[at.ROWS] <= TAIL * TAIL * shared[at.LABEL_SQUARES]:
        return 1.0
    shared[at.OWED] -= 1
    return 2.0


@formula
def review_first_labels(
    shared: Array, loss: scores.ScoreLoss, offset: float, intercept: bool
) -> bool:
    """Return whether one of the first labels was wild. If so, follow the others afresh."""
    first = shared[at.FIRST_LABELS : at.FIRST_LABELS + wild.FIRST]
    low, high = wild.tame_range(first, FIRST_GAP)
    if low == first[0] and high == first[-1]:
        return False
    for figure in range(at.ORIGIN, at.LABEL_SQUARES + 1):
        shared[figure] = 0.0
    for row in range(wild.FIRST):
        y = max(low, min(high, first[(7 * row + 8) % wild.FIRST]))  # the median, then a mixture
        shared[at.ROWS] = row + 1.0
        _take_in(shared, y, row + 1.0)
        _, shared[at.GAIN] = working.follow_label(
            shared, loss, offset + shared[at.ORIGIN], offset, y, intercept
        )
    if loss[0] == scores.POISSON:  # its scores have no unit
        shared[at.UNIT] = 1.0
    return True
