"""The words of a text in any script, with no case.

Where a script has no spaces, each character and each pair of neighbours counts as a word.
"""

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline
from ftrl.features.letters import (
    GAP,
    INVISIBLE,
    LETTER,
    MARK,
    UNSPACED,
    character_at,
    kind_of,
    write_caseless,
)
from ftrl.features.roles.text import split_ascii_words


@inline
def _with_marks(cell: Bytes, at: int) -> int:
    """Return where the marks that start at a position end."""
    while at < len(cell):
        code, length = character_at(cell, at, len(cell))
        if kind_of(code) != MARK:
            break
        at += length
    return at


def split_words(cell: Bytes, out: Bytes) -> int:
    highest = 0
    for i in range(len(cell)):
        highest |= cell[i]
    if highest < 0x80:
        return split_ascii_words(cell, out)
    at, to, before = 0, 0, -1  # where the last character began, if it was an unspaced one
    while at < len(cell):
        code, length = character_at(cell, at, len(cell))
        kind, end = kind_of(code), _with_marks(cell, at + length)
        if kind == LETTER or kind == MARK:  # noqa: SIM109
            to = write_caseless(cell, at, end, out, to)
        elif kind != INVISIBLE:
            out[to], to = 0, to + 1
            if kind == UNSPACED and before >= 0:
                to = write_caseless(cell, before, end, out, to)
                out[to], to = 0, to + 1
            if kind != GAP:
                to = write_caseless(cell, at, end, out, to)
                out[to], to = 0, to + 1
        at, before = end, at if kind == UNSPACED else -1
    return to
