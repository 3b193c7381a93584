"""Real values in standard units, by the running moments of the rows learned so far.

A table's amount is centred and scaled. A sparse feature is centred only as far as it is always
present, since an absent one must add nothing; a feature that is always 1 stays 1.

An amount may go a little way outside the range that was learned from, if it has swung both ways.
Any other value is held inside, so a column that counts upwards cannot run away.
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
from ftrl.learners.adaptive.layout import ROWS
from ftrl.learners.base import Batch, checked
from ftrl.maths.formulas import clip

WIDTH = 6
COUNT, MEAN, SQUARES, LOW, HIGH, MODE = range(WIDTH)  # SQUARES sums squared deviations
GROUP_WIDTH = 8
FALL, RISE = 6, 7  # the furthest that an amount has been below its HIGH, and above its LOW
# A group's mode. It is PLAIN until a value other than 1 is learned, and then SPARSE.
PLAIN, AMOUNT, SPARSE, WORDS = range(4)
_MODES = {"amount": AMOUNT, "words": WORDS}  # a word counts once in a row
FURTHEST = 8.0  # standard deviations
_AHEAD = 64  # features
_TINY = 1e-280  # an amount whose SQUARES are smaller has not varied
REACH, LEAST_SWING = 0.5, 0.05  # shares of the range that was learned from


Moments = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]  # COUNT to HIGH


@inline
def _with(moments: Moments, x: Lanes, used: Lanes) -> Moments:
    """Return the moments with one more value, in the lanes that are ``used``."""
    count, mean, squares, low, high = moments
    first, deviation, count = used * (count == 0.0), used * (x - mean), count + used
    mean = mean + deviation / max(count, 1.0)
    low, high = where(first + used * (x < low), x, low), where(first + used * (x > high), x, high)
    return count, mean, squares + deviation * (x - mean), low, high


@inline
def _frame(count: Any, mean: Any, squares: Any, presence: Any) -> tuple[Any, Any]:
    """Return the centre, and the mean square about it, of one feature or of arrays of them."""
    power = presence * presence * presence * presence
    centre = mean * power * power * power * power * (squares > 0.0)
    return centre, squares / count + (mean - centre) * (mean - centre)


@inline
def _amounts(
    table: Array, place: Any, x: Lanes, used: Lanes, centred: bool, learning: bool
) -> Lanes:
    """Return the amounts of neighbouring groups in standard units."""
    count, mean, squares = (
        read(table, COUNT, place),
        read(table, MEAN, place),
        read(table, SQUARES, place),
    )
    low, high = read(table, LOW, place), read(table, HIGH, place)
    fall, rise = read(table, FALL, place), read(table, RISE, place)
    reach = REACH * (high - low) * (min(fall, rise) > LEAST_SWING * (high - low))
    held = max(low - reach, min(high + reach, x))
    held, spread = (held - mean, squares) if centred else (held, squares + count * mean * mean)
    standard = where(squares < _TINY, 0.0, clip(held * math.sqrt(count / spread), FURTHEST))
    if learning:
        moments = _with((count, mean, squares, low, high), x, used)
        for figure in range(len(moments)):
            write(table, figure, place, moments[figure])
        write(table, FALL, place, max(fall, used * (moments[HIGH] - x)))
        write(table, RISE, place, max(rise, used * (x - moments[LOW])))
    return standard


@inline
def _sparse(
    table: Array, slots: Ints, j: int, x: Lanes, used: Lanes, rows: float, learning: bool
) -> Lanes:
    """Return real values in standard units. A feature's presence is its count over ``rows``."""
    (count, mean), (squares, low) = gather(table, slots, j, COUNT), gather(table, slots, j, SQUARES)
    high, spare = gather(table, slots, j, HIGH)
    presence = count / rows
    least, most = (
        where(presence < 1.0, min(low, 0.0), low),
        where(presence < 1.0, max(high, 0.0), high),
    )
    centre, square = _frame(count, mean, squares, presence)
    standard = clip((max(least, min(most, x)) - centre) / math.sqrt(square), FURTHEST)
    # With a count of 0, a feature has not been learned at all, or only as 1.
    standard = where(count == 0.0, clip(x, 1.0), where(square == 0.0, 0.0, standard))
    if learning:
        count, mean, squares, low, high = _with((count, mean, squares, low, high), x, used)
        scatter(table, slots, j, COUNT, count, mean)
        scatter(table, slots, j, SQUARES, squares, low)
        scatter(table, slots, j, HIGH, high, spare)
    return standard


