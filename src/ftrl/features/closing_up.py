"""The kernels that evict a vocabulary's features. They need no memory of their own."""

from typing import Any

from ftrl._native.arrays import Array, Bytes, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import prefetch
from ftrl.io.cells.text import ends, span
from ftrl.io.cells.tokens import is_hashed

BySlot = tuple[Ints, Ints, Ints]  # groups, tokens and names
_AHEAD = 64  # slots


@inline
def _ask_for_parents(array: Any, names: Ints, slot: int) -> None:
    """Start loading the entries of a later slot's parents. If it has none, no harm is done."""
    left, right = ends(names[min(slot + _AHEAD, len(names) - 1)])
    prefetch(array, left), prefetch(array, right)


@loop
def credit_parents(worth: Array, by_slot: BySlot, is_cross: Flags) -> None:
    """Add the worth of each cross to that of its parents."""
    groups, tokens, names = by_slot
    for slot in range(len(worth)):
        _ask_for_parents(worth, names, slot)
        if is_cross[groups[slot]] & is_hashed(tokens[slot]):
            for parent in ends(names[slot]):
                worth[parent] += worth[slot]


@loop
def drop_orphans(kept: Flags, by_slot: BySlot, is_cross: Flags) -> None:
    """Keep a cross only if both its parents are kept."""
    groups, tokens, names = by_slot
    for slot in range(len(kept)):
        if is_cross[groups[slot]] & is_hashed(tokens[slot]):
            left, right = ends(names[slot])
            kept[slot] &= kept[left] & kept[right]


@loop
def close_up(kept: Flags, new: Ints, by_slot: BySlot, text: Bytes, is_cross: Flags) -> int:
    """Move each feature that is kept to its ``new`` slot. Return the text's length.

    Names lie in the order of their slots, so the text can be closed up in place.
    """
    (groups, tokens, names), used = by_slot, 0
    for old in range(len(kept)):
        _ask_for_parents(new, names, old)
        if not kept[old]:
            continue
        slot, group, token, name = new[old], groups[old], tokens[old], names[old]
        if is_hashed(token) and is_cross[group]:
            left, right = ends(name)
            name = span(new[left], new[right])
        elif is_hashed(token):
            length = min(name & 0xFF, len(text) - used)
            for i in range(length):
                text[used + i] = text[(name >> 8) + i]
            name, used = used << 8 | length, used + length
        groups[slot], tokens[slot], names[slot] = group, token, name
    return used
