"""CSV, TSV and their kin."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl.io.base import Jobs, Reading, TableSource, head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import Notation, Wanted, read_cells
from ftrl.io.cells.text import ends
from ftrl.io.csv.layout import find_layout, split_head
from ftrl.io.csv.splitting import Split, split_rows
from ftrl.io.files.streams import TextStream
from ftrl.io.files.text_file import TextFile

_EMPTY_ROWS = "Some rows have only empty cells; each is predicted as missing values."


class Delimited(TextFile, TableSource):
    """A file of delimited text. ``known`` are columns that it should have."""

    is_delimited = True

    def __init__(
        self, stream: TextStream, reading: Reading, known: Collection[str], usual: Notation
    ) -> None:
        super().__init__(stream)
        self.layout = find_layout(stream, reading, known, usual)
        self.notes, self.notation = self.layout.notes, self.layout.notation
        self.name_columns(self.layout.names)
        # A separator at the end of a line may come and go.
        self._least = max((i + 1 for i, name in enumerate(self.columns) if name), default=1)

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        skip, width = self.layout.skip, len(self.columns)
        while True:
            block, split = split_head(
                self.stream, self.layout.separator, width, skip + head_rows(width)
            )
            if len(split.spans) > skip or not self.stream.wait_for_more():
                break
        spans, counts, lines = (part[skip:] for part in split[:3])
        data = Split(spans, counts, lines, 0)
        return self._table(block.text, data, self._fields(wanted), wanted)

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        fields, width = self._fields(wanted), len(self.columns)
        most = self.batch_rows(width)
        skip, line = self.layout.skip, 1
        for block in self.stream.blocks():
            while True:
                start, room = block.consumed, min(skip or most, block.size - block.consumed + 1)
                split = split_rows(block, self.layout.separator, width, line, room)
                block.require_utf8(start, self.name, line)
                line, count = split.next_line, len(split.spans)
                if skip:
                    skip -= count
                elif count:
                    yield partial(self._table, block.text, split, fields, wanted)
                if count < room:
                    break

    def may_turn_to_text(self, name: str) -> bool:
        return self.size is None and not self.stream.ended

    def _fields(self, wanted: Sequence[Wanted]) -> Ints:
        return np.array([self.place(column.name) for column in wanted], np.int64)

    def _headers_again(self, text: Bytes, spans: Ints) -> Ints:
        """Return the rows that repeat the header."""
        rows = np.arange(len(spans) if len(self.layout.header) > 1 else 0)
        for field, name in enumerate(self.layout.header[: spans.shape[1]]):
            starts, stops = ends(spans[rows, field])
            fitting = stops - starts == len(name)
            rows, starts = rows[fitting], starts[fitting]
            rows = rows[(text[starts[:, None] + np.arange(len(name))] == list(name)).all(axis=1)]
            if not len(rows):
                break
        return rows

    def _table(self, text: Bytes, split: Split, fields: Ints, wanted: Sequence[Wanted]) -> Table:
        if (again := self._headers_again(text, split.spans)).size:  # files that were joined
            spans, counts, lines = (np.delete(part, again, axis=0) for part in split[:3])
            split = Split(spans, counts, lines, 0)
        origin, width = Origin(self.name, "line", split.lines), len(self.columns)
        origin.refuse(
            (split.counts < self._least) | (split.counts > width),
            lambda row: (
                f"the row has {split.counts[row]} cells, but the table has {width} columns. "
                f"Give every cell, and put quotes around those that hold {self.layout.separator!r}"
            ),
        )
        starts, stops = ends(split.spans[:, 0])
        starts, stops = ends(split.spans[starts == stops])
        if width > 1 and (starts == stops).all(axis=1).any():
            self.notes = tuple(dict.fromkeys([*self.notes, _EMPTY_ROWS]))
        return read_cells(origin, text, split.spans, fields, wanted, self.notation)
