"""The peers of the forecasting benchmark. Each returns forecasts for the rows that are tested."""

import numpy as np
import pandas as pd
from series import Task


def grid_of(task: Task) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the mean label by step and series, and each row's series."""
    series = pd.factorize(task.frame.get("series", np.zeros(len(task.frame))))[0]
    means = task.frame.y.groupby([task.cells, series]).mean().unstack()
    return means.reindex(range(task.cells.max() + 1)), series


def lags_of(task: Task) -> pd.DataFrame:
    """Return the latest known labels, those of whole seasons ago, and recent means."""
    (grid, series), h = grid_of(task), task.steps
    lags = {f"latest {k}": grid.ffill().shift(h + k) for k in range(4)}
    for season in task.seasons:
        first = -(-h // season) * season
        for back in range(first, first + 3 * season, season):
            lags[f"lag {back}"], lags[f"lag {back + h}"] = grid.shift(back), grid.shift(back + h)
        lags[f"mean {season}"] = grid.rolling(season, min_periods=1).mean().shift(h)
    return pd.DataFrame({name: lag.to_numpy()[task.cells, series] for name, lag in lags.items()})


def naive(task: Task) -> dict[str, np.ndarray]:
    lags = lags_of(task)[task.tested]
    latest = lags["latest 0"].fillna(0)
    seasonal = (f"lag {-(-task.steps // season) * season}" for season in task.seasons)
    return {name: lags[name].fillna(latest).to_numpy() for name in ["latest 0", *seasonal]}


def lightgbm(task: Task, changes: bool, objective: str) -> np.ndarray:
    """Fit before each sixth of the test, on levels or on changes from the latest known label."""
    import lightgbm as lgb

    frame, cells, lags = task.frame, task.cells, lags_of(task)
    base = lags["latest 0"].fillna(0).to_numpy() * changes
    parts = ("hour", "day_of_week", "month", "day_of_year")
    others = frame.drop(columns=["time", "y"])
    words = [n for n in others if n == "series" or not pd.api.types.is_numeric_dtype(others[n])]
    X = lags.sub(base, axis=0).assign(
        level=lags["latest 0"],
        **{part: getattr(frame.time.dt, part) for part in parts},
        **others.astype(dict.fromkeys(words, "category")),
    )
    X.columns = X.columns.str.replace(" ", "_")
    settings = {"objective": objective, "learning_rate": 0.05, "num_threads": 1, "verbose": -1}
    y, forecasts = frame.y.to_numpy() - base, np.zeros(len(frame))
    for fold in task.folds:
        known, wanted = (cells <= fold[0] - task.steps) & ~np.isnan(y), np.isin(cells, fold)
        trees = lgb.train(settings, lgb.Dataset(X[known], y[known]), 300)
        forecasts[wanted] = base[wanted] + trees.predict(X[wanted], num_threads=1)
    return forecasts[task.tested]


def statsforecast(task: Task, most_origins: int = 300) -> np.ndarray:
    """Fit ETS (MSTL for hours) before each sixth, and run it on to each row's own origin.

    Each origin costs a pass over the history, so only a sample of the origins, and every fifth
    series, is forecast. The rest are NaN.
    """
    from statsforecast.models import MSTL, AutoETS

    (grid, series), h = grid_of(task), task.steps
    rng, forecasts = np.random.default_rng(0), np.full(grid.shape, np.nan)
    for column in range(0, grid.shape[1], 5):
        y = grid.iloc[:, column].ffill().to_numpy()

        def history(cell, first, y=y):
            # ETS keeps its initial seasons when it is run on, so its first step must stay put.
            known = y[max((cell if task.unit == "h" else first) - h - 1499, 0) : cell - h + 1]
            return known[~np.isnan(known)]

        for fold in task.folds:
            opening = history(fold[0], fold[0])
            if len(opening) < 30:
                continue
            model = AutoETS(task.seasons[0])
            if task.unit == "h":  # smoothing at every fifth point gives nearly the same, far sooner
                model = MSTL(list(task.seasons), stl_kwargs={"trend_jump": 5, "low_pass_jump": 5})
            model.fit(opening)
            for cell in rng.permutation(fold)[: most_origins // 6]:
                forecasts[cell, column] = model.forward(history(cell, fold[0]), h)["mean"][-1]
    return forecasts[task.cells, series][task.tested]
