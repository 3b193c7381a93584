"""Parquet files."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ftrl.data.arrow import Columnar, whole
from ftrl.data.source import HEAD_ROWS
from ftrl.data.streams import fingerprint, is_url, open_binary, without_secrets
from ftrl.errors import FtrlError

_BLOCK_BYTES = 128 << 20  # of stored values, decoded at once
_CODED_BYTES = 4.5  # for each value; text stored in less is mostly codes into a dictionary


class Parquet(Columnar):
    """A Parquet file, or some of its row groups."""

    block_cells = 10 << 20  # many, so that a dictionary is keyed once for many rows

    def __init__(self, path: str, row_groups: Sequence[int] | None = None) -> None:
        self._path, self.name = path, without_secrets(path)
        self._file = open_binary(path)
        if not self._file.seekable():
            raise FtrlError(f"Parquet cannot be read from a pipe ({path}). Give it as a file")
        if not is_url(path) and path != "-":  # Arrow reads its own files without the GIL
            self._file.close()
            self._file = pa.OSFile(path)
        try:
            file = pq.ParquetFile(self._file)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self._metadata, self._names = file.metadata, file.schema_arrow.names
        self._groups = list(range(file.num_row_groups) if row_groups is None else row_groups)
        self.size = sum(self._metadata.row_group(i).num_rows for i in self._groups)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        unnamed = [name for name in index if str(name).startswith("__index_level_")]
        self.name_columns(["" if name in unnamed else name for name in self._names])

    def _damaged(self, error: Exception) -> FtrlError:
        return FtrlError(f"{self.name} is not a whole Parquet file ({error}). Write it again")

    def _batches(self, number: int, names: list[str], rows: int) -> Iterable[Any]:
        """Read a row group, keeping repetitive text as a dictionary and its codes."""
        group = self._metadata.row_group(number)
        coded = [
            chunk.path_in_schema
            for chunk in map(group.column, range(group.num_columns))
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < _CODED_BYTES * group.num_rows
        ]
        file = pq.ParquetFile(
            self._file,
            metadata=self._metadata,
            read_dictionary=coded,
            buffer_size=1 << 18,
            pre_buffer=False,
        )
        fitting = _BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
        batches: Iterable[Any] = file.iter_batches(
            max(min(rows, fitting), 1), [number], names, use_threads=False
        )
        return batches

    @cached_property
    def _head(self) -> list[Any]:
        """The first rows, however the file is cut into groups."""
        file = pq.ParquetFile(
            self._file, metadata=self._metadata, buffer_size=1 << 18, pre_buffer=False
        )
        return list(islice(file.iter_batches(HEAD_ROWS, self._groups), 1)) if self._groups else []

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        names = [self._names[place] for place in places]
        try:
            batches: Iterable[Any]
            if rows == HEAD_ROWS:
                batches = self._head
            else:
                batches = (
                    b for i in self._groups for b in self._batches(i, sorted(set(names)), rows)
                )
            for batch in batches if self._groups else ():
                yield batch.num_rows, [whole(batch.column(name)) for name in names]
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def fingerprint(self) -> str | None:
        return None if self.name == "-" else fingerprint(self._path)

    def close(self) -> None:
        self._file.close()
