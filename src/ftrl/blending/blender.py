"""The online blend: MLpol over several ways of weighting the forecasters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros, grown
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import absolute_total, add_into, dot, scale_into
from ftrl.blending import ridges, rules, screen
from ftrl.errors import FtrlError
from ftrl.io.limits import LARGEST_NUMBER

MOST_FORECASTERS = 1000  # the ridge blends keep square matrices
POLYNOMIAL, PRECISE, LEADING, FIRST_RIDGE = range(4)  # the rules
ERRORS, EXCESS, STRAYED, SPREAD = range(4)  # rows of the scores kept of each forecaster
LEARNED, SQUARED_ERROR, LAST_OUTCOME = range(3)
OUTCOME, MEDIAN, BLEND, DUST, VECTORS = range(5)  # a row that waits for its outcome to be known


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
    if abs(beyond) > limit:  # the outcome may be a bad reading itself, so its error is capped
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


@inline
def _exchange(row: _Row, waiting: Array, store: bool) -> None:
    """Copy what was decided for a row to its place among those that wait, or back."""
    start = VECTORS
    for vector in (row.offsets, row.awake, row.by_rule[PRECISE], row.guesses):
        kept = waiting[start : start + vector.size]
        scale_into(kept if store else vector, 1.0, vector if store else kept)
        start += vector.size


@inline
def _blend_row(state: _State, row: _Row, forecasts: Array, weights: Array, waiting: Array) -> None:
    totals, offsets = state.totals, row.offsets
    median, spread = screen.consensus(forecasts, totals[LAST_OUTCOME], row.work)
    waiting[MEDIAN] = median
    if math.isnan(median):
        return
    for i in range(offsets.size):
        offsets[i] = forecasts[i] - median
    mse = totals[SQUARED_ERROR] / max(totals[LEARNED], 1.0)
    screen.believe(state.screening, offsets, spread, mse, row.awake)
    for i in range(offsets.size):
        row.believed[i] = offsets[i] if row.awake[i] else 0.0

    _decide(state, row, weights)
    for r in range(len(row.guesses)):
        row.guesses[r] = dot(row.by_rule[r], row.believed)
    waiting[BLEND], waiting[DUST] = dot(weights, row.believed), 1e-7 * absolute_total(row.believed)


@loop
def _run(
    kept: tuple[Array, Array, Array, Array, Array, Array, Array],
    scratch: tuple[Array, Array, Array, Array, Array, Array, Array, Array, Array, Array],
    delay: tuple[Array, int, int],
    forecasts: Array,
    outcomes: Array,
    predictions: Array,
    weights: Array,
) -> None:
    """Blend each row, then learn the one whose outcome has just become known.

    The rules are judged by the guesses that they made at the time, so those that only do well on
    the very next row get no weight when outcomes come late.
    """
    state, row = _State(*kept), _Row(*scratch)
    queue, ahead, seen = delay
    for t in range(outcomes.size):
        newest = queue[(seen + t) % ahead]
        _blend_row(state, row, forecasts[t], weights[t], newest)
        predictions[t], newest[OUTCOME] = newest[MEDIAN] + newest[BLEND], outcomes[t]
        if ahead > 1:
            _exchange(row, newest, True)
        if seen + t + 1 < ahead:
            continue
        due = queue[(seen + t + 1) % ahead]
        if not math.isnan(due[OUTCOME] - due[MEDIAN]):
            if ahead > 1:
                _exchange(row, due, False)
            _learn(state, row, due[BLEND], due[OUTCOME] - due[MEDIAN], due[DUST])
            state.totals[LAST_OUTCOME] = due[OUTCOME]


class Blender:
    """Combines ``forecasters`` row by row. It can be pickled, and carries on where it was.

    Weights sum to 1, and may be negative unless ``convex``. NaN is a missing forecast, or an
    outcome that is not known. A row's outcome is first used ``ahead`` rows later.

    >>> blender = Blender(2)
    >>> _ = blender.learn([[9.0, 12.0], [19.0, 22.0], [14.0, 17.0]], [10.0, 20.0, 15.0])
    >>> round(float(blender.predict([29.0, 32.0])))
    30
    """

    ahead, _seen, _queue = 1, 0, np.empty((0, 0))

    def __init__(self, forecasters: int, *, convex: bool = False, ahead: int = 1) -> None:
        if not (hasattr(ahead, "__index__") and 1 <= ahead <= 10**15):
            raise FtrlError(f"ahead must be a whole number of rows from 1, got {ahead}")
        most = math.inf if convex else MOST_FORECASTERS
        if not 1 <= forecasters <= most:
            raise FtrlError(
                f"a blend takes 1 to {MOST_FORECASTERS:,} forecasters, or more if it is convex;"
                f" got {forecasters:,}"
            )
        self.forecasters, self.convex, self.ahead = forecasters, convex, int(ahead)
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
        table, known = readings("forecasts", forecasts, 2), readings("outcomes", outcomes, 1)
        queue = self._queue if self._seen else self._new_queue()
        self._queue = grown(queue, min(self._seen + len(known), self.ahead))
        results = self._blend(table, known, self._queue, self.ahead)
        self._seen += len(known)
        return results

    def _new_queue(self) -> Array:
        return np.zeros((1, VECTORS + 3 * self.forecasters + self._state.rules.shape[1]))

    def _blend(self, table: Array, known: Array, queue: Array, ahead: int) -> tuple[Array, Array]:
        size, count = self.forecasters, self._state.rules.shape[1]
        if table.shape != (len(known), size):
            raise FtrlError(f"forecasts must have shape {(len(known), size)}, got {table.shape}")
        vectors = *np.zeros((4, size)), np.zeros(size + 1), aligned_zeros(2 * size, ridges.WIDTH)
        by_rule = np.zeros((count, size)), np.zeros(count), np.zeros(count), np.ones(count)
        predictions, weights = np.empty(len(known)), np.zeros(table.shape)
        step = max(1, 2**22 // size**2)  # short calls, so that Ctrl-C is heard
        for rows in (slice(start, start + step) for start in range(0, len(known), step)):
            arrays = table[rows], known[rows], predictions[rows], weights[rows]
            delay = queue, ahead, self._seen + rows.start
            _run(tuple(self._state), (*vectors, *by_rule), delay, *arrays)  # type: ignore[arg-type]
        return predictions, weights

    def predict(self, forecasts: ArrayLike) -> Array:
        """Return the blend of one row of forecasts, or of each of many, and learn nothing."""
        table = readings("forecasts", forecasts, 2)
        predictions = self._blend(table, np.full(len(table), np.nan), self._new_queue(), 1)[0]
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
