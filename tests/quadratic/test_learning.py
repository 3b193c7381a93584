import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ridge_oracle import progressive, random_mechanism, random_psd, random_rows, refit

from ftrl import FtrlError, QuadraticFTRL

MEMORIES = [{}, {"discount": 0.97}, {"window": 1}, {"window": 37}, {"discount": 0.9, "window": 20}]


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("shape", [(1,), (7,), (8,), (19,), (6, 3), (9, 11)], ids=str)
@pytest.mark.parametrize("unit_free", [False, True])
def test_predictions_and_decision_equal_refits(memory, shape, unit_free):
    rng = np.random.default_rng(shape)
    X, y, weight = random_rows(rng, 120, *shape)
    settings = (
        random_mechanism(rng, *shape) | memory | ({"metric": "mean_square"} if unit_free else {})
    )
    expected = progressive(X, y, weight, **settings)
    lags = unit_free or "discount" in memory
    for options, slack in ({"tolerance": 0}, 0), ({}, lags * 1e-3 * y.std(axis=0).min()):
        q = QuadraticFTRL(shape[0], **settings, **options)
        assert_allclose(q.learn(X, y, weight), expected, atol=1e-9 + slack, rtol=0)
        assert_allclose(q.decision, refit(X, y, weight, **settings), atol=1e-10)


@pytest.mark.parametrize(
    ("dim", "half_life", "strength"), [(40, 700, 1), (40, 20, 1), (12, 5, 30), (12, 300, 1e4)]
)
def test_a_lagging_regularizer_stays_within_its_tolerance(dim, half_life, strength):
    rng = np.random.default_rng(dim)
    X, y, _ = random_rows(rng, 500, dim)
    X[:300, 0], X[:, 1], X[:, 2], y = 0, X[:, 3], 1, y + 100
    settings = {"discount": 0.5 ** (1 / half_life), "strength": strength}
    errors = QuadraticFTRL(dim, **settings).learn(X, y) - progressive(X, y, **settings)
    assert np.abs(errors).max() < 1e-3 * y.std()


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_rare_features_stay_within_the_tolerance_of_the_mean_square_metric(memory):
    rng = np.random.default_rng(0)
    X, y, weight = random_rows(rng, 400, 30)
    X[:, 3:] *= rng.random((400, 27)) < 0.01
    settings = {"strength": 0.1, "metric": "mean_square", "center": rng.normal(size=30), **memory}
    errors = QuadraticFTRL(30, **settings).learn(X, y, weight) - progressive(
        X, y, weight, **settings
    )
    assert np.abs(errors).max() < 1e-3 * y.std()


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("metric", [None, "mean_square"])
def test_batches_reading_and_saving_change_no_bit(memory, metric):
    rng = np.random.default_rng(0)
    X, y, weight = random_rows(rng, 300, 11)
    X[:, 4] *= rng.random(300) < 0.03
    settings = {"dim": 11, "strength": 0.01, "metric": metric, **memory}
    whole, q, predictions = QuadraticFTRL(**settings), QuadraticFTRL(**settings), []
    for part in np.split(np.arange(300), np.sort(rng.integers(0, 300, 90))):
        predictions.append(q.learn(X[part], y[part], weight[part]))
        assert np.isfinite(q.minimum)
        saved, q = pickle.loads(pickle.dumps(q)).arrays(), QuadraticFTRL(**settings)
        q.restore(saved)
    assert_array_equal(np.concatenate(predictions), whole.learn(X, y, weight))
    assert_array_equal(q.decision, whole.decision)


def test_the_second_thread_of_a_long_wide_batch_changes_no_bit():
    rows = random_rows(np.random.default_rng(0), 9000, 40)
    whole, q = QuadraticFTRL(40), QuadraticFTRL(40)
    pieces = [
        q.learn(*(part[start : start + 999] for part in rows)) for start in range(0, 9000, 999)
    ]
    assert_array_equal(whole.learn(*rows), np.concatenate(pieces))
    assert_array_equal(whole.evidence.factor, q.evidence.factor)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_a_label_never_changes_predictions_up_to_its_own(memory):
    X, y, _ = random_rows(np.random.default_rng(1), 90, 9)
    changed = np.where(np.arange(90) == 61, 1e18, y)
    first, second = (QuadraticFTRL(9, **memory).learn(X, labels) for labels in (y, changed))
    assert_array_equal(first[:62], second[:62])


