"""The hash table from features to slots.

An entry is a key, then the group's number (plus one) and the slot packed together; an empty one
is zeros. Both halves are compared, so two features share a slot only if their tokens are equal.
A feature's home is a cache line of four entries, which are searched at once, with no branch.
"""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints, aligned_zeros
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import find_word, flat, lowest_bit, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.text import span

AHEAD = 256  # features between asking for an entry and reading it; most are in the cache already
_HALF = 0xFFFFFFFF


class Store(NamedTuple):
    """A vocabulary's arrays."""

    table: Ints
    groups: Ints  # of each slot, like the next two
    tokens: Ints
    names: Ints  # for a hashed token, where its text is and how long; for a cross, its parents
    text: Bytes
    counts: Ints
    is_cross: Flags  # by group


def table_for(size: int, is_growing: bool) -> Ints:
    """Return an empty table for so many features. A small one grows fourfold, to save time."""
    bits = max((size * 8 // 5 + 1).bit_length(), 12)
    return aligned_zeros(1 << bits + (is_growing and bits < 20), 2).view(np.int64)


@inline
def key_for(group: int, token: int) -> int:
    """Mix a group into a token, so that groups which share a token still have different keys."""
    return token ^ (group & _HALF) * 0xC2B2AE3D


@inline
def home_of(table: Ints, key: int) -> int:
    """Return the place in the hash table where the search for a key starts.

    It multiplies only halves of words, which every processor can do in vectors.
    """
    mixed = (key & _HALF) * 0x9E3779B1 + (key >> 32 & _HALF) * 0x85EBCA77
    return ((mixed ^ mixed >> 32) & _HALF) * 0x7FEB352D >> 20 & len(table) - 4


@inline
def find_place(table: Ints, group: int, token: int) -> int:
    """Return the place of a feature's entry, or of the empty one where it belongs."""
    key = key_for(group, token)
    place = home_of(table, key)
    while table[u(place), 1] != 0:
        if (table[u(place), 0] == key) & (table[u(place), 1] >> 32 == group + 1):
            break
        place = place + 1 & len(table) - 1
    return place


@inline
def slot_of(table: Ints, group: int, token: int) -> int:
    return int(table[find_place(table, group, token), 1] & 0xFFFFFFFF)


@inline
def is_known(store: Store, group: int, token: int) -> bool:
    table = store.table
    return bool(table[find_place(table, group, token), 1])


@loop
def find_slots(store: Store, groups: Ints, tokens: Ints, slots: Ints) -> None:
    """Fill in the slot of each feature, or -1."""
    for i in range(len(tokens)):
        group, token = groups[i], tokens[i]
        slots[i] = slot_of(store.table, group, token) if is_known(store, group, token) else -1


@loop
def fill_table(table: Ints, groups: Ints, tokens: Ints, start: int, size: int) -> None:
    """Enter slots in the table. Common features come early, so they stay nearest home."""
    words = flat(table)
    for slot in range(start, size):
        later = u(min(slot + AHEAD, size - 1))
        prefetch(words, 2 * home_of(table, key_for(groups[later], tokens[later])))
        key = key_for(groups[u(slot)], tokens[u(slot)])
        line = 2 * home_of(table, key)
        while words[u(line + 7)] != 0:  # it is full
            line = line + 8 & len(words) - 1
        place = u(line + lowest_bit(find_word(words, line, 0) & 0b10101010))
        words[place - u(1)], words[place] = key, span(groups[u(slot)] + 1, slot)


@inline
def likeliest(words: Ints, home: int, key: int) -> tuple[int, int]:
    """Return the halves of the first entry at a home that has this key, or else of any."""
    place = home + (lowest_bit(find_word(words, home, key)) & 6)
    return words[u(place)], words[u(place + 1)]


@inline
def differs(near: int, entry: int, group: int, key: int) -> bool:
    """Say whether the halves that `likeliest` found belong to another feature, or to none."""
    return near ^ key | (entry >> 32) - 1 ^ group != 0
