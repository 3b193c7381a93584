"""Turning rows of features into slots, a stretch of rows at a time.

Nearly every feature is at its home in the hash table. The others are listed, and settled afterwards
in their order.
"""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import flat, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.forms import NO_FORM, Form, fill_in
from ftrl.features.hash_table import (
    AHEAD,
    Store,
    differs,
    find_place,
    home_of,
    key_for,
    likeliest,
    slot_of,
)
from ftrl.features.tidying import DROPPED, Sparse, may_repeat, tidy
from ftrl.io.cells.text import PADDING, ends, next_stop, span
from ftrl.io.cells.tokens import OTHER, is_hashed

LONGEST_NAME = 200  # bytes of a value that are kept for display; all of them make its token
# The entries of a vocabulary's ``counts``.
SIZE, TEXT_SIZE, CAPACITY, SHARED, HAS_INTERCEPT = range(5)
SKIP, LOOK, LEARN = range(3)  # what to do with a row
AT_ONCE = 1536  # features that are looked up together

Stretch = tuple[int, int, bool]  # its first feature, their count, and whether none went before
Settled = tuple[int, Ints]  # the first feature of a stretch, and the slots so far from there on


class Scratch(NamedTuple):
    """What is known of each of the features that are being looked up."""

    owners: Ints
    homes: Ints  # counted in words
    keys: Ints
    near: Ints  # the key of the likeliest entry at that home
    entries: Ints  # its other half, and in the end the feature's slot
    is_away: Bytes


class Work(NamedTuple):
    """Scratch space for `index_rows`, and its counts of unknown features."""

    scratch: Scratch
    seen: Ints  # to find repeats in; empty if there are none
    unknown: Ints  # a count of each group's unknown features
    missed: Ints  # unless it is empty: how many features were unknown, and then their places
    form: Form  # empty unless the rows are on a grid


class Unindexed(NamedTuple):
    """Rows of features that are to be given their slots; see `Features`."""

    numbers: Ints  # the vocabulary's number for each group of these rows
    starts: Ints
    arrays: tuple[Ints, Ints, Array, Ints]
    text: Bytes
    treatments: Ints  # by row


def work_for(longest: int, seen: int, unknown: Ints, missed: Ints, form: Form = NO_FORM) -> Work:
    """Return scratch space for rows of up to so many features, with ``seen`` places for repeats."""
    size = max(longest, AT_ONCE) + AHEAD + PADDING
    narrow, wide = np.empty((2, size), np.uint32), np.empty((3, size), np.int64)
    scratch = Scratch(narrow[0], narrow[1], wide[0], wide[1], wide[2], np.empty(size, np.uint8))
    return Work(scratch, np.full(seen, -1, np.int32), unknown, missed, form)


@inline
def _slot_at(store: Store, rows: Unindexed, at: int, settled: Settled) -> int:
    """Return the slot of an earlier feature."""
    (first, entries), (members, tokens, _, _) = settled, rows.arrays
    if at >= first:
        return int(entries[u(at - first)] & 0xFFFFFFFF)
    return slot_of(store.table, rows.numbers[members[at]], tokens[at])


@inline
def _name(store: Store, rows: Unindexed, at: int, group: int, settled: Settled) -> int:
    """Keep the name of the new feature ``at``, whose token is hashed."""
    (_, _, _, _, name_text, counts, is_cross), text = store, rows.text
    start, end = ends(rows.arrays[3][u(at)])
    if is_cross[u(group)]:
        left = _slot_at(store, rows, at - start, settled)
        return int(span(left, _slot_at(store, rows, at - end, settled)))
    used: int = counts[TEXT_SIZE]
    kept: int = min(end - start, LONGEST_NAME, len(name_text) - used)
    for i in range(kept):
        name_text[used + i] = text[start + i]
    counts[TEXT_SIZE] = used + kept
    return used << 8 | kept


@inline
def add_intercept(target: Sparse, to: int) -> int:
    _, slots, groups, values = target
    slots[to] = groups[to] = 0
    if len(values):
        values[to] = 1.0
    return to + 1


