"""What a sample of a column shows about the order of its rows. NaN stands for a missing value."""

import math

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.adaptive import wild

FEWEST_ROWS = 100
_BLOCKS, _FEWEST_IN_A_BLOCK, _FEWEST_IN_A_CLASS = 64, 10, 10
_MOST_CLASSES, _BINS = 32, 8
_SIGNIFICANT = 8.0  # standard deviations
_WILD_GAP = 10.0  # widths of the range below it


def present(values: Array) -> Array:
    return values[~np.isnan(values)]


def classes_of(values: Array) -> Ints:
    """Number the distinct values. If they are many, number their bins of equal size instead."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= _MOST_CLASSES:
        return codes
    bins: Ints = (np.cumsum(counts) - counts // 2 - 1) * _BINS // len(values)
    return bins[codes]


def clustering(values: Array) -> float:
    """Return how much the mix of values differs from one block of rows to another.

    This is chi-squared for each row, beyond chance: 0 for shuffled rows, and 1 for two classes
    that are sorted.

    >>> [round(clustering(y), 1) for y in (np.arange(6400.0) % 2, np.arange(6400.0) // 3200)]
    [0.0, 1.0]
    """
    if (rows := len(values := present(values))) < FEWEST_ROWS:
        return 0.0
    codes, blocks = classes_of(values), min(_BLOCKS, rows // _FEWEST_IN_A_BLOCK)
    width = int(codes.max()) + 1
    cells = np.arange(rows) * blocks // rows * width + codes
    counts = np.bincount(cells, minlength=blocks * width).reshape(blocks, width)
    counts = counts[:, counts.sum(axis=0) >= _FEWEST_IN_A_CLASS]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    freedom = (blocks - 1) * max(counts.shape[1] - 1, 0)
    excess = float(((counts - expected) ** 2 / (expected + 1e-12)).sum()) - freedom
    return excess / rows if freedom and excess > _SIGNIFICANT * math.sqrt(2 * freedom) else 0.0


def _runs(values: Array) -> tuple[Array, Ints]:
    """Return the value and the length of each run of equal values."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])[: len(values)]
    return values[starts], np.diff(starts, append=len(values))


def has_block(values: Array) -> bool:
    """Is there a run of one value that chance cannot explain? At the end, a short one counts."""
    values = present(values)
    distinct, counts = np.unique(values, return_counts=True)
    firsts, lengths = _runs(values)
    surprise = -lengths * np.log(counts[distinct.searchsorted(firsts)] / max(len(values), 1))
    long = lengths >= 200
    long[-1:] = lengths[-1:] >= 50
    return bool((long & (surprise > 35)).any())


def starts_wild(values: Array) -> bool:
    """Do more wild values come first than the learner can tell from the usual ones?"""
    if len(values := present(values)) < FEWEST_ROWS:
        return False
    first = values[: wild.FIRST]
    is_wild = (first > _highest_usual(values)) | (-first > _highest_usual(-values))
    return int(is_wild.sum()) > wild.MOST_AT_FIRST


def _highest_usual(values: Array) -> float:
    """Return the value below the first wide gap in the top twentieth, or else the highest."""
    values, share = np.sort(values), len(values) // 20
    tail = values[-share - 1 :]
    widths = tail[:-1] - values[share]
    is_gap = (np.diff(tail) > _WILD_GAP * widths) & (widths > 0)
    return float(tail[np.r_[is_gap, True].argmax()])


def is_sorted(values: Array) -> bool:
    """Do the values only rise, or only fall, apart from a few?"""
    steps = np.diff(present(values))
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(rises + falls and min(rises, falls) <= 0.002 * max(rises, falls))


def is_grouped(values: Array) -> bool:
    """Does each value come in one run of several rows?"""
    firsts, _ = _runs(values := present(values))
    return 2 <= len(firsts) <= min(len(values) / 5, 1.02 * len(np.unique(firsts)))


def trend(values: Array) -> float:
    """Return how nearly the values are in rising order (1), or in falling order (-1)."""
    _, codes, counts = np.unique(present(values), return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return 0.0
    ranks, places = (np.cumsum(counts) - counts / 2)[codes], np.arange(len(codes))
    places = places - places.mean()
    return float(ranks @ places / (np.sort(ranks) @ places))


def ends_late(values: Array) -> bool:
    """Are the last values among the highest? They are not if older rows were added at the end."""
    values = present(values)
    return bool(np.median(values[-40:]) >= np.quantile(values, 0.8))


def counts_up(values: Array) -> bool:
    """Is this a row's number, or any other scale that rises at every row by whole or even steps?"""
    steps = np.diff(values)
    if not len(steps) or (steps > 0).mean() < 0.99:
        return False
    return bool(not (steps % 1).any() or np.isclose(steps, np.median(steps), 1e-3).mean() > 0.6)


def cycles(values: Array) -> bool:
    """Do the values come round again and again in one order, as hours and weekdays do?"""
    distinct, codes = np.unique(_runs(present(values))[0], return_inverse=True)
    if not 5 <= len(distinct) <= min(len(codes) / 4, 1500):
        return False
    pairs, counts = np.unique(codes[:-1] * len(distinct) + codes[1:], return_counts=True)
    usual = np.zeros(len(distinct), np.int64)  # how often each value's usual successor follows it
    np.maximum.at(usual, pairs // len(distinct), counts)
    # One common value follows every other by chance alone.
    return bool(usual.sum() > 0.6 * len(codes) and np.bincount(codes).max() < 0.3 * len(codes))
