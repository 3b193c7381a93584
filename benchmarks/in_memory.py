"""The jobs of main_job.py that are timed inside one process.

Each yields its name, its peer, our median seconds, and the peer's best.
"""

import json
import sys
from statistics import median

import click_log
import numpy as np
from timing import turns

import ftrl

CALLS = 50_000


def versus(job, ours, peer, theirs):
    ours()  # to compile
    seconds = turns({job: ours, peer: theirs}, 5)
    return job, peer, median(seconds[job]), min(seconds[peer])


def matrix():
    from scipy import sparse
    from sklearn.linear_model import SGDClassifier

    codes, y = zip(*click_log.blocks(1_000_000), strict=True)
    firsts = np.cumsum([0, *click_log.LEVELS[:-1]])
    columns = (np.concatenate([np.stack(c, 1) for c in codes]) + firsts).ravel().astype(np.int32)
    starts = np.arange(0, columns.size + 1, click_log.COLUMNS, dtype=np.int32)
    X, y = sparse.csr_matrix((np.ones(columns.size), columns, starts)), np.concatenate(y)

    def theirs():
        peer = SGDClassifier("log_loss", penalty="elasticnet", shuffle=False)
        peer.partial_fit(X, y, classes=[0, 1])

    def ours():
        ftrl.Model(ftrl.Proximal(l1=1.0)).learn(X, y)

    yield versus("Sparse matrix", ours, "scikit-learn", theirs)


def each(call, *columns):
    return lambda: list(map(call, *columns))


def dicts(width):
    table = next(click_log.tables(CALLS))
    return table.select(click_log.NAMES[:width]).to_pylist(), table["click"].to_pylist()


def with_trees():
    """Return a default model of ten columns that has crosses and trees, and rows for it."""
    random = np.random.default_rng(0)
    X, codes = random.normal(size=(CALLS, 5)), random.integers(20, size=(CALLS, 5))
    score = X[:, 0] * X[:, 1] + np.sin(X[:, 2] + X[:, 3] * X[:, 4]) + (codes[:, :2].sum(1) % 2)
    table = {f"x{i}": X[:, i].tolist() for i in range(5)}
    table |= {f"c{i}": [f"v{code}" for code in codes[:, i]] for i in range(5)}
    model = ftrl.train(table, score > random.logistic(size=CALLS))
    assert model.core.state.added_size, "it has no trees"
    return model, [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def single():
    from river import linear_model, optim

    for width in 10, click_log.COLUMNS:
        rows, y = dicts(width)
        # River takes numbers only. Its rows are encoded before the clock starts.
        encoded = [{f"{name}={value}": 1.0 for name, value in row.items()} for row in rows]
        ours = ftrl.Model(ftrl.Proximal())
        river = linear_model.LogisticRegression(optim.FTRLProximal(alpha=0.1))
        calls = each(ours.learn_one, rows, y), "River", each(river.learn_one, encoded, y)
        yield versus(f"learn_one, {width} columns", *calls)
        peer = "River", each(river.predict_proba_one, encoded)
        yield versus(f"predict_one, {width} columns", each(ours.predict_one, rows), *peer)
        if width == 10:
            model, rows = with_trees()
            yield versus("predict_one, with trees", each(model.predict_one, rows), *peer)


def candidates():
    rows, y = dicts(10)
    model = ftrl.train(rows, y)
    lists = [rows[start : start + 200] for start in range(0, CALLS, 200)]
    loop = "A loop of predict_one", each(model.predict_one, rows)
    yield versus("predict, 200 dicts at a time", each(model.predict, lists), *loop)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (matrix, single, candidates)}
    print(json.dumps(list(jobs[sys.argv[1]]())))
