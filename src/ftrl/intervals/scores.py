"""The distribution of scores, where a score is a row's error divided by its predicted spread.

A quantile of the scores so far minimises their pinball loss, so reading one off the histogram is
following the leader, for every level at once. Quantiles of one histogram cannot cross.

Each half of it is stretched about the median by a factor, which is learned by descent on the
pinball loss of one quantile. That holds the share of misses near its aim while the scores drift.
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
_TAIL = (1.0 - TRACKED) / 2
_TIED = 0.02  # an end this near the median lies among equal labels, and no stretching can move it

SCORES = np.dtype(
    [
        ("rows", "f8"),
        ("summed_at", "f8"),  # the rows when ``shares`` was last renewed
        ("head_start", "f8"),  # added to the rows' numbers, so that they fade more slowly
        ("median", "f8"),
        ("ends", "f8", 2),  # of the tracked interval, before they are stretched
        ("stretches", "f8", 2),  # the logarithms of the factors below and above the median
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
def _unstretched(scores: np.void, level: float) -> float:
    """Return the score below which this share lies."""
    shares, low, high = scores["shares"], 0, BINS - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if shares[middle] < level else (low, middle)
    if low == _SIDE and level <= 0.5:  # so that a lower bound holds the errors that are exactly 0
        return 0.0
    before = shares[low - 1] if low else 0.0
    part = min((level - before) / (shares[low] - before + 1e-300), 1.0)
    return float(_edge(low) + part * (_edge(low + 1) - _edge(low)))


@loop
def renew(scores: np.void) -> None:
    """Recompute the cumulative shares, and fade old scores so that row n counts as n³."""
    counts, shares, total = scores["counts"], scores["shares"], 0.0
    before, now = scores["head_start"] + scores["summed_at"], scores["head_start"] + scores["rows"]
    kept = (before / now) ** 3 if before > 100 else 1.0
    for place in range(BINS):
        total += counts[place]
        counts[place] *= kept
        # A few rows' worth of Student's t with two degrees of freedom keep early bounds wide.
        edge = _edge(place + 1)
        shares[place] = total + _PRIOR_ROWS * 0.5 * (1.0 + edge / np.sqrt(2.0 + edge * edge))
    for place in range(BINS):
        shares[place] /= total + _PRIOR_ROWS
    scores["summed_at"], scores["median"] = scores["rows"], _unstretched(scores, 0.5)
    scores["ends"][0] = _unstretched(scores, _TAIL)
    scores["ends"][1] = _unstretched(scores, 1.0 - _TAIL)


@inline
def add_score(scores: np.void, score: float, ends: tuple[float, float], rate: float) -> None:
    """Count a score, and take a step of descent. ``ends`` is what `tracked` said for its row."""
    size = min(float_to_bits(1.0 + _FINENESS * abs(score)) - _ONE >> _DROPPED, _SIDE - 1)
    scores["counts"][_SIDE + size if score >= 0 else _SIDE - 1 - size] += 1.0
    scores["rows"] += 1
    for side in range(2):
        missed = score > ends[1] if side else score < ends[0]
        moved = clip(scores["stretches"][side] + rate * (missed - _TAIL), 1.0)
        is_tied = abs(scores["ends"][side] - scores["median"]) < _TIED
        scores["stretches"][side] = 0.0 if is_tied else moved
    if scores["rows"] >= 1.02 * scores["summed_at"] + 4:
        renew(scores)


@inline
def _stretched(scores: np.void, score: float) -> float:
    distance = score - scores["median"]
    return float(scores["median"] + distance * math.exp(scores["stretches"][int(distance > 0)]))


@inline
def quantile(scores: np.void, level: float) -> float:
    return _stretched(scores, _unstretched(scores, level))


@inline
def tracked(scores: np.void) -> tuple[float, float]:
    """Return the quantiles that bound the tracked interval."""
    return _stretched(scores, scores["ends"][0]), _stretched(scores, scores["ends"][1])
