"""Forecasts beside LightGBM, statsforecast and the naive forecasts.

    python benchmarks/forecasting.py accuracy DATA   errors and coverage on the last fifth
    python benchmarks/forecasting.py speed DATA      the whole backtest, beside LightGBM's
    python benchmarks/forecasting.py growth          time and size with 10,000 series

DATA is the folder of public data. With --cache FOLDER the peers' forecasts are kept between runs.
"""

import argparse
import pickle
import tempfile
import time
from functools import partial
from pathlib import Path

import forecasting_peers as peers
import numpy as np
import pandas as pd
import series
from timing import print_table

import ftrl


def backtest(task: series.Task) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forecasts.parquet")
        ftrl.train(task.frame, predictions=path, interval=0.9, **task.options)
        return pd.read_parquet(path)[task.tested]


def cached(folder: Path | None, name: str, compute) -> np.ndarray:
    if folder is None:
        return compute()
    if not (path := folder / f"{name}.npy").exists():
        np.save(path, compute())
    return np.load(path)


def coverage(task: series.Task, ours: pd.DataFrame) -> list[str]:
    """Return the coverage in all, in the worst hour, and in the worst quarter by size."""
    frame = task.frame[task.tested]
    inside, many = (
        frame.y.between(ours.lower, ours.upper),
        frame.get("series", frame.y * 0).nunique() > 1,
    )
    sizes = frame.y.groupby(frame.series).transform("mean") if many else ours.prediction
    quarters = pd.qcut(sizes.rank(method="first"), 4)
    shares = [
        inside.mean(),
        *(inside.groupby(by, observed=True).mean().min() for by in (frame.time.dt.hour, quarters)),
    ]
    return [f"{share:.1%}" for share in shares]


def accuracy(tasks: dict[str, series.Task], cache: Path | None, statistical: bool) -> None:
    rows, ratios = [], []
    for name, task in tasks.items():
        y, ours = task.frame.y.to_numpy()[task.tested], backtest(task)

        def mae(forecasts, y=y):
            return float(np.nanmean(np.abs(forecasts - y)))

        def trees(changes, objective, name=name, task=task):
            fit = partial(peers.lightgbm, task, changes, objective)
            return mae(cached(cache, f"{name}-{objective}-{changes}", fit))

        changes = trees(True, "l2") < trees(False, "l2")
        own, best = mae(ours.prediction.to_numpy()), min(trees(changes, o) for o in ("l2", "l1"))
        ratios.append(own / best)
        rows.append([name, own, min(map(mae, peers.naive(task).values())), best, own / best])
        if statistical:
            theirs = cached(cache, f"{name}-statsforecast", partial(peers.statsforecast, task))
            rows[-1].append(mae(np.where(np.isnan(theirs), np.nan, ours.prediction)) / mae(theirs))
        rows[-1] += coverage(task, ours)
    header = ["Series", "MAE", "Best naive", "LightGBM", "Over LightGBM"]
    header += ["Over statsforecast"] * statistical + ["Coverage", "Worst hour", "Worst quarter"]
    print_table(header, rows)
    print(f"\nOver LightGBM: geometric mean {np.exp(np.log(ratios).mean()):.3f}\n")


def cpu_seconds(job) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def speed(tasks: dict[str, series.Task]) -> None:
    rows = []
    for name, task in tasks.items():
        backtest(task)  # which compiles
        ours = float(np.median([cpu_seconds(partial(backtest, task)) for _ in range(3)]))
        theirs = cpu_seconds(partial(peers.lightgbm, task, True, "l2"))
        rows.append([name, f"{len(task.frame):,}", ours, theirs, theirs / ours])
    print_table(["Series", "Rows", "ftrl, CPU s", "LightGBM, CPU s", "Times as fast"], rows)


def growth(count: int) -> None:
    rng, rows = np.random.default_rng(0), []
    sizes = rng.lognormal(2, 1.5, count)
    for steps in (10, 500, 1000):  # the first only compiles
        week = 1 + 0.3 * (np.arange(steps)[:, None] % 7 > 4)
        task, began = series.panel(1.0 * rng.poisson(sizes * week), "d", 7), time.process_time()
        model = ftrl.train(task.frame, **task.options)
        seconds, size = time.process_time() - began, len(pickle.dumps(model))
        rows.append([steps, seconds, 1e6 * seconds / len(task.frame), size / 1e6])
    print_table(["Steps", "CPU seconds", "µs a row", "Model, MB"], rows[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed", "growth"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--series", type=int, default=10_000)
    given = parser.parse_args()
    if given.what == "growth":
        growth(given.series)
    elif given.what == "speed":
        speed(series.public(given.data))
    else:
        accuracy(series.public(given.data), given.cache, statistical=True)
        accuracy(series.simulated(), given.cache, statistical=False)


if __name__ == "__main__":
    main()
