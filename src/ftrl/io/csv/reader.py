"""CSV, TSV and their kin."""

import csv
import io
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl.errors import FtrlError
from ftrl.io.base import Jobs, TableSource, head_rows
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import Wanted
from ftrl.io.cells.reader import CellReader
from ftrl.io.cells.text import ends
from ftrl.io.csv.headers import Header
from ftrl.io.csv.layout import find_layout, split_head
from ftrl.io.csv.splitting import SplitRows, split_rows
from ftrl.io.files.input import InputFile
from ftrl.io.files.shards import TextByPosition
from ftrl.io.files.text_file import TextFile

_EMPTY_ROWS = "Some rows have only empty cells; each is predicted as missing values."


class Delimited(TextFile, TableSource):
    """A file of delimited text."""

    is_delimited = True

    def __init__(self, file: InputFile, prefers_tabs: bool = False) -> None:
        super().__init__(file.text)
        self.layout = find_layout(file, prefers_tabs)
        self.notes, self.notation = self.layout.notes, self.layout.notation
        self.name_columns(self.layout.names)
        self._header = Header(self.layout.header)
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
        return self._table(block.text, split.part(slice(skip, None)), self._reader(wanted))

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        reader, width = self._reader(wanted), len(self.columns)
        most = self.batch_rows(width)
        skip = self.layout.skip
        line = 1
        for block in self.stream.blocks():
            while True:
                start, room = block.consumed, min(skip or most, block.size - block.consumed + 1)
                split, next_line = split_rows(block, self.layout.separator, width, line, room)
                block.require_utf8(start, self.name, line)
                line, count = next_line, len(split.spans)
                if skip:
                    skip -= count
                elif count:
                    yield partial(self._table, block.text, split, reader)
                if count < room:
                    break

    def header_bytes(self) -> bytes:
        layout = self.layout
        block, _ = split_head(self.stream, layout.separator, len(layout.names), layout.skip)
        return self.stream.head[: block.consumed]

    def starts_row(self, text: TextByPosition, at: int) -> bool:
        """A line is outside quotes if the rows from there on are as wide as the table."""
        width = len(self.layout.names)
        ahead = text.read(at, max(1 << 14, 256 * width)).decode("latin-1")
        if '"' not in ahead:
            return True
        lines = io.StringIO(ahead[: ahead.rfind("\n") + 1], newline="")
        reader = csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True)
        try:
            rows = list(islice(filter(None, reader), 2))
        except csv.Error:
            return False
        balanced = ahead.count('"', 0, lines.tell()) % 2 == 0
        return balanced and all(width - 1 <= len(row) <= width + 1 for row in rows)

    def may_turn_to_text(self, name: str) -> bool:
        return self.size is None and not self.stream.ended

    def _reader(self, wanted: Sequence[Wanted]) -> CellReader:
        fields = np.array([self.place(column.name) for column in wanted], np.int64)
        return CellReader(fields, wanted, self.notation)

    def _table(self, text: Bytes, split: SplitRows, reader: CellReader) -> Table:
        again, reordered = self._header.repeats(text, split)
        if reordered:
            raise FtrlError(
                f"{self.name}, line {split.lines[reordered[0]]}: the header comes again, with its "
                "columns in another order. Give the files that were joined here one by one"
            )
        if again:
            split = split.part(np.delete(np.arange(len(split.spans)), again))
        origin, width = Origin(self.name, "line", split.lines), len(self.columns)
        origin.refuse(
            (split.counts < self._least) | (split.counts > width),
            lambda row: (
                f"the row has {split.counts[row]} cells, but the table has {width} columns. "
                f"Give every cell, and put quotes around those that hold {self.layout.separator!r}"
            ),
        )
        starts, stops = ends(split.spans[split.leads < 256])
        if width > 1 and (starts == stops).all(axis=1).any():
            self.notes = tuple(dict.fromkeys([*self.notes, _EMPTY_ROWS]))
        return reader.table(origin, text, split.spans)
