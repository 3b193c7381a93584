"""Cells to numbers, dates and tokens, against Python's own parsers."""

import calendar
import datetime as dt
import random
import string
from itertools import chain

import numpy as np
import pytest

from ftrl.io.batches import Origin
from ftrl.io.cells import dates, numbers, tokens
from ftrl.io.cells.converting import (
    AS_CATEGORY,
    AS_DATE,
    AS_MIXED,
    AS_NUMBER,
    Notation,
    Wanted,
    conversion_of,
    convert_batch,
    convert_cells,
    name_tokens,
)
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import CONVERTED, Texts


def read(cells, mode, **notation):
    text, spans = Texts.of(cells)
    origin, fields = Origin("f", "line", np.arange(len(cells))), np.zeros(1, np.int64)
    return read_cells(
        origin, text, spans[:, None], fields, [Wanted("c", mode)], Notation(**notation)
    )


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.17g}", "{:.3f}", "{:+.9E}", "{:.30f}"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-8 if "f" in form else -200, 28, 20_000)
    cells = [form.format(value) for value in values.tolist()]
    assert read(cells, AS_NUMBER).numbers(0).tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    ("cell", "style", "value"),
    [
        ("9007199254740993", numbers.PLAIN, 9007199254740992.0),
        (" .5 ", numbers.PLAIN, 0.5),
        ("1e5", numbers.PLAIN, 1e5),
        ("1,234,567.5", numbers.GROUPED, 1234567.5),
        ("1.234,5", numbers.DECIMAL_COMMA, 1234.5),
        ("-1\u202f234,5", numbers.DECIMAL_COMMA, -1234.5),
        ("1'234.5", numbers.PLAIN, 1234.5),
    ],
)
def test_ways_to_write_a_number(cell, style, value):
    assert read([cell], AS_NUMBER, numbers=style).numbers(0)[0] == value


@pytest.mark.parametrize(
    "cell", ["1x", "1,5", "0,123", "1.2.3", "1e", "1e+", "inf", "1e200", "1 2"]
)
def test_what_is_no_usable_number_is_refused(cell):
    assert repr(cell) in read(["1", cell], AS_NUMBER, numbers=numbers.GROUPED).origin.fault


def test_one_value_has_one_token_and_other_values_have_others():
    kinds = [
        ["7", "7.0", " 7 ", "+7", "0.7e1", "7.000000000000"],
        ["007"],
        ["7e0"],  # could be hexadecimal
        ["-7", "-7.0"],
        ["0", "0.0", "-0"],
        ["1.5", "1.50", "15e-1"],
        ["123456789012", "123456789012.0", "1.23456789012e+11"],
        ["12345678901234567890"],
        ["12345678901234567891"],
        ["true", "True", "TRUE"],
        ["false", "False", "FALSE"],
        ["", " ", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "?", "\\N"],
        ["None"],
        ["a"],
        ["A"],
    ]
    found = [set(read(cells, AS_CATEGORY).cells[:, 0].tolist()) for cells in kinds]
    assert all(len(kind) == 1 for kind in found)
    assert len(set.union(*found)) == len(kinds)


def odd_cells(seed):
    """Return short and long words, numbers in many spellings, and near misses of both."""
    rng = random.Random(seed)

    def some(letters, *limits):
        return "".join(rng.choices(letters, k=rng.randrange(rng.choice(limits))))

    def number():
        sign, mark = rng.choice(["", "", "-", "+", "0"]), rng.choice(["", ".", ","])
        power = rng.choice(["e-", "E+", "e", "e+0"]) + some(string.digits, 4)
        digits = some(string.digits, 3, 9, 22) + mark + some(string.digits, 1, 4, 20)
        return " " * (rng.random() < 0.1) + sign + digits + power * (rng.random() < 0.3)

    known = [*chain(*tokens.SYNONYMS.values()), "true", "1:30", "$5", "-", "-.", "-0.0", "1e5"]
    kinds = [
        number,
        lambda: rng.choice(known),
        lambda: some("abcxyz019_", 9, 45),
        lambda: some("0123456789.,-/e", 7, 15),
        lambda: some("0001239naNAe?\\:. -é\0\t,+€", 4, 10, 27),
    ]
    return [rng.choice(kinds)() for _ in range(20_003)]