@row_loop
def scale(batch: Any, by_group: Array, by_slot: Array, shared: Array, out: Array) -> None:
    """Write a batch's values in standard units. ``by_group`` has the group as its last axis."""
    starts, all_slots, all_members, all_values, labels, weights, _ = batch
    rows, outs = shared[ROWS], out[None]
    for r in range(len(labels)):
        start, stop = starts[r], starts[r + 1]
        slots, members, values = (
            all_slots[start:stop],
            all_members[start:stop],
            all_values[start:stop],
        )
        learning = not math.isnan(labels[r]) and weights[r] > 0
        centred = start < stop and members[0] == 0  # only an intercept can make up for a centre
        for j in range(0, len(slots), LANES):
            x, mode, count = (
                rest(values, j),
                pick(by_group, MODE, members, j),
                min(len(slots) - j, LANES),
            )
            prefetch(all_members, start + j + _AHEAD), prefetch(out, start + j + _AHEAD)
            amounts = (mode == float(AMOUNT)) * (x != 0.0)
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
                    sparse, _sparse(by_slot, slots, j, x, sparse, among, learning), scaled
                )
            write(outs, 0, (start + j, count), scaled)
            if some(amounts):
                width = count if are_neighbours(members, j) else 1
                for i in range(j, j + count, width):  # all at once, or else one by one
                    place, here = (signed(members[i]), width), (start + i, width)
                    own = rest(values, i)
                    used = (read(by_group, MODE, place) == float(AMOUNT)) * (own != 0.0)
                    if some(used):
                        standard = _amounts(by_group, place, own, used, centred, learning)
                        write(outs, 0, here, where(used, standard, read(outs, 0, here)))
            for i in range(j, j + count if learning and some(turning) else j):
                if by_group[MODE, members[i]] == PLAIN and values[i] != 0 and values[i] != 1:
                    by_group[MODE, members[i]] = SPARSE
        rows += learning


class Scaler:
    """The moments of amounts, by group, and of sparse real values, by slot."""

    def __init__(self) -> None:
        self.by_group: Array = np.zeros((0, GROUP_WIDTH))
        self.by_slot: Array = np.zeros((0, WIDTH))

    @property
    def _any_sparse(self) -> bool:
        return bool((self.by_group[:, MODE] == SPARSE).any())

    def make_room(self, slots: int, groups: Sequence[Group]) -> None:
        if new := groups[len(self.by_group) :]:
            added = np.zeros((len(new), GROUP_WIDTH))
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
        return bool(self.by_group[:, MODE].any() or (values != 1).any())

    def moments(self) -> tuple[Array, Array]:
        """Return the moments as `scale` takes them."""
        self.by_group, by_group = with_first_axis_last(self.by_group)
        return by_group, self.by_slot

    def scaled(self, batch: Batch, shared: Array) -> Batch:
        """Return the batch in standard units, and take in the rows that will be learned."""
        out = np.empty_like(batch.values)
        scale(tuple(batch), *self.moments(), shared, out)
        return batch._replace(values=out)

    def frames(self, owners: Ints, rows: float, centred: bool) -> tuple[Array, Array]:
        """Return centres and slopes by slot: a value in range becomes ``(x - centre) * slope``."""
        centres, slopes = np.zeros(len(owners)), np.ones(len(owners))
        modes = self.by_group[owners, MODE]
        slots = np.flatnonzero((modes == AMOUNT) | (modes == SPARSE))
        amounts = modes[slots] == AMOUNT
        of_groups = self.by_group[owners[slots], :WIDTH]
        moments = np.where(amounts[:, None], of_groups, self.by_slot[slots])
        count, mean, squares = moments.T[:LOW]
        presence = np.where(amounts, 1.0, count / max(rows, 1.0)) * centred
        centres[slots], square = _frame(np.maximum(count, 1), mean, squares, presence)
        usable = (square > 0) & ~(amounts & (squares < _TINY))
        unlearned = (count == 0) & ~amounts
        slopes[slots] = np.divide(1.0, np.sqrt(square), out=unlearned * 1.0, where=usable)
        return centres, slopes

    def merge(self, other: "Scaler", slots: Ints, groups: Ints) -> None:
        """Pool another scaler's moments with these."""
        _pool(self.by_group, other.by_group[: len(groups)], groups)
        if other._any_sparse:
            _pool(self.by_slot, other.by_slot[: len(slots)], slots)

    def saved(self, slots: int) -> dict[str, Array]:
        return {"amounts": self.by_group, "moments": self.by_slot[: slots * self._any_sparse]}

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        self.by_group = checked(arrays, "amounts", groups, GROUP_WIDTH)
        self.by_slot = checked(arrays, "moments", slots * self._any_sparse, WIDTH)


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
    ours[:, COUNT], ours[:, MODE:] = count, np.maximum(ours[:, MODE:], theirs[:, MODE:])
    moments[places] = ours
