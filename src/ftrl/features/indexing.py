"""Kernels of the hash table from features to slots.

An entry is a token, then the group's number (plus one) and the slot packed together; an empty one
is zeros. Both halves are compared, so two features share a slot only if their tokens are equal.
A feature's home is a cache line of four entries, which are searched at once, with no branch.
"""

from typing import NamedTuple

from ftrl._native.arrays import Array, Bytes, Flags, Ints
from ftrl._native.compile import inline, loop, row_loop
from ftrl._native.intrinsics import choose, find_word, lowest_bit, prefetch, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.text import ends, span
from ftrl.io.cells.tokens import MIXER, OTHER, is_hashed

LONGEST_NAME = 200  # bytes of a value that are kept for display; all of them make its token
# The entries of a vocabulary's ``counts``.
SIZE, TEXT_SIZE, CAPACITY, SHARED, HAS_INTERCEPT = range(5)
SKIP, LOOK, LEARN = range(3)  # what to do with a row
AHEAD = 48  # features between asking for an entry and reading it
_AT_ONCE = 2048  # features whose homes are worked out together, and stay in the cache
_UNCACHED = 1 << 21  # features; past this, a second look at the table is a trip to memory
_DROPPED = 0xFFFFFFFF

Sparse = tuple[Ints, Ints, Ints, Array]  # as a target, it has no room for values if all are 1


class Store(NamedTuple):
    """A vocabulary's arrays."""

    table: Ints
    groups: Ints  # of each slot, like the next two
    tokens: Ints
    names: Ints  # for a hashed token, where its text is and how long; for a cross, its parents
    text: Bytes
    counts: Ints
    is_cross: Flags  # by group


class Work(NamedTuple):
    """Scratch space for `index_rows`, and its counts of unknown features."""

    homes: Ints  # for each feature, and `AHEAD` more
    owners: Ints  # for each feature
    seen: Ints  # to find repeats in; empty if there are none
    unknown: Ints  # a count of each group's unknown features
    missed: Ints  # unless it is empty: how many features were unknown, and then their places


class Unindexed(NamedTuple):
    """Rows of features that are to be given their slots; see `Features`."""

    numbers: Ints  # the vocabulary's number for each group of these rows
    starts: Ints
    arrays: tuple[Ints, Ints, Array, Ints]
    text: Bytes
    treatments: Ints  # by row


@inline
def _home(table: Ints, group: int, token: int) -> int:
    """Return the place in the hash table where the search for a feature starts.

    It has no branch, so it vectorises.
    """
    mixed = (token + (group << 40)) * MIXER
    return ((mixed ^ mixed >> 32) * MIXER >> 28) & len(table) - 4


@inline
def _find(table: Ints, group: int, token: int, place: int) -> int:
    """Return the place of a feature's entry, or of the empty one where it belongs."""
    while table[u(place), 1] != 0:
        if (table[u(place), 0] == token) & (table[u(place), 1] >> 32 == group + 1):
            break
        place = place + 1 & len(table) - 1
    return place


@inline
def _slot(table: Ints, group: int, token: int) -> int:
    return int(table[_find(table, group, token, _home(table, group, token)), 1] & 0xFFFFFFFF)


@inline
def is_known(store: Store, group: int, token: int) -> bool:
    table = store.table
    return bool(table[_find(table, group, token, _home(table, group, token)), 1])


@loop
def find_slots(store: Store, group: int, tokens: Ints, slots: Ints) -> None:
    """Fill in the slot of each of a group's tokens, or -1."""
    for i in range(len(tokens)):
        slots[i] = _slot(store.table, group, tokens[i]) if is_known(store, group, tokens[i]) else -1


@loop
def fill_table(table: Ints, groups: Ints, tokens: Ints, start: int, size: int) -> None:
    """Enter slots in the table. Common features come early, so they stay nearest home."""
    for slot in range(start, size):
        if slot + AHEAD < size:
            prefetch(table, 2 * _home(table, groups[slot + AHEAD], tokens[slot + AHEAD]))
        group, token = groups[slot], tokens[slot]
        place = _find(table, group, token, _home(table, group, token))
        table[place, 0], table[place, 1] = token, span(group + 1, slot)


@inline
def _name(store: Store, rows: Unindexed, at: int, group: int) -> int:
    """Keep the name of the new feature ``at``, whose token is hashed."""
    table, _, _, _, name_text, counts, is_cross = store
    numbers, _, (members, tokens, _, spans), text, _ = rows
    start, end = ends(spans[at])
    if is_cross[group]:
        left = _slot(table, numbers[members[at - start]], tokens[at - start])
        return int(span(left, _slot(table, numbers[members[at - end]], tokens[at - end])))
    used: int = counts[TEXT_SIZE]
    kept: int = min(end - start, LONGEST_NAME, len(name_text) - used)
    for i in range(kept):
        name_text[used + i] = text[start + i]
    counts[TEXT_SIZE] = used + kept
    return used << 8 | kept


@inline
def _probe(seen: Ints, slot: int) -> int:
    return (slot * 40503 >> 2) & len(seen) - 1


@inline
def _may_repeat(slots: Ints, top: int, end: int, seen: Ints) -> bool:
    """A quick test that misses no repeat. Its marks are negative, so `_tidy` passes them over."""
    clash = False
    if 0 < len(seen) < (end - top) ** 2 // 2:  # then a clash is likely anyway
        return True
    for at in range(top, end if len(seen) else top):
        probe = u(_probe(seen, slots[u(at)]))
        clash |= seen[probe] == -2 - top
        seen[probe] = -2 - top
    return clash


