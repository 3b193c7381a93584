"""What is kept of each series: a ring of its latest labels, by time, and some running means."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl.forecasting import layout as at
from ftrl.forecasting.effects import Terms, expected, moved
from ftrl.forecasting.layout import LANES, MEANS, Plan, Record

SHORT_LAGS, LONG_LAGS = 4, 3  # how many seasons back are looked at, if the ring reaches so far
_WILD = 3.0  # times the range of a series so far
_TAMED_FROM = 10  # labels
_LONGEST_PAUSE = 7  # steps; a longer gap fades the running means no further


def ring_length(plan: Plan) -> int:
    """Return how many steps of a series are kept. Of a long season, one or two are enough."""
    seasons = max(SHORT_LAGS * plan.short, LONG_LAGS * plan.long, 8)
    longest = max(plan.short, plan.long, 1)
    return min(seasons, max(512 // longest, 1) * longest) + min(plan.horizon, longest) + 1


@formula
def reach(plan: Plan, mean: int) -> float:
    """Return over how many steps a running mean reaches."""
    season = max(plan.short, 6)
    return (0.01, 2.0, 0.6 * season + 1, 2.0 * season, 8.0 * season, 40.0 * season)[mean]


def decays_of(plan: Plan) -> Array:
    """Return the share of each running mean that is kept after a pause of 0, 1, ... steps."""
    pauses = np.arange(_LONGEST_PAUSE + 1.0)[:, None]
    return np.asarray(np.exp(-pauses / [reach(plan, mean) for mean in range(MEANS)]))


@inline
def tamed(series: Record, y: float) -> float:
    """Hold back a label that is far outside all before it, unless the one before was too.

    The range grows all the same, so a peak that comes every year is believed in time.
    """
    lowest, highest = series.lowest, series.highest
    margin = _WILD * (highest - lowest)
    held = min(max(y, lowest - margin), highest + margin)
    series.was_wild = (
        held != y and series.count >= _TAMED_FROM and margin > 0 and not series.was_wild
    )
    if not series.was_wild:
        return y
    series.highest = max(highest, held)
    return float(min(max(y, lowest), highest))


@inline
def restart_if_spoilt(series: Record, ring: Array, time: float) -> None:
    """Restart a series, at most once, if one of its first labels turns out to be an outlier.

    Those came too early for `tamed` to judge them.
    """
    if series.count != _TAMED_FROM + 4 or series.restarted:
        return
    lowest, highest = math.inf, -math.inf
    for back in range(4):
        label = label_at(series, ring, int(series.step) - back)
        if not math.isnan(label):
            lowest, highest = min(lowest, label), max(highest, label)
    if 0 < 200 * (highest - lowest) < series.highest - series.lowest:
        series.count, series.restarted, series.restarted_at = 0, True, time
        series.swing = series.surprise = series.recent_surprise = 0.0
        for masses in (series.masses[:], series.error_masses[:]):
            for k in range(len(masses)):
                masses[k] = 0.0


@inline
def _write(series: Record, ring: Array, step: int, y: float, terms: Terms) -> None:
    """Put a label in the ring. A step with several holds their mean, and one with none NaN."""
    pause = step - int(series.step) if series.count else len(ring)
    for back in range(1, min(pause, len(ring))):
        ring[(step - back) % len(ring), 0] = math.nan
    series.repeats = 1 if pause else series.repeats + 1
    latest = ring[step % len(ring)]
    for k in range(3):
        value = terms.effect[k - 1] if k else y
        latest[k] = value if pause else latest[k] + (value - latest[k]) / series.repeats


@inline
def remember(series: Record, ring: Array, step: int, y: float, terms: Terms, decays: Array) -> None:
    """Add a label to a series' history."""
    _write(series, ring, step, y, terms)
    masses = series.masses
    if series.count:
        surprise = abs(y - expected(series, terms, at.SLOW_SUM, at.TWO_STEPS))
        series.recent_surprise += (surprise - series.recent_surprise) / masses[at.HALF_SEASON]
        series.surprise += (surprise - series.surprise) / masses[at.EIGHT_SEASONS]
        swing = abs(y - series.means[at.TWO_SEASONS])
        series.swing += (swing - series.swing) / masses[at.FORTY_SEASONS]
    else:
        series.lowest, series.highest, series.step = y, y, step

    pause = step - int(series.step)
    decay = decays[min(pause, _LONGEST_PAUSE)]
    for k in range(MEANS):
        masses[k] = masses[k] * decay[k] + 1.0
        rate = 1.0 / masses[k]
        series.ages[k] = (1.0 - rate) * (series.ages[k] + pause)
        series.means[k] += rate * (y - series.means[k])
        for lane in range(LANES):
            series.effects[lane, k] += rate * (terms.effect[lane] - series.effects[lane, k])
    series.size += (abs(y) - series.size) / masses[at.TWO_SEASONS]
    series.zeros += ((y == 0) - series.zeros) / masses[at.EIGHT_SEASONS]
    series.lowest, series.highest = min(series.lowest, y), max(series.highest, y)
    series.count, series.step = series.count + 1, step


@inline
def label_at(series: Record, ring: Array, step: int) -> float:
    """Return the label of a step, or NaN if there is none in the ring."""
    return ring[step % len(ring), 0] if 0 <= series.step - step < len(ring) else math.nan


@inline
def moved_from(series: Record, ring: Array, step: int, terms: Terms, lane: int) -> float:
    """Return a past step's label, adjusted to the present row's effect in one lane."""
    return moved(label_at(series, ring, step), ring[step % len(ring), 1 + lane], terms, lane)
