"""The ways to turn a cell into a feature.

A view gives one feature for each row. Its name is saved in models, so its meaning never changes.
"""

import math

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import bits_to_float, float_to_bits
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.batches import tile_rows
from ftrl.io.cells import dates
from ftrl.io.cells.tokens import (
    MISSING,
    is_hashed,
    number_token,
    token_number,
    whole_token,
)

CATEGORY, EXACT, BIN, VALUE, ABSENT, CALENDAR = range(6)
SOURCE, FIELD, KIND, DETAIL, HOLDS_TOKEN = range(5)  # the columns of a plan

AMOUNT_TOKEN, ALMOST_ZERO = 0x81, 1e-300  # no text yields this token
_PARTS = ["year", "month", "day", "weekday", "hour", "date"]
BIN_COUNTS = {"fine": 64, "coarse": 8}  # the most bins that a learner may make; 8, 16, 32 and so on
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


@inline
def _bin(number: float, bits: int) -> int:
    if number == 0:
        return whole_token(0)
    token: int = (float_to_bits(number) >> 52 - bits) & (1 << 12 + bits) - 1 | _BIN_TAG
    return token


@inline
def _seen(kind: int, detail: int, mixed: int, cell: int) -> int:
    """Return the token that a view gives a number or a date."""
    number = token_number(cell) if mixed else bits_to_float(cell)
    if math.isnan(number):
        return cell if mixed and kind == EXACT else MISSING
    if kind == CALENDAR:
        return whole_token(dates.calendar_part(number, detail))
    if kind == EXACT and number == np.floor(number):
        return number_token(number)
    return _bin(number, detail)


@row_loop
def apply_views(
    cells: Ints, cell_spans: Ints, plan: Ints, tokens: Ints, values: Array, spans: Ints
) -> None:
    """Fill in each row's features, one for each row of the plan. ``values`` starts as ones."""
    width, step = len(plan), tile_rows(len(plan))
    for top in range(0, len(cells), step):
        rows, hashed = range(u(top), u(min(top + step, len(cells)))), False
        for row in rows:
            for view in range(width):
                token = tokens[row * u(width) + u(view)] = cells[row, u(plan[view, SOURCE])]
                hashed |= is_hashed(token)
        for view in range(width):
            source, field, kind = u(plan[view, SOURCE]), u(plan[view, FIELD]), plan[view, KIND]
            detail, mixed, at = plan[view, DETAIL], plan[view, HOLDS_TOKEN], top * width + view
            if kind == CATEGORY:
                if hashed:
                    for row in rows:
                        spans[u(at)], at = cell_spans[row, field], at + width
            elif kind == VALUE or kind == ABSENT:  # noqa: SIM109
                for row in rows:
                    cell = cells[row, source]
                    number = token_number(cell) if mixed else bits_to_float(cell)
                    if kind == ABSENT:
                        number = 1.0 if math.isnan(number) else 0.0
                    elif number == 0 and detail == AMOUNT_TOKEN:
                        number = ALMOST_ZERO
                    tokens[u(at)], values[u(at)] = detail, 0.0 if math.isnan(number) else number
                    at += width
            else:
                for row in rows:
                    tokens[u(at)] = token = _seen(kind, detail, mixed, cells[row, source])
                    if is_hashed(token):
                        spans[u(at)] = cell_spans[row, field]
                    at += width
