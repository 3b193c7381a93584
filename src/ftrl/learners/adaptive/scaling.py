"""Real values in standard units, by the running moments of the rows learned so far.

A table's amount is centred and scaled. A sparse feature is centred only as far as it is always
present, since an absent one must add nothing; a feature that is always 1 stays 1.

A sparse value is held inside the range that was learned from. For amounts, see
`ftrl.learners.adaptive.amounts`.
"""

import copy
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints, shared_ones, untouched_zeros, with_first_axis_last
from ftrl._native.compile import inline, row_loop
from ftrl._native.gathering import are_neighbours, gather, pick, read, rest, scatter, write
from ftrl._native.intrinsics import prefetch, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, Lanes, some, spread, where
from ftrl.io.batches import Group
from ftrl.learners.adaptive import amounts, wild
from ftrl.learners.adaptive.amounts import (
    AMOUNT,
    COUNT,
    FURTHEST,
    HIGH,
    LOW,
    MEAN,
    MODE,
    PLAIN,
    SPARSE,
    SQUARES,
    TINY,
    TOLERATED,
    WORDS,
    Moments,
    with_value,
)
from ftrl.learners.adaptive.binning import find_bins
from ftrl.learners.adaptive.bins import Bins
from ftrl.learners.adaptive.layout import REPEATS, ROWS, TAMES
from ftrl.learners.adaptive.moves import DONE, LAST, Clock, empty_queue
from ftrl.learners.base import Batch, checked
from ftrl.learners.tiles import Tile, is_learned, tile_at
from ftrl.maths.formulas import clip

WIDTH = 6  # by slot: COUNT to HIGH, and then how many values were wild
_MODES = {"amount": AMOUNT, "words": WORDS}  # a word counts once in a row
_AHEAD = 64  # features
SPARSE_GAP = 10.0  # widths of the range, beyond which a sparse value is wild
_MOST_SPARE = 1 << 21  # features

Room = tuple[Ints, Array]  # for slots and values


@inline
def _frame(count: Any, mean: Any, squares: Any, presence: Any) -> tuple[Any, Any]:
    """Return the centre, and the mean square about it, of one feature or of arrays of them."""
    power = presence * presence * presence * presence
    centre = mean * power * power * power * power * (squares > 0.0)
    return centre, squares / count + (mean - centre) * (mean - centre)


@inline
def _without_first_wild(moments: Moments, x: Lanes, used: Lanes) -> Moments:
    """Start a sparse feature's moments again at ``x``, where one value has swamped the others."""
    count, mean, squares, low, high = moments
    far = where(high - mean > mean - low, high, low) - mean
    others, rest_of_squares = (
        mean - far / (count - 1.0),
        squares - far * far * count / (count - 1.0),
    )
    size = rest_of_squares + count * others * others
    again = used * (far * far > SPARSE_GAP * SPARSE_GAP * size)
    mean, low, high = where(again, x, mean), where(again, x, low), where(again, x, high)
    return count, mean, where(again, 0.0, squares), low, high


@inline
def _sparse(
    table: Array, slots: Ints, j: int, x: Lanes, used: Lanes, rows: float, how: tuple[bool, float]
) -> Lanes:
    """Return real values in standard units. A feature's presence is its count over ``rows``."""
    (count, mean), (squares, low) = gather(table, slots, j, COUNT), gather(table, slots, j, SQUARES)
    (high, wilds), (learning, tames) = gather(table, slots, j, HIGH), how
    presence = count / rows
    least, most = (
        where(presence < 1.0, min(low, 0.0), low),
        where(presence < 1.0, max(high, 0.0), high),
    )
    centre, square = _frame(count, mean, squares, presence)
    standard = clip((max(least, min(most, x)) - centre) / math.sqrt(square), FURTHEST)
    # With a count of 0, a feature has not been learned at all, or only as 1.
    standard = where(count == 0.0, clip(x, 1.0), where(square == 0.0, 0.0, standard))
    if not learning:
        return standard
    gap, is_due = SPARSE_GAP * (most - least), (count == float(wild.FIRST)) * tames
    judged = (count > 2.0 * wild.FIRST) * (gap > 0.0) * (wilds < wild.FEW + TOLERATED * count)
    far = used * judged * ((x < least - gap) + (x > most + gap)) * tames
    moments = count, mean, squares, low, high
    if some(is_due):
        moments = _without_first_wild(moments, x, used * is_due)
    after = with_value(moments, x, used - far, True)
    scatter(table, slots, j, COUNT, after[COUNT], after[MEAN])
    scatter(table, slots, j, SQUARES, after[SQUARES], after[LOW])
    scatter(table, slots, j, HIGH, after[HIGH], wilds + far)
    return where(far, 0.0, standard)


