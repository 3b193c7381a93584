"""One row gives the same features from every source."""

import datetime as dt
import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import PLAIN, clicks, csv_text, same_bits, vw_file, write
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import ftrl
from ftrl.io.files.paths import without_secrets

ROWS = clicks(400)


def parquet(rows, folder, **options):
    pq.write_table(pa.Table.from_pylist(rows), folder / "t.parquet", **options)
    return folder / "t.parquet"


def jsonl(rows, folder):
    lines = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows)
    return write(folder / "t.jsonl", "\n".join(lines))


SOURCES = {
    "csv": lambda rows, folder: write(folder / "t.csv", csv_text(rows)),
    "parquet": parquet,
    "parquet in groups": lambda rows, folder: parquet(rows, folder, row_group_size=77),
    "jsonl": jsonl,
    "pandas": lambda rows, _: pd.DataFrame(rows),
    "pandas objects": lambda rows, _: pd.DataFrame(rows, dtype=object),
    "pandas categories": lambda rows, _: pd.DataFrame(rows).astype("category"),
    "pandas nullable": lambda rows, _: pd.DataFrame(rows).convert_dtypes(),
    "polars": lambda rows, _: pl.DataFrame(rows),
    "arrow": lambda rows, _: pa.Table.from_pylist(rows),
    "arrow slices": lambda rows, _: pa.concat_tables(
        pa.Table.from_pylist(rows).slice(*cut) for cut in [(0, 13), (13,)]
    ),
    "columns": lambda rows, _: {name: [row[name] for row in rows] for name in rows[0]},
    "generator": lambda rows, _: iter(rows),
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("learner", ["proximal", "adaptive"])
def test_tables_agree_bit_for_bit(tmp_path, kind, learner):
    options = {"label": "y", "learner": learner, "cross": "city:price"}
    model = ftrl.train(ROWS, **options)
    assert same_bits(ftrl.train(SOURCES[kind](ROWS, tmp_path), **options), model)
    assert model.predict(SOURCES[kind](ROWS, tmp_path)).tolist() == list(
        map(model.predict_one, ROWS)
    )


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "pandas", "polars"])
def test_long_ids_dates_and_words_agree(tmp_path, kind):
    start = dt.datetime(2024, 1, 1)
    rows = [
        {
            "id": 2**62 + i % 5,
            "when": start + dt.timedelta(hours=7 * i),
            "note": ["Free PRIZE, free!", "see you at lunchtime tomorrow", None][i % 3],
            "y": int(i % 3 == 0),
        }
        for i in range(60)
    ]
    options = {"label": "y", "learner": "proximal", "text": "note"}
    model = ftrl.train(rows, **options)
    assert model.core.schema.roles == {
        "id": "categorical",
        "when": "date",
        "note": "text",
        "y": "label",
    }
    assert {f"id={2**62 + 4}", "when.weekday=Mon", "note has free", "note has lunchtime"} <= set(
        model.weights()
    )
    written = (
        [{**row, "when": row["when"].isoformat()} for row in rows] if kind == "jsonl" else rows
    )
    assert same_bits(ftrl.train(SOURCES[kind](written, tmp_path), **options), model)
    assert model.predict(rows).tolist() == list(map(model.predict_one, rows))


def test_seven_is_one_category_however_it_is_typed():
    model = ftrl.train([{"a": "7", "y": 1}, {"a": "007", "y": 0}], label="y", **PLAIN)
    seven = model.predict_one({"a": 7})
    assert model.predict([{"a": 7.0}, {"a": "7"}, {"a": np.int8(7)}]).tolist() == [seven] * 3
    for kind in ("int64", "float64", "float32", "str"):
        assert model.predict(pd.DataFrame({"a": [7]}).astype(kind))[0] == seven
    assert model.predict_one({"a": "007"}) < seven


