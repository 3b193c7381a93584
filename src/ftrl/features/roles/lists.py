"""Columns of lists, in which each item is a feature.

Every source gives a list as text: JSON, or what Python and NumPy print.
"""

import re

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline
from ftrl._native.pointers import Rewriter
from ftrl.features.roles.base import Bag, Role, Views
from ftrl.features.roles.sample import Sample
from ftrl.io.cells.escapes import BACKSLASH, read_escape, write_utf8
from ftrl.io.cells.text import APOSTROPHE, BAR, COMMA, DOT, QUOTE, SPACE, ZERO, trimmed

_SEMICOLON = ord(";")
_BRACKETS = tuple(int.from_bytes(pair) for pair in (b"[]", b"{}", b"()"))
_STRING = r"""\"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEM = rf"(?:{_STRING}|-?\d++(?:\.0?+)?+|true|false|null|True|False|None)"
_LIST = re.compile(rf"\[\s*+(?:{_ITEM}(?:\s*+,\s*+|\s++|(?=\])))*+\]")
_IN_BRACES = re.compile(r"\{[^{}:.]*\}")  # as PostgreSQL writes an array, and Python a set
_NO_ITEM = tuple(
    int.from_bytes(word, "little") for word in (b"null", b"NULL", b"None", b"NaN", b"nan")
)
_NO_LIST = tuple(
    int.from_bytes(word, "little") for word in (b"NA", b"N/A", b"NULL", b"<NA>", b"\\N")
)


@inline
def _is_one_of(words: tuple[int, ...], text: Bytes, start: int, end: int) -> bool:
    word = 0
    for at in range(start, end if end - start <= 4 else start):
        word |= text[at] << 8 * (at - start)
    return word in words


@inline
def _copy_bare(cell: Bytes, start: int, end: int, out: Bytes, to: int) -> int:
    """Copy an item that has no quotes. 7.0 is 7, and null is nothing."""
    start, end = trimmed(cell, start, end)
    if end - start > 2 and cell[end - 2] == DOT and cell[end - 1] == ZERO:
        end -= 2 * (ZERO <= cell[start] <= ZERO + 9)
    for at in range(start, start if _is_one_of(_NO_ITEM, cell, start, end) else end):
        out[to], to = cell[at], to + 1
    out[to] = 0
    return to + 1


@inline
def _escape_at(cell: Bytes, at: int) -> tuple[int, int]:
    """Do `read_escape`, also for the quote that Python escapes."""
    if cell[at + 1] == ord("u") and at + 7 >= len(cell):  # a quote and a bracket must follow
        return -1, at
    return (APOSTROPHE, at + 2) if cell[at + 1] == APOSTROPHE else read_escape(cell, at)


@inline
def _copy_quoted(cell: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int]:
    """Copy the string that opens at a position. Return where it ends, there and in ``out``."""
    quote, at = cell[at], at + 1
    while at < len(cell) and cell[at] != quote:
        if cell[at] == BACKSLASH and at + 1 < len(cell):
            character, stop = _escape_at(cell, at)
            if character >= 0 and stop <= len(cell):
                at, to = stop, write_utf8(character, out, to)
                continue
        out[to], at, to = cell[at], at + 1, to + 1
    out[to] = 0
    return at + 1, to + 1


@inline
def _split(cell: Bytes, out: Bytes, spaced: bool) -> int:
    at, end = trimmed(cell, 0, len(cell))
    if _is_one_of(_NO_LIST, cell, at, end):
        return 0
    bracketed, to = at < end and 256 * cell[at] + cell[end - 1] in _BRACKETS, 0
    at, end = at + bracketed, end - bracketed
    while at < end:
        if cell[at] <= SPACE:
            at += 1
        elif bracketed and cell[at] in (QUOTE, APOSTROPHE):
            at, to = _copy_quoted(cell, at, out, to)
        else:
            start, spaces_part = at, spaced or (bracketed and cell[at] <= ZERO + 9)
            while at < end and cell[at] not in (COMMA, _SEMICOLON, BAR):
                if spaces_part and cell[at] <= SPACE:
                    break
                at += 1
            at, to = at + 1, _copy_bare(cell, start, at, out, to)
    return to


def split_list(cell: Bytes, out: Bytes) -> int:
    return _split(cell, out, False)


def split_spaced_list(cell: Bytes, out: Bytes) -> int:
    return _split(cell, out, True)


class List(Bag):
    """Lists of words or whole numbers; or text in which commas, semicolons or bars part items.

    Its features are those of a VW namespace with the column's name.
    """

    name, views = "list", ("",)

    def claims(self, column: Sample) -> bool:
        if any("," in word for word in column.words) and column.share(_IN_BRACES) >= 0.5:
            return True
        # Some writers give a list of one item as that item.
        has_phrases = any(" " in word and not _LIST.fullmatch(word) for word in column.words)
        return column.share(_LIST) >= (0.5 if has_phrases else 0.1)

    def chosen_for(self, column: Sample) -> Role:
        text = "".join(column.words)
        return SpacedList() if " " in text and not re.search(r"[,;|\[{]", text) else self

    def splitter(self) -> Rewriter:
        return split_list


class SpacedList(Bag):
    """Text in which spaces part the items too."""

    name, views = "spaced list", List.views

    def splitter(self) -> Rewriter:
        return split_spaced_list

    def shown(self, views: Views) -> str:
        return List.name
