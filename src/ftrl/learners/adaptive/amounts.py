"""A table's numbers in standard units, by the running moments of the rows learned so far.

An amount may go a little way outside the range that was learned from, if it has swung both ways.
Any other is held inside, so a column that counts upwards cannot run away.

By its running moments, such a column would always be at the same standard value, and its slope
could not be learned. So it becomes a *trend*: it is measured from where it began, in a unit that
grows in steps, and at each step its evidence is converted to the new unit.

A wild value (see `ftrl.learners.adaptive.wild`) is learned as a missing one, and leaves the moments
alone. One that recurs, such as -999, is a code, and counts as missing in predictions too.
"""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl._native.gathering import read, write
from ftrl._native.simd import Lanes, spread, where
from ftrl.learners.adaptive import wild
from ftrl.learners.adaptive.moves import queue
from ftrl.maths.formulas import clip

# The figures of a group. Kernels take them with the group as the last axis.
WIDTH = 18 + wild.FIRST
COUNT, MEAN, SQUARES, LOW, HIGH, MODE = range(6)  # SQUARES sums squared deviations
FALL, RISE = 6, 7  # the furthest that it has been below its HIGH, and above its LOW
# Its wild values less the share that is tolerated, and its COUNT when that was reckoned.
WILD_LATELY, RECKONED = 8, 9
LAST_WILD, CODE = 10, 12  # each is for wild values below the range, and the next for those above
RECORDS = 14  # how often its range has grown
TREND_START, TREND_SLOPE = 15, 16  # a trend's value is (x - START) * SLOPE
SLOT = 17  # of its weight; 0 in a model with no intercept, where nothing is centred
FIRST_VALUES = 18

FURTHEST = 8.0  # standard deviations
TINY = 1e-280  # an amount whose SQUARES are smaller has not varied
REACH, LEAST_SWING = 0.5, 0.05  # shares of the range that was learned from
TOLERATED = 0.01  # the share of the values that may be wild for ever, codes aside
FIRST_GAP = 4.0  # widths of the range, beyond which one of the first values is wild
TREND_RECORDS = 64  # the range of a trend has grown so often, all in one direction
TREND_END = math.sqrt(3.0)  # the standard value at the end of an even spread
UNIT_STEP = 1.1
MOST_RESCALINGS = 8_000  # more such steps than there are between the least and the largest number

Moments = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]  # COUNT to HIGH


@inline
def with_value(moments: Moments, x: Lanes, used: Lanes) -> Moments:
    """Return the moments with one more value, in the lanes that are ``used``."""
    count, mean, squares, low, high = moments
    first, deviation, count = used * (count == 0.0), used * (x - mean), count + used
    mean = mean + deviation / max(count, 1.0)
    low, high = where(first + used * (x < low), x, low), where(first + used * (x > high), x, high)
    return count, mean, squares + deviation * (x - mean), low, high


@inline
def _moments(table: Array, place: Any) -> Moments:
    count, mean = read(table, COUNT, place), read(table, MEAN, place)
    low, high = read(table, LOW, place), read(table, HIGH, place)
    return count, mean, read(table, SQUARES, place), low, high


@inline
def standardise(table: Array, place: Any, x: Lanes, centred: bool) -> tuple[Lanes, Lanes]:
    """Return neighbouring amounts in standard units, and whether each `is_unusual`."""
    count, mean, squares, low, high = _moments(table, place)
    swing, width = min(read(table, FALL, place), read(table, RISE, place)), high - low
    reach = REACH * width * (swing > LEAST_SWING * width)
    held, slope = max(low - reach, min(high + reach, x)), read(table, TREND_SLOPE, place)
    apart, size = (held - mean, squares) if centred else (held, squares + count * mean * mean)
    standard = where(squares < TINY, 0.0, clip(apart * math.sqrt(count / size), FURTHEST))
    standard = where(
        slope, clip((held - read(table, TREND_START, place)) * slope, FURTHEST), standard
    )
    return standard, min((x < low) + (x > high) + (count < float(wild.FIRST)), 1.0)


