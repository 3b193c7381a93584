"""The text of the usual JSON values that are not written as they read: escaped strings, and lists.

pandas escapes each slash, and Python each accent. Whatever is left here goes to a full parser.
"""

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.escapes import BACKSLASH, read_escape, write_utf8
from ftrl.io.cells.numbers import is_digit
from ftrl.io.cells.text import COMMA, QUOTE, ZERO, ends, span
from ftrl.io.jsonl.scan import CLOSE_LIST, ENCODED, plain_end, skip_blanks


@inline
def _write_string(text: Bytes, at: int, end: int, to: int) -> int:
    """Write the string in ``text[at:end]`` at ``to``. Return where that ends, or -1."""
    at, character = at + 1, 0
    while at < end - 1 and character >= 0:
        if text[u(at)] == BACKSLASH:
            character, at = read_escape(text, at)
            to = write_utf8(character, text, to)
        else:
            text[u(to)], at, to = text[u(at)], at + 1, to + 1
    return to if character >= 0 else -1


@inline
def _write_list(text: Bytes, at: int, end: int, to: int) -> int:
    """The same for a list of plain strings and short whole numbers, as `as_text` writes it."""
    while True:  # at the opening bracket, or at a comma
        text[to], to, start = text[at], to + 1, skip_blanks(text, at + 1)
        at = plain_end(text, start) + 1 if text[start] == QUOTE else start
        while start <= at < start + 18 and text[start] not in (QUOTE, ZERO) and is_digit(text[at]):
            at += 1
        for i in range(start, at):
            text[u(to)], to = text[u(i)], to + 1
        if at <= start:
            return -1
        at = skip_blanks(text, at)
        if text[at] != COMMA:
            text[to] = CLOSE_LIST
            return to + 1 if at == end - 1 else -1


@loop
def write_values(text: Bytes, spans: Ints, cells: Ints, to: int) -> int:
    """Write the text of as many `ENCODED` cells as it can at ``to``, and return where it ends."""
    for i in range(len(spans)):
        if spans[i] == ENCODED:
            at, end = ends(cells[i])
            if text[at] == QUOTE:
                stop = _write_string(text, at, end, to)
            else:
                stop = _write_list(text, at, end, to)
            if stop >= 0:
                spans[i], to = span(to, stop), stop
    return to
