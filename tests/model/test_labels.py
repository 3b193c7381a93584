"""What labels mean, where the first rows or their container could mislead."""

import numpy as np
import pandas as pd
import pytest

import ftrl

X = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 3, 3000)})


def trained(y, table=X, **options):
    return ftrl.train(table.assign(y=y), label="y", alpha=0.5, shuffle=False, **options)


@pytest.mark.parametrize("first", [0, 1, 1527])
def test_a_rare_amount_is_an_amount_on_any_row(first):
    y = np.zeros(len(X))
    y[[400, 2000, 2500]] = first, 2, 900
    assert trained(y).weights() == trained(y, loss="squared").weights()


def test_a_late_third_class_is_a_class():
    y = np.where(X.x == 0, "cat", "dog")
    y[2000] = "eel"
    model = trained(y)
    assert model.classes == ["cat", "dog", "eel"] and "loss is softmax" in model.summary.notes[0]


@pytest.mark.parametrize("late", [999, "maybe"])
def test_a_mistake_among_ones_and_zeros_is_still_an_error(late):
    y = (X.x == 0).astype(int).astype(object)
    y[2000] = late
    with pytest.raises(ftrl.FtrlError, match=f"row 2001.*'{late}' is not 1 or 0"):
        trained(y)


def test_categories_are_classes_though_they_are_numbered():
    y = pd.Categorical(X.x)
    for model in trained(y), ftrl.train(X, y, alpha=0.5), ftrl.train(X, pd.Series(y), alpha=0.5):
        assert sorted(model.classes) == ["0", "1", "2"]


def test_labels_with_the_index_in_another_order_are_refused():
    with pytest.raises(ftrl.FtrlError, match="index in another order"):
        ftrl.train(X.sample(frac=1, random_state=0), X.x.rename("y"))
    assert ftrl.train(X[100:], X.x.rename("y")[100:].reset_index(drop=True), alpha=0.5).rows == 2900


def test_an_offset_is_added_to_the_score_as_in_vw(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.choice(["a", "b"], 300), "base": rng.normal(size=300).round(2)})
    table["y"] = (rng.logistic(size=300) < table.base + (table.g == "a")).astype(int)
    lines = (f"{y} 1 {base} |g {g}\n" for g, base, y in table.itertuples(index=False))
    (vw := tmp_path / "t.vw").write_text("".join(lines))
    expected = ftrl.train(vw, alpha=0.5).predict(vw)
    ftrl.train(table, label="y", offset="base", alpha=0.5).save(tmp_path / "m.ftrl")
    model = ftrl.load(tmp_path / "m.ftrl")
    assert model.predict(table) == pytest.approx(expected)
    assert [model.predict_one(row) for row in table.to_dict("records")] == pytest.approx(expected)
    with pytest.raises(ftrl.FtrlError, match="column 'base': the offset is missing"):
        model.predict_one({"g": "a"})


def test_a_masked_label_is_missing():
    y = np.ma.masked_equal([0, 1, -999, 1] * 10, -999)
    summary = ftrl.train({"x": ["a", "b"] * 20}, y, alpha=0.5).summary
    assert (summary.rows, summary.unlabelled) == (30, 10)


def test_columns_whose_indexes_are_in_different_orders_are_refused():
    x = pd.Series(np.arange(40.0))
    with pytest.raises(ftrl.FtrlError, match="values of 'y' have the table's index in another"):
        ftrl.train({"x": x, "y": x[::-1]}, label="y")
