"""Writing CSV and TSV that are safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.errors import FtrlError
from ftrl.io.cells.numbers import is_digit
from ftrl.io.cells.text import (
    APOSTROPHE,
    DOT,
    LINE_FEED,
    MINUS,
    PLUS,
    QUOTE,
    RETURN,
    Texts,
    ends,
    span,
    trimmed,
)
from ftrl.io.writer import OTHER_COLUMNS, Column, Writer, length_of

_CELLS_AT_ONCE, _LEAST_ROWS = 1 << 17, 256  # so that their text stays in the cache
_HEADER = re.compile(rb'(?:"[^"]*"|[^"\n])*\n')


@inline
def _is_formula(text: Bytes, start: int, end: int) -> bool:
    """Would a spreadsheet compute this? A signed number or a plain id such as -Kx9_a is safe."""
    start, end = trimmed(text, start, end)
    if start == end:
        return False
    if text[start] != PLUS and text[start] != MINUS:
        return bool(text[start] == ord("=") or text[start] == ord("@"))
    for at in range(start + 1, end):
        byte = text[at]
        letter = ord("a") <= byte | 0x20 <= ord("z") or byte == ord("_")
        exponent = byte == PLUS and text[at - 1] | 0x20 == ord("e")
        if not (letter or is_digit(byte) or byte == DOT or byte == MINUS or exponent):  # noqa: SIM109
            return True
    return False


@loop
def _join(text: Bytes, spans: Ints, is_text: Flags, separator: int, out: Bytes) -> int:
    """Write rows of cells as CSV, and return its length."""
    to = 0
    for row in range(spans.shape[1]):
        for column in range(len(spans)):
            start, end = ends(spans[column, row])
            quoted = formula = False
            if is_text[column]:
                formula = _is_formula(text, start, end)
                for at in range(start, end):
                    byte = text[at]
                    quoted |= (
                        (byte == separator)
                        | (byte == QUOTE)
                        | (byte == LINE_FEED)
                        | (byte == RETURN)
                    )
            quoted |= start == end and len(spans) == 1  # or else the row would be a blank line
            out[to] = QUOTE
            to += quoted
            out[to] = APOSTROPHE
            to += formula
            for at in range(start, end if quoted else start):
                out[to] = out[to + 1] = text[at]
                to += 2 if text[at] == QUOTE else 1
            for i in range(0 if quoted else end - start):
                out[u(to) + u(i)] = text[u(start) + u(i)]
            to += 0 if quoted else end - start
            out[to] = QUOTE
            to += quoted
            out[to] = separator if column + 1 < len(spans) else LINE_FEED
            to += 1
    return to


def _number_list(numbers: Any) -> bytes:
    """Return the shortest digits that read back exactly, each followed by a comma."""
    listed = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    listed = listed[1:-1] + b","
    return listed if np.isfinite(numbers).all() else listed.replace(b"null", b"")


def _number_rows(columns: list[Any], separator: bytes) -> Texts:
    """Return each row of some columns of numbers, with its separators, as one piece of text."""
    listed = _number_list(np.stack(columns, axis=1).ravel())
    text = np.frombuffer(listed if separator == b"," else listed.replace(b",", separator), np.uint8)
    stops = np.flatnonzero(text == separator[0])[len(columns) - 1 :: len(columns)]
    return Texts(text, span(np.concatenate([[0], stops[:-1] + 1]), stops))


def _part(column: Column, rows: slice) -> Column:
    return column.part(rows) if isinstance(column, Texts) else column[rows]


def _number_kind(column: Column) -> str:
    return column.dtype.char if isinstance(column, np.ndarray) else ""


def csv_rows(columns: Sequence[Column], separator: bytes = b",") -> Any:
    """Return CSV for columns of numbers (NaN is an empty cell) or of text."""
    first = columns[0]
    if not length_of(first):
        return b""
    if len(columns) == 1 and isinstance(first, np.ndarray) and np.isfinite(first).all():
        return _number_list(first).replace(b",", b"\n")
    texts: list[Texts] = []
    is_text: list[bool] = []
    for kind, neighbours in groupby(columns, _number_kind):
        run: list[Any] = list(neighbours)
        texts += (
            [_number_rows(run, separator)]
            if kind
            else [c if type(c) is Texts else Texts.of(c) for c in run]
        )
        is_text += [not kind] * (len(texts) - len(is_text))
    buffers = {id(text): text for text, _ in texts}
    shifts = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]).tolist(), strict=False))
    spans = np.stack([spans + span(shifts[id(text)], shifts[id(text)]) for text, spans in texts])
    starts, stops = ends(spans)
    out = np.empty(2 * int((stops - starts).sum()) + 4 * spans.size + 2, np.uint8)
    text = np.concatenate(list(buffers.values()))
    return out[: _join(text, spans, np.array(is_text), separator[0], out)].data


class CsvWriter(Writer):
    """Each batch goes out at once, for whoever waits at the end of a pipe."""

    suffix, separator = ".csv", b","
    _header = b""

    def _begin(self, names: list[str]) -> None:
        if all(name.isidentifier() for name in names):  # then no kernel has to be compiled
            self._file.write(self.separator.join(map(str.encode, names)) + b"\n")
        else:
            self._file.write(csv_rows([[name] for name in names], self.separator))

    def _write(self, columns: list[Column]) -> None:
        step = max(_CELLS_AT_ONCE // len(columns), _LEAST_ROWS)
        for start in range(0, length_of(columns[0]), step):
            parts = [_part(column, slice(start, start + step)) for column in columns]
            self._file.write(csv_rows(parts, self.separator))
        self._file.flush()

    def append(self, contents: bytes) -> None:
        header = _HEADER.match(contents)
        assert header is not None
        if self._header not in (b"", header[0]):
            raise FtrlError(OTHER_COLUMNS)
        self._file.write(memoryview(contents)[len(self._header) :])
        self._file.flush()
        self._header = header[0]


class TsvWriter(CsvWriter):
    suffix, separator = ".tsv", b"\t"
