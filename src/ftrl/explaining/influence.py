"""Tracing a target back to the settings and to every training row."""

import copy
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.explaining.linear import Linear, fits
from ftrl.explaining.replay import Learn, Replay, require_same, twin_of
from ftrl.explaining.training_data import ONE_PASS, Course, NoReplay, course_of, is_assembled
from ftrl.learners.abilities import Solves, Sweeps
from ftrl.learners.base import Batch
from ftrl.learners.judging import judge
from ftrl.learners.tape import Tape, Tracing, zeros_by_row
from ftrl.model.model import Model
from ftrl.model.scoring import predictions_of


@dataclass
class Target:
    """A function of the model's weights. With no ``gradient``, the progressive loss instead."""

    gradient: Array | None = None
    curvature: Array | None = None  # from `Solves.curvature`


class Trace:
    """Arrays with an entry for each training row, and ``slopes`` by setting."""

    def __init__(self, model: Model, training: Any, target: Target, replay: Replay) -> None:
        learner = model.settings.learner
        if not isinstance(learner, Solves | Sweeps):
            raise NoReplay(f"the {learner.name} learner cannot trace a result to its training rows")
        if is_assembled(model) and not learner.exact:
            raise NoReplay(
                "the model came from a merge or from Dask, so it has no one run to trace"
            )
        self._model, self._target, self._replay = model, target, replay
        self._course = course_of(model, training, "--training")
        self.influences, self.losses, self.labels, self.predictions = (
            zeros_by_row(model.rows) for _ in range(4)
        )
        self.files: list[tuple[str, int]] = []
        self.slopes: dict[str, tuple[float, float]] = {}
        self.loss: float | None = None  # the mean progressive loss, if that is the target
        if isinstance(learner, Solves):
            self._solve(learner)
        else:
            self._sweep(learner)
        rows = sum(count for _, count in self.files)
        self.influences, self.losses = self.influences[:rows], self.losses[:rows]

    def _require_own(self, batch: Batch, places: Ints) -> None:
        if places.max() >= self._model.rows or not fits(batch, self._model):
            raise self._course.mismatch()

    def _note_labels(self, batch: Batch, places: Ints, row_scores: Array) -> None:
        losses, _, _ = judge(self._model.labels.loss, row_scores, batch.labels)
        many = self._model.labels.loss.many_classes
        learned = ~np.isnan(batch.labels) & (batch.weights > 0)
        self.losses[places], self.labels[places] = np.where(learned, losses, np.nan), batch.labels
        self.predictions[places] = (
            np.exp(-losses) if many else predictions_of(self._model, row_scores)[:, 0]
        )

    def _sweep(self, learner: Sweeps) -> None:
        model, gradient = self._model, self._target.gradient
        twin, sweep, self._linear = twin_of(model, self._course), None, Linear(model)
        totals = np.zeros(2)  # of the weights and the weighted losses

        def learn(batch: Batch, places: Ints, is_new: bool) -> None:
            nonlocal sweep
            self._require_own(batch, places)
            if twin.labels.loss != model.labels.loss or twin.state.outputs > model.state.outputs:
                raise self._course.mismatch()
            sweep = sweep or learner.sweep(twin.state, tracing)
            row_scores = sweep.learn(batch, places)
            if is_new:
                self._note_labels(batch, places, self._linear.scores(batch))
            if gradient is None:
                losses = judge(model.labels.loss, row_scores, batch.labels)[0]
                totals[:] += batch.weights @ np.c_[~np.isnan(batch.labels), losses]

        with closing(Tape(self._replay.threads)) as tape:
            tracing = Tracing(model.labels.loss, tape, gradient is None, self._linear.owners)
            self.files = self._replay.play(twin, self._course, learn)
            require_same(twin, model, self._course)
            if sweep is None:
                raise self._course.mismatch()
            if gradient is not None:
                sweep.aim(gradient)
            sweep.back(self._linear.weights.shape, self.influences, self._replay.threads)
        self.slopes = sweep.slopes()
        if gradient is None and totals[0]:
            self.loss = float(totals[1] / totals[0])
            self.influences /= totals[0]
            self.slopes = {n: (v, slope / totals[0]) for n, (v, slope) in self.slopes.items()}

    def _read(self, course: Course, visit: Learn) -> None:
        """Visit a course's rows with the model's own slots, whatever order a merge gave them."""
        model, twin = self._model, Model.__new__(Model)
        twin.reset(model.settings)
        twin.begin(model.schema, model.labels)
        twin.vocabulary = copy.deepcopy(model.vocabulary)

        def checked(batch: Batch, places: Ints, is_new: bool) -> None:
            self._require_own(batch, places)
            visit(batch, places, is_new)

        self.files = self._replay.play(twin, course, checked)

    def _solve(self, learner: Solves) -> None:
        model, course, target = self._model, self._course, self._target
        gradient = 0 * Linear(model).weights if target.gradient is None else target.gradient
        closed_form = learner.influences(model.state, gradient[:, 0], target.curvature)
        lessons, shares = course.lessons, zeros_by_row(model.rows)  # how much each row counts

        def count(batch: Batch, places: Ints, _: bool) -> None:
            shares[places] += closed_form.discounts(batch)

        def remove(batch: Batch, places: Ints, is_new: bool) -> None:
            if is_new:
                self.influences[places], row_scores = closed_form.removals(batch, shares[places])
                self._note_labels(batch, places, row_scores[:, None])

        if (
            model.settings.learner.needs_order
            or len(lessons) > 1
            or lessons[0].options["passes"] > 1
        ):
            self._read(course, count)
        else:
            shares[:] = 1.0
        once = [replace(lesson, options={**lesson.options, **ONE_PASS}) for lesson in lessons]
        self._read(replace(course, lessons=once), remove)
        if course.has_stand_ins and not closed_form.balanced():
            raise course.mismatch()
        if target.gradient is None:
            self.influences[:] = np.nan
        else:
            self.slopes = closed_form.slopes()
