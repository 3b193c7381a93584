"""Writing Parquet."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ftrl.errors import FtrlError
from ftrl.io.cells.text import Texts
from ftrl.io.writer import OTHER_COLUMNS, Column, Writer

_GROUP_BYTES = 32 << 20


def _array(column: Column) -> Any:
    if isinstance(column, np.ndarray):
        return pa.array(np.ascontiguousarray(column), from_pandas=True)
    strings = column.strings() if isinstance(column, Texts) else column
    return pa.array([text or None for text in strings], pa.string())


class ParquetWriter(Writer):
    """Batches are held back until they fill a row group."""

    suffix = ".parquet"

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._held: list[Any] = []
        self._size = 0
        self._out: Any = None

    def _begin(self, names: list[str]) -> None:
        """The types are those of the first rows."""

    def _write(self, columns: list[Column]) -> None:
        self._hold(pa.table(list(map(_array, columns)), self.names))

    def append(self, contents: bytes) -> None:
        table = pq.read_table(pa.BufferReader(contents))
        if self.names not in (None, table.column_names):
            raise FtrlError(OTHER_COLUMNS)
        self.names = table.column_names
        self._hold(table)

    def _hold(self, table: Any) -> None:
        self._held.append(table)
        self._size += table.nbytes
        if self._size >= _GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        tables = [table for table in self._held if len(table)] or self._held[: self._out is None]
        self._held, self._size = [], 0
        if tables:
            self._out = self._out or pq.ParquetWriter(
                self._file, tables[0].schema, use_dictionary=False
            )
            self._out.write_table(pa.concat_tables(tables))

    def close(self) -> None:
        self._flush()
        if self._out:
            self._out.close()
