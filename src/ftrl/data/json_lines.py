"""Files with one JSON object to a line."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson

from ftrl.arrays import Ints
from ftrl.data import batches
from ftrl.data.batches import Origin, Table
from ftrl.data.cells import Wanted
from ftrl.data.files import TextFile
from ftrl.data.json_scan import UNUSED, key_table, scan_lines
from ftrl.data.lines import Lines, first_lines, read_lines
from ftrl.data.records import Records
from ftrl.data.source import Jobs
from ftrl.data.streams import TextStream
from ftrl.data.text import Texts, span
from ftrl.errors import FtrlError


def _parsed(lines: list[str], origin: Origin, rows: Ints) -> list[Any]:
    """Parse some of a batch's rows in full. One that is not JSON is marked as bad."""
    records, errors = [], {}
    for row, line in zip(rows.tolist(), lines, strict=True):
        try:
            records.append(orjson.loads(line))
        except ValueError:
            try:
                records.append(json.loads(line))  # Python writes NaN, which is not quite JSON
            except (ValueError, RecursionError) as error:
                errors[row] = getattr(error, "msg", "too deep or too long")
                records.append({})
    origin.refuse(
        np.isin(np.arange(len(origin.numbers)), list(errors)),
        lambda row: f"this is not JSON ({errors[row]}). Put one whole object on each line",
    )
    return records


class JsonLines(TextFile, Records):
    """The keys of the first rows are the columns, and nested keys are named by their paths."""

    def __init__(self, stream: TextStream) -> None:
        TextFile.__init__(self, stream)
        if stream.head.lstrip().startswith(b"["):
            raise FtrlError(f"{self.name} is one JSON array. Save it with one object to a line")
        head = first_lines(stream)
        lines = head.text[: head.size].tobytes().decode(errors="replace").split("\n")
        numbers = np.array([n for n, line in enumerate(lines) if line.strip()], np.int64)
        self._origin = Origin(self.name, "line", numbers + 1)
        self._head = _parsed([lines[n] for n in numbers], self._origin, np.arange(len(numbers)))
        if self._origin.bad.all():
            raise FtrlError(self._origin.fault or f"{self.name} has no rows")
        self._name_keys([record for record in self._head if isinstance(record, dict)])

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        return self._table(self._head, self._origin.part(slice(None)), wanted)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        keys = key_table(dict.fromkeys(self.unused, UNUSED) | self._places_of(wanted))
        for lines in read_lines(self.stream, batches.BATCH_CELLS // max(len(wanted), 1) + 1):
            yield partial(self._scanned, lines, keys, wanted)

    def _scanned(self, lines: Lines, keys: Ints, wanted: Sequence[Wanted]) -> Table:
        text, most = lines.text, lines.most
        spans, found = np.zeros((most, len(wanted)), np.int64), np.empty((most, 2), np.int64)
        marks = np.empty(most, bool)
        count = scan_lines(text, lines.size, keys, np.empty(16, np.int64), spans, found, marks)
        origin, spans = Origin(self.name, "line", found[:count, 0] + lines.first), spans[:count]
        extras: list[tuple[int, str, Any]] = []
        if (left := np.flatnonzero(marks[:count])).size:
            records = _parsed(Texts(text, found[left, 1]).strings(), origin, left)
            more, extras = self._cells(records, origin, left, wanted)
            spans[left] = more.spans.reshape(len(left), len(wanted)) + span(len(text), len(text))
            text = np.concatenate([text, more.text])
        return self._converted(origin, text, spans, wanted, extras)
