"""Rows given as dicts, in memory or as JSON Lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson

from ftrl.data import batches
from ftrl.data.batches import Origin, Table
from ftrl.data.cells import AS_NUMBER, Notation, Wanted, read_cells
from ftrl.data.files import TextFile
from ftrl.data.lines import Lines, first_lines, read_lines
from ftrl.data.source import HEAD_ROWS, Jobs, TableSource
from ftrl.data.streams import TextStream
from ftrl.data.text import Texts
from ftrl.data.values import as_text
from ftrl.errors import FtrlError

Record = Mapping[Any, Any]
_FEW_KEYS = 200  # with more, as in bags of words, only the common keys become columns


def flat(record: Record) -> Record:
    """Name nested values by their paths, as in ``user.age``."""
    if not any(isinstance(value, dict) for value in record.values()):
        return record
    result: dict[Any, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            result.update(flat({f"{key}.{inner}": item for inner, item in value.items()}))
        else:
            result[key] = value
    return result


class Records(TableSource):
    """Dicts. The keys of the first rows are the columns; a key that is absent is missing."""

    name = "the rows"
    may_lack_columns = True
    notation = Notation()

    def __init__(self, records: Iterable[Record]) -> None:
        self._rest = iter(records)
        self._head = list(islice(self._rest, HEAD_ROWS))
        self.size = len(records) if isinstance(records, Sequence) else None
        self._name_keys(self._head)

    def _name_keys(self, records: list[Record]) -> None:
        if not all(isinstance(record, Mapping) for record in records):
            raise FtrlError("each row must be a dict from column names to values")
        self._keys = Counter(str(key).strip() for record in records for key in flat(record))
        few = len(self._keys) <= _FEW_KEYS
        self.name_columns([k for k, n in self._keys.items() if few or 2 * n >= len(records)])

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        return self.table_of(self._head, wanted)

    def table_of(self, records: list[Record], wanted: Sequence[Wanted], done: int = 0) -> Table:
        """Read some records, which come after ``done`` others."""
        origin = Origin(self.name, "row", np.arange(done, done + len(records)) + 1)
        return self._table(records, origin, wanted)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        rows, done = chain(self._head, self._rest), 0
        while part := list(islice(rows, batches.BATCH_CELLS // 8 // max(len(wanted), 1) + 1)):
            yield partial(self.table_of, part, wanted, done)
            done += len(part)

    def _table(self, records: list[Record], origin: Origin, wanted: Sequence[Wanted]) -> Table:
        origin.refuse(
            np.array([not isinstance(record, Mapping) for record in records], bool),
            lambda _: "this is not an object with named values. Give one object a row",
        )
        exact = {name: i for i, (name, _) in enumerate(wanted)}
        loose = {name.casefold(): i for name, i in exact.items() if name not in self._keys}
        fields = np.array([exact[name] for name, _ in wanted], np.int64)
        cells = [""] * (len(records) * len(wanted))
        extras: list[tuple[int, str, Any]] = []
        for row, record in enumerate(records):
            for key, value in flat(record).items() if isinstance(record, Mapping) else ():
                name = str(key).strip()
                place = exact.get(name, loose.get(name.casefold()))
                if place is None:
                    extras.append((row, name, value))
                    continue
                if isinstance(value, bool) and wanted[place].mode == AS_NUMBER:
                    value = int(value)
                cells[row * len(wanted) + place] = as_text(value)
        text, spans = Texts.of(cells)
        spans = spans.reshape(len(records), len(wanted))
        table = read_cells(origin, text, spans, fields, wanted, self.notation)
        table.extras = extras
        return table


class JsonLines(TextFile, Records):
    """A file with one JSON object to a line."""

    def __init__(self, stream: TextStream) -> None:
        TextFile.__init__(self, stream)
        self._first = self._parse(first_lines(stream))
        self._name_keys([record for record in self._first[0] if isinstance(record, dict)])

    def _parse(self, lines: Lines) -> tuple[list[Record], Origin]:
        records, numbers, errors = [], [], {}
        for number, line in enumerate(lines.text[: lines.size].tobytes().split(b"\n"), lines.first):
            if not line.strip():
                continue
            try:
                records.append(orjson.loads(line))
            except ValueError as error:
                errors[len(records)] = str(error).replace("line 1 ", "")
                records.append({})
            numbers.append(number)
        origin = Origin(self.name, "line", np.array(numbers, np.int64))
        origin.refuse(
            np.isin(np.arange(len(records)), list(errors)),
            lambda row: f"this is not JSON ({errors[row]}). Put one whole object on each line",
        )
        return records, origin

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        records, origin = self._first
        return self._table(records, origin.part(slice(None)), wanted)

    def tables(self, wanted: Sequence[Wanted]) -> Iterator[Any]:
        for lines in read_lines(self.stream):
            yield partial(self._lines_table, lines, wanted)

    def _lines_table(self, lines: Lines, wanted: Sequence[Wanted]) -> Table:
        return self._table(*self._parse(lines), wanted)
