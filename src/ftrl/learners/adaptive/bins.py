"""The bins that a model has learned for its numbers: their tables, names and merging."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.features.views import BIN_COUNTS
from ftrl.io.batches import Group
from ftrl.learners.adaptive.binning import (
    BEYOND,
    BIN_WIDTH,
    COUNT,
    ENOUGH,
    FINER,
    FIRST_SLOT,
    FRESH,
    HIGH,
    LEAST,
    LOW,
    MOST,
    PLACE,
    SIZE,
    START,
    USED,
    VALUES,
    VIEW_WIDTH,
    Tables,
)
from ftrl.learners.base import checked

_FINER = {"coarse": "fine", "fine": "exact12"}


class Partition(NamedTuple):
    """One view's bins, in rising order."""

    cuts: Array  # where each bin begins; the first is -BEYOND
    places: Ints  # each bin's slot, less ``first``
    first: int  # the slot of a missing value
    counts: Array
    lows: Array  # the range of each bin's values, as far as it is known
    highs: Array

    @property
    def slots(self) -> Ints:
        return self.first + self.places

    def shares_in(self, cuts: Array) -> Array:
        """Return the share of each bin (row) that lies in each of other bins (column)."""
        lows, widths = self.lows[:, None], (self.highs - self.lows)[:, None]
        edges = np.r_[cuts, BEYOND]
        inside = np.clip(edges - lows, 0.0, widths)
        below: Array = np.divide(inside, widths, out=1.0 * (edges > lows), where=widths > 0)
        return below[:, 1:] - below[:, :-1]


