"""Parquet files."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ftrl.errors import FtrlError
from ftrl.io.arrow.source import Columnar
from ftrl.io.base import FileSize, Ranges
from ftrl.io.files.paths import fingerprint, is_url, open_binary, without_secrets

_BLOCK_BYTES = 128 << 20  # of stored values, decoded at once
_READING = {"buffer_size": 1 << 18, "pre_buffer": False, "page_checksum_verification": True}
_CODED_BYTES = 4.5  # for each value; text stored in less is mostly codes into a dictionary


def _teach_arrow_periods(schema: Any) -> bool:
    """Until pandas has given Arrow a period, Arrow reads periods as their ordinals."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    if not any(str(column["numpy_type"]).startswith("period[") for column in columns):
        return False
    try:
        import pandas
    except ImportError:
        raise FtrlError("a column of periods needs pandas: pip install pandas") from None
    pa.array(pandas.array([], "period[M]"))
    return True


class Parquet(Columnar):
    """A Parquet file."""

    block_cells = 10 << 20  # many, so that a dictionary is keyed once for many rows

    def __init__(self, path: str) -> None:
        self._path, self.name = path, without_secrets(path)
        self._file = open_binary(path)
        if not self._file.seekable():
            raise FtrlError(f"Parquet cannot be read from a pipe ({path}). Give it as a file")
        if not is_url(path) and path != "-":  # Arrow reads its own files without the GIL
            self._file.close()
            self._file = pa.OSFile(path)
        with self._reading():
            self._parquet = file = pq.ParquetFile(self._file, **_READING)
            if _teach_arrow_periods(file.schema_arrow):
                self._parquet = file = pq.ParquetFile(self._file, **_READING)
            self._metadata, schema = file.metadata, file.schema_arrow
        self._names, self._has_text = (
            schema.names,
            not all(map(pa.types.is_primitive, schema.types)),
        )
        self._coded: list[str] = []
        self._head: tuple[int, list[Any]] | None = None
        self._groups = list(range(file.num_row_groups))
        lengths = (self._metadata.row_group(number).num_rows for number in self._groups)
        self._edges = tuple(accumulate(lengths, initial=0))  # where each row group starts
        self.size = self._edges[-1]
        self._ranges = [(0, self.size)]  # of the rows to read
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        unnamed = [name for name in index if str(name).startswith("__index_level_")]
        self.name_fields(["" if name in unnamed else name for name in self._names], schema.types)

    def measure(self) -> FileSize:
        return FileSize(self._edges[-1], 1.0, self._edges)

    def narrow(self, ranges: Ranges) -> None:
        self._ranges = [(start, int(min(stop, self._edges[-1]))) for start, stop in ranges]
        self.size = sum(stop - start for start, stop in self._ranges)

    def number_in_file(self, number: int) -> int:
        for start, stop in self._ranges:
            if number <= stop - start:
                break
            number -= stop - start
        return start + number

    def _reader(self, coded: list[str]) -> Any:
        """Return the file, set to keep these columns as a dictionary and its codes."""
        if coded != self._coded:
            self._coded = coded
            self._parquet = pq.ParquetFile(
                self._file, metadata=self._metadata, read_dictionary=coded, **_READING
            )
        return self._parquet

    def _batches(self, number: int, names: list[str], rows: int) -> Iterator[Any]:
        """Yield the rows of a row group that are to be read."""
        at, end = self._edges[number : number + 2]
        ranges = [(start, stop) for start, stop in self._ranges if start < end and stop > at]
        if not ranges:
            return
        _, last = ranges[-1]
        for batch in self._decoded(number, names, min(rows, last - at)):
            for start, stop in ranges:
                if (count := min(stop, at + batch.num_rows) - max(start, at)) > 0:
                    yield batch.slice(max(start - at, 0), count)
            if (at := at + batch.num_rows) >= last:
                return

    def _decoded(self, number: int, names: list[str], rows: int) -> Iterable[Any]:
        group = self._metadata.row_group(number)
        coded = [
            chunk.path_in_schema
            for chunk in map(group.column, range(group.num_columns) if self._has_text else ())
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < _CODED_BYTES * group.num_rows
        ]
        fitting = _BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
        batches: Iterable[Any] = self._reader(coded).iter_batches(
            max(min(rows, fitting), 1), [number], names, use_threads=False
        )
        return batches

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise FtrlError(
                f"{self.name} is not a whole Parquet file ({error}). Write it again"
            ) from None

    def head(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        if self._head is None:  # the first rows, however the file is cut into groups
            with self._reading():
                batches = (
                    self._reader([]).iter_batches(rows, self._groups, use_threads=False)
                    if self._groups
                    else ()
                )
                batch = next(iter(batches), None)
            self._head = (0, []) if batch is None else (batch.num_rows, batch.columns)
        count, columns = self._head
        return count, [columns[place] for place in places if count]

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        names = [self._names[place] for place in places]
        with self._reading():
            for number in self._groups:
                for batch in self._batches(number, sorted(set(names)), rows):
                    yield batch.num_rows, list(map(batch.column, names))

    def fingerprint(self) -> str | None:
        return None if self.name == "-" else fingerprint(self._path)

    def close(self) -> None:
        self._file.close()