def test_matrices_libsvm_vw_and_dicts_agree(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-8, 8, (200, 6)) / 4 * (rng.random((200, 6)) < 0.6), rng.integers(0, 2, 200)
    dump_svmlight_file(X, y, str(tmp_path / "t.svm"))
    lines = (
        f"{label} | " + " ".join(f"{j}:{v}" for j, v in enumerate(row))
        for row, label in zip(X, y, strict=True)
    )
    model = ftrl.train(X, y, **PLAIN)
    for data in (sparse.csr_matrix(X), sparse.coo_array(X), np.asfortranarray(X, "f4"), X.tolist()):
        assert same_bits(ftrl.train(data, y, **PLAIN), model)
    for path in (tmp_path / "t.svm", vw_file(tmp_path, " ; ".join(lines))):
        assert same_bits(ftrl.train(path, **PLAIN), model)
    expected = model.predict(X)
    np.testing.assert_allclose(model.predict(pd.DataFrame(X)), expected)
    np.testing.assert_allclose(
        [model.predict_one(dict(enumerate(row))) for row in X.tolist()], expected
    )


def test_keys_that_come_late_are_learned(tmp_path):
    rows = [{"a": "x", "y": i % 2} for i in range(1000)] + [
        {"a": "x", "new": "v", "n": 2, "y": 1}
    ] * 9
    for data in (rows, jsonl(rows, tmp_path)):
        assert {"new=v", "n=2"} <= set(ftrl.train(data, label="y", **PLAIN).weights())


def test_keys_that_come_one_by_one_are_learned_as_in_a_batch():
    rows = [{"a": "x", "y": i % 2} for i in range(1000)]
    later = [{"a": "x", f"k{i * i % 83}": "v", f"k{i % 7}": "w", "y": i % 2} for i in range(300)]
    whole, single = (ftrl.train(part, label="y", **PLAIN) for part in (rows + later, rows))
    for row in later:
        single.learn_one(row)
    assert single.weights() == whole.weights()
    assert list(map(single.predict_one, later)) == whole.predict(later).tolist()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("t.jsonl", '{"a": 1, "y": 1}\n{"a": \n', "line 2: this is not JSON"),
        ("t.jsonl", '{"a": 1, "y": 1}\n[1]\n', "line 2: this is not an object"),
        ("t.jsonl", '{"a": [1], "y": 1}\n{"a": [1,], "y": 0}\n', "line 2: this is not JSON"),
        ("t.jsonl", '{"a": "\\n", "y": 1}\n{"a": "\\x", "y": 0}\n', "line 2: this is not JSON"),
        ("t.jsonl", '{"a": [1], "y": 1}\n{"a": [1 2], "y": 0}\n', "line 2: this is not JSON"),
        ("t.parquet", "a,y\n", "not a whole Parquet file"),
        ("t.svm", "1 1:1\n1 7\n", "line 2: '7' is not index:value"),
        ("t.vw", "1 | a\nyes | a\n", "line 2: 'yes' is not a label"),
    ],
)
def test_a_bad_line_is_named(tmp_path, name, contents, message):
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.train(write(tmp_path / name, contents), label="y")


def test_a_bad_value_in_memory_is_named():
    frame = pd.DataFrame({"x": [1.0, 2.0, np.inf], "y": [0, 1, 0]})
    with pytest.raises(ftrl.FtrlError, match="row 3, column 'x'"):
        ftrl.train(frame, label="y", numeric="x")
    with pytest.raises(ftrl.FtrlError, match="row 3, column '0'"):
        ftrl.train(frame[["x"]].to_numpy(), frame["y"])
    with pytest.raises(ftrl.FtrlError, match="2 labels for 3 rows"):
        ftrl.train(frame[["x"]], [0, 1])
    with pytest.raises(ftrl.FtrlError, match="matches columns by name"):
        ftrl.train(frame[:2], label="y").predict(np.ones((1, 1)))
    with pytest.raises(ftrl.FtrlError, match="from 2 columns, but got 3"):
        ftrl.train(np.eye(2), [0, 1]).predict(np.ones((1, 3)))


def test_amounts_may_carry_a_currency_or_percent_sign():
    rows = [{"a": i - 3.5, "b": i * 1.0, "c": i / 4, "y": i % 2} for i in range(30)]
    dressed = [
        {
            "a": f"{r['a']:+}".replace("+", "$").replace("-", "-$"),
            "b": f"{r['b']} €",
            "c": f"{100 * r['c']}%",
            "y": r["y"],
        }
        for r in rows
    ]
    assert same_bits(ftrl.train(dressed, label="y"), ftrl.train(rows, label="y"))


