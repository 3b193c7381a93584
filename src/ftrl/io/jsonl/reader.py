"""Files with one JSON object to a line."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl.errors import FtrlError
from ftrl.io.base import head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import Wanted
from ftrl.io.cells.extras import EXTRA_WIDTH, ROW
from ftrl.io.cells.reader import CellReader
from ftrl.io.cells.text import Texts, padded, span
from ftrl.io.cells.values import as_text
from ftrl.io.files.lines import Lines, first_lines, read_lines
from ftrl.io.files.streams import TextStream
from ftrl.io.files.text_file import TextFile
from ftrl.io.jsonl.scan import DEEPEST, ENCODED, doubts_table, key_table, scan_lines
from ftrl.io.jsonl.values import write_values
from ftrl.io.records.keys import LOOSE, RecordReader
from ftrl.io.records.reader import Part, Records, refuse_malformed, scanned

_LONG_INTEGER = re.compile(r"[:,\[]\s*-?\d{19,}\s*[,\]}]")
# For a far quicker first test: every digit becomes 0, and whatever may come before one a colon.
_OUTLINE = bytes.maketrans(b"123456789,[- \t\r\n", b"000000000:::::::")


def _loads(text: str) -> Any:
    """Parse JSON quickly, unless that would round an integer of over 64 bits."""
    may_be_long = b":" + b"0" * 19 in text.encode(errors="replace").translate(_OUTLINE)
    return json.loads(text) if may_be_long and _LONG_INTEGER.search(text) else orjson.loads(text)


def _parsed(lines: list[str], origin: Origin, rows: Ints) -> list[Any]:
    """Parse some of a batch's rows in full. One that is not JSON is marked as bad."""
    records, errors = [], {}
    for row, line in zip(rows.tolist(), lines, strict=True):
        try:
            records.append(_loads(line))
        except (ValueError, RecursionError):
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


def _decoded(text: Bytes, spans: Ints, cells: Ints, left: Flags) -> Bytes:
    """Return the text, then that of the `ENCODED` cells. If any is bad, leave all their rows."""
    width, spans, cells, size = spans.shape[1], spans.ravel(), cells.ravel(), len(text)
    text = padded(text, text)
    text = text[: write_values(text, spans, cells, size)]
    places = np.flatnonzero(spans == ENCODED)
    try:
        values = _loads(f"[{','.join(Texts(text, cells[places]).strings())}]")
    except (ValueError, RecursionError):
        left[places // width], values = True, [""] * len(places)
    more = Texts.of(list(map(as_text, values)))
    spans[places] = more.spans + span(len(text), len(text))
    return padded(text, more.text)


class JsonLines(TextFile, Records):
    """The keys of the first rows are the columns, and nested keys are named by their paths."""

    def __init__(self, stream: TextStream) -> None:
        TextFile.__init__(self, stream)
        if stream.head.lstrip().startswith(b"["):
            raise FtrlError(f"{self.name} is one JSON array. Save it with one object to a line")
        head = first_lines(stream)
        lines = head.text[: head.size].tobytes().decode(errors="replace").split("\n")
        numbers = np.array([n for n, line in enumerate(lines) if line.strip()], np.int64)
        numbers = numbers[: head_rows(lines[numbers[0]].count('":') if len(numbers) else 0)]
        self._lines = Origin(self.name, "line", numbers + 1)
        self._head = _parsed([lines[n] for n in numbers], self._lines, np.arange(len(numbers)))
        if self._lines.bad.all():
            raise FtrlError(self._lines.fault or f"{self.name} has no rows")
        self._name_keys([record for record in self._head if isinstance(record, dict)])

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        reader = self._reader(wanted, self.columns)
        return self._table(self._head, self._lines.part(slice(None)), wanted, reader)

    def parts(self, width: int) -> Iterator[Part]:
        return read_lines(self.stream, self.batch_rows(max(width, 1)))

    def _reading(self, wanted: Sequence[Wanted], reader: RecordReader) -> Callable[[Part], Table]:
        found = ((key, reader.keys[key]) for key in [*reader.keys, *self.columns])
        fields = {key: field for key, field in found if isinstance(field, int)}
        # If the file has a column's own spelling, a line with another is left to the full parser.
        plain = {
            key: field % LOOSE if field > 0 else field
            for key, field in fields.items()
            if field < LOOSE or wanted[field - LOOSE].name not in self._keys
        }
        known = key_table(plain), doubts_table(fields)
        converter = CellReader(reader.fields, wanted, self.notation)
        return partial(self._scanned, known=known, reader=reader, converter=converter)

    def _scanned(
        self,
        lines: Lines,
        known: tuple[Ints, Flags],
        reader: RecordReader,
        converter: CellReader,
    ) -> Table:
        text, most = lines.text, lines.most
        spans, found = np.zeros((most, len(reader.fields)), np.int64), np.empty((most, 2), np.int64)
        cells, marks = np.empty_like(spans), np.empty(most, bool)
        extras, used = np.empty((lines.size // 8, EXTRA_WIDTH), np.int64), np.zeros(1, np.int64)
        rows = reader.modes, spans, cells, extras, used
        count = scan_lines(
            text, lines.size, (*known, np.empty(DEEPEST, np.int64)), rows, found, marks
        )
        extras = extras[: used[0]]
        origin, size = Origin(self.name, "line", found[:count, 0] + lines.first), lines.size
        if spans.min(initial=0) == ENCODED:
            text = _decoded(text[:size], spans, cells, marks)
            size = len(text)
        if (left := np.flatnonzero(marks[:count])).size:
            records = _parsed(Texts(text, found[left, 1]).strings(), origin, left)
            malformed = np.zeros(count, bool)
            text, spans[left], cells[left], more, malformed[left] = scanned(
                records, reader, text[:size]
            )
            more[:, ROW] = left[more[:, ROW]]
            extras = np.concatenate([extras, more])
            extras = extras[extras[:, ROW].argsort(kind="stable")]
            refuse_malformed(origin, malformed)
        return converter.table(origin, text, spans[:count], cells[:count], extras)
