"""The crosses of one model, and their place in its engine.

They depend on what has been learned, and may be dropped again, so they are not in the vocabulary.
In the engine, their features follow the vocabulary's slots, and each cross is a group that follows
the vocabulary's groups. A model with no crosses therefore pays nothing for them.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints, grown
from ftrl.learners.adaptive.crosses.pairs import (
    FIRST_GROUP,
    FIRST_SLOT,
    LEFT,
    MOST,
    MOST_IN_A_GROUP,
    MOST_IN_A_ROW,
    QUOTA,
    ROOM,
    SIZE,
    STOCK,
    Pairing,
    cross_rows,
    enter_pairs,
    parents,
)
from ftrl.learners.adaptive.engine import Engine, Prior
from ftrl.learners.base import Batch, checked, checked_numbers

NEVER = 1 << 62  # the row of the next review, if there is to be none
_AT_ONCE = 1 << 16  # features that are crossed and learned at a time


class Crosses:
    """``next_review`` is the number of rows after which the crosses are chosen again."""

    def __init__(self, next_review: int = NEVER) -> None:
        self.next_review, self.tried = next_review, list[tuple[int, int]]()
        self.tally: Ints = np.zeros(FIRST_GROUP + 1, np.int64)
        self.pairs: Ints = np.zeros((0, 3), np.int64)  # see `Pairing.crosses`
        self.counts: Ints = np.zeros((0, 2), np.int64)  # kept for as long as there are reviews
        self.seen: Flags = np.zeros(0, bool)
        self._most, self._allowed = 0, NEVER  # features: by the budget, and by the model's cap
        self.take_features(np.zeros(0, np.int64), np.zeros(0, np.int32))

    @property
    def size(self) -> int:
        return int(self.tally[SIZE])

    @property
    def keys(self) -> Ints:
        return self._keys[: self.size]

    @property
    def owners(self) -> Ints:
        """The cross of each crossed feature."""
        return self._owners[: self.size]

    @property
    def active(self) -> Ints:
        return np.flatnonzero(self.pairs[:, LEFT])

    @property
    def slots(self) -> slice:
        """The crossed features' slots in the engine."""
        return slice(self.tally[FIRST_SLOT], self.tally[FIRST_SLOT] + self.size)

    @property
    def first_group(self) -> int:
        return int(self.tally[FIRST_GROUP])

    @property
    def in_use(self) -> bool:
        """Whether rows must go through `crossed`."""
        return len(self.pairs) > 0 or self.next_review != NEVER

    def take_features(self, keys: Ints, owners: Ints) -> None:
        """Have just these crossed features."""
        self._keys, self._owners = keys, owners.astype(np.int32)
        self.tally[[SIZE, ROOM]] = len(keys)
        self.pairs[:, STOCK] = np.bincount(owners, minlength=len(self.pairs))
        self._index()

    def keep_features(self, keys: Ints, owners: Ints) -> None:
        """Like `take_features`, for no more than there are. The room stays as it is."""
        self._keys[: len(keys)], self._owners[: len(keys)], self.tally[SIZE] = (
            keys,
            owners,
            len(keys),
        )
        self.pairs[:, STOCK] = np.bincount(owners, minlength=len(self.pairs))
        self._index()

    def limit(self, quota: int, most: int) -> None:
        """Set how many features one cross and all may have."""
        self._most, self.tally[[QUOTA, MOST]] = most, (quota, min(most, self._allowed))

    def allow(self, count: int) -> None:
        """Set how many the model has room for."""
        self._allowed, self.tally[MOST] = count, min(self._most, count)

    def _index(self) -> None:
        self._table = np.zeros((2 << int(self.tally[ROOM]).bit_length(), 2), np.int64)
        if self.size:
            enter_pairs(self._table, self.keys)

    def add_groups(self, engine: Engine, priors: list[Prior]) -> None:
        """Give the engine more of the vocabulary's groups."""
        engine.add_groups(priors, self.first_group)
        self.tally[FIRST_GROUP] += len(priors)
        self.counts = np.pad(self.counts, [(0, len(priors)), (0, 0)])

    def make_room(self, engine: Engine, slots: int, outputs: int) -> None:
        """Give the engine room for so many of the vocabulary's slots, and for the next crosses."""
        if slots > self.tally[FIRST_SLOT]:
            self.begin_at(engine, slots + slots // 4 * (self.size > 0))
        if self.next_review != NEVER:
            self.seen = grown(self.seen, slots)
        if self.size + self.widest > self.tally[ROOM]:
            room = self.tally[ROOM] = self.size + self.size // 2 + 8 * self.widest
            self._keys, self._owners = grown(self._keys, room), grown(self._owners, room)
            if 2 * room > len(self._table):
                self._index()
        engine.make_room(int(self.tally[FIRST_SLOT] + self.tally[ROOM]), outputs)

    def begin_at(self, engine: Engine, slot: int) -> None:
        """Move the crossed features to this slot of the engine, which must be no earlier one."""
        engine.make_room(slot + int(self.tally[ROOM]), len(engine.totals))
        evidence = engine.features[self.slots].copy()
        engine.features[self.slots], self.tally[FIRST_SLOT] = 0.0, slot
        engine.features[self.slots] = evidence

    @property
    def widest(self) -> int:
        """The most crossed features that a row can have."""
        return min(len(self.pairs) * MOST_IN_A_GROUP**2, MOST_IN_A_ROW)

    def pairing(self) -> Pairing:
        counts = self.counts[: len(self.counts) * (self.next_review != NEVER)]
        kept = self._table, self._keys, self._owners, counts, self.seen
        runs = np.zeros((self.first_group + 1, 2), np.int64)
        wanted = np.empty((self.widest, 4), np.int64)
        return Pairing(self.tally, self.pairs, self.active, *kept, runs, wanted)

    def room_for(self, batch: Batch, features: int) -> Batch:
        """Return a batch with these rows' labels, and room for so many features."""
        slots, groups = np.empty((2, features), np.uint32)
        return Batch(
            np.zeros(batch.rows + 1, np.int64), slots, groups, np.empty(features), *batch[4:]
        )

    def crossed(self, engine: Engine, batch: Batch) -> Iterator[Batch]:
        """Yield scaled rows with their crossed features, a part at a time."""
        if not self.in_use:
            yield batch
            return
        longest = batch.longest + self.widest
        while batch.rows:
            target = self.room_for(batch, max(longest, min(_AT_ONCE, longest * batch.rows)))
            if rows := cross_rows(tuple(batch), self.pairing(), target[:4]):
                yield target.part(0, rows)
                batch = batch.part(rows, batch.rows)
            else:
                self.make_room(engine, 0, len(engine.totals))

    def evidence(self, engine: Engine) -> Array:
        return engine.features[self.slots]

    def saved(self, engine: Engine, slots: int) -> dict[str, np.ndarray]:
        is_watching = self.next_review != NEVER
        return {
            "crossed_features": self.evidence(engine),
            "keys": self.keys,
            "owners": self.owners.astype(np.uint16),
            "crosses": self.pairs[:, :STOCK],
            "counts": self.counts,
            "seen": np.packbits(self.seen[: slots * is_watching]),
            "tried": np.array(self.tried, np.int64).reshape(-1, 2),
            "limits": np.array([self.next_review, self.tally[QUOTA], self._most]),
        }

    def restore(
        self, engine: Engine, arrays: Mapping[str, np.ndarray], slots: int, groups: int
    ) -> None:
        """Undo `saved`, and restore the engine."""
        pairs = checked_numbers(arrays, "crosses", groups, None, 2)
        keys = checked_numbers(arrays, "keys", NEVER, None)
        if len(keys) and not (
            min(map(np.min, parents(keys))) >= 0 and np.max(parents(keys)) < slots
        ):
            raise ValueError("a cross has no parents")
        self.pairs = np.c_[pairs, np.zeros(len(pairs), np.int64)]
        self.take_features(keys, checked_numbers(arrays, "owners", len(pairs), len(keys)))
        self.counts = checked_numbers(arrays, "counts", NEVER, groups, 2)
        self.seen = np.unpackbits(arrays["seen"].astype(np.uint8).ravel()).astype(bool)
        self.tried = [(a, b) for a, b in checked_numbers(arrays, "tried", groups, None, 2).tolist()]
        self.next_review, *limits = checked_numbers(arrays, "limits", NEVER + 1, 3).tolist()
        self.limit(*limits)
        self.tally[[FIRST_SLOT, FIRST_GROUP]] = slots, groups
        engine.restore(arrays, slots, groups + len(pairs))
        evidence = checked(arrays, "crossed_features", len(keys), *engine.features.shape[1:])
        if len(keys):
            engine.features, engine.slots = np.r_[engine.features, evidence], slots + len(keys)
