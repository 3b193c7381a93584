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
from ftrl.data.tokens import LONGEST_WHOLE, MISSING, number_token
from ftrl.errors import FtrlError

BLOCK_CELLS = 1 << 22  # decoded at once, so that a dictionary is keyed once for many rows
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
    if pa.types.is_boolean(kind) and mode == AS_NUMBER:
        return _as_numbers(array.cast(pa.uint8()), mode)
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
    edges = _view(array, "i8" if wide else "i4", extra=1).astype(np.int64)
    text = np.frombuffer(array.buffers()[2] or b"", np.uint8)[edges[0] : edges[-1]]
    edges -= edges[0]
    spans = span(edges[:-1], edges[1:])
    if array.null_count:
        spans[_nulls(array)] = 0
    return text, spans


@loop
def _number_tokens(numbers: Array, tokens: Ints) -> None:
    for i in range(len(numbers)):
        tokens[i] = number_token(numbers[i])


@loop
def _gather(codes: Ints, first: int, bases: Ints, values: Ints, cells: Ints, spans: Ints) -> None:
    """Look rows up, from row ``first`` on. ``values`` has a cell and a span for each code."""
    for top in range(0, len(cells), 64):  # in tiles, which stay in the cache while they fill
        for column in range(len(codes)):
            base = bases[column]
            for row in range(top, min(top + 64, len(cells))):
                at = np.uint64(base + codes[column, first + row])
                cells[row, column], spans[row, column] = values[at, 0], values[at, 1]


class Decoded:
    """A record batch, with each column's values converted and each row's code for its value."""

    def __init__(
        self, arrays: Sequence[Any], wanted: Sequence[Wanted], notation: Notation, origin: Origin
    ) -> None:
        self.origin, self._notation = origin, notation
        self._codes = np.empty((len(arrays), len(origin.numbers)), np.uint32)
        distinct = [a.dictionary if pa.types.is_dictionary(a.type) else a for a in arrays]
        self._bases = np.cumsum([0] + [len(values) + 1 for values in distinct])
        self._values = np.empty((self._bases[-1], 2), np.int64)
        self._parts: list[Bytes] = []
        self._length = 0
        for i, (array, column) in enumerate(zip(arrays, wanted, strict=True)):
            self._convert(distinct[i], column, self._values[self._bases[i] : self._bases[i + 1]])
            codes = self._codes[i]
            if array is distinct[i]:
                codes[:] = np.arange(len(codes), dtype=np.uint32)
            else:
                codes[:] = _view(array.indices, _numpy_type(array.type.index_type))
                if array.indices.null_count:
                    codes[_nulls(array.indices)] = len(distinct[i])
                if codes.max(initial=0) > len(distinct[i]):
                    raise FtrlError(f"{origin.source}: column {column.name!r} is damaged")
            if self._bad.any():
                self._refuse(distinct[i], column, codes)
        self._text = padded(*self._parts)

    def _convert(self, array: Any, column: Wanted, values: Ints) -> None:
        """Fill ``values``, whose last row stands for null, and note the bad ones."""
        values[-1] = _NAN_BITS if column.mode in (AS_NUMBER, AS_DATE) else MISSING, 0
        self._bad = np.zeros(len(values), bool)
        if pa.types.is_null(array.type):
            values[:] = values[-1]
        elif (numbers := _as_numbers(array, column.mode)) is not None:
            if array.null_count:
                numbers[_nulls(array)] = np.nan
            cells = numbers.view(np.int64)
            if column.mode != AS_CATEGORY:
                self._bad[:-1] = np.abs(numbers) > LARGEST_NUMBER
            if column.mode not in (AS_NUMBER, AS_DATE):
                _number_tokens(numbers, cells)
            values[:-1, 0], values[:-1, 1] = cells, 0
        else:
            text, spans = _as_text(array, f"{self.origin.source}, column {column.name!r}")
            table = self._read(text, spans, column)
            self._bad[:-1] = table.origin.bad
            values[:-1, 0], values[:-1, 1] = table.cells[:, 0], spans + span(*[self._length] * 2)
            self._parts.append(text)
            self._length += len(text)
            if self._length + PADDING >= 1 << 31:
                raise FtrlError(f"{self.origin.source} has cells too long to read. Shorten them")

    def _read(self, text: Bytes, spans: Ints, column: Wanted) -> Table:
        origin = Origin("", "", spans)
        return read_cells(
            origin, padded(text), spans[:, None], _ONLY_FIELD, [column], self._notation
        )

    def _refuse(self, array: Any, column: Wanted, codes: Ints) -> None:
        def reason(row: int) -> str:
            value = array.slice(int(codes[row]), 1)
            if _as_numbers(value, column.mode) is not None:
                return number_fault(value[0].as_py())
            return str(self._read(*_as_text(value, ""), column).origin.fault).partition(": ")[2]

        self.origin.refuse(self._bad[codes], reason, column.name)

    def table(self, start: int, stop: int) -> Table:
        """Return some of the rows."""
        origin = self.origin.part(slice(start, stop))
        cells, spans = np.empty((2, len(origin.numbers), len(self._codes)), np.int64)
        _gather(self._codes, start, self._bases, self._values, cells, spans)
        return Table(origin, cells, self._text, spans, np.arange(len(self._codes)))


class Columnar(TableSource):
    """Columns that are read as Arrow arrays."""

    notation = Notation()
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
        step = max(batches.BATCH_CELLS // width, 1)
        for block in self._decoded(wanted, min(max(BLOCK_CELLS // width, 2_000), 1 << 17)):
            count = len(block.origin.numbers)
            for start in range(0, count, step):
                self._done += min(step, count - start)
                yield partial(block.table, start, start + step)


def whole(array: Any) -> Any:
    """Return a column as one array."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
