"""How large a row's error will be, for a model of any learner.

The spread is the recent mean error times a factor for the row. The factor's logarithm is a sum of
weights: one for each category, and a curve for each number and for the prediction itself. Errors
above and below the prediction each have a further curve in it, since their skew changes with it.
The weights are learned by a Kalman filter that keeps only its diagonal.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.vectors import TINY
from ftrl.intervals.scores import add_score, quantile, tracked
from ftrl.maths import scores as losses
from ftrl.maths.formulas import clip

SLOTS, CURVES, KNOTS = 8192, 128, 9  # later features, which are the rarer ones, are left out
WEIGHTS = SLOTS + (CURVES + 2) * KNOTS  # the last two curves are those of the sides
WEIGHT, EVIDENCE, USES, FOR_A_WEIGHT = range(4)
_LONGEST = 256  # features of a row
_OWN = 4  # a row's first terms: two knots of the prediction's curve, and two of its side's
MOST_TERMS = 2 * _LONGEST + _OWN
_EVERY_ROW = 1 << 14  # past this many rows a sample is learned, so that long runs lose no time
_RATE = 0.002  # of the descent on the pinball loss
_MEMORY = 1000.0  # errors
_LEAST_SIZE = 0.02  # of the mean error; errors of exactly 0 would drive a logarithm down for ever
_WIDEST = 8.0  # the logarithm of a factor
_LARGEST = 1e200  # a prediction past this comes from a learner that has diverged
TOTALS = np.dtype(
    [
        (name, "f8")
        for name in (
            "rows",  # with a label, sampled or not, since the errors were begun
            "errors",  # how many are behind the level
            "settled",  # whether they are those of a finished model, so that all count alike
            "mean",  # of their sizes
            "level",  # the mean error, over the rows' factors
            "caution",  # the logarithm of a factor on every width. It fades as errors are learned
            "tail_caution",  # the same, on what lies beyond the tracked interval
            "lowest",  # of the labels, or 0
            "curves",  # in use, after that of the prediction
            "fitted",  # rows that the weights have learned
            "centre",  # the mean of their sums
            "bias",  # the recent mean of their errors
            "agreement",  # of the sums with the errors
            "evidence",  # the same of the sums with themselves
            "tried",  # tracked intervals
            "covered",
        )
    ]
)


class Spread(NamedTuple):
    totals: Any  # one `TOTALS`
    scores: Any  # one `ftrl.intervals.scores.SCORES`
    weights: Array  # (WEIGHTS, FOR_A_WEIGHT)
    curves: Ints  # (SLOTS,): the curve of a feature that has had a value other than 1, or 0
    moments: Array  # (CURVES, 3): the count, mean and mean deviation of each curve's values


Row = tuple[Ints, Array, float]  # slots, values, and the prediction
Terms = tuple[Ints, Array]  # scratch space: the weights that a row uses, and their values


@inline
def _add_curve(spread: Spread, terms: Terms, count: int, curve: int, value: float) -> int:
    """Add the two knots around a value, which lie a mean deviation apart."""
    mean, deviation = spread.moments[curve, 1], spread.moments[curve, 2]
    place = clip((value - mean) / (deviation + TINY), KNOTS // 2) + KNOTS // 2
    knot = min(max(int(place), 0), KNOTS - 2)
    for k in range(2):
        terms[0][count + k] = SLOTS + curve * KNOTS + knot + k
        terms[1][count + k] = place - knot if k else 1.0 - (place - knot)
    return count + 2


@loop
def _gather(spread: Spread, row: Row, terms: Terms) -> tuple[int, float]:
    """Find a row's terms. Return their count, and their sum without that of a side."""
    (slots, values, prediction), count, total = row, _OWN, -spread.totals[0].centre
    _add_curve(spread, terms, 0, 0, prediction)
    terms[0][2], terms[0][3], terms[1][2], terms[1][3] = 0, 0, 0.0, 0.0
    for i in range(min(len(slots), _LONGEST)):
        if slots[i] < SLOTS and spread.curves[slots[i]]:
            count = _add_curve(spread, terms, count, spread.curves[slots[i]], values[i])
        elif slots[i] < SLOTS and values[i] == 1:
            terms[0][count], terms[1][count], count = slots[i], 1.0, count + 1
    for i in range(count):
        total += spread.weights[terms[0][i], WEIGHT] * terms[1][i]
    return count, total


@inline
def _with_side(spread: Spread, terms: Terms, total: float, above: bool) -> float:
    """Add the terms of an error above the prediction, or below it. Return the new sum."""
    for k in range(2):
        terms[0][2 + k], terms[1][2 + k] = terms[0][k] + (CURVES + above) * KNOTS, terms[1][k]
        total += spread.weights[terms[0][2 + k], WEIGHT] * terms[1][k]
    return total


@inline
def _factor(totals: Any, total: float) -> float:
    """Return the factor on a row's error size.

    Its logarithm is shrunk by how reliable such predictions have been.
    """
    trust = min(max(totals.agreement / (totals.evidence + 2.0), 0.0), 1.2)
    return math.exp(clip(trust * total, _WIDEST))


@inline
def _follow(moments: Array, value: float) -> None:
    moments[0] = min(moments[0] + 1, 1e4)
    step = value - moments[1]
    if moments[0] > 10 and moments[2] > 0:
        step = clip(step, 10 * moments[2])
    moments[1] += step / moments[0]
    moments[2] += (abs(step) - moments[2]) / moments[0] if moments[0] > 1 else 0.0


