"""Columnar data through Arrow: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ftrl.arrays import Array, Bytes, Flags, Ints
from ftrl.compile import loop
from ftrl.data import batches
from ftrl.data.batches import Origin, Table
from ftrl.data.cells import (
    AS_CATEGORY,
    AS_DATE,
    AS_NUMBER,
    AS_TEXT,
    Notation,
    Wanted,
    number_fault,
    read_cells,
)
from ftrl.data.limits import LARGEST_NUMBER
from ftrl.data.source import HEAD_ROWS, Jobs, TableSource
from ftrl.data.text import PADDING, padded, span
from ftrl.data.threads import one_ahead
from ftrl.data.tokens import LONGEST_WHOLE, MISSING, is_hashed, number_token
from ftrl.errors import FtrlError
from ftrl.intrinsics import unsigned as u

_NAN_BITS = int(np.float64("nan").view(np.int64))
_ONLY_FIELD = np.zeros(1, np.int64)
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _view(array: Any, dtype: Any, buffer: int = 1, extra: int = 0) -> Any:
    """View an Arrow buffer. Arrow's own ``to_numpy`` would import pandas."""
    if not len(array):
        return np.zeros(extra, dtype)
    count = array.offset + len(array) + extra
    return np.frombuffer(array.buffers()[buffer], dtype, count)[array.offset :]


def _nulls(array: Any) -> Flags:
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return ~np.unpackbits(bits, count=skip + len(array), bitorder="little")[skip:].view(bool)


