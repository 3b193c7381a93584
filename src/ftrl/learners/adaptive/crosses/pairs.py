"""The compiled loop that adds crossed features to rows, and their hash table."""

import math
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, loop, row_loop
from ftrl._native.intrinsics import fold, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.tokens import MIXER

MOST_IN_A_GROUP = 32  # of a row's features in one group, this many are crossed
MOST_IN_A_ROW = 2048
USES, DISTINCT = 0, 1  # counts by group
LEFT, RIGHT, STOCK = range(3)  # of a cross: its two groups (0 if it is idle), and its features
# The tally: the crossed features so far, how many one cross and all may have, how many there is
# room for, and where the crosses begin among the engine's slots and groups.
SIZE, QUOTA, MOST, ROOM, FIRST_SLOT, FIRST_GROUP = range(6)


class Pairing(NamedTuple):
    """What `cross_rows` works on."""

    tally: Ints
    crosses: Ints  # (crosses, 3)
    active: Ints  # the crosses that are not idle
    table: Ints  # (places, 2): a key and its feature, or zeros
    keys: Ints  # by crossed feature: the two slots that it pairs; see `parents`
    owners: Ints  # by crossed feature: its cross
    counts: Ints  # (groups, 2)
    seen: Flags  # by the vocabulary's slot
    runs: Ints  # (groups, 2): room for where each group lies in a row. It is left as zeros
    wanted: Ints  # (most in a row, 4): room for each pair's key, cross and two places


def parents(keys: Ints) -> tuple[Ints, Ints]:
    """Return the vocabulary's slots that each key pairs."""
    return (keys >> 32) - 1, keys & 0xFFFFFFFF


@inline
def key_of(left: Any, right: Any) -> Any:
    return left + 1 << 32 | right


@inline
def _home(table: Ints, key: int) -> int:
    place: int = fold(key + 0x9E3779B9, MIXER) & len(table) - 1
    return place


@inline
def _find(table: Ints, key: int) -> int:
    """Return the place of a pair's entry, or of the empty one where it belongs."""
    place = _home(table, key)
    while table[u(place), 0] != key and table[u(place), 0] != 0:
        place = place + 1 & len(table) - 1
    return place


@loop
def enter_pairs(table: Ints, keys: Ints) -> None:
    """Enter every key in an empty table."""
    for feature in range(len(keys)):
        place = _find(table, keys[feature])
        table[place, 0], table[place, 1] = keys[feature], feature


@inline
def _list_pairs(pairing: Pairing, slots: Ints, groups: Ints, values: Array) -> int:
    """Fill ``wanted`` with one row's pairs, and return how many there are."""
    runs, wanted, count = pairing.runs, pairing.wanted, 0
    for j in range(len(groups)):
        if j == 0 or groups[j] != groups[u(j - 1)]:
            runs[groups[j], 0] = j
        runs[groups[j], 1] = min(j + 1, runs[groups[j], 0] + MOST_IN_A_GROUP)
    for cross in pairing.active:
        left, right = u(pairing.crosses[u(cross), LEFT]), u(pairing.crosses[u(cross), RIGHT])
        for a in range(runs[left, 0], runs[left, 1]):
            for b in range(a if left == right else runs[right, 0], runs[right, 1]):
                if count < len(wanted) and values[u(a)] * values[u(b)] != 0:
                    low, high = np.int64(slots[u(a)]), np.int64(slots[u(b)])
                    if left == right and high < low:
                        low, high = high, low
                    prefetch(pairing.table, 2 * _home(pairing.table, key_of(low, high)))
                    entry = wanted[u(count)]
                    entry[0], entry[1], entry[2], entry[3] = key_of(low, high), cross, a, b
                    count += 1
    for group in groups:
        runs[group, 0] = runs[group, 1] = 0
    return count


@row_loop
def cross_rows(batch: Any, pairing: Pairing, target: tuple[Ints, Ints, Ints, Array]) -> int:
    """Copy rows and append their crossed features, until room runs out. Return how many rows.

    Only a row that is learned adds features, or changes anything else.
    """
    starts, slots, groups, values, labels, weights, _ = batch
    out_starts, out_slots, out_groups, out_values = target
    tally, crosses, table, to = pairing.tally, pairing.crosses, pairing.table, 0
    for r in range(len(labels)):
        row = slice(starts[r], starts[r + 1])
        its_slots, its_groups, its_values = slots[row], groups[row], values[row]
        count = _list_pairs(pairing, its_slots, its_groups, its_values) if len(crosses) else 0
        learning = not math.isnan(labels[r]) and weights[r] > 0
        if to + len(its_slots) + count > len(out_slots) or (
            learning and tally[SIZE] + count > tally[ROOM]
        ):
            return r
        for j in range(len(its_slots)):
            out_slots[u(to + j)], out_groups[u(to + j)] = its_slots[j], its_groups[j]
            out_values[u(to + j)] = its_values[j]
        to += len(its_slots)
        for j in range(len(its_slots) if learning and len(pairing.counts) else 0):
            pairing.counts[its_groups[j], USES] += 1
            pairing.counts[its_groups[j], DISTINCT] += not pairing.seen[its_slots[j]]
            pairing.seen[its_slots[j]] = True
        for entry in pairing.wanted[:count]:
            key, cross = entry[0], entry[1]
            place = u(_find(table, key))
            if table[place, 0] == 0:
                is_full = crosses[cross, STOCK] >= tally[QUOTA] or tally[SIZE] >= tally[MOST]
                if is_full or not learning:
                    continue
                table[place, 0], table[place, 1] = key, tally[SIZE]
                pairing.keys[tally[SIZE]], pairing.owners[tally[SIZE]] = key, cross
                crosses[cross, STOCK] += 1
                tally[SIZE] += 1
            out_slots[u(to)] = tally[FIRST_SLOT] + table[place, 1]
            out_groups[u(to)] = tally[FIRST_GROUP] + cross
            out_values[u(to)] = its_values[u(entry[2])] * its_values[u(entry[3])]
            to += 1
        out_starts[r + 1] = to
    return len(labels)
