"""A file's rows, with the columns of its partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from ftrl.io.base import Jobs, SparseSource, TableSource
from ftrl.io.batches import Table
from ftrl.io.cells.converting import Wanted
from ftrl.io.cells.extras import ORIGIN
from ftrl.io.cells.numbers import PLAIN
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import Texts, span
from ftrl.io.cells.zones import AS_WRITTEN


def with_partition(
    source: TableSource | SparseSource, values: Mapping[str, str]
) -> TableSource | SparseSource:
    """Give every row these values. A column of the same name in the file counts for more."""
    if isinstance(source, SparseSource):
        if values:
            source.notes += (f"It is no table, so its folders' {', '.join(values)} is not used.",)
        return source
    return with_constants(source, values)


def with_constants(source: TableSource, values: Mapping[str, str]) -> TableSource:
    """Add those of these columns that a table lacks, each with one value in every row."""
    values = {key: value for key, value in values.items() if source.find(key) is None}
    return cast(TableSource, _Partitioned(source, values)) if values else source


@TableSource.register
class _Partitioned:
    """Stands in for a source: it has more columns, and all else is the source's own."""

    __slots__ = ("_source", "_spellings", "_values", "columns")
    name_columns, find, place = TableSource.name_columns, TableSource.find, TableSource.place

    def __init__(self, source: TableSource, values: Mapping[str, str]) -> None:
        self._source, self._values = source, values
        cast(TableSource, self).name_columns([*values, *source.columns])  # the last stays last

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__slots__:
            super().__setattr__(name, value)
        else:
            setattr(self._source, name, value)

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        return self._widened(partial(self._source.sample, self._in_file(wanted)), wanted)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        jobs = self._source.tables(self._in_file(wanted))
        return (partial(self._widened, job, wanted) for job in jobs)

    def zone_of(self, name: str) -> str:
        return AS_WRITTEN if name in self._values else self._source.zone_of(name)

    def holds_classes(self, name: str) -> bool:
        return name not in self._values and self._source.holds_classes(name)

    def _value(self, column: Wanted) -> str | None:
        values, place = list(self._values.values()), cast(TableSource, self).find(column.name)
        return values[place] if place is not None and place < len(values) else None

    def _in_file(self, wanted: Sequence[Wanted]) -> list[Wanted]:
        return [column for column in wanted if self._value(column) is None]

    def _widened(self, job: Callable[[], Table], wanted: Sequence[Wanted]) -> Table:
        table = job()
        added = {i: value for i, c in enumerate(wanted) if (value := self._value(c)) is not None}
        if not added:
            return table
        (text, spans), fields = Texts.of(list(added.values())), np.arange(len(added))
        spans = np.tile(spans, (len(table.cells), 1))
        notation = self._source.notation._replace(numbers=PLAIN)
        own = read_cells(table.origin, text, spans, fields, [wanted[i] for i in added], notation)
        places, shift = np.array(list(added)) - fields, len(table.text)
        if table.extras is not None:  # a stray knows its column by its place
            origins = table.extras[:, ORIGIN]
            origins += places.searchsorted(origins, "right")
        return replace(
            table,
            cells=np.ascontiguousarray(np.insert(table.cells, places, own.cells, axis=1)),
            text=np.concatenate([table.text, text]),
            spans=np.hstack([table.spans, spans + span(shift, shift)]),
            fields=np.insert(table.fields, places, fields + table.spans.shape[1]),
        )
