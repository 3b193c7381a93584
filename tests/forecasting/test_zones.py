"""Times with a zone: the horizon is in real time, and the seasons follow the local clock."""

import pickle

import numpy as np
import pandas as pd
import pytest
from forecasting_cases import OPTIONS, backtest
from numpy.testing import assert_array_equal

import ftrl


def rush_hours(start, end, frequency="h", zone="Europe/London"):
    times = pd.date_range(start, end, freq=frequency, tz=zone)
    y = 10 + 50 * (times.hour == 8) + np.random.default_rng(0).normal(size=len(times))
    return pd.DataFrame({"time": times, "shop": "a", "y": y})


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("start", "change"), [("02-01", "03-31"), ("09-01", "10-27")])
def test_the_rush_hour_stays_at_eight_when_the_clocks_change(tmp_path, start, change, as_text):
    table = rush_hours(f"2024-{start}", f"2024-{change} 23:00")
    data = table.assign(time=table.time.astype(str)) if as_text else table
    errors = backtest(data, tmp_path, horizon="6h")[1].prediction - table.y
    assert errors[-20:].abs().max() < 6


def test_a_day_of_23_hours_lets_no_label_in_early(tmp_path):
    table = rush_hours("2024-03-10", "2024-04-02")
    row = table.index[table.time == "2024-03-30 12:00+00:00"][0]
    before = backtest(table, tmp_path, horizon="1d")[1].prediction
    after = backtest(table.assign(y=table.y + (table.index == row)), tmp_path, horizon="1d")[1]
    assert before.compare(after.prediction).index[0] == row + 24


def test_series_in_two_zones_share_no_label_early(tmp_path):
    parts = [
        rush_hours("2024-01-01", "2024-01-12", zone=zone).assign(shop=zone)
        for zone in ("Asia/Tokyo", "America/Denver")
    ]
    instants = pd.concat([part.time.dt.tz_convert("UTC") for part in parts], ignore_index=True)
    table = pd.concat([part.astype({"time": str}) for part in parts], ignore_index=True)
    before = backtest(table, tmp_path, horizon="2h")[1].prediction
    after = backtest(table.assign(y=table.y + (table.index == 450)), tmp_path, horizon="2h")[1]
    assert instants[before.fillna(0) != after.prediction.fillna(0)].min() == instants[
        450
    ] + pd.Timedelta("2h")


@pytest.mark.parametrize("zone", ["Europe/London", "America/Denver", "Australia/Sydney"])
@pytest.mark.parametrize(("frequency", "horizon"), [("D", "1d"), ("MS", "1mo")])
def test_days_and_months_are_those_of_the_calendar(tmp_path, zone, frequency, horizon):
    table = rush_hours("2021-01-01", "2024-01-01", frequency, zone)
    plain = table.assign(time=table.time.dt.tz_localize(None))
    zoned, expected = (backtest(each, tmp_path, horizon=horizon)[1] for each in (table, plain))
    assert_array_equal(zoned.prediction, expected.prediction)


def test_single_rows_pass_the_hour_that_comes_twice():
    table, options = rush_hours("2024-10-24", "2024-10-27 03:00", "15min"), {"horizon": "1h"}
    model = ftrl.train(table[:-24], **OPTIONS | options)
    for row in table[-24:-4].to_dict("records"):
        model.learn_one(row)
    whole = ftrl.train(table[:-4], **OPTIONS | options)
    assert_array_equal(model.predict(table[-4:]), whole.predict(table[-4:]))


def test_times_without_a_zone_are_taken_to_be_in_the_models():
    table = rush_hours("2024-06-01", "2024-06-20", zone="America/Denver")
    model, coming = ftrl.train(table[:-6], **OPTIONS | {"horizon": "6h"}), table[-6:]
    plain = coming.assign(time=coming.time.dt.tz_localize(None))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(plain), model.predict(coming))
    assert model.describe()["last_time"] == "2024-06-19 18:00:00"
