"""Parquet files."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ftrl.data.arrow import Columnar, whole
from ftrl.data.source import HEAD_ROWS
from ftrl.data.streams import fingerprint, is_url, open_binary
from ftrl.errors import FtrlError

_SMALL_DICTIONARY = 200_000  # bytes; a larger one costs more to carry than its values to decode


class Parquet(Columnar):
    """A Parquet file, or some of its row groups."""

    def __init__(self, path: str, row_groups: Sequence[int] | None = None) -> None:
        self.name = path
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

    def _repetitive(self) -> list[str]:
        """Return the text columns that are best read as a dictionary and its codes."""
        group = self._metadata.row_group(self._groups[0])
        return [
            chunk.path_in_schema
            for chunk in map(group.column, range(group.num_columns))
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and chunk.data_page_offset - chunk.dictionary_page_offset < _SMALL_DICTIONARY
        ]

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        if not self._groups:
            return
        names = [self._names[place] for place in places]
        try:
            file = pq.ParquetFile(
                self._file,
                metadata=self._metadata,
                read_dictionary=self._repetitive() if rows > HEAD_ROWS else None,
                buffer_size=1 << 18,
                pre_buffer=False,
            )
            unique = list(dict.fromkeys(names))
            for batch in file.iter_batches(rows, self._groups, unique, use_threads=False):
                yield batch.num_rows, [whole(batch.column(name)) for name in names]
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def fingerprint(self) -> str | None:
        return None if self.name == "-" else fingerprint(self.name)

    def close(self) -> None:
        self._file.close()
