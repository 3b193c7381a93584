"""The default blend against MLpol and the best single forecaster.

python benchmarks/blending.py accuracy [FOLDER]    FOLDER holds the real data
python benchmarks/blending.py speed
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table, race

import ftrl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from blending_cases import mlpol, one_is_ideal, rmse, simulated


def naive_forecasts(series, season):
    """Six forecasts that anyone could make from a series' own past."""
    past = series.dropna().reset_index(drop=True).astype(float)
    last, seasonal = past.shift(1), past.shift(season)
    made = [last, past.shift(2), seasonal, last.rolling(season).mean(), last.ewm(alpha=0.3).mean()]
    made.append(last + seasonal - past.shift(season + 1))
    y = past.to_numpy()[2 * season :]
    return np.column_stack(made)[2 * season :], y, y


def real(folder):
    opera = pd.read_csv(folder / "opera/regional_forecasts.csv").to_numpy()
    polls = pd.read_csv(folder / "river/trump_approval.csv.gz").to_numpy()
    series = {
        "bike rentals": ("bike_sharing/hour.csv", "cnt", 24),
        "air pollution": ("weather_other/pollution.csv", "pm2.5", 24),
        "electricity demand": ("elec2/elec.csv", "nswdemand", 48),
        "electricity price": ("elec2/elec.csv", "nswprice", 48),
    }
    return {
        "opera": (opera[:, 1:], opera[:, 0], opera[:, 0]),
        "Trump approval": (polls[:, 2:], polls[:, 1], polls[:, 1]),
    } | {
        name: naive_forecasts(pd.read_csv(folder / file)[column], season)
        for name, (file, column, season) in series.items()
    }


def rare_events(seed):
    """One forecaster alone foresees rare jumps. The first looks like a bad reading."""
    forecasts, y, _ = one_is_ideal(seed)
    jumps = 40 * (np.random.default_rng(seed).random(len(y)) < 0.02)
    forecasts[:, 0] += jumps
    return forecasts, y + jumps, y + jumps


def accuracy(folder=None):
    problems = (real(Path(folder)) if folder else {}) | simulated(seed=100)
    problems |= {"one is ideal": one_is_ideal(100), "one foresees rare jumps": rare_events(100)}
    rows = []
    for name, (forecasts, recorded, y) in problems.items():
        rivals = ftrl.blend(forecasts, recorded).predictions, mlpol(forecasts, recorded)
        errors = [rmse(p, y) for p in (*rivals, np.nanmean(forecasts, axis=1))]
        rows.append([name, *errors, np.nanmin(rmse(forecasts, y))])
    print_table(["RMSE", "blend", "MLpol", "mean", "best forecaster"], rows)


def speed_row(size, rows=10_000):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows)
    forecasts = y[:, None] + rng.normal(size=(rows, size))
    contestants = {
        "default": lambda: ftrl.blend(forecasts, y),
        "convex": lambda: ftrl.blend(forecasts, y, convex=True),
        "MLpol": lambda: mlpol(forecasts, y),
    }
    return [size, *(1e6 * seconds / rows for seconds in race(contestants).values())]


def speed():
    header = ["forecasters", "default µs", "convex µs", "MLpol in NumPy µs"]
    print_table(header, [speed_row(size) for size in (3, 5, 10, 20, 65)])


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed}[sys.argv[1]](*sys.argv[2:])