@inline
def _follow_numbers(spread: Spread, row: Row) -> None:
    (slots, values, prediction), totals = row, spread.totals[0]
    if totals.rows:  # the first prediction is 0, whatever the labels' size
        _follow(spread.moments[0], prediction)
    for i in range(min(len(slots), _LONGEST)):
        if slots[i] < SLOTS:
            if values[i] != 1 and not spread.curves[slots[i]] and totals.curves + 1 < CURVES:
                totals.curves += 1
                spread.curves[slots[i]] = totals.curves
            if spread.curves[slots[i]]:
                _follow(spread.moments[spread.curves[slots[i]]], values[i])


@inline
def _learn_factor(spread: Spread, terms: Terms, count: int, total: float, ratio: float) -> None:
    """Learn from the ratio of an error to the level."""
    totals, weights = spread.totals[0], spread.weights
    used = math.log(_factor(totals, total))
    kept = 1.0 - 4.0 / (totals.errors + 400.0)
    totals.agreement = kept * totals.agreement + total * (used + min(ratio / math.exp(used), 5) - 1)
    totals.evidence = kept * totals.evidence + total * total

    # The features share one prior variance, so that many useless ones add little noise.
    variance, strength = 1.0, 2.0 * count - 2.0
    for i in range(count):
        prior = 4.0 if i < _OWN else strength
        variance += terms[1][i] ** 2 / (prior + weights[terms[0][i], EVIDENCE])
    error = min(ratio * math.exp(-clip(total, _WIDEST)), 5.0) - 1.0
    # All the weights together would follow the last few errors. Taking their mean sum away leaves
    # the size of a usual error to the level, which is steadier. Then they can never remove a bias,
    # so they must not see one: it would push them ever further from those no longer in use.
    totals.fitted += 1
    totals.bias += (error - totals.bias) / min(totals.fitted, 30.0)
    error -= totals.bias
    totals.centre += total / totals.fitted
    for i in range(count):
        own, value = weights[terms[0][i]], terms[1][i]
        step = error * value / (variance * ((4.0 if i < _OWN else strength) + own[EVIDENCE]))
        own[WEIGHT], own[USES] = own[WEIGHT] + step, own[USES] + value
        own[EVIDENCE] += 0.3 * value * value / variance  # less than it is worth, as errors change
        totals.centre += step * own[USES] / totals.fitted


@inline
def _learn(spread: Spread, terms: Terms, count: int, total: float, error: float) -> None:
    totals, total = spread.totals[0], _with_side(spread, terms, total, error > 0)
    factor = _factor(totals, total)
    size = max(abs(error), _LEAST_SIZE * totals.mean)
    if totals.level > TINY and totals.errors >= 8:
        score, (low, high) = error / (totals.level * factor), tracked(spread.scores[0])
        add_score(spread.scores[0], score, (low, high), _RATE)
        totals.tried, totals.covered = totals.tried + 1, totals.covered + (low <= score <= high)
        if totals.errors >= 32:  # before, errors fall so fast that all would seem small
            _learn_factor(spread, terms, count, total, size / totals.level)
        size = min(size, 30 * totals.level * factor)
    # The first errors of a new model are by far its largest, so they must fade fast.
    memory = totals.errors if totals.settled else max(totals.errors / 8, totals.errors / 3 - 40)
    rate = 1.0 / min(1.0 + memory, _MEMORY)
    totals.level += rate * (size / factor - totals.level)
    totals.mean += rate * (size - totals.mean)
    totals.errors += 1
    totals.caution *= 1.0 - 1.0 / _MEMORY
    totals.tail_caution *= 1.0 - 1.0 / _MEMORY


@inline
def _cautious(spread: Spread, score: float) -> float:
    totals, scores = spread.totals[0], spread.scores[0]
    if totals.tail_caution:
        low, high = tracked(scores)
        inner = min(max(score, low), high)
        score = inner + (score - inner) * math.exp(totals.tail_caution)
    if totals.caution:
        score = scores["median"] + (score - scores["median"]) * math.exp(totals.caution)
    return score


@inline
def _is_sampled(rows: int) -> bool:
    """Pick the rows to learn. The hash keeps clear of any period in the data."""
    draw = rows * 0x1E3779B97F4A7C15 >> 40 & 0xFFFF
    return draw < 0x10000 // 64 or draw * rows < 0x10000 * _EVERY_ROW


@loop
def run(
    kept: Any, terms: Terms, rows: Any, scored: tuple[Any, Array], wanted: tuple[Array, Array]
) -> None:
    """Write each row's quantiles at some levels, and then learn its error if it has a label."""
    spread, (starts, slots, values, labels, weights) = Spread(*kept), rows
    totals, (loss, scores), (levels, out) = spread.totals[0], scored, wanted
    for r in range(len(labels)):
        labelled = weights[r] > 0 and not math.isnan(labels[r])
        sampled = labelled and (_is_sampled(int(totals.rows)) or totals.errors < 1000)
        if len(levels) or sampled:
            here, least = slice(starts[r], starts[r + 1]), -math.inf if totals.lowest < 0 else 0.0
            prediction = max(losses.prediction(loss, scores[r, 0]), least)
            row = slots[here], values[here], prediction
            count, total = _gather(spread, row, terms)
            for k in range(len(levels)):
                score = _cautious(spread, quantile(spread.scores[0], levels[k]))
                factor = _factor(totals, _with_side(spread, terms, total, score > 0))
                out[r, k] = max(prediction + totals.level * factor * score, least)
            if sampled and abs(prediction) < _LARGEST:
                _learn(spread, terms, count, total, labels[r] - prediction)
                _follow_numbers(spread, row)
        if labelled:
            totals.rows, totals.lowest = totals.rows + 1, min(totals.lowest, labels[r])
