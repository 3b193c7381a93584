"""The backward sweep through the adaptive learner, with its tuned hyperparameters held fixed.

The replay notes each row's strengths, forgetting rates, scaled values and working loss. What
remains is a smooth map from evidence to evidence, and that is differentiated exactly.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import wild, working
from ftrl.learners.adaptive.engine import Driver
from ftrl.learners.adaptive.loop import run
from ftrl.learners.adaptive.moves import AFTER_ROW, SOURCE, waiting
from ftrl.learners.adaptive.second_look.choosing import FirstLook, targets_of
from ftrl.learners.adaptive.second_look.trees import derivative as trees
from ftrl.learners.adaptive.second_look.window import Window
from ftrl.learners.adaptive.state import AdaptiveState
from ftrl.learners.adaptive.update import decide, evidence, retained
from ftrl.learners.base import SOFTMAX, Batch
from ftrl.learners.judging import judge
from ftrl.learners.tape import Segment, Sweep, Tracing, cuts, through_softmax
from ftrl.maths import scores

# By row and class: the working slope g and curvature h, their derivatives in the score and in
# the loss's shape, the class's probability under softmax, and two of the shared figures.
FIGURES = 9
G, H, G_SCORE, H_SCORE, G_SHAPE, H_SHAPE, CHANCE, UNIT, CONFIDENCE = range(FIGURES)
# By step: the weight, its variance, its slope in the threshold, the others' variance, the
# share that was forgotten, the slope of the retained z in -H, and the changes in z and H.
# Single precision is enough for these, as no error builds up in them, and halves the traffic.
STEP_WIDTH = 8
W, V, SHRINK, OTHERS, LOST, LEAK, Z_CHANGE, H_CHANGE = range(STEP_WIDTH)
_STEP = 1e-6


@formula
def _secant(low: float, middle: float, high: float, step: float) -> float:
    """Return a central difference, or beside a jump the gentler one-sided one."""
    left, right = (middle - low) / step, (high - middle) / step
    if abs(left - right) <= 0.01 * abs(left + right):
        return 0.5 * (left + right)
    return left if abs(left) < abs(right) else right


@loop
def _differentiate(loss: scores.ScoreLoss, notes: Array, figures: Array) -> None:
    """Fill in the derivatives of each row's g and h. ``notes`` has its score, kink and label."""
    kind, shape = loss
    for r in range(len(notes)):
        s, kink, y = notes[r, 0], notes[r, 1], notes[r, 2]
        g, h = figures[r, 0, G], figures[r, 0, H]
        if g == 0 and h == 0:
            continue
        g0, h0 = working.quadratic(loss, kink, s, y)
        weight = (abs(g) + h) / (abs(g0) + h0)
        for which in range(2 if shape > 0 else 1):
            unit = shape if which else kink if kind == scores.HUBER and kink > 0 else 1.0
            step = _STEP * unit
            ds, dshape = (0.0, step) if which else (step, 0.0)
            g1, h1 = working.quadratic((kind, shape - dshape), kink, s - ds, y)
            g2, h2 = working.quadratic((kind, shape + dshape), kink, s + ds, y)
            figures[r, 0, G_SCORE + 2 * which] = weight * _secant(g1, g0, g2, step)
            figures[r, 0, H_SCORE + 2 * which] = weight * _secant(h1, h0, h2, step)
        if kind == scores.QUANTILE or kind == scores.HINGE:  # g is a step: take it as smoothed
            figures[r, 0, G_SCORE] = h


@loop
def _differentiate_classes(labels: Array, figures: Array) -> None:
    """As `_differentiate`, given the probabilities. A class's h depends on its own g alone."""
    for r in range(len(labels)):
        for k in range(figures.shape[1]):
            p, hit = figures[r, k, CHANCE], 1.0 if k == labels[r] else 0.0
            low = working.class_curvature(p - hit - _STEP, hit)
            middle = working.class_curvature(p - hit, hit)
            high = working.class_curvature(p - hit + _STEP, hit)
            size = abs(p - hit) + middle
            weight = (abs(figures[r, k, G]) + figures[r, k, H]) / size if size > 0 else 0.0
            figures[r, k, G_SCORE] = weight * p
            figures[r, k, H_SCORE] = weight * p * _secant(low, middle, high, _STEP)


