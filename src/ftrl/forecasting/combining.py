"""From a row's candidates to its forecast.

Two ridge regressions, shared by all series, weigh the candidates: one remembers long, and one
follows change. Two small ones correct the first: that of the row's series, and that of its place in
the season. Exponential weights then choose among these and four plain forecasts, by the errors
that each really made a horizon ahead.

The absolute error is minimised by giving each squared error the weight ``1/|error|``.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline
from ftrl._native.vectors import dot
from ftrl.forecasting import candidates as kinds
from ftrl.forecasting import layout as at
from ftrl.forecasting.layout import CANDIDATES, GUESSES, LOCAL, Plan, Record
from ftrl.forecasting.regression import add_row, fade, solve
from ftrl.maths.formulas import clip

LASTING, CHANGING, BY_SERIES, BY_PLACE, ANCHOR, LATEST, SEASONAL, TREND = range(GUESSES)
# The candidates that the small regressions may lean towards.
_LEANS = (
    kinds.MEAN,
    kinds.SLOW,
    kinds.SLOW + at.EIGHT_SEASONS,
    kinds.SLOW + 11,
    kinds.SEASONAL_MEDIAN,
)
_RATE = 0.3  # of the exponential weights
_FURTHEST_BEHIND = 12.0  # in loss, so that a guess that has become the best is soon followed
_LOCAL_STRENGTH = 20.0


@inline
def _place(row: Record) -> int:
    return max(int(row.contexts[at.SHORT]), 0)


@inline
def combine(shared: Record, series: Record, row: Record) -> float:
    """Return the forecast's distance from the anchor, in the row's scale."""
    x, guesses, local = row.candidates, row.guesses, row.local
    base = guesses[LASTING] = dot(shared.weights[LASTING], x)
    guesses[CHANGING] = dot(shared.weights[CHANGING], x)
    for i, candidate in enumerate(_LEANS):
        local[i] = x[candidate] - base
    local[LOCAL - 3], local[LOCAL - 2], local[LOCAL - 1] = guesses[CHANGING] - base, -base, 1.0
    guesses[BY_SERIES] = base + dot(series.weights, local)
    guesses[BY_PLACE] = base + dot(shared.place_weights[_place(row)], local)
    guesses[ANCHOR], guesses[LATEST], guesses[SEASONAL] = 0.0, x[kinds.MEAN], x[kinds.SHORT_SEASON]

    guesses[TREND] = x[kinds.TRENDS + 2]

    least, total, mass = math.inf, 0.0, 0.0
    for i in range(GUESSES):
        least = min(least, series.losses[i] + shared.losses[i])
    for i in range(GUESSES):
        weight = math.exp(_RATE * (least - series.losses[i] - shared.losses[i]))
        total, mass = total + weight * guesses[i], mass + weight
    return total / mass


@inline
def _overlap(plan: Plan) -> float:
    """Return how many errors count as one independent error.

    Forecasts less than a horizon apart make much the same mistake.
    """
    return math.sqrt(plan.horizon)


@inline
def _charge(
    losses: Array, guesses: Array, target: float, usual: float, share: float, plan: Plan
) -> None:
    """Add ``share`` of each rival forecast's loss to its running total, which fades over time."""
    least = math.inf
    for i in range(GUESSES):
        error = min(abs(target - guesses[i]) / usual, 20.0)
        losses[i] += share * ((0.4 * error * error if plan.mean else error) - 0.007 * losses[i])
        least = min(least, losses[i])
    for i in range(GUESSES):
        losses[i] = min(losses[i] - least, _FURTHEST_BEHIND * _overlap(plan))


@inline
def _fit(sums: Array, weights: Array, x: Array, target: float, usual: float, plan: Plan) -> None:
    """Add a row. If its inputs are far out it counts for less, so one bad lag cannot take over."""
    error = abs(target - dot(weights, x))
    weight = 1.0 / (max(usual, error / 100) if plan.mean else max(error, 0.2 * usual))
    add_row(sums, x, target, weight / (1.0 + dot(x, x) / (400.0 * len(x) * usual * usual)))


@inline
def _solve_shared(shared: Record, plan: Plan, factor: Array) -> None:
    """Fade the sums, add the fresh rows, and find both regressions' weights again."""
    span = 0.5 * shared.fitted + 100.0  # in rows
    for k, strength in enumerate((2.0, 10.0)):
        if k == CHANGING:
            span = min(span, 100.0 * _overlap(plan) * math.sqrt(shared.series))
        sums, kept = shared.sums[k], math.exp((shared.solved_at - shared.fitted) / span)
        for i in range(CANDIDATES + 1):
            for j in range(i + 1):
                sums[i, j] = kept * sums[i, j] + shared.fresh_sums[i, j]
        penalty = strength * _overlap(plan)
        solve(
            sums, penalty, 0.05 * penalty / min(shared.fitted, 2 * span), factor, shared.weights[k]
        )
    fade(shared.fresh_sums, 0.0)
    shared.solved_at = shared.fitted


@inline
def learn_weights(
    shared: Record, series: Record, row: Record, y: float, plan: Plan, factor: Array
) -> None:
    """Learn from what was proposed for a row a horizon ago. ``factor`` is scratch space."""
    target, overlap = clip((y - row.anchor) / row.scale, 1e9), _overlap(plan)
    usual = max(row.usual_error / row.scale, 0.1)
    _charge(series.losses, row.guesses, target, usual, 1.0 / overlap, plan)
    _charge(shared.losses, row.guesses, target, usual, 1.0 / (overlap * shared.series), plan)

    _fit(shared.fresh_sums, shared.weights[LASTING], row.candidates, target, usual, plan)
    shared.fitted += 1
    if shared.fitted - shared.solved_at > min(0.03 * shared.solved_at, 128 * shared.series**0.5):
        _solve_shared(shared, plan, factor)

    rest, place = target - row.guesses[LASTING], _place(row)
    _fit(series.sums, series.weights, row.local, rest, usual, plan)
    _fit(shared.place_sums[place], shared.place_weights[place], row.local, rest, usual, plan)
    if series.count % 4 == 0:
        fade(series.sums, 1.0 - 4.0 / (100.0 * overlap))
        solve(series.sums, _LOCAL_STRENGTH * overlap, 1e-9, factor, series.weights)
    if shared.fitted % 5 == 0 or shared.series < 2:
        fade(shared.place_sums[place], 1.0 - 0.002 / shared.series)
        solve(shared.place_sums[place], _LOCAL_STRENGTH, 1e-9, factor, shared.place_weights[place])
