"""Forecasting problems for the blend, and MLpol written plainly, to compare with."""

import numpy as np


def mlpol(forecasts, outcomes):
    """MLpol with the gradient trick and sleeping experts, as in the R package opera."""
    regrets, squares, largest = np.zeros(forecasts.shape[1]), np.zeros(forecasts.shape[1]), 1e-300
    predictions = np.empty(len(outcomes))
    for t, (row, y) in enumerate(zip(forecasts, outcomes, strict=True)):
        awake, row = ~np.isnan(row), np.nan_to_num(row)
        weights = awake * np.maximum(regrets, 0) / (squares + largest)
        weights = weights if weights.any() else awake
        p = predictions[t] = weights @ row / weights.sum()
        regret = awake * 2 * (p - y) * (p - row)
        regrets, squares = regrets + regret, squares + regret**2
        largest = max(largest, (regret**2).max())
    return predictions


def rmse(predictions, outcomes):
    return np.sqrt(np.mean((predictions.T - outcomes) ** 2, axis=-1))


def simulated(seed, rows=1000):
    """Return problems by name: forecasts, the outcomes as recorded, and the true outcomes."""
    rng = np.random.default_rng(seed)
    t = np.arange(rows)[:, None]
    y = 50 + 10 * np.sin(t[:, 0] / 20) + rng.normal(size=rows).cumsum()

    def noisy(*sizes):
        return y[:, None] + rng.normal(size=(rows, len(sizes))) * sizes

    def spoilt(size):
        forecasts = noisy(1, 1, 2, 3)
        forecasts[rng.choice(np.arange(1, rows), 3), rng.choice(4, 3)] += size
        return forecasts

    cases = {
        "equal noise": noisy(*[1] * 6),
        "unequal noise": noisy(0.5, 1, 2, 4, 8),
        "biased": noisy(1, 1, 1, 1) + np.array([2, 3, -1, 5]),
        "the best one changes": y[:, None]
        + rng.normal(size=(rows, 4)) * np.where(4 * t // rows == np.arange(4), 0.3, 3),
        "heavy tails": y[:, None] + rng.standard_t(2, size=(rows, 5)),
        "forty, correlated": noisy(*rng.uniform(1, 4, 40)) + rng.normal(size=(rows, 1)),
        "gaps": np.where(rng.random((rows, 4)) < [0, 0.3, 0.3, 0.1], np.nan, noisy(1, 2, 3, 3)),
        "three readings off by 30": spoilt(30),
        "three readings off by 1e6": spoilt(1e6),
        "one changes its units": noisy(1, 1, 2, 2) * np.where(t > rows / 2, [1000, 1, 1, 1], 1),
    }
    problems = {name: (forecasts, y, y) for name, forecasts in cases.items()}
    problems["one outcome is wrong"] = noisy(1, 1, 2, 3), y * np.where(t[:, 0] == 200, 100, 1), y
    return problems


def one_is_ideal(seed, rows=1000):
    """A problem where no mix can beat the first forecaster."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(rows, 1))
    y = truth[:, 0] + rng.normal(size=rows)
    return truth + rng.normal(size=(rows, 5)) * [0, 1, 1, 2, 2], y, y