class Bins:
    """The tables of `ftrl.learners.adaptive.binning`."""

    def __init__(self) -> None:
        self.views: Array = np.zeros((0, VIEW_WIDTH))
        self.cuts: Array = np.zeros(0)
        self.bins: Array = np.zeros((0, BIN_WIDTH))

    @property
    def tables(self) -> Tables:
        return self.views, self.cuts, self.bins

    @property
    def spare(self) -> int:
        """How many of the slots that are kept for bins are not in use."""
        return int(len(self.cuts) - self.views[:, USED].sum())

    def make_room(self, groups: Sequence[Group]) -> None:
        if not (new := groups[len(self.views) :]):
            return
        views = np.zeros((len(new), VIEW_WIDTH))
        views[:, SIZE] = sizes = [0 if g.crossed else BIN_COUNTS.get(g.view, 0) for g in new]
        cuts, bins = np.full(sum(sizes), BEYOND), np.zeros((sum(sizes), BIN_WIDTH))
        if len(binned := np.flatnonzero(sizes)):
            starts = (np.cumsum(sizes) - sizes)[binned]
            numbers = {group: number for number, group in enumerate(groups)}
            views[binned, START], views[binned, USED] = len(self.cuts) + starts, 1
            views[binned, FINER] = [
                numbers.get(Group(new[i].column, _FINER[new[i].view]), 0) for i in binned.tolist()
            ]
            cuts[starts], bins[starts, PLACE] = -BEYOND, 1
            self.cuts, self.bins = np.r_[self.cuts, cuts], np.r_[self.bins, bins]
        self.views = np.concatenate([self.views, views])

    def most_moves(self, features: int) -> int:
        """Return the most moves that so many features can call for."""
        return 2 * min(features, features // ENOUGH + len(self.cuts)) if len(self.cuts) else 0

    def partition(self, group: int) -> Partition:
        view = self.views[group]
        used = slice(int(view[START]), int(view[START] + view[USED]))
        cuts, bins = self.cuts[used].copy(), self.bins[used]
        edges = np.clip(np.r_[cuts, BEYOND], view[LEAST], view[MOST])
        known = bins[:, FRESH] >= ENOUGH / 2
        lows = np.where(known, bins[:, LOW], edges[:-1])
        highs = np.where(known, bins[:, HIGH], edges[1:])
        places, first = bins[:, PLACE].astype(np.int64), int(view[FIRST_SLOT])
        return Partition(cuts, places, first, bins[:, COUNT].copy(), lows, highs)

    def learned(self) -> Iterator[tuple[int, Partition]]:
        """Yield each group whose bins have values, with those bins."""
        for group in np.flatnonzero(self.views[:, VALUES]).tolist():
            yield group, self.partition(group)

    def ranges(self, group: int) -> dict[int, str]:
        """Return what follows the column in the name of each bin, by its place."""
        cuts, places = self.partition(group)[:2]
        if len(cuts) == 1:
            return {int(places[0]): " is present"}
        edges = _spelled(cuts[1:])
        between = [f" in [{low}, {high})" for low, high in pairwise(edges)]
        names = [f" < {edges[0]}", *between, f" >= {edges[-1]}"]
        return dict(zip(places.tolist(), names, strict=True))

    def merged(self, other: "Bins", slots: Ints, groups: Ints, base: "Bins | None") -> "Bins":
        """Return bins for the values of both, in which those of ``base`` count once."""
        joint, once = copy.deepcopy(self), dict(base.learned()) if base else {}
        for there, theirs in other.learned():
            group, their_view = int(groups[there]), other.views[there]
            view, ours = joint.views[group], self.partition(group)
            if view[VALUES]:
                cuts, places = _joint_cuts(ours, theirs, int(view[SIZE]))
                view[LEAST] = min(view[LEAST], their_view[LEAST])
                view[MOST] = max(view[MOST], their_view[MOST])
            else:
                cuts, places = theirs[:2]
                view[[LEAST, MOST]] = their_view[[LEAST, MOST]]
            counts = sum(part.counts @ part.shares_in(cuts) for part in (ours, theirs))
            if group in once:
                counts = np.maximum(counts - once[group].counts @ once[group].shares_in(cuts), 0)
            view[FIRST_SLOT] = slots[theirs.first]
            joint._replace(group, cuts, places, np.asarray(counts))
        return joint

    def _replace(self, group: int, cuts: Array, places: Ints, counts: Array) -> None:
        """Give a view other bins. Those that stay as they were keep their fresh values."""
        view, old = self.views[group], self.partition(group).cuts
        start = int(view[START])
        ranks = old.searchsorted(cuts, "right") - 1
        bins = self.bins[start + ranks]
        ends, old_ends = np.r_[cuts[1:], BEYOND], np.r_[old[1:], BEYOND]
        bins[:, FRESH] *= (old[ranks] == cuts) & (old_ends[ranks] == ends)
        bins[:, PLACE], bins[:, COUNT] = places, counts
        self.cuts[start : start + int(view[SIZE])] = BEYOND
        self.cuts[start : start + len(cuts)], self.bins[start : start + len(cuts)] = cuts, bins
        view[USED], view[VALUES] = len(cuts), counts.sum()

    def saved(self) -> dict[str, Array]:
        return {"bin_views": self.views, "cuts": self.cuts, "bins": self.bins}

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        self.views = checked(arrays, "bin_views", groups, VIEW_WIDTH)
        self.cuts = checked(arrays, "cuts", int(self.views[:, SIZE].sum()))
        self.bins = checked(arrays, "bins", len(self.cuts), BIN_WIDTH)
        binned = self.views[self.views[:, SIZE] != 0]
        starts, sizes, used, firsts = binned.T[: FIRST_SLOT + 1]
        most = np.repeat(sizes, np.maximum(sizes, 0).astype(np.int64))
        if not (
            np.isin(sizes, list(BIN_COUNTS.values())).all()
            and np.array_equal(starts, np.cumsum(sizes) - sizes)
            and ((used >= 1) & (used <= sizes) & (firsts >= 0) & (firsts + sizes < slots)).all()
            and ((binned[:, FINER] >= 0) & (binned[:, FINER] < groups)).all()
            and ((self.bins[:, PLACE] >= 0) & (self.bins[:, PLACE] <= most)).all()
        ):
            raise ValueError("its bins are wrong")


def _joint_cuts(ours: Partition, theirs: Partition, most: int) -> tuple[Array, Ints]:
    """Return the cuts and places of bins for both. Ours stay as they are, as far as they can."""
    cuts = np.union1d(ours.cuts, theirs.cuts)
    counts = ours.counts @ ours.shares_in(cuts) + theirs.counts @ theirs.shares_in(cuts)
    is_ours = np.isin(cuts, ours.cuts)
    while len(cuts) > 1:
        costs = (counts[:-1] + counts[1:]) * np.where(is_ours[1:], 2.0, 1.0)
        costs[(np.minimum(counts[:-1], counts[1:]) < 1) & ~is_ours[1:]] = 0.0  # it parts nothing
        if len(cuts) <= most and costs.min() > 0:
            break
        lost = int(costs.argmin()) + 1
        counts[lost - 1] += counts[lost]
        stays = np.arange(len(cuts)) != lost
        cuts, counts, is_ours = cuts[stays], counts[stays], is_ours[stays]
    places = np.zeros(len(cuts), np.int64)
    places[is_ours] = ours.places[ours.cuts.searchsorted(cuts[is_ours])]
    # A split takes the next place, so those in use must be 1, 2, 3 and so on.
    is_new = ~is_ours | (places > len(cuts))
    places[is_new] = np.setdiff1d(np.arange(1, len(cuts) + 1), places[~is_new])
    return cuts, places


def _spelled(cuts: Array) -> list[str]:
    """Write rising numbers with six digits, or with enough to place each between its neighbours."""
    gaps = np.diff(cuts)
    nearest = np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps])
    digits = [
        min(max(6, 3 + math.ceil(math.log10(max(abs(cut) / gap, 1.0)))), 17)
        for cut, gap in zip(cuts.tolist(), nearest.tolist(), strict=True)
    ]
    return [
        f"{cut:.0f}" if 10**count <= abs(cut) < 1e15 else f"{cut:.{count}g}"
        for cut, count in zip(cuts.tolist(), digits, strict=True)
    ]
