"""Tables in memory: pandas, Polars, Arrow, and columns given as a dict or an array."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ftrl.data.arrow import Columnar, whole
from ftrl.data.values import as_text
from ftrl.errors import FtrlError


def to_arrow(values: Any) -> Any:
    """Return a column as an Arrow array. One of mixed or unusual types becomes text, as in CSV."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return whole(values)
    if hasattr(values, "to_arrow"):
        return whole(values.to_arrow())
    if hasattr(values, "sparse"):
        values = np.asarray(values)
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        array = whole(pa.array(values, from_pandas=True))
        kind = getattr(array, "dictionary", array).type
        if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind)):
            return array
    return pa.array([as_text(value) for value in values], pa.large_string())


class Frame(Columnar):
    """A table in memory. It is converted a block at a time, so it is never copied whole."""

    name = "the table"

    def __init__(self, table: Any) -> None:
        if isinstance(table, Mapping):
            names, self._columns = list(table), list(table.values())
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
        self.name_columns(names)

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        columns = [getattr(self._columns[i], "iloc", self._columns[i]) for i in places]
        for start in range(0, self._rows, rows):
            stop = min(start + rows, self._rows)
            whole_table = stop - start == self._rows  # slicing costs more than a small table does
            parts = (
                (self._columns[i] for i in places)
                if whole_table
                else (c[start:stop] for c in columns)
            )
            yield stop - start, [to_arrow(part) for part in parts]
