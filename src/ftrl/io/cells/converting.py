"""Cells of text to tokens, numbers or dates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop, row_loop
from ftrl._native.intrinsics import float_to_bits, lowest_bit, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.words import WIDTH, Words, lanes_of, load, spread, store, where
from ftrl.io.cells import dates
from ftrl.io.cells.durations import parse_duration
from ftrl.io.cells.lanes import (
    eight_cells,
    eight_number_tokens,
    eight_numbers,
    past_a_space,
    word_tokens,
)
from ftrl.io.cells.numbers import (
    GROUPED,
    NOT_A_NUMBER,
    PLAIN,
    is_digit,
    parse_amount,
    parse_number,
)
from ftrl.io.cells.text import (
    COLON,
    COMMA,
    CONVERTED,
    DOT,
    MINUS,
    PADDING,
    SPACE,
    ZERO,
    Texts,
    ends,
    trimmed,
)
from ftrl.io.cells.tokens import (
    LONGEST_WHOLE,
    MISSING,
    cell_token,
    is_number,
    number_token,
    short_token,
    token_number,
    whole_token,
    word_token,
)
from ftrl.io.cells.zones import AS_WRITTEN, local_seconds, offset_at
from ftrl.io.limits import LARGEST_NUMBER

# How a column is read. MIXED is a category whose numbers are also used as numbers.
AS_CATEGORY, AS_NUMBER, AS_MIXED, AS_DATE, AS_TEXT = range(5)

STRAY = 0x7FF8000000000001  # the bits of a NaN that stands for a word among numbers or dates
LONG, EXACT_IN_A_FLOAT = 10.0**LONGEST_WHOLE, 2.0**53
# More ways to say "missing", which among categories may well be values.
NO_NUMBER_WORDS = "", "-", "--", ".", "None", "none", "na"
_NO_NUMBER = np.array(list(map(short_token, NO_NUMBER_WORDS)))
TRUE, FALSE = short_token("true"), short_token("false")
_FIRST_REAL = whole_token(-1) + 1  # the tokens of other numbers follow those of short whole ones
STRAYS, INSTANTS = range(2)  # the entries of a conversion's ``met``
_INSTANT = 0.5  # added to the whole seconds of a time that has yet to be put on the local clock


class Wanted(NamedTuple):
    """A column to read, and how."""

    name: str
    mode: int
    lenient: bool = False  # whether a word among its numbers or dates is a value, and no error
    zone: str = "UTC"  # to which times that have a zone are converted, or `AS_WRITTEN`
    ids: bool = False  # whether every digit of its numbers matters
    # Whether a value is the same in every type that can hold it: 1234567890123456.0 is that id,
    # and among numbers true is 1 and a duration is its seconds.
    canonical: bool = False


class Notation(NamedTuple):
    """How a source writes its numbers and dates, and how its durations are read."""

    numbers: int = PLAIN
    dates: int = dates.UNKNOWN_ORDER
    in_seconds: bool = True  # or else in each column's own unit, as some saved models expect

    def of_values(self) -> "Notation":
        """Return how to read any source but delimited text, which alone has decimal commas."""
        is_grouped = self.numbers == GROUPED and self.in_seconds
        return self._replace(numbers=GROUPED if is_grouped else PLAIN)


class Conversion(NamedTuple):
    """What the kernels need to convert some columns. The first four have an entry for each."""

    fields: Ints  # where its cells are among the spans
    modes: Ints
    lenient: Flags
    canonical: Flags
    dated: Ints  # the columns of dates
    zones: Ints  # for each of them: 0 as written, 1 in UTC, 2 in another zone
    style: int  # of numbers
    order: int  # of day and month
    digits: Bytes  # room to work in, like the next
    date_parts: Ints
    met: Ints  # how many `STRAYS` and `INSTANTS` were left in the cells

    def with_own_room(self) -> "Conversion":
        return Conversion._make(self[:-3] + _room())


def _room() -> tuple[Bytes, Ints, Ints]:
    """Return the last three parts of a `Conversion`, which threads cannot share."""
    return np.empty(PADDING, np.uint8), np.empty(6, np.int64), np.zeros(2, np.int64)


def conversion_of(wanted: Sequence[Wanted], fields: Ints, notation: Notation) -> Conversion:
    _, modes, lenient, zones, _, canonical = zip(*wanted, strict=True) if wanted else [()] * 6
    dated = [i for i, mode in enumerate(modes) if mode == AS_DATE] if AS_DATE in modes else []
    return Conversion(
        fields,
        np.array(modes, np.int64),
        np.array(lenient, bool),
        np.array(canonical, bool),
        np.array(dated, np.int64),
        np.array([{AS_WRITTEN: 0, "UTC": 1}.get(zones[i], 2) for i in dated], np.int64),
        notation.numbers,
        notation.dates,
        *_room(),
    )


@inline
def _is_misread_number(text: Bytes, start: int, end: int) -> bool:
    """Whether a cell is a number with marks that the source's notation lacks, such as 1,5."""
    marked = False
    for at in range(start, end):
        if COLON <= text[at] < 0x80:
            return False
        is_mark = (text[at] == COMMA) | (text[at] == DOT)
        marked |= (
            is_mark and start < at < end - 1 and is_digit(text[at - 1]) & is_digit(text[at + 1])
        )
    return marked


