"""Ridge regression as padded least squares: it shares no code with the learner."""

import numpy as np


def refit(
    X,
    y,
    weight=None,
    strength=1.0,
    metric=None,
    center=None,
    discount=1.0,
    window=None,
    factors=None,
):
    rows, dim = X.shape
    ages = np.arange(rows)[::-1]
    weight = (1.0 if weight is None else weight) * discount**ages * (ages < (window or rows))
    if isinstance(metric, str):
        squares = weight @ X**2 / (weight.sum() or 1)
        if metric == "variance":  # of which the first column is the intercept
            variances = weight @ (X - weight @ X / (weight.sum() or 1)) ** 2 / (weight.sum() or 1)
            squares = np.where(variances > 1e-14 * squares, variances, squares)
            squares[0] = 1e-30
        squares = squares * (factors(X) if factors else 1)
        metric = np.diag(np.where(squares > 0, squares, 1))
    root = np.linalg.cholesky(strength * (np.eye(dim) if metric is None else metric)).T
    center = np.zeros((dim, *y.shape[1:])) if center is None else center
    kept, scale = weight > 0, np.sqrt(weight)
    A = np.vstack([(X.T * scale).T[kept], root])
    units = np.linalg.norm(A, axis=0)
    Q, R = np.linalg.qr(A / units)
    return (
        np.linalg.solve(R, Q.T @ np.concatenate([(y.T * scale).T[kept], root @ center])).T / units
    ).T


def progressive(X, y, weight=None, **settings):
    weight = np.ones(len(X)) if weight is None else weight
    return np.array([X[t] @ refit(X[:t], y[:t], weight[:t], **settings) for t in range(len(X))])


def random_rows(rng, rows, dim, *targets):
    X = rng.normal(size=(rows, dim))
    y = X @ rng.normal(size=(dim, *targets)) + rng.normal(size=(rows, *targets))
    return X, y, rng.uniform(0.2, 2, rows) * (rng.random(rows) > 0.1)


def random_symmetric(rng, *shape):
    A = rng.normal(size=(*shape, shape[-1]))
    return A + A.mT


def random_psd(rng, dim, rank):
    A = rng.normal(size=(dim, rank))
    return A @ A.T


def random_mechanism(rng, dim, *targets):
    metric = np.eye(dim) + random_psd(rng, dim, dim) / dim
    return {
        "strength": rng.uniform(0.5, 2),
        "metric": metric,
        "center": rng.normal(size=(dim, *targets)),
    }
