"""Text as kernels see it: one padded buffer of UTF-8, and spans that point into it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import count_bits, find_bytes, lowest_bit

PADDING = 128  # readable bytes after the text, so that wide loads stay inside the buffer
CONVERTED = -2  # in place of a span: the cell has its value already
TAB, LINE_FEED, RETURN, SPACE, QUOTE, HASH, APOSTROPHE = b"\t\n\r \"#'"
PLUS, COMMA, MINUS, DOT, ZERO, NINE, COLON, BAR = b"+,-.09:|"


@inline
def span(start: Any, end: Any) -> Any:
    """Pack two positions, or two arrays of them, into one integer each."""
    return start << 32 | end


@inline
def ends(packed: Any) -> tuple[Any, Any]:
    """Undo `span`."""
    return packed >> 32, packed & 0xFFFFFFFF


@inline
def trimmed(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """Drop the blanks around a piece of text."""
    while start < end and text[start] <= SPACE:
        start += 1
    while start < end and text[end - 1] <= SPACE:
        end -= 1
    return start, end


@inline
def next_stop(text: Bytes, block: int, pending: int, stops: Any) -> tuple[int, int, int]:
    """Return the position of the next byte in ``stops``, and the scan's new state.

    ``pending`` marks the stops not yet visited among the 64 bytes at ``block``. Start a scan at
    ``p`` with ``(p - 64, 0)``. The caller makes sure that a stop lies ahead.
    """
    while pending == 0:
        block += 64
        pending = find_bytes(text, block, stops)
    return block + lowest_bit(pending), block, pending & (pending - 1)


@inline
def bits_before(place: int) -> int:
    """Return the bits below a place, which may be past the last."""
    return -1 if place >= 64 else (1 << place) - 1


@loop
def count_bytes(text: Bytes, size: int, wanted: tuple[int, ...]) -> int:
    """Count the ``wanted`` bytes among the first ``size`` of a padded buffer."""
    count = 0
    for block in range(0, size, 64):
        count += count_bits(find_bytes(text, block, wanted) & bits_before(size - block))
    return count


def padded(*parts: Any) -> Bytes:
    """Join byte buffers into one that kernels may scan."""
    return np.concatenate([np.frombuffer(p, np.uint8) for p in (*parts, b"\n" * PADDING)])


def decode(text: Bytes, packed: int) -> str:
    """Return the string that a span points to."""
    start, end = ends(int(packed))
    return text[start:end].tobytes().decode(errors="replace")


class Texts(NamedTuple):
    """A column of strings."""

    text: Bytes
    spans: Ints

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Texts":
        whole = "".join(strings)
        pieces = strings if whole.isascii() else [s.encode(errors="replace") for s in strings]
        edges = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)), out=edges[1:])
        return cls(padded(whole.encode(errors="replace")), span(edges[:-1], edges[1:]))

    def part(self, rows: Any) -> "Texts":
        return Texts(self.text, self.spans[rows])

    def strings(self) -> list[str]:
        starts, stops = ends(self.spans)
        first = int(starts.min(initial=len(self.text), where=stops > starts))
        text = self.text[first : stops.max(initial=0)].tobytes()
        cuts = map(
            slice, np.maximum(starts - first, 0).tolist(), np.maximum(stops - first, 0).tolist()
        )
        if text.isascii():
            return list(map(text.decode().__getitem__, cuts))
        return [text[cut].decode(errors="replace") for cut in cuts]
