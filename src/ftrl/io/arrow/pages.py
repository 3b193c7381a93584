"""A column of a Parquet row group, read as the dictionary and the codes in which it is stored.

Arrow would spell out every value, or else hash every one into a dictionary of its own. That takes
longer than learning does. Whatever is unusual here is left to Arrow.
"""

import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ftrl._native.arrays import Bytes, Ints
from ftrl.io.arrow.encodings import FIELDS, SPARE_CODES, read_codes, read_header, read_strings
from ftrl.io.cells.text import PADDING, padded

_DATA, _DICTIONARY, _DATA_V2 = 0, 2, 3  # kinds of pages
_PLAIN, _RUNS, _CODED = 0, 3, (2, 8)  # encodings
_CODECS = {name.upper(): name for name in ("snappy", "gzip", "zstd", "brotli")} | {
    "LZ4": "lz4_raw",
    "UNCOMPRESSED": None,
}
_TEXT = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()
_NUMBERS = {"INT32": pa.int32(), "INT64": pa.int64(), "FLOAT": pa.float32(), "DOUBLE": pa.float64()}
_CODED_BYTES = 4  # for each row; numbers that are stored in more are not mostly codes
_DAMAGED = "a page is damaged"


class _Unusual(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Unusual


class _Page(NamedTuple):
    """A page as it is stored."""

    rows: int
    is_coded: bool
    body: Any
    size: int  # once it is decompressed
    codec: Any
    levels: int  # bytes at the start that say which rows have values; -1: they follow their size

    def contents(self) -> tuple[Bytes, tuple[int, int, int]]:
        """Return the page's bytes, where its levels start, where its values start, and its end."""
        apart = max(self.levels, 0)  # these are never compressed
        rest = self.body[apart:] if self.size > apart else b""
        if self.codec and rest:
            rest = self.codec.decompress(rest, self.size - apart)
        data = padded(self.body[:apart], rest)
        start = apart if self.levels >= 0 else 4 + int.from_bytes(data[:4], "little")
        if len(data) != self.size + PADDING or start > self.size:
            raise pa.ArrowInvalid(_DAMAGED)
        return data, (0 if self.levels >= 0 else 4, start, self.size)


def _pages(file: Any, chunk: Any, nullable: bool) -> list[_Page]:
    """Read a column's pages. The first is its dictionary."""
    stored, fields = (
        np.empty(chunk.total_compressed_size + PADDING, np.uint8),
        np.empty((2, FIELDS), np.int64),
    )
    file.seek(min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset))
    at, end, name = 0, file.readinto(stored[:-PADDING]), _CODECS[chunk.compression]
    codec, pages = name and pa.Codec(name), list[_Page]()
    while at < end:
        start = read_header(stored, at, end, fields)
        (_, kind, size, packed, checksum, *_), (_, rows, encoding, *more) = fields.tolist()
        at, body = start + packed, stored.data[start : start + packed]
        _require(0 <= start <= at <= end and 0 <= rows <= chunk.num_values and size >= 0)
        _require(checksum == -1 or zlib.crc32(body) == checksum & 0xFFFFFFFF)
        _require(kind in (_DATA, _DATA_V2) if pages else kind == _DICTIONARY)
        levels, is_packed = -(kind == _DATA and nullable), 1
        if kind == _DATA_V2:
            _, encoding, levels, repetitions, is_packed, *_ = more
            _require(0 <= levels <= size and repetitions == 0)
        _require(encoding in (_PLAIN, *_CODED) and (levels >= 0 or more[0] == _RUNS))
        pages.append(_Page(rows, encoding != _PLAIN, body, size, is_packed and codec, levels))
    _require(pages and sum(page.rows for page in pages[1:]) == chunk.num_values)
    _require(sum(page.size for page in pages) <= chunk.total_uncompressed_size)
    return pages


def _strings(pages: list[_Page]) -> tuple[list[int], list[Any]]:
    """Return where each page's values start, then their end; and Arrow's buffers for them."""
    text = np.empty(sum(page.size for page in pages) + PADDING, np.uint8)
    edges, firsts = np.zeros(sum(page.rows for page in pages) + 2, np.int32), [0]
    for page in pages:
        data, (_, start, end) = page.contents()
        count = read_strings(data, start, end, text, edges[firsts[-1] :])
        _require(0 <= count <= page.rows)
        firsts.append(firsts[-1] + count)
    edges[firsts[-1] + 1] = edges[firsts[-1]]
    return firsts, [edges, text]


def _codes(pages: list[_Page], firsts: list[int]) -> Iterator[Ints]:
    """Yield each page's places among the values, which start at ``firsts``; see `CodedColumn`."""
    stored, *plain = pairwise(firsts)
    for page in pages:
        places = stored if page.is_coded else plain.pop(0)
        room = np.empty((2, page.rows + SPARE_CODES), np.int32)
        if read_codes(*page.contents(), page.is_coded, (*places, firsts[-1]), room) < 0:
            raise pa.ArrowInvalid(_DAMAGED)
        yield room[0, : page.rows]


class CodedColumn:
    """Gives a column's rows in order, as Arrow's dictionary arrays, all with one dictionary.

    That holds the stored dictionary, then the values of any pages that have no codes, then a null.
    """

    def __init__(self, pages: list[_Page], kind: Any) -> None:
        plain = [pages[0], *(page for page in pages[1:] if not page.is_coded)]
        if kind == pa.binary():
            firsts, buffers = _strings(plain)
        else:
            _require(len(plain) == 1)
            firsts, buffers = [0, pages[0].size // kind.byte_width], [pages[0].contents()[0]]
        _require(firsts[1] == pages[0].rows)
        null = firsts[-1]
        valid = np.full(null // 8 + 1, 0xFF, np.uint8)
        valid[-1] ^= 1 << null % 8
        buffers = list(map(pa.py_buffer, [valid, *buffers]))
        self._values = pa.Array.from_buffers(kind, null + 1, buffers, 1)
        self._type = pa.dictionary(pa.int32(), kind)
        self._coming = _codes(pages[1:], firsts)
        self._left: Ints = np.empty(0, np.int32)

    def take(self, rows: int) -> Any:
        """Return so many more rows."""
        parts, count = [self._left], len(self._left)
        while count < rows:
            parts.append(next(self._coming))
            count += len(parts[-1])
        codes = np.concatenate(parts) if len(parts) > 1 else self._left
        self._left, buffers = codes[rows:], [None, pa.py_buffer(codes)]
        return pa.DictionaryArray.from_buffers(self._type, rows, buffers, self._values, 0)


def coded_column(file: Any, rows: int, chunk: Any, column: Any, kind: Any) -> CodedColumn | None:
    """Read a column of a row group, given its schema and its Arrow type. None: Arrow must."""
    kind = getattr(kind, "value_type", kind)
    stored = pa.binary() if kind in _TEXT else _NUMBERS.get(chunk.physical_type)
    is_small = chunk.total_uncompressed_size < _CODED_BYTES * rows
    try:
        _require(any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings))
        _require(chunk.compression in _CODECS and chunk.num_values == rows)
        _require(0 < chunk.total_compressed_size < 2 * chunk.total_uncompressed_size)
        if kind in _TEXT:
            _require(chunk.physical_type == "BYTE_ARRAY")
        else:
            _require(is_small and stored and (kind == stored or pa.types.is_signed_integer(kind)))
        return CodedColumn(_pages(file, chunk, column.max_definition_level > 0), stored)
    except (_Unusual, pa.ArrowException, OSError):
        return None
