"""What the calendar and the other columns do to a series, apart from its level.

A row's effect is a sum of terms, such as those of its hour and of its weather. Each term has a
weight in four lanes: added to the level or multiplying it, and slow or quick to change. They are
learned by a Kalman filter that keeps only its diagonal.
"""

import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import TINY
from ftrl.forecasting import layout as at
from ftrl.forecasting.index import joined, number_of
from ftrl.forecasting.layout import LANES, Memory, Record
from ftrl.maths.formulas import clip

SEASONS, DATES, COLUMNS = range(3)  # the parts of an effect
_WIDEST = 6.0  # standard deviations of a number, and the logarithm of a multiplier
_EVERYWHERE = -2.0  # a context that every row has
# The variance that a weight gains with each use, as a share of its first.
_SLOW_DRIFT, _QUICK_DRIFT = 3e-5, 3e-3


class Terms(NamedTuple):
    """Scratch space for the terms of one row."""

    numbers: Ints  # each term's key at first, and then its number
    values: Array
    priors: Array  # the variance of each weight before any row, where that of the labels is 1
    parts: Array  # (3, LANES): the sums of each part's terms
    effect: Array  # (LANES,): the amount that is added, or the multiplier


def room_for_terms(columns: int) -> Terms:
    most = 11 + 8 * columns
    values, priors = np.zeros((2, most))
    return Terms(np.zeros(most, np.int64), values, priors, np.zeros((3, LANES)), np.zeros(LANES))


@inline
def _add(terms: Terms, count: int, key: int, context: float, value: float, prior: float) -> int:
    """Add the term of a key in a context, if the row has one. Return the new count."""
    if context == -1 or value == 0:
        return count
    terms.numbers[count] = joined(key, int(context))
    terms.values[count], terms.priors[count] = value, prior
    return count + 1


@inline
def _add_seasons(terms: Terms, row: Record) -> int:
    contexts, own = row.contexts, int(row.series)
    n = _add(terms, 0, 1, contexts[at.SHORT], 1.0, 0.3)
    n = _add(terms, n, own + 1, contexts[at.SHORT], 1.0, 0.3)
    n = _add(terms, n, 2, contexts[at.LONG], 1.0, 0.1)
    n = _add(terms, n, own + 2, contexts[at.LONG], 1.0, 0.02)
    if contexts[at.PART_OF_DAY] >= 0:
        n = _add(terms, n, 3 + int(contexts[at.WEEKEND]), contexts[at.SHORT], 1.0, 0.1)
        n = _add(terms, n, 100 + int(contexts[at.PART_OF_DAY]), contexts[at.MONTH], 1.0, 0.02)
    return n


@inline
def _add_dates(terms: Terms, n: int, row: Record) -> int:
    contexts, part = row.contexts, int(row.contexts[at.PART_OF_DAY])
    n = _add(terms, n, 5, contexts[at.DAY], 1.0, 0.003)
    for date in (at.DATE, at.NTH_WEEKDAY):
        # The hours of one day are one piece of evidence about its date, not many.
        n = _add(terms, n, 200 + date, contexts[date], 1.0, 0.04 if part < 0 else 0.002)
        if part >= 0:
            n = _add(terms, n, 300 + 8 * date + part, contexts[date], 1.0, 0.005)
    return n


@inline
def _add_category(terms: Terms, n: int, row: Record, key: int) -> int:
    n = _add(terms, n, key, _EVERYWHERE, 1.0, 0.2)
    n = _add(terms, n, key, row.contexts[at.SHORT], 1.0, 0.1)
    return _add(terms, n, key + 1, row.series, 1.0, 0.02)


@inline
def _add_number(terms: Terms, n: int, row: Record, key: int, z: float) -> int:
    """Add lines in the standard value ``z``, and a curve that bends at each whole one."""
    n = _add(terms, n, key, _EVERYWHERE, z, 0.2)
    n = _add(terms, n, key, row.contexts[at.PART_OF_DAY], z, 0.01)
    n = _add(terms, n, key + 1, row.series, z, 0.02)
    knot = np.floor(z)
    n = _add(terms, n, key + 2, knot + _WIDEST, 1.0 - (z - knot), 0.2)
    return _add(terms, n, key + 2, knot + _WIDEST + 1, z - knot, 0.2)


@loop
def follow_numbers(moments: Array, cells: Array, numeric: Flags) -> None:
    """Add a row to a series' count, mean and variance of each column of numbers."""
    for column in range(len(cells)):
        if numeric[column] and not math.isnan(cells[column]):
            count, mean, variance = moments[column, 0], moments[column, 1], moments[column, 2]
            step, rate = cells[column] - mean, 1.0 / min(count + 1, 10_000.0)
            if variance > 0 and count >= 10:
                step = clip(step, 2 * _WIDEST * math.sqrt(variance))
            moments[column, 0], moments[column, 1] = count + 1, mean + rate * step
            moments[column, 2] = (1 - rate) * (variance + rate * step * step)


