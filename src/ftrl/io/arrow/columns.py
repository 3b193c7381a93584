"""Columnar data through Arrow: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from ftrl.errors import FtrlError
from ftrl.io.arrow import scan, types
from ftrl.io.arrow.scan import ArrayLayout
from ftrl.io.base import HEAD_ROWS, Jobs, TableSource, head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import (
    AS_CATEGORY,
    AS_DATE,
    AS_MIXED,
    AS_NUMBER,
    AS_TEXT,
    Notation,
    Wanted,
    number_fault,
    read_cells,
)
from ftrl.io.cells.text import PADDING
from ftrl.io.cells.tokens import HASHED
from ftrl.io.cells.zones import name_of_zone
from ftrl.io.threads import one_ahead

_NO_CODES = ArrayLayout(scan.NOTHING, size=0, step=0, data=0, length=0)
_NUMPY_KINDS = {"f": scan.FLOAT, "i": scan.SIGNED, "u": scan.UNSIGNED}
_TEXT_KINDS = {
    **dict.fromkeys([pa.string(), pa.binary()], (scan.STRING, 4)),
    **dict.fromkeys([pa.large_string(), pa.large_binary()], (scan.STRING, 8)),
    **dict.fromkeys([pa.string_view(), pa.binary_view()], (scan.VIEW, 16)),
}


def _is_scanned(kind: int, size: int, mode: int) -> bool:
    """Whether reading numbers of this kind in place gives the same result as reading their text."""
    if kind == scan.FLOAT:  # as a category, 0.1 is 0.1 at any precision
        return (size, mode) == (4, AS_NUMBER) or (size == 8 and mode <= AS_MIXED)
    return mode <= AS_MIXED or (mode == AS_TEXT and kind != scan.TRUTH)


@lru_cache(1024)
def _kind(type: Any, mode: int) -> tuple[int, int] | None:
    """Return how the scan reads an Arrow type, and the size of an entry. None: it cannot."""
    if type in _TEXT_KINDS:
        return _TEXT_KINDS[type]
    if mode == AS_DATE:
        is_moment = pa.types.is_timestamp(type)
        return (scan.TICKS, 8) if is_moment else (scan.DAYS, 4) if type == pa.date32() else None
    for kind, is_one in [
        (scan.FLOAT, pa.types.is_floating),
        (scan.SIGNED, pa.types.is_signed_integer),
        (scan.UNSIGNED, pa.types.is_unsigned_integer),
        (scan.TRUTH, pa.types.is_boolean),
    ]:
        if is_one(type) and _is_scanned(kind, type.bit_width // 8, mode):
            return kind, type.bit_width // 8
    return None


class Columns:
    """Some columns of equal length: Arrow arrays, or NumPy arrays of numbers."""

    def __init__(
        self, arrays: Sequence[Any], wanted: Sequence[Wanted], notation: Notation, origin: Origin
    ) -> None:
        self.origin, self._wanted, self._notation = origin, wanted, notation
        self._alive: list[Any] = []  # all that the layouts point into
        layouts = [self._layouts(*pair) for pair in zip(arrays, wanted, strict=True)]
        self._described = np.array(layouts, np.int64).reshape(-1, 2, len(_NO_CODES))
        modes = np.array([column.mode for column in wanted], np.int64)
        self._columns = modes, np.array([column.canonical for column in wanted], bool)
        self._text_in_a_row = 0

    def _layouts(self, array: Any, column: Wanted) -> tuple[ArrayLayout, ArrayLayout]:
        if not isinstance(array, pa.DictionaryArray):
            return self._layout(array, column), _NO_CODES
        values, tokens = array.dictionary, 0
        if column.mode in (AS_CATEGORY, AS_MIXED) and len(values) < len(array):
            origin = Origin(self.origin.source, "", np.arange(len(values)))
            table = Columns([values], [column], self._notation, origin).table(0, len(values))
            table.cells[table.origin.bad] = HASHED  # which is read again where it is used
            self._alive.append(table.cells)
            tokens = table.cells.ctypes.data
        codes = self._layout(array.indices, column._replace(mode=AS_NUMBER))
        return self._layout(values, column), codes._replace(more=tokens)

    def _layout(self, array: Any, column: Wanted) -> ArrayLayout:
        self._alive.append(array)
        if isinstance(array, np.ndarray):
            if array.itemsize > 8:
                return self._layout(array.astype(np.float64), column)
            kind, size = _NUMPY_KINDS[array.dtype.kind], array.itemsize
            if column.mode != AS_DATE and _is_scanned(kind, size, column.mode):
                return ArrayLayout(kind, size, array.strides[0], array.ctypes.data, len(array))
            return self._layout(pa.array(array, from_pandas=True), column)
        if (seconds := types.seconds_of(array, column, self._notation)) is not None:
            return self._layout(
                seconds, column._replace(mode=AS_NUMBER) if column.mode == AS_DATE else column
            )
        if column.mode == AS_MIXED and column.canonical and array.type == pa.bool_():
            return self._layout(array.cast(pa.int8()), column)
        if isinstance(array, pa.ExtensionArray) or not (found := _kind(array.type, column.mode)):
            try:
                return self._layout(types.text_of(array, column), column)
            except pa.ArrowException:
                raise FtrlError(
                    f"{self.origin.source}, column {column.name!r} holds {array.type}. "
                    "Flatten it, or --ignore it"
                ) from None
        (kind, size), more, first = found, 0, array.offset
        valid, data, *others = (buffer.address if buffer else 0 for buffer in array.buffers())
        if kind == scan.VIEW:
            self._alive.append(np.array(others, np.int64))
            more = self._alive[-1].ctypes.data
        elif kind in (scan.STRING, scan.TICKS):
            more = others[0] if others else types.TICKS[array.type.unit]
        valid = valid if array.null_count else 0
        return ArrayLayout(kind, size, size, data + first * size, len(array), valid, first, more)

    def table(self, start: int, stop: int) -> Table:
        """Return some of the rows."""
        origin = self.origin.part(slice(start, stop))
        rows, wanted = len(origin.numbers), self._wanted
        (spans, cells), faults = np.empty((2, rows, len(wanted)), np.int64), np.full((rows, 2), -1)
        size = self._text_in_a_row * rows * 9 // 8
        while True:
            text = np.empty(size + PADDING, np.uint8)
            size = scan.scan_columns(
                self._described, start, self._columns, text, (spans, cells), faults
            )
            if size + PADDING >= 1 << 31:
                raise FtrlError(f"{origin.source} has cells too long to read. Shorten them")
            if size + PADDING <= len(text):
                break
        self._text_in_a_row = size // max(rows, 1) + 1
        if (bad := faults[:, 0] >= 0).any():
            column, bits = faults[bad.argmax()]
            origin.refuse(bad, lambda _: number_fault(bits.view(float)), wanted[column].name)
        fields = np.arange(len(wanted))
        return read_cells(
            origin, text[: size + PADDING], spans, fields, wanted, self._notation, cells=cells
        )

    def text_in_a_row(self) -> int:
        """Return about how many bytes of text a row has."""
        self.table(0, 16)
        return self._text_in_a_row


class Columnar(TableSource):
    """Columns that are read as Arrow arrays."""

    block_cells = 1 << 21  # converted at once
    _done = 0
    keeps_lists = True  # or else each is the text that Python prints, as saved models may expect

    @property
    def position(self) -> int:
        return self._done

    def head(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        """Return the length and the arrays of the first rows, up to ``rows``."""
        raise NotImplementedError

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        """Yield the length and the arrays of blocks of about ``rows`` rows, or fewer."""
        raise NotImplementedError

    def name_fields(self, names: Sequence[object], kinds: Sequence[Any]) -> None:
        """Name the columns, given their Arrow types or None. A struct's fields are ``a.b``."""
        pairs = enumerate(zip(names, kinds, strict=True))
        leaves = [leaf for i, (name, kind) in pairs for leaf in types.leaves(name, kind, (i,))]
        self._paths = [path for _, path in leaves]
        self.name_columns([name for name, _ in leaves])

    def _tops(self, places: list[int]) -> list[int]:
        return [self._paths[place][0] for place in places]

    def _inner(self, places: list[int], arrays: list[Any]) -> list[Any]:
        pairs = zip(places, arrays, strict=False)
        return [types.field_at(array, self._paths[place][1:]) for place, array in pairs]

    def _first(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        count, arrays = self.head(self._tops(places), rows)
        return count, self._inner(places, arrays)

    def _type_of(self, name: str) -> Any:
        _, arrays = self._first([self.place(name)], head_rows(len(self.columns)))
        return getattr(arrays[0], "type", None) if arrays else None

    def zone_of(self, name: str) -> str:
        kind = self._type_of(name)
        return name_of_zone(getattr(getattr(kind, "value_type", kind), "tz", None))

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        places = [self.place(column.name) for column in wanted]
        count, arrays = self._first(places, head_rows(len(self.columns)))
        if not count:
            raise FtrlError(f"{self.name} has no rows to learn from")
        return Columns(arrays, wanted, self.notation, self.origin_of(0, count)).table(0, count)

    def _blocks_of(self, wanted: Sequence[Wanted]) -> Iterator[Columns]:
        rows = min(max(self.block_cells // max(len(wanted), 1), 2 * HEAD_ROWS), 1 << 19)
        done, self.keeps_lists = 0, any(column.canonical for column in wanted)
        places = [self.place(column.name) for column in wanted]
        for count, tops in self.blocks(self._tops(places), rows):
            arrays = self._inner(places, tops)
            pairs = zip(wanted, arrays, strict=True)
            self.lost_ids |= {
                c.name for c, array in pairs if c.ids and types.has_lost_digits(array)
            }
            yield Columns(arrays, wanted, self.notation, self.origin_of(done, done + count))
            done += count

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        blocks = self._blocks_of(wanted)
        for block in one_ahead(blocks) if self.threaded else blocks:
            count = len(block.origin.numbers)
            step = self.batch_rows(max(len(wanted), block.text_in_a_row() // 8, 1))
            for start in range(0, count, step):
                self._done += min(step, count - start)
                yield partial(block.table, start, start + step)


def whole(array: Any) -> Any:
    """Return a column as one array."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    if pa.types.is_dictionary(array.type):  # together, their values may need wider codes
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type))
    return array.combine_chunks()
