"""The distribution of scores, where a score is a row's error divided by its predicted spread.

A quantile of the scores so far minimises their pinball loss, so reading one off the histogram is
following the leader, for every level at once. Quantiles of one histogram cannot cross.
"""

import numpy as np

from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import bits_to_float, float_to_bits

# A bin is a sign, and the exponent and first five bits of 1 + _FINENESS * |score|.
_SIDE, _FINENESS, _ONE, _DROPPED = 512, 8.0, 1023 << 52, 47
BINS = 2 * _SIDE
_PRIOR_ROWS = 2.0

SCORES = np.dtype(
    [
        ("rows", "f8"),
        ("summed_at", "f8"),  # the rows when ``shares`` was last renewed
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
def renew(scores: np.void) -> None:
    """Sum the counts, and let them fade so that a row counts in proportion to its number."""
    counts, shares, total = scores["counts"], scores["shares"], 0.0
    kept = scores["summed_at"] / max(scores["rows"], 1.0) if scores["summed_at"] > 100 else 1.0
    for place in range(BINS):
        total += counts[place]
        counts[place] *= kept
        # A few rows' worth of Student's t with two degrees of freedom keep early bounds wide.
        edge = _edge(place + 1)
        shares[place] = total + _PRIOR_ROWS * 0.5 * (1.0 + edge / np.sqrt(2.0 + edge * edge))
    for place in range(BINS):
        shares[place] /= total + _PRIOR_ROWS
    scores["summed_at"] = scores["rows"]


@inline
def add_score(scores: np.void, score: float, weight: float) -> bool:
    """Count a score. Return whether the quantiles have changed."""
    size = min(float_to_bits(1.0 + _FINENESS * abs(score)) - _ONE >> _DROPPED, _SIDE - 1)
    scores["counts"][_SIDE + size if score >= 0 else _SIDE - 1 - size] += weight
    scores["rows"] += 1
    due: bool = scores["rows"] >= 1.02 * scores["summed_at"] + 4
    if due:
        renew(scores)
    return due


@loop
def quantile(scores: np.void, level: float) -> float:
    """Return the score below which this share lies, rounded away from the median."""
    low, high = 0, BINS - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if scores["shares"][middle] < level else (low, middle)
    return _edge(low + (level > 0.5))
