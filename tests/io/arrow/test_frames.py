"""Tables in memory, and Arrow's types."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import PLAIN, clicks, csv_text, same_bits, write

import ftrl
from ftrl.io.arrow import columns
from ftrl.io.batches import Origin
from ftrl.io.cells.converting import AS_CATEGORY, AS_MIXED, AS_NUMBER, Notation, Wanted
from ftrl.io.cells.tokens import is_hashed

ROWS = clicks(400)


def extremes(kind):
    limits = np.iinfo(kind)
    return pa.array([limits.min, limits.max, None, 7, 0], pa.from_numpy_dtype(kind))


TEXTS = ["short", None, "twelve bytes", "more than twelve bytes", "7.0", "", " NA "]
COLUMNS = [
    *map(extremes, [f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)]),
    pa.array([0.1, None, -3.0, float("nan"), 1e20]),
    pa.array([0.5, None, -3.0], pa.float32()),
    pa.array([True, None, False]),
    pa.array([decimal.Decimal("1.50"), None]),
    pa.nulls(3),
    *(pa.array(TEXTS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
]


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("values", COLUMNS, ids=lambda values: str(values.type))
def test_each_arrow_type_gives_what_its_text_gives(tmp_path, values, coded):
    picks = np.random.default_rng(0).integers(len(values), size=203)
    column = (
        pa.DictionaryArray.from_arrays(pa.array(picks, pa.int32()), values)
        if coded
        else pa.array([values[i].as_py() for i in picks], values.type)
    )[3:]  # so that it starts inside a byte of its validity bits
    table = pa.table({"x": column, "y": np.arange(200) % 2})
    path = write(tmp_path / "t.csv", csv_text(table.to_pylist()))
    for role in ["categorical", "numeric"][: 1 if "string" in str(values.type) else 2]:
        options = {"label": "y", role: "x", **PLAIN}
        model = ftrl.train(table, **options)
        assert same_bits(model, ftrl.train(path, **options))
    if pa.types.is_integer(values.type) or "string" in str(values.type):
        model.write_predictions(table, tmp_path / "ours.csv", id="x")
        model.write_predictions(path, tmp_path / "expected.csv", id="x")
        assert (tmp_path / "ours.csv").read_text() == (tmp_path / "expected.csv").read_text()


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns")])
def test_arrow_dates_are_those_of_the_calendar(kind):
    days = pa.array([dt.date(1969, 12, 31), None, dt.date(2024, 2, 29)]).cast(kind)
    names = ftrl.train(pa.table({"d": days}), [1, 0, 1], **PLAIN).weights()
    assert {"d.date=1969-12-31", "d.weekday=Wed", "d.date=2024-02-29", "d.month=(missing)"} <= set(
        names
    )


def test_columns_may_run_backwards_through_memory():
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 2
    strided = {"a": X[::-1, 0], "b": X[:, 1]}
    copies = {name: column.tolist() for name, column in strided.items()}
    assert same_bits(ftrl.train(strided, y), ftrl.train(copies, y))


def reader(rows, size=7):
    table = pa.Table.from_pylist(rows)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(size))


@pytest.mark.parametrize("source", [reader, pl.LazyFrame])
def test_readers_and_queries_give_the_model_of_the_table(source):
    rows = clicks(2500)
    old, model = ftrl.train(rows[:99], label="y"), ftrl.train(source(rows), label="y")
    assert same_bits(model, ftrl.train(rows, label="y"))
    assert ftrl.diff(old, model, source(rows)).new.tolist() == model.predict(rows).tolist()


def test_a_reader_is_not_read_whole_before_learning_starts():
    batch, made, leads = pa.RecordBatch.from_pylist(ROWS), [], []
    batches = (made.append(1) or batch for _ in range(100))
    ftrl.train(
        pa.RecordBatchReader.from_batches(batch.schema, batches),
        label="y",
        progress=lambda _, rows, __: leads.append(len(made) - rows // len(ROWS)),
    )
    assert len(made) == 100
    assert max(leads) < 50


def test_predict_warns_when_a_column_is_mostly_new(recwarn):
    model = ftrl.train(ROWS, label="y")
    model.predict(ROWS)
    assert not recwarn.list
    with pytest.warns(ftrl.FtrlWarning, match="most values of city were never seen") as caught:
        model.predict([{**row, "city": f"{row['city']}!"} for row in ROWS])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_is_its_seconds_in_any_unit(tmp_path, unit):
    seconds = pd.DataFrame({"wait": [90.0, None, 7200, 3] * 20, "y": [0, 1, 1, 0] * 20})
    waits = seconds.assign(wait=pd.to_timedelta(seconds["wait"], "s").astype(f"m8[{unit}]"))
    waits.to_parquet(tmp_path / "t.parquet")
    expected = ftrl.train(seconds, label="y", output=tmp_path / "m.ftrl")
    for data in waits, pl.from_pandas(waits), tmp_path / "t.parquet":
        assert same_bits(ftrl.train(data, label="y"), expected)
        assert np.array_equal(
            ftrl.load(tmp_path / "m.ftrl").predict(data), expected.predict(seconds)
        )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_labels_that_are_a_column_of_the_table_are_no_feature(frame):
    table = frame(ROWS)
    expected = ftrl.train(table, label="y")
    assert same_bits(ftrl.train(table, table["y"]), expected)
    assert same_bits(ftrl.train(table, table["y"], ignore="Y"), expected)
    assert "y=1" in ftrl.train(table, 1 - table["y"], learner="proximal").weights()


@pytest.mark.parametrize("mode", [AS_CATEGORY, AS_MIXED, AS_NUMBER])
def test_codes_and_nulls_give_the_cells_of_their_text(monkeypatch, mode):
    monkeypatch.setattr(columns, "_VALUES_AT_ONCE", 700)
    rng, count = np.random.default_rng(0), 6000
    values = [
        pa.array([f"{i:x}" * (i % 23) for i in range(3000)]),
        pa.array(["a", "NA", "7.0", "é", None]),
        pa.array([-128, 0, 5], pa.int8()),
        pa.array([-1, 7, 10**15, 2**62]),
        pa.array([0.1, -2.0, np.nan, 1e20]),
    ]
    coded = [
        pa.DictionaryArray.from_arrays(
            pa.array(rng.integers(len(own), size=count), kind, mask=rng.random(count) < nulls), own
        )[3:]
        for own in values
        for kind, nulls in [(pa.int32(), 0), (pa.int16(), 0.2)]
    ]
    wanted = [Wanted(str(i), mode, lenient=True) for i in range(len(coded))]

    def read(arrays):
        origin = Origin("t", "row", np.arange(count - 3))
        table = columns.Columns(arrays, wanted, Notation(), origin).table(5, count - 3)
        places = () if mode == AS_NUMBER else np.argwhere(is_hashed(table.cells))
        return table.cells.tolist(), [table.spelling(*place) for place in places]

    plain = [array.dictionary_decode() for array in coded]
    assert read(coded) == read(plain) == read([array.cast(pa.string()) for array in plain])