@pytest.mark.parametrize("style", range(4))
@pytest.mark.parametrize("mode", [AS_CATEGORY, AS_MIXED, AS_NUMBER])
def test_eight_cells_at_once_give_what_each_gives_alone(mode, style):
    text, spans = Texts.of(odd_cells(style))
    spans[::11] = spans[800:900] = CONVERTED
    column = Wanted("a", mode, lenient=style % 2 == 0, canonical=style < 2)
    how = conversion_of([column], np.zeros(1, np.int64), Notation(style))
    alone, together = np.full((2, 2, len(spans)), 77)  # the cells, and the faults
    for convert, (cells, faults) in (convert_cells, alone), (convert_batch, together):
        convert(text, spans[:, None], how, cells[:, None], faults)
    assert np.array_equal(alone, together)


def test_eight_words_at_once_give_what_each_gives_alone():
    names = odd_cells(0)[:3001]
    assert name_tokens(names)[0].tolist() == [name_tokens([name])[0][0] for name in names]


def test_tokens_spell_their_values():
    cells = ["a", "abcdefgh", "a long value", "é", "0", "-12", "99999999", "100000000", "-2.5e-09"]
    table = read(cells, AS_CATEGORY)
    assert [table.spelling(row, 0) for row in range(len(cells))] == cells


def test_similar_long_values_do_not_collide():
    cells = [f"{a}user-{i:07d}-x{b}" for i in range(30_000) for a in "ab" for b in "yz"]
    found = read(cells, AS_CATEGORY).cells[:, 0]
    assert tokens.is_hashed(found).all()
    assert len(np.unique(found)) == len(cells)


@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%Y-%m-%d %H:%M:%S", dates.UNKNOWN_ORDER),
        ("%Y-%m-%dT%H:%M:%S.250Z", dates.UNKNOWN_ORDER),
        ("%d.%m.%Y %H:%M:%S", dates.UNKNOWN_ORDER),
        ("%d/%m/%Y %H:%M:%S", dates.DAY_FIRST),
        ("%m/%d/%Y %I:%M:%S %p", dates.MONTH_FIRST),
        ("%d-%b-%Y %H:%M:%S", dates.UNKNOWN_ORDER),
        ("%B %d, %Y %H:%M:%S", dates.UNKNOWN_ORDER),
    ],
)
def test_dates_agree_with_the_standard_library(form, order):
    seconds = np.random.default_rng(1).integers(-(10**9), 5 * 10**9, 2000).tolist()
    moments = [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=s) for s in seconds]
    cells = [moment.strftime(form) for moment in moments]
    assert all(map(dates.LOOKS_LIKE_A_DATE.fullmatch, cells))
    assert read(cells, AS_DATE, dates=order).numbers(0).tolist() == seconds
    for second, moment in zip(seconds[:300], moments, strict=False):
        parts = [dates.calendar_part(second, part) for part in range(5)]
        assert parts == [moment.year, moment.month, moment.day, moment.weekday(), moment.hour]


@pytest.mark.parametrize("zone", ["+05:30", "-0800", "+0030", "+01"])
def test_a_zone_is_honoured(zone):
    cell = f"2024-03-01T00:10:00{zone}"
    expected = calendar.timegm(dt.datetime.fromisoformat(cell).utctimetuple())
    assert read([cell], AS_DATE).numbers(0)[0] == expected


def test_an_unclear_or_impossible_date_is_refused():
    assert "--date-order" in read(["01/02/2024"], AS_DATE).origin.fault
    assert "not a date" in read(["2023-02-29"], AS_DATE).origin.fault
    assert read(["", "NA"], AS_DATE).origin.fault is None