@loop
def _watch(arguments: Any, mechanism: Any, figures: Array, fresh: Array, notes: Array) -> None:
    """Run the learner's own loop a row at a time, and note what it used."""
    state, loss, ahead, sparsity, batch, scratch, out, moves = arguments
    starts, slots, members, values, labels, weights, offsets = batch
    groups, shared = state[1], state[4]
    for r in range(len(labels)):
        own, first = members[starts[r] : starts[r + 1]], starts[r] - starts[0]
        common = shared[at.COMMON]
        for j in range(len(own)):
            mechanism[0, u(first + j)] = groups[at.STRENGTH, own[j]] * common
        for k in range(len(scratch)):
            figures[r, k, UNIT], figures[r, k, CONFIDENCE] = shared[at.UNIT], shared[at.CONFIDENCE]
        one = slice(r, r + 1)
        row = starts[r : r + 2], slots, members, values, labels[one], weights[one], offsets[one]
        run(state, loss, ahead, sparsity, row, scratch, out[one], moves)
        if math.isnan(labels[r]) or weights[r] == 0:
            continue
        for j in range(len(own)):
            mechanism[1, u(first + j)] = groups[at.DRIFT, own[j]]
        for k in range(len(scratch)):
            figures[r, k, G] = scratch[k, at.SUMS, at.SLOPE]
            figures[r, k, H] = scratch[k, at.SUMS, at.CURVE]
            fresh[r, k] = scratch[k, at.SUMS, at.FRESH]
        notes[r, 0], notes[r, 1] = shared[at.KINK], scratch[0, at.SUMS, at.LABEL]


@loop
def _steps(
    rows: Any, state: Array, mechanism: Array, figures: Array, sparsity: float, out: Any
) -> None:
    (starts, members, values), (steps, exact) = rows, out
    for k in range(figures.shape[1]):
        for r in range(len(figures)):
            start, stop, variance = u(starts[r]), u(starts[r + 1]), 0.0
            g, h, threshold = figures[r, k, G], figures[r, k, H], sparsity * figures[r, k, UNIT]
            for j in range(start, stop):
                i = members[j]
                w, v = decide(state[i, k, at.Z], mechanism[0, j] + state[i, k, at.H], threshold)
                steps[k, j, W], steps[k, j, V] = w, v
                exact[j - start, 0], exact[j - start, 1] = w, v
                steps[k, j, SHRINK] = ((w < 0) - (w > 0)) * math.sqrt(v)
                variance += v * values[j] * values[j]
            for j in range(start, stop):
                i, x, drift = members[j], values[j], 1.0 * mechanism[-1, j]
                others = variance - exact[j - start, 1] * x * x
                dz, dH = evidence(g, h, x, exact[j - start, 0], others)
                z, curvature, f = state[i, k, at.Z], state[i, k, at.H], 1.0
                if len(mechanism) == 1:
                    drift = 0.0
                elif drift > 0:
                    f = retained(drift, curvature + dH)
                    dz, dH = (z + dz) * f - z, (curvature + dH) * f - curvature
                state[i, k, at.Z], state[i, k, at.H] = z + dz, curvature + dH
                steps[k, j, OTHERS] = others
                steps[k, j, LOST], steps[k, j, LEAK] = 1.0 - f, drift * f * (z + dz)
                steps[k, j, Z_CHANGE], steps[k, j, H_CHANGE] = dz, dH


