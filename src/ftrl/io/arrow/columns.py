"""A block of Arrow's or NumPy's columns, as tables of cells."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from ftrl._native.arrays import Bytes, Ints
from ftrl.errors import FtrlError
from ftrl.io.arrow import scan, types
from ftrl.io.arrow.scan import ArrayLayout
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import AS_DATE, AS_MIXED, AS_NUMBER, AS_TEXT, Notation, Wanted
from ftrl.io.cells.faults import number_fault
from ftrl.io.cells.reader import CellReader
from ftrl.io.cells.text import PADDING, span
from ftrl.io.cells.tokens import MISSING, is_hashed

_VALUES_AT_ONCE = 1 << 15  # of a dictionary, so that they stay in the cache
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
        self._reader = CellReader(np.arange(len(wanted)), wanted, notation)
        self._text_in_a_row = 0

    def _layouts(self, array: Any, column: Wanted) -> tuple[ArrayLayout, ArrayLayout]:
        if not isinstance(array, pa.DictionaryArray):
            return self._layout(array, column), _NO_CODES
        codes = self._layout(array.indices, column._replace(mode=AS_NUMBER))
        values = array.dictionary
        is_worth_it = column.mode <= AS_MIXED and len(values) < len(array)
        if not (ready := is_worth_it and self._converted(values, column)):
            return self._layout(values, column), codes
        self._alive.append(ready)
        entries, text = (0 if part is None else part.ctypes.data for part in ready)
        step = ready[0].strides[0]
        return ArrayLayout(scan.READY, step, step, entries, len(ready[0]) - 1, more=text), codes

    def _converted(self, values: Any, column: Wanted) -> tuple[Ints, Bytes | None] | None:
        """Convert a dictionary's values. Return the entries and text of a `scan.READY` layout."""
        count, is_number = len(values), column.mode == AS_NUMBER
        cells, spans = np.zeros((2, count + 1), np.int64)
        cells[-1] = np.float64(np.nan).view(np.int64) if is_number else MISSING
        origin, texts, used = Origin(self.origin.source, "", spans[:-1]), [], 0
        columns = Columns([values], [column], self._notation, origin)
        for start in range(0, count, _VALUES_AT_ONCE):
            part = slice(start, min(start + _VALUES_AT_ONCE, count))
            table = columns.table(part.start, part.stop)
            if table.origin.bad.any() or table.extras is not None or used >> 30:
                return None  # a fault or a stray word matters only where it is used
            cells[part] = table.cells[:, 0]
            if not is_number and (hashed := is_hashed(cells[part])).any():
                spans[part] = (table.spans[:, 0] + span(used, used)) * hashed
                texts.append(table.text)
                used += len(table.text)
        return (np.stack([cells, spans], 1), np.concatenate(texts)) if texts else (cells, None)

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
        size, unfinished = self._text_in_a_row * rows * 9 // 8, np.zeros(len(wanted), bool)
        while True:
            text = np.empty(size + PADDING, np.uint8)
            size = scan.scan_columns(
                self._described, start, (*self._columns, unfinished), text, (spans, cells), faults
            )
            if size + PADDING >= 1 << 31:
                raise FtrlError(f"{origin.source} has cells too long to read. Shorten them")
            if size + PADDING <= len(text):
                break
        self._text_in_a_row = size // max(rows, 1) + 1
        if (bad := faults[:, 0] >= 0).any():
            column, bits = faults[bad.argmax()]
            origin.refuse(bad, lambda _: number_fault(bits.view(float)), wanted[column].name)
        return self._reader.table(
            origin, text[: size + PADDING], spans, cells, finished=~unfinished
        )

    def text_in_a_row(self) -> int:
        """Return about how many bytes of text a row has."""
        self.table(0, 16)
        return self._text_in_a_row
