"""Cells of text to tokens, numbers or dates."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import row_loop
from ftrl._native.intrinsics import float_to_bits, unsigned
from ftrl.io.batches import Origin, Table
from ftrl.io.cells import dates
from ftrl.io.cells.numbers import NOT_A_NUMBER, PLAIN, parse_amount, parse_number, plain_number
from ftrl.io.cells.text import CONVERTED, Texts, decode, ends, trimmed
from ftrl.io.cells.tokens import (
    MISSING,
    cell_token,
    is_number,
    plain_token,
    short_token,
    token_number,
    word_tokens,
)
from ftrl.io.limits import LARGEST_NUMBER

# How a column is read. MIXED is a category whose numbers are also used as numbers.
AS_CATEGORY, AS_NUMBER, AS_MIXED, AS_DATE, AS_TEXT = range(5)

THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# More ways to say "missing", which among categories may well be values.
_NO_NUMBER = np.array([short_token(word) for word in ["", "-", "--", ".", "None", "none", "na"]])
_TRUE, _FALSE = short_token("true"), short_token("false")


class Wanted(NamedTuple):
    """A column to read, and how."""

    name: str
    mode: int


class Notation(NamedTuple):
    """How a source writes its numbers and dates, and how its durations are read."""

    numbers: int = PLAIN
    dates: int = dates.UNKNOWN_ORDER
    in_seconds: bool = True  # or else in each column's own unit, as some saved models expect


@row_loop
def convert_cells(
    text: Bytes, spans: Ints, fields: Ints, modes: Ints, style: int, cells: Ints, faults: Ints
) -> None:
    """Fill ``cells``. A row's entry in ``faults`` becomes a column with a bad number, or -1."""
    for row in range(len(spans)):
        faults[row] = -1
        for column in range(len(fields)):
            mode = modes[column]
            packed = spans[row, unsigned(fields[column])]
            if mode > AS_MIXED or packed == CONVERTED:
                continue
            start, end = ends(packed)
            if mode == AS_NUMBER:
                value = plain_number(text, start, end, style)
                cells[row, column] = float_to_bits(value)
                if start == end or not math.isnan(value):
                    continue
            else:
                token = cells[row, column] = plain_token(text, start, end)
                if token >= 0:
                    continue
            start, end = trimmed(text, start, end)
            if mode == AS_NUMBER:
                kind, value = parse_number(text, start, end, style)
                cells[row, column] = float_to_bits(value)
                if kind != NOT_A_NUMBER and abs(value) <= LARGEST_NUMBER:
                    continue
            token = cell_token(text, start, end, style)
            if mode == AS_NUMBER:
                value = parse_amount(text, start, end, style)
                value = 1.0 if token == _TRUE else 0.0 if token == _FALSE else value
                bad = not abs(value) <= LARGEST_NUMBER
                for missing in _NO_NUMBER:
                    bad &= token != missing
                cells[row, column] = float_to_bits(math.nan if bad else value)
            else:
                cells[row, column] = token
                bad = mode == AS_MIXED and is_number(token)
                bad = bad and abs(token_number(token)) > LARGEST_NUMBER
            if bad and token != MISSING and faults[row] < 0:
                faults[row] = column


def name_tokens(names: list[str]) -> tuple[Ints, Texts]:
    """Return the tokens of names, which are taken letter for letter, and their spellings."""
    spellings, tokens = Texts.of(names), np.empty(len(names), np.int64)
    word_tokens(*spellings, tokens)
    return tokens, spellings


def unclear_mark(cell: str) -> str:
    return (
        f"the mark in {cell!r} may be for decimals or thousands. "
        "Give the decimal mark: --decimal , or --decimal ."
    )


def number_fault(written: object) -> str:
    """Say why a value is no usable number."""
    shown = repr(str(written).strip()[:60])
    if THOUSANDS_OR_DECIMALS.fullmatch(str(written).strip()):
        return unclear_mark(str(written).strip())
    try:
        float(str(written).encode(errors="replace"))
    except ValueError:
        remedy = "give the decimal mark (--decimal)" if "," in shown else "leave it empty"
        return f"{shown} is not a number. Correct it or {remedy} (for a feature, see --categorical)"
    return f"{shown} is not a finite number of size {LARGEST_NUMBER:g} or less. Correct or scale it"


def read_cells(
    origin: Origin,
    text: Bytes,
    spans: Ints,
    fields: Ints,
    wanted: Sequence[Wanted],
    notation: Notation,
    *,
    cells: Ints | None = None,
) -> Table:
    """Convert the ``fields`` of some rows of text, marking the rows with unreadable cells."""
    modes = np.array([column.mode for column in wanted], np.int64)
    cells = np.empty((len(spans), len(wanted)), np.int64) if cells is None else cells
    faults = np.empty(len(spans), np.int64)
    convert_cells(text, spans, fields, modes, notation.numbers, cells, faults)
    bad = faults >= 0
    if bad.any():
        column = faults[bad.argmax()]
        fault = number_fault(decode(text, spans[bad.argmax(), fields[column]]))
        origin.refuse(bad, lambda _: fault, wanted[column].name)
    table = Table(origin, cells, text, spans, fields)
    for column in np.flatnonzero(modes == AS_DATE).tolist():
        _read_dates(table, column, wanted[column].name, notation.dates)
    return table


def _read_dates(table: Table, column: int, name: str, order: int) -> None:
    text, spans = table.texts(column)
    seconds, bad = table.cells[:, column].copy(), np.empty(len(spans), bool)
    dates.read_dates(text, spans, order, np.empty(6, np.int64), seconds, bad)
    table.cells[:, column] = seconds

    def reason(row: int) -> str:
        written = decode(text, spans[row]).strip()[:60]
        if dates.LOOKS_LIKE_A_DATE.fullmatch(written) and not written[:4].isdigit():
            return f"cannot tell day from month in {written!r}. Give --date-order dmy or mdy"
        return f"{written!r} is not a date. Correct it, or make the column --categorical"

    table.origin.refuse(bad, reason, name)