@loop
def _step_back(
    rows: Any, by_row: Any, steps: Array, sparsity: float, adjoint: Array, out: Any, work: Any
) -> None:
    """A name that ends in ``_bar`` is the target's derivative in that quantity."""
    (starts, members, values), (strengths, figures, chances, seeds) = rows, by_row
    influences, setting_bars = out
    pulls, variance_bars, by_feature = work
    for r in range(len(figures) - 1, -1, -1):
        start, stop, influence = u(starts[r]), u(starts[r + 1]), 0.0
        for k in range(len(pulls)):
            g, h = figures[r, k, G], figures[r, k, H]
            g_bar = h_bar = variance_bar = 0.0
            for j in range(start, stop):
                i, x, f, w = members[j], values[j], 1.0 - steps[k, j, LOST], steps[k, j, W]
                z_bar, H_bar = adjoint[i, k, at.Z], adjoint[i, k, at.H]
                influence += z_bar * steps[k, j, Z_CHANGE] + H_bar * steps[k, j, H_CHANGE]
                z_bar, H_bar = z_bar * f, H_bar * f * f - z_bar * steps[k, j, LEAK]
                damping = 1.0 / (1.0 + h * steps[k, j, OTHERS])
                curve_bar = (H_bar - z_bar * w) * x * x * damping  # through h, with d held
                scale_bar = z_bar * x * damping * g + curve_bar * h  # in ln d
                g_bar += z_bar * x * damping
                h_bar += curve_bar - scale_bar * steps[k, j, OTHERS] * damping
                others_bar = -scale_bar * h * damping
                variance_bar += others_bar
                adjoint[i, k, at.Z], adjoint[i, k, at.H] = z_bar, H_bar
                by_feature[k, j - start, 0], by_feature[k, j - start, 1] = damping, others_bar
            pulls[k] = g_bar * figures[r, k, G_SCORE] + h_bar * figures[r, k, H_SCORE]
            variance_bars[k] = variance_bar
            setting_bars[2] += g_bar * figures[r, k, G_SHAPE] + h_bar * figures[r, k, H_SHAPE]
        through_softmax(pulls, chances[r])
        threshold, threshold_bar, strength_bar = sparsity * figures[r, 0, UNIT], 0.0, 0.0
        for k in range(len(pulls)):
            score_bar, h = pulls[k] + seeds[r, k] * figures[r, k, CONFIDENCE], figures[r, k, H]
            for j in range(start, stop):
                i, x, w, v = members[j], values[j], steps[k, j, W], steps[k, j, V]
                damping, others_bar = by_feature[k, j - start, 0], by_feature[k, j - start, 1]
                w_bar = x * (score_bar - adjoint[i, k, at.Z] * h * x * damping)
                w_bar *= threshold == 0 or w != 0
                shrink_bar = w_bar * steps[k, j, SHRINK]
                v_bar = (variance_bars[k] - others_bar) * x * x
                precision_bar = v * (0.5 * threshold * shrink_bar - w_bar * w - v_bar * v)
                adjoint[i, k, at.Z] -= w_bar * v
                adjoint[i, k, at.H] += precision_bar
                threshold_bar += shrink_bar
                strength_bar += precision_bar * strengths[j]
        influences[r] = influence
        setting_bars[0] += threshold_bar * figures[r, 0, UNIT]
        setting_bars[1] += strength_bar


