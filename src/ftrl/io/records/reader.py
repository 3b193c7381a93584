"""Rows given as dicts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints, grown
from ftrl.errors import FtrlError
from ftrl.io.base import Jobs, TableSource, head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import Wanted, read_cells
from ftrl.io.cells.text import PADDING
from ftrl.io.limits import LONGEST_LINE
from ftrl.io.records.extras import EXTRA_WIDTH
from ftrl.io.records.scan import Keys, Record, RecordReader, flat, scan_records

_FEW_KEYS = 200  # with more, as in bags of words, only the common keys become columns
_NO_TEXT = np.zeros(0, np.uint8)


def scanned(
    records: list[Any], reader: RecordReader, before: Bytes = _NO_TEXT
) -> tuple[Bytes, Ints, Ints, Ints, Flags]:
    """Return the text, spans, cells and extras of some records, and which are no records.

    Their text follows the text ``before``.
    """
    spans = np.zeros((len(records), len(reader.fields)), np.int64)
    cells, strays, used = (
        np.empty_like(spans),
        np.zeros(len(records), bool),
        np.array([len(before), 0]),
    )
    text, extras = (
        np.empty(2 * len(before) + 8 * spans.size + 4096, np.uint8),
        np.empty((64, EXTRA_WIDTH), np.int64),
    )
    text[: len(before)], row = before, 0
    while True:
        room = text, extras, used
        row = scan_records(id(records), row, reader.scanner, (spans, cells), room, strays)
        if row == len(records):
            return text[: used[0] + PADDING], spans, cells, extras[: used[1]], strays
        if len(text) > 8 * LONGEST_LINE:
            raise FtrlError("the rows have values too long to read. Shorten them")
        keys = len(flat(records[row]))
        if used[1] + keys > len(extras):
            extras = grown(extras, keys * (len(records) - row) + used[1])
        else:
            text = grown(text, len(text) + 1)


def snapshots(records: Iterable[Record]) -> Iterator[Record]:
    """Copy each dict as it comes: a generator may go on to fill the same one with the next row."""
    return (record.copy() if isinstance(record, dict) else record for record in records)


def refuse_strays(origin: Origin, strays: Flags) -> None:
    origin.refuse(strays, lambda _: "this is not an object with named values. Give one a row")


class Records(TableSource):
    """Dicts. The keys of the first rows are the columns; a key that is absent is missing."""

    name = "the rows"
    may_lack_columns = True

    def __init__(self, records: Iterable[Record]) -> None:
        self._rest = iter(records) if isinstance(records, Sequence) else snapshots(records)
        self._head = list(islice(self._rest, 1))
        self.size = len(records) if isinstance(records, Sequence) else None
        if self._head and isinstance(self._head[0], Mapping):
            self._head += islice(self._rest, head_rows(len(flat(self._head[0]))) - 1)
        if not all(issubclass(kind, Mapping) for kind in set(map(type, self._head))):
            raise FtrlError(
                "each row must be a dict from column names to values. "
                "Give several tables to Model.learn one at a time"
            )
        self._name_keys(self._head)

    def _name_keys(self, records: list[Record]) -> None:
        kinds = set(map(type, chain.from_iterable(record.values() for record in records)))
        nested = any(issubclass(kind, dict) for kind in kinds)
        self._keys: Counter[str] = Counter()
        for keys, count in Counter(map(tuple, map(flat, records) if nested else records)).items():
            names = [str(key).strip() for key in keys]
            self._keys.update(dict.fromkeys(names, count) if count > 1 else names)
        few = len(self._keys) <= _FEW_KEYS
        self.name_columns([k for k, n in self._keys.items() if few or 2 * n >= len(records)])

    def may_turn_to_text(self, name: str) -> bool:
        values = (record.get(name) for record in self._head if isinstance(record, Mapping))
        return any(isinstance(value, str) for value in values)

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        reader = self._reader(wanted, self.columns)
        return self._table(self._head, self.origin_of(0, len(self._head)), wanted, reader)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        rows, done, reader = chain(self._head, self._rest), 0, self._reader(wanted, self.unused)
        first = [value for record in self._head[:16] for value in record.values()]
        size = len(first) + sum(len(value) for value in first if type(value) is str) // 8
        step = self.batch_rows(max(len(wanted), size // 16, 1))
        while part := list(islice(rows, step)):
            yield partial(self._table, part, self.origin_of(done, done + len(part)), wanted, reader)
            done += len(part)

    def _reader(self, wanted: Sequence[Wanted], unused: Sequence[str]) -> RecordReader:
        keys = Keys([name for name, _ in wanted], unused, self._keys)
        return RecordReader(wanted, keys, self._head[0] if self._head else {})

    def _table(
        self, records: list[Record], origin: Origin, wanted: Sequence[Wanted], reader: RecordReader
    ) -> Table:
        text, spans, cells, extras, strays = scanned(records, reader)
        refuse_strays(origin, strays)
        table = read_cells(origin, text, spans, reader.fields, wanted, self.notation, cells=cells)
        table.extras = extras
        return table
