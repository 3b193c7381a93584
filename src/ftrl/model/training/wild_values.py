"""Naming the numbers that lie far outside the rest of their column, whatever the learner."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.gathering import pick, rest
from ftrl._native.intrinsics import count_bits, load_word, lowest_bit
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
LABEL, WEIGHT, FIRST_GROUP = range(3)  # the columns that are watched


@inline
def _enter(end: Array, x: float, times: int, file: int, row: int) -> None:
    """Count a value, if it is among the largest. ``end`` has their figures, in falling order."""
    at = 0
    for j in range(0, OUTERMOST, LANES):
        at += count_bits(bits(load(end, VALUE, j) > x))
    if at >= OUTERMOST:
        return
    if x > end[VALUE, u(at)]:
        for figure in range(ROW + 1):
            for later in range(OUTERMOST - 1, at, -1):
                end[figure, u(later)] = end[figure, u(later - 1)]
        end[VALUE, at], end[COUNT, at], end[FILE, at], end[ROW, at] = x, 0, file, row
    end[COUNT, u(at)] += times


@inline
def _watch_rows(ends: Array, values: Array, file: int, numbers: Ints) -> None:
    """Watch some rows' labels or weights. Equal neighbours are entered together."""
    first = 0
    for r in range(1, len(values) + 1):
        if r == len(values) or values[r] != values[u(first)]:
            for side in range(2):
                x = (1 - 2 * side) * values[u(first)]
                if x >= ends[side, VALUE, OUTERMOST - 1]:
                    _enter(ends[side], x, r - first, file, numbers[u(first)])
            first = r


@inline
def _watch_eight(
    kept: Any, side: int, members: Ints, tile: Tile, values: Array, origin: tuple[int, Ints]
) -> None:
    """Watch one end of up to eight columns of a tile, whose groups are ``members``."""
    (ends, columns, limits, marks), (first, width, count) = kept, tile
    sign, limit = 1.0 - 2.0 * side, pick(limits, side, members, 0)
    if bits(limit == np.inf) == 0xFF:
        return
    for r in range(count):  # marking first spares a branch that could not be foreseen
        start = u(first + r * width)
        x = sign * rest(values[start : start + u(len(members))], 0)
        marks[r] = bits(x != 0.0) & ~bits(x < limit)  # 0 may be a missing number
    for top in range(0, count, 8):
        marked = load_word(marks, top) & (-1 if top + 8 <= count else (1 << 8 * (count - top)) - 1)
        while marked:
            r, lane = top + (lowest_bit(marked) >> 3), lowest_bit(marked) & 7
            marked, group = marked & marked - 1, members[u(lane)]
            end, x = ends[u(columns[group]), side], sign * values[u(first + r * width + lane)]
            _enter(end, x, 1, origin[0], origin[1][u(r)])
            limits[side, group] = end[VALUE, OUTERMOST - 1]


@loop
def _watch(kept: Any, batch: Any, with_labels: bool, file: int, numbers: Ints) -> None:
    _, _, groups, values, labels, weights, _ = batch
    ends, r = kept[0], 0
    while r < len(labels):
        first, width, count = tile_at(batch, r)
        rows, learned, r = slice(r, r + count), is_learned(batch, r), r + count
        if not learned:
            continue
        _watch_rows(ends[WEIGHT], weights[rows], file, numbers[rows])
        if with_labels:
            _watch_rows(ends[LABEL], labels[rows], file, numbers[rows])
        for j in range(first, first + width if len(ends) > FIRST_GROUP else first, LANES):
            members, origin = groups[j : min(j + LANES, first + width)], (file, numbers[rows])
            for side in range(2):
                _watch_eight(kept, side, members, (j, width, count), values, origin)


class WildValues(Observer):
    """Keeps the outermost values of the label, the weight and each column of numbers."""

    def __init__(self, core: Core) -> None:
        self._core, self._names = core, list[str]()
        self._files: dict[tuple[str, str], int] = {}
        # By group: its column, and what a value must reach to be among the outermost.
        self._columns: Ints = np.zeros(0, np.int64)
        self._limits: Array = np.zeros((2, 0))
        self._ends: Array = np.zeros((0, 2, ROW + 1, padded(OUTERMOST)))
        self._marks: Bytes = np.zeros(MOST_ROWS + 8, np.uint8)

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
        ends = self._ends[:, :, VALUE, :OUTERMOST]
        values = np.c_[-ends[:, 1], ends[:, 0, ::-1]]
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
        wild = entries[firsts[(values < low) | (values > high)]]
        if not 0 < (count := int(wild[:, COUNT].sum())) <= MOST_WILD * rows:
            return None
        value, _, file, row = min(wild.tolist(), key=lambda entry: entry[FILE:])
        source, unit = list(self._files)[int(file)]
        first = f"{value:.12g} in {source}, {unit} {row:.0f}"
        far = f"far from the others ({low:.6g} to {high:.6g})"
        return f"a value {far}: {first}" if count == 1 else f"{count:,} values {far}, first {first}"
