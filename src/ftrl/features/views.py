"""The ways to turn a cell into a feature.

A view gives one feature for each row. Its name is saved in models, so its meaning never changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import bits_to_float, flat, float_to_bits, prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.dates import calendar_part
from ftrl.io.cells.tokens import (
    MISSING,
    is_hashed,
    number_token,
    token_number,
    whole_token,
)

CATEGORY, EXACT, BIN, VALUE, ABSENT, CALENDAR = range(6)
SOURCE, KIND, DETAIL, HOLDS_TOKEN = range(4)  # the columns of a table of steps, one for each view

AMOUNT_TOKEN, ALMOST_ZERO = 0x81, 1e-300  # no text yields this token
_PARTS = ["year", "month", "day", "weekday", "hour", "date"]
BIN_COUNTS = {"fine": 64, "coarse": 8}  # the most bins that a learner may make: 8 or 64
VIEWS = {
    "": (CATEGORY, 0),
    "value": (VALUE, MISSING),  # the number itself; 0 if it is missing
    "amount": (VALUE, AMOUNT_TOKEN),  # the same, but only a missing number is 0
    # The same again, for a learner that will put it in one of so many bins of its own choice.
    **dict.fromkeys(BIN_COUNTS, (VALUE, AMOUNT_TOKEN)),
    "missing": (ABSENT, 0),  # 1 if the number is missing, or else 0
    # A whole number's own value; for other numbers, a bin.
    **{f"exact{bits}": (EXACT, bits) for bits in range(13)},
    # The number's sign, its exponent and so many bits of its mantissa.
    **{f"bin{bits}": (BIN, bits) for bits in range(13)},
    **{name: (CALENDAR, part) for part, name in enumerate(_PARTS)},
}
_BIN_TAG = 1 << 62 | 0x80 << 40


def bin_tokens(view: str) -> Ints:
    """Return the tokens that a view of learned bins needs: for a missing value, then each bin."""
    return np.arange(BIN_COUNTS[view] + 1) << 8 | AMOUNT_TOKEN


def is_bin(token: int) -> bool:
    return token >> 40 == _BIN_TAG >> 40


def are_fixed(steps: Ints) -> Flags:
    """Flag the steps that give every row the same token, which is their detail."""
    return np.isin(steps[:, KIND], [VALUE, ABSENT])


class Plan(NamedTuple):
    """The steps for a few rows, laid end to end so that one loop takes them all, in vectors."""

    rows: int
    sources: Ints  # each feature's place among those rows' cells
    kinds: Ints  # of each feature's step, like the next two
    details: Ints
    holds_token: Ints
    texts: Ints  # for each feature that may need a spelling: its place, and its cell's among spans
    singly: Ints  # the features of dates and of mixed columns, which take branches
    reads_numbers: bool  # False if every view is a category, whose token is just its cell


def plan_of(steps: Ints, rows: int, columns: int, fields: Ints, spans: int) -> Plan:
    """Lay out steps for rows of so many cells and spans. ``fields`` has each cell's span."""
    row = np.arange(rows).repeat(len(steps))
    sources, kinds, details, mixed = np.tile(steps.T, rows).copy()
    texts = np.flatnonzero((kinds == CATEGORY) | (kinds == EXACT) & (mixed > 0))
    singly = np.flatnonzero((kinds == CALENDAR) | (mixed > 0))
    places = np.stack([texts, row[texts] * spans + fields[sources[texts]]], axis=1)
    sources = (row * columns + sources).astype(np.uint32)
    return Plan(rows, sources, kinds, details, mixed, places, singly, bool(kinds.any()))


@inline
def _token(kind: int, detail: int, number: float) -> int:
    """Return the token that a view gives a number."""
    bits = detail & 15
    binned = (float_to_bits(number) >> 52 - bits) & (1 << 12 + bits) - 1 | _BIN_TAG
    is_exact = (number == 0) | math.isnan(number) | (kind == EXACT) & (number == np.floor(number))
    token = number_token(number) if is_exact else binned
    return detail if kind >= VALUE else token


@inline
def _value(kind: int, detail: int, number: float) -> float:
    """Return the value that a view gives a number."""
    value = ALMOST_ZERO if (number == 0) & (detail == AMOUNT_TOKEN) else number
    value = 0.0 if math.isnan(number) else value
    flag = 1.0 if (kind != ABSENT) | math.isnan(number) else 0.0
    return value if kind == VALUE else flag


@inline
def _apply_singly(cells: Ints, plan: Plan, tokens: Ints, values: Array) -> None:
    for at in plan.singly:
        if at >= max(len(tokens), len(values)):
            break
        cell, kind, detail = cells[plan.sources[at]], plan.kinds[at], plan.details[at]
        number = token_number(cell) if plan.holds_token[at] else bits_to_float(cell)
        if len(values):
            values[at] = _value(kind, detail, number)
        if not len(tokens):
            continue
        if kind == CALENDAR:
            is_missing = math.isnan(number)
            tokens[at] = MISSING if is_missing else whole_token(calendar_part(number, detail))
        elif kind == CATEGORY or (kind == EXACT and math.isnan(number)):
            tokens[at] = cell
        else:
            tokens[at] = _token(kind, detail, number)


@inline
def _apply(cells: Ints, cell_spans: Ints, plan: Plan, out: tuple[Ints, Array, Ints]) -> None:
    (tokens, values, spans), kinds, details, hashed = out, plan.kinds, plan.details, False
    for i in range(len(tokens)):
        tokens[i] = cells[plan.sources[i]]
    for i in range(len(values)):
        values[i] = bits_to_float(cells[plan.sources[i]])
    for i in range(len(values)):
        values[i] = _value(kinds[i], details[i], values[i])
    for i in range(len(tokens) * plan.reads_numbers):
        token = _token(kinds[i], details[i], bits_to_float(tokens[i]))
        tokens[i] = tokens[i] if kinds[i] == CATEGORY else token
    _apply_singly(cells, plan, tokens, values)
    for i in range(len(tokens) if len(plan.texts) else 0):
        hashed |= is_hashed(tokens[i])
    if hashed:
        _ask_for_next(spans), _ask_for_next(cell_spans)
    for i in range(len(plan.texts) * hashed):
        if plan.texts[i, 0] < len(tokens):
            spans[u(plan.texts[i, 0])] = cell_spans[u(plan.texts[i, 1])]


@inline
def _ask_for_next(part: Any) -> None:
    """Start loading as much again, from just after this part of an array."""
    for i in range(part.size, 2 * part.size, 8):
        prefetch(part, i)


@row_loop
def apply_views(
    cells: Ints, cell_spans: Ints, plan: Plan, tokens: Ints, values: Array, spans: Ints
) -> None:
    """Fill in each row's features. Any of ``tokens`` and ``values`` that is empty is left out."""
    width = len(plan.sources) // plan.rows
    for top in range(0, len(cells), plan.rows):
        own = slice(u(top * width), u(min(top + plan.rows, len(cells)) * width))
        out = tokens[own], values[own], spans[own]
        if top + plan.rows < len(cells):  # or else each store would wait for its place in turn
            _ask_for_next(out[0]), _ask_for_next(out[1])
            _ask_for_next(cells[top : top + plan.rows])
        _apply(flat(cells[top:]), flat(cell_spans[top : top + plan.rows]), plan, out)