@loop
def gather(
    memory: Memory, terms: Terms, row: Record, columns: tuple[Array, Flags], number: int, add: bool
) -> int:
    """Find the terms of a row of series ``number``, and sum them. Return how many there are."""
    (cells, numeric), moments = columns, memory.moments[number]
    seasons = _add_seasons(terms, row)
    count = dates = _add_dates(terms, seasons, row)
    for column in range(len(cells)):
        cell, key = cells[column], 1000 + 4 * column
        if math.isnan(cell):
            continue
        if not numeric[column] or (abs(cell) < 32 and cell == int(cell)):  # such as a flag
            count = _add_category(terms, count, row, joined(key + 3, int(cell)))
        if numeric[column] and moments[column, 2] > 0:
            z = (cell - moments[column, 1]) / math.sqrt(moments[column, 2])
            count = _add_number(terms, count, row, key, clip(z, _WIDEST))

    parts = terms.parts
    for lane in range(LANES):
        parts[SEASONS, lane] = parts[DATES, lane] = parts[COLUMNS, lane] = 0.0
    for i in range(count):
        terms.numbers[i] = number_of(memory.effect_index, terms.numbers[i], add)
    for i in range(count):
        found, part = terms.numbers[i], (i >= seasons) + (i >= dates)
        if found >= 0:
            for lane in range(LANES):
                parts[part, lane] += terms.values[i] * memory.effects[found, 0, lane]
    swing = memory.series[number].swing  # the unit in which series of any size share a sum
    for lane in range(LANES):
        total = parts[SEASONS, lane] + parts[DATES, lane] + parts[COLUMNS, lane]
        terms.effect[lane] = math.exp(clip(total, _WIDEST)) if lane % 2 else total * swing
    return count


@inline
def moved(value: float, old: float, terms: Terms, lane: int) -> float:
    """Take the effect ``old`` out of a past value, and put the present row's effect in."""
    new: float = terms.effect[lane]
    return value * new / old if lane % 2 else value - old + new


@inline
def expected(series: Record, terms: Terms, lane: int, mean: int) -> float:
    """Return one of a series' running means, with the row's effect in place of its own."""
    return moved(series.means[mean], series.effects[lane, mean], terms, lane)


@inline
def _slope(series: Record) -> float:
    """Return a series' trend. Without it, the effects would take up a running mean's lag."""
    near, far = at.EIGHT_SEASONS, at.FORTY_SEASONS
    apart = series.ages[far] - series.ages[near]
    return float((series.means[near] - series.means[far]) / (apart + 0.3))  # doubtful at first


@inline
def _filter(
    effects: Array, terms: Terms, lane: int, error: float, variance: float, drift: float
) -> None:
    """Share an error among a lane's weights. ``variance`` is that of the label's noise."""
    for i, found in enumerate(terms.numbers):
        if found >= 0:
            if effects[found, 1, lane] == 0:
                effects[found, 1, lane] = terms.priors[i]
            variance += effects[found, 1, lane] * terms.values[i] ** 2
    precision = 1.0 / variance
    for i, found in enumerate(terms.numbers):
        if found >= 0:
            own, value = effects[found, 1, lane], terms.values[i]
            gain = own * value * precision
            effects[found, 0, lane] += gain * error
            effects[found, 1, lane] = own * (1.0 - gain * value) + drift * terms.priors[i]


@inline
def learn_effects(effects: Array, terms: Terms, count: int, series: Record, y: float) -> None:
    """Learn a label, given the ``count`` terms that `gather` found."""
    used = Terms(terms.numbers[:count], terms.values, terms.priors, terms.parts, terms.effect)
    rate, slope = 1.0 / series.masses[at.EIGHT_SEASONS], _slope(series)
    for lane in range(LANES):
        quick = lane >= at.QUICK_SUM
        mean = at.TWO_SEASONS if quick else at.FORTY_SEASONS
        level, behind = series.means[mean], slope * (series.ages[mean] + 1)
        level += max(behind, -0.5 * level) if lane % 2 else behind
        guess = moved(level, series.effects[lane, mean], terms, lane)
        unit, trust, swing = series.swing, 1.0, 1.0
        if lane % 2:  # as with counts, a small value says little about a ratio
            unit = guess + 0.02 * level if min(series.lowest, y) >= 0 else 0.0
            trust, swing = min(unit / (level + TINY), 2.0), series.swing / (series.size + TINY)
        if not unit > TINY:
            continue
        error = clip((y - guess) / unit, 1e3)
        size, noise = abs(error) * math.sqrt(trust), series.noise[lane]
        noise = series.noise[lane] = noise + rate * (min(size, 10 * noise + 1) - noise)
        trust *= min(1.0, 1.5 * (noise + TINY) / (size + TINY))  # Huber's weight
        error = min(error, 2.0) if lane % 2 else error
        clarity = min(max(swing / (noise + TINY), 1.0), 10.0) ** 2  # of the signal over the noise
        drift = (_QUICK_DRIFT if quick else _SLOW_DRIFT) / clarity
        _filter(effects, used, lane, error, 1.0 / (trust * clarity), drift)