@pytest.mark.parametrize("memory", [{}, {"discount": 0.8}, {"window": 4, "discount": 0.9}], ids=str)
@pytest.mark.parametrize("targets", [(), (2,)])
def test_general_losses_mix_with_rows(memory, targets):
    rng, dim = np.random.default_rng(2), 6
    q, losses = QuadraticFTRL(dim, 0.7, **memory, tolerance=0), []
    x = np.zeros((dim, *targets))
    for general in rng.random(40) < 0.3:
        if general:  # its gradient lies outside the range of its curvature
            losses.append(
                (random_psd(rng, dim, rng.integers(3)), rng.normal(size=x.shape), rng.normal())
            )
            q.observe(*losses[-1])
        else:
            a, y = rng.normal(size=dim), rng.normal(size=targets)
            losses.append((np.outer(a, a), -np.multiply.outer(a, y), y**2 / 2))
            assert_allclose(q.learn(a, y), [a @ x], atol=1e-11)
        kept = losses[::-1][: memory.get("window")]
        Q, b, c = (
            sum(memory.get("discount", 1) ** age * loss[part] for age, loss in enumerate(kept))
            for part in range(3)
        )
        x = -np.linalg.solve(0.7 * np.eye(dim) + Q, b)
        assert_allclose(q.decision, x, atol=1e-11)
        assert_allclose(q.minimum, c + (b * x).sum(axis=0) / 2, atol=1e-10)
    assert_allclose(q.evidence.Q, Q, atol=1e-11)
    assert_allclose(q.evidence.b, b, atol=1e-11)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_the_mechanism_changes_without_the_data(memory):
    rng = np.random.default_rng(3)
    X, y, weight = random_rows(rng, 100, 5)
    q, mechanism = QuadraticFTRL(5, strength=1e30, **memory), random_mechanism(rng, 5)
    q.learn(X[:60], y[:60], weight[:60])
    other = q.with_mechanism(strength=3.0)
    q.strength, q.metric, q.center = mechanism.values()
    q.learn(X[60:], y[60:], weight[60:])
    assert_allclose(q.decision, refit(X, y, weight, **mechanism, **memory), atol=1e-11)
    assert_allclose(other.decision, refit(X[:60], y[:60], weight[:60], 3.0, **memory), atol=1e-11)


def test_a_row_without_a_label_is_predicted_and_teaches_nothing():
    predictions = QuadraticFTRL(1, 1e-30).learn(np.c_[1:6], [2, 4, np.nan, 8, 10])
    assert_allclose(predictions, [0, 4, 6, 8, 10])


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"strength": 0}, "strength"),
        ({"strength": np.nan}, "strength"),
        ({"metric": [[1, 2], [2, 1]]}, "metric must be positive definite"),
        ({"metric": [1, 0]}, "metric must be positive definite"),
        ({"metric": [[1, 0.5], [0, 1]]}, "metric must be symmetric"),
        ({"center": [1, 2, 3]}, "center"),
        ({"discount": 1.5}, "discount"),
        ({"window": 0}, "window"),
        ({"window": 2.5}, "window"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, name):
    with pytest.raises(FtrlError, match=name):
        QuadraticFTRL(2, **settings)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("observe", ([[1, 0], [0, -1e-6]], [0, 0]), "Q must be positive semidefinite"),
        ("observe", (-np.eye(2), [0, 0]), "Q must be positive semidefinite"),
        ("observe", (np.eye(2), [0, 0, 0]), "b must have shape"),
        ("learn", ([[1, 1], [1, np.nan]], [1, 1]), r"X\[1, 1\] is nan"),
        ("learn", ([[1, 1e200]], [1]), r"X\[0, 1\] is 1e\+200"),
        ("learn", ([[1, 1]], [np.inf]), r"y\[0\] is inf"),
        ("learn", ([[1, 1]], [1], [-2]), "weight must not be negative"),
        ("learn", ([[1, 1e90]], [1], [1e90]), "weighted size"),
        ("learn", ([[1, 1, 1]], [1]), "X must have shape"),
        ("learn", ([[1, 1]], [1, 2]), "y must have shape"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(method, arguments, message):
    q = QuadraticFTRL(2)
    q.learn([[1, 2]], [3])
    with pytest.raises(FtrlError, match=message):
        getattr(q, method)(*arguments)
    assert q.rounds == 1
    assert_allclose(q.decision, [0.5, 1])
