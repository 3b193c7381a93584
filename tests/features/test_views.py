"""The features of views, against their definitions."""

import math
import struct

import numpy as np
import pytest

from ftrl.features import views
from ftrl.io.cells.tokens import MISSING, whole_token

NAMES = "", "value", "amount", "missing", "exact0", "exact12", "bin1", "bin12"
NUMBERS = [0.0, -0.0, math.nan, 1.0, -7.0, 2.5, -1e-9, 1e15 - 1, 1 - 1e15, 1e15, 2.0**60, 1e100]


def defined(name, number):
    (kind, detail), (bits,) = views.VIEWS[name], struct.unpack("q", struct.pack("d", number))
    if name == "":
        return bits, 1.0
    if name == "missing":
        return 0, float(math.isnan(number))
    if kind == views.VALUE:
        present = views.ALMOST_ZERO if name == "amount" and number == 0 else number
        return detail, 0.0 if math.isnan(number) else present
    if math.isnan(number):
        return MISSING, 1.0
    if number == 0 or (kind == views.EXACT and number.is_integer()):
        return whole_token(int(number)) if abs(number) < 1e15 else bits >> 2 | -(1 << 62), 1.0
    return (bits % 2**64) >> 52 - detail | 1 << 62 | 0x80 << 40, 1.0


@pytest.mark.parametrize("rows", [1, 7, 500])
def test_each_view_gives_what_it_is_defined_to_however_many_rows_a_plan_takes(rows):
    random = np.random.default_rng(rows)
    numbers = random.choice(np.r_[NUMBERS, random.normal(size=9)], (100, 3))
    seen = [(source, name) for source in (2, 0) for name in NAMES]
    steps = np.array([(source, *views.VIEWS[name], 0) for source, name in seen])
    plan, cells = views.plan_of(steps, rows, 3, np.arange(3), 3), numbers.view(np.int64)
    (tokens, spans), values = np.zeros((2, 100 * len(seen)), np.int64), np.zeros(100 * len(seen))
    views.apply_views(cells, cells, plan, tokens, values, spans)
    expected = [defined(name, row[source]) for row in numbers.tolist() for source, name in seen]
    assert list(zip(tokens.tolist(), values.tolist(), strict=True)) == expected
