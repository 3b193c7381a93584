"""Every feature that a model knows: its slot, and its name."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints, grown
from ftrl.errors import FtrlError
from ftrl.features.closing_up import BySlot, close_up, credit_parents, drop_orphans
from ftrl.features.forms import Form, form_of
from ftrl.features.hash_table import Store, fill_table, find_slots, table_for
from ftrl.features.indexing import (
    CAPACITY,
    HAS_INTERCEPT,
    LEARN,
    LONGEST_NAME,
    LOOK,
    SHARED,
    SIZE,
    SKIP,
    TEXT_SIZE,
    Unindexed,
    Work,
    index_rows,
    work_for,
)
from ftrl.features.matrix_index import MOST_COLUMNS, MatrixIndex
from ftrl.features.names import feature_names, name_bins
from ftrl.features.tidying import Sparse, empty_rows, filled_part
from ftrl.features.views import BIN_COUNTS, bin_tokens
from ftrl.io.batches import INTERCEPT, UNGROUPED, Features, Group
from ftrl.io.cells.converting import name_tokens
from ftrl.io.cells.text import ends, span
from ftrl.io.cells.tokens import MISSING, is_hashed

MOST_GROUPS = 500_000
_ENDLESS = 1 << 62
_UNNOTED = np.zeros(0, np.int64)


class Extent(NamedTuple):
    """How far a vocabulary had grown at some moment. Between evictions, it grows at its end."""

    slots: int
    groups: int
    text: int
    shared: int


class Vocabulary:
    """Gives features the slots 0, 1, 2, ... in order of first appearance; the intercept is first.

    Once there are ``capacity`` of them, the new values of each group share one more slot, unless
    its owner makes room with `keep`.
    """

    def __init__(self, capacity: int, intercept: bool = True) -> None:
        self.groups = [INTERCEPT]
        self._numbers = {INTERCEPT: 0}
        self._is_cross: Flags = np.zeros(64, bool)
        self.slot_groups: Ints = np.zeros(1024, np.uint32)
        self.slot_tokens: Ints = np.full(1024, MISSING)
        # For a hashed token, where its text is and how long; for a cross, its parents' slots.
        self._names: Ints = np.zeros(1024, np.int64)
        self._text = np.zeros(1 << 14, np.uint8)
        self.counts = np.zeros(5, np.int64)
        self.counts[[SIZE, CAPACITY, HAS_INTERCEPT]] = intercept, capacity, intercept
        self._capacity, self._shares = capacity, True
        self.bin_slots = 0  # they are apart from the capacity
        # What follows the column in the names of a group's bins, by place. The learner knows it.
        self.bin_ranges: Callable[[int], Mapping[int, str]] = lambda _: {}
        self._forget_lookups()

    def _forget_lookups(self) -> None:
        """Drop the lookup tables. They are rebuilt from the slots' arrays when next needed."""
        self._table: Ints | None = None
        self._unhashed: int | None = None  # the first slot that the table lacks
        self._matrix = MatrixIndex()
        self.spellings: tuple[Ints, Ints] | None = None  # see `ftrl.features.respelling`
        self._latest: tuple[object, Ints] = None, _UNNOTED
        self._namespaces: tuple[int, Ints] = 0, np.zeros((0, 2), np.int64)  # of so many groups

    def __len__(self) -> int:
        return int(self.counts[SIZE])

    @property
    def owners(self) -> Ints:
        """The group of each slot."""
        return self.slot_groups[: len(self)]

    @property
    def extent(self) -> Extent:
        size, text, shared = self.counts[[SIZE, TEXT_SIZE, SHARED]].tolist()
        return Extent(size, len(self.groups), text, shared)

    def truncate(self, extent: Extent) -> None:
        """Forget what came after an earlier moment."""
        if extent != self.extent:
            self.counts[[SIZE, TEXT_SIZE, SHARED]] = extent.slots, extent.text, extent.shared
            del self.groups[extent.groups :]
            self._numbers = {group: number for number, group in enumerate(self.groups)}
            self.limit(self._capacity, self._shares)
            self._forget_lookups()

    def numbers(self, groups: Iterable[Group], learning: bool) -> Ints:
        """Return each group's number. When not learning, unknown groups get one that is unused."""
        numbers = []
        for group in groups:
            number = self._numbers.get(group, len(self.groups))
            if learning and number == len(self.groups):
                if number >= MOST_GROUPS:
                    raise FtrlError(f"more than {MOST_GROUPS:,} columns, namespaces and crosses")
                self._is_cross = grown(self._is_cross, number + 1)
                self._numbers[group], self._is_cross[number] = number, group.crossed is not None
                self.groups.append(group)
                if group.view in BIN_COUNTS and not group.crossed:
                    self._reserve(number, bin_tokens(group.view))
            numbers.append(number)
        return np.array(numbers, np.int64)

    def _reserve(self, group: int, tokens: Ints) -> None:
        """Give a group a block of slots, for a learner to fill with bins."""
        block = slice(len(self), len(self) + len(tokens))
        self._grow(len(tokens))
        self._unhashed = block.start if self._unhashed is None else self._unhashed
        self.slot_groups[block], self.slot_tokens[block] = group, tokens
        self.counts[SIZE] = block.stop
        self.counts[CAPACITY] += len(tokens)
        self.bin_slots += len(tokens)

    def limit(self, capacity: int, shares: bool = True) -> None:
        """Set the capacity, and whether values share slots past it. Those that do now, go on."""
        binned = [g.view for g in self.groups if g.view in BIN_COUNTS and not g.crossed]
        self._capacity, self._shares = capacity, shares
        self.bin_slots = sum(BIN_COUNTS[view] + 1 for view in binned)
        self.counts[CAPACITY] = self.bin_slots + (
            capacity if shares or self.counts[SHARED] else _ENDLESS
        )

    @property
    def _by_slot(self) -> BySlot:
        return self.slot_groups, self.slot_tokens, self._names

    def credit_parents(self, worth: Array) -> None:
        """Among the first slots, add the worth of each cross to that of its parents."""
        credit_parents(worth, self._by_slot, self._is_cross)

    def drop_orphans(self, kept: Flags) -> None:
        """Among the first slots, unflag each cross that lacks a parent."""
        drop_orphans(kept, self._by_slot, self._is_cross)

    def keep(self, kept: Flags, new: Ints) -> None:
        """Keep just these of the first slots, at their ``new`` ones. A cross needs its parents."""
        if len(kept) == len(self) and kept.all() and not self.counts[SHARED]:
            return
        table = self._table
        self.counts[TEXT_SIZE] = close_up(kept, new, self._by_slot, self._text, self._is_cross)
        self.counts[SIZE], self.counts[SHARED] = np.count_nonzero(kept), 0
        self.limit(self._capacity, self._shares)
        self._forget_lookups()
        if table is not None:  # it will soon be as full again
            table.fill(0)
            self._table, self._unhashed = table, 0

    def has(self, group: Group) -> bool:
        return group in self._numbers

    def slots_of(self, group: Group, tokens: Ints) -> Ints:
        """Return the slot of each of a group's tokens, or -1."""
        slots = np.empty(len(tokens), np.int64)
        find_slots(self.store(), self.numbers([group], False).repeat(len(tokens)), tokens, slots)
        return slots

    def namespaces(self) -> Ints:
        """Return the token of the name and the number of each plain group, by rising token."""
        done, table = self._namespaces
        new = {g.column: n for n, g in enumerate(self.groups[done:], done) if g == Group(g.column)}
        rows = np.c_[name_tokens(list(new))[0], np.array(list(new.values()), np.int64)]
        rows = rows[rows[:, 0].argsort()]
        table = np.insert(table, table[:, 0].searchsorted(rows[:, 0]), rows, axis=0)
        self._namespaces = len(self.groups), table
        return table

    def _grow(self, more: int) -> None:
        size = len(self) + more
        self.slot_groups = grown(self.slot_groups, size)
        self.slot_tokens, self._names = grown(self.slot_tokens, size), grown(self._names, size)

    def store(self, more: int = 0) -> Store:
        """Return the arrays that `index_rows` works on, with room for ``more`` features."""
        self._grow(more)
        self._text = grown(self._text, self.counts[TEXT_SIZE] + more * LONGEST_NAME)
        size, start = len(self) + more, len(self) if self._unhashed is None else self._unhashed
        if self._table is None or size > len(self._table) * 5 // 8:
            self._table, start = table_for(size, is_growing=self._table is not None), 0
        if start < len(self):
            fill_table(self._table, self.slot_groups, self.slot_tokens, start, len(self))
        self._unhashed = None
        arrays = self.slot_groups, self.slot_tokens, self._names, self._text
        return Store(self._table, *arrays, self.counts, self._is_cross)

    def index(
        self,
        features: Features,
        learning: bool | Flags,
        skipped: Flags | None = None,
        missed: Ints = _UNNOTED,
    ) -> tuple[Sparse, Ints]:
        """Return the rows' starts, slots, group numbers and values, with repeats summed.

        ``learning`` holds for all rows or for each. In the others, unknown features are dropped;
        their counts by group are returned too, and their places go to ``missed`` (see `Work`).
        """
        numbers = self._numbers_of(features, learning is not False)
        rows, treatments = len(features), np.full(len(features), LOOK, np.int8)
        treatments[learning] = LEARN
        treatments[False if skipped is None else skipped] = SKIP
        unknown: Ints = np.zeros(len(numbers), np.int64)
        if form := self._form(features, numbers):
            target = form.room(rows, are_whole=bool((treatments == LEARN).all()))
            work = work_for(len(form.listed), 0, unknown, missed, form)
            self._index_rows(features, numbers, treatments, target, work)
            return filled_part(form.completed(target)), unknown
        features = features.in_full()
        count = int(features.starts[-1] - features.starts[0]) + rows
        fills_up = len(self) + count > self.counts[CAPACITY]
        repeats = features.repeats or (fills_up and UNGROUPED in features.groups)
        target = empty_rows(rows, count, True, with_values=repeats or not features.one_hot)
        if not repeats and (features.columns or math.inf) <= MOST_COLUMNS:
            unknown = self._index_columns(features, numbers, treatments, target)
        else:
            longest = int(np.diff(features.starts).max(initial=0))
            bits = max((4 * longest).bit_length(), min(count.bit_length(), 14))
            work = work_for(longest, repeats << bits, unknown, missed)
            self._index_rows(features, numbers, treatments, target, work)
        return filled_part(target), unknown

    def as_looked_up(self, features: Features) -> Features:
        """Return rows to score in the layout that `index` uses; ``missed`` holds places in it."""
        has_form = self._form(features, self._numbers_of(features, False))
        return features if has_form else features.in_full()

    def _numbers_of(self, features: Features, learning: bool) -> Ints:
        asked = (features.groups, learning, len(self.groups))
        if asked != self._latest[0]:  # the batches of a table all have the same groups
            self._latest = asked, self.numbers(features.groups, learning)
        return self._latest[1]

    def _form(self, features: Features, numbers: Ints) -> Form | None:
        grid = features.grid
        return grid and form_of(grid, numbers, self.store(), self.counts[HAS_INTERCEPT])

    def _index_rows(
        self, features: Features, numbers: Ints, treatments: Ints, target: Sparse, work: Work
    ) -> None:
        rows = Unindexed(numbers, features.starts, features.arrays, features.text, treatments)
        row = more = 0
        while (row := index_rows(self.store(more), rows, row, work, target)) < len(treatments):
            more = min(len(work.scratch.keys), len(target[1]))

    def _index_columns(
        self, features: Features, numbers: Ints, treatments: Ints, target: Sparse
    ) -> Ints:
        """Index a matrix by a plain array. It and the hash table each catch up when next used."""
        if (treatments == LEARN).any():
            self._grow(len(target[1]))
            self._unhashed = len(self) if self._unhashed is None else self._unhashed
        store = self.slot_groups, self.slot_tokens, self.counts
        return np.array([self._matrix.index(store, numbers[0], features, treatments, target)])

    def absorb(self, other: "Vocabulary", shares: bool = True) -> Ints:
        """Add another vocabulary's features, matched by name. Return the slot here of each.

        Unless it ``shares``, each gets a slot of its own, whatever the capacity.
        """
        first, size = int(other.counts[HAS_INTERCEPT]), len(other)
        if first != self.counts[HAS_INTERCEPT]:
            raise FtrlError("only one of the models has an intercept")
        groups, names = other.slot_groups[:size], other._names[:size]
        own, (left, right) = np.arange(size), ends(names)
        texts = span(names >> 8, (names >> 8) + (names & 0xFF))
        spans = np.where(other._is_cross[groups], span(own - left, own - right), texts)
        arrays = groups, other.slot_tokens[:size], np.ones(size), spans
        one_to_a_row = Features(
            other.groups, np.arange(first, size + 1), *arrays, other._text, False
        )
        if not shares:
            self.counts[CAPACITY] = _ENDLESS
            self.counts[SHARED] = max(self.counts[SHARED], other.counts[SHARED])
        (starts, slots, _, _), _ = self.index(one_to_a_row, learning=True)
        self.limit(self._capacity, self._shares)
        return np.concatenate([np.zeros(first, np.uint32), slots[starts[1:] - 1]])

    def names(self, slots: Ints) -> list[str]:
        """Return the readable name of each slot."""
        owners, tokens, names = self.slot_groups[slots], self.slot_tokens[slots], self._names[slots]
        if not (crosses := self._is_cross[owners] & is_hashed(tokens)).any():
            found = feature_names(self.groups, owners, tokens, names, self._text)
            return name_bins(found, self.groups, owners, tokens, self.bin_ranges)
        places = np.where(crosses, len(self) + np.arange(len(slots)), slots)
        return self.names_with(places, np.stack(ends(names), axis=1))

    def names_with(self, places: Ints, parents: Ints) -> list[str]:
        """Like `names`, where a place past the slots is a cross of a row of ``parents``."""
        own, names = places < len(self), np.empty(len(places), object)
        distinct, pairs = np.unique(parents[places[~own] - len(self)], return_inverse=True)
        left, right = np.array(self.names(distinct), object)[pairs.reshape(-1, 2).T]
        names[own], names[~own] = self.names(places[own]), left + " × " + right
        return list(names.tolist())

    def saved(self, extent: Extent | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a description and arrays that hold the vocabulary, now or at an earlier moment."""
        size, groups, text, shared = extent or self.extent
        tokens = self.slot_tokens[:size]
        arrays = {
            "groups": self.slot_groups[:size].astype(np.min_scalar_type(groups)),
            "tokens": tokens,
            "names": self._names[:size][is_hashed(tokens)],
            "text": self._text[:text],
        }
        listed = [[*g[:2], *(g.crossed[:2] if g.crossed else [])] for g in self.groups[:groups]]
        return {"groups": listed, "shared": shared}, arrays

    def restore(self, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        """Undo `saved`, checking everything that a kernel will trust."""
        listed = [list(map(str, group)) for group in description["groups"]]
        self.numbers(
            (Group(g[0], g[1], Group(g[2], g[3]) if g[2:] else None) for g in listed), True
        )
        self.slot_tokens = np.require(arrays["tokens"], np.int64, ["C", "W"])
        self.slot_groups = arrays["groups"].astype(np.uint32)
        self._text, size = np.require(arrays["text"], np.uint8, ["C", "W"]), len(self.slot_tokens)
        hashed = np.flatnonzero(is_hashed(self.slot_tokens))
        self._names = np.zeros(size, np.int64)
        self._names[hashed] = names = arrays["names"]
        if not self.slot_groups.shape == self.slot_tokens.shape == (size,) or self._text.ndim != 1:
            raise ValueError("its features do not match their groups")
        if size < self.counts[HAS_INTERCEPT] or self.slot_groups.max(initial=0) >= len(self.groups):
            raise ValueError("a feature has no group")
        parents = np.maximum(*ends(names)) < hashed
        spelled = (names >> 8) + (names & 0xFF) <= len(self._text)
        if not (
            np.where(self._is_cross[self.slot_groups[hashed]], parents, spelled) & (names >= 0)
        ).all():
            raise ValueError("a feature has no name")
        self.counts[[SIZE, TEXT_SIZE, SHARED]] = size, len(self._text), description["shared"]
        self._forget_lookups()
