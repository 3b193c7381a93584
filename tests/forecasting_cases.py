"""Small tables of series, and the backtest of one."""

import numpy as np
import pandas as pd

import ftrl

OPTIONS = {"label": "y", "time": "time", "series": "shop", "horizon": "3d"}


def shops(days=120, count=3, seed=0, frequency="D"):
    """Shops of unequal size, with a season of seven steps, promotions and prices."""
    rng = np.random.default_rng(seed)
    step, shop = np.divmod(np.arange(days * count), count)
    promotion, price = rng.random(len(step)) < 0.15, rng.uniform(0.8, 1.2, len(step))
    mean = 20.0 * 10.0 ** (shop % 4) * (1 + 0.4 * (step % 7 > 4)) * (1 + 0.5 * promotion) / price
    return pd.DataFrame(
        {
            "time": pd.date_range("2023-01-02", periods=days, freq=frequency)[step],
            "shop": [f"shop number {number}" for number in shop],
            "promotion": np.where(promotion, "yes", "no"),
            "price": price.round(2),
            "y": (mean * (1 + 0.05 * rng.normal(size=len(step)))).round(2),
        }
    )


def backtest(table, folder, **options):
    """Return a model, and the table of its progressive predictions."""
    path = folder / "backtest.parquet"
    model = ftrl.train(table, predictions=path, **OPTIONS | options)
    return model, pd.read_parquet(path)
