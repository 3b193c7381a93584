"""Stretches with no row after the last time learned. A long one may be a mistyped time."""

import numpy as np

from ftrl.errors import FtrlError
from ftrl.forecasting.clock import DAY, WEEK, Clock
from ftrl.forecasting.engine import Engine
from ftrl.forecasting.rows import Observations


def _longest_gap(clock: Clock) -> float:
    """Return the longest stretch that is believed. Holidays are shorter; a wrong year is longer."""
    usual = max(30 * clock.step, 2 * clock.horizon.length)
    if not clock.horizon.dated:
        return max(usual, 100 * clock.step)
    return min(max(usual, 3 * WEEK), max(360 * DAY, 3 * clock.step))


def check_gaps(engine: Engine, rows: Observations, column: str) -> list[str]:
    """Refuse rows to learn that leap far ahead. Return a note if they only skip a stretch."""
    last = np.max(rows.times, initial=-np.inf, where=~np.isnan(rows.times + rows.labels))
    new = np.flatnonzero((rows.times > engine.latest) & (rows.times <= last))
    if not len(new):
        return []
    new, clock = new[np.argsort(rows.times[new])], engine.clock
    local = np.r_[engine.latest_local, rows.local_times[new]]
    gaps, longest = np.diff(local), _longest_gap(clock)
    if (gaps > longest).any():
        before, after = map(clock.spell, local[np.argmax(gaps > longest) :][:2])
        raise FtrlError(
            f"column {column!r} leaps from {before} to {after}. The model could never go back to "
            "the times between, so it has learned none of these rows. If the time is mistyped, "
            "correct it. If the gap is real, add rows with an empty label inside it, at most "
            f"{clock.spell_steps(int(longest / clock.step))} apart, or train anew on all the rows"
        )
    if gaps[0] < 1.5 * clock.step or engine.reaches(rows.times[new[:1]], local[1:2])[0]:
        return []
    return [
        f"No row lies between {clock.spell(local[0])}, the last time learned before, and "
        f"{clock.spell(local[1])}. Rows of that stretch can no longer be learned."
    ]