@loop
def _other_number(text: Bytes, start: int, end: int, token: int, style: int) -> float:
    """Return the number for a truth value, an amount such as $5 or a duration, or else NaN."""
    if token in (TRUE, FALSE):
        return 1.0 if token == TRUE else 0.0
    value = parse_amount(text, start, end, style)
    return parse_duration(text, start, end) if math.isnan(value) else value


@loop
def _word_as_number(text: Bytes, start: int, end: int, style: int) -> tuple[int, bool]:
    """Read a cell that is no plain number. Return its bits, and whether it is a fault anywhere."""
    token = cell_token(text, start, end, style)
    value = _other_number(text, start, end, token, style)
    for missing in _NO_NUMBER:
        if token == missing:
            return float_to_bits(math.nan), False
    if math.isnan(value):
        return STRAY, _is_misread_number(text, start, end)
    too_large = abs(value) > LARGEST_NUMBER
    return float_to_bits(math.nan if too_large else value), too_large


@loop
def _long_token(text: Bytes, start: int, end: int, style: int, digits: Bytes) -> int:
    """Return the token that a long whole number has when it is written as digits alone."""
    value = parse_number(text, start, end, style)[1]
    if not (LONG <= abs(value) <= EXACT_IN_A_FLOAT and value == int(value)):
        return number_token(value)
    rest, length, digits[0] = int(abs(value)), LONGEST_WHOLE + 1 + (value < 0), MINUS
    for i in range(LONGEST_WHOLE + 1):
        digits[length - 1 - i], rest = ZERO + rest % 10, rest // 10
    return word_token(digits, 0, length)


@inline
def _any_number(text: Bytes, packed: int, how: Conversion, column: int) -> tuple[int, bool]:
    """Return the bits of a cell's number, and whether it is a fault."""
    start, end = trimmed(text, *ends(packed))
    if start == end:
        return float_to_bits(math.nan), False
    kind, value = parse_number(text, start, end, how.style)
    if kind != NOT_A_NUMBER and abs(value) <= LARGEST_NUMBER:
        return float_to_bits(value), False
    cell, bad = _word_as_number(text, start, end, how.style)
    if bad or (cell == STRAY and not how.lenient[column]):
        return float_to_bits(math.nan), True
    how.met[STRAYS] += cell == STRAY
    return cell, False


@inline
def _any_token(text: Bytes, packed: int, how: Conversion, column: int) -> tuple[int, bool]:
    """Return the token of a cell, and whether it is a fault."""
    start, end = trimmed(text, *ends(packed))
    token, mixed = cell_token(text, start, end, how.style), how.modes[column] == AS_MIXED
    if _FIRST_REAL <= token < 0:
        size = abs(token_number(token))
        if size >= LONG and how.canonical[column]:
            token = _long_token(text, start, end, how.style, how.digits)
        return token, mixed and size > LARGEST_NUMBER
    if mixed and how.canonical[column] and not is_number(token):
        value = _other_number(text, start, end, token, how.style)
        if abs(value) < LONG and parse_number(text, start, end, how.style)[0] == NOT_A_NUMBER:
            token = number_token(value)  # but a code such as 007 stays a word
    return token, False


@inline
def _any_cell(text: Bytes, packed: int, how: Conversion, column: int) -> tuple[int, bool]:
    if how.modes[column] == AS_NUMBER:
        return _any_number(text, packed, how, column)
    return _any_token(text, packed, how, column)


@row_loop
def convert_cells(text: Bytes, spans: Ints, how: Conversion, cells: Ints, faults: Ints) -> None:
    """Fill ``cells``, but for dates. A row's entry in ``faults`` becomes a bad column, or -1."""
    for row in range(len(spans)):
        faults[row] = -1
        for column in range(len(how.fields)):
            packed = spans[row, u(how.fields[column])]
            if packed != CONVERTED and how.modes[column] <= AS_MIXED:
                cells[row, column], bad = _any_cell(text, packed, how, column)
                if bad and faults[row] < 0:
                    faults[row] = column


