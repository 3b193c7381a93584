"""Small training files for the tests of explanations, and real retrains to check them by."""

import numpy as np
import pandas as pd

import ftrl

LOSSES = {
    "logistic": {},
    "softmax": {},
    "squared": {},
    "huber": {"delta": 0.7},
    "poisson": {},
    "quantile": {"quantile": 0.7},
    "hinge": {},
}


def table(rows, loss="logistic", seed=0):
    """Two categories, a number with gaps, and a label ``y`` that suits the loss."""
    rng = np.random.default_rng(seed)
    site, user, size = rng.integers(0, 4, rows), rng.integers(0, 25, rows), rng.normal(size=rows)
    score = np.sin(3.0 * site) + 0.5 * np.cos(user) + 0.7 * size
    noisy = score + rng.logistic(size=rows) * 0.6
    labels = {
        "logistic": 1 * (noisy > 0),
        "hinge": 1 * (noisy > 0),
        "softmax": np.array(["low", "middle", "high"])[np.digitize(noisy, [-0.5, 0.7])],
        "poisson": rng.poisson(np.exp(score / 2)),
    }
    return pd.DataFrame(
        {
            "site": [f"s{i}" for i in site],
            "user": [f"u{i}" for i in user],
            "size": np.where(rng.random(rows) < 0.05, np.nan, size.round(3)),
            "y": labels.get(loss, noisy.round(3)),
        }
    )


def saved(frame, path):
    frame.to_csv(path, index=False)
    return str(path)


def train(data, **options):
    return ftrl.train(data, **{"label": "y", **options})


def figure(model, data, row=None, of_class=None):
    """The score of a row, or else the loss, by the model's own methods."""
    if row is None:
        return model.evaluate(data).loss
    return ftrl.explain(model, data, row, of_class=of_class, replay=False).score


def slope(function, value, step=1e-6):
    return (function(value + step) - function(value - step)) / (2 * step)


def slopes(explanation):
    return {name: slope for name, _, slope in explanation.settings}
