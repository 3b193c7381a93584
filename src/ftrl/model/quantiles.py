"""The quantiles and intervals of a model of an amount."""

from collections.abc import Sequence

import numpy as np

from ftrl._native.arrays import Array, Flags
from ftrl.errors import FtrlError
from ftrl.intervals.levels import BOUNDS, column_names, ends_of
from ftrl.io.writer import Column
from ftrl.learners.abilities import GivesIntervals
from ftrl.learners.base import Batch
from ftrl.model.core import Core


def require_amount(core: Core) -> None:
    if core.started and core.labels.loss.classifies:
        raise FtrlError(
            "an interval is for a model of an amount, and this one predicts classes. "
            "Leave out --interval"
        )


def quantiles_of(
    core: Core, rows: Batch, scores: Array, levels: Sequence[float], skipped: Flags
) -> Array:
    """Return (rows, levels) quantiles; NaN for the rows that were skipped."""
    if core.calibration and levels:
        quantiles = core.calibration.quantiles(rows, scores, levels)
    else:
        quantiles = scores[:, :1].repeat(len(levels), axis=1)
    quantiles[skipped] = np.nan
    return quantiles


def bounds_of(core: Core, rows: Batch, scores: Array, level: float, skipped: Flags) -> Array:
    """Return the (rows, 2) ends of an interval; NaN for the rows that were skipped."""
    ends = ends_of(level)
    require_amount(core)
    if isinstance(core.state, GivesIntervals):
        half = np.where(skipped, np.nan, core.state.half_widths(rows, level))
        return np.asarray(scores + np.c_[-half, half])
    if not core.calibration or core.calibration.is_empty:
        raise FtrlError(
            "the model has recorded no errors, which its intervals are made from. "
            "Train it anew, or resume it on new rows"
        )
    return quantiles_of(core, rows, scores, ends, skipped)


def asked_quantiles(
    core: Core, rows: Batch, scores: Array, level: float | None, skipped: Flags
) -> Array:
    """Return the model's several quantiles, if it has them, and then any interval's ends."""
    own = quantiles_of(core, rows, scores, core.settings.levels, skipped)
    return own if level is None else np.c_[own, bounds_of(core, rows, scores, level, skipped)]


def with_quantiles(core: Core, columns: dict[str, Column], quantiles: Array) -> dict[str, Column]:
    """Add `asked_quantiles` to the columns of predictions. Several quantiles take their place."""
    levels = core.settings.levels
    names = (*(column_names(levels) if levels else ()), *BOUNDS)
    return ({} if levels else columns) | dict(zip(names, quantiles.T.copy(), strict=False))
