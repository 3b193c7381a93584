"""Each column's part in the scores of many rows."""

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.batches import UNGROUPED, Group
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.inspecting.inspection import column_of

INTERCEPT = "(intercept)"
MOST_SINGLY = 2_000  # features outside any column or namespace; more are counted together


@loop
def _add_terms(rows: Batch, weights: Array, owners: Ints, pairs: Ints, out: Array) -> None:
    for r in range(len(out)):
        for j in range(u(rows.starts[r]), u(rows.starts[r + 1])):
            term, half = rows.slots[j], 0.5 * rows.values[j]
            for k in range(out.shape[2]):
                out[r, pairs[owners[term], 0], k] += half * weights[term, k]
                out[r, pairs[owners[term], 1], k] += half * weights[term, k]


@loop
def _add_parts(parts: Array, columns: Ints, out: Array) -> None:
    for r in range(len(out)):
        for part in range(len(columns)):
            for k in range(out.shape[2]):
                out[r, columns[part], k] += parts[r, part, k]


class Contributions:
    """Splits a frozen model's scores among ``names``. Two columns share an interaction evenly."""

    def __init__(self, core: Core) -> None:
        self._core, vocabulary = core, core.vocabulary
        self._places = {name: place for place, name in enumerate([INTERCEPT, *core.schema.views])}
        # Each term's two columns are the row of ``pairs`` that ``owners`` names: mostly its group.
        pairs, owners = list(map(self._pair, vocabulary.groups)), vocabulary.owners
        if vocabulary.has(UNGROUPED):  # the columns of a matrix
            singles = np.flatnonzero(owners == vocabulary.numbers([UNGROUPED], False))
            few, owners = len(singles) <= MOST_SINGLY, owners.copy()
            names = vocabulary.names(singles) if few else [column_of(UNGROUPED)]
            owners[singles] = len(pairs) + np.arange(len(names))
            pairs += [(self._place(name),) * 2 for name in names]
        self._weights = core.state.terms(vocabulary.owners).weights
        self._owners, self._pairs = owners, np.array(pairs, np.int64)
        if len(crosses := np.arange(len(owners), len(self._weights))):
            parents = owners[core.state.term_parents(crosses, len(owners))]
            self._owners = np.r_[owners, (crosses - len(owners) + len(pairs)).astype(np.uint32)]
            self._pairs = np.r_[self._pairs, self._pairs[parents, [0, 1]]]

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def _place(self, name: str) -> int:
        if self._core.schema.roles.get(name) == "ignore":  # dropped; trees may still ask for it
            return 0
        return self._places.setdefault(name, len(self._places))

    def _pair(self, group: Group) -> tuple[int, int]:
        if group == UNGROUPED:
            return 0, 0
        own = self._place(column_of(group._replace(crossed=None)))
        return own, self._place(column_of(group.crossed)) if group.crossed else own

    def of(self, batch: Batch, skipped: Flags) -> Array:
        """Return (rows, names, outputs); NaN for the rows that were skipped."""
        state, batch = self._core.state, batch.unlabelled()
        out = np.zeros((batch.rows, len(self._places), state.outputs))
        out[:, 0] = batch.offsets[:, None]
        rows = state.term_rows(batch, len(self._core.vocabulary))
        _add_terms(rows, self._weights, self._owners, self._pairs, out)
        slots, added = state.added(batch)
        if len(slots):
            _add_parts(added, np.where(slots >= 0, self._pairs[self._owners[slots], 0], 0), out)
        # Where the labels were never negative, the intercept keeps the score from being so.
        out[:, 0, 0] += np.maximum(state.floor[0] - out[..., 0].sum(axis=1), 0.0)
        out[skipped] = np.nan
        return out

    def columns(self, batch: Batch, skipped: Flags) -> dict[str, Array]:
        """Return the parts as columns to write."""
        parts, many = self.of(batch, skipped), self._core.labels.loss.many_classes
        classes = [f", {name}" * many for name in [*self._core.classes, ""]]
        return {
            f"part({name}{classes[k]})": parts[:, place, k].copy()
            for name, place in self._places.items()
            for k in range(parts.shape[2])
        }