def _numpy_type(kind: Any) -> str:
    letter = (
        "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    )
    return f"{letter}{kind.byte_width}"


def _as_numbers(array: Any, mode: int) -> Array | None:
    """Return a typed column's numbers, or None if it has to be read as text."""
    kind = array.type
    if mode == AS_DATE and pa.types.is_timestamp(kind):
        return np.asarray(_view(array, "i8") // _TICKS[kind.unit], np.float64)
    if mode in (AS_DATE, AS_TEXT):
        return None
    if pa.types.is_float32(kind) and mode != AS_NUMBER:
        return None  # as a category, 0.1 is 0.1 at any precision
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return None
    numbers: Array = _view(array, _numpy_type(kind)).astype(np.float64)
    long_ids = pa.types.is_integer(kind) and np.abs(numbers).max(initial=0) >= 10**LONGEST_WHOLE
    return None if long_ids and mode != AS_NUMBER else numbers


def _as_text(array: Any, where: str) -> tuple[Bytes, Ints]:
    if array.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        try:
            array = array.cast(pa.large_string())
        except pa.ArrowException:
            raise FtrlError(f"{where} holds {array.type}. Flatten it, or --ignore it") from None
    wide = array.type in (pa.large_string(), pa.large_binary())
    edges = _view(array, "i8" if wide else "i4", extra=1)
    text = np.frombuffer(array.buffers()[2] or b"", np.uint8)[edges[0] : edges[-1]]
    edges = np.subtract(edges, edges[0], dtype=np.int64)
    spans = span(edges[:-1], edges[1:])
    if array.null_count:
        spans[_nulls(array)] = 0
    return text, spans


@loop
def _number_tokens(numbers: Array, tokens: Ints) -> None:
    for i in range(len(numbers)):
        tokens[i] = number_token(numbers[i])


@loop
def _gather(codes: Ints, first: int, coded: Ints, bases: Ints, values: Ints, out: Ints) -> None:
    """Fill ``out`` from row ``first`` on. A column's values are by row, or by code."""
    for top in range(0, len(out), 32):  # in tiles, which stay in the cache while they fill
        rows = min(32, len(out) - top)
        for column in range(len(coded)):
            own, tile = values[u(bases[column]) :], out[u(top) :]
            if coded[column] < 0:
                for row in range(rows):
                    tile[row, column] = own[u(first + top + row)]
            else:
                null = bases[column + 1] - bases[column] - 1
                own_codes = codes[u(coded[column]), u(top) :]
                for row in range(rows):
                    tile[row, column] = own[u(min(own_codes[row], null))]


class Decoded:
    """A record batch, with the values of each column converted once."""

    def __init__(
        self, arrays: Sequence[Any], wanted: Sequence[Wanted], notation: Notation, origin: Origin
    ) -> None:
        self.origin, self._notation = origin, notation
        coded = np.array([pa.types.is_dictionary(array.type) for array in arrays], bool)
        self._coded = np.where(coded, np.cumsum(coded) - 1, -1)
        self._codes: list[Ints] = []
        distinct = [getattr(array, "dictionary", array) for array in arrays]
        self._bases = np.cumsum([0] + [len(values) + 1 for values in distinct])
        self._cells = np.empty(self._bases[-1], np.int64)  # each column's last entry is for null
        self._spans: Ints | None = None  # made only if some cell's text is needed
        self._parts: list[Bytes] = []
        for i, (array, column) in enumerate(zip(arrays, wanted, strict=True)):
            bad = self._convert(distinct[i], column, slice(self._bases[i], self._bases[i + 1] - 1))
            if coded[i]:
                codes = _view(array.indices, f"u{array.type.index_type.byte_width}")
                if array.indices.null_count:
                    codes = np.where(_nulls(array.indices), np.uint32(len(bad)), codes)
                self._codes.append(codes)
            if bad.any():
                self._refuse(distinct[i], column, bad, codes if coded[i] else np.arange(len(bad)))
        self._text = padded(*self._parts)

    def _convert(self, array: Any, column: Wanted, own: slice) -> Flags:
        """Convert a column's values, and return which of them are bad."""
        as_float, cells = column.mode in (AS_NUMBER, AS_DATE), self._cells[own]
        self._cells[own.stop] = _NAN_BITS if as_float else MISSING
        if (numbers := _as_numbers(array, column.mode)) is not None:
            if array.null_count:
                numbers[_nulls(array)] = np.nan
            if as_float:
                cells[:] = numbers.view(np.int64)
            else:
                _number_tokens(numbers, cells)
            return np.abs(numbers) > (np.inf if column.mode == AS_CATEGORY else LARGEST_NUMBER)
        text, spans = _as_text(array, f"{self.origin.source}, column {column.name!r}")
        bad = self._read(text, spans, column, cells[:, None]).bad
        if column.mode == AS_TEXT or (not as_float and is_hashed(cells.min(initial=0))):
            length = sum(map(len, self._parts))
            if length + len(text) + PADDING >= 1 << 31:
                raise FtrlError(f"{self.origin.source} has cells too long to read. Shorten them")
            self._spans = np.zeros_like(self._cells) if self._spans is None else self._spans
            np.add(spans, span(length, length), out=self._spans[own])
            self._parts.append(text)
        return bad

    def _read(self, text: Bytes, spans: Ints, column: Wanted, cells: Ints | None = None) -> Origin:
        origin = Origin("", "", spans)
        read_cells(
            origin, padded(text), spans[:, None], _ONLY_FIELD, [column], self._notation, cells
        )
        return origin

    def _refuse(self, array: Any, column: Wanted, bad: Flags, codes: Ints) -> None:
        def reason(row: int) -> str:
            value = array.slice(int(codes[row]), 1)
            if _as_numbers(value, column.mode) is not None:
                return number_fault(value[0].as_py())
            return str(self._read(*_as_text(value, ""), column).fault).partition(": ")[2]

        self.origin.refuse(np.append(bad, False)[codes], reason, column.name)

    def table(self, start: int, stop: int) -> Table:
        """Return some of the rows."""
        origin = self.origin.part(slice(start, stop))
        cells = spans = np.empty((len(origin.numbers), len(self._coded)), np.int64)
        codes = np.empty((len(self._codes), len(cells)), np.uint32)
        for into, own in zip(codes, self._codes, strict=True):
            into[:] = own[start:stop]
        _gather(codes, start, self._coded, self._bases, self._cells, cells)
        if self._spans is not None:
            spans = np.empty_like(cells)
            _gather(codes, start, self._coded, self._bases, self._spans, spans)
        return Table(origin, cells, self._text, spans, np.arange(len(self._coded)))


class Columnar(TableSource):
    """Columns that are read as Arrow arrays."""

    block_cells = 1 << 21  # decoded at once
    _done = 0

    @property
    def position(self) -> int:
        return self._done

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        """Yield the length and the arrays of blocks of up to ``rows`` rows."""
        raise NotImplementedError

    def _decoded(self, wanted: Sequence[Wanted], rows: int) -> Iterator[Decoded]:
        done = 0
        for count, arrays in self.blocks([self.place(column.name) for column in wanted], rows):
            origin = Origin(self.name, "row", np.arange(done + 1, done + count + 1))
            yield Decoded(arrays, wanted, self.notation, origin)
            done += count

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        for block in self._decoded(wanted, HEAD_ROWS):
            return block.table(0, HEAD_ROWS)
        raise FtrlError(f"{self.name} has no rows to learn from")

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        width = max(len(wanted), 1)
        step = max(self.batch_rows(width), min(batches.BATCH_CELLS >> 10, 128))
        blocks = self._decoded(wanted, min(max(self.block_cells // width, 2 * HEAD_ROWS), 1 << 19))
        for block in one_ahead(blocks) if self.threaded else blocks:
            count = len(block.origin.numbers)
            for start in range(0, count, step):
                self._done += min(step, count - start)
                yield partial(block.table, start, start + step)


def whole(array: Any) -> Any:
    """Return a column as one array."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