@inline
def _look_at_homes(
    table: Ints, rows: Unindexed, stretch: Stretch, are_alike: bool, scratch: Scratch
) -> bool:
    """Fill in the scratch space, and return whether any feature is away from its home.

    Each step has its own loop, so that most can run in vectors.
    """
    (first, count, is_first), (owners, homes, keys, near, entries, is_away) = stretch, scratch
    members, tokens, words = rows.arrays[0][u(first) :], rows.arrays[1][u(first) :], flat(table)
    reach, any_away = min(count + AHEAD, rows.starts[len(rows.starts) - 1] - first), False
    for i in range(reach if is_first or not are_alike else 0):
        owners[i] = rows.numbers[members[i]]
    for i in range(reach):
        keys[i] = key = key_for(owners[i], tokens[i])
        homes[i] = 2 * home_of(table, key)
    for i in range(reach, reach + count, 16):  # the next stretch
        prefetch(members, i * (not are_alike)), prefetch(tokens, i), prefetch(tokens, i + 8)
    for i in range(min(reach, AHEAD) * is_first):
        prefetch(words, homes[i])
    for i in range(count):
        prefetch(words, homes[u(i + AHEAD)])
        near[i], entries[i] = likeliest(words, homes[i], keys[i])
    for i in range(count):
        is_away[i] = away = differs(near[i], entries[i], owners[i], keys[i])
        any_away |= away
    return any_away


@inline
def _settle(store: Store, rows: Unindexed, at: int, first: int, learning: bool, work: Work) -> int:
    """Return the slot of a feature that is new or lies past its home, or `DROPPED`.

    Its stretch begins at ``first``.
    """
    table, counts, member = store.table, store.counts, rows.arrays[0][u(at)]
    group, token = rows.numbers[member], rows.arrays[1][u(at)]
    place = u(find_place(table, group, token))
    if table[place, 1] == 0:
        work.unknown[member] += not learning
        if len(work.missed):
            work.missed[0] += 1
            work.missed[work.missed[0]] = at
        if counts[SIZE] >= counts[CAPACITY]:
            token, place = OTHER, u(find_place(table, group, OTHER))
            counts[SHARED] += learning
    if table[place, 1] == 0 and learning:
        slot = counts[SIZE]
        counts[SIZE], store.groups[u(slot)], store.tokens[u(slot)] = slot + 1, group, token
        table[place, 0], table[place, 1] = key_for(group, token), span(group + 1, slot)
        if is_hashed(token):
            store.names[u(slot)] = _name(store, rows, at, group, (first, work.scratch.entries))
    return table[place, 1] & 0xFFFFFFFF if table[place, 1] else DROPPED


@inline
def _settle_all(store: Store, rows: Unindexed, row: int, count: int, work: Work) -> bool:
    """Settle the features that are away, from ``row`` on. Return whether any is dropped."""
    _, homes, _, places, entries, is_away = work.scratch
    words, first, dropped = flat(store.table), rows.starts[row], False
    is_away[count], away = 1, 0
    i, block, pending = next_stop(is_away, -64, 0, (1,))
    while i < count:  # ask for its name, and for what follows its home if that is full
        prefetch(rows.arrays[0], first + i), prefetch(rows.arrays[3], first + i)
        prefetch(words, homes[u(i)] + 8 * (words[homes[u(i)] + u(7)] != 0))
        places[u(away)], away = first + i, away + 1
        i, block, pending = next_stop(is_away, block, pending, (1,))
    for k in range(away):
        while rows.starts[u(row + 1)] <= places[k]:
            row += 1
        slot, treatment = DROPPED, rows.treatments[u(row)]
        if treatment != SKIP:
            slot = _settle(store, rows, places[k], first, treatment == LEARN, work)
        entries[u(places[k] - first)], dropped = slot, dropped | (slot == DROPPED)
    return dropped


