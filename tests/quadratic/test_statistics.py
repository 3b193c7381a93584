import numpy as np
import pytest
from numpy.testing import assert_allclose
from ridge_oracle import progressive, random_mechanism, random_rows, refit
from scipy import stats

from ftrl import QuadraticFTRL

MEMORIES = [{}, {"discount": 0.95}, {"window": 25}]


def left_out(X, y, weight, **settings):
    others = 1 - np.eye(len(X))
    return np.array([X[t] @ refit(X, y, weight * others[t], **settings) for t in range(len(X))]) - y


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("targets", [(), (2,)])
def test_held_out_errors_and_their_gradients_match_refits(memory, targets):
    rng = np.random.default_rng(0)
    rows = X, y, weight = random_rows(rng, 40, 6, *targets)
    settings = random_mechanism(rng, 6, *targets) | memory
    q = QuadraticFTRL(6, **settings)
    q.learn(*rows)
    assert_allclose(q.leave_one_out(*rows), left_out(*rows, **settings), atol=1e-10)

    def losses(step):
        moved = settings | {"strength": q.strength + step}
        loo = weight * q.discounts(40) @ left_out(*rows, **moved) ** 2
        return np.array([loo.sum(), (weight @ (progressive(*rows, **moved) - y) ** 2).sum()]) / 2

    gradients = [q.strength_gradient(X, y, weight, method) for method in ("loo", "prequential")]
    assert_allclose(gradients, (losses(1e-5) - losses(-1e-5)) / 2e-5, rtol=1e-6)


@pytest.mark.parametrize("method", ["loo", "prequential"])
@pytest.mark.parametrize("start", [1e-20, 1e12])
def test_tuning_beats_a_fine_grid_from_any_start(method, start):
    X, y, _ = random_rows(np.random.default_rng(1), 30, 12)
    X *= 1e3
    errors = left_out if method == "loo" else lambda *rows, **s: progressive(*rows, **s) - y
    q = QuadraticFTRL(12, start)
    q.learn(X, y)
    strengths = [q.tune(X, y, method=method), *np.logspace(3, 9, 25)]
    assert np.argmin([(errors(X, y, np.ones(30), strength=s) ** 2).sum() for s in strengths]) == 0
    assert_allclose(q.decision, refit(X, y, strength=strengths[0]))


def test_without_a_regularizer_the_interval_is_the_textbook_one():
    X, y, _ = random_rows(np.random.default_rng(2), 12, 3)
    q, new = QuadraticFTRL(3, 1e-30), np.array([1.0, -2.0, 0.5])
    assert q.interval(new) == (-np.inf, np.inf)
    q.learn(X, y)
    x, (squares,), *_ = np.linalg.lstsq(X, y)
    scale = np.sqrt(squares / 9 * (1 + new @ np.linalg.solve(X.T @ X, new)))
    assert_allclose(np.ravel(q.interval(new, 0.9)), stats.t.interval(0.9, 9, new @ x, scale))


@pytest.mark.parametrize(
    ("settings", "noise", "drift"),
    [
        ({}, 0.01, 0),
        ({}, 50, 0),
        ({"discount": 0.99}, 3, 0),
        ({"discount": 0.9}, 3, 0),
        ({"discount": 0.97}, 1, 0.03),
        ({"window": 40}, 3, 0),
        ({"metric": "mean_square", "strength": 0.01}, 3, 0),
    ],
    ids=str,
)
def test_intervals_cover_95_percent(settings, noise, drift):
    rng, covered = np.random.default_rng(3), []
    for _ in range(4):
        X, weight = rng.normal(size=(3000, 5)), rng.uniform(0.5, 2, 3000)
        truth = rng.normal(size=5) + drift * rng.normal(size=X.shape).cumsum(axis=0)
        y = (X * truth).sum(axis=1) + noise * rng.normal(size=3000) / np.sqrt(weight)
        q = QuadraticFTRL(5, **settings)
        for part in np.split(np.arange(3000), 1000):
            lower, upper = q.interval(X[part], weight=weight[part])
            covered.extend((lower < y[part]) & (y[part] < upper))
            q.learn(X[part], y[part], weight[part])
    assert 0.93 < np.mean(covered) < 0.97
