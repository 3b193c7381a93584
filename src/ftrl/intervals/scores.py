"""The distribution of scores, where a score is a row's error divided by its predicted spread.

A quantile of the scores so far minimises their pinball loss, so reading one off the histogram is
following the leader, for every level at once. Quantiles of one histogram cannot cross.
All are widened by one factor, which is learned by descent on the pinball loss of one interval. That
holds its share of misses near the aim even while the scores drift.
"""

import math

import numpy as np

from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import bits_to_float, float_to_bits
from ftrl.intervals.levels import TRACKED
from ftrl.maths.formulas import clip

# A bin is a sign, and the exponent and first five bits of 1 + _FINENESS * |score|.
_SIDE, _FINENESS, _ONE, _DROPPED = 512, 8.0, 1023 << 52, 47
BINS = 2 * _SIDE
_PRIOR_ROWS = 2.0

SCORES = np.dtype(
    [
        ("rows", "f8"),
        ("summed_at", "f8"),  # the rows when ``shares`` was last renewed
        ("widening", "f8"),  # the logarithm of a factor on every quantile
        ("ends", "f8", 2),  # the quantiles that bound the tracked interval, before that factor
        ("counts", "f8", BINS),
        ("shares", "f8", BINS),  # of the scores up to each bin's upper edge
    ]
)


@inline
def _edge(place: int) -> float:
    """Return the lower edge of a bin."""
    size: float = (bits_to_float(_ONE + (abs(place - _SIDE) << _DROPPED)) - 1.0) / _FINENESS
    return size if place >= _SIDE else -size


@loop
def _unwidened(scores: np.void, level: float) -> float:
    """Return the score below which this share lies, rounded away from the median."""
    low, high = 0, BINS - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if scores["shares"][middle] < level else (low, middle)
    return _edge(low + (level > 0.5))


@loop
def renew(scores: np.void) -> None:
    """Sum the counts, and let them fade so that a row counts as the cube of its number."""
    counts, shares, total = scores["counts"], scores["shares"], 0.0
    kept = scores["summed_at"] / max(scores["rows"], 1.0) if scores["summed_at"] > 100 else 1.0
    for place in range(BINS):
        total += counts[place]
        counts[place] *= kept**3
        # A few rows' worth of Student's t with two degrees of freedom keep early bounds wide.
        edge = _edge(place + 1)
        shares[place] = total + _PRIOR_ROWS * 0.5 * (1.0 + edge / np.sqrt(2.0 + edge * edge))
    for place in range(BINS):
        shares[place] /= total + _PRIOR_ROWS
    scores["summed_at"] = scores["rows"]
    scores["ends"][0] = _unwidened(scores, 0.5 - TRACKED / 2)
    scores["ends"][1] = _unwidened(scores, 0.5 + TRACKED / 2)


@inline
def add_score(scores: np.void, score: float, missed: bool, rate: float) -> None:
    """Count a score, and take a step of descent. ``missed`` is said of the tracked interval."""
    size = min(float_to_bits(1.0 + _FINENESS * abs(score)) - _ONE >> _DROPPED, _SIDE - 1)
    scores["counts"][_SIDE + size if score >= 0 else _SIDE - 1 - size] += 1.0
    scores["rows"] += 1
    scores["widening"] = clip(scores["widening"] + rate * (missed - (1.0 - TRACKED)), 1.0)
    if scores["rows"] >= 1.02 * scores["summed_at"] + 4:
        renew(scores)


@inline
def quantile(scores: np.void, level: float) -> float:
    return math.exp(scores["widening"]) * _unwidened(scores, level)


@inline
def tracked(scores: np.void) -> tuple[float, float]:
    """Return the quantiles that bound the tracked interval."""
    factor = math.exp(scores["widening"])
    return factor * scores["ends"][0], factor * scores["ends"][1]
