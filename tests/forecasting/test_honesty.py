"""No forecast uses a label too early, and no way of feeding the rows changes a bit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from forecasting_cases import OPTIONS, backtest, shops
from numpy.testing import assert_allclose, assert_array_equal

import ftrl

HORIZONS = [
    ("h", "5h", pd.Timedelta("5h")),
    ("h", "90min", pd.Timedelta("90min")),
    ("D", "7d", pd.Timedelta("7D")),
    ("D", "6h", pd.Timedelta("6h")),
    ("D", "1mo", pd.DateOffset(months=1)),
    ("W", "2w", pd.Timedelta("14D")),
    ("MS", "3mo", pd.DateOffset(months=3)),
    ("ME", "1mo", pd.offsets.MonthEnd(1)),
    ("677s", "1h", pd.Timedelta("1h")),
]


def untidy(seed, frequency="D"):
    """A shuffled table with gaps, repeated times and missing labels."""
    rng = np.random.default_rng(seed)
    table = shops(90, seed=seed, frequency=frequency).sample(
        frac=1.2, replace=True, random_state=seed
    )
    table["y"] = np.where(rng.random(len(table)) < 0.05, np.nan, table.y + rng.random(len(table)))
    return table.reset_index(drop=True)


@pytest.mark.parametrize(("frequency", "horizon", "length"), HORIZONS)
def test_a_label_changes_no_forecast_less_than_a_horizon_later(
    tmp_path, frequency, horizon, length
):
    table, rng = untidy(1, frequency), np.random.default_rng(2)
    options = {"horizon": horizon, "interval": 0.8}
    before = backtest(table, tmp_path, **options)[1][["prediction", "lower", "upper"]]
    early = table.dropna().nsmallest(180, "time").index
    for row, value in zip(rng.choice(early, 4), [0.0, -7.0, 1e9, 55.5], strict=True):
        changed = table.assign(y=table.y.where(table.index != row, value))
        after = backtest(changed, tmp_path, **options)[1][before.columns]
        too_soon = table.time < table.time[row] + length
        assert_array_equal(before[too_soon], after[too_soon])
        assert not before[~too_soon].equals(after[~too_soon])


@pytest.mark.parametrize(("frequency", "horizon", "steps"), [("D", "3d", 3), ("ME", "1mo", 1)])
def test_a_label_is_used_as_soon_as_it_may_be(tmp_path, frequency, horizon, steps):
    table = shops(60, 1, frequency=frequency)
    before = backtest(table, tmp_path, horizon=horizon)[1].prediction
    for row in range(36, 42):
        after = backtest(table.assign(y=table.y + (table.index == row)), tmp_path, horizon=horizon)
        assert before.compare(after[1].prediction).index[0] == row + steps


def test_the_order_of_rows_and_columns_changes_nothing(tmp_path):
    table = untidy(3)
    model, first = backtest(table, tmp_path)
    other, second = backtest(table.iloc[::-1, ::-1], tmp_path)
    assert_array_equal(first.prediction, second.prediction[::-1])
    assert list(first.shop) == list(table.shop)
    assert model.summary.mae == pytest.approx(other.summary.mae)


def next_days(table):
    last = table.dropna().time.max()
    days = [shops(1).assign(time=last + pd.Timedelta(days=n)) for n in (1, 2, 3)]
    return pd.concat(days, ignore_index=True)


@pytest.mark.parametrize("cuts", [[1], [2, 7, 8], [40, 41, 150], [300]])
def test_resuming_changes_no_bit(tmp_path, cuts):
    table = untidy(4).sort_values("time", kind="stable", ignore_index=True)
    table.loc[0, "y"], path = 20.0, tmp_path / "m.ftrl"
    options = OPTIONS | {"numeric": "price"}
    ftrl.train(table[: cuts[0]], output=path, **options)
    for start, stop in zip(cuts, [*cuts[1:], None], strict=True):
        model = ftrl.load(path)
        model.learn(table[start:stop])
        model.save(path)
    coming = next_days(table)
    assert_array_equal(
        ftrl.load(path).interval(coming), ftrl.train(table, **options).interval(coming)
    )


def test_single_rows_give_the_backtest(tmp_path):
    table = shops(45).drop(index=[3, 4, 5, 50])
    whole, expected = backtest(table, tmp_path)
    model, guesses = ftrl.Model(**OPTIONS), []
    for row in table.to_dict("records"):
        guesses.append(model.predict_one(row) if model.rows else 0.0)
        model.learn_one(row)
    assert_array_equal(guesses[20:], expected.prediction[20:])  # before, the step was not yet clear
    coming = next_days(table)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(coming), whole.predict(coming))


def test_predict_and_evaluate_carry_on_the_backtest_and_change_nothing(tmp_path):
    table = shops()
    expected = backtest(table, tmp_path, interval=0.7)[1][300:]
    model = ftrl.train(table[:300], **OPTIONS)
    saved, coming = pickle.dumps(model), table[300:309].drop(columns="y")
    assert_array_equal(model.predict(coming), expected.prediction[:9])
    assert_array_equal(model.interval(coming[::-1], 0.7)[1], expected.upper[:9][::-1])
    assert model.predict_one(coming.iloc[0].to_dict()) == expected.prediction.iloc[0]
    assert_allclose(
        model.evaluate(table[300:]).mae, (expected.prediction - table.y[300:]).abs().mean()
    )
    assert pickle.dumps(model) == saved


def test_the_figures_are_those_of_the_predictions(tmp_path):
    table = shops()
    model, written = backtest(table, tmp_path, interval=0.8)
    summary, scored = model.summary, table.index >= 9
    y, written = table.y[scored], written[scored]
    assert_allclose(summary.mae, (y - written.prediction).abs().mean())
    assert_allclose(summary.coverage, y.between(written.lower, written.upper).mean())
    own = table.groupby("shop").y
    assert summary.naive == "the label 7d before"
    assert_allclose(summary.naive_mae, (y - own.shift(7).fillna(own.shift(3))).abs().mean())