@inline
def _scale_sparse(
    moments: Any, rows: Any, start: int, members: Ints, among: float, how: tuple[bool, bool, float]
) -> None:
    """Put a row's sparse values in standard units. ``how`` says if it is learned, and is new."""
    (by_group, by_slot, _), (_, _, all_slots, out), (learning, is_new, tames) = moments, rows, how
    slots, values = all_slots[start : start + len(members)], out[start : start + len(members)]
    for j in range(0, len(slots), LANES):
        x, mode = rest(values, j), pick(by_group, MODE, members, j)
        turning = (mode == float(PLAIN)) * (x != 1.0) * (x != 0.0)
        sparse, count = (mode == float(SPARSE)) * (x != 0.0) + turning, min(len(slots) - j, LANES)
        if not some(sparse):
            continue
        for later in all_slots[start + j + _AHEAD : start + j + _AHEAD + LANES]:
            prefetch(by_slot, WIDTH * signed(later))
            prefetch(by_slot, WIDTH * signed(later) + HIGH)
        for i in range(j, j + count if learning and some(turning) else j):
            if by_group[MODE, members[i]] == PLAIN and values[i] != 0 and values[i] != 1:
                by_group[MODE, members[i]] = SPARSE
        standard = _sparse(by_slot, slots, j, x, sparse, among, (is_new, tames))
        write(values[None], 0, (j, count), where(sparse, standard, x))


@inline
def _scale_columns(
    moments: Any, members: Ints, tile: Tile, rows: Any, how: amounts.How, clock: Clock
) -> bool:
    """Scale a tile's amounts and words. Return whether it may have sparse values."""
    (by_group, _, room), (first, width, count), values, any_sparse = moments, tile, rows[3], False
    for j in range(0, width, LANES):
        mode, lanes = pick(by_group, MODE, members, j), min(width - j, LANES)
        any_sparse |= some(mode == float(SPARSE))
        if not any_sparse and some(mode == float(PLAIN)):
            odd = spread(0.0)
            for r in range(count):
                x = rest(values[: u(first + (r + 1) * width)], first + r * width + j)
                odd = where(x == 1.0, odd, where(x, x, odd))
            any_sparse = some(where(mode == float(PLAIN), odd, 0.0))
        for r in range(count if some(mode == float(WORDS)) else 0):
            here = first + r * width + j, lanes
            x = read(values[None], 0, here)
            write(values[None], 0, here, where(mode == float(WORDS), min(x, 1.0), x))
        if some(mode == float(AMOUNT)):
            step = lanes if are_neighbours(members, j) else 1  # all at once, or else one by one
            for i in range(j, j + lanes, step):
                if step > 1 or by_group[MODE, members[i]] == AMOUNT:
                    place, column = (signed(members[i]), step), (first + i, width, count)
                    amounts.standardise((by_group, room), place, column, rows, how, clock)
    return any_sparse


@inline
def _copy(source: Any, target: Any, tile: Tile) -> None:
    first, width, count = tile
    for j in range(u(first), u(first + width * count)):
        target[j] = source[j]


@row_loop
def prepare(batch: Any, scaling: Any, shared: Array, moves: Array) -> None:
    """Write the slots and values that a raw batch is learned with. See `Scaler.scaling`."""
    _, raw_slots, groups, raw, labels, _, _ = batch
    (tables, moments, (slots, values)), learned, r = scaling, shared[ROWS], 0
    rows, tames, is_repeat = (raw_slots, raw, slots, values), shared[TAMES], shared[REPEATS] != 0
    moves[0, DONE] = moves[0, LAST] = 0.0
    while r < len(labels):
        first, width, count = tile = tile_at(batch, r)
        members, learning, clock = (
            groups[first : first + width],
            is_learned(batch, r),
            (learned, moves),
        )
        _copy(raw, values, tile)
        if len(tables[1]):
            _copy(raw_slots, slots, tile)
            find_bins(tables, members, tile, rows, learning and not is_repeat, clock)
        is_new = learning and not (tames and is_repeat)
        centred = width > 0 and members[0] == 0  # only an intercept can make up for a centre
        if _scale_columns(moments, members, tile, rows, (centred, is_new, tames != 0), clock):
            for i in range(count):
                among = max(learned + i * learning, 1.0) if centred else math.inf
                how = learning, is_new, tames
                _scale_sparse(moments, rows, first + i * width, members, among, how)
        r, learned = r + count, learned + count * learning


