"""Tracing a target (a row's score, or a mean loss) back to the settings and training rows."""

import copy
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.explaining.linear import LinearPart, fits
from ftrl.explaining.replay import Replay, Visit, require_same, twin_of
from ftrl.explaining.training_data import (
    ONE_PASS,
    NoReplay,
    TrainingData,
    is_assembled,
    training_data_of,
)
from ftrl.learners.abilities import Solves, Sweeps
from ftrl.learners.base import Batch
from ftrl.learners.judging import judge
from ftrl.learners.tape import Tape, Tracing, zeros_by_row
from ftrl.model.core import Core
from ftrl.model.scoring import predictions_of


@dataclass
class Traced:
    """A function of the model's weights. With no ``gradient``, the progressive loss instead."""

    gradient: Array | None = None
    curvature: Array | None = None  # from `Solves.curvature`


class Trace:
    """Arrays with an entry for each training row, and ``slopes`` by setting."""

    def __init__(self, model: Core, training: Any, target: Traced, replay: Replay) -> None:
        learner = model.settings.learner
        if not isinstance(learner, Solves | Sweeps):
            raise NoReplay(f"the {learner.name} learner cannot trace a result to its training rows")
        if is_assembled(model) and not learner.exact:
            raise NoReplay(
                "the model came from a merge or from Dask, so it has no one run to trace"
            )
        if model.eviction and model.eviction.evicted:
            raise NoReplay(
                "the model has evicted features, so its result cannot be traced to its training "
                "rows. Train it with a larger --max-features"
            )
        self._model, self._target, self._replay = model, target, replay
        self._data = training_data_of(model, training, "--training")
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
            raise self._data.mismatch()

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
        twin, sweep, self._linear = twin_of(model, self._data), None, LinearPart(model)
        totals = np.zeros(2)  # of the weights and the weighted losses

        def learn(batch: Batch, places: Ints, is_new: bool) -> None:
            nonlocal sweep
            self._require_own(batch, places)
            if twin.labels.loss != model.labels.loss or twin.state.outputs > model.state.outputs:
                raise self._data.mismatch()
            sweep = sweep or learner.sweep(twin.state, tracing)
            row_scores = sweep.learn(batch, places)
            if is_new:
                self._note_labels(batch, places, self._linear.scores(batch))
            if gradient is None:
                losses = judge(model.labels.loss, row_scores, batch.labels)[0]
                totals[:] += batch.weights @ np.c_[~np.isnan(batch.labels), losses]

        with closing(Tape(self._replay.threads)) as tape:
            owners, slots = self._linear.owners, len(model.vocabulary)
            tracing = Tracing(model.labels.loss, tape, gradient is None, owners, slots)
            self.files = self._replay.play(twin, self._data, learn)
            require_same(twin, model, self._data)
            if sweep is None:
                raise self._data.mismatch()
            if gradient is not None:
                sweep.aim(gradient)
            sweep.back(self._linear.weights.shape, self.influences, self._replay.threads)
        self.slopes = sweep.slopes()
        if gradient is None and totals[0]:
            self.loss = float(totals[1] / totals[0])
            self.influences /= totals[0]
            self.slopes = {n: (v, slope / totals[0]) for n, (v, slope) in self.slopes.items()}

    def _read(self, data: TrainingData, visit: Visit) -> None:
        """Visit the training rows with the model's own slots, whatever order a merge gave them."""
        model, twin = self._model, Core(self._model.settings)
        twin.begin(model.schema, model.labels)
        twin.vocabulary = copy.deepcopy(model.vocabulary)

        def checked(batch: Batch, places: Ints, is_new: bool) -> None:
            self._require_own(batch, places)
            visit(batch, places, is_new)

        self.files = self._replay.play(twin, data, checked)

    def _solve(self, learner: Solves) -> None:
        model, data, target = self._model, self._data, self._target
        gradient = 0 * LinearPart(model).weights if target.gradient is None else target.gradient
        closed_form = learner.influences(model.state, gradient[:, 0], target.curvature)
        past_runs, shares = data.past_runs, zeros_by_row(model.rows)  # how much each row counts

        def count(batch: Batch, places: Ints, _: bool) -> None:
            shares[places] += closed_form.discounts(batch)

        def remove(batch: Batch, places: Ints, is_new: bool) -> None:
            if is_new:
                self.influences[places], row_scores = closed_form.removals(batch, shares[places])
                self._note_labels(batch, places, row_scores[:, None])

        if (
            model.settings.learner.needs_order
            or len(past_runs) > 1
            or (past_runs[0].options["passes"] or 1) > 1
        ):
            self._read(data, count)
        else:
            shares[:] = 1.0
        once = [
            replace(past_run, options={**past_run.options, **ONE_PASS}) for past_run in past_runs
        ]
        self._read(replace(data, past_runs=once), remove)
        if data.has_stand_ins and not closed_form.balanced():
            raise data.mismatch()
        if target.gradient is None:
            self.influences[:] = np.nan
        else:
            self.slopes = closed_form.slopes()
