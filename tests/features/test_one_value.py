"""A value is the same in every container, in training and in use."""

import datetime as dt
import decimal
import json
import uuid
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ftrl

ROWS, PARIS = 240, ZoneInfo("Europe/Paris")
START = dt.datetime(2023, 3, 20)


def hours(rng):
    return dt.timedelta(hours=int(rng.integers(0, 400)))


def sentence(rng):
    return " ".join(rng.choice(["the", "box", "came", "très", "late", "“well”", "again"], 8))


# For each type: how to draw a value, its role, and the other Python values that are the same one.
TYPES = {
    "flag": (lambda r: bool(r.integers(2)), "numeric", [int, float, np.bool_]),
    "count": (lambda r: int(r.integers(-3, 90)), "numeric", [float, np.int16, np.longdouble]),
    "amount": (lambda r: r.integers(9999) / 8, "numeric", [np.float32, decimal.Decimal]),
    "word": (lambda r: str(r.choice(["a", "Zürich", "a long one"])), "categorical", [str.encode]),
    "long id": (lambda r: int(r.integers(2 * 10**15, 9 * 10**15)), "categorical", [float, str]),
    "huge id": (lambda r: 10**20 + int(r.integers(99)), "categorical", [str, decimal.Decimal]),
    "uuid": (lambda r: uuid.UUID(bytes=r.bytes(16)), "categorical", [str]),
    "bytes": (lambda r: b"\xff" + r.bytes(3) + b"\x80", "categorical", [bytearray]),
    "duration": (lambda r: hours(r) - hours(r), "numeric", [pd.Timedelta, np.timedelta64]),
    "time of day": (lambda r: (START + hours(r)).time(), "numeric", [str]),
    "date": (lambda r: (START + hours(r)).date(), "date", [np.datetime64, pd.Timestamp]),
    "naive time": (lambda r: START + hours(r), "date", [np.datetime64, dt.datetime.isoformat]),
    "zoned time": (
        lambda r: (START + hours(r)).replace(tzinfo=dt.UTC).astimezone(PARIS),
        "date",
        [pd.Timestamp],
    ),
    "month": (lambda r: pd.Period("2020-01", "M") + int(r.integers(30)), "categorical", [str]),
    "sentence": (sentence, "text", []),
    "tags": (
        lambda r: r.choice(["a b", 'say "x"', "it's", "é", "7"], r.integers(4)).tolist(),
        "list",
        [tuple, np.array],
    ),
    "items": (lambda r: r.integers(0, 9, r.integers(1, 4)).tolist(), "list", [np.array]),
}


def containers(values, y, folder):
    """Yield a name and a source, for each that can hold the values."""
    rows = [{"x": value, "y": label} for value, label in zip(values, y, strict=True)]
    yield "dicts", rows
    frame = pd.DataFrame({"x": pd.Series(values, dtype=object), "y": y})
    yield "objects", frame
    example = next(value for value in values if value is not None)
    if isinstance(example, np.longdouble):
        yield "numpy", {"x": np.array(values, np.longdouble), "y": y}
        return
    yield "pandas", (frame := frame.infer_objects())
    if not isinstance(example, bytes | bytearray | tuple):
        frame.to_csv(folder / "t.csv", index=False)
        yield "csv", folder / "t.csv"
    if isinstance(example, np.generic | np.ndarray | bytearray):
        return
    if not isinstance(example, bytes):
        lines = (json.dumps(row, default=str) + "\n" for row in rows)
        (folder / "t.jsonl").write_text("".join(lines))
        yield "jsonl", folder / "t.jsonl"
    if isinstance(example, int) and example > 2**63:
        yield "polars", pl.DataFrame({"x": pl.Series(values, dtype=pl.Int128), "y": y})
        return
    table = pa.table(frame) if isinstance(example, pd.Period) else pa.table({"x": values, "y": y})
    yield "arrow", pa.concat_tables([table[:100], table[100:]])
    pq.write_table(table, folder / "t.parquet")
    yield "parquet", folder / "t.parquet"
    if not isinstance(example, uuid.UUID | pd.Period):
        yield "polars", pl.from_arrow(table)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", TYPES)
def test_every_type_through_every_source_gives_the_same_predictions(kind, seed, tmp_path):
    (draw, role, twins), rng = TYPES[kind], np.random.default_rng(seed)
    levels = [None, *(draw(rng) for _ in range(120 if role == "text" else 12))]
    which = rng.integers(0, len(levels), ROWS)
    values, y = [levels[k] for k in which], (which % 2).tolist()
    first = ftrl.train([{"x": value} for value in values], y, alpha=0.5)
    expected = first.predict([{"x": value} for value in values])
    assert first.core.schema.roles["x"] == role
    assert len(np.unique(expected)) > 2
    for twin in [lambda value: value, *twins]:
        same = [None if value is None else twin(value) for value in values]
        assert [first.predict_one({"x": value}) for value in same] == expected.tolist(), twin
        for name, source in containers(same, y, tmp_path):
            assert first.predict(source).tolist() == expected.tolist(), (twin, name)
            model = ftrl.train(source, label="y", alpha=0.5)
            assert model.predict(source).tolist() == expected.tolist(), (twin, name, "trained")


