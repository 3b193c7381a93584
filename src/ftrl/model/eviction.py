"""Making room in a full model: the features that are worth least are evicted.

A feature is worth its recent uses times its squared weight, plus a share of that which is usual in
its group, since a weight near zero may also be knowledge. A cross adds its worth to its parents'.

The vocabulary is filled ahead of the learner, so it and the learner's own features each get a part
of the free room. The row that overfills the vocabulary's part is followed by a sweep, which evicts
and parts the room again. Sweeps therefore fall on the same rows however those were batched.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints, grown
from ftrl._native.compile import loop
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.hash_table import AHEAD
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.cells.tokens import OTHER
from ftrl.learners.abilities import Evicts, Holdings
from ftrl.learners.base import Batch, checked
from ftrl.learners.renumbering import renumbering
from ftrl.model.history import count

FULL, KEPT = 7 / 8, 5 / 8  # shares of the cap: past FULL, a sweep evicts down to KEPT
FADE = 0.6  # what is left of the count of uses after a sweep
LEAST, MOST = 1 / 4, 1 / 2  # of the free room, for the state's own features
USUAL = 0.5  # the share of its group's mean squared weight that every feature is credited with
_SAMPLE = 1 << 15  # values from which the threshold of eviction is estimated


@loop
def _count(uses: Any, starts: Ints, slots: Ints, labels: Array, weights: Array) -> None:
    for row in range(len(labels)):
        if weights[row] > 0 and not np.isnan(labels[row]):
            for at in range(u(starts[row]), u(starts[row + 1])):
                prefetch(uses, slots[min(at + u(AHEAD), u(len(slots) - 1))])
                uses[slots[at]] += 1


@loop
def _add_by_group(owners: Ints, values: Any, sums: Array) -> None:
    for i in range(len(owners)):
        sums[owners[i], 0] += 1
        sums[owners[i], 1] += values[i]


@loop
def _discount(uses: Any, owners: Ints, amounts: Array) -> None:
    for i in range(len(owners)):
        uses[i] = max(uses[i] - amounts[owners[i]], 0.0)


@loop
def _weigh(squares: Array, owners: Ints, usual: Array, uses: Any) -> None:
    for i in range(len(squares)):
        squares[i] = (usual[owners[i]] + squares[i]) * uses[i]


@loop
def _close_up(uses: Any, kept: Flags, share: Any) -> None:
    to = 0
    for i in range(len(kept)):
        faded, uses[i] = uses[i] * share * kept[i], 0.0
        uses[u(to)], to = faded, to + kept[i]
    uses[len(kept) :] = 0.0


def _by_group(owners: Ints, values: Any, groups: int) -> Array:
    """Return each group's count and sum. NumPy's `bincount` would copy both arrays."""
    sums = np.zeros((groups, 2))
    _add_by_group(owners, values, sums)
    return sums.T


class Eviction:
    """Keeps a vocabulary and a state within ``cap`` features, apart from the numbers' bins."""

    def __init__(self, vocabulary: Vocabulary, state: Evicts, cap: int) -> None:
        self._vocabulary, self._state, self.cap = vocabulary, state, cap
        self.uses: Any = None  # by slot, from the first sweep on
        self.evicted = 0  # features, in all
        self._held = 0, 0, 0  # see `hold`
        self._settled = 0  # the slots that have been through a sweep
        self._part_room(cap // 2)

    @property
    def limit(self) -> int:
        """How many slots the vocabulary may have before a sweep is due."""
        return self._part + self._vocabulary.bin_slots

    @property
    def is_due(self) -> bool:
        vocabulary = self._vocabulary
        held = len(vocabulary) - vocabulary.bin_slots + self._state.own_count
        is_over = held > max(self.cap, self._part) or vocabulary.extent.shared > 0
        return len(vocabulary) > self.limit or is_over

    def _part_room(self, part: int) -> None:
        """Give this part of the cap to the vocabulary, and the rest to the state's features."""
        self._part = part
        self._state.allow(max(self.cap - part, 0))
        self._vocabulary.limit(self.cap, shares=False)

    def set_cap(self, cap: int) -> None:
        if cap != self.cap:
            self.cap = cap
            self._part_room_anew()

    def _part_room_anew(self) -> None:
        self._part_room(self.cap // 2 if self.uses is None else 0)

    def hold(self, crossed: int) -> None:
        """Pin all that is here, as a worker must for its model to be joined with the others.

        Half of the cap is then left for new features. Of the state's own features, the first
        ``crossed`` stay first, and the others last.
        """
        self._held = len(self._vocabulary), crossed, self._state.own_count - crossed
        self.set_cap(max(self.cap, sum(self._held) - self._vocabulary.bin_slots + self.cap // 2))

    def count(self, batch: Batch, slots: int) -> None:
        """Take note of rows that are learned, by which the vocabulary had so many slots."""
        if self.uses is not None:
            self.uses = grown(self.uses, slots)
            _count(self.uses, batch.starts, batch.slots, batch.labels, batch.weights)

    def roll_back(self) -> None:
        """Forget the uses of slots that the vocabulary has given up."""
        if self.uses is not None:
            self.uses[len(self._vocabulary) :] = 0

    def sweep(self, size: int, fades: bool = True) -> Ints:
        """Make room, in a vocabulary of so many slots. Return the renumbering of those."""
        vocabulary, bins = self._vocabulary, self._vocabulary.bin_slots
        owners = vocabulary.slot_groups[:size]
        held = self._state.holdings(owners)
        uses = self._judged_uses(owners, held)
        kept = np.ones(len(held.squares), bool)
        common, apart = self._held[0], max(sum(self._held), bins)
        kept[common:size] = vocabulary.slot_tokens[common:size] != OTHER
        if len(kept) - apart > FULL * (room := self.cap + bins - apart):
            kept &= _best(self._worth(held, uses, size), apart + int(KEPT * room))
        vocabulary.drop_orphans(kept[:size])
        kept[size:] &= kept[held.parents[:, 0]] & kept[held.parents[:, 1]]
        del held  # what follows needs as much memory again

        self._state.keep(kept, size)
        vocabulary.keep(kept[:size], slots := renumbering(kept[:size]))
        self.evicted += len(kept) - int(np.count_nonzero(kept))
        _close_up(uses, kept[:size], np.float32(FADE if fades else 1))
        self.uses, self._settled = uses, len(vocabulary)
        self._share_what_is_free()
        return slots

    def _share_what_is_free(self) -> None:
        used, own = len(self._vocabulary) - self._vocabulary.bin_slots, self._state.own_count
        free = self.cap - used - own
        theirs = min(max(own / max(used + own, 1), LEAST), MOST) * self._state.adds_features
        # Amounts are never evicted, so a tiny cap may not hold them.
        self._part_room(used + max(free - int(free * theirs), self.cap // 16))

    def _judged_uses(self, owners: Ints, held: Holdings) -> Any:
        """Return each slot's recent uses, in an array that may be longer.

        A first use counts for less in a group whose values seldom recur.
        """
        if self.uses is None:
            evidence = held.evidence()[: len(owners)]
            one = np.median(evidence[evidence > 0], overwrite_input=True) if evidence.any() else 1.0
            evidence /= one
            return evidence.clip(1.0, 1e7, out=evidence).astype(np.float32)
        uses, new = grown(self.uses, len(owners)), owners[self._settled :]
        _, totals = _by_group(owners, uses, len(self._vocabulary.groups))
        firsts = _by_group(new, uses[self._settled :], len(totals))[0] / np.maximum(totals, 1.0)
        _discount(uses[self._settled :], new, np.minimum(firsts, 0.999))
        return uses

    def _worth(self, held: Holdings, uses: Any, size: int) -> Array:
        counts, sums = _by_group(held.owners, held.squares, int(held.owners.max(initial=0)) + 1)
        usual, worth = sums / np.maximum(counts, 1), held.squares
        usual[usual == 0] = usual.max() or 1.0  # of a group that has yet to be learned
        _weigh(worth[:size], held.owners, USUAL * usual, uses)
        if len(held.parents):
            # A cross is used as often as its parents are, in the ratio of their evidence.
            evidence, its_uses = held.evidence(), uses[held.parents]
            ratios = its_uses / (evidence[held.parents] + 1e-300) * evidence[size:, None]
            its_uses = np.minimum(ratios, its_uses).min(axis=1)
            _weigh(worth[size:], held.owners[size:], USUAL * usual, its_uses)
        common, first, last = self._held
        worth[np.r_[held.pinned, :common, size : size + first, len(worth) - last : len(worth)]] = (
            np.inf
        )
        for side in held.parents.T if len(held.parents) else ():
            worth[:size] += np.bincount(side, worth[size:], size)
        self._vocabulary.credit_parents(worth[:size])
        return worth

    def merge(self, other: "Eviction", slots: Ints, base: "Eviction | None") -> None:
        """Add the uses of another model, whose features have these slots here."""
        self.evicted += other.evicted - (base.evicted if base else 0)
        if self.uses is None or other.uses is None:
            self.uses = None
        else:  # a feature of the base has had its earlier uses counted by both
            self.uses, self._settled = (
                grown(self.uses, len(self._vocabulary)),
                len(self._vocabulary),
            )
            self.uses[slots] += grown(other.uses, len(slots))[: len(slots)]
            self.uses[: len(base._vocabulary) if base else 0] /= 2
        self._part_room_anew()

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        if self.uses is None and not self.evicted:
            return {}
        uses = {} if self.uses is None else {"uses": grown(self.uses, slots)[:slots]}
        return uses | {"counts": np.array([self._part, self._settled, self.evicted])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if arrays:
            part, self._settled, self.evicted = map(count, arrays["counts"].tolist())
            self._part_room(part)
        if "uses" in arrays:
            self.uses = checked(arrays, "uses", len(self._vocabulary)).astype(np.float32)


def _after_the_largest(values: Array, count: int) -> float:
    """Return the largest value that is left once the ``count`` largest are set aside.

    A sample brackets it, so only the values near it are copied.
    """
    sample = np.sort(values[:: max(len(values) // _SAMPLE, 1)])
    place = len(sample) - count * len(sample) // len(values)
    low, high = sample.take([place - _SAMPLE // 64, place + _SAMPLE // 64], mode="clip")
    above, near = int(np.count_nonzero(values > high)), values[(values >= low) & (values <= high)]
    if not above <= count < above + len(near):
        above, near = 0, values
    return float(np.partition(near, above - count - 1)[above - count - 1])


def _best(worth: Array, count: int) -> Flags:
    """Flag so many of the features, and all that are pinned. Of equals, the later are taken.

    >>> _best(np.array([np.inf, 1.0, 1.0, 0.0]), 2).tolist()
    [True, False, True, False]
    """
    least = min(_after_the_largest(worth, count), np.finfo(float).max)
    kept = worth > least
    if (lacking := count - np.count_nonzero(kept)) > 0:
        kept[np.flatnonzero(worth == least)[-lacking:]] = True
    return np.asarray(kept)
