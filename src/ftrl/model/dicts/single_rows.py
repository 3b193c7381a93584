"""Dicts, one at a time, in microseconds.

Whatever is out of the ordinary, errors included, is left to the batch path.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.scan import NO_ROOM
from ftrl.model.core import Core
from ftrl.model.dicts.kernels import OneRow
from ftrl.model.feeding.drift import LEAST_ROWS, Drift
from ftrl.model.feeding.matching import may_be_strange

Record = Mapping[Any, Any]
_NUMBERS = int, float
_FIRST_EXTRAS, _MOST_EXTRAS = 1 << 8, 1 << 18
_PROBES = 7  # rows of a list, which show whether its numbers may have moved


class SingleRows:
    """Learns and predicts dicts for a model, until something else changes that model."""

    def __init__(self, core: Core, example: Record, learns: bool) -> None:
        self.core, self._learns = core, learns
        self._classifies, self._many = core.labels.loss.classifies, core.labels.loss.many_classes
        self._several = self._many or bool(core.settings.levels)  # predictions for a row
        self._meanings: dict[Any, float] = {}
        self._take(OneRow(core, _FIRST_EXTRAS, example, learns) if core.started else None)

    def _take(self, one: OneRow | None) -> None:
        self._row = one if one and one.usable else None
        # A row's prediction, or NaN if it takes `predict`.
        self.quickly = self._row.look if self._row and not self._several else lambda _: math.nan

    def _enlarged(self, one: OneRow, row: Record) -> bool:
        """Make more room, if that is what a row lacked. Return whether to try it again."""
        if again := one.status.item() == NO_ROOM and one.extras < _MOST_EXTRAS:
            self._take(OneRow(self.core, 4 * one.extras, row, self._learns))
        return bool(again)

    def _meaning(self, y: Any) -> float | None:
        """Return a label's number, or None if it is missing, bad or new."""
        number = self.core.labels.known_number(y)
        if number is None or (self._many and number >= self.core.state.outputs):
            return None
        if self._classifies and len(self._meanings) < 10_000:
            self._meanings[y] = number
        return number

    def learn(self, row: Record, y: Any, weight: float) -> tuple[Any, Any] | None:
        """Learn a row. Or return its label and weight, if it needs the batch path."""
        core, settings = self.core, self.core.settings
        if y is None:
            if settings.label not in row:
                raise FtrlError("give the row's label, as in learn_one(row, y)")
            y = row[settings.label]
        if settings.weight is not None and weight == 1:
            weight = row.get(settings.weight, 1.0)
        one = self._row
        if one and isinstance(weight, _NUMBERS) and 0 < weight <= LARGEST_NUMBER:
            try:
                label = self._meanings.get(y)
                label = self._meaning(y) if label is None else label
            except TypeError:  # a list or an array
                label = None
            if label is not None:
                one.label[0], one.weight[0] = label, weight
                if (size := one.add(row)) >= 0:
                    core.rows += 1
                    if one.counts_uses and core.eviction:
                        core.eviction.count(one.batch, len(core.vocabulary))
                    if size > one.room:
                        core.sweep_if_due()
                        one.make_room()
                        self._take(one)
                    return None
                if self._enlarged(one, row):
                    return self.learn(row, y, weight)
        return y, weight

    def predict_each(self, rows: Sequence[Record]) -> Array | None:
        """Return what `Scorer.predict` would, or None if a row needs the batch path."""
        if not (one := self._row):
            return None
        if self._several:
            found = np.empty((len(rows), len(one.predictions)))
            for place, row in enumerate(rows):
                found[place] = math.nan if math.isnan(one.look(row)) else one.predictions
        else:
            found = np.fromiter(map(one.look, rows), float, len(rows))
        if math.isnan(np.vdot(found, found)):  # the quickest test for any NaN
            one.look(row := rows[np.isnan(found).nonzero()[0][0]])
            return self.predict_each(rows) if self._enlarged(one, row) else None
        return found

    def predict_familiar(self, rows: Sequence[Record]) -> Array | None:
        """Like `predict_each`, but also leave rows that may deserve a warning to the batch path."""
        if not (one := self._row) or one.has_met_other_keys:
            return None
        one.unseen[:] = 0
        found = self.predict_each(rows)
        if self._row is not one or one.has_met_other_keys:
            return None
        strange = may_be_strange(self.core.vocabulary.groups, one.unseen, len(rows))
        return None if strange or self._may_have_moved(one, rows) else found

    @cached_property
    def _drift(self) -> Drift:
        return Drift(self.core)

    def _may_have_moved(self, one: OneRow, rows: Sequence[Record]) -> bool:
        if len(rows) < LEAST_ROWS or not self._drift.is_possible:
            return False
        self._drift.restart()
        for row in rows[:: len(rows) // _PROBES]:
            one.look(row)
            self._drift.add(one.batch)
        if moved := bool(self._drift.moved_columns(least=1)):
            del self._drift  # the model may have learned the new range since
        return moved

    def predict(self, row: Record, as_batch: Callable[..., Array]) -> Any:
        """Return a row's prediction. ``as_batch`` is `Scorer.predict`, for an unusual row."""
        one = self._row
        if one and not math.isnan(one.look(row)):
            predictions = one.predictions
        elif one and self._enlarged(one, row):
            return self.predict(row, as_batch)
        else:
            predictions = as_batch([dict(row)], threads=1).reshape(-1).data
        if self._several:
            names: Sequence[Any] = self.core.settings.levels or self.core.labels.classes
            return dict(zip(names, predictions, strict=False))
        return predictions[0]
