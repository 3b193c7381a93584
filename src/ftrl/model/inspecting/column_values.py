"""What rows held in a column, read back from their features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.features.views import ABSENT, BIN, CALENDAR, CATEGORY, EXACT, VALUE, VIEWS, is_bin
from ftrl.io.batches import UNGROUPED
from ftrl.io.cells.tokens import is_whole, spell
from ftrl.learners.base import Batch
from ftrl.learners.pool import joined
from ftrl.model.core import Core
from ftrl.model.inspecting.inspection import column_of

_ZERO = 1e-299  # a view of amounts writes a zero as a tiny number, and a missing cell as 0


class Occurrences(NamedTuple):
    """The features of one view: each entry's row and slot. A row may have several, or none."""

    rows: Ints
    slots: Ints
    in_order: bool  # the values have an order of their own, as the hours of a day do


def _number_of(token: int, view: str) -> float:
    """Return the number that a token stands for, the middle of its bin, or NaN."""
    if is_bin(token):
        bits = VIEWS[view][1]
        middle = (2 * (token & (1 << 12 + bits) - 1) + 1) << 51 - bits
        return float(np.uint64(middle).view(float))
    return float(spell(token)) if is_whole(token) else np.nan


class ColumnValues:
    def __init__(self, core: Core, rows: Batch) -> None:
        self._core, self._rows = core, joined([rows])  # a part shares the arrays of its whole
        self._owners = np.repeat(np.arange(rows.rows), np.diff(rows.starts))
        self._groups: dict[str, list[int]] = {}
        for number, group in enumerate(core.vocabulary.groups):
            self._groups.setdefault(column_of(group), []).append(number)
        self._roles = core.schema.shown_roles()
        self._singles: dict[str, int] | None = None

    def numbers(self, column: str) -> Array | None:
        """Return each row's number, NaN where it has none; or None if the column is no amount.

        A learner that keeps only a number's bin gives the middle of that bin.
        """
        core, rows, out = self._core, self._rows, np.full(self._rows.rows, np.nan)
        if (slot := self._single(column)) is not None:
            own = rows.slots == slot
            return np.bincount(self._owners[own], rows.values[own], rows.rows).astype(float)
        by_kind = {self._kind(group): group for group in self._groups.get(column, [])[::-1]}
        if self._roles.get(column) == "numeric ids":
            return None
        if VALUE in by_kind:
            own = rows.groups == by_kind[VALUE]
            out[self._owners[own]] = rows.values[own]
            if ABSENT in by_kind:
                out[self._owners[(rows.groups == by_kind[ABSENT]) & (rows.values > 0)]] = np.nan
            elif core.vocabulary.groups[by_kind[VALUE]].view != "value":
                out[out == 0] = np.nan
            return np.where(np.abs(out) < _ZERO, 0.0, out)
        if (group := by_kind.get(EXACT, by_kind.get(BIN))) is None:
            return None
        own, view = rows.groups == group, core.vocabulary.groups[group].view
        tokens, which = np.unique(core.vocabulary.slot_tokens[rows.slots[own]], return_inverse=True)
        out[self._owners[own]] = np.array([_number_of(t, view) for t in tokens.tolist()])[which]
        return out

    def occurrences(self, column: str) -> Iterator[Occurrences]:
        """Yield each view whose features are values that a reader would recognise."""
        for group in self._groups.get(column, []):
            if (kind := self._kind(group)) in (CATEGORY, EXACT, CALENDAR):
                own = self._rows.groups == group
                yield Occurrences(self._owners[own], self._rows.slots[own], kind == CALENDAR)

    def shown(self, column: str) -> float | str:
        """Return the value of the first row, as far as the model knows it."""
        kinds = set(map(self._kind, self._groups.get(column, [])))
        numbers = self.numbers(column) if VALUE in kinds or not kinds else None
        if numbers is not None and not np.isnan(numbers[0]):
            return float(numbers[0])
        views = list(self.occurrences(column))
        slots = [view.slots[view.rows == 0] for view in views[-2 if CALENDAR in kinds else -1 :]]
        names = self.names(column, np.concatenate([np.zeros(0, np.uint32), *slots]))
        if not names:
            return "(missing)" if numbers is not None and not views else "(missing or new)"
        return ", ".join(dict.fromkeys(names[:3])) + ", …" * (len(names) > 3)

    def names(self, column: str, slots: Ints) -> list[str]:
        """Name features without their column: ``games``, ``hour=18`` or ``has free``."""
        names = self._core.vocabulary.names(slots)
        return [name[len(column) + 1 :] if name.startswith(column) else name for name in names]

    def _kind(self, group: int) -> int:
        return VIEWS.get(self._core.vocabulary.groups[group].view, (CATEGORY, 0))[0]

    def _single(self, column: str) -> int | None:
        """Return the slot of a column that is one feature, as a sparse matrix's are."""
        if column in self._groups:
            return None
        if self._singles is None:
            ungrouped = np.isin(self._rows.groups, self._groups.get(column_of(UNGROUPED), []))
            slots = np.unique(self._rows.slots[ungrouped])
            self._singles = dict(zip(self._core.vocabulary.names(slots), slots, strict=True))
        return self._singles.get(column)
