"""The first rows are not the file: stray words, and keys that come late."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import write

import ftrl
from ftrl.io import batches

COUNT = 1500


def numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(1950, 2000, COUNT), "y": rng.normal(size=COUNT)})
    return table.assign(at=pd.date_range("2020", periods=COUNT).astype(str)).astype(object)


def trained(data, **options):
    return ftrl.train(data, **{"label": "y", "alpha": 0.5, "shuffle": False, **options})


@pytest.mark.parametrize("row", [5, 1200])
@pytest.mark.parametrize(
    "column, stray, name",
    [("x", "unknown", "x=unknown"), ("x", -np.inf, "x=-inf"), ("at", "never", "at=never")],
)
def test_a_stray_is_a_value_of_its_own_on_any_row(row, column, stray, name, tmp_path):
    table = numbers()
    table.loc[[row, row + 9], [column, "y"]] = stray, 50.0
    table.to_csv(tmp_path / "t.csv", index=False)
    model = trained(table)
    assert model.core.schema.roles == {"x": "numeric", "y": "label", "at": "date"}
    assert model.weights()[name] > 0.5
    assert f"2 cells are not, first '{stray}' in row {row + 1}" in model.summary.notes[0]
    rows = table.to_dict("records")
    for same in rows, tmp_path / "t.csv", table.infer_objects():
        assert trained(same).weights() == model.weights()
    with warnings.catch_warnings(action="error"):
        assert model.predict_one(rows[row]) == model.predict(table)[row]


def test_a_new_stray_is_scored_as_missing_with_a_warning():
    model = trained(numbers())
    with pytest.warns(ftrl.FtrlWarning, match="1 cell is not, first 'abc'"):
        assert model.predict_one({"x": "abc"}) == model.predict_one({"x": None})


@pytest.mark.parametrize(
    "rows, cell, options, message",
    [
        (slice(1100, None), "red", {}, "row 1103, column 'x'.*all words"),
        (1100, "1,5", {}, "row 1101, column 'x'.*decimal mark"),
        (1100, "red", {"numeric": "x"}, "row 1101, column 'x'.*not a number"),
    ],
)
def test_what_is_no_stray_is_still_an_error(rows, cell, options, message):
    table = numbers()
    table.loc[rows, "x"] = cell
    with pytest.raises(ftrl.FtrlError, match=message):
        trained(table, **options)


def test_a_table_with_only_words_in_the_column_is_refused():
    with pytest.raises(ftrl.FtrlError, match="all words"):
        trained(numbers()).predict(numbers()[:5].assign(x="red"))


def test_a_word_that_was_met_among_numbers_may_come_many_times_in_a_row():
    table = numbers()
    table.loc[[7, *range(1100, COUNT)], "x"] = "offline"
    assert trained(table).summary.rows == COUNT


def late_rows():
    rng = np.random.default_rng(0)
    rows = [{"a": "xy"[i % 2], "n": i % 7, "y": int(rng.integers(2))} for i in range(COUNT)]
    for i, row in enumerate(rows[1100:]):
        row["ad"] = 10_000 + 2 * int(rng.integers(9)) + row["y"]
        row |= {"tags": ["p", "q"][: i % 3], "flag": 1} if i > 50 else {}
        row |= {"city": "Lyon", "n": "many"} if i % 100 == 99 else {}
    return rows


@pytest.mark.parametrize("options", [{}, {"alpha": None, "cross": "a:n"}])
def test_late_keys_become_columns_whatever_the_batches(options, tmp_path, monkeypatch):
    rows, options = late_rows(), options | {"passes": 1}
    whole = trained(rows, **options)
    roles = whole.core.schema.roles
    assert [roles[name] for name in ("ad", "tags", "city")] == ["numeric", "list", "categorical"]
    assert "flag" in whole.weights() and "flag" not in roles
    assert "New in row 1101, and learned from there on: ad." in whole.summary.notes[0]
    assert ((whole.predict(rows[1100:]) > 0.5) == [row["y"] for row in rows[1100:]]).mean() > 0.95
    singly = trained(rows[:1000], **options)
    for row in rows[1000:]:
        singly.learn_one(row)
    assert singly.weights() == whole.weights()
    monkeypatch.setattr(batches, "BATCH_CELLS", 100)
    path = write(tmp_path / "t.jsonl", "\n".join(map(json.dumps, rows)))
    assert trained(path, threads=3, **options).weights() == whole.weights()


def test_what_was_learned_from_dicts_is_read_from_tables(tmp_path):
    rows = late_rows()
    trained(rows).save(tmp_path / "m.ftrl")
    model = ftrl.load(tmp_path / "m.ftrl")
    for some in rows[:9], rows[-9:]:  # the first lack the late columns
        pd.DataFrame(some).to_csv(tmp_path / "t.csv", index=False)
        for table in pd.DataFrame(some), tmp_path / "t.csv":
            assert model.predict(table) == pytest.approx([model.predict_one(row) for row in some])


def test_a_run_with_late_keys_can_be_played_again(tmp_path):
    path = write(tmp_path / "t.jsonl", "\n".join(map(json.dumps, late_rows())))
    explanation = ftrl.explain(trained(path), late_rows()[-1], training=path)
    assert np.count_nonzero(explanation.influences) > 1000


def test_an_error_forgets_the_columns_of_rows_that_were_not_learned():
    rows = late_rows()
    model = trained(rows[:1000])
    with pytest.raises(ftrl.FtrlError, match="maybe"):
        model.learn([rows[-1] | {"y": "maybe"}])
    assert model.core.schema.late == []


def test_a_bag_of_words_is_not_made_into_columns():
    rng, model = np.random.default_rng(0), ftrl.Model(alpha=0.5, loss="logistic")
    for i in range(300):
        model.learn_one({f"w{k}": int(rng.integers(1, 4)) for k in rng.integers(0, 999, 9)}, i % 2)
    assert model.core.schema.late == []


@pytest.mark.parametrize("flag", [1, True])
def test_keys_that_differ_in_case_are_two_features(flag):
    model = ftrl.Model(alpha=0.5, loss="logistic")
    for i in range(100):
        model.predict_one({"g_a": flag})
        model.learn_one({f"g_{'Aa'[i % 2]}": flag}, i % 2)
    assert model.predict_one({"g_a": flag}) - model.predict_one({"g_A": flag}) > 0.5


def test_a_dict_with_no_known_key_gets_a_warning(tmp_path):
    vw = ftrl.train(write(tmp_path / "t.vw", "1 |a x\n0 | flag\n"), alpha=0.5)
    for model in trained(late_rows()), vw:
        for row in {"wrong": "x"}, {"wrong": 3}:
            with pytest.warns(ftrl.FtrlWarning, match="knows none of.*'wrong'"):
                model.predict_one(row)
        with warnings.catch_warnings(action="error"):
            for row in {}, {"a": "new", "wrong": 3}, {"flag": 1, "wrong": 3}:
                model.predict_one(row)


@pytest.mark.parametrize("value, role", [(["a", "b"], "list"), ("2024-01-31", "date")])
def test_a_key_that_begins_as_none_gets_the_role_of_its_first_value(value, role):
    model = ftrl.Model(alpha=0.5)
    for i, late in enumerate([None, None, value, value]):
        model.learn_one({"site": "a", "late": late}, i % 2)
    assert model.roles["late"] == role


@pytest.mark.parametrize("written", ["${}", "{} €", "₹{}", "¥{}"])
def test_amounts_are_numbers_in_a_column_that_began_empty(written):
    def weights(write):
        cells = [None] * 1000 + [write(i % 50) for i in range(200)]
        return ftrl.train({"x": cells}, [0, 1] * 600, alpha=0.5, shuffle=False).weights()

    assert weights(written.format) == weights(str)
