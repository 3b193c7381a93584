"""Stretches of a file, so that several readers can share it with no row lost or read twice."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ftrl.errors import FtrlError
from ftrl.io.arrow.parquet import Parquet
from ftrl.io.base import Ranges, SparseSource, TableSource
from ftrl.io.cells.text import padded
from ftrl.io.csv.layout import split_head
from ftrl.io.csv.reader import Delimited
from ftrl.io.files import streams
from ftrl.io.files.paths import open_binary
from ftrl.io.files.streams import Block, TextStream
from ftrl.io.files.text_file import TextFile
from ftrl.io.limits import LONGEST_LINE

_SAMPLE_BYTES = 4 << 20
_MOST_COMPRESSION = 20.0
_LINE_END = re.compile(rb"\n")


class Size(NamedTuple):
    """A file's length, in the unit of its ranges: rows for Parquet, and bytes for text."""

    length: float  # an estimate, for compressed text
    per_row: float  # an estimate, for any text
    entries: tuple[float, ...] | None  # where reading can start with no waste; None: anywhere


def size_of(source: TableSource | SparseSource) -> Size:
    """Measure a file that has just been opened. This uses it up."""
    if isinstance(source, Parquet):
        return Size(source.size or 0, 1.0, tuple(source.group_edges()))
    assert isinstance(source, TextFile)
    stream = source.stream
    sample = _Text(stream).read(0, _SAMPLE_BYTES)
    per_row = max(len(sample), 1) / max(sample.count(b"\n"), 1)
    if len(sample) < _SAMPLE_BYTES:
        return Size(len(sample), per_row, None)
    if stream.plain:
        return Size(stream.size or 0, per_row, None)
    length = (stream.size or 0) * min(len(sample) / stream.tap.position, _MOST_COMPRESSION)
    return Size(length, per_row, (0, length))


def narrowed(source: TableSource | SparseSource, ranges: Ranges) -> TableSource | SparseSource:
    """Return a source that yields only the rows that start in these ranges."""
    if isinstance(source, Parquet):
        return _ParquetExcerpt(source, ranges)
    assert isinstance(source, TextFile)
    source.stream = _TextExcerpt(source, ranges)
    return source


def number_in_file(excerpt: TableSource | SparseSource, number: int) -> int:
    """Return the number in its file of a line or row of an excerpt that has just been opened."""
    if isinstance(excerpt, _ParquetExcerpt):
        return excerpt.row_in_file(number)
    assert isinstance(excerpt, TextFile) and isinstance(excerpt.stream, _TextExcerpt)
    return excerpt.stream.line_in_file(number)


class _ParquetExcerpt(Parquet):
    def __init__(self, source: Parquet, ranges: Ranges) -> None:
        vars(self).update(vars(source))
        self._edges = self.group_edges()
        self._ranges = [(start, int(min(stop, self._edges[-1]))) for start, stop in ranges]
        self.size = sum(stop - start for start, stop in self._ranges)

    def _batches(self, number: int, names: list[str], rows: int) -> Iterable[Any]:
        at, end = self._edges[number : number + 2]
        ranges = [(start, stop) for start, stop in self._ranges if start < end and stop > at]
        if not ranges:
            return
        for batch in super()._batches(number, names, min(rows, ranges[-1][1] - at)):
            for start, stop in ranges:
                if (count := min(stop, at + batch.num_rows) - max(start, at)) > 0:
                    yield batch.slice(max(start - at, 0), count)
            if (at := at + batch.num_rows) >= ranges[-1][1]:
                return

    def row_in_file(self, row: int) -> int:
        for start, stop in self._ranges:
            if row <= stop - start:
                break
            row -= stop - start
        return start + row


class _Text:
    """A stream's UTF-8 by position. If it cannot seek, it keeps what follows ``needed``."""

    def __init__(self, stream: TextStream) -> None:
        self._file = open_binary(stream.path) if stream.plain else None
        self._blocks, self._kept, self._first = TextStream.blocks(stream), bytearray(), 0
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


class _TextExcerpt(TextStream):
    """A stream's header, and then the rows that start in some ranges of its bytes."""

    def __init__(self, source: TextFile, ranges: Ranges) -> None:
        vars(self).update(vars(source.stream))
        self._text, self._ranges = _Text(source.stream), ranges
        self._layout = layout = source.layout if isinstance(source, Delimited) else None
        self._header = b""
        if layout and layout.skip:
            block, _ = split_head(self, layout.separator, len(layout.names), layout.skip)
            self._header = self.head[: block.consumed]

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
                if self._looks_like_rows(at + line_end.end()):
                    return at + line_end.end()
            at += len(window)
        return at

    def _looks_like_rows(self, at: int) -> bool:
        """Is this outside quotes? It is if the rows from here are as wide as the table."""
        if self._layout is None:
            return True
        width = len(self._layout.names)
        text = self._text.read(at, max(1 << 14, 256 * width)).decode("latin-1")
        if '"' not in text:
            return True
        lines = io.StringIO(text[: text.rfind("\n") + 1], newline="")
        reader = csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True)
        try:
            rows = list(islice(filter(None, reader), 2))
        except csv.Error:
            return False
        balanced = text.count('"', 0, lines.tell()) % 2 == 0
        return balanced and all(width - 1 <= len(row) <= width + 1 for row in rows)

    def line_in_file(self, line: int) -> int:
        at, before = 0, 0  # lines that are in the file, but not in the excerpt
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
