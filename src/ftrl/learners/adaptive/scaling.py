"""Real values in standard units, by the running moments of the rows learned so far.

A table's amount is centred and scaled. A sparse feature is centred only as far as it is always
present, since an absent one must add nothing; a feature that is always 1 stays 1.

A sparse value is held inside the range that was learned from. For amounts, see
`ftrl.learners.adaptive.amounts`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints, untouched_zeros, with_first_axis_last
from ftrl._native.compile import inline, row_loop
from ftrl._native.gathering import are_neighbours, gather, pick, read, rest, scatter, write
from ftrl._native.intrinsics import prefetch, signed
from ftrl._native.simd import LANES, Lanes, some, where
from ftrl.io.batches import Group
from ftrl.learners.adaptive import amounts, wild
from ftrl.learners.adaptive.amounts import (
    COUNT,
    FURTHEST,
    HIGH,
    LOW,
    MEAN,
    MODE,
    SQUARES,
    TINY,
    TOLERATED,
    Moments,
    with_value,
)
from ftrl.learners.adaptive.binning import find_bins
from ftrl.learners.adaptive.bins import Bins
from ftrl.learners.adaptive.layout import REPEATS, ROWS, TAMES
from ftrl.learners.adaptive.moves import DONE, LAST, empty_queue
from ftrl.learners.base import Batch, checked
from ftrl.maths.formulas import clip

WIDTH = 6  # by slot: COUNT to HIGH, and then how many values were wild
# A group's mode. It is PLAIN until a value other than 1 is learned, and then SPARSE.
PLAIN, AMOUNT, SPARSE, WORDS = range(4)
_MODES = {"amount": AMOUNT, "words": WORDS}  # a word counts once in a row
_AHEAD = 64  # features
SPARSE_GAP = 10.0  # widths of the range, beyond which a sparse value is wild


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
    after = with_value(moments, x, used - far)
    scatter(table, slots, j, COUNT, after[COUNT], after[MEAN])
    scatter(table, slots, j, SQUARES, after[SQUARES], after[LOW])
    scatter(table, slots, j, HIGH, after[HIGH], wilds + far)
    return where(far, 0.0, standard)


@row_loop
def scale(batch: Any, moments: Any, shared: Array, out: Array, moves: Array) -> None:
    """Write a batch's values in standard units. ``moments`` are those of `Scaler.scaling`."""
    starts, all_slots, all_members, all_values, labels, weights, _ = batch
    (by_group, by_slot, room), rows, outs = moments, shared[ROWS], out[None]
    tames, aids = shared[TAMES], (room, moves)
    for r in range(len(labels)):
        start, stop = starts[r], starts[r + 1]
        slots, members, values = (
            all_slots[start:stop],
            all_members[start:stop],
            all_values[start:stop],
        )
        learning = not math.isnan(labels[r]) and weights[r] > 0
        is_new = learning and not (tames and shared[REPEATS])
        centred = start < stop and members[0] == 0  # only an intercept can make up for a centre
        for j in range(0, len(slots), LANES):
            x, mode, count = (
                rest(values, j),
                pick(by_group, MODE, members, j),
                min(len(slots) - j, LANES),
            )
            prefetch(all_members, start + j + _AHEAD), prefetch(out, start + j + _AHEAD)
            is_amount = (mode == float(AMOUNT)) * (x != 0.0)
            turning = (mode == float(PLAIN)) * (x != 1.0) * (x != 0.0)
            sparse = (mode == float(SPARSE)) * (x != 0.0) + turning
            scaled = where(mode == float(WORDS), min(x, 1.0), x)
            if some(sparse):
                for later in all_slots[start + j + _AHEAD : start + j + _AHEAD + LANES]:
                    (
                        prefetch(by_slot, WIDTH * signed(later)),
                        prefetch(by_slot, WIDTH * signed(later) + HIGH),
                    )
                among = max(rows, 1.0) if centred else math.inf
                scaled = where(
                    sparse, _sparse(by_slot, slots, j, x, sparse, among, (is_new, tames)), scaled
                )
            write(outs, 0, (start + j, count), scaled)
            if some(is_amount):
                width = count if are_neighbours(members, j) else 1
                for i in range(j, j + count, width):  # all at once, or else one by one
                    place, here = (signed(members[i]), width), (start + i, width)
                    own = rest(values, i)
                    used = (read(by_group, MODE, place) == float(AMOUNT)) * (own != 0.0)
                    if not some(used):
                        continue
                    standard, unusual = amounts.standardise(by_group, place, own, centred)
                    write(outs, 0, here, where(used, standard, read(outs, 0, here)))
                    screened = used * unusual * tames
                    for k in range(i, i + width if some(screened) else i):
                        column, value = by_group[:, members[k]], values[k]
                        if column[MODE] != AMOUNT or not amounts.is_unusual(column, value):
                            continue
                        if not amounts.counts(column, value, is_new):
                            out[start + k] = 0.0
                        elif is_new:
                            row = rows + 1.0, float(slots[k] * centred)
                            amounts.take_unusual(by_group, signed(members[k]), value, row, aids)
                    if is_new:
                        amounts.take_in(by_group, place, own, used - screened)
            for i in range(j, j + count if learning and some(turning) else j):
                if by_group[MODE, members[i]] == PLAIN and values[i] != 0 and values[i] != 1:
                    by_group[MODE, members[i]] = SPARSE
        rows += learning


@row_loop
def prepare(batch: Any, scaling: Any, shared: Array, moves: Array) -> None:
    """Write the slots and values that a raw batch is learned with. See `Scaler.scaling`."""
    starts, _, members, _, labels, weights, offsets = batch
    tables, moments, binned, (slots, values) = scaling
    moves[0, DONE] = moves[0, LAST] = 0.0
    if len(binned):
        find_bins(batch, tables, shared, (slots, binned), moves)
        batch = starts, slots, members, binned, labels, weights, offsets
    scale(batch, moments, shared, values, moves)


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

    def changes(self, batch: Batch) -> bool:
        """Return whether a batch needs scaling."""
        values = batch.values[batch.starts[0] : batch.starts[-1]]
        return bool(self.by_group[:, MODE].any() or len(self.bins.cuts) or (values != 1).any())

    def scaling(self, batch: Batch, features: int) -> tuple[tuple[Any, ...], Batch]:
        """Return what `prepare` takes for a batch of so many features, and the batch it fills."""
        self.by_group, by_group = with_first_axis_last(self.by_group)
        trends = min(features, amounts.MOST_RESCALINGS * len(self.by_group))
        self.moves = empty_queue(self.bins.most_moves(features) + trends)
        has_bins = len(self.bins.cuts) > 0
        slots = np.empty_like(batch.slots) if has_bins else batch.slots
        values, moments = (
            np.empty_like(batch.values),
            (by_group, self.by_slot, np.empty(wild.FIRST)),
        )
        scaling = self.bins.tables, moments, np.empty(len(values) * has_bins), (slots, values)
        return scaling, batch._replace(slots=slots, values=values)

    def scaled(self, batch: Batch, shared: Array) -> Batch:
        """Return the batch in standard units, and take in the rows that will be learned."""
        scaling, scaled = self.scaling(batch, int(batch.starts[-1] - batch.starts[0]))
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