def test_dictionaries_may_differ_from_chunk_to_chunk():
    parts = [pd.Categorical([f"{j}{i % 100}" for i in range(300)]) for j in "ab"]
    table = pa.concat_tables(pa.table(pd.DataFrame({"x": x, "y": [0, 1] * 150})) for x in parts)
    assert ftrl.train(table, label="y", alpha=0.5).feature_count == 201


def test_a_long_integer_keeps_its_digits_in_a_line_for_the_full_parser(tmp_path):
    rows = [{"sim": 89014103211118510720 + i % 2, "y": i % 2, "more": {}} for i in range(40)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = ftrl.train(tmp_path / "t.jsonl", label="y", alpha=0.5)
    assert {f"sim={row['sim']}" for row in rows} < set(model.weights())


@pytest.mark.parametrize("options", [{}, {"categorical": "id"}])
@pytest.mark.parametrize("first, kind", [(10**8, np.float32), (10**17, np.float64)])
def test_ids_that_a_float_has_rounded_get_a_warning(first, kind, options):
    ids = first + np.random.default_rng(0).integers(0, first, 20).repeat(10)
    table = pd.DataFrame({"id": ids, "y": ids % 2})
    model = ftrl.train(table, label="y", alpha=0.5, shuffle=False, **options)
    with pytest.warns(ftrl.FtrlWarning, match="'id' holds ids as floats"):
        model.predict(table.astype(kind)[:3])
    with pytest.warns(ftrl.FtrlWarning, match="'id' holds ids as floats"):
        model.predict_one({"id": kind(ids[0])})
    with pytest.warns(ftrl.FtrlWarning, match="'id' holds ids as floats"):
        model.learn(table.astype(kind))


def test_a_string_among_columns_is_refused():
    with pytest.raises(ftrl.FtrlError, match="'z' is one value"):
        ftrl.train({"x": ["a", "b"], "z": "pq", "y": [0, 1]}, label="y")


@pytest.mark.parametrize("written", ["1e-291", "2.5e-300", "4.9e-324", "0.1e-400"])
def test_the_smallest_numbers_are_read(written):
    rows = [{"x": written, "y": 1}]
    from_text, from_float = (
        ftrl.train(data, label="y", numeric="x", alpha=0.5).weights()
        for data in (rows, [{"x": float(written), "y": 1}])
    )
    assert from_text == from_float


AMOUNTS = np.random.default_rng(0).integers(0, 300_000, 300) / 100


@pytest.mark.parametrize("written", ["{:,.2f}", "${:,.2f}"])
def test_commas_between_thousands_are_read_in_a_table_as_in_its_file(written, tmp_path):
    table = pd.DataFrame({"x": list(map(written.format, AMOUNTS)), "y": AMOUNTS > 1500})
    table.to_csv(tmp_path / "t.csv", index=False)
    plain = table.assign(x=AMOUNTS)
    expected = ftrl.train(plain, label="y", alpha=0.5).predict(plain).tolist()
    for source in table, tmp_path / "t.csv":
        model = ftrl.train(source, label="y", alpha=0.5)
        assert model.predict(table).tolist() == expected
        assert [model.predict_one({"x": cell}) for cell in table.x] == expected


def test_amounts_with_decimal_commas_are_no_categories():
    table = {"x": [f"{x:.2f}".replace(".", ",") for x in AMOUNTS], "y": AMOUNTS > 1500}
    with pytest.raises(ftrl.FtrlError, match="If those are amounts, convert them"):
        ftrl.train(table, label="y", alpha=0.5)
    assert ftrl.train(table, label="y", alpha=0.5, categorical="x").roles["x"] == "categorical"


def test_a_time_of_day_needs_no_seconds():
    times = [dt.time(*divmod(int(x) % 1440, 60)) for x in AMOUNTS]
    short = [time.strftime("%H:%M") for time in times]
    one, other = (ftrl.train({"x": x}, AMOUNTS > 1500, alpha=0.5) for x in (times, short))
    assert one.weights() == other.weights()


def test_a_duration_is_its_seconds_as_a_label_too():
    table, y = {"x": AMOUNTS}, np.round(AMOUNTS)
    durations = pd.Series(pd.to_timedelta(y, "s"))
    one, other = (ftrl.train(table, labels, learner="ridge") for labels in (y, durations))
    assert one.weights() == other.weights()


@pytest.mark.parametrize("words", [["f", "t"], ["N", "Y"], ["No", "Yes"]])
def test_true_and_false_are_the_words_that_a_file_has_for_them(words):
    model = ftrl.train({"x": words * 20}, [0, 1] * 20, alpha=0.5)
    expected = model.predict({"x": words}).tolist()
    assert model.predict({"x": [False, True]}).tolist() == expected
    assert [model.predict_one({"x": flag}) for flag in (False, True)] == expected
