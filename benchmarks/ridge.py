"""The ridge learner through `Model`, beside the same job in Polars and in River.

python benchmarks/ridge.py
"""

import tempfile
from pathlib import Path

import polars as pl
import polars_ds as ds
import polars_ols  # noqa: F401  (registers `least_squares`)
from quadratic import simulated
from river.linear_model import BayesianLinearRegression
from timing import print_table, race

import ftrl


def from_a_file(dim, rows, folder):
    X, y = simulated(rows, dim)
    names, path = [f"x{i}" for i in range(dim)], folder / "rows.csv"
    pl.DataFrame(X, schema=names).with_columns(y=y).write_csv(path, float_precision=6)
    ols = pl.col("y").least_squares.rls(*names, add_intercept=True)
    recursive = ds.recursive_lin_reg(*names, target="y", start_with=2 * dim, add_bias=True)
    ftrl.train(path, label="y", learner="ridge")
    default, fixed, *peers = race(
        {
            "default": lambda: ftrl.train(path, label="y", learner="ridge"),
            "fixed": lambda: ftrl.train(path, label="y", strength=1.0),
            "polars-ols": lambda: pl.read_csv(path).select(ols),
            "polars-ds": lambda: pl.read_csv(path).select(recursive),
        }
    ).values()
    return ["CSV file", dim, *(1e6 * s / rows for s in (default, fixed, min(peers)))]


def one_by_one(dim, rows=2000):
    X, y = simulated(rows, dim)
    stream = [
        ({f"x{i}": v for i, v in enumerate(a)}, b)
        for a, b in zip(X.tolist(), y.tolist(), strict=True)
    ]

    def play(model):
        for row, label in stream:
            model.predict_one(row)
            model.learn_one(row, label)

    play(ftrl.Model("ridge"))
    seconds = race(
        {
            "default": lambda: play(ftrl.Model("ridge")),
            "fixed": lambda: play(ftrl.Model(strength=1.0)),
            "river": lambda: play(BayesianLinearRegression()),
        }
    )
    return ["dicts", dim, *(1e6 * s / rows for s in seconds.values())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        table = [from_a_file(dim, 6_400_000 // dim, Path(folder)) for dim in (8, 32, 128)]
    table += [one_by_one(dim) for dim in (8, 32)]
    print_table(["input", "features", "default µs", "with strength µs", "faster peer µs"], table)
