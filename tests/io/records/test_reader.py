"""Rows given as dicts."""

import datetime as dt
import decimal
import sys
import tracemalloc
from collections import OrderedDict
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, clicks, csv_text, same_bits, write

import ftrl

ROWS = clicks(400)
NUMBERS = [0, -3, 2.5, 1e-7, 10**15, -(10**20), np.int8(7), np.float64(0.3), np.float32(0.1)]
ANYTHING = [*NUMBERS, "", "é" * 40, "a\0b", "x" * 3000, float("inf"), 1e40, dt.date(2024, 3, 1)]
DATES = [dt.date(2024, 3, 1), dt.datetime(2023, 1, 2, 3), pd.Timestamp("2020-02-29"), pd.NaT, None]
WORDS = ["Free prize, FREE", "", None, 12.5, "so " * 2000, "Zürich à pied"]
ROLES = {"label": "y", "numeric": "n", "categorical": "c", "date": "d", "text": "t"}


def odd_rows(seed):
    rng, choices = (
        np.random.default_rng(seed),
        {"n": NUMBERS, "c": ANYTHING, "d": DATES, "t": WORDS},
    )
    return [
        {"y": i % 2, **{key: pool[rng.integers(len(pool))] for key, pool in choices.items()}}
        for i in range(300)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_dicts_of_odd_values_give_what_their_csv_gives(tmp_path, seed):
    rows = odd_rows(seed)
    written = [{k: None if v is pd.NaT else v for k, v in row.items()} for row in rows]
    expected = ftrl.train(write(tmp_path / "t.csv", csv_text(written)), **ROLES, **PLAIN)
    assert same_bits(ftrl.train(rows, **ROLES, **PLAIN), expected)
    one_by_one = ftrl.Model(**ROLES, **PLAIN)
    for row in rows:
        one_by_one.learn_one(row)
    assert same_bits(one_by_one, expected)
    assert list(map(expected.predict_one, rows)) == expected.predict(tmp_path / "t.csv").tolist()


@pytest.mark.parametrize("seed", range(3))
def test_other_keys_are_learned_alike_one_by_one(seed):
    rng = np.random.default_rng(seed)
    values = [1, -0.5, 0, np.float32(2), "a", "a long category", True, None, float("nan"), "NA"]
    rows = [
        {"site": "a", "y": i % 2}
        | {
            f"k{k}": values[rng.integers(len(values))]
            for k in rng.choice(900, rng.choice([3, 600]))
        }
        for i in range(40)
    ]
    batch, single = (ftrl.train([{"site": "b", "y": 1}], label="y", **PLAIN) for _ in range(2))
    batch.learn(rows)
    for row in rows:
        single.learn_one(row)
    assert same_bits(single, batch)
    present = {k for row in rows for k, v in row.items() if k[0] == "k" and v is values[1]}
    assert present <= {*batch.weights(), *batch.core.schema.late}


@pytest.mark.parametrize(
    "dress",
    [
        OrderedDict,
        MappingProxyType,
        lambda row: {f" {key.upper()}": value for key, value in row.items()},
        lambda row: dict(reversed(row.items())),
    ],
)
def test_the_kind_of_mapping_and_the_spelling_of_keys_change_nothing(dress):
    model = ftrl.train(ROWS, label="y")
    expected, dressed = model.predict(ROWS).tolist(), list(map(dress, ROWS))
    assert model.predict(dressed).tolist() == list(map(model.predict_one, dressed)) == expected


def test_a_key_may_be_nested_in_some_rows_and_none_in_others():
    rows = [{"user": None, "y": 0}, {"user": OrderedDict(city="Oslo"), "y": 1}] * 5
    assert ftrl.train(rows, label="y", **PLAIN).weights()["user.city=Oslo"] > 0


def test_a_generator_may_fill_one_dict_again_and_again():
    def refilled():
        row = {}
        for values in ROWS:
            row.update(values)
            yield row

    assert same_bits(ftrl.train(refilled(), label="y"), ftrl.train(ROWS, label="y"))


def test_half_a_surrogate_is_replaced():
    model = ftrl.train([{"a": "x\ud800", "y": 1}], label="y", **PLAIN)
    assert "a=x?" in model.weights()
    assert model.predict_one({"a": "x\udc00"}) == model.predict_one({"a": "x?"})


def test_an_error_in_a_value_comes_through_and_harms_nothing():
    class Unprintable:
        def __str__(self):
            raise ZeroDivisionError

    model = ftrl.train(ROWS, label="y")
    before = model.predict_one(ROWS[0])
    for call in model.predict_one, model.learn_one, lambda row: model.learn([row]):
        with pytest.raises(ZeroDivisionError):
            call({**ROWS[0], "city": Unprintable()})
    assert (model.predict_one(ROWS[0]), model.rows) == (before, len(ROWS))


def test_reading_dicts_leaks_no_memory_and_no_references():
    model, value = ftrl.train(ROWS, label="y"), decimal.Decimal("1.5")
    row = {"city": value, "price": value, 7: np.float32(2), "in": {"side": value}}
    model.predict_one(row)
    references = sys.getrefcount(value), sys.getrefcount(row)
    tracemalloc.start()
    for _ in range(5000):
        model.predict_one(row)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 20_000
    assert (sys.getrefcount(value), sys.getrefcount(row)) == references


@pytest.mark.parametrize("label", [[], {}, [0, 1], [[0], 1]])
def test_a_label_that_is_a_container_is_refused(label):
    with pytest.raises(ftrl.FtrlError, match="label"):
        ftrl.train(ROWS, label="y").learn_one(ROWS[0], label)


def test_a_series_gets_advice_that_works():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"site": ["a", "b"] * 9, "y": [0, 1] * 9})
    model = ftrl.train(table, label="y")
    with pytest.raises(ftrl.FtrlError, match="to_dict"):
        model.predict(table.iloc[0])
    assert model.predict(table.iloc[0].to_dict()) == model.predict(table[:1])