def test_a_later_file_is_read_in_the_notation_of_the_first(tmp_path):
    first = write(tmp_path / "a.csv", "day;price;y\n25/12/2024;1.234,5;1\n03/04/2024;2,5;0\n")
    model = ftrl.train(first, label="y", **PLAIN)
    found = model.predict(write(tmp_path / "b.csv", "day;price\n03/04/2024;1.234\n"))[0]
    assert found == model.predict_one({"day": "2024-04-03", "price": 1234})
    assert found == model.predict_one({"day": "03/04/2024", "price": 1234.0})


@pytest.mark.parametrize("learner", ["proximal", "adaptive"])
def test_empty_spreadsheet_rows_teach_nothing(tmp_path, learner):
    spaced = write(tmp_path / "t.csv", csv_text(ROWS).replace("0\n", "0\n,,,,\n"))
    model = ftrl.train(spaced, label="y", learner=learner)
    assert same_bits(model, ftrl.train(ROWS, label="y", learner=learner))
    assert "only empty cells" in model.summary.notes[0]


@pytest.mark.parametrize("cap", [10**6, 40])
def test_a_model_may_go_back_and_forth_between_matrices_and_text(tmp_path, cap):
    rng = np.random.default_rng(0)
    mixed, text_only = (ftrl.Model(max_features=cap, **PLAIN) for _ in range(2))
    for step in range(8):
        X, y = sparse.random(20, 30 * step + 30, 0.05, "csr", rng=rng).ceil(), np.arange(20) % 2
        dump_svmlight_file(X, y, str(tmp_path / "t.svm"))
        assert mixed.predict(X).tolist() == text_only.predict(tmp_path / "t.svm").tolist()
        text_only.learn(tmp_path / "t.svm")
        mixed.learn(*([X, y] if step % 3 else [tmp_path / "t.svm"]))
    assert same_bits(mixed, text_only)


def test_unusual_types_in_memory():
    frame = pd.DataFrame({"band": pd.cut([1, 5], [0, 2, 9]), "tags": [["a"], ["b", 1]]})
    model = ftrl.train(frame, [1, 0], **PLAIN)
    assert {"band=(0, 2]", "tags=b", "tags=1"} <= set(model.weights())
    assert model.predict_one(frame.assign(other=1).iloc[0]) == model.predict(frame)[0]
    with pytest.raises(ftrl.FtrlError, match="row 1, column '1'"):
        ftrl.train(np.ma.masked_equal([[1, 9]], 9), [1])


def test_a_label_with_a_currency_sign_is_an_amount():
    rows = [{"a": "x", "y": f"${i % 7}.50"} for i in range(28)]
    assert ftrl.train(rows, label="y").summary.mean_label == pytest.approx(3.5)


def test_a_url_is_stored_without_its_secrets_and_not_fetched_unasked(tmp_path):
    assert without_secrets("s3://key:secret@bucket/a.csv?token=x") == "s3://bucket/a.csv"
    url = parquet(ROWS, tmp_path).as_uri()
    model = ftrl.train(f"{url}?token=secret", label="y", learner="proximal")
    assert b"secret" not in model.__getstate__().replace(str(tmp_path).encode(), b"")
    with pytest.raises(ftrl.FtrlError, match="only if you name it"):
        ftrl.explain(model, ROWS)
    assert ftrl.explain(model, ROWS, training=url).rows


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "pandas"])
@pytest.mark.parametrize("option", [{"columns": list("abcde")}, {"header": False}], ids=str)
def test_an_option_for_reading_works_or_is_refused(tmp_path, kind, option):
    data, model = SOURCES[kind](ROWS, tmp_path), ftrl.train(ROWS, label="y", **PLAIN)
    for job in partial(ftrl.train, label="y"), model.predict:
        with pytest.raises(ftrl.FtrlError, match=f"`{next(iter(option))}.*` does nothing for"):
            job(data, **option)


def test_an_option_for_reading_may_be_for_only_some_of_the_files(tmp_path):
    files = [parquet(ROWS, tmp_path), write(tmp_path / "t.csv", csv_text(ROWS, delimiter="^"))]
    assert ftrl.train(files, label="y", separator="^", **PLAIN).rows == 2 * len(ROWS)
