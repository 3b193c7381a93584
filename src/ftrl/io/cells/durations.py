"""Durations and times of day, from text to seconds."""

import math
import re

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import load_word
from ftrl.io.cells.numbers import is_digit
from ftrl.io.cells.text import COLON, COMMA, DOT, MINUS, PLUS, SPACE, ZERO
from ftrl.io.cells.tokens import short_token

_CLOCK = r"\d{1,9}:\d\d(?::\d\d(?:\.\d{1,9})?)?"
LOOKS_LIKE_A_DURATION = re.compile(rf"-?(?:\d{{1,9}} days?(?:,? \+?{_CLOCK})?|{_CLOCK})")
_DAY = short_token(" day")


@inline
def _digits(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the value of up to nine digits, and where they stop."""
    value, last = 0, min(end, at + 9)
    while at < last and is_digit(text[at]):
        value, at = 10 * value + text[at] - ZERO, at + 1
    return value, at


@inline
def _clock(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """Read ``H:MM[:SS.fff]`` as ticks, and the ticks in a second (0 if it is not that)."""
    ticks, at = _digits(text, start, end)
    readable, rate = at > start, 1
    for is_seconds in False, True:
        if is_seconds and at == end:
            return 60 * ticks, 1 if readable else 0
        part, stop = _digits(text, at + 1, end)
        readable &= (text[at] == COLON) & (stop == at + 3)
        ticks, at = 60 * ticks + part, stop
    if at < end and text[at] == DOT and ticks < 10**9:
        part, stop = _digits(text, at + 1, end)
        rate = 10 ** (stop - at - 1)
        ticks, at = ticks * rate + part, stop
    return ticks, rate if readable and at == end else 0


@loop
def parse_duration(text: Bytes, start: int, end: int) -> float:
    """Return the seconds in ``2:30:00``, ``3 days`` or ``-1 day, 23:00:00.5``, or else NaN."""
    sign = -1.0 if text[start] == MINUS else 1.0
    first = start + (sign < 0)
    days, at = _digits(text, first, end)
    if at == first or at + 4 > end or load_word(text, at) & 0xFFFFFFFF != _DAY:
        ticks, rate = _clock(text, first, end)
        return sign * ticks / rate if rate else math.nan
    at += 4
    for optional in ord("s"), COMMA, SPACE, PLUS:
        at += (at < end) & (text[at] == optional)
    ticks, rate = _clock(text, at, end) if at < end else (0, 1)
    return (sign * days * 86_400 * rate + ticks) / rate if rate else math.nan
