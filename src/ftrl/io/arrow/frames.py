"""Tables in memory: pandas, Polars, Arrow, and columns given as a dict or an array."""

import contextlib
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ftrl.errors import FtrlError
from ftrl.io.arrow.source import Columnar
from ftrl.io.arrow.types import is_list_of_values
from ftrl.io.base import HEAD_ROWS
from ftrl.io.cells.values import as_bytes, is_categorical, listed


def whole(array: Any) -> Any:
    """Return a column as one array."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    if pa.types.is_dictionary(array.type):  # together, their values may need wider codes
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type))
    return array.combine_chunks()


def to_arrow(values: Any, keeps_lists: bool = False) -> Any:
    """Return a column as an Arrow array. One of mixed or unusual types becomes text, as in CSV."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return whole(values)
    if hasattr(values, "sparse"):
        values = np.asarray(values)
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        array = whole(pa.array(values, from_pandas=True))
        kind = getattr(array, "dictionary", array).type
        if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind)):
            return array
        if keeps_lists and is_list_of_values(kind) and not _has_strings(values):
            return array
    cells = map(as_bytes, map(listed, values) if keeps_lists else values)
    return pa.array(list(cells), pa.large_binary())


def _has_strings(values: Any) -> bool:
    """Among lists, Arrow would take a string for the list of its characters."""
    return any(issubclass(kind, str | bytes) for kind in set(map(type, values)))


def _in_place(column: Any) -> Any:
    """Return a whole column as NumPy numbers or in Arrow, if that takes no copy."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        is_plain = dtype.kind in "iuf" and dtype.isnative and column.ndim == 1
        return np.asarray(column) if is_plain and not np.ma.isMA(column) else None
    if "Int128" in str(dtype) and hasattr(column, "to_arrow"):  # Polars has them, and Arrow not
        return pa.chunked_array(column.cast(str))
    return pa.chunked_array(column) if hasattr(column, "to_arrow") else None


def _struct_type(column: Any) -> Any:
    """Return the Arrow type of a column that is declared to hold structs, or else None."""
    dtype = getattr(column, "dtype", column)
    if type(dtype).__name__ == "Struct":  # of Polars
        return column.head(0).to_arrow().type
    kind = getattr(dtype, "pyarrow_dtype", getattr(dtype, "type", None))
    return kind if isinstance(kind, pa.StructType) else None


class Frame(Columnar):
    """A table in memory. It is converted a block at a time, so it is never copied whole."""

    name = "the table"

    def __init__(self, table: Any) -> None:
        if isinstance(table, Mapping):
            names, self._columns = list(table), list(table.values())
            for name, column in table.items():
                if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
                    raise FtrlError(
                        f"{name!r} is one value, while other keys hold columns. Give each key a "
                        "column; or, if this is one row, give it in a list: [row]"
                    )
        elif isinstance(table, np.ndarray):
            names = list(table.dtype.names or range(table.shape[1]))
            self._columns = [table[n] for n in names] if table.dtype.names else list(table.T)
        elif hasattr(table, "iloc"):
            names, self._columns = list(table.columns), [column for _, column in table.items()]
        elif hasattr(table, "get_columns"):
            names, self._columns = table.columns, table.get_columns()
        else:
            table = pa.table(table)
            names, self._columns = table.column_names, table.columns
        lengths = {len(column) for column in self._columns}
        if len(lengths) != 1:
            raise FtrlError("a table needs at least one column, and columns of equal length")
        self.size = self._rows = lengths.pop()
        self.name_fields(names, list(map(_struct_type, self._columns)))
        self._in_place: dict[int, Any] = {}

    def _part(self, place: int, start: int, stop: int) -> Any:
        if place not in self._in_place:
            self._in_place[place] = _in_place(self._columns[place])
        column = self._in_place[place]
        if isinstance(column, np.ndarray):
            return column[start:stop]
        column = self._columns[place] if column is None else column
        if stop - start < self._rows:  # slicing costs more than a small table does
            column = getattr(column, "iloc", column)[start:stop]
        if _struct_type(self._columns[place]):
            return whole(column if isinstance(column, pa.ChunkedArray) else pa.array(column))
        return to_arrow(column, self.keeps_lists)

    def holds_classes(self, name: str) -> bool:
        return is_categorical(self._columns[self._paths[self.place(name)][0]])

    def head(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        return next(iter(self.blocks(places, rows)), (0, []))

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        for start in range(0, self._rows, rows):
            stop = min(start + rows, self._rows)
            yield stop - start, [self._part(place, start, stop) for place in places]


class RecordBatches(Columnar):
    """Record batches that are read once: an Arrow reader, or the results of a query."""

    name = "the table"

    def __init__(self, stream: Any) -> None:
        self._reader = pa.RecordBatchReader.from_stream(stream)
        self.name_fields(self._reader.schema.names, self._reader.schema.types)
        self._head: list[Any] = []
        while (
            sum(map(len, self._head)) < HEAD_ROWS
            and (batch := next(self._reader, None)) is not None
        ):
            self._head.append(batch)
        self.size = None if any(map(len, self._head)) else 0

    def head(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        table = pa.Table.from_batches(self._head, self._reader.schema).slice(0, rows)
        return len(table), [whole(table.column(place)) for place in places]

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        for batch in chain(self._head, self._reader):
            yield len(batch), [batch.column(place) for place in places]
