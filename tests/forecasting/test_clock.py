import numpy as np
import pandas as pd
import pytest

import ftrl


@pytest.mark.parametrize(
    ("frequency", "step", "seasons"),
    [
        ("15min", "15min", ["1d", "7d"]),
        ("min", "1min", ["1h", "1d"]),
        ("B", "1d", ["7d", "364d"]),
        ("W", "7d", ["364d"]),
        ("4W", "28d", ["364d"]),
        ("ME", "1mo", ["12mo"]),
        ("QS", "3mo", ["12mo"]),
        ("YS", "12mo", []),
    ],
)
def test_the_step_and_the_seasons_are_read_from_the_times(frequency, step, seasons):
    times = pd.date_range("1950-01-06", periods=80, freq=frequency)
    table = pd.DataFrame({"at": times, "y": np.arange(80.0)}).sample(frac=0.7, random_state=0)
    found = ftrl.train(table, label="y", time="at", horizon="1y").describe()
    assert (found["step"], found["seasons"]) == (step, seasons)


def test_irregular_times_get_a_round_step():
    seconds = np.random.default_rng(0).uniform(3000, 5000, 99).cumsum().round()
    table = pd.DataFrame({"at": pd.to_datetime(seconds, unit="s"), "y": seconds})
    assert ftrl.train(table, label="y", time="at", horizon="6h").describe()["step"] == "1h"


def test_times_may_be_numbers():
    times = np.arange(200) / 10
    model = ftrl.train({"t": times, "y": 50 * times}, label="y", time="t", horizon=0.2)
    assert model.predict({"t": [20.0, 20.1]}) == pytest.approx([1000, 1005], abs=0.5)


def test_days_that_never_have_rows_do_not_use_up_the_horizon():
    days = pd.bdate_range(end="2024-03-01", periods=40)  # a Friday
    model = ftrl.train(pd.DataFrame({"day": days, "y": 5}), label="y", time="day", horizon="1d")
    assert model.predict_one({"day": "2024-03-04"}) == pytest.approx(5)
    with pytest.raises(ftrl.FtrlError, match="beyond the horizon"):
        model.predict_one({"day": "2024-03-05"})


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [
        ("M", "%Y-%m"),
        ("M", "%b %Y"),
        ("M", "%Y %B"),
        ("M", "%YM%m"),
        ("Q", "%YQ%q"),
        ("Q", "%Y-Q%q"),
    ],
)
def test_months_and_quarters_stand_for_their_first_days(frequency, spelling):
    periods, options = pd.period_range("1965-01", periods=41, freq=frequency), {"horizon": "3mo"}
    forecasts = []
    for times in periods.strftime(spelling), periods.to_timestamp():
        table = pd.DataFrame({"t": times, "y": np.arange(41) % 4 + np.sqrt(np.arange(41))})
        model = ftrl.train(table[:40], label="y", time="t", **options)
        forecasts.append((model.predict(table[40:])[0], model.describe()["last_time"]))
    assert forecasts[0] == forecasts[1]


@pytest.mark.parametrize("time", ["2024-W03", "2024-13", "2024 Q5", "2024-Q0", "Mar 24", "3/24"])
def test_other_periods_are_refused(time):
    with pytest.raises(ftrl.FtrlError, match="is not a date"):
        ftrl.train([{"t": time, "y": 1.5}], label="y", time="t", horizon="1mo")


def test_readings_a_little_early_or_late_keep_their_hour():
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2000, freq="h")
    table = pd.DataFrame(
        {"t": hours, "y": rng.uniform(0, 50, 24)[hours.hour] + rng.normal(size=2000)}
    )
    shaken = table.assign(t=hours + pd.to_timedelta(rng.integers(-60, 60, 2000), "s"))
    exact, rough = (
        ftrl.train(t, label="y", time="t", horizon="6h").summary for t in (table, shaken)
    )
    assert rough.mae < 1.1 * exact.mae
