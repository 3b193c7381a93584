"""Where most of each column's numbers lay in training."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.abilities import USUAL_DEVIATIONS, USUAL_TAIL
from ftrl.learners.adaptive import amounts, binning
from ftrl.learners.adaptive.scaling import Scaler


def usual_ranges(scaler: Scaler) -> Array:
    """Bins know a number's quantiles. Moments say less, but every amount has them."""
    figures, (views, cuts, bins) = scaler.by_group.T, scaler.bins.tables
    count, mean, squares, least, most, mode = figures[: amounts.MODE + 1]
    reach = USUAL_DEVIATIONS * np.sqrt(squares / np.maximum(count, 1))
    ends = np.maximum(mean - reach, least), np.minimum(mean + reach, most)
    lows, highs = np.where((mode == amounts.AMOUNT) & (count > 0), ends, np.nan)

    binned = np.flatnonzero(views[:, binning.VALUES])
    own, totals = views[binned].T, np.r_[0.0, bins[:, binning.COUNT].cumsum()]
    first, end = (
        own[binning.START].astype(int),
        (own[binning.START] + own[binning.USED]).astype(int),
    )
    tails = USUAL_TAIL * (totals[end] - totals[first])
    lowest = totals.searchsorted(totals[first] + tails, "right") - 1
    past = totals.searchsorted(totals[end] - tails)
    lows[binned] = np.maximum(cuts[lowest], own[binning.LEAST])
    highs[binned] = np.where(past < end, cuts[np.minimum(past, end - 1)], own[binning.MOST])
    return np.column_stack([lows, highs])
