"""Every loss finds its own target, whatever the units."""

import numpy as np
import pytest
from adaptive_tables import best_loss, clicks, learned, log_loss, shop
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

import ftrl

TABLE, SCORE = shop(12_000)
PAST, FUTURE = slice(8000), slice(8000, None)
NOISE = np.random.default_rng(3).normal(size=len(SCORE))


def forecast(y, weight=None, **options):
    model = ftrl.Model(**options)
    model.learn(TABLE[PAST], y[PAST], weight)
    return model.predict(TABLE[FUTURE])


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("ahead", [None, 1, 1000])
def test_logistic_nears_the_true_model(ahead):
    y = clicks(SCORE)
    assert log_loss(y[FUTURE], forecast(y, ahead=ahead)) < 1.02 * best_loss(
        y[FUTURE], SCORE[FUTURE]
    )


def test_hinge_classifies_nearly_as_well_as_the_truth():
    y = clicks(2 * SCORE)
    right = np.mean((forecast(y, loss="hinge") > 0) == y[FUTURE])
    assert right > np.mean((SCORE > 0)[FUTURE] == y[FUTURE]) - 0.015


def test_softmax_nears_the_true_model():
    chances = softmax(np.outer(SCORE, [-1, 0, 1, 0.5]), axis=1)
    y = (np.random.default_rng(4).random((len(SCORE), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    model = learned(TABLE[PAST], y[PAST], loss="softmax")
    truth = -np.log(chances[np.arange(len(y)), y])[FUTURE].mean()
    assert model.evaluate(TABLE[FUTURE], y[FUTURE]).loss < 1.02 * truth


def test_squared_finds_the_mean():
    assert rms(forecast(SCORE + NOISE) - SCORE[FUTURE]) < 0.2


def test_huber_shrugs_off_outliers():
    y = SCORE + NOISE + 1000 * (np.arange(len(SCORE)) % 50 == 20)
    assert rms(forecast(y, loss="huber") - SCORE[FUTURE]) < 0.35
    assert rms(forecast(y, loss="huber", delta=1.5) - SCORE[FUTURE]) < 0.35


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
def test_quantile_is_covered(level):
    y = 40 * (SCORE + NOISE)
    predicted = forecast(y, loss="quantile", quantile=level)
    assert np.mean(y[FUTURE] < predicted) == pytest.approx(level, abs=0.025)
    assert np.corrcoef(predicted, SCORE[FUTURE])[0, 1] > 0.96


@pytest.mark.parametrize("mean", [0.1, 5.0, 1e4])
def test_poisson_finds_the_rate(mean):
    y = np.random.default_rng(5).poisson(mean * np.exp(SCORE))
    assert rms(np.log(forecast(y, loss="poisson") / mean) - SCORE[FUTURE]) < 0.3


@pytest.mark.parametrize("ahead", [None, 1])
@pytest.mark.parametrize("loss", ["squared", "huber", "quantile", "poisson"])
def test_the_label_s_units_do_not_matter(loss, ahead):
    y, shift = np.exp(SCORE + NOISE / 2), 0 if loss == "poisson" else 1e5
    y -= loss != "poisson"  # labels that are never negative would get a floor
    plain = forecast(y, loss=loss, ahead=ahead)
    for factor in 2.0**-40, 2.0**40:
        scaled = forecast((y + shift) * factor, loss=loss, ahead=ahead)
        assert_allclose(scaled / factor - shift, plain, rtol=1e-4, atol=1e-4)


def test_weights_count_by_their_ratio_alone():
    y = clicks(SCORE)
    weights = np.where(y, 4.0, 1.0)[PAST]
    plain, light, heavy = forecast(y), forecast(y, weights * 1e-9), forecast(y, weights * 1e9)
    assert np.mean(np.log(heavy / (1 - heavy) * (1 - plain) / plain)) == pytest.approx(
        np.log(4), abs=0.15
    )
    assert rms(light - heavy) < 0.01


SIZES = st.sampled_from([0.0, 1e-300, 1e-30, 1.0, 3.0, 1e30])


@pytest.mark.parametrize(
    "loss", ["logistic", "softmax", "squared", "huber", "quantile", "poisson", "hinge"]
)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.lists(SIZES, min_size=1, max_size=4),
    seed=st.integers(0, 99),
    ahead=st.sampled_from([None, 1]),
)
def test_no_value_poisons_the_state(loss, sizes, seed, ahead):
    rng = np.random.default_rng(seed)
    X = rng.choice(sizes, (150, 3)) * rng.choice([-1, 1], (150, 3))
    y = rng.choice(sizes, 150) * (1 if loss == "poisson" else rng.choice([-1, 1], 150))
    model = ftrl.Model(loss=loss, ahead=ahead, cross="auto" if seed % 2 else ())
    model.learn(
        X, y > 0 if model.core.labels.loss.classifies else y, rng.choice([*sizes, 1.0], 150)
    )
    saved = model.core.state.saved(len(model.core.vocabulary))
    assert all(np.isfinite(array).all() for array in saved.values())
    assert np.isfinite(model.predict(X)).all()
