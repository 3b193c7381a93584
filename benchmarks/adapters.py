"""What the scikit-learn and River estimators add to the time of the calls that they wrap.

Usage: python benchmarks/adapters.py
"""

import click_log
import numpy as np
import scipy.sparse
from timing import print_table, race

import ftrl
from ftrl.adapters import river, sklearn

ROWS, SINGLE_ROWS = 500_000, 30_000


def inputs():
    frame = next(click_log.tables(ROWS)).to_pandas()
    clicks, random = frame.pop("click").to_numpy(), np.random.default_rng(0)
    dense = random.normal(size=(ROWS, 30))
    sparse = scipy.sparse.random(ROWS, 10**5, 3e-4, "csr", rng=0)
    return {"frame": frame, "dense": dense, "sparse": sparse}, clicks


def contests():
    """Yield a name, the core's call and the adapter's."""
    matrices, y = inputs()
    for name, X in matrices.items():
        core, fitted = ftrl.train(X, y), sklearn.FTRLClassifier().fit(X, y)
        yield (
            f"scikit-learn `fit`, {name}",
            lambda X=X: ftrl.Model().learn(X, y),
            lambda X=X: sklearn.FTRLClassifier().fit(X, y),
        )
        yield (
            f"scikit-learn `predict_proba`, {name}",
            lambda X=X, core=core: core.predict(X),
            lambda X=X, fitted=fitted: fitted.predict_proba(X),
        )
    X, amounts = matrices["dense"], matrices["dense"].sum(axis=1)
    yield (
        "scikit-learn regressor `fit`, dense",
        lambda: ftrl.Model().learn(X, amounts),
        lambda: sklearn.FTRLRegressor().fit(X, amounts),
    )
    frame = matrices["frame"]
    yield (
        "River `learn_many`, frame",
        lambda: ftrl.Model(ahead=1).learn(frame, y),
        lambda: river.FTRLClassifier().learn_many(frame, y),
    )
    rows = list(zip(frame[:SINGLE_ROWS].to_dict("records"), y.tolist(), strict=False))

    def stream(model, predict):
        predict, learn = getattr(model, predict), model.learn_one
        for x, label in rows:
            predict(x)
            learn(x, label)

    yield (
        "River `predict_proba_one` and `learn_one`",
        lambda: stream(ftrl.Model(ahead=1, categorical=click_log.NAMES), "predict_one"),
        lambda: stream(river.FTRLClassifier(categorical=click_log.NAMES), "predict_proba_one"),
    )


if __name__ == "__main__":
    table = []
    for name, *calls in contests():
        core, adapter = race(dict(enumerate(calls)), repeats=7).values()
        table.append([name, core, adapter, f"{adapter / core - 1:+.0%}"])
    print_table(["call", "core, s", "adapter, s", "added"], table)
