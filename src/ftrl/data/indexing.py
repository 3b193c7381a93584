"""Kernels of the hash table from features to slots.

An entry is a token, then the group's number (plus one) and the slot packed together; an empty one
is zeros. Both halves are compared, so two features share a slot only if their tokens are equal.
"""

import numpy as np

from ftrl.arrays import Array, Bytes, Flags, Ints
from ftrl.compile import inline, loop
from ftrl.data.text import ends, span
from ftrl.data.tokens import MIXER, OTHER, is_hashed
from ftrl.intrinsics import fold, prefetch

LONGEST_NAME = 200  # bytes of a value that are kept for display; all of them make its token
# The entries of a vocabulary's ``counts``.
SIZE, TEXT_SIZE, CAPACITY, SHARED, HAS_INTERCEPT = range(5)
_AHEAD = 32

Store = tuple[Ints, Ints, Ints, Ints, Bytes, Ints, Flags]
Sparse = tuple[Ints, Ints, Ints, Array]


@inline
def _home(table: Ints, group: int, token: int) -> int:
    place: int = np.uint64(fold(token + (group << 48 | 0x9E3779B9), MIXER) & len(table) - 1)  # type: ignore[assignment]
    return place


@inline
def _find(table: Ints, group: int, token: int) -> int:
    """Return the place of a feature's entry, or of the empty one where it belongs."""
    place = _home(table, group, token)
    while (table[place, 0] != token) | (table[place, 1] >> 32 != group + 1):
        if table[place, 1] == 0:
            break
        place = np.uint64(np.int64(place) + 1 & len(table) - 1)  # type: ignore[assignment]
    return place


@loop
def fill_table(table: Ints, groups: Ints, tokens: Ints, size: int) -> None:
    """Enter slots in an empty table. Common features come early, so they stay nearest home."""
    for slot in range(size):
        if slot + _AHEAD < size:
            prefetch(
                table, 2 * np.int64(_home(table, groups[slot + _AHEAD], tokens[slot + _AHEAD]))
            )
        place = _find(table, groups[slot], tokens[slot])
        table[place, 0], table[place, 1] = tokens[slot], span(groups[slot] + 1, slot)


@loop
def index_rows(
    store: Store,
    numbers: Ints,
    starts: Ints,
    source: tuple[Ints, Ints, Array, Ints],
    text: Bytes,
    skipped: Flags,
    row: int,
    learning: bool,
    seen: Ints,
    unknown: Ints,
    target: Sparse,
) -> int:
    """Turn features into slots from ``row`` on. Return the row at which the store needs more room.

    ``numbers`` has the vocabulary's number for each group of the batch. When learning, new
    features get slots; otherwise they are dropped, and counted by group in ``unknown``. Repeats
    in a row are summed with the help of ``seen``, unless that is empty.
    """
    table, slot_groups, slot_tokens, names, name_text, counts, is_cross = store
    members, tokens, values, spans = source
    out_starts, out_slots, out_groups, out_values = target
    room = min(len(slot_tokens), len(table) * 5 // 8)
    to, last = np.uint64(out_starts[row]), np.uint64(starts[len(starts) - 1])
    one, ahead = np.uint64(1), np.uint64(_AHEAD)
    while row < len(starts) - 1:
        length, top = starts[row + 1] - starts[row], np.int64(to)
        if learning and not skipped[row]:
            text_room = len(name_text) - counts[TEXT_SIZE]
            if counts[SIZE] + length > room or text_room < min(
                length * LONGEST_NAME, 2 * len(text)
            ):
                break
        if skipped[row]:
            length = 0
        elif counts[HAS_INTERCEPT]:
            out_slots[to], out_groups[to], out_values[to] = 0, 0, 1.0
            to += one
        for at in range(np.uint64(starts[row]), np.uint64(starts[row] + length)):
            if at + ahead < last:
                later = _home(table, numbers[members[at + ahead]], tokens[at + ahead])
                prefetch(table, 2 * np.int64(later))
            group, token = numbers[members[at]], tokens[at]
            place = _find(table, group, token)
            if table[place, 1] == 0:
                if counts[SIZE] >= counts[CAPACITY]:
                    token, place = OTHER, _find(table, group, OTHER)
                    counts[SHARED] += learning
                if not learning:
                    unknown[members[at]] += 1
                    if table[place, 1] == 0:
                        continue
                elif table[place, 1] == 0:
                    slot = counts[SIZE]
                    counts[SIZE], slot_groups[slot], slot_tokens[slot] = slot + 1, group, token
                    table[place, 0], table[place, 1] = token, span(group + 1, slot)
                    if is_hashed(token):
                        start, end = ends(spans[at])
                        if is_cross[group]:  # it is named by the slots of its parents
                            a, b = np.int64(at) - start, np.int64(at) - end
                            start = table[_find(table, numbers[members[a]], tokens[a]), 1]
                            end = table[_find(table, numbers[members[b]], tokens[b]), 1]
                            names[slot] = span(start & 0xFFFFFFFF, end & 0xFFFFFFFF)
                        else:
                            used = counts[TEXT_SIZE]
                            kept = min(end - start, LONGEST_NAME, len(name_text) - used)
                            for i in range(kept):
                                name_text[used + i] = text[start + i]
                            names[slot], counts[TEXT_SIZE] = used << 8 | kept, used + kept
            slot = table[place, 1] & 0xFFFFFFFF
            if len(seen):
                probe = (slot * 40503 >> 2) & len(seen) - 1
                while seen[probe] >= top and out_slots[seen[probe]] != slot:
                    probe = probe + 1 & len(seen) - 1
                if seen[probe] >= top:
                    out_values[seen[probe]] += values[at]
                    continue
                seen[probe] = to
            out_slots[to], out_groups[to], out_values[to] = slot, group, values[at]
            to += one
        row += 1
        out_starts[row] = to
    return row
