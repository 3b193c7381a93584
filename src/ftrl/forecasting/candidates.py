"""The simple forecasts of a row: lags, running means and medians, as they were or adjusted."""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline
from ftrl._native.vectors import TINY
from ftrl.forecasting import layout as at
from ftrl.forecasting.effects import COLUMNS, DATES, Terms, expected
from ftrl.forecasting.history import LONG_LAGS, SHORT_LAGS, label_at, moved_from
from ftrl.forecasting.layout import MEANS, Plan, Record

# Where each kind begins among the candidates.
MEAN, SLOW, QUICK, RECENT, SHORT_SEASON, LONG_SEASON, TRENDS = 0, 6, 18, 24, 27, 38, 47
PARTS, BENDS = 51, 55
SEASONAL_MEDIAN = SHORT_SEASON + 2 * SHORT_LAGS

History = tuple[Record, Array]  # a series and its ring


@inline
def _median(values: Array) -> float:
    """Return the median of the few values that are not NaN. They are reordered."""
    kept = 0
    for value in values:
        if not math.isnan(value):
            place = kept
            while place and values[place - 1] > value:
                values[place], place = values[place - 1], place - 1
            values[place], kept = value, kept + 1
    return 0.5 * (values[(kept - 1) // 2] + values[kept // 2]) if kept else math.nan


@inline
def _seasonal(
    history: History, step: int, season: int, terms: Terms, out: Array, work: Array
) -> None:
    """Write two forecasts from each of as many seasons as ``work`` has places, and three more."""
    series, ring = history
    origin, lags, product = int(series.step), len(work), int(series.lowest >= 0)
    latest, first = label_at(series, ring, origin), max(-((origin - step) // season), 1)
    for k in range(lags):
        back = (first + k) * season
        out[2 * k] = work[k] = label_at(series, ring, step - back)
        # The latest label, plus the change that followed the same point of that season.
        out[2 * k + 1] = latest + work[k] - label_at(series, ring, origin - back)
    out[2 * lags] = _median(work)
    for k in range(lags):
        work[k] = moved_from(series, ring, step - (first + k) * season, terms, product)
    out[2 * lags + 1] = work[0]
    out[2 * lags + 2] = _median(work)


@inline
def _levels(history: History, terms: Terms, x: Array, work: Array) -> None:
    series, ring = history
    product, origin = int(series.lowest >= 0), int(series.step)  # negative labels have no ratios
    for k in range(MEANS):
        x[MEAN + k] = series.means[k]
        x[SLOW + k] = expected(series, terms, at.SLOW_SUM, k)
        x[SLOW + MEANS + k] = expected(series, terms, at.SLOW_SUM + product, k)
    for i, k in enumerate((at.LATEST, at.HALF_SEASON, at.TWO_SEASONS)):
        x[QUICK + 2 * i] = expected(series, terms, at.QUICK_SUM, k)
        x[QUICK + 2 * i + 1] = expected(series, terms, at.QUICK_SUM + product, k)
    for back in range(7):
        work[back] = moved_from(series, ring, origin - back, terms, product)
    x[RECENT], x[RECENT + 1] = work[1], work[2]
    x[RECENT + 2] = _median(work[:7])


@inline
def _trends(series: Record, row: Record, plan: Plan) -> None:
    """Write the lines through two pairs of running means, and the last seasons moved along them."""
    x, ages, ahead = row.candidates, series.ages, row.step - series.step
    season = max(plan.short, 1)
    total, back, count = 0.0, 0.0, 0
    for k in range(SHORT_LAGS):
        if not math.isnan(x[SHORT_SEASON + 2 * k]):
            total, count = total + x[SHORT_SEASON + 2 * k], count + 1
            back += (max(math.ceil(ahead / season), 1) + k) * season
    reach = min(ahead, 4.0 * plan.horizon)  # a line is not followed across a long gap
    for i, near in enumerate((at.TWO_SEASONS, at.EIGHT_SEASONS)):
        apart = ages[near + 1] - ages[near] if series.count > season + 2 else math.nan
        level, older = x[SLOW + near], x[SLOW + near + 1]
        x[TRENDS + i] = (
            level + (level - older) / apart * (ages[near] + reach) if apart > 0 else math.nan
        )
        slope = (series.means[near] - series.means[near + 1]) / apart if apart > 0 else math.nan
        x[TRENDS + 2 + i] = (total + slope * back) / count if ahead == reach else math.nan


@inline
def _corrections(series: Record, row: Record, terms: Terms) -> None:
    """Write the candidates that are no forecasts, but amounts to add to one."""
    x, anchor = row.candidates, row.anchor
    for i, part in enumerate((DATES, COLUMNS)):
        x[PARTS + 2 * i] = terms.parts[part, at.QUICK_SUM] * series.swing
        without = math.exp(min(-terms.parts[part, at.QUICK_PRODUCT], 1.0))
        x[PARTS + 2 * i + 1] = anchor * (1.0 - without) if series.lowest >= 0 else 0.0
    away = x[SLOW + at.LATEST] - x[SLOW + at.FORTY_SEASONS]
    x[BENDS] = row.scale
    x[BENDS + 1] = anchor * (row.scale / (series.size + row.scale + TINY))
    x[BENDS + 2] = anchor * series.zeros
    x[BENDS + 3] = away * (abs(away) / (abs(away) + 2 * series.swing + TINY))
    x[BENDS + 4] = abs(away)


@inline
def propose(history: History, row: Record, terms: Terms, plan: Plan, work: Array) -> None:
    """Write a row's anchor, naive forecasts and candidates. One that is missing is the anchor."""
    (series, ring), x = history, row.candidates
    _levels(history, terms, x, work)
    anchor = row.anchor = x[QUICK + 3]
    latest = row.naive[0] = label_at(series, ring, int(series.step))
    for k in range(2):
        season, start = (plan.long, LONG_SEASON) if k else (plan.short, SHORT_SEASON)
        lags = LONG_LAGS if k else SHORT_LAGS
        for i in range(start, start + 2 * lags + 3):
            x[i] = math.nan
        if season:
            _seasonal(history, int(row.step), season, terms, x[start:], work[:lags])
        row.naive[1 + k] = latest if math.isnan(x[start]) else x[start]
    _trends(series, row, plan)
    _corrections(series, row, terms)
    per_scale = 1.0 / row.scale if row.scale > TINY else 0.0
    for i in range(len(x)):
        distance = x[i] - anchor if i < PARTS else x[i]
        x[i] = 0.0 if math.isnan(distance) else distance * per_scale