@inline
def _eight(text: Bytes, spans: Words, mode: int, style: int) -> tuple[Words, Words]:
    """Convert eight cells of a column. Also return a mask of those that are left."""
    cells, left = spans, spread(-1)
    if mode != AS_NUMBER:
        cells, left = eight_cells(text, spans, style)
    if lanes_of(left):
        numbers, unusual = eight_numbers(text, spans, style)
        if mode == AS_NUMBER:
            return numbers, unusual
        tokens, codes = eight_number_tokens(text, spans, numbers)
        cells, left = where(left, tokens, cells), left & (unusual | codes)
    if mode == AS_MIXED:
        left |= ~is_number(cells) & (cells != MISSING)
    return cells, left


@loop
def convert_batch(text: Bytes, spans: Ints, how: Conversion, cells: Ints, faults: Ints) -> None:
    """Like `convert_cells`, for many rows.

    It takes eight cells of a column at once. Those are alike, so its branches are foreseen.
    """
    (rows, fields), width, ahead = spans.shape, len(how.fields), 0
    for i in range(rows):
        faults[i] = -1
    for top in range(0, rows, WIDTH):
        top = max(min(top, rows - WIDTH), 0)  # the last eight may overlap those before
        behind, ahead = ahead, spans[min(top + WIDTH, rows - 1), 0] >> 32 if fields else 0
        step = (ahead - behind) // max(width, 1)
        for column in range(width):
            mode, field = how.modes[column], how.fields[column]
            left = (1 << min(rows, WIDTH)) - 1 if mode <= AS_MIXED else 0
            # The next rows are asked for in order, as these are visited in none.
            prefetch(spans, (top + WIDTH) * fields + WIDTH * column)
            prefetch(cells, (top + WIDTH) * width + WIDTH * column)
            for line in range(0, 192, 64):
                prefetch(text, ahead + step * column + line)
            if left == (1 << WIDTH) - 1:
                packed, at = load(spans, top * fields + field, fields), top * width + column
                done = packed < 0
                if lanes_of(done) == left:
                    continue
                packed &= ~done
                if text[u(max(spans[u(top), u(field)], 0) >> 32)] == SPACE:
                    packed = past_a_space(text, packed)
                found, unusual = _eight(text, packed, mode, how.style)
                if lanes_of(done):
                    found = where(done, load(cells, at, width), found)
                store(cells, at, width, found)
                left = lanes_of(unusual)
            while left:
                row, left = u(top + lowest_bit(left)), left & left - 1
                if spans[row, field] != CONVERTED:
                    cells[row, column], bad = _any_cell(text, spans[row, field], how, column)
                    if bad and faults[row] < 0:
                        faults[row] = column


@row_loop
def convert_dates(text: Bytes, spans: Ints, how: Conversion, cells: Ints, faults: Ints) -> None:
    """Go on to the columns of dates. `finish_instants` must follow if any instants are met."""
    for i in range(len(how.dated)):
        column, zone = how.dated[i], how.zones[i]
        for row in range(len(spans)):
            packed = spans[row, how.fields[column]]
            if packed == CONVERTED:
                continue
            start, end = trimmed(text, *ends(packed))
            seconds, ahead = dates.read_date(text, start, end, how.order, how.date_parts)
            if zone and not math.isnan(ahead):
                seconds += _INSTANT * (zone > 1) - ahead
                how.met[INSTANTS] += zone > 1
            cells[row, column] = float_to_bits(seconds)
            if math.isnan(seconds) and cell_token(text, start, end, PLAIN) != MISSING:
                if how.lenient[column] and not dates.begins_with_a_day(text, start, end):
                    cells[row, column], how.met[STRAYS] = STRAY, how.met[STRAYS] + 1
                elif faults[row] < 0:
                    faults[row] = column


def finish_instants(cells: Ints, wanted: Sequence[Wanted], how: Conversion) -> None:
    """Put the times that have a zone on their columns' clocks."""
    for column in how.dated[how.zones > 1].tolist():
        seconds = cells.view(np.float64)[:, column]
        rows = np.flatnonzero(seconds - np.floor(seconds) == _INSTANT)
        seconds[rows] = local_seconds(np.floor(seconds[rows]), wanted[column].zone)


def finish_instant(seconds: float, zone: str) -> float:
    """Do the same for one cell of a column of dates."""
    if seconds % 1 != _INSTANT:
        return seconds
    return seconds - _INSTANT + offset_at(seconds - _INSTANT, zone)


def name_tokens(names: list[str]) -> tuple[Ints, Texts]:
    """Return the tokens of names, which are taken letter for letter, and their spellings."""
    spellings, tokens = Texts.of(names), np.empty(len(names), np.int64)
    word_tokens(*spellings, tokens)
    return tokens, spellings
