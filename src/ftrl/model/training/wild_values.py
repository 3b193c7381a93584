"""Naming the numbers that lie far outside the rest of their column, whatever the learner."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.gathering import pick, rest
from ftrl._native.intrinsics import load_word, lowest_bit, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, bits, load, padded
from ftrl.learners.adaptive.wild import tame_range
from ftrl.learners.tiles import MOST_ROWS, Tile, is_learned, tile_at
from ftrl.model.core import Core
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Summary
from ftrl.model.training.observers import Observer

OUTERMOST = 20  # different values that are kept at each end of a column
GAP = 5.0  # widths of the other values' range
MOST_WILD, LEAST_ROWS, MOST_NAMED = 0.05, 100, 3  # a share of the rows; rows; columns
VALUE, COUNT, FILE, ROW = range(4)  # of such a value: the last two are where it first came
LEAST = OUTERMOST  # the values are in no order, and a copy of the least comes after them
LABEL, WEIGHT, FIRST_GROUP = range(3)  # the columns that are watched


@inline
def _places(end: Array, x: float) -> int:
    """Return a bit for each place that holds ``x``."""
    found = 0
    for j in range(0, OUTERMOST, LANES):
        found |= bits(load(end, VALUE, j) == x) << j
    return found


@inline
def _enter(end: Array, x: float, times: int, file: int, row: int) -> None:
    """Count a value, if it is among the largest. ``end`` has their figures."""
    found = _places(end, x)
    if found:
        end[COUNT, u(lowest_bit(found))] += times
    elif x > end[VALUE, LEAST]:
        at = u(lowest_bit(_places(end, end[VALUE, LEAST])))
        end[VALUE, at], end[COUNT, at], end[FILE, at], end[ROW, at] = x, times, file, row
        for i in range(OUTERMOST):
            x = min(x, end[VALUE, i])
        end[VALUE, LEAST] = x


@inline
def _watch_rows(ends: Array, values: Array, file: int, numbers: Ints) -> None:
    """Watch some rows' labels or weights. Equal neighbours are entered together."""
    first = 0
    for r in range(1, len(values) + 1):
        if r == len(values) or values[r] != values[u(first)]:
            for side in range(2):
                x = (1 - 2 * side) * values[u(first)]
                if x >= ends[side, VALUE, LEAST]:
                    _enter(ends[side], x, r - first, file, numbers[u(first)])
            first = r


@inline
def _watch_eight(
    kept: Any, members: Ints, tile: Tile, values: Array, origin: tuple[int, Ints]
) -> None:
    """Watch up to eight columns of a tile, whose groups are ``members``."""
    (ends, columns, limits, marks), (first, width, count) = kept, tile
    high, low = pick(limits, 0, members, 0), -pick(limits, 1, members, 0)
    if bits(high == np.inf) == 0xFF:
        return
    for r in range(count):  # marking first spares a branch that could not be foreseen
        start = u(first + r * width)
        x = rest(values[start : start + u(len(members))], 0)
        present = bits(x != 0.0)  # 0 may be a missing number
        marks[2 * r], marks[2 * r + 1] = present & ~bits(x < high), present & ~bits(x > low)
    for top in range(0, count, 4):
        marked = load_word(marks, 2 * top)
        marked &= -1 if top + 4 <= count else (1 << 16 * (count - top)) - 1
        while marked:
            bit, marked = lowest_bit(marked), marked & marked - 1
            r, side, lane = top + (bit >> 4), u(bit >> 3 & 1), bit & 7
            group, x = members[u(lane)], values[u(first + r * width + lane)]
            end = ends[u(columns[group]), side]
            _enter(end, (1.0 - 2.0 * side) * x, 1, origin[0], origin[1][u(r)])
            limits[side, group] = end[VALUE, LEAST]


@loop
def _watch(kept: Any, batch: Any, with_labels: bool, file: int, numbers: Ints) -> None:
    _, _, groups, values, labels, weights, _ = batch
    ends, r = kept[0], 0
    while r < len(labels):
        first, width, count = tile_at(batch, r)
        rows, learned, r = slice(r, r + count), is_learned(batch, r), r + count
        if not learned:
            continue
        for j in range(first, first + width * count if len(ends) > FIRST_GROUP else first, LANES):
            prefetch(values, j)  # in their order, as they are read a few columns at a time
        _watch_rows(ends[WEIGHT], weights[rows], file, numbers[rows])
        if with_labels:
            _watch_rows(ends[LABEL], labels[rows], file, numbers[rows])
        for j in range(first, first + width if len(ends) > FIRST_GROUP else first, LANES):
            members, origin = groups[j : min(j + LANES, first + width)], (file, numbers[rows])
            _watch_eight(kept, members, (j, width, count), values, origin)


