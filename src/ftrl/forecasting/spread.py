"""How large a forecast's error will be: its series' usual error, times a learned factor."""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline
from ftrl._native.vectors import TINY, dot
from ftrl.forecasting import layout as at
from ftrl.forecasting.history import reach
from ftrl.forecasting.layout import Plan, Record
from ftrl.forecasting.regression import add_row, fade, solve
from ftrl.maths.formulas import clip

# For so many rows, a new series' errors are estimated from how much its labels jump.
_PRIOR_ROWS = 3.0
_WIDEST = 4.0  # the logarithm of the factor


@inline
def _log_ratio(value: float, usual: float) -> float:
    return clip(math.log(value / usual + 0.1), 3.0) if usual > TINY else 0.0


@inline
def predict_spread(shared: Record, series: Record, row: Record) -> None:
    """Write the signs of a large error, each the logarithm of a ratio, and then the spread."""
    mass, signs, x = series.error_masses[2], row.signs, row.candidates
    usual = (mass * series.errors[2] + _PRIOR_ROWS * 1.5 * row.scale) / (mass + _PRIOR_ROWS)
    row.usual_error, signs[0] = usual, 1.0
    for k in range(2):
        signs[1 + k] = _log_ratio(series.errors[k], usual) if mass else 0.0
        here = shared.place_errors[k, max(int(row.contexts[at.SHORT + k]), 0)]
        signs[3 + k] = math.log((here[0] * here[1] + 10.0) / (here[0] + 10.0))
    signs[5] = _log_ratio(abs(row.prediction) + 0.2 * usual, series.size + 0.2 * usual)
    signs[6] = _log_ratio(series.recent_surprise, series.surprise)
    signs[7] = _log_ratio(math.sqrt(dot(x, x) / len(x)) * row.scale, usual)  # their disagreement
    row.spread = usual * math.exp(clip(dot(shared.spread_weights, signs), _WIDEST))


@inline
def learn_spread(
    shared: Record, series: Record, row: Record, y: float, plan: Plan, factor: Array
) -> None:
    error = abs(y - row.prediction)
    if row.usual_error > TINY:
        relative = min(error / row.usual_error, 20.0)
        for k in range(2):
            here = shared.place_errors[k, max(int(row.contexts[at.SHORT + k]), 0)]
            here[0] = min(here[0] + 1, 200.0 * shared.series)
            here[1] += (relative - here[1]) / here[0]
        # One step of Fisher's scoring, for errors whose mean size is the exponential of the sum.
        now = clip(dot(shared.spread_weights, row.signs), _WIDEST)
        add_row(shared.spread_sums, row.signs, now + min(relative * math.exp(-now), 6.0) - 1, 1.0)
        if shared.rows % 16 == 0:
            fade(shared.spread_sums, 1.0 - 32.0 / (shared.rows + 500.0))
            solve(shared.spread_sums, 10.0, 1e-9, factor, shared.spread_weights)
    for k in range(3):
        kept = 1.0 - 1.0 / (1.5 * reach(plan, at.HALF_SEASON + k))
        series.error_masses[k] = kept * series.error_masses[k] + 1.0
        series.errors[k] += (error - series.errors[k]) / series.error_masses[k]
