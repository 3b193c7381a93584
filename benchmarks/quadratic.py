"""Recursive regression beside its peers, and the cost of a tangent.

python benchmarks/quadratic.py [rows|slow|tangents] [FEATURES...]
"""

import sys
import timeit

import numpy as np
from timing import print_table, race

import ftrl

HALF_LIFE = WINDOW = 1000


def simulated(rows, dim):
    rng = np.random.default_rng(dim)
    X = rng.normal(size=(rows, dim))
    return X, X @ rng.normal(size=dim) + rng.normal(size=rows)


def ours(X, y, **memory):
    ftrl.QuadraticFTRL(X.shape[1], **memory).learn(X[:9], y[:9])  # compiles, or loads the cache
    return lambda: ftrl.QuadraticFTRL(X.shape[1], **memory).learn(X, y)


def against_polars(dim):
    import polars as pl
    import polars_ds as ds
    import polars_ols  # noqa: F401  (registers `least_squares`)

    X, y = simulated(8_000_000 // (dim + 24 + dim * dim // 100) // 1000 * 1000, dim)
    names = [f"x{i}" for i in range(dim)]
    frame, ols = pl.DataFrame(X, schema=names).with_columns(y=y), pl.col("y").least_squares
    plain_ds = ds.recursive_lin_reg(*names, target="y", start_with=dim, l2_reg=1.0)
    for job, memory, ols_job, ds_job in [
        ("all rows", {}, ols.rls(*names, initial_state_covariance=1.0), plain_ds),
        (
            "half-life",
            {"discount": 0.5 ** (1 / HALF_LIFE)},
            ols.rls(*names, half_life=HALF_LIFE, initial_state_covariance=1.0),
            # polars-ds forgets only inside a window
            ds.rolling_lin_reg(*names, target="y", window_size=WINDOW, half_life=HALF_LIFE),
        ),
        (
            "window",
            {"window": WINDOW},
            ols.rolling_ols(*names, window_size=WINDOW, alpha=1.0, use_woodbury=dim > 10),
            ds.rolling_lin_reg(*names, target="y", window_size=WINDOW, l2_reg=1.0),
        ),
    ]:
        peers = {"ols": ols_job, "ds": ds_job}
        runs = {name: lambda job=job: frame.select(job) for name, job in peers.items()}
        mine, *theirs = race({"ftrl": ours(X, y, **memory), **runs}).values()
        yield [dim, job, len(X), *(1e6 * s / len(X) for s in (mine, *theirs)), min(theirs) / mine]


def against_python(dim):
    import padasip
    from statsmodels.regression.recursive_ls import RecursiveLS

    X, y = simulated(400_000 // dim, dim)
    mine, *theirs = race(
        {
            "ftrl": ours(X, y),
            "padasip": lambda: padasip.filters.FilterRLS(dim, mu=1.0, eps=1.0, w="zeros").run(y, X),
            "statsmodels": lambda: RecursiveLS(y, X).filter(return_ssm=True).forecasts,
        }
    ).values()
    yield [dim, len(X), *(1e6 * s / len(X) for s in (mine, *theirs)), min(theirs) / mine]


def tangent_costs(dim):
    from scipy.linalg import cho_factor, cho_solve

    q = ftrl.QuadraticFTRL(dim)
    q.learn(*simulated(2 * dim, dim))
    H, v = q.hessian, q.decision
    factor, evidence = cho_factor(H), ftrl.EvidenceDirection(H, v)
    mechanism = ftrl.MechanismDirection(1.0, H, v)
    calls = [
        lambda: cho_solve(factor, v, check_finite=False),
        lambda: q.solve(v),
        lambda: q.tangent(evidence),
        lambda: q.tangent(mechanism),
    ]
    times = [min(timeit.repeat(call, number=200, repeat=7)) / 200 * 1e6 for call in calls]
    yield [dim, *times, max(times[2:]) / times[0], max(times[2:]) / times[1]]


TABLES = {
    "rows": (against_polars, "job, rows, ftrl µs, polars-ols µs, polars-ds µs, lead"),
    "slow": (against_python, "rows, ftrl µs, padasip µs, statsmodels µs, lead"),
    "tangents": (
        tangent_costs,
        "cho_solve µs, q.solve µs, evidence µs, mechanism µs, in cho_solves, in q.solves",
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:2] or TABLES:
        measure, header = TABLES[name]
        sizes = map(int, sys.argv[2:] or [8, 32, 128])
        print_table(["features", *header.split(", ")], [row for n in sizes for row in measure(n)])
