"""The series of the forecasting benchmark: six public ones, and simulated ones of other kinds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Task:
    """A table with the columns ``time``, ``y``, perhaps ``series``, and others known ahead."""

    frame: pd.DataFrame
    unit: str  # of a step: h, d or mo
    steps: int  # in the horizon

    @property
    def options(self) -> dict:
        series = {"series": "series"} if "series" in self.frame else {}
        return {"label": "y", "time": "time", "horizon": f"{self.steps}{self.unit}", **series}

    @property
    def seasons(self) -> tuple[int, ...]:
        return {"h": (24, 168), "d": (7, 364), "mo": (12,)}[self.unit]

    @property
    def cells(self) -> np.ndarray:
        """Each row's number of steps from the first time."""
        unit = {"h": "h", "d": "D", "mo": "M"}[self.unit]
        cells = self.frame.time.to_numpy().astype(f"datetime64[{unit}]").astype(int)
        return cells - cells.min()

    @property
    def folds(self) -> list[np.ndarray]:
        """The last fifth of the times, in six parts."""
        times = np.unique(self.cells)
        return np.array_split(times[len(times) * 4 // 5 :], 6)

    @property
    def tested(self) -> np.ndarray:
        return (self.cells >= self.folds[0][0]) & self.frame.y.notna().to_numpy()


def public(folder: Path) -> dict[str, Task]:
    def task(file, time, label, steps, unit, others=()):
        frame = pd.read_csv(folder / file, keep_default_na=False, na_values=["NA", ""])
        kept = {"time": time(frame), "y": frame[label], **{name: frame[name] for name in others}}
        return Task(pd.DataFrame(kept), unit, steps)

    def column(name):
        return lambda frame: pd.to_datetime(frame[name])

    return {
        "bike": task(
            "bike_sharing/hour.csv",
            lambda frame: pd.to_datetime(frame.dteday) + pd.to_timedelta(frame.hr, "h"),
            "cnt", 24, "h", ["holiday", "workingday", "weathersit", "temp", "hum"],
        ),
        "pollution": task(
            "weather_other/pollution.csv",
            lambda frame: pd.to_datetime(frame[["year", "month", "day", "hour"]]),
            "pm2.5", 6, "h",
        ),
        "traffic": task(
            "metro_traffic/Metro_Interstate_Traffic_Volume.csv",
            column("date_time"), "traffic_volume", 24, "h", ["holiday", "temp", "rain_1h"],
        ),
        "transformer": task("ett/ETTh1.csv", column("date"), "OT", 24, "h"),
        "ridership": task(
            "ridership/daily_boardings.csv",
            column("service_date"), "total_rides", 7, "d", ["day_type"],
        ),
        "employment": task(
            "us_employment/employment.csv", column("month"), "employed", 3, "mo", ["series"]
        ),
    }  # fmt: skip


def panel(y: np.ndarray, unit: str, steps: int, **others: np.ndarray) -> Task:
    """Return the task of a (times, series) array. Where it has NaN there is no row."""
    frequency = {"h": "h", "d": "D", "mo": "MS"}[unit]
    times = pd.date_range("2001-01-01", periods=len(y), freq=frequency)
    columns = {"time": times.repeat(y.shape[1]), "series": np.tile(np.arange(y.shape[1]), len(y))}
    columns |= {name: values.ravel() for name, values in {"y": y, **others}.items()}
    return Task(pd.DataFrame(columns).dropna().reset_index(drop=True), unit, steps)


def simulated(seed: int = 0) -> dict[str, Task]:
    rng = np.random.default_rng(seed)
    t, shape = np.arange(500)[:, None], (500, 40)

    def walk(size, shape=shape):
        return rng.normal(0, size, shape).cumsum(axis=0)

    week = np.exp(rng.normal(0, 0.3, (7, 1)) + rng.normal(0, 0.1, (7, 40)))[t[:, 0] % 7]
    promotion, price = rng.random(shape) < 0.1, np.exp(rng.normal(0, 0.15, shape))
    rate = rng.lognormal(3, 1.5, 40) * week * np.exp(walk(0.01))
    opened = np.where(t >= rng.integers(0, 480, 40), 1.0, np.nan)
    months = np.arange(144)[:, None]
    year = 1 + 0.2 * np.sin(months * np.pi / 6) + 0.1 * (months % 12 == 11)
    growth = 100 * np.exp(0.01 * months + walk(0.01, (144, 1)) + rng.normal(0, 0.02, (144, 1)))
    hours = np.arange(4000)[:, None]
    heat = 10 + walk(0.3, (4000, 1)) + rng.normal(0, 2, (4000, 1))
    load = 0.02 * hours + 10 * np.sin(hours * np.pi / 12) + 2 * np.abs(heat - heat.mean())
    unlike = np.where(np.arange(40) % 2, walk(1), rng.normal(0, 3, shape)) + 50
    return {
        "shops": panel(
            1.0 * rng.poisson(rate * (1 + 0.6 * promotion) / price**2), "d", 7,
            promotion=1 * promotion, price=price * rng.lognormal(2, 1, 40),
        ),
        "intermittent": panel(1.0 * rng.poisson(rng.lognormal(-1, 1, 40) * week), "d", 7),
        "new shops": panel(rng.poisson(rate) * opened, "d", 7),
        "short, growing": panel(growth * year, "mo", 3),
        "trend and heat": panel(load - 50 + rng.normal(size=load.shape), "h", 24, heat=heat),
        "walks and noise": panel(unlike, "d", 1),
    }  # fmt: skip
