"""Dates and times: from text to seconds since 1970, and on to calendar parts."""

import math
import re

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import load_word
from ftrl.io.cells.numbers import NOT_A_NUMBER, PLAIN, is_digit, parse_number
from ftrl.io.cells.text import COLON, DOT, MINUS, PLUS, ZERO
from ftrl.io.cells.tokens import short_token

# How to read 01/02/2024.
UNKNOWN_ORDER, DAY_FIRST, MONTH_FIRST = range(3)
YEAR, MONTH, DAY, WEEKDAY, HOUR, DATE = range(6)

# Seconds since 1970 on the clock that it is written in, and how far that clock is ahead of UTC.
# Each is NaN if it is not known.
Moment = tuple[float, float]
_UNREADABLE = math.nan, math.nan

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH_WORDS = np.array([short_token(month) for month in _MONTHS.split()])
_WEEKDAYS = "mon tue wed thu fri sat sun"
_WEEKDAY_WORDS = np.array([short_token(day) for day in _WEEKDAYS.split()])
_NAME = f"(?:{_MONTHS.replace(' ', '|')})[a-z]*"
_CLOCK = r"(?:[T ,:]+| at )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:{_CLOCK} ?(?:Z|UTC|[a-z]{{2,3}}T|[+-]\d\d(?::?\d\d)?)?)?"
LOOKS_LIKE_A_DATE = re.compile(
    rf"(?:(?:{_WEEKDAYS.replace(' ', '|')})[a-z]*,? )?"
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d\.\d\d\.\d\d(?= \d)|\d\d?[-/ ]{_NAME}[-/ ]\d\d(?:\d\d)?|{_NAME} \d\d?,? \d{{4}})"
    + _TIME
    + r"|[12]\d{7}T\d{4}(?:\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?:\d\d)?)?",
    re.IGNORECASE,
)
_UTC, _GMT = short_token("utc"), short_token("gmt")
_T = ord("T")
_SLASHED = re.compile(r"(\d\d?)[-/](\d\d?)[-/]\d\d")


