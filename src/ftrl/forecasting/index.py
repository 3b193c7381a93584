"""Numbers for keys: a row with their count, then a table of (key, number + 1)."""

import numpy as np

from ftrl._native.arrays import Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold

_MIXER = 0x2545F4914F6CDD1D


@inline
def joined(key: int, part: int) -> int:
    """Return one key for a key and a further part. A float can hold it exactly."""
    both: int = fold(fold(key + 1, _MIXER) ^ part, _MIXER) & (1 << 53) - 1
    return both


@loop
def join_into(keys: Ints, parts: Ints) -> None:
    for i in range(len(keys)):
        keys[i] = joined(keys[i], parts[i])


@inline
def number_of(index: Ints, key: int, add: bool) -> int:
    """Return a key's number. A new key gets the next one if ``add``, and else -1."""
    mask = len(index) - 2
    place = key & mask
    while index[place + 1, 1] and index[place + 1, 0] != key:
        place = place + 1 & mask
    if add and not index[place + 1, 1]:
        index[0, 0] += 1
        index[place + 1, 0], index[place + 1, 1] = key, index[0, 0]
    number: int = index[place + 1, 1] - 1
    return number


@loop
def _fill(index: Ints, keys: Ints) -> None:
    for key in keys:
        number_of(index, key, True)


def index_of(keys: Ints, capacity: int) -> Ints:
    """Return an index of these keys, with room for ``capacity`` in all."""
    index = np.zeros((1 + (2 << capacity.bit_length()), 2), np.int64)
    _fill(index, keys)
    return index


def keys_of(index: Ints) -> Ints:
    """Return the keys, by number."""
    used, keys = index[1:][index[1:, 1] > 0], np.empty(index[0, 0], np.int64)
    keys[used[:, 1] - 1] = used[:, 0]
    return keys
