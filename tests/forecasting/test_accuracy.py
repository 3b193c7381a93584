"""Series whose best forecast is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from forecasting_cases import OPTIONS, backtest, shops
from numpy.testing import assert_allclose

import ftrl


def one_series(y, frequency="D", **others):
    times = pd.date_range("2020-01-01", periods=len(y), freq=frequency)
    return pd.DataFrame({"time": times, "shop": "a", "y": y, **others})


def late_error(table, folder, truth=None, **options):
    errors = backtest(table, folder, **options)[1].prediction - (
        table.y if truth is None else truth
    )
    return errors[len(table) * 3 // 4 :].abs().mean(skipna=False)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


@pytest.mark.parametrize("slope", [2.0, -2.0])
def test_it_follows_a_trend_past_its_range(tmp_path, slope):
    t = np.arange(400)
    table = one_series(300 + slope * t + 10 * (t % 7 == 0) + noise(400))
    assert late_error(table, tmp_path, horizon="7d") < 1.2  # the noise alone gives 0.8


def test_lags_go_by_time_across_gaps_and_repeats(tmp_path):
    hours = np.arange(3000)
    table = one_series(50 + 20 * np.sin(hours * np.pi / 12) + noise(3000), "h")
    table = table.sample(frac=1, replace=True, random_state=0).sort_values(
        "time", ignore_index=True
    )
    assert late_error(table, tmp_path, horizon="6h") < 1.0


def test_other_columns_are_used_by_series_of_every_size(tmp_path):
    table = shops(300, 8)
    errors = (backtest(table, tmp_path)[1].prediction / table.y - 1).abs()[1600:]
    assert errors.groupby(table.shop).mean().max() < 0.055  # the noise alone gives 0.04


def test_a_new_series_borrows_from_the_others(tmp_path):
    table = shops(300, 8)
    table = table[(table.shop != "shop number 2") | (table.index >= 8 * 280)].reset_index(drop=True)
    errors = (backtest(table, tmp_path)[1].prediction / table.y - 1)[table.shop == "shop number 2"]
    assert np.isfinite(errors).all()
    assert errors[4:].abs().mean() < 0.1  # its mean would be 0.22 off


@pytest.mark.parametrize("factor", [1e-12, 1e15])
def test_units_do_not_matter(tmp_path, factor):
    table = shops()
    plain = backtest(table, tmp_path, interval=0.9)[1]
    scaled = backtest(
        table.assign(y=table.y * factor, price=table.price * 1e3), tmp_path, interval=0.9
    )[1]
    assert np.median(np.abs(scaled.prediction / factor / plain.prediction - 1)[9:]) < 0.01
    assert_allclose(
        (scaled.upper - scaled.lower).mean() / factor, (plain.upper - plain.lower).mean(), rtol=0.1
    )


def test_sparse_counts_get_their_median_or_their_mean(tmp_path):
    table = one_series(np.random.default_rng(0).poisson(0.25, 1500))
    assert backtest(table, tmp_path)[1].prediction[750:].mean() < 0.05
    means = backtest(table, tmp_path, loss="squared")[1].prediction[750:]
    assert means.min() >= 0
    assert abs(means.mean() - 0.25) < 0.04


@pytest.mark.parametrize("row", [0, 5, 200])
def test_one_wild_label_does_no_lasting_harm(tmp_path, row):
    y = 100 + 10 * (np.arange(300) % 7) + noise(300)
    assert late_error(one_series(np.where(np.arange(300) == row, 1e9, y)), tmp_path) < 1.3


def test_a_new_level_is_followed(tmp_path):
    y = np.where(np.arange(400) < 270, 10, 1000) * (1 + 0.02 * noise(400))
    assert late_error(one_series(y), tmp_path) < 25  # the noise alone gives 16


@pytest.mark.parametrize("value", [0.0, -3.0, 1e20])
def test_a_constant_is_forecast_as_it_is(tmp_path, value):
    assert late_error(one_series(np.full(60, value)), tmp_path) <= 1e-9 * abs(value)


@pytest.mark.parametrize("seed", range(6))
def test_no_values_make_a_forecast_that_is_no_number(tmp_path, seed):
    rng = np.random.default_rng(seed)
    sizes = np.repeat(rng.choice([0, 0, 1e-300, 1e-30, 1, 1e29], 40), rng.integers(1, 60, 40))
    values = sizes * (rng.normal if seed % 2 else rng.exponential)(size=len(sizes))
    table = one_series(values, x=rng.permutation(values))
    written = backtest(table, tmp_path, interval=0.99, loss="squared" if seed > 3 else None)[1]
    assert np.isfinite(written[["prediction", "lower", "upper"]][3:]).all(axis=None)


def test_intervals_cover_in_quiet_hours_and_in_busy_ones(tmp_path):
    hour = np.arange(8000) % 24
    table = one_series(100 + noise(8000) * np.where(hour < 6, 1, 10), "h")
    written = backtest(table, tmp_path, horizon="24h", interval=0.9)[1]
    inside = table.y.between(written.lower, written.upper)[4000:]
    assert 0.88 < inside.mean() < 0.92
    assert inside.groupby(hour[4000:] < 6).mean().between(0.86, 0.94).all()


def test_quantiles_never_cross_and_cover_what_they_say(tmp_path):
    table, levels = shops(500, 8), [0.05, 0.5, 0.9, 0.99]
    model, written = backtest(table, tmp_path, quantile="0.5,0.05,0.9,0.99")
    quantiles = written[[f"q{level}" for level in levels]].to_numpy()
    assert (np.diff(quantiles[table.time >= table.time.min() + pd.Timedelta("3D")]) >= 0).all()
    below = (table.y.to_numpy()[:, None] <= quantiles)[2000:].mean(axis=0)
    assert (np.abs(below - levels) < [0.015, 0.03, 0.02, 0.007]).all()
    assert model.predict(table[-8:]).shape == (8, 4)


def test_the_history_does_not_grow_with_the_steps():
    short, long = (len(pickle.dumps(ftrl.train(shops(n, 4), **OPTIONS))) for n in (1500, 6000))
    assert long < 1.05 * short