def _fresh(size: int) -> Room:
    return np.empty(size, np.uint32), np.empty(size)


class _Spare(threading.local):
    """Room for one batch at a time, which each thread keeps since fresh memory is slow."""

    _room = _fresh(0)

    def lend(self, size: int) -> Room:
        if size > _MOST_SPARE:
            return _fresh(size)
        if size > len(self._room[0]):
            self._room = _fresh(size + size // 4)
        return self._room[0][:size], self._room[1][:size]


_SPARE = _Spare()


class Scaler:
    """The moments of amounts, by group, and of sparse real values, by slot; and the bins.

    ``moves`` are those that the latest rows call for, which the learning loop must make.
    """

    def __init__(self) -> None:
        self.bins = Bins()
        self.moves = empty_queue(0)
        self.by_group: Array = np.zeros((0, amounts.WIDTH))
        self.by_slot: Array = np.zeros((0, WIDTH))

    @property
    def _any_sparse(self) -> bool:
        return bool((self.by_group[:, MODE] == SPARSE).any())

    def make_room(self, slots: int, groups: Sequence[Group]) -> None:
        self.bins.make_room(groups)
        if new := groups[len(self.by_group) :]:
            added = np.zeros((len(new), amounts.WIDTH))
            added[:, MODE] = [_MODES.get(group.view, PLAIN) for group in new]
            self.by_group = np.concatenate([self.by_group, added])
        if slots > len(self.by_slot):
            larger = untouched_zeros(4 * slots, WIDTH)  # they are needed only for sparse values
            if self._any_sparse:
                larger[: len(self.by_slot)] = self.by_slot
            self.by_slot = larger

    def for_scoring(self) -> "Scaler":
        """Return a scaler that shares these moments and bins, and that another thread may use."""
        other = copy.copy(self)
        other.moves = empty_queue(0)
        return other

    def changes(self, batch: Batch) -> bool:
        """Return whether a batch needs scaling."""
        if len(self.bins.cuts) or self.by_group[:, MODE].any():
            return True
        values = batch.values[batch.starts[0] : batch.starts[-1]]
        are_shared = np.may_share_memory(values, shared_ones(len(batch.values)))
        return not (are_shared or (values == 1).all())

    def scaling(
        self, batch: Batch, features: int, briefly: bool = False
    ) -> tuple[tuple[Any, ...], Batch]:
        """Return what `prepare` takes for a batch of so many features, and the batch it fills."""
        self.by_group, by_group = with_first_axis_last(self.by_group)
        trends = min(features, amounts.MOST_RESCALINGS * len(self.by_group))
        if (most := self.bins.most_moves(features) + trends) >= len(self.moves):
            self.moves = empty_queue(most + most // 4)  # it is kept, as fresh memory is slow
        slots, values = (_SPARE.lend if briefly else _fresh)(len(batch.values))
        slots = slots if len(self.bins.cuts) else batch.slots
        moments = by_group, self.by_slot, np.empty(wild.FIRST)
        scaling = self.bins.tables, moments, (slots, values)
        return scaling, batch._replace(slots=slots, values=values)

    def scaled(self, batch: Batch, shared: Array, briefly: bool = False) -> Batch:
        """Return the batch in standard units, and take in the rows that will be learned.

        If it is wanted ``briefly``, the thread's next such call overwrites it.
        """
        scaling, scaled = self.scaling(batch, int(batch.starts[-1] - batch.starts[0]), briefly)
        prepare(tuple(batch), scaling, shared, self.moves)
        return scaled

    def frames(self, owners: Ints, rows: float, centred: bool) -> tuple[Array, Array]:
        """Return centres and slopes by slot: a value in range becomes ``(x - centre) * slope``."""
        centres, slopes = np.zeros(len(owners)), np.ones(len(owners))
        modes = self.by_group[owners, MODE]
        slots = np.flatnonzero((modes == AMOUNT) | (modes == SPARSE))
        is_amount = modes[slots] == AMOUNT
        of_groups = self.by_group[owners[slots], :WIDTH]
        moments = np.where(is_amount[:, None], of_groups, self.by_slot[slots])
        count, mean, squares = moments.T[:LOW]
        presence = np.where(is_amount, 1.0, count / max(rows, 1.0)) * centred
        centres[slots], square = _frame(np.maximum(count, 1), mean, squares, presence)
        usable = (square > 0) & ~(is_amount & (squares < TINY))
        unlearned = (count == 0) & ~is_amount
        slopes[slots] = np.divide(1.0, np.sqrt(square), out=unlearned * 1.0, where=usable)
        trends = np.flatnonzero(self.by_group[owners, amounts.TREND_SLOPE])
        centres[trends], slopes[trends] = amounts.frames(self.by_group[owners[trends]])
        return centres, slopes

    def merge(self, other: "Scaler", slots: Ints, groups: Ints, base: "Scaler | None") -> None:
        """Pool another scaler's moments and bins with these. Those of ``base`` count once."""
        self.bins = self.bins.merged(other.bins, slots, groups, base.bins if base else None)
        theirs, self.by_group = other.by_group[: len(groups)].copy(), self.by_group.copy()
        theirs[:, amounts.SLOT] = slots[theirs[:, amounts.SLOT].astype(np.int64)] * (
            theirs[:, amounts.SLOT] > 0
        )
        _pool(self.by_group, theirs, groups)
        if other._any_sparse:
            _pool(self.by_slot, other.by_slot[: len(slots)], slots)
        if base:
            _unpool(self.by_group, base.by_group)
            _unpool(self.by_slot, base.by_slot)
        trends = np.flatnonzero(self.by_group[:, amounts.TREND_SLOPE])
        widths = self.by_group[trends, HIGH] - self.by_group[trends, LOW]
        self.by_group[trends, amounts.TREND_SLOPE] = amounts.TREND_END / widths

    def saved(self, slots: int) -> dict[str, Array]:
        moments = self.by_slot[: slots * self._any_sparse]
        return {"amounts": self.by_group, "moments": moments, **self.bins.saved()}

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        self.by_group = checked(arrays, "amounts", groups, amounts.WIDTH)
        self.by_slot = checked(arrays, "moments", slots * self._any_sparse, WIDTH)
        self.bins.restore(arrays, slots, groups)


def _pool(moments: Array, theirs: Array, places: Ints) -> None:
    # Past the cap on features, several of theirs may share a place here; the last then stands.
    ours = moments[places]
    count = ours[:, COUNT] + theirs[:, COUNT]
    share, gap = theirs[:, COUNT] / np.maximum(count, 1), theirs[:, MEAN] - ours[:, MEAN]
    for column, extreme in (LOW, np.minimum), (HIGH, np.maximum):
        both = extreme(ours[:, column], theirs[:, column])
        ours[:, column] = np.select(
            [share == 0, share == 1], [ours[:, column], theirs[:, column]], both
        )
    ours[:, SQUARES] += theirs[:, SQUARES] + gap * gap * ours[:, COUNT] * share
    ours[:, MEAN] += gap * share
    largest, own = slice(MODE, amounts.RISE + 1), slice(amounts.RISE + 1, None)
    ours[:, COUNT], ours[:, largest] = count, np.maximum(ours[:, largest], theirs[:, largest])
    ours[:, own] = np.where(ours[:, own] != 0, ours[:, own], theirs[:, own])
    moments[places] = ours


def _unpool(moments: Array, base: Array) -> None:
    """Take the base's values, which were pooled twice, out of the moments once."""
    used = np.flatnonzero(base[:, COUNT])
    both, once = moments[used], base[used]
    count = np.maximum(both[:, COUNT] - once[:, COUNT], 1)
    mean = both[:, MEAN] + (both[:, MEAN] - once[:, MEAN]) * once[:, COUNT] / count
    between = (mean - once[:, MEAN]) ** 2 * count * once[:, COUNT] / both[:, COUNT]
    moments[used, SQUARES] = np.maximum(both[:, SQUARES] - once[:, SQUARES] - between, 0.0)
    moments[used, COUNT], moments[used, MEAN] = count, mean
