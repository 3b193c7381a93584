"""The online blend: MLpol over several ways of weighting the forecasters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import absolute_total, add_into, dot, scale_into
from ftrl.blending import ridges, rules, screen
from ftrl.errors import FtrlError
from ftrl.io.limits import LARGEST_NUMBER

MOST_FORECASTERS = 1000  # the ridge blends keep square matrices
POLYNOMIAL, PRECISE, LEADING, FIRST_RIDGE = range(4)  # the rules
ERRORS, EXCESS, STRAYED, SPREAD = range(4)  # rows of the scores kept of each forecaster
LEARNED, SQUARED_ERROR, LAST_OUTCOME = range(3)


class _State(NamedTuple):
    totals: Array
    screening: Array
    scores: Array
    forecasters: Array  # MLpol's record of the forecasters
    rules: Array  # and of the rules
    gram: Array  # for the ridge blends: the sums of the products of errors
    factor: Array


class _Row(NamedTuple):
    """Scratch space. Forecasts are kept as offsets from their median."""

    offsets: Array
    awake: Array
    believed: Array  # the offsets, with 0 for those who sit out
    errors: Array
    work: Array
    lanes: Array  # for the ridge blends
    by_rule: Array  # (rules, forecasters): each rule's weights
    guesses: Array  # each rule's forecast
    shares: Array  # the weights of the rules
    everyone: Array  # ones, by rule


@inline
def _decide(state: _State, row: _Row, weights: Array) -> None:
    scores, by_rule, awake = state.scores, row.by_rule, row.awake
    rules.mlpol_weights(state.forecasters, awake, by_rule[POLYNOMIAL])
    rows, center = state.screening[screen.ROWS], by_rule[PRECISE]
    rules.accuracy_weights(scores[ERRORS], rows, scores[EXCESS], awake, center, by_rule[LEADING])
    if len(state.factor):
        ridges.solve(state.factor, scores[SPREAD], center, row.lanes)
        for r in range(ridges.COUNT):
            ridges.weights(row.lanes, r, center, awake, by_rule[FIRST_RIDGE + r])
    rules.mlpol_weights(state.rules, row.everyone, row.shares)
    scale_into(weights, row.shares[0], by_rule[0])
    for r in range(1, len(by_rule)):
        add_into(weights, row.shares[r], by_rule[r])


@inline
def _learn(state: _State, row: _Row, blend: float, outcome: float, dust: float) -> None:
    totals, scores, offsets, awake = state.totals, state.scores, row.offsets, row.awake
    if totals[LEARNED] >= 3 and totals[SQUARED_ERROR] > 0:
        limit = screen.WILD * math.sqrt(totals[SQUARED_ERROR] / totals[LEARNED])
    else:
        limit = math.inf
    beyond = screen.review(state.screening, offsets, blend, outcome, awake)
    if abs(beyond) > limit:  # it may be a bad reading itself, so it counts only so far
        outcome += math.copysign(limit, beyond) - beyond
    totals[LEARNED] += 1.0
    totals[SQUARED_ERROR] += (blend - outcome) ** 2

    guesses = row.guesses
    rules.mlpol_learn(state.forecasters, awake, offsets, guesses[POLYNOMIAL], outcome, dust)
    rules.mlpol_learn(state.rules, row.everyone, guesses, blend, outcome, dust)
    for i in range(offsets.size):
        forecast = offsets[i] if awake[i] else guesses[PRECISE]
        row.errors[i] = forecast - outcome
        scores[ERRORS, i] += awake[i] * row.errors[i] ** 2
        scores[EXCESS, i] += awake[i] * (row.errors[i] ** 2 - (guesses[LEADING] - outcome) ** 2)
        scores[STRAYED, i] += (forecast - guesses[PRECISE]) ** 2
    if not len(state.factor):
        return

    ridges.tally(state.gram, row.errors)
    period = max(1, offsets.size // 3)  # which keeps the cost of a row quadratic
    if totals[LEARNED] < period or totals[LEARNED] % period == 0:
        typical = dot(row.by_rule[PRECISE], scores[STRAYED])
        for i in range(offsets.size):
            scores[SPREAD, i] = (0.3 * scores[STRAYED, i] + 0.7 * typical) / totals[LEARNED]
        ridges.refactor(state.gram, scores[SPREAD], state.factor, row.lanes)
    else:
        ridges.rotate_in(state.factor, row.errors, row.lanes)


@loop
def _run(
    kept: tuple[Array, Array, Array, Array, Array, Array, Array],
    scratch: tuple[Array, Array, Array, Array, Array, Array, Array, Array, Array, Array],
    forecasts: Array,
    outcomes: Array,
    predictions: Array,
    weights: Array,
) -> None:
    state, row = _State(*kept), _Row(*scratch)
    totals, offsets = state.totals, row.offsets
    for t in range(outcomes.size):
        median, spread = screen.consensus(forecasts[t], totals[LAST_OUTCOME], row.work)
        if math.isnan(median):
            predictions[t] = math.nan
            continue
        for i in range(offsets.size):
            offsets[i] = forecasts[t, i] - median
        mse = totals[SQUARED_ERROR] / max(totals[LEARNED], 1.0)
        screen.believe(state.screening, offsets, spread, mse, row.awake)
        for i in range(offsets.size):
            row.believed[i] = offsets[i] if row.awake[i] else 0.0

        _decide(state, row, weights[t])
        for r in range(len(row.guesses)):
            row.guesses[r] = dot(row.by_rule[r], row.believed)
        blend = dot(weights[t], row.believed)
        predictions[t] = median + blend
        if not math.isnan(outcomes[t]):
            dust = 1e-7 * absolute_total(row.believed)
            _learn(state, row, blend, outcomes[t] - median, dust)
            totals[LAST_OUTCOME] = outcomes[t]


class Blender:
    """Combines ``forecasters`` row by row. It can be pickled, and carries on where it was.

    Weights sum to 1, and may be negative unless ``convex``. NaN is a missing forecast, or an
    outcome that is not known yet.

    >>> blender = Blender(2)
    >>> _ = blender.learn([[9.0, 12.0], [19.0, 22.0], [14.0, 17.0]], [10.0, 20.0, 15.0])
    >>> round(float(blender.predict([29.0, 32.0])))
    30
    """

    def __init__(self, forecasters: int, *, convex: bool = False) -> None:
        most = math.inf if convex else MOST_FORECASTERS
        if not 1 <= forecasters <= most:
            raise FtrlError(
                f"a blend takes 1 to {MOST_FORECASTERS:,} forecasters, or more if it is convex;"
                f" got {forecasters:,}"
            )
        self.forecasters, self.convex = forecasters, convex
        size, entries = forecasters, 0 if convex else ridges.start_of(forecasters)
        self._state = _State(
            np.array([0.0, 0.0, np.nan]),
            np.zeros((screen.TRUST + 1, size)),
            np.zeros((SPREAD + 1, size)),
            np.zeros((rules.LARGEST + 1, size)),
            np.zeros((rules.LARGEST + 1, FIRST_RIDGE + (0 if convex else ridges.COUNT))),
            aligned_zeros(entries, ridges.WIDTH),
            aligned_zeros(entries, ridges.WIDTH),
        )

    def learn(self, forecasts: ArrayLike, outcomes: ArrayLike) -> tuple[Array, Array]:
        """Return the prediction made before each outcome, and the weights behind it."""
        size, count = self.forecasters, self._state.rules.shape[1]
        table = readings("forecasts", forecasts, 2)
        known = readings("outcomes", outcomes, 1)
        if table.shape != (len(known), size):
            raise FtrlError(f"forecasts must have shape {(len(known), size)}, got {table.shape}")
        vectors = *np.zeros((4, size)), np.zeros(size + 1), aligned_zeros(2 * size, ridges.WIDTH)
        by_rule = np.zeros((count, size)), np.zeros(count), np.zeros(count), np.ones(count)
        predictions, weights = np.empty(len(known)), np.zeros(table.shape)
        step = max(1, 2**22 // size**2)  # short calls, so that Ctrl-C is heard
        for rows in (slice(start, start + step) for start in range(0, len(known), step)):
            arrays = table[rows], known[rows], predictions[rows], weights[rows]
            _run(tuple(self._state), (*vectors, *by_rule), *arrays)  # type: ignore[arg-type]
        return predictions, weights

    def predict(self, forecasts: ArrayLike) -> Array:
        """Return the blend of one row of forecasts, or of each of many, and learn nothing."""
        table = readings("forecasts", forecasts, 2)
        predictions = self.learn(table, np.full(len(table), np.nan))[0]
        return predictions.reshape(np.shape(forecasts)[:-1])


def readings(name: str, values: ArrayLike, ndim: int) -> Array:
    """Return numbers that may be missing, but not huge or infinite."""
    try:
        array = np.require(
            np.array(values, np.float64, copy=None, ndmin=ndim), requirements=["C", "W"]
        )
    except (TypeError, ValueError) as error:
        raise FtrlError(f"{name} must be numbers, with NaN for a gap: {error}") from None
    if array.ndim != ndim:
        raise FtrlError(f"{name} must have {ndim} dimension(s), got shape {array.shape}")
    if (huge := np.abs(array) > LARGEST_NUMBER).any():
        row = np.argwhere(huge)[0, 0] + 1
        raise FtrlError(
            f"row {row}: {array[huge][0]} among the {name} is over {LARGEST_NUMBER:g} in size;"
            " correct it, or make it NaN"
        )
    return np.asarray(array)
