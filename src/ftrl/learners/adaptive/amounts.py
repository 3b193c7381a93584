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
from ftrl._native.intrinsics import lowest_bit
from ftrl._native.simd import Lanes, bits, some, spread, where
from ftrl.learners.adaptive import wild
from ftrl.learners.adaptive.moves import Clock, queue
from ftrl.learners.tiles import Tile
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
# A group's MODE. It is PLAIN until a value other than 1 is learned, and then SPARSE.
PLAIN, AMOUNT, SPARSE, WORDS = range(4)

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
Figures = tuple[Moments, Lanes, Lanes]  # with FALL and RISE
How = tuple[bool, bool, bool]  # whether to centre, to learn, and to tame wild values


@inline
def with_value(moments: Moments, x: Lanes, used: Lanes, may_widen: bool) -> Moments:
    """Return the moments with one more value, in the lanes that are ``used``."""
    count, mean, squares, low, high = moments
    if may_widen:
        low = where(used, where(count == 0.0, x, min(low, x)), low)
        high = where(used, where(count == 0.0, x, max(high, x)), high)
    deviation, count = used * (x - mean), count + used
    mean = mean + deviation / max(count, 1.0)
    return count, mean, squares + deviation * (x - mean), low, high


@inline
def _read_figures(table: Array, place: Any) -> Figures:
    count, mean = read(table, COUNT, place), read(table, MEAN, place)
    low, high = read(table, LOW, place), read(table, HIGH, place)
    moments = count, mean, read(table, SQUARES, place), low, high
    return moments, read(table, FALL, place), read(table, RISE, place)


@inline
def _write_figures(table: Array, place: Any, figures: Figures) -> None:
    (count, mean, squares, low, high), fall, rise = figures
    write(table, COUNT, place, count), write(table, MEAN, place, mean)
    write(table, LOW, place, low), write(table, HIGH, place, high)
    write(table, FALL, place, fall), write(table, RISE, place, rise)
    write(table, SQUARES, place, squares)


@inline
def _with_amount(figures: Figures, x: Lanes, used: Lanes, may_widen: bool) -> Figures:
    moments, fall, rise = with_value(figures[0], x, used, may_widen), figures[1], figures[2]
    return moments, max(fall, used * (moments[HIGH] - x)), max(rise, used * (x - moments[LOW]))


@inline
def _take_in(table: Array, group: int, x: float) -> None:
    figures = _with_amount(_read_figures(table, (group, 1)), spread(x), spread(1.0), True)
    _write_figures(table, (group, 1), figures)


@inline
def _held(figures: Figures, x: Lanes) -> Lanes:
    (_, _, _, low, high), fall, rise = figures
    width = high - low
    reach = where(min(fall, rise) > LEAST_SWING * width, REACH * width, 0.0)
    return max(low - reach, min(high + reach, x))


@inline
def _standard(moments: Moments, trend: tuple[Lanes, Lanes], held: Lanes, centred: bool) -> Lanes:
    (count, mean, squares, _, _), (start, slope) = moments, trend
    apart, size = (held - mean, squares) if centred else (held, squares + count * mean * mean)
    standard = where(squares < TINY, 0.0, apart * math.sqrt(count / size))
    return clip(where(slope, (held - start) * slope, standard), FURTHEST)


@inline
def _counts(own: Array, x: float, learning: bool) -> bool:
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
            _take_in(table, group, x)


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
def _take_unusual(
    table: Array, group: int, x: float, at: tuple[float, float], aids: tuple[Array, Array]
) -> None:
    """Add a value that is outside its column's range, or one of its first.

    ``at`` is its row and slot. ``aids`` are scratch space for sorting, and the queue of moves.
    """
    count, table[SLOT, group] = int(table[COUNT, group]), at[1]
    _take_in(table, group, x)
    if count >= wild.FIRST:
        _follow_trend(table[:, group], at[0], aids[1])
        return
    table[FIRST_VALUES + count, group] = x
    if count == wild.FIRST - 1:
        _review_first_values(table, group, aids[0])


@inline
def _standardise_usual(
    table: Array, place: Any, column: Tile, values: Array, how: How
) -> tuple[int, int]:
    """Do `standardise` until a row has values that are outside their ranges, or among the first.

    Return how many rows are done, and a bit for each such value. Those are not taken in.
    """
    (first, width, rows), (centred, learning, tames) = column, how
    figures, are_amounts = _read_figures(table, place), read(table, MODE, place) == float(AMOUNT)
    trend = read(table, TREND_START, place), read(table, TREND_SLOPE, place)
    done = unusual = 0
    while done < rows and not unusual:
        here, done = (first + done * width, place[1]), done + 1
        x, (count, _, _, low, high) = read(values[None], 0, here), figures[0]
        used = where(are_amounts, x != 0.0, 0.0)  # 0 is a missing value
        odd = where(count < float(wild.FIRST), used, where(max(low, min(high, x)) != x, used, 0.0))
        any_odd = some(odd)
        standard = _standard(figures[0], trend, _held(figures, x) if any_odd else x, centred)
        write(values[None], 0, here, where(used, standard, x))
        if any_odd and tames:
            unusual, used = bits(odd) & (1 << place[1]) - 1, used - odd
        if learning:
            figures = _with_amount(figures, x, used, any_odd)
    if learning:
        _write_figures(table, place, figures)
    return done, unusual


@inline
def standardise(
    moments: tuple[Array, Array], place: Any, column: Tile, rows: Any, how: How, clock: Clock
) -> None:
    """Put the amounts among up to eight neighbouring columns of a tile in standard units.

    ``rows`` are a batch's raw slots and values, and copies to change.
    ``moments`` are the groups' figures, and scratch space.
    """
    (table, room), (first, width, count), (slots, raw, _, values) = moments, column, rows
    (centred, learning, _), (row, moves), done = how, clock, 0
    while done < count:
        left = first + done * width, width, count - done
        more, unusual = _standardise_usual(table, place, left, values, how)
        done += more
        while unusual:
            lane, unusual = lowest_bit(unusual), unusual & unusual - 1
            group, j = place[0] + lane, first + (done - 1) * width + lane
            if not _counts(table[:, group], raw[j], learning):
                values[j] = 0.0
            elif learning:
                at = row + done, float(slots[j] * centred)
                _take_unusual(table, group, raw[j], at, (room, moves))


def frames(by_group: Array) -> tuple[Array, Array]:
    """Return centres and slopes by group: a value in range becomes ``(x - centre) * slope``."""
    count, mean, squares = by_group.T[:LOW]
    slopes = np.sqrt(np.divide(count, squares, out=np.zeros(len(count)), where=squares >= TINY))
    start, slope = by_group[:, TREND_START], by_group[:, TREND_SLOPE]
    return np.where(slope, start, mean), np.where(slope, slope, slopes)