def order_shown_by(dates: list[str]) -> int:
    """Return the order of day and month, if some date settles it."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_SLASHED.match, dates) if found]
    if any(first > 12 for first, _ in pairs):
        return DAY_FIRST
    return MONTH_FIRST if any(second > 12 for _, second in pairs) else UNKNOWN_ORDER


@inline
def _days(year: int, month: int, day: int) -> int:
    """Return the days since 1970, counting years from March so that leap days come last."""
    year -= month <= 2
    leaps = year // 4 - year // 100 + year // 400
    return 365 * year + leaps + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469


@inline
def calendar_part(seconds: float, part: int) -> int:
    """Return one part of a moment. Monday is weekday 0; `DATE` counts days since 1970."""
    days = math.floor(seconds / 86400)
    if part == HOUR:
        return math.floor(seconds / 3600) - 24 * days
    if part == WEEKDAY:
        return (days + 3) % 7
    if part == DATE:
        return days
    year = 1969 + math.floor(days / 365.2425)
    while _days(year + 1, 1, 1) <= days:
        year += 1
    month = 1 + (days - _days(year, 1, 1)) // 31
    if month < 12 and _days(year, month + 1, 1) <= days:
        month += 1
    return year if part == YEAR else month if part == MONTH else days - _days(year, month, 0)


@loop
def _parse_date(text: Bytes, at: int, end: int, order: int, fields: Ints) -> Moment:
    """``fields`` is room for the numbers in the text."""
    for i in range(6):
        fields[i] = 0
    count = month = offset = sign = half_day = letter = 0
    year_first = dotted = in_utc = False
    while at < end:
        start, value = at, 0
        while at < end and is_digit(text[at]) and at - start < 10:
            value, at = 10 * value + text[at] - ZERO, at + 1
        if at > start:
            if sign != 0:  # the zone: hours and minutes, together or apart
                if text[start - 1] == COLON:
                    offset += sign * value
                else:
                    offset = sign * (value // 100 * 60 + value % 100 if value > 99 else 60 * value)
                    offset = sign * value if at - start == 4 and value < 100 else offset
            elif count == 0 and at - start == 8 and text[at] == _T:  # as in 20240131T235900
                fields[0], fields[1], fields[2] = value // 10_000, value // 100 % 100, value % 100
                count, year_first = 3, True
            elif count == 3 and at - start in (4, 6) and text[start - 1] == _T:
                value *= 100 if at - start == 4 else 1
                fields[3], fields[4], fields[5] = value // 10_000, value // 100 % 100, value % 100
                count = 6
            elif count == 2 and at - start <= 2 and not year_first and text[at] == COLON:
                return _UNREADABLE  # the hour stands where the year should
            elif count < 6:
                year_first = year_first or (count == 0 and at - start == 4)
                fields[count], count = value, count + 1
            continue
        while at < end and ord("a") <= text[at] | 0x20 <= ord("z"):
            at += 1
        word = load_word(text, start) & 0xFFFFFF | 0x202020
        in_utc |= (at - start == 3) & ((word == _UTC) | (word == _GMT))
        in_utc |= (at - start == 1) & (word & 0xFF == ord("z"))
        is_weekday = False
        for i in range(7 if count == 0 and at - start >= 3 else 0):
            is_weekday |= word == _WEEKDAY_WORDS[i]
        if at - start >= 3 and count < 2 and not is_weekday:
            for i in range(12):
                month = i + 1 if word == _MONTH_WORDS[i] else month
            if month == 0:
                return _UNREADABLE
            fields[count], count = month, count + 1
            order = MONTH_FIRST if count == 1 else DAY_FIRST
        elif at - start == 2 and word >> 8 & 0xFF == ord("m"):
            half_day = 1 if word & 0xFF == ord("a") else 2
        elif at == start:
            dotted = dotted or (count == 1 and text[at] == DOT)
            if count >= 5 and (text[at] == PLUS or text[at] == MINUS):
                sign = 1 if text[at] == PLUS else -1
            at += 1
        else:
            letter = word & 0xFF if at - start == 1 else -1
    if count == 2:  # a month or a quarter stands for its first day
        if year_first and (letter == 0 or letter == ord("m") or letter == ord("q")):
            fields[1] = 3 * fields[1] - 2 if letter == ord("q") else fields[1]
            fields[2], count = 1, 3
        elif month and order == MONTH_FIRST and fields[1] >= 1000:
            fields[1], fields[2], count = 1, fields[1], 3
    day, month, year = fields[0], fields[1], fields[2]
    if year_first:
        year, day = day, year
    elif order == UNKNOWN_ORDER and not dotted and day != month and max(day, month) <= 12:
        return _UNREADABLE
    elif order == MONTH_FIRST or (order == UNKNOWN_ORDER and month > 12 and not dotted):
        day, month = month, day
    year += 0 if year >= 100 else 2000 if year < 69 else 1900
    hour = fields[3] % 12 + 12 * (half_day - 1) if half_day else fields[3]
    valid = count >= 3 and year <= 9999 and 1 <= month <= 12 and day >= 1
    if not valid or _days(year, month, day) >= _days(year + month // 12, month % 12 + 1, 1):
        return _UNREADABLE
    if hour > 24 or fields[4] > 59 or fields[5] > 60:
        return _UNREADABLE
    seconds = float(((_days(year, month, day) * 24 + hour) * 60 + fields[4]) * 60 + fields[5])
    return seconds, 60.0 * offset if sign or in_utc else math.nan


@inline
def _moment_of(number: float) -> Moment:
    """Read 20240131, 202401312359 or 20240131235959; or else a count since 1970.

    Its unit is the one that puts it between 1973 and 2286.
    """
    for scale in 1, 10_000, 1_000_000:
        if 1e7 * scale <= number < 1e8 * scale and number == int(number):
            date, clock = int(number) // scale, int(number) % scale * (1_000_000 // scale)
            year, month, day = date // 10_000, date // 100 % 100, date % 100
            hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
            seconds = 86400.0 * _days(year, month, day)
            is_day = 1700 < year < 2300 and 1 <= month <= 12 and calendar_part(seconds, DAY) == day
            if is_day and hour < 24 and minute < 60 and second <= 60:
                return seconds + 3600 * hour + 60 * minute + second, math.nan
    for ticks in 1.0, 1e3, 1e6, 1e9:
        if 1e8 * ticks <= abs(number) < 1e10 * ticks:
            return float(math.floor(number / ticks)), 0.0
    return _UNREADABLE


@inline
def read_date(text: Bytes, start: int, end: int, order: int, fields: Ints) -> Moment:
    """Read a trimmed cell. ``fields`` is room for six numbers."""
    if start < end and text[start + 4] != MINUS:
        kind, number = parse_number(text, start, end, PLAIN)
        if kind != NOT_A_NUMBER:
            return _moment_of(number)
    return _parse_date(text, start, end, order, fields)


@inline
def begins_with_a_day(text: Bytes, start: int, end: int) -> bool:
    """Whether a cell begins as 1/2/2024 does, so that it is a date in some order."""
    mark = start + 1 + is_digit(text[start + 1])
    is_marked = (text[mark] == MINUS) | (text[mark] == DOT) | (text[mark] == ord("/"))
    return bool((end - start >= 6) & is_digit(text[start]) & is_marked & is_digit(text[mark + 1]))
