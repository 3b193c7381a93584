"""Dicts, one or a few at a time, in microseconds.

Whatever is out of the ordinary, errors included, is left to the batch path.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.features.respelling import eligible_groups, spellings_of
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.scan import NO_ROOM
from ftrl.model.core import Core
from ftrl.model.dicts.buffers import Buffers, Chain, Layout, Lookups
from ftrl.model.dicts.visiting import as_visitor
from ftrl.model.feeding.drift import LEAST_ROWS, Drift
from ftrl.model.feeding.matching import may_be_strange

Record = Mapping[Any, Any]
_NUMBERS = int, float
_FIRST_EXTRAS, _MOST_EXTRAS = 1 << 8, 1 << 18
_MORE_WEIGHTS = 4096
_AT_ONCE = 16  # rows of a list that go through the kernels together


class _Chains:
    """A model's chains, with up to ``extras`` features besides those of its columns.

    ``look`` and ``add`` are those of `Buffers.looking` and `Buffers.adding`, for ``one`` row.
    """

    def __init__(self, layout: Layout, extras: int, learns: bool) -> None:
        self.layout, self.extras, self._learns = layout, extras, learns
        self.one = Buffers(layout, 1, extras)
        self.predictions: Any = self.one.predictions[0].data
        self.make_room()

    def make_room(self) -> None:
        """Let the model grow. Call it again once ``add`` returns more than ``room``."""
        model, longest = self.layout.model, self.one.longest
        vocabulary = model.vocabulary
        more = max(_MORE_WEIGHTS // model.state.outputs, longest, len(vocabulary) // 4)
        if model.eviction:
            more = max(min(more, model.eviction.limit - len(vocabulary)), 0)
        self.room = len(vocabulary) + more
        self.counts_uses = model.eviction and model.eviction.uses is not None
        store = vocabulary.store((more + 2 * longest) * self._learns)
        eligible = eligible_groups(vocabulary, model.schema)
        spellings = spellings_of(
            vocabulary, eligible, (more + longest) * self._learns * bool(eligible.any())
        )
        self.lookups = Lookups(store, spellings, np.zeros(len(vocabulary.groups) + 1, np.int64))
        if self._learns:  # otherwise other threads may be reading the model
            model.state.make_room(self.room + longest, vocabulary.groups, model.state.outputs)
        learner = self.one.learner()
        self.look = self.one.looking(self.lookups, learner)
        self._many: tuple[Buffers, Chain] | None = None
        if self._learns:
            self.add = self.one.adding(self.lookups, learner)

    def many(self) -> tuple[Buffers, Chain]:
        """Return buffers for the rows of a list, and the chain that predicts them."""
        if not self._many:
            buffers = Buffers(self.layout, _AT_ONCE, self.extras)
            self._many = buffers, buffers.looking(self.lookups, buffers.learner())
        return self._many


class SingleRows:
    """Learns and predicts dicts for a model, until something else changes that model."""

    def __init__(self, core: Core, example: Record, learns: bool) -> None:
        self.core, self._learns = core, learns
        self._classifies, self._many = core.labels.loss.classifies, core.labels.loss.many_classes
        self._several = self._many or bool(core.settings.levels)  # predictions for a row
        self._meanings: dict[Any, float] = {}
        self._lay_out(example, _FIRST_EXTRAS)

    def _lay_out(self, example: Record, extras: int) -> None:
        layout = Layout(self.core, example, self._learns) if self.core.started else None
        self._take(_Chains(layout, extras, self._learns) if layout and layout.usable else None)

    def _take(self, chains: _Chains | None) -> None:
        self._chains = chains
        # A row's prediction, or NaN if it takes `predict`. Its caller needs no lock.
        self.quickly: Chain = lambda _: math.nan
        if chains and not self._several:
            self.quickly = as_visitor(chains.look, self.core.lock) if self._learns else chains.look

    def _enlarged(self, chains: _Chains, buffers: Buffers, row: Record) -> bool:
        """Make more room, if that is what the buffers lacked. Return whether to try again."""
        chains.layout.in_doubt[0] = False  # the batch path gives one warning of a misspelled key
        if again := buffers.status.item() == NO_ROOM and chains.extras < _MOST_EXTRAS:
            self._lay_out(row, 4 * chains.extras)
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
        chains = self._chains
        if chains and isinstance(weight, _NUMBERS) and 0 < weight <= LARGEST_NUMBER:
            try:
                label = self._meanings.get(y)
                label = self._meaning(y) if label is None else label
            except TypeError:  # a list or an array
                label = None
            if label is not None:
                one = chains.one
                one.label[0], one.weight[0] = label, weight
                if (size := chains.add(row)) >= 0:
                    core.rows += 1
                    if chains.counts_uses and core.eviction:
                        core.eviction.count(one.batch, len(core.vocabulary))
                    if size > chains.room:
                        core.sweep_if_due()
                        chains.make_room()
                        self._take(chains)
                    return None
                if self._enlarged(chains, one, row):
                    return self.learn(row, y, weight)
        return y, weight

    def predict_each(self, rows: list[Any], drift: Drift | None = None) -> Array | None:
        """Return what `Scorer.predict` would, or None if a row needs the batch path."""
        if not (chains := self._chains):
            return None
        step = _AT_ONCE if len(rows) >= _AT_ONCE else 1
        buffers, look = chains.many() if step > 1 else (chains.one, chains.look)
        found = np.empty((len(rows), buffers.predictions.shape[1]))
        for done in range(0, len(rows), step):
            start = min(done, len(rows) - step)  # the last rows may overlap those before
            part = slice(start, start + step)
            if math.isnan(look(rows[part] if step > 1 else rows[start])):
                return self.predict_each(rows) if self._enlarged(chains, buffers, rows[0]) else None
            found[part] = buffers.predictions
            if drift:
                drift.add(buffers.batch.part(done - start, step) if done > start else buffers.batch)
        return found if self._several else found[:, 0]

    def predict_familiar(self, rows: list[Any]) -> Array | None:
        """Like `predict_each`, but also leave rows that may deserve a warning to the batch path."""
        if not (chains := self._chains) or chains.layout.has_met_other_keys:
            return None
        unseen = chains.lookups.unseen
        unseen.fill(0)
        drift = self._drift if len(rows) >= LEAST_ROWS and self._drift.is_possible else None
        if drift:
            drift.restart()
        found = self.predict_each(rows, drift)
        if self._chains is not chains or chains.layout.has_met_other_keys:
            return None
        if drift and drift.moved_columns(least=1):
            del self._drift  # the model may have learned the new range since
            return None
        return None if may_be_strange(self.core.vocabulary.groups, unseen, len(rows)) else found

    @cached_property
    def _drift(self) -> Drift:
        return Drift(self.core)

    def predict(self, row: Record, as_batch: Callable[..., Array]) -> Any:
        """Return a row's prediction. ``as_batch`` is `Scorer.predict`, for an unusual row."""
        chains = self._chains
        if chains and not math.isnan(chains.look(row)):
            predictions = chains.predictions
        elif chains and self._enlarged(chains, chains.one, row):
            return self.predict(row, as_batch)
        else:
            predictions = as_batch([dict(row)], threads=1).reshape(-1).data
        if self._several:
            names: Sequence[Any] = self.core.settings.levels or self.core.labels.classes
            return dict(zip(names, predictions, strict=False))
        return predictions[0]
