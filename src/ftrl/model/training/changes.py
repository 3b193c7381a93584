"""Noticing that a model is resumed on rows that are unlike those that it has learned."""

import numpy as np

from ftrl.model.core import Core
from ftrl.model.feeding.drift import LEAST_ROWS, Drift
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Summary
from ftrl.model.training.observers import Observer

_WATCHED_ROWS = 10_000
_FEW_VALUES, _ROWS_FOR_EACH = 20, 25  # a category with so few values, this well known, is settled


class Changes(Observer):
    """Names the numbers that have moved far, and the settled categories whose values are new."""

    def __init__(self, core: Core) -> None:
        self._drift, self._groups = Drift(core), list(core.vocabulary.groups)
        known = np.bincount(core.vocabulary.owners, minlength=len(self._groups))
        is_category = [bool(g.column) and not (g.view or g.crossed) for g in self._groups]
        self._settled = (known <= min(_FEW_VALUES, core.rows // _ROWS_FOR_EACH)) & is_category
        self._slots, self._left = len(core.vocabulary), _WATCHED_ROWS
        self._rows, self._new = 0, np.zeros(len(self._groups), np.int64)

    def read(self, fed: Fed) -> None:
        if self._left:
            rows = fed.batch.part(0, min(fed.batch.rows, self._left))
            self._drift.add(rows)
            own = slice(rows.starts[0], rows.starts[-1])
            groups = rows.groups[own][rows.slots[own] >= self._slots]
            self._new += np.bincount(groups, minlength=len(self._new))[: len(self._new)]
            self._rows += rows.rows
            self._left = 0 if fed.overfills else self._left - rows.rows  # then slots are renumbered

    def finish(self, summary: Summary) -> None:
        moved = [f"{name} (usually {usual})" for name, usual in self._drift.moved_columns().items()]
        are_new = self._settled & (2 * self._new > self._rows) & (self._rows >= LEAST_ROWS)
        renamed = [self._groups[number].column for number in np.flatnonzero(are_new)]
        found = [f"most numbers of {', '.join(moved[:10])} lie far from the earlier ones"] * bool(
            moved
        )
        found += [f"most values of {', '.join(renamed[:10])} are new"] * bool(renamed)
        if found:
            summary.notes.append(
                f"In these rows, {', and '.join(found)}. If a unit or a spelling has changed by "
                "mistake, correct it, and resume the earlier model again."
            )
