"""Rows given as dicts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints, grown
from ftrl.errors import FtrlError
from ftrl.io.base import Jobs, TableSource, head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import Wanted
from ftrl.io.cells.extras import EXTRA_WIDTH
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import PADDING
from ftrl.io.cells.values import listed
from ftrl.io.cells.zones import AS_WRITTEN, name_of_zone
from ftrl.io.limits import LONGEST_LINE
from ftrl.io.records.keys import Keys, KeyTest, Record, RecordReader, flat
from ftrl.io.records.scan import scan_records

FEW_KEYS = 200  # with more, as in bags of words, only the common keys become columns
_NO_TEXT = np.zeros(0, np.uint8)
_TOO_FEW_ROWS = 20  # to show that a source spells its keys in another case than the model

Part = Any  # a batch of records, as its source holds them before they are read


class TableReader(NamedTuple):
    """Reads some columns from a source's parts."""

    read: Callable[[Part], Table]
    keys: Keys


def scanned(
    records: list[Any], reader: RecordReader, before: Bytes = _NO_TEXT
) -> tuple[Bytes, Ints, Ints, Ints, Flags]:
    """Return the text, spans, cells and extras of some records, and which are no records.

    Their text follows the text ``before``.
    """
    spans = np.zeros((len(records), len(reader.fields)), np.int64)
    cells, malformed, used = (
        np.empty_like(spans),
        np.zeros(len(records), bool),
        np.array([len(before), 0, 0]),
    )
    text, extras = (
        np.empty(2 * len(before) + 8 * spans.size + 4096, np.uint8),
        np.empty((64, EXTRA_WIDTH), np.int64),
    )
    text[: len(before)], row = before, 0
    while True:
        room = text, extras, used
        row = scan_records(id(records), row, reader.scanner, (spans, cells), room, malformed)
        if row == len(records):
            return text[: used[0] + PADDING], spans, cells, extras[: used[1]], malformed
        if len(text) > 8 * LONGEST_LINE:
            raise FtrlError("the rows have values too long to read. Shorten them")
        keys = sum(_items_in(value) for value in flat(records[row]).values())
        if used[1] + keys > len(extras):
            extras = grown(extras, min(keys * (len(records) - row), 1 << 20) + keys + used[1])
        else:
            text = grown(text, len(text) + 1)


def _items_in(value: object) -> int:
    items = listed(value)
    return len(items) + 1 if isinstance(items, list) else 1


def snapshots(records: Iterable[Record]) -> Iterator[Record]:
    """Copy each dict as it comes: a generator may go on to fill the same one with the next row."""
    return (record.copy() if isinstance(record, dict) else record for record in records)


def refuse_malformed(origin: Origin, malformed: Flags) -> None:
    origin.refuse(malformed, lambda _: "this is not an object with named values. Give one a row")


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
            advice = (
                "If this Series is one row, give series.to_dict(); if a column, series.to_frame()"
                if hasattr(records, "to_frame")
                else "Give several tables to Model.learn one at a time"
            )
            raise FtrlError(f"each row must be a dict from column names to values. {advice}")
        self._name_keys(self._head)

    def _name_keys(self, records: list[Record]) -> None:
        kinds = set(map(type, chain.from_iterable(record.values() for record in records)))
        nested = any(issubclass(kind, dict) for kind in kinds)
        self._keys: Counter[str] = Counter()
        for keys, count in Counter(map(tuple, map(flat, records) if nested else records)).items():
            names = [str(key).strip() for key in keys]
            self._keys.update(dict.fromkeys(names, count) if count > 1 else names)
        self.has_few_keys = few = len(self._keys) <= FEW_KEYS
        self.name_columns([k for k, n in self._keys.items() if few or 2 * n >= len(records)])

    def _first_values(self, name: str) -> Iterator[object]:
        records = (record for record in self._head if isinstance(record, Mapping))
        return ((flat(record) if "." in name else record).get(name) for record in records)

    def may_turn_to_text(self, name: str) -> bool:
        return any(isinstance(value, str) for value in self._first_values(name))

    def zone_of(self, name: str) -> str:
        zones = filter(None, (getattr(value, "tzinfo", None) for value in self._first_values(name)))
        names = set(map(name_of_zone, zones))
        return names.pop() if len(names) == 1 else AS_WRITTEN

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        reader = self._reader(wanted, self.columns)
        return self._table(self._head, self.origin_of(0, len(self._head)), wanted, reader)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        read = self.reader_of(wanted).read
        return (partial(read, part) for part in self.parts(len(wanted)))

    def parts(self, width: int) -> Iterator[Part]:
        """Yield the records in batches that suit so many columns."""
        rows, done = chain(self._head, self._rest), 0
        first = [value for record in self._head[:16] for value in record.values()]
        size = len(first) + sum(len(value) for value in first if type(value) is str) // 8
        step = self.batch_rows(max(width, size // 16, 1))
        while records := list(islice(rows, step)):
            yield records, done
            done += len(records)

    def reader_of(self, wanted: Sequence[Wanted], learning: bool = False) -> TableReader:
        """With ``learning``, a key may be kept apart from a column that it equals but for case."""
        reader = self._reader(wanted, self.unused, self._stands_alone if learning else None)
        return TableReader(self._reading(wanted, reader), reader.keys)

    def _stands_alone(self, key: str, column: str) -> bool:
        """Whether a key is not just a column's name in another case.

        One-hot encoders make keys such as g_a and g_A, which come one at a time with the value 1.
        """
        pairs = zip(self._first_values(key), self._first_values(column), strict=True)
        found = [(value, other) for value, other in pairs if value is not None]
        are_flags = bool(found) and all(isinstance(v, Real) and v == 1 for v, _ in found)
        may_be_two = column in self._keys or len(self._head) < _TOO_FEW_ROWS
        return (are_flags and may_be_two) or any(other is not None for _, other in found)

    def _reading(self, wanted: Sequence[Wanted], reader: RecordReader) -> Callable[[Part], Table]:
        def read(part: Part) -> Table:
            records, done = part
            return self._table(records, self.origin_of(done, done + len(records)), wanted, reader)

        return read

    def _reader(
        self, wanted: Sequence[Wanted], unused: Sequence[str], apart: KeyTest | None = None
    ) -> RecordReader:
        keys = Keys([column.name for column in wanted], unused, apart)
        return RecordReader(wanted, keys, self._head[0] if self._head else {}, self.splits_lists)

    def _table(
        self, records: list[Record], origin: Origin, wanted: Sequence[Wanted], reader: RecordReader
    ) -> Table:
        text, spans, cells, extras, malformed = scanned(records, reader)
        refuse_malformed(origin, malformed)
        self.lost_ids |= {wanted[i].name for i in np.flatnonzero(reader.scanner.lost).tolist()}
        return read_cells(
            origin, text, spans, reader.fields, wanted, self.notation, cells=cells, extras=extras
        )
