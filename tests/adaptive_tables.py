"""Small simulated tables whose truth is known."""

import numpy as np
import pandas as pd


def shop(rows, seed=0):
    """Return a table of mixed columns, and each row's true score."""
    rng = np.random.default_rng(seed)
    site, price = rng.integers(0, 12, rows), rng.lognormal(3, 0.7, rows).round(2)
    pressure = rng.normal(1010, 5, rows).round(1)
    score = np.sin(3.0 * site) - 0.8 * (np.log(price) - 3) + (pressure - 1010) / 8
    table = pd.DataFrame(
        {
            "site": [f"s{i}" for i in site],
            "price": price,
            "pressure": np.where(rng.random(rows) < 0.05, np.nan, pressure),
            "noise": [f"n{i}" for i in rng.integers(0, 300, rows)],
        }
    )
    return table, score


def clicks(score, seed=1):
    return (np.random.default_rng(seed).logistic(size=len(score)) < score).astype(int)


def log_loss(y, p):
    return -np.mean(np.log(np.where(y == 1, p, 1 - p)))


def best_loss(y, score):
    return log_loss(y, 1 / (1 + np.exp(-score)))


def learned(table, y, **options):
    import ftrl

    model = ftrl.Model(**options)
    model.learn(table, y)
    return model
