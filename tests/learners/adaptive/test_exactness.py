"""Batches, threads, saving and single rows never change a bit."""

import pickle

import numpy as np
import pytest
from adaptive_tables import clicks, learned, shop
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import ftrl
from ftrl.io import batches

TABLE, SCORE = shop(2600)
LABELS = {
    "logistic": clicks(SCORE),
    "squared": 50 + 7 * SCORE,
    "poisson": np.random.default_rng(2).poisson(np.exp(SCORE - 1)),
    "softmax": np.where(np.arange(2600) % 900 == 899, 3, np.digitize(SCORE, [-0.5, 0.5])),
}
OPTIONS = [{}, {"ahead": 1}, {"ahead": 150, "sparsity": 1}, {"cross": "auto"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("loss", LABELS)
def test_any_way_of_feeding_gives_one_model(loss, options, monkeypatch):
    y = LABELS[loss]
    whole = learned(TABLE[:1000], y[:1000], loss=loss, **options)
    start = pickle.dumps(whole)
    whole.learn(TABLE[1000:], y[1000:], threads=2)

    pieces = pickle.loads(start)
    for row, label in zip(TABLE[1000:2100].to_dict("records"), y[1000:2100].tolist(), strict=True):
        pieces.predict_one(row)
        pieces.learn_one(row, label)
    pieces = pickle.loads(pickle.dumps(pieces))
    monkeypatch.setattr(batches, "BATCH_CELLS", 300)
    pieces.learn(TABLE[2100:], y[2100:], threads=1)

    assert pieces.weights() == whole.weights()
    assert_array_equal(pieces.predict(TABLE[:200]), whole.predict(TABLE[:200]))


def test_sampled_tuning_resumes_exactly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 3))
    y = clicks(X[:, 0])
    pieces = pickle.loads(pickle.dumps(learned(X[:99_999], y[:99_999], passes=1)))
    pieces.learn(X[99_999:], y[99_999:])
    assert pieces.weights() == learned(X, y, passes=1).weights()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_progressive_prediction_is_the_frozen_one_before_the_row(options, tmp_path):
    y = LABELS["logistic"]
    model = learned(TABLE[:2000], y[:2000], **options)
    before = model.predict(TABLE[2000:2001])[0]
    model.learn(TABLE[2000:], y[2000:], predictions=tmp_path / "p.csv")
    assert np.loadtxt(tmp_path / "p.csv", skiprows=1)[0] == before


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_rows_of_weight_zero_are_not_learned(options):
    y, kept = LABELS["squared"], np.arange(len(TABLE)) % 7 != 3
    weighted = ftrl.Model(**options)
    weighted.learn(TABLE, np.where(kept, y, 1e9), kept * 1.0)
    assert weighted.weights() == learned(TABLE[kept], y[kept], **options).weights()


def test_exported_weights_give_the_score():
    rng = np.random.default_rng(0)
    X = rng.normal([0, 500, 0], [1, 20, 1e-3], (2000, 3)) * (rng.random((2000, 3)) < [0.3, 1, 1])
    model = learned(csr_array(X), 1000 + X @ [2, 0.1, 900] + rng.normal(size=2000), cross="none")
    weights = model.weights()
    by_hand = weights["(intercept)"] + X @ [weights[name] for name in "012"]
    assert_allclose(model.predict(X), by_hand, rtol=1e-12)


@pytest.mark.parametrize(
    "settings", [{"ahead": 0}, {"ahead": 1.5}, {"sparsity": -1}, {"ahead": np.nan}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ftrl.FtrlError, match=next(iter(settings))):
        ftrl.Adaptive(**settings)
