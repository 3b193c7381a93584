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

from ftrl.arrays import Array, Ints, grown
from ftrl.compile import inline, row_loop
from ftrl.data.batches import Group
from ftrl.formulas import clip
from ftrl.sparse.adaptive.layout import ROWS
from ftrl.sparse.learner import Batch, checked

WIDTH = 6
COUNT, MEAN, SQUARES, LOW, HIGH, MODE = range(WIDTH)  # SQUARES sums squared deviations
GROUP_WIDTH = 8
FALL, RISE = 6, 7  # the furthest that an amount has been below its HIGH, and above its LOW
# A group's mode. It is PLAIN until a value other than 1 is learned, and then SPARSE.
PLAIN, AMOUNT, SPARSE, WORDS = range(4)
_MODES = {"amount": AMOUNT, "words": WORDS}  # a word counts once in a row
FURTHEST = 8.0  # standard deviations
_TINY = 1e-280  # an amount whose SQUARES are smaller has not varied
REACH, LEAST_SWING = 0.5, 0.05  # shares of the range that was learned from


@inline
def _add(moments: Array, i: int, x: float) -> None:
    count = moments[i, COUNT] = moments[i, COUNT] + 1
    if count == 1 or x < moments[i, LOW]:
        moments[i, LOW] = x
    if count == 1 or x > moments[i, HIGH]:
        moments[i, HIGH] = x
    deviation = x - moments[i, MEAN]
    moments[i, MEAN] += deviation / count
    moments[i, SQUARES] += deviation * (x - moments[i, MEAN])


@inline
def _frame(count: Any, mean: Any, squares: Any, presence: Any) -> tuple[Any, Any]:
    """Return the centre, and the mean square about it, of one feature or of arrays of them."""
    power = presence * presence * presence * presence
    centre = mean * power * power * power * power * (squares > 0)
    return centre, squares / count + (mean - centre) * (mean - centre)


@inline
def _amount(moments: Array, i: int, x: float, centred: bool) -> float:
    low, high, mean = moments[i, LOW], moments[i, HIGH], moments[i, MEAN]
    if not low <= x <= high:
        swings = min(moments[i, FALL], moments[i, RISE]) > LEAST_SWING * (high - low)
        reach = REACH * (high - low) * swings
        x = max(low - reach, min(high + reach, x))
    count, squares = moments[i, COUNT], moments[i, SQUARES]
    if squares < _TINY:
        return 0.0
    if centred:
        x = (x - mean) * math.sqrt(count / squares)
    else:
        x /= math.sqrt(squares / count + mean * mean)
    return x if abs(x) <= FURTHEST else math.copysign(FURTHEST, x)


@inline
def _sparse(moments: Array, i: int, x: float, presence: float) -> float:
    count, low, high = moments[i, COUNT], moments[i, LOW], moments[i, HIGH]
    if count == 0:  # it has not been learned at all, or only as 1
        return clip(x, 1.0)
    if presence < 1:
        low, high = min(low, 0.0), max(high, 0.0)
    centre, square = _frame(count, moments[i, MEAN], moments[i, SQUARES], presence)
    if square == 0:
        return 0.0
    return clip((max(low, min(high, x)) - centre) / math.sqrt(square), FURTHEST)


@row_loop
def scale(batch: Any, by_group: Array, by_slot: Array, shared: Array, out: Array) -> None:
    starts, slots, members, values, labels, weights, _ = batch
    rows = shared[ROWS]
    for r in range(len(labels)):
        learning = not math.isnan(labels[r]) and weights[r] > 0
        # Without an intercept, nothing could make up for a centre.
        centred = starts[r] < starts[r + 1] and members[starts[r]] == 0
        for j in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
            c, x = members[j], values[j]
            mode = by_group[c, MODE]
            if (mode == PLAIN and x == 1) or x == 0:
                out[j] = x
            elif mode == AMOUNT:
                standard = _amount(by_group, c, x, centred)
                if learning:
                    _add(by_group, c, x)
                    if by_group[c, HIGH] - x > by_group[c, FALL]:
                        by_group[c, FALL] = by_group[c, HIGH] - x
                    if x - by_group[c, LOW] > by_group[c, RISE]:
                        by_group[c, RISE] = x - by_group[c, LOW]
                out[j] = standard
            elif mode == WORDS:
                out[j] = min(x, 1.0)
            else:
                presence = by_slot[slots[j], COUNT] / max(rows, 1.0)
                out[j] = _sparse(by_slot, slots[j], x, presence * centred)
                if learning:
                    by_group[c, MODE] = SPARSE
                    _add(by_slot, slots[j], x)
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
        if slots > len(self.by_slot):  # zeros that are never touched take no memory
            self.by_slot = (
                grown(self.by_slot, slots) if self._any_sparse else np.zeros((2 * slots, WIDTH))
            )

    def changes(self, batch: Batch) -> bool:
        """Return whether a batch needs scaling."""
        values = batch.values[batch.starts[0] : batch.starts[-1]]
        return bool(self.by_group[:, MODE].any() or (values != 1).any())

    def scaled(self, batch: Batch, shared: Array) -> Batch:
        """Return the batch in standard units, and take in the rows that will be learned."""
        out = np.empty_like(batch.values)
        scale(tuple(batch), self.by_group, self.by_slot, shared, out)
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