@inline
def _next_stretch(rows: Unindexed, row: int) -> tuple[int, bool]:
    """Return the end of the rows to look up together, and whether any of them is learned."""
    stop, learning, limit = row + 1, rows.treatments[row] == LEARN, rows.starts[row] + AT_ONCE
    while stop < len(rows.treatments) and rows.starts[u(stop + 1)] <= limit:
        stop, learning = stop + 1, learning | (rows.treatments[u(stop)] == LEARN)
    return stop, learning


@inline
def _has_room(store: Store, count: int, text: Bytes) -> bool:
    """Say whether so many new features would fit, if their names are in this text."""
    slots = min(len(store.groups), len(store.tokens), len(store.names), len(store.table) * 5 // 8)
    letters = store.counts[TEXT_SIZE] + min(count * LONGEST_NAME, 2 * len(text))
    return bool(store.counts[SIZE] + count <= slots and letters <= len(store.text))


@inline
def _write_row(
    store: Store, scratch: Scratch, first: int, values: Array, to: int, target: Sparse
) -> int:
    _, out_slots, out_groups, out_values = target
    to = add_intercept(target, to) if store.counts[HAS_INTERCEPT] else to
    for i in range(len(values)):
        out_slots[u(to) + u(i)] = scratch.entries[u(first) + u(i)]
        out_groups[u(to) + u(i)] = scratch.owners[u(first) + u(i)]
    for i in range(len(values) if len(out_values) else 0):
        out_values[u(to) + u(i)] = values[i]
    return to + len(values)


@row_loop
def index_rows(store: Store, rows: Unindexed, row: int, work: Work, target: Sparse) -> int:
    """Turn features into slots from ``row`` on. Return the row at which the store needs more room.

    In a row to learn, new features get slots; in others they are dropped.
    """
    starts, (scratch, seen, _, _, form), (out_starts, out_slots, _, _) = rows.starts, work, target
    is_first = True
    while row < len(rows.treatments):
        stop, learning = _next_stretch(rows, row)
        first, count = starts[row], starts[stop] - starts[row]
        if learning and not _has_room(store, count, rows.text):
            break
        stretch = first, count, is_first
        away = _look_at_homes(store.table, rows, stretch, len(form.slots) > 0, scratch)
        dropped = away and _settle_all(store, rows, row, count, work)
        for r in range(u(row), u(stop)):
            top = to = out_starts[r]
            if rows.treatments[r] != SKIP and len(form.slots):
                to = fill_in(form, scratch.entries[u(starts[r] - first) :], r, to, target)
            elif rows.treatments[r] != SKIP:
                values = rows.arrays[2][u(starts[r]) : u(starts[r + u(1)])]
                to = _write_row(store, scratch, starts[r] - first, values, to, target)
            untidy = dropped or may_repeat(out_slots, top, to, seen)
            out_starts[r + u(1)] = tidy(target, top, to, seen) if untidy else to
        row, is_first = stop, False
    return row


@inline
def index_row(store: Store, rows: Unindexed, work: Work, target: Sparse) -> int:
    """Do `index_rows` for a lone row that has no repeats. One pass takes half as long on it."""
    (members, tokens, values, _), (out_starts, out_slots, out_groups, out_values) = (
        rows.arrays,
        target,
    )
    count, learning = rows.starts[1], rows.treatments[0] == LEARN
    if learning and not _has_room(store, count, rows.text):
        return 0
    to = add_intercept(target, 0) if store.counts[HAS_INTERCEPT] else 0
    for at in range(count):
        group = rows.numbers[members[at]]
        key = key_for(group, tokens[at])
        near, slot = likeliest(flat(store.table), 2 * home_of(store.table, key), key)
        if differs(near, slot, group, key):
            slot = _settle(store, rows, at, 0, learning, work)
        work.scratch.entries[at] = slot
        out_slots[u(to)], out_groups[u(to)], out_values[u(to)] = slot, group, values[at]
        to += slot != DROPPED
    out_starts[1] = to
    return 1
