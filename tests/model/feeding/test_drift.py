"""`predict` and `evaluate` say when a column's numbers have moved far, and only then."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ftrl


def frame(count, seed):
    rng = np.random.default_rng(seed)
    columns = {"price": rng.lognormal(3, 1.5, count), "kelvin": rng.normal(285, 8, count)}
    columns["rare"] = np.where(rng.random(count) < 0.9, 0, rng.exponential(100, count))
    columns["gaps"] = np.where(rng.random(count) < 0.7, np.nan, rng.normal(50, 1, count))
    return pd.DataFrame(columns | {"y": np.log(columns["price"]) + rng.normal(size=count)})


@pytest.fixture(scope="module", params=["adaptive", "ridge"])
def model(request):
    return ftrl.train(frame(2000, 0), label="y", learner=request.param)


def test_rows_like_those_of_training_raise_no_alarm(model):
    with warnings.catch_warnings(action="error"):
        for seed in range(1, 20):
            model.predict(frame(40, seed))
        model.predict(frame(100, 1).assign(kelvin=299.0))  # a hot day
        model.predict(frame(5, 1).assign(kelvin=0.5))  # too few rows to tell


@pytest.mark.parametrize(
    ("column", "change"),
    [("price", lambda x: 100 * x), ("kelvin", lambda x: x - 273), ("gaps", lambda x: 9 * x)],
)
def test_a_column_in_other_units_is_named(model, column, change):
    rows = frame(200, 1)
    rows[column] = change(rows[column])
    (note,) = model.evaluate(rows).notes
    assert [name for name in rows if f" {name} (" in note] == [column]
    with pytest.warns(ftrl.FtrlWarning, match=f"numbers of {column}"):
        model.predict(rows)


def test_dollars_for_cents_are_noticed_in_dicts_too():
    model, rows = ftrl.train(frame(2000, 0), label="y").scorer(), frame(200, 1)
    with pytest.warns(ftrl.FtrlWarning, match="numbers of price"):
        model.predict(rows.assign(price=rows.price / 100).to_dict("records"))


def test_proximal_knows_only_its_bins():
    model, rows = ftrl.train(frame(2000, 0), label="y", learner="proximal"), frame(200, 1)
    with pytest.warns(ftrl.FtrlWarning, match="values of kelvin were never seen"):
        model.predict(rows.assign(kelvin=rows.kelvin - 273))
