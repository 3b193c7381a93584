"""Streams on which recursive least squares commonly goes wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ridge_oracle import progressive, random_rows, refit

from ftrl import FtrlError, QuadraticFTRL


def test_ten_million_rows_with_an_idle_feature_and_two_collinear_ones():
    rng, q = np.random.default_rng(0), QuadraticFTRL(5, discount=0.999)
    X = np.zeros((100_000, 5))
    for _ in range(100):
        X[:, :3] = rng.standard_normal((len(X), 3))
        X[:, 3] = 3 * X[:, 2]
        y = X @ [1, -2, 0.5, 0.5, 0] + rng.standard_normal(len(X))
        assert np.isfinite(q.learn(X, y)).all()
    assert q.rounds == 10_000_000
    assert_allclose(q.decision, refit(X, y, discount=0.999), atol=1e-11, rtol=0)  # 0.999**1e5 is 0


@pytest.mark.parametrize("dim", [2, 9])
def test_forgetting_does_not_wind_up(dim):
    q, (first, second) = QuadraticFTRL(dim, discount=0.5), np.eye(dim)[:2]
    assert np.isfinite(q.learn(np.tile(first, (2000, 1)), np.full(2000, 2.0))).all()
    assert_allclose(q.decision[:2], [4 / 3, 0])
    q.learn(np.tile(second, (2000, 1)), np.full(2000, 3.0))
    assert_allclose(q.decision[:2], [0, 2], atol=1e-12)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_rank_deficient_start(order):
    q = QuadraticFTRL(2, strength=1e-30)
    q.learn(np.c_[np.ones(6), [5, 5, 5, 6, 7, 9]][:, order], [11.1, 10.9, 11, 13, 15, 19])
    assert_allclose(q.decision[order], [1, 2], rtol=1e-12)


def test_hundreds_of_dependent_one_hot_columns():
    rng = np.random.default_rng(1)
    X = np.hstack([np.eye(size)[rng.integers(size, size=900)] for size in [2, 3, 5] * 12 + [90]])
    y, weight = rng.normal(size=900), rng.uniform(0.1, 3, 900)
    q = QuadraticFTRL(X.shape[1])
    q.learn(X, y, weight)
    q.strength = 0.5  # from the evidence alone, which is singular
    assert_allclose(q.decision, refit(X, y, weight, 0.5), atol=1e-10)


def test_the_edge_of_the_window():
    q, means = QuadraticFTRL(1, strength=1e-30, window=2), []
    for y in 1, 2, 6, 8, 5:
        q.learn([1], y)
        means.append(q.decision[0])
    assert_allclose(means, [1, 1.5, 4, 7, 6.5])


@pytest.mark.parametrize("size", [1e3, 1e8, 1e15, 1e90])
@pytest.mark.parametrize("where", ["feature", "row", "label", "weight"])
@pytest.mark.parametrize(
    "settings", [{}, {"strength": 1e-12}, {"metric": "mean_square", "tolerance": 0}], ids=str
)
def test_an_outlier_leaves_no_trace_once_out_of_the_window(size, where, settings):
    X, y, weight = random_rows(np.random.default_rng(2), 200, 6)
    clean, dirty = (QuadraticFTRL(6, window=50, **settings) for _ in range(2))
    expected = clean.learn(X, y, weight)
    weight[70] = 1
    {"feature": X[70, 2:3], "row": X[70], "label": y[70:71], "weight": weight[70:71]}[where][:] *= (
        size
    )
    assert_allclose(dirty.learn(X, y, weight)[121:], expected[121:], atol=1e-11)
    assert_allclose(dirty.decision, clean.decision, atol=1e-12)


def test_a_window_follows_features_that_come_go_and_shrink():
    rng = np.random.default_rng(3)
    X, y, _ = random_rows(rng, 600, 7)
    X[:, 0] *= rng.random(600) < 0.02
    X[:, 1] *= np.logspace(12, 0, 600)
    predictions = QuadraticFTRL(7, 1e-9, window=30).learn(X, y)
    assert_allclose(predictions[30:], progressive(X, y, strength=1e-9, window=30)[30:], atol=1e-8)


@pytest.mark.parametrize("memory", [{}, {"discount": 0.99}, {"window": 60}], ids=str)
def test_units_do_not_matter_to_the_mean_square_metric(memory):
    rng = np.random.default_rng(4)
    X, y, weight = random_rows(rng, 400, 10)
    X[:, 5:] *= rng.random((400, 5)) < 0.03
    plain, scaled = (
        QuadraticFTRL(10, metric="mean_square", **memory).learn(X * units, y, weight)
        for units in (1, 10.0 ** rng.integers(-30, 30, 10))
    )
    assert_allclose(scaled, plain, atol=1e-9)


def awkward_rows(rng, rows=200):
    """Collinear one-hot columns, a rare one, an idle one, and wild units."""
    X = np.c_[np.ones(rows), np.eye(3)[rng.integers(3, size=rows)], rng.normal(size=(rows, 5))]
    X[5:, 4], X[:, 5], X[:, 6], X[:, 7] = 0, 0, 1e6 * X[:, 6], 1e-6 * X[:, 7]
    return X, rng.normal(size=rows), rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("count", [0, 1, 5, 120, 197, 200])
@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize("metric", [None, "mean_square"])
def test_removing_rows_equals_a_refit(count, awkward, metric):
    rng = np.random.default_rng(count)
    X, y, weight = awkward_rows(rng) if awkward else random_rows(rng, 200, 9, 2)
    q = QuadraticFTRL(9, metric=metric)
    q.learn(X, y, weight)
    for part in np.array_split(np.arange(count), 3):
        q.remove(X[part], y[part], weight[part])
    rest = X[count:], y[count:], weight[count:]
    assert_allclose(X @ q.decision, X @ refit(*rest, metric=metric), atol=1e-9)
    fresh = QuadraticFTRL(9, metric=metric)
    fresh.learn(*rest)
    assert_allclose(q.minimum, fresh.minimum, atol=1e-9)


def test_rows_can_be_removed_one_by_one_to_the_last():
    X, y, weight = awkward_rows(np.random.default_rng(5), 60)
    q = QuadraticFTRL(9, metric="mean_square")
    q.learn(X, y, weight)
    for t in range(1, 61):
        q.remove(X[t - 1], y[t - 1], weight[t - 1])
        assert_allclose(
            X @ q.decision, X @ refit(X[t:], y[t:], weight[t:], metric="mean_square"), atol=1e-7
        )


def test_removals_that_cannot_be_right_are_refused():
    X, y, _ = random_rows(np.random.default_rng(6), 30, 3)
    q = QuadraticFTRL(3)
    q.learn(X, y)
    before = q.decision
    for rows in (10 * X[0], y[0]), (X[0], 100.0), (np.r_[X, X[:1]], np.r_[y, y[:1]]):
        with pytest.raises(FtrlError, match="not all learned"):
            q.remove(*rows)
    assert_allclose(q.decision, before, rtol=0)
    q.learn([1e12, 0, 0], 1)
    with pytest.raises(FtrlError, match="dwarf"):
        q.remove([1e12, 0, 0], 1)


@pytest.mark.parametrize("cut", [0, 1, 100, 200])
@pytest.mark.parametrize("metric", [None, "mean_square"])
def test_merging_equals_a_refit(cut, metric):
    X, y, weight = awkward_rows(np.random.default_rng(7))
    first, second = QuadraticFTRL(9, 2.0, metric), QuadraticFTRL(9, 50.0)
    first.learn(X[:cut], y[:cut], weight[:cut])
    second.learn(X[cut:], y[cut:], weight[cut:])
    assert_allclose(
        X @ first.merge(second).decision, X @ refit(X, y, weight, 2.0, metric), atol=1e-11
    )


@pytest.mark.parametrize("memory", [{"discount": 0.9}, {"window": 5}])
def test_a_learner_that_forgets_neither_removes_nor_merges(memory):
    q = QuadraticFTRL(1, **memory)
    for edit in lambda: q.remove([1], 1), lambda: q.merge(q), lambda: QuadraticFTRL(1).merge(q):
        with pytest.raises(FtrlError, match="discount or a window"):
            edit()
