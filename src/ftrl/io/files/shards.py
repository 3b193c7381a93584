"""Stretches of a text, so that several readers can share it with no row lost or read twice."""

import codecs
import io
import math
import re
from collections.abc import Callable, Iterator

from ftrl.errors import FtrlError
from ftrl.io.base import FileSize, Ranges
from ftrl.io.cells.text import padded
from ftrl.io.files import streams
from ftrl.io.files.blocks import Block
from ftrl.io.files.paths import open_binary
from ftrl.io.files.streams import TextStream
from ftrl.io.limits import LONGEST_LINE

_SAMPLE_BYTES = 4 << 20
_MOST_COMPRESSION = 20.0
_LINE_END = re.compile(rb"\n")


def measure_text(stream: TextStream) -> FileSize:
    """Return the length in bytes of a text that has just been opened. This uses it up."""
    sample = TextByPosition(stream).read(0, _SAMPLE_BYTES)
    per_row = max(len(sample), 1) / max(sample.count(b"\n"), 1)
    if len(sample) < _SAMPLE_BYTES:
        return FileSize(len(sample), per_row, None)
    if stream.plain:
        return FileSize(stream.size or 0, per_row, None)
    length = (stream.size or 0) * min(len(sample) / stream.tap.position, _MOST_COMPRESSION)
    return FileSize(length, per_row, (0, length))


class TextByPosition:
    """A stream's UTF-8 by position. If it cannot seek, it keeps what follows ``needed``."""

    def __init__(self, stream: TextStream) -> None:
        self._file = open_binary(stream.path) if stream.plain else None
        self._blocks, self._kept, self._first = stream.all_blocks(), bytearray(), 0
        self.needed = self._skipped = 0
        if self._file and self._file.read(3) == codecs.BOM_UTF8:
            self._skipped = 3

    def read(self, at: int, size: int) -> bytes:
        if self._file:
            self._file.seek(min(at + self._skipped, self._file.seek(0, io.SEEK_END)))
            return bytes(self._file.read(size))
        while self._first + len(self._kept) < at + size and (block := next(self._blocks, None)):
            self._kept += block.text[: block.size].data
            block.consumed = block.size
            spent = min(self.needed - self._first, len(self._kept))
            del self._kept[:spent]
            self._first += spent
        return bytes(self._kept[at - self._first : at - self._first + size])

    def __del__(self) -> None:
        if getattr(self, "_file", None):
            self._file.close()  # type: ignore[union-attr]


class TextShard:
    """A stream's header, and then the rows that start in some ranges of its bytes.

    ``starts_row`` says whether the line that starts at a position is the first of a row.
    """

    def __init__(
        self,
        stream: TextStream,
        ranges: Ranges,
        header: bytes,
        starts_row: Callable[[TextByPosition, int], bool],
    ) -> None:
        self.name, self._text, self._ranges = stream.name, TextByPosition(stream), ranges
        self._header, self._starts_row = header, starts_row

    def blocks(self) -> Iterator[Block]:
        if self._header:
            yield Block(padded(self._header), len(self._header), True)
        for start, stop in self._ranges:
            self._text.needed = max(start - 1, self._text.needed)
            yield from self._range(self._row_start(start), stop)

    def _range(self, at: int, stop: float) -> Iterator[Block]:
        room, end = streams.BLOCK_BYTES, math.inf
        while True:
            if end == math.inf and at + room >= stop:
                end = self._row_start(int(stop))
            if at >= end:
                return
            wanted = int(min(room, end - at + 1))  # one more shows whether the file goes on
            text = self._text.read(at, wanted)
            final, size = len(text) < wanted, int(min(len(text), end - at))
            block = Block(padded(text[:size]), size, final)
            yield block
            if final:
                return
            if room > LONGEST_LINE or (at + size == end and block.consumed < size):
                raise FtrlError(
                    f"{self.name} cannot be shared among workers: a quote or a line is still "
                    f"open at byte {at + size:,}. Correct it, or write the file as Parquet"
                )
            room = streams.BLOCK_BYTES if block.consumed else 2 * room
            at += block.consumed
            self._text.needed = int(min(at, stop - 1))

    def _row_start(self, offset: int) -> int:
        """Return where the first row from ``offset`` on starts. Every reader finds the same.

        Inside quotes this is a guess. The reader of the rows before it notices a wrong one.
        """
        if offset <= len(self._header):
            return len(self._header)
        at = offset - 1
        while window := self._text.read(at, 1 << 12):
            for line_end in _LINE_END.finditer(window):
                if self._starts_row(self._text, at + line_end.end()):
                    return at + line_end.end()
            at += len(window)
        return at

    def line_in_file(self, line: int) -> int:
        at, before = 0, 0  # lines that are in the file, but not in the shard
        for start, stop in self._ranges:
            for edge, inside in (start, False), (stop, True):
                at = max(at, len(self._header))
                lines = 0
                while text := self._text.read(at, self._room_until(at, edge)):
                    at, lines = at + len(text), lines + text.count(b"\n")
                    self._text.needed = int(min(at, max(edge - 1, self._text.needed)))
                if not inside:
                    before += lines
                elif (line := line - lines) <= self._header.count(b"\n"):
                    return before + lines + line
                else:
                    before += lines
        return before + line

    def _room_until(self, at: int, edge: float) -> int:
        near = at + streams.BLOCK_BYTES >= edge
        return max(self._row_start(int(edge)) - at, 0) if near else streams.BLOCK_BYTES