class WildValues(Observer):
    """Keeps the outermost values of the label, the weight and each column of numbers."""

    def __init__(self, core: Core) -> None:
        self._core, self._names = core, list[str]()
        self._files: dict[tuple[str, str], int] = {}
        # By group: its column, and what a value must reach to be among the outermost.
        self._columns: Ints = np.zeros(0, np.int64)
        self._limits: Array = np.zeros((2, 0))
        self._ends: Array = np.zeros((0, 2, ROW + 1, padded(LEAST + 1)))
        self._marks: Bytes = np.zeros(2 * MOST_ROWS + 8, np.uint8)

    def read(self, fed: Fed) -> None:
        if new := self._core.vocabulary.groups[len(self._columns) : fed.mark.extent.groups]:
            are_numbers = np.array([g.view in ("amount", "value") and not g.crossed for g in new])
            places = FIRST_GROUP + len(self._names) + np.cumsum(are_numbers) - 1
            self._columns = np.r_[self._columns, places * are_numbers]
            self._limits = np.hstack([self._limits, [np.where(are_numbers, -np.inf, np.inf)] * 2])
            self._names += [new[i].column for i in np.flatnonzero(are_numbers)]
            more = FIRST_GROUP + len(self._names) - len(self._ends)
            self._ends = np.r_[self._ends, np.full((more, *self._ends.shape[1:]), -np.inf)]
        with_labels = not self._core.labels.loss.classifies
        if self._names or with_labels or fed.batch.weights.max() != 1:
            file = self._files.setdefault((fed.origin.source, fed.origin.unit), len(self._files))
            kept = self._ends, self._columns, self._limits, self._marks
            numbers = fed.origin.numbers.astype(np.int64, copy=False)
            _watch(kept, tuple(fed.batch), with_labels, file, numbers)

    def finish(self, summary: Summary) -> None:
        found = []
        names = ["The label", "The row weight", *(f"The column {name!r}" for name in self._names)]
        for column in self._suspects() if summary.rows >= LEAST_ROWS else ():
            if wild := self._wild(column, summary.rows):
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
        ends = np.sort(self._ends[:, :, VALUE, :OUTERMOST])
        values = np.c_[-ends[:, 1, ::-1], ends[:, 0]]
        with np.errstate(invalid="ignore"):  # an end that is not full has infinities
            gaps = np.diff(values)
        is_tame = (gaps > 0).all(axis=1) & (gaps.max(axis=1) <= GAP * gaps[:, OUTERMOST - 1])
        return np.flatnonzero(~is_tame).tolist()

    def _wild(self, column: int, rows: int) -> str | None:
        """Describe a column's wild values, if it has any."""
        entries = np.r_[self._ends[column, 0].T, self._ends[column, 1].T * [-1, 1, 1, 1]]
        entries = entries[entries[:, COUNT] > 0]
        entries[np.abs(entries[:, VALUE]) < 1e-299, VALUE] = 0.0  # as an amount writes zero
        values, firsts = np.unique(entries[:, VALUE], return_index=True)
        low, high = tame_range(values, GAP) if len(values) else (0.0, 0.0)
        if column == WEIGHT and len(values) > 1 and values[-1] > rows * values[-2]:
            high = min(high, values[-2])  # it outweighs all the other rows, however alike those are
        wild = entries[firsts[(values < low) | (values > high)]]
        if not 0 < (count := int(wild[:, COUNT].sum())) <= MOST_WILD * rows:
            return None
        value, _, file, row = min(wild.tolist(), key=lambda entry: entry[FILE:])
        source, unit = list(self._files)[int(file)]
        first = f"{value:.12g} in {source}, {unit} {row:.0f}"
        far = f"far from the others ({low:.6g} to {high:.6g})"
        return f"a value {far}: {first}" if count == 1 else f"{count:,} values {far}, first {first}"
