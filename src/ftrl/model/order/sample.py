"""Reading a sample of some data, as stretches of neighbouring rows from its start to its end."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.features.assembly import raw_labels
from ftrl.io.base import Shard, SparseSource, TableSource
from ftrl.io.batches import RawLabels, Table
from ftrl.io.cells.converting import AS_CATEGORY, AS_DATE, AS_TEXT, Wanted
from ftrl.io.cells.tokens import MISSING, is_number, token_numbers
from ftrl.io.files.paths import is_url, open_binary
from ftrl.io.opening import is_path, reads_once
from ftrl.model.columns import column_named
from ftrl.model.core import Core
from ftrl.model.data import Data, row_count

STRETCHES = 64
LABEL_ROWS = 256 * STRETCHES
_MOST_TEXTS = 1 << 18  # cells
_SMALL_FILE = 1 << 18  # bytes; reading it whole takes no longer than measuring it
_MOST_UNPACKED = 16 << 20  # bytes of compressed text, which must be unpacked to reach its end


class TooCostly(Exception):
    """The data cannot be sampled without reading all of it."""


class Column(NamedTuple):
    name: str
    values: Array  # NaN where missing. Words have arbitrary numbers
    is_number: bool
    is_date: bool = False


class Sampler:
    """Samples the data of a run. Unless ``thorough``, it refuses data that it must read whole."""

    def __init__(self, core: Core, data: Data, thorough: bool) -> None:
        self._core, self._data, self._thorough = core, data, thorough
        if any(reads_once(p) or (not is_path(p) and row_count(p) is None) for p in data.parts):
            raise TooCostly

    def labels(self) -> RawLabels:
        """Return the labels of about `LABEL_ROWS` rows."""
        if (given := self._data.labels) is not None:
            return given.part(_spread(len(given.numbers), LABEL_ROWS))  # type: ignore[arg-type]
        found = []
        for source in self._sources(LABEL_ROWS):
            if isinstance(source, SparseSource):
                found += [rows.labels for job in source.rows() if (rows := job()).labels]
            elif name := self.label_in(source):
                found += [raw_labels(t, 0) for t in _tables(source, [Wanted(name, AS_CATEGORY)])]
        return _joined(found)

    def label_in(self, source: TableSource) -> str | None:
        name = [*self._core.schema.named("label"), self._core.settings.label][0]
        return column_named(source, name) if name else None

    def columns(self, wanted: list[Wanted], rows: int) -> list[Column]:
        """Return some columns of a table, for about so many rows."""
        parts = [t.cells for s in self._sources(rows) for t in _tables(s, wanted)]
        cells = np.concatenate([np.zeros((0, len(wanted)), np.int64), *parts])
        return [_column(c.name, c.mode, cells[:, i].copy()) for i, c in enumerate(wanted)]

    def texts(self, names: list[str]) -> list[list[str]]:
        """Return the cells of some columns as they are written."""
        wanted = [Wanted(name, AS_TEXT, canonical=True) for name in names]
        rows = min(max(_MOST_TEXTS // len(names), 16 * STRETCHES), LABEL_ROWS)
        tables = [table for source in self._sources(rows) for table in _tables(source, wanted)]
        return [[cell for t in tables for cell in t.texts(i).strings()] for i in range(len(names))]

    def matrix_columns(self, rows: Callable[[int], int]) -> list[Column]:
        """Return the columns of a dense matrix. ``rows`` says how many rows so many may have."""
        if not isinstance(matrix := self._data.parts[0], np.ndarray) or matrix.ndim != 2:
            return []
        picked = np.asarray(matrix[_spread(len(matrix), rows(matrix.shape[1]))], float)
        return [Column(str(i), values, True) for i, values in enumerate(picked.T)]

    def _sources(self, rows: int) -> Iterator[TableSource | SparseSource]:
        first = self._data.parts[0]
        parts = self._shards(rows) if is_path(first) else [_sample_of(first, rows)]
        for part in parts:
            with closing(self._core.open(part)) as source:
                yield source

    def _shards(self, rows: int) -> Iterator[Any]:
        """Share the stretches among the files by their sizes. Many files may get none."""
        paths = self._data.parts
        sizes = np.array([_bytes_in(path) for path in paths], float)
        ends = np.cumsum(sizes)
        points = np.linspace(0, ends[-1], STRETCHES)
        owners = np.minimum(
            ends.searchsorted(points, "right"), np.flatnonzero(sizes).max(initial=0)
        )
        for file, count in zip(*np.unique(owners, return_counts=True), strict=True):
            path, share = paths[file], count * rows / STRETCHES
            if sizes[file] <= _SMALL_FILE and len(paths) == 1:
                yield path
                continue
            with closing(self._core.open(path)) as source:
                length, per_row, entries = source.measure()
                packed = source.is_text_file and entries is not None
            if packed and length * len(paths) > _MOST_UNPACKED and not self._thorough:
                raise TooCostly
            if length <= share * per_row:
                yield path
                continue
            width = share * per_row / count
            starts = np.linspace(length - width, 0, count)[::-1].astype(int).tolist()
            stops = [start + int(width) for start in starts[:-1]]
            # The last stretch holds the last rows, even if the length is only an estimate.
            yield Shard(path, tuple(zip(starts, [*stops, math.inf], strict=True)))


def _bytes_in(path: Any) -> int:
    if not is_url(os.fspath(path)):
        return os.path.getsize(path) if os.path.isfile(path) else 0
    with open_binary(os.fspath(path)) as file:
        return int(file.size())


def _spread(count: int, rows: int) -> Ints:
    """Return about so many of the numbers below ``count``, in evenly spaced stretches."""
    if count <= rows:
        return np.arange(count)
    width = rows // STRETCHES
    starts = np.linspace(0, count - width, STRETCHES).astype(np.int64)
    return (starts[:, None] + np.arange(width)).ravel()


def _sample_of(table: Any, rows: int) -> Any:
    count = row_count(table) or 0
    return table if count <= rows else _picked(table, _spread(count, rows))


def _picked(table: Any, rows: Ints) -> Any:
    if isinstance(table, Mapping):
        return {name: _picked(column, rows) for name, column in table.items()}
    if isinstance(table, list | tuple | range):
        return [table[row] for row in rows.tolist()]
    if hasattr(table, "tocsr"):
        return table.tocsr()[rows]
    is_arrow = type(table).__module__.startswith("pyarrow")
    return table.take(rows) if is_arrow else getattr(table, "iloc", table)[rows]


def _tables(source: TableSource | SparseSource, wanted: list[Wanted]) -> Iterator[Table]:
    if isinstance(source, TableSource):
        yield from (job() for job in source.tables(wanted))


def _joined(parts: list[RawLabels]) -> RawLabels:
    words = list(dict.fromkeys(word for part in parts for word in part.words))
    numbers = np.concatenate([[], *(part.numbers for part in parts)])
    if not words:
        return RawLabels(numbers)
    places, codes = {word: place for place, word in enumerate(words)}, []
    for part in parts:
        own = np.array([*map(places.get, part.words), -1])
        codes.append(np.full(len(part.numbers), -1) if part.codes is None else own[part.codes])
    return RawLabels(numbers, np.concatenate(codes), tuple(words))


def _column(name: str, mode: int, cells: Ints) -> Column:
    if mode == AS_DATE:
        return Column(name, cells.view(np.float64), True, True)
    present, values = cells != MISSING, np.empty(len(cells))
    if numeric := is_number(cells)[present].sum() >= 0.8 * present.sum():
        token_numbers(cells, values)
    else:
        values = np.where(present, np.unique(cells, return_inverse=True)[1], np.nan)
    return Column(name, values, bool(numeric))