class AdaptiveSweep(Sweep, Driver):
    """Drives the learner's own loop, and notes what each row used."""

    def __init__(self, state: AdaptiveState, tracing: Tracing) -> None:
        super().__init__(tracing)
        self.state, self._setting_bars = state, np.zeros(3)
        state.engine.driver = self
        # What the second look saw, and the target's gradient in the trees' values.
        self._window: Window | None = None
        self._first_look: FirstLook | None = None
        self._window_places: list[Ints] = []
        self._by_node: Array = np.zeros(0)
        # The tape refers to slots, so the crosses must stay where they will be in the end.
        state.crosses.begin_at(state.engine, max(tracing.slots, state.crosses.slots.start))

    def edited(self, change: np.ndarray) -> None:
        self.tape.write([change])

    def again(self) -> None:
        self._places, self._is_scored = np.concatenate(self._window_places), False

    def learn(self, batch: Batch, places: Ints) -> Array:
        state, self._places, self._is_scored = self.state, places, True
        if state.window and not state.engine.shared[at.REPEATS]:
            self._window = state.window
            self._window_places.append(places[batch.learned])
        elif self._window and not (state.window or self._first_look):
            self._first_look = state.first_look()  # the next run begins
        return state.learn(batch)

    def aim(self, gradient: Array) -> None:
        additions, terms = self.state.additions, len(self.owners)
        super().aim(additions.linear_share * gradient[:terms])
        self._by_node = gradient[terms:]

    def back(self, shape: tuple[int, ...], influences: Array, threads: int) -> None:
        super().back(shape, influences, threads)
        if self._window and self._by_node.any():
            first, forest = self._first_look or self.state.first_look(), self.state.additions.forest
            first = replace(first, outputs=forest.values.shape[1])
            rows = self._window.last_rows(self._window.fitting(first.outputs))
            found = trees.influences(forest, rows, targets_of(first, rows), self._by_node)
            influences[np.concatenate(self._window_places)[-rows.rows :]] += found

    def run(self, *arguments: Any) -> None:
        *settings, arrays, scratch, out, moves = arguments
        batch, engine = Batch(*arrays), self.state.engine
        # The loop edits the evidence after some rows, and a segment must end at each of them.
        learned = engine.rows + np.cumsum(~np.isnan(batch.labels) & (batch.weights > 0))
        edits = np.r_[wild.FIRST, waiting(moves)[:, AFTER_ROW]]
        stops = learned.searchsorted(edits[edits > engine.rows]) + 1
        ends = {0, *(b for _, b in cuts(batch, out.shape[1])), *stops[stops < batch.rows].tolist()}
        for a, b in pairwise(sorted(ends)):
            queued, rows = waiting(moves), engine.rows
            self._record(*settings, tuple(batch.part(a, b)), scratch, out[a:b], moves)
            if len(made := queued[: len(queued) - len(waiting(moves)), SOURCE:]):
                self.edited(made.copy())
            if rows < engine.rows == wild.FIRST and not engine.features[: engine.slots].any():
                self.edited(np.zeros(1))  # a label was wild, and the learner has started again

    def _record(self, *arguments: Any) -> None:
        (features, *_), loss, _, _, arrays, _, out, _ = arguments
        batch = Batch(*arrays)
        segment = self.begin(features[:, : out.shape[1]], batch.starts, batch.slots)
        mechanism = np.zeros((2, len(segment.members)), np.float32)  # strengths, then drifts
        figures, fresh = np.zeros((*out.shape, FIGURES)), np.zeros(out.shape)
        notes = np.zeros((batch.rows, 2))  # the kink, and the label as it was learned
        _watch(arguments, mechanism, figures, fresh, notes)
        if loss[0] == SOFTMAX:
            figures[..., CHANCE] = judge(self.loss, fresh, batch.labels)[2]
            _differentiate_classes(batch.labels, figures)
        else:
            _differentiate(loss, np.c_[fresh, notes], figures)
        seeds = np.zeros(out.shape)
        if self.progressive and self._is_scored:
            seeds = judge(self.loss, out, batch.labels)[1] * batch.weights[:, None]
        values = batch.values[batch.starts[0] : batch.starts[-1]].copy()  # for the tape's thread
        places, self._places = np.split(self._places, [batch.rows])
        self.write(segment, values, seeds, places, mechanism[: 1 + mechanism[1].any()], figures)

    def score_only(self, slots: Ints, values: Array, output: int) -> None:
        engine, seeds = self.state.engine, np.ones((1, 1))
        segment = self.begin(engine.features, np.array([0, len(slots)]), slots, output)
        strengths = engine.groups[self.owners[slots], at.STRENGTH] * engine.shared[at.COMMON]
        figures = np.zeros((*seeds.shape, FIGURES))
        figures[..., [UNIT, CONFIDENCE]] = engine.shared[[at.UNIT, at.CONFIDENCE]]
        self.write(segment, values, seeds, slots[:0], strengths[None].astype(np.float32), figures)

    def steps(self, segment: Segment, *notes: Any) -> Array:
        mechanism, figures = notes
        steps: Any = np.empty((figures.shape[1], len(segment.members), STEP_WIDTH), np.float32)
        out = steps, np.empty((np.diff(segment.starts).max(), 2))
        _steps(segment[:3], segment.before, mechanism, figures, self.state.engine.sparsity, out)
        return np.asarray(steps)

    def step_back(self, adjoint: Array, steps: Array, segment: Segment, *notes: Any) -> Array:
        mechanism, figures = notes
        by_row = mechanism[0], figures, figures[..., CHANCE].copy(), segment.seeds
        out, longest = (np.empty(len(figures)), self._setting_bars), np.diff(segment.starts).max()
        work = *np.empty((2, len(steps))), np.empty((len(steps), longest, 2))
        _step_back(segment[:3], by_row, steps, self.state.engine.sparsity, adjoint, out, work)
        return out[0]

    def slopes(self) -> dict[str, tuple[float, float]]:
        sparsity_bar, strength_bar, shape_bar = self._setting_bars.tolist()
        slopes = {
            "sparsity": (self.state.engine.sparsity, sparsity_bar),
            "learned strengths": (1.0, strength_bar),  # as a factor on them all
        }
        if shape := self.state.engine.loss[1]:
            slopes["delta" if self.loss.name == "huber" else "quantile"] = shape, shape_bar
        return slopes
