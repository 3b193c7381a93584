"""Rows given as dicts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ftrl.arrays import Bytes, Ints
from ftrl.data import batches
from ftrl.data.batches import Origin, Table
from ftrl.data.cells import Wanted, read_cells
from ftrl.data.source import HEAD_ROWS, Jobs, TableSource
from ftrl.data.text import Texts
from ftrl.data.values import as_text
from ftrl.errors import FtrlError

Record = Mapping[Any, Any]
Extras = list[tuple[int, str, Any]]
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

    def may_turn_to_text(self, name: str) -> bool:
        values = (record.get(name) for record in self._head if isinstance(record, Mapping))
        return any(isinstance(value, str) for value in values)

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

    def _places_of(self, wanted: Sequence[Wanted]) -> dict[str, int]:
        """Return the field of each key that is wanted, as the first rows spell it."""
        places = {name: i for i, (name, _) in enumerate(wanted)}
        loose = {name.casefold(): i for name, i in places.items() if name not in self._keys}
        return places | {
            key: loose[key.casefold()] for key in self._keys if key.casefold() in loose
        }

    def _cells(
        self, records: list[Record], origin: Origin, rows: Ints, wanted: Sequence[Wanted]
    ) -> tuple[Texts, Extras]:
        """Return the records' cells and their other keys. ``rows`` are their places in a batch."""
        places, width = self._places_of(wanted), len(wanted)
        cells, strays = [""] * (len(records) * width), np.zeros(len(origin.numbers), bool)
        extras: Extras = []
        usual, names = {*self.unused, *places}, [name for name, _ in wanted]
        plain = len(places) == len(set(names))
        for at, (row, record) in enumerate(zip(rows.tolist(), records, strict=True)):
            if plain and type(record) is dict and record.keys() <= usual:
                values = map(record.get, names)
                cells[at * width : (at + 1) * width] = [
                    v if type(v) is str else as_text(v) for v in values
                ]
            elif isinstance(record, Mapping):
                for key, value in flat(record).items():
                    name = str(key).strip()
                    if name in places:
                        cells[at * width + places[name]] = as_text(value)
                    else:
                        extras.append((row, name, value))
            else:
                strays[row] = True
        origin.refuse(strays, lambda _: "this is not an object with named values. Give one a row")
        return Texts.of(cells), extras

    def _table(self, records: list[Record], origin: Origin, wanted: Sequence[Wanted]) -> Table:
        (text, spans), extras = self._cells(records, origin, np.arange(len(records)), wanted)
        return self._converted(
            origin, text, spans.reshape(len(records), len(wanted)), wanted, extras
        )

    def _converted(
        self, origin: Origin, text: Bytes, spans: Ints, wanted: Sequence[Wanted], extras: Extras
    ) -> Table:
        last = {name: i for i, (name, _) in enumerate(wanted)}  # a key may be wanted twice
        fields = np.array([last[name] for name, _ in wanted], np.int64)
        table = read_cells(origin, text, spans, fields, wanted, self.notation)
        table.extras = extras
        return table
