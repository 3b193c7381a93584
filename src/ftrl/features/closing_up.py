"""The kernel that moves a vocabulary's features down over those that were evicted."""

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import loop
from ftrl.io.cells.text import ends, span
from ftrl.io.cells.tokens import is_hashed


@loop
def close_up(
    old: Ints, new: Ints, by_slot: tuple[Ints, Ints, Ints], text: Bytes, is_cross: Flags
) -> int:
    """Give slot i the feature of ``old[i]``; ``new`` is the inverse. Return the text's length.

    Names lie in the order of their slots, so the text can be closed up in place.
    """
    (groups, tokens, names), used = by_slot, 0
    for slot in range(len(old)):
        group, token, name = groups[old[slot]], tokens[old[slot]], names[old[slot]]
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
