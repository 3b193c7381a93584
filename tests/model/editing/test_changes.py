"""A resumed model starts and stops using columns."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli

import ftrl


def days(seed, rows=3000):
    """The label follows every column, and the site and the size together."""
    rng = np.random.default_rng(seed)
    site, app, shop = rng.integers(0, 4, (3, rows))
    year, size = rng.integers(2000, 2025, rows), rng.normal(50, 10, rows)
    y = 2 * app + 3 * shop + 0.5 * year + 0.1 * size * (1 + site % 2) + rng.normal(size=rows)
    words = {"site": site, "app": app, "shop": shop}
    words = {name: np.array(list("abcd"))[codes] for name, codes in words.items()}
    return pd.DataFrame({**words, "year": year, "size": size, "y": y - 900})


MONDAY, TUESDAY, LATER = map(days, range(3))
BOTH = pd.concat([MONDAY, TUESDAY], ignore_index=True)


def error(model, table=LATER):
    return np.sqrt(np.mean((model.predict(table) - table.y) ** 2))


@pytest.mark.parametrize("learner", ["adaptive", "ridge"])
@pytest.mark.parametrize("column", ["shop", "year"])
def test_an_added_column_is_learned_about_as_well_as_by_a_new_model(learner, column, tmp_path):
    old = ftrl.train(MONDAY.drop(columns=column), label="y", learner=learner)
    ftrl.train(TUESDAY, resume=old, add=column, output=tmp_path / "m.ftrl")
    model, new = ftrl.load(tmp_path / "m.ftrl"), ftrl.train(TUESDAY, label="y", learner=learner)
    assert model.roles[column] == new.roles[column]
    assert error(model) < 1.2 * error(new) < 0.6 * error(old)
    assert model.predict_one(LATER.iloc[0].to_dict()) == pytest.approx(model.predict(LATER)[0])
    with pytest.raises(ftrl.FtrlError, match=f"no column '{column}'"):
        model.predict(LATER.drop(columns=column))


@pytest.mark.parametrize("learner", ["adaptive", "proximal", "ridge"])
@pytest.mark.parametrize("column", ["site", "size"])
def test_a_dropped_column_is_not_needed_and_changes_nothing(learner, column, tmp_path):
    old = ftrl.train(MONDAY, label="y", learner=learner, cross="site:app")
    ftrl.train(TUESDAY.drop(columns=column), resume=old, ignore=column, output=tmp_path / "m")
    model = ftrl.load(tmp_path / "m")
    expected = model.predict(LATER.drop(columns=column))
    assert model.predict(LATER).tolist() == expected.tolist()
    assert model.predict_one(LATER.iloc[0].to_dict()) == pytest.approx(expected[0])
    assert model.roles[column] == "ignore"
    assert not [name for name in model.weights() if column in name]
    parts = model.contributions(LATER)
    assert column not in parts
    assert sum(parts.values()) == pytest.approx(expected)
    never = ftrl.train(BOTH, label="y", learner=learner, ignore=column)
    assert error(model) < 1.05 * error(never)


def test_ridge_is_exactly_the_model_of_the_changed_rows():
    options = {"label": "y", "learner": "ridge", "strength": 2.0}
    old = ftrl.train(MONDAY.drop(columns="year"), **options)
    model = ftrl.train(TUESDAY, resume=old, add="year", ignore="size")
    rows = pd.concat([MONDAY.assign(year=np.nan), TUESDAY])
    expected = ftrl.train(rows, ignore="size", numeric="year", shuffle=False, **options)
    assert model.predict(LATER) == pytest.approx(expected.predict(LATER), rel=1e-7)


def test_the_same_options_can_be_given_every_day():
    options = {"add": "year,shop", "categorical": "year", "ignore": "app"}
    old = ftrl.train(MONDAY, label="y", alpha=1, ignore="year,shop", categorical="app,site")
    model = ftrl.train(TUESDAY, resume=old, **options)
    assert model.settings.categorical == ("site", "year")
    assert model.settings.ignore == ("app",)
    again, plain = (ftrl.train(LATER, resume=model, **given) for given in (options, {}))
    assert again.weights() == plain.weights()
    assert "year=2003" in again.weights()


def test_rows_that_are_read_once_change_a_model_as_a_table_does():
    old = ftrl.train(MONDAY.drop(columns="shop"), label="y", alpha=1)
    sources = TUESDAY, iter(TUESDAY.to_dict("records"))
    table, stream = (ftrl.train(rows, resume=old, add="SHOP", ignore="app") for rows in sources)
    assert table.weights() == stream.weights()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"add": "shops"}, "no column 'shops'. Did you mean 'shop'"),
        ({"ignore": "sit"}, "no column 'sit'. Did you mean 'site'"),
        ({"ignore": "y"}, "is the model's label"),
        ({"add": "y"}, "has 'y' as label already"),
        ({"add": "year", "categorical": "year"}, "has 'year' as numeric already"),
        ({"add": "shop", "categorical": "year"}, "a resumed run keeps that"),
        ({"add": "shop", "ignore": "shop"}, "cannot be in both"),
        ({"ignore": "site,app,year,size"}, "no column to learn from"),
        ({"add": "shop", "resume": None, "label": "y"}, "does nothing without"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(options, message):
    old = ftrl.train(MONDAY.drop(columns="shop")[:200], label="y", alpha=1)
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.train(TUESDAY, **{"resume": old} | options)


def test_a_changed_model_explains_a_row_by_its_features():
    model = ftrl.train(TUESDAY, resume=ftrl.train(MONDAY, label="y", alpha=1), ignore="app")
    explanation = ftrl.explain(model, LATER, row=1)
    assert "columns have changed" in " ".join(explanation.notes)


def test_the_command_changes_columns_and_onnx_follows(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    ftrl.train(MONDAY.drop(columns="shop"), label="y", output=tmp_path / "m.ftrl")
    TUESDAY.drop(columns="site").to_csv(tmp_path / "t.csv", index=False)
    resumed = "--resume", tmp_path / "m.ftrl", "-o", tmp_path / "m.ftrl"
    cli("train", tmp_path / "t.csv", *resumed, "--add", "shop", "--ignore", "site")
    cli("export", tmp_path / "m.ftrl", "-o", tmp_path / "m.onnx")
    inputs = {name: LATER[name].to_numpy(object) for name in ("app", "shop")}
    inputs |= {name: LATER[name].to_numpy(float) for name in ("year", "size")}
    found = runtime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)[0]
    assert found == pytest.approx(ftrl.load(tmp_path / "m.ftrl").predict(LATER), rel=1e-5)