@inline
def is_unusual(own: Array, x: float) -> bool:
    """Whether a value is outside its amount's range, or one of its first. 0 is a missing one."""
    return bool(x != 0 and (x < own[LOW] or x > own[HIGH] or own[COUNT] < wild.FIRST))


@inline
def take_in(table: Array, place: Any, x: Lanes, used: Lanes) -> None:
    """Add a value to the moments of each of some neighbouring amounts."""
    moments = with_value(_moments(table, place), x, used)
    for figure in range(len(moments)):
        write(table, figure, place, moments[figure])
    write(table, FALL, place, max(read(table, FALL, place), used * (moments[HIGH] - x)))
    write(table, RISE, place, max(read(table, RISE, place), used * (x - moments[LOW])))


@inline
def counts(own: Array, x: float, learning: bool) -> bool:
    """Return whether an unusual value counts, or is to be taken as missing."""
    count, side = own[COUNT], int(x > own[HIGH])
    deviation = math.sqrt(own[SQUARES] / count)
    if count < wild.FIRST or not wild.is_wild(x, own[LOW], own[HIGH], deviation):
        return True
    if learning and x == own[LAST_WILD + side]:
        own[CODE + side] = x
    if x == own[CODE + side] or not learning:
        return bool(x != own[CODE + side])
    lately = max(own[WILD_LATELY] - TOLERATED * (count - own[RECKONED]), 0.0)
    own[LAST_WILD + side], own[RECKONED] = x, count
    own[WILD_LATELY] = lately + 1.0 if lately < wild.FEW else 0.0
    return bool(lately >= wild.FEW)


@inline
def _review_first_values(table: Array, group: int, first: Array) -> None:
    """Take an amount's moments again, if one of its first values was wild."""
    for i in range(wild.FIRST):
        first[i] = table[FIRST_VALUES + i, group]
    low, high = wild.tame_range(first, FIRST_GAP)
    if low > first[0] or high < first[-1]:
        for figure in COUNT, MEAN, SQUARES, FALL, RISE:
            table[figure, group] = 0.0
        for i in range(wild.FIRST):
            x = max(low, min(high, table[FIRST_VALUES + i, group]))
            take_in(table, (group, 1), spread(x), spread(1.0))


@inline
def _follow_trend(own: Array, row: float, moves: Array) -> None:
    """After the range has grown: begin a trend, or give one a larger unit."""
    slot, own[RECORDS] = own[SLOT], own[RECORDS] + 1
    width, slope = own[HIGH] - own[LOW], abs(own[TREND_SLOPE])
    if slope == 0:
        is_one_way = min(own[FALL], own[RISE]) <= LEAST_SWING * width
        if is_one_way and own[RECORDS] >= TREND_RECORDS and slot != 0:
            own[TREND_START] = own[LOW] if own[RISE] > own[FALL] else own[HIGH]
            own[TREND_SLOPE] = TREND_END / max(width, TINY)
    elif slope * width > UNIT_STEP * TREND_END:
        factor = TREND_END / (slope * width)
        own[TREND_SLOPE] *= factor
        queue(moves, (row, slot, slot, 0.0, factor, factor * factor))


@formula
def take_unusual(
    table: Array, group: int, x: float, at: tuple[float, float], aids: tuple[Array, Array]
) -> None:
    """Add a value that is outside its column's range, or one of its first.

    ``at`` is its row and slot. ``aids`` are scratch space for sorting, and the queue of moves.
    """
    count, table[SLOT, group] = int(table[COUNT, group]), at[1]
    take_in(table, (group, 1), spread(x), spread(1.0))
    if count >= wild.FIRST:
        _follow_trend(table[:, group], at[0], aids[1])
        return
    table[FIRST_VALUES + count, group] = x
    if count == wild.FIRST - 1:
        _review_first_values(table, group, aids[0])


def frames(by_group: Array) -> tuple[Array, Array]:
    """Return centres and slopes by group: a value in range becomes ``(x - centre) * slope``."""
    count, mean, squares = by_group.T[:LOW]
    slopes = np.sqrt(np.divide(count, squares, out=np.zeros(len(count)), where=squares >= TINY))
    start, slope = by_group[:, TREND_START], by_group[:, TREND_SLOPE]
    return np.where(slope, start, mean), np.where(slope, slope, slopes)