@inline
def _tidy(target: Sparse, top: int, end: int, seen: Ints) -> int:
    """Remove a row's dropped features.

    Unless ``seen`` is empty, also add up the values of repeated ones.
    """
    _, slots, groups, values = target
    to = top
    for at in range(top, end):
        slot = slots[u(at)]
        if slot == _DROPPED:
            continue
        value, earlier = values[u(at)] if len(values) else 1.0, -1
        if len(seen):  # no branch asks whether this is a repeat: in text, that cannot be foreseen
            probe = _probe(seen, slot)
            while slots[u(choose(seen[u(probe)] >= top, seen[u(probe)], at))] != slot:
                probe = probe + 1 & len(seen) - 1
            earlier = signed(seen[u(probe)])
            seen[u(probe)] = choose(earlier >= top, earlier, to)
        slots[u(to)], groups[u(to)] = slot, groups[u(at)]
        if len(values):
            values[u(to)] = 0.0
            values[u(choose(earlier >= top, earlier, to))] += value
        to += earlier < top
    return to


@inline
def _add_intercept(target: Sparse, to: int) -> int:
    _, slots, groups, values = target
    slots[to] = groups[to] = 0
    if len(values):
        values[to] = 1.0
    return to + 1


@row_loop
def index_rows(store: Store, rows: Unindexed, row: int, work: Work, target: Sparse) -> int:
    """Turn features into slots from ``row`` on. Return the row at which the store needs more room.

    In a row to learn, new features get slots; in others they are dropped.
    """
    table, slot_groups, slot_tokens, names, name_text, counts, _ = store
    numbers, starts, (members, tokens, values, _), text, treatments = rows
    homes, owners, seen, unknown, missed = work
    out_starts, out_slots, out_groups, out_values = target
    first, ready, last = 0, 0, starts[len(starts) - 1]
    room = min(len(slot_groups), len(slot_tokens), len(names), len(table) * 5 // 8)
    crowded = counts[SIZE] > max(len(table) // 3, _UNCACHED)
    while row < len(starts) - 1:
        start, top = starts[row], out_starts[row]
        skipped, learning = treatments[row] == SKIP, treatments[row] == LEARN
        length, to, dropped = 0 if skipped else starts[row + 1] - start, top, False
        if learning and (
            counts[SIZE] + length > room
            or len(name_text) - counts[TEXT_SIZE] < min(length * LONGEST_NAME, 2 * len(text))
        ):
            break
        if counts[HAS_INTERCEPT] and not skipped:
            to = _add_intercept(target, to)
        if ready < min(start + length + AHEAD, last):
            first, ready = start, min(start + length + _AT_ONCE, last)
            for i in range(ready - first):
                owners[i] = numbers[members[u(first) + u(i)]]
            for i in range(ready - first):
                homes[i] = _home(table, owners[i], tokens[u(first) + u(i)])
            for i in range(min(AHEAD, ready - first)):
                prefetch(table, 2 * homes[i])
        its_homes, its_groups = homes[u(start - first) :], owners[u(start - first) :]
        its_tokens, its_slots = tokens[u(start) :], out_slots[u(to) :]
        i = 0
        while True:
            while i < length:  # nearly every feature is found at its home, in this short loop
                prefetch(table, 2 * its_homes[u(i + AHEAD)])
                if crowded:  # by now a later home has arrived; if it is full, ask for what follows
                    home = its_homes[u(i + AHEAD // 2)] & len(table) - 4
                    prefetch(table, 2 * home + 8 * (table[u(home + 3), 1] != 0))
                home, token = signed(its_homes[u(i)]), its_tokens[u(i)]
                near = u(home + (lowest_bit(find_word(table, 2 * home, token) | 64) >> 1))
                entry = table[near, 1]
                if table[near, 0] ^ token | (entry >> 32) - 1 ^ its_groups[u(i)]:
                    break
                its_slots[u(i)], i = entry, i + 1
            if i >= length:
                break
            group, token = signed(its_groups[i]), its_tokens[i]
            place = _find(table, group, token, signed(its_homes[i]))
            if table[place, 1] == 0:
                if not learning:
                    unknown[members[start + i]] += 1
                if len(missed):
                    missed[0] += 1
                    missed[missed[0]] = start + i
                if counts[SIZE] >= counts[CAPACITY]:
                    token, place = OTHER, _find(table, group, OTHER, _home(table, group, OTHER))
                    counts[SHARED] += learning
            if table[place, 1] == 0 and learning:
                slot = counts[SIZE]
                counts[SIZE], slot_groups[slot], slot_tokens[slot] = slot + 1, group, token
                table[place, 0], table[place, 1] = token, span(group + 1, slot)
                if is_hashed(token):
                    names[slot] = _name(store, rows, start + i, group)
            dropped |= table[place, 1] == 0
            its_slots[i], i = table[place, 1] if table[place, 1] else _DROPPED, i + 1
        for i in range(length):
            out_groups[u(to) + u(i)] = its_groups[i]
        for i in range(length if len(out_values) else 0):
            out_values[u(to) + u(i)] = values[u(start) + u(i)]
        row, to = row + 1, to + length
        untidy = _may_repeat(out_slots, top, to, seen) or dropped
        out_starts[row] = _tidy(target, top, to, seen) if untidy else to
    return row
