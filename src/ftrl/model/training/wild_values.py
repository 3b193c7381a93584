"""Naming the numbers that lie far outside the rest of their column, whatever the learner."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl.learners.adaptive.wild import tame_range
from ftrl.model.core import Core
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Summary
from ftrl.model.training.observers import Observer

OUTERMOST = 20  # different values that are kept at each end of a column
GAP = 5.0  # widths of the other values' range
MOST_WILD, LEAST_ROWS, MOST_NAMED = 0.05, 100, 3  # a share of the rows; rows; columns
VALUE, COUNT, FILE, ROW = range(4)  # of such a value: the last two are where it first came
LABEL, WEIGHT, FIRST_GROUP = range(3)  # the columns that are watched


@inline
def _enter(end: Array, x: float, place: tuple[int, int]) -> None:
    """Count a value among the largest, which are in falling order."""
    at = 0
    while x < end[at, VALUE]:
        at += 1
    if x > end[at, VALUE]:
        for later in range(len(end) - 1, at, -1):
            for figure in range(ROW + 1):
                end[later, figure] = end[later - 1, figure]
        end[at, VALUE], end[at, COUNT], end[at, FILE], end[at, ROW] = x, 0, place[0], place[1]
    end[at, COUNT] += 1


@inline
def _watch_value(ends: Array, column: int, x: float, place: tuple[int, int]) -> None:
    if x >= ends[column, 0, OUTERMOST - 1, VALUE]:
        _enter(ends[column, 0], x, place)
    if -x >= ends[column, 1, OUTERMOST - 1, VALUE]:
        _enter(ends[column, 1], -x, place)


@loop
def _watch(ends: Array, columns: Ints, batch: Any, file: int, numbers: Ints) -> None:
    """``columns`` has each group's place in ``ends``, or 0 if it is not watched."""
    starts, _, groups, values, labels, weights, _ = batch
    for r in range(len(labels)):
        if weights[r] > 0 and not np.isnan(labels[r]):
            _watch_value(ends, LABEL, labels[r], (file, numbers[r]))
            _watch_value(ends, WEIGHT, weights[r], (file, numbers[r]))
            for j in range(starts[r], starts[r + 1] if len(columns) else 0):
                if columns[groups[j]] and values[j] != 0:  # 0 may be a missing number
                    _watch_value(ends, columns[groups[j]], values[j], (file, numbers[r]))


class WildValues(Observer):
    """Keeps the outermost values of the label, the weight and each column of numbers."""

    def __init__(self, core: Core) -> None:
        self._core, self._names = core, list[str]()
        self._files: dict[tuple[str, str], int] = {}
        self._columns: Ints = np.zeros(0, np.int64)
        self._ends: Array = np.zeros((0, 2, OUTERMOST, ROW + 1))

    def read(self, fed: Fed) -> None:
        if new := self._core.vocabulary.groups[len(self._columns) : fed.mark.extent.groups]:
            are_numbers = np.array([g.view in ("amount", "value") and not g.crossed for g in new])
            places = FIRST_GROUP + len(self._names) + np.cumsum(are_numbers) - 1
            self._columns = np.r_[self._columns, places * are_numbers]
            self._names += [new[i].column for i in np.flatnonzero(are_numbers)]
            more = FIRST_GROUP + len(self._names) - len(self._ends)
            self._ends = np.r_[self._ends, np.full((more, *self._ends.shape[1:]), -np.inf)]
        if self._names or not self._core.labels.loss.classifies or fed.batch.weights.max() != 1:
            file = self._files.setdefault((fed.origin.source, fed.origin.unit), len(self._files))
            columns, numbers = (
                self._columns[: len(self._columns) * bool(self._names)],
                fed.origin.numbers,
            )
            _watch(
                self._ends, columns, tuple(fed.batch), file, numbers.astype(np.int64, copy=False)
            )

    def finish(self, summary: Summary) -> None:
        core, found = self._core, []
        names = ["The label", "The row weight", *(f"The column {name!r}" for name in self._names)]
        for column in self._suspects() if summary.rows >= LEAST_ROWS else ():
            is_class = column == LABEL and core.labels.loss.classifies
            if not is_class and (wild := self._wild(column, summary.rows)):
                found.append(f"{names[column]} has {wild}.")
        if not found:
            return
        said = found[:MOST_NAMED]
        if len(found) > MOST_NAMED:
            said.append(f"So it is in {len(found) - MOST_NAMED:,} more of the columns.")
        said.append(
            "Correct any mistake, or leave its cell empty: only the adaptive learner withstands "
            "such values, if they are few and are not weights."
        )
        summary.notes.append(" ".join(said))

    def _suspects(self) -> list[int]:
        """Rule out the columns whose ends lie apart, with no gap that is wide beside that one."""
        values = np.c_[-self._ends[:, 1, :, VALUE], self._ends[:, 0, ::-1, VALUE]]
        with np.errstate(invalid="ignore"):  # an end that is not full has infinities
            gaps = np.diff(values)
        is_tame = (gaps > 0).all(axis=1) & (gaps.max(axis=1) <= GAP * gaps[:, OUTERMOST - 1])
        return np.flatnonzero(~is_tame).tolist()

    def _wild(self, column: int, rows: int) -> str | None:
        """Describe a column's wild values, if it has any."""
        entries = np.r_[self._ends[column, 0], self._ends[column, 1] * [-1, 1, 1, 1]]
        entries = entries[entries[:, COUNT] > 0]
        entries[np.abs(entries[:, VALUE]) < 1e-299, VALUE] = 0.0  # as an amount writes zero
        values, firsts = np.unique(entries[:, VALUE], return_index=True)
        low, high = tame_range(values, GAP) if len(values) else (0.0, 0.0)
        wild = entries[firsts[(values < low) | (values > high)]]
        if not 0 < (count := int(wild[:, COUNT].sum())) <= MOST_WILD * rows:
            return None
        value, _, file, row = min(wild.tolist(), key=lambda entry: entry[FILE:])
        source, unit = list(self._files)[int(file)]
        first = f"{value:.12g} in {source}, {unit} {row:.0f}"
        far = f"far from the others ({low:.6g} to {high:.6g})"
        return f"a value {far}: {first}" if count == 1 else f"{count:,} values {far}, first {first}"
