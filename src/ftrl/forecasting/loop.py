"""The pass over rows in time order: learn those that have become known, then forecast the next.

A label enters the memory in one place, `_learn`, and only once it is a horizon old. So no forecast
can use a label too early, whatever the gaps and repeats among the times.
"""

import math
from typing import Any, NamedTuple

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import TINY
from ftrl.forecasting import layout as at
from ftrl.forecasting.candidates import propose
from ftrl.forecasting.combining import combine, learn_weights
from ftrl.forecasting.effects import Terms, follow_numbers, gather, learn_effects
from ftrl.forecasting.history import remember, restart_if_spoilt, tamed
from ftrl.forecasting.index import number_of
from ftrl.forecasting.layout import NAIVE, Memory, Plan, Record
from ftrl.forecasting.spread import learn_spread, predict_spread
from ftrl.intervals.scores import add_score, quantile, tracked

Columns = tuple[Array, Flags]  # a row's other cells, and which of them are numbers


class Scratch(NamedTuple):
    terms: Terms
    square: Array  # large enough for any regression
    decays: Array  # from `ftrl.forecasting.history.decays_of`


@inline
def _value_at(shared: Record, row: Record, score: float) -> float:
    """Return the label that would have this score. It is not negative if none has been."""
    value: float = row.prediction + row.spread * score
    return max(value, 0.0) if shared.lowest >= 0 else value


@inline
def _scale_of(shared: Record, series: Record) -> float:
    """Return how far a series' labels usually lie from what the ones before suggest.

    A new series takes that from the others, scaled to its size.
    """
    own, borrowed = min(series.count - 1, series.masses[at.EIGHT_SEASONS]), 2.0 / series.count
    total = own * series.surprise + borrowed * shared.relative_surprise * series.size
    least = 1e-6 * (series.highest - series.lowest) + 1e-12 * series.size
    return float(max(total / (own + borrowed), least))


@inline
def _forecast(memory: Memory, plan: Plan, scratch: Scratch, row: Record, columns: Columns) -> None:
    shared, number = memory.shared[0], number_of(memory.series_index, int(row.series), False)
    if number < 0:
        row.known, row.prediction, row.spread = 0, shared.mean, shared.deviation
        for k in range(NAIVE):
            row.naive[k] = shared.mean
    else:
        series = memory.series[number]
        row.known, row.scale = series.count, _scale_of(shared, series)
        gather(memory, scratch.terms, row, columns, number, number < 0)
        propose((series, memory.rings[number]), row, scratch.terms, plan, scratch.square[0])
        prediction = row.anchor + row.scale * combine(shared, series, row)
        row.prediction = max(prediction, 0.0) if shared.lowest >= 0 else prediction
        predict_spread(shared, series, row)
    row.ends[0], row.ends[1] = tracked(memory.scores[0])


@inline
def _pool(shared: Record, series: Record, y: float) -> None:
    """Update the averages over all series, from which a new series starts."""
    rate = 1.0 / min(shared.rows, 5.0 * shared.series)
    shared.mean += rate * (y - shared.mean)
    shared.deviation += rate * (abs(y - shared.mean) - shared.deviation)
    shared.lowest = min(shared.lowest, y)
    if series.size > TINY and series.count > 1:
        relative = min(series.surprise / series.size, 2.0)
        shared.relative_surprise += rate * (relative - shared.relative_surprise)


@inline
def _learn(memory: Memory, plan: Plan, scratch: Scratch, row: Record, columns: Columns) -> None:
    shared, number = memory.shared[0], number_of(memory.series_index, int(row.series), True)
    series, terms = memory.series[number], scratch.terms
    shared.rows, shared.series = shared.rows + 1, memory.series_index[0, 0]
    y = tamed(series, row.label)
    if row.known and not (series.restarted and row.cutoff < series.restarted_at):
        if row.spread > TINY:
            score, ends = (row.label - row.prediction) / row.spread, (row.ends[0], row.ends[1])
            rate = min(0.02, 0.3 / (shared.series * plan.horizon))  # misses come a horizon late
            add_score(memory.scores[0], score, ends, rate)
        if row.scale > TINY:
            learn_weights(shared, series, row, y, plan, scratch.square)
        learn_spread(shared, series, row, y, plan, scratch.square)

    follow_numbers(memory.moments[number], *columns)
    has_room = memory.effect_index[0, 0] < plan.most_effects
    count = gather(memory, terms, row, columns, number, has_room)
    if series.count >= 2:
        learn_effects(memory.effects, terms, count, series, y)
    step = max(row.step, series.step) if series.count else row.step  # clocks are put back
    remember(series, memory.rings[number], int(step), y, terms, scratch.decays)
    _pool(shared, series, y)
    restart_if_spoilt(series, memory.rings[number], row.counted)


@loop
def run(
    parts: tuple[Any, Any, Any, Array, Array],
    queue: tuple[Record, Array, Flags],
    places: Ints,
    levels: Array,
    quantiles: Array,
) -> None:
    """Forecast the last rows of a queue, each after learning all that it may use.

    ``parts`` are a `Memory`, a `Plan` and the fields of a `Scratch`, as plain tuples. ``places``
    holds the next row to learn and the next to forecast, and is moved on. The loop stops early
    when the memory may be too small for the next row. ``quantiles`` ends where the queue does.
    """
    memory, plan = Memory(*parts[0]), Plan(*parts[1])
    scratch, (rows, cells, numeric) = Scratch(Terms(*parts[2]), parts[3], parts[4]), queue
    while places[1] < len(rows):
        old, new = places[0], places[1]
        if old < new and rows[old].counted <= rows[new].cutoff:
            effects = memory.effect_index[0, 0] + len(scratch.terms.numbers)
            if memory.series_index[0, 0] == len(memory.series) or effects > len(memory.effects):
                return
            if not math.isnan(rows[old].label):
                _learn(memory, plan, scratch, rows[old], (cells[old], numeric))
            places[0] += 1
            continue
        _forecast(memory, plan, scratch, rows[new], (cells[new], numeric))
        for k in range(len(levels)):
            score = quantile(memory.scores[0], levels[k])
            quantiles[new - len(rows), k] = _value_at(memory.shared[0], rows[new], score)
        places[1] += 1
