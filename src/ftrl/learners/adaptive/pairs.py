"""The table of crossed features: a slot for each pair of the vocabulary's slots."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold, prefetch
from ftrl.io.cells.tokens import MIXER

LANES = 1024  # the engine's groups 1 to LANES hold crosses; the vocabulary's groups follow them
MOST_IN_A_GROUP = 32  # of a row's features in one group, this many are crossed
USES, DISTINCT = 0, 1  # counts by group
LEFT, RIGHT, STOCK = range(3)  # of a lane: its two groups (0 if idle), and how many slots it has


@inline
def engine_group(group: Any) -> Any:
    """Return the engine's number for one of the vocabulary's groups, or for an array of them."""
    return group + LANES * (group > 0)


@inline
def _home(table: Ints, key: int) -> int:
    place: int = fold(key + 0x9E3779B9, MIXER) & len(table) - 1
    return place


@inline
def _find(table: Ints, key: int) -> int:
    """Return the place of a pair's entry, or of the empty one where it belongs."""
    place = _home(table, key)
    while table[place, 0] != key and table[place, 0] != 0:
        place = place + 1 & len(table) - 1
    return place


@loop
def enter_pairs(table: Ints, keys: Ints) -> None:
    """Enter every slot that has a key in an empty table."""
    for slot in range(len(keys)):
        if keys[slot]:
            place = _find(table, keys[slot])
            table[place, 0], table[place, 1] = keys[slot], slot


@loop
def cross_rows(
    batch: Any,
    store: tuple[Ints, Ints, Ints, Ints, Ints, Ints],
    size: int,
    quotas: tuple[int, int],
    active: Ints,
    scratch: tuple[Ints, Ints],
    target: tuple[Ints, Ints, Ints, Array],
) -> tuple[int, int]:
    """Write rows with the engine's slots and groups, and their crosses, until room runs out.

    Only a row that is learned adds slots. ``quotas`` are how many a lane may hold, and how many
    more there may be in all. Return the number of rows written and of slots.
    ``runs`` starts and ends as zeros.
    """
    starts, slots, members, values, labels, weights, _ = batch
    homes, table, keys, owners, counts, lanes = store
    out_starts, out_slots, out_groups, out_values = target
    runs, wanted = scratch
    (quota, spare), to = quotas, 0
    for r in range(len(labels)):
        start, stop, pairs = starts[r], starts[r + 1], 0
        for j in range(start, stop):
            if j == start or members[j] != members[j - 1]:
                runs[members[j], 0] = j
            runs[members[j], 1] = min(j + 1, runs[members[j], 0] + MOST_IN_A_GROUP)
        for lane in active:
            left, right = lanes[lane, LEFT], lanes[lane, RIGHT]
            for a in range(runs[left, 0], runs[left, 1]):
                for b in range(a if left == right else runs[right, 0], runs[right, 1]):
                    if pairs < len(wanted) and values[a] * values[b] != 0:
                        low, high = np.int64(slots[a]), np.int64(slots[b])
                        if left == right and high < low:
                            low, high = high, low
                        key: Any = low + 1 << 32 | high
                        prefetch(table, 2 * _home(table, key))
                        wanted[pairs, 0], wanted[pairs, 1] = key, lane
                        wanted[pairs, 2], wanted[pairs, 3] = a, b
                        pairs += 1
        for j in range(start, stop):
            runs[members[j], 0] = runs[members[j], 1] = 0
        learning, most = not math.isnan(labels[r]) and weights[r] > 0, stop - start + pairs
        if to + most > len(out_slots) or (
            learning and size + most > min(len(keys), len(table) // 2)
        ):
            return r, size

        for j in range(start, stop):
            i, c = slots[j], members[j]
            if learning:
                counts[c, USES] += 1
                if homes[i] == 0:
                    homes[i], keys[size], owners[size] = size + 1, 0, engine_group(c)
                    counts[c, DISTINCT] += 1
                    size += 1
            if homes[i]:
                out_slots[to], out_groups[to], out_values[to] = (
                    homes[i] - 1,
                    engine_group(c),
                    values[j],
                )
                to += 1
        for p in range(pairs):
            key, lane = wanted[p, 0], wanted[p, 1]
            place = _find(table, key)
            if table[place, 0] == 0:
                if not learning or lanes[lane, STOCK] >= quota or spare <= 0:
                    continue
                table[place, 0], table[place, 1], keys[size], owners[size] = (
                    key,
                    size,
                    key,
                    lane + 1,
                )
                lanes[lane, STOCK] += 1
                spare -= 1
                size += 1
            out_slots[to], out_groups[to] = table[place, 1], lane + 1
            out_values[to] = values[wanted[p, 2]] * values[wanted[p, 3]]
            to += 1
        out_starts[r + 1] = to
    return len(labels), size


def parents(keys: Ints) -> tuple[Ints, Ints]:
    """Return the vocabulary's slots that each key crosses."""
    return (keys >> 32) - 1, keys & 0xFFFFFFFF
