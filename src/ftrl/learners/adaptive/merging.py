"""Merging two adaptive states: give both the same bins and crosses, then add their evidence."""

import copy
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.converting import converted
from ftrl.learners.adaptive.crosses.pairs import DISTINCT, LEFT, RIGHT, STOCK, key_of, parents
from ftrl.learners.adaptive.crosses.review import free_places
from ftrl.learners.adaptive.crosses.store import Crosses
from ftrl.learners.adaptive.engine import Engine
from ftrl.learners.adaptive.rejoining import count_once
from ftrl.learners.adaptive.scaling import Scaler
from ftrl.learners.joining import padded_to


class Parts(NamedTuple):
    """The linear part of a state."""

    scaler: Scaler
    engine: Engine
    crosses: Crosses


class _Side:
    """One of the states. ``slots`` and ``groups`` are its numbers in the merged state."""

    def __init__(self, parts: Parts, slots: Ints, groups: Ints, joint: Scaler) -> None:
        (self._scaler, self._engine, crosses), self._joint = parts, joint
        self.slots, self.groups = slots, groups[: crosses.first_group]
        self.pairs = [(a, b) for a, b in self.groups[crosses.pairs[:, :STOCK]].tolist()]
        self.keys, self.owners = self._keys(crosses), crosses.owners.copy()
        self._crossed = crosses.evidence(self._engine).copy()

    def _keys(self, crosses: Crosses) -> Ints:
        """Return the crossed features' keys there. A bin becomes the one that has most of it."""
        if not crosses.size:
            return crosses.keys
        slots = self.slots.astype(np.int64)
        for group, old in self._scaler.bins.learned():
            new = self._joint.bins.partition(self.groups[group])
            slots[old.slots] = new.slots[old.shares_in(new.cuts).argmax(1)]
        left, right = (slots[side] for side in parents(crosses.keys))
        pairs = crosses.pairs[crosses.owners]
        swap = (pairs[:, LEFT] == pairs[:, RIGHT]) & (right < left)
        return np.asarray(key_of(np.where(swap, right, left), np.where(swap, left, right)))

    def engine_like(self, joint: Crosses, shares: Array, size: int) -> Engine:
        """Return the engine in the joint bins and units: ``size`` slots, then the joint crosses.

        The weights of each of its crosses are multiplied by its share.
        """
        engine = copy.copy(converted(self._engine, self._scaler, self._joint, self.groups))
        own, crossed = engine.features[: min(size, len(self.slots))], self._crossed
        if joint.size or len(own) < size:
            engine.slots = size + joint.size
            engine.features = padded_to(own, (engine.slots, *own.shape[1:]))
            crossed[..., at.Z :: 2] *= shares[self.owners, None, None]
            np.add.at(engine.features, size + joint.keys.searchsorted(self.keys), crossed)
        return engine


def merged(
    ours: Parts, theirs: Parts, numbers: tuple[Ints, Ints], base: tuple[Parts, Ints] | None = None
) -> Engine:
    """Add their evidence to ours, and return our new engine.

    ``numbers`` are their slots and groups here. If both went on from a ``base``, and kept its
    crosses, give it with the group of each of our slots.
    """
    (slots, groups), (scaler, _, crosses), size = numbers, ours, int(ours.crosses.slots.start)
    before, in_place = copy.copy(scaler), (np.arange(size), np.arange(crosses.first_group))
    scaler.merge(theirs.scaler, slots, groups, base and base[0].scaler)
    here = _Side(ours._replace(scaler=before), *in_place, scaler)
    there = _Side(theirs, slots, groups, scaler)

    known = {pair: place for place, pair in enumerate(here.pairs) if pair[LEFT]}
    places = np.array([known.get(pair, -1) for pair in there.pairs], np.int64)
    are_theirs_too, are_new = np.isin(np.arange(len(here.pairs)), places), places < 0
    new = places[are_new] = free_places(crosses, ours.engine, int(are_new.sum()))
    crosses.pairs[new, :STOCK] = np.array(there.pairs, np.int64).reshape(-1, 2)[are_new]
    ours.engine.groups[crosses.first_group + new, at.DUE] = 0  # so their mechanism is taken
    keys, firsts = np.unique(np.r_[here.keys, there.keys], return_index=True)
    crosses.take_features(keys, np.r_[here.owners, places[there.owners]][firsts])
    _add_counts(crosses, theirs.crosses, there, base and base[0].crosses)

    # A cross that only one model has is averaged with the other's, which is zero.
    share = theirs.engine.rows / max(ours.engine.rows + theirs.engine.rows, 1)
    engine = here.engine_like(crosses, np.where(are_theirs_too, 1.0, 1 - share), size)
    other = there.engine_like(crosses, np.where(are_new, share, 1.0), len(slots))
    our_H = engine.features[: crosses.slots.stop if base else 0, :, at.H].copy()
    all_slots = np.r_[slots, size + np.arange(crosses.size)]
    engine.merge(other, all_slots, np.r_[there.groups, crosses.first_group + places])
    if base:
        common, owners = base[0], np.pad(base[1], (0, size - len(base[1])))
        side = _Side(common, in_place[0][: common.crosses.slots.start], in_place[1], scaler)
        earlier = side.engine_like(crosses, np.ones(len(side.pairs)), size)
        earlier.groups = engine.groups.copy()  # a group that came later counts as not moved
        earlier.groups[:, at.STRENGTH] *= engine.shared[at.COMMON] / earlier.shared[at.COMMON]
        rows = np.r_[side.groups, crosses.first_group + np.arange(len(side.pairs))]
        earlier.groups[rows] = common.engine.groups
        count_once(engine, earlier, our_H, np.r_[owners, crosses.first_group + crosses.owners])
    return engine


def _add_counts(ours: Crosses, theirs: Crosses, side: _Side, base: Crosses | None) -> None:
    counts = theirs.counts.copy()
    if base:
        counts[: len(base.counts)] -= base.counts
    distinct = np.maximum(ours.counts[side.groups, DISTINCT], theirs.counts[:, DISTINCT])
    ours.counts[side.groups] += counts
    ours.counts[side.groups, DISTINCT] = distinct
    tried = side.groups[np.array(theirs.tried, np.int64).reshape(-1, 2)].tolist()
    ours.tried = list(dict.fromkeys([*ours.tried, *((a, b) for a, b in tried)]))
