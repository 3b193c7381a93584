"""The records that the forecaster's kernels share. Every field is a float, so they save plainly."""

from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints

Record = Any  # a structured array, or one element of it, whose fields kernels read as attributes

# A series' running means, by how far back they reach. The last four are counted in short seasons.
LATEST, TWO_STEPS, HALF_SEASON, TWO_SEASONS, EIGHT_SEASONS, FORTY_SEASONS, MEANS = range(7)
# The lanes of an effect. An odd lane multiplies the level, and an even one is added to it.
SLOW_SUM, SLOW_PRODUCT, QUICK_SUM, QUICK_PRODUCT, LANES = range(5)
# What the calendar says of a time. An entry is -1 where it does not apply.
SHORT, LONG, WEEKEND, PART_OF_DAY, MONTH, DAY, DATE, NTH_WEEKDAY, CONTEXTS = range(9)

CANDIDATES = 60  # simple forecasts, which the shared regressions combine
LOCAL = 8  # inputs of the regressions that correct them
GUESSES = 8  # forecasts that the last step chooses among
SIGNS = 8  # inputs of the regression that predicts the size of an error
NAIVE = 3  # the latest label, and those of a short and of a long season before
PLACES = 168  # in a season; more than the values of any `SHORT` or `LONG` context


def _record(**shapes: int | tuple[int, ...]) -> np.dtype[np.void]:
    return np.dtype([(name, "f8", shape) for name, shape in shapes.items()], align=True)


ROW = _record(
    time=(),
    local_time=(),
    counted=(),  # one of those two; see `Clock.counted`
    cutoff=(),  # the latest such time whose labels it may use
    step=(),  # its local time, in whole steps
    series=(),  # a key
    label=(),
    contexts=CONTEXTS,
    # The rest is written by its forecast, and kept until its label is learned.
    known=(),  # how many labels its series had
    anchor=(),  # a plain forecast, which the regressions correct
    scale=(),  # the next three are distances from the anchor, in this unit
    candidates=CANDIDATES,
    local=LOCAL,
    guesses=GUESSES,
    prediction=(),
    naive=NAIVE,
    signs=SIGNS,
    usual_error=(),  # of its series
    spread=(),  # the expected size of its own error
    ends=2,  # the scores that bounded its tracked interval
)
SERIES = _record(
    count=(),
    step=(),  # of its latest label
    repeats=(),  # labels in that step
    lowest=(),
    highest=(),
    was_wild=(),
    restarted=(),  # whether its first labels were thrown away
    restarted_at=(),
    masses=MEANS,  # the total weight of the labels in each running mean
    means=MEANS,
    ages=MEANS,  # of those labels, in steps before the latest
    effects=(LANES, MEANS),  # the same running means, of each lane's effect
    noise=LANES,  # the mean size of each lane's error
    size=(),  # the mean absolute label
    zeros=(),  # the share of labels that are 0
    swing=(),  # the mean distance of a label from the level
    surprise=(),  # the mean distance of a label from what those just before it suggest
    recent_surprise=(),
    error_masses=3,
    errors=3,  # the mean absolute error of its forecasts, over three lengths of time
    sums=(LOCAL + 1, LOCAL + 1),
    weights=LOCAL,
    losses=GUESSES,
)
SHARED = _record(
    rows=(),
    series=(),  # how many there are
    lowest=(),
    mean=(),  # of the latest labels, which is the forecast for a new series
    deviation=(),
    relative_surprise=(),  # of a usual series, as a share of its size
    fitted=(),  # rows that the regressions have seen
    solved_at=(),
    fresh_sums=(CANDIDATES + 1, CANDIDATES + 1),  # of the rows since then
    sums=(2, CANDIDATES + 1, CANDIDATES + 1),  # with a long memory and with a short one
    weights=(2, CANDIDATES),
    place_sums=(PLACES, LOCAL + 1, LOCAL + 1),  # by place in the short season
    place_weights=(PLACES, LOCAL),
    losses=GUESSES,
    spread_sums=(SIGNS + 1, SIGNS + 1),
    spread_weights=SIGNS,
    place_errors=(2, PLACES, 2),  # by season and place in it: a count, and the mean relative error
)


class Plan(NamedTuple):
    """What stays fixed while a forecaster learns. Lengths are in steps."""

    horizon: int
    short: int  # a season, or 0
    long: int
    mean: bool  # whether to forecast the mean, and not the median
    most_effects: int


class Memory(NamedTuple):
    """All that has been learned."""

    shared: Record  # one `SHARED`
    scores: Record  # one `ftrl.intervals.scores.SCORES`
    series_index: Ints
    series: Record  # `SERIES`, by number
    rings: Array  # (series, steps, 3): the latest labels, and the slow lanes' effects on them
    moments: Array  # (series, columns, 3): the count, mean and variance of each column of numbers
    effect_index: Ints
    effects: Array  # (effects, 2, LANES): weights, and their variances
