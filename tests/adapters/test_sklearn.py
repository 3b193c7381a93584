import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import ftrl
from ftrl.adapters.sklearn import FTRLClassifier, FTRLRegressor

WEIGHT_IS_NOT_REPETITION = {
    f"check_sample_weight_equivalence_on_{kind}_data": "an online learner takes one step a row"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(
    "estimator",
    [FTRLClassifier(), FTRLRegressor(), FTRLClassifier(alpha=0.5), FTRLRegressor(learner="ridge")],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    expected = {} if estimator.learner == "ridge" else WEIGHT_IS_NOT_REPETITION
    estimator_checks.check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("FTRL", estimator)


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    site, word, price = rng.integers(0, 9, 900), rng.integers(0, 2, 900), rng.gamma(2, 9, 900)
    X = pd.DataFrame({
        "site": [f"s{s}" for s in site],
        "review": np.where(word, "a great deal", "a poor deal"),
        "price": np.where(rng.random(900) < 0.1, np.nan, price),
    })  # fmt: skip
    return X, np.where(3 * word + site % 2 + rng.logistic(size=900) > 2, "buy", "Buy")


def test_a_raw_frame_gives_the_core_models_predictions(shop):
    (X, y), weights = shop, np.arange(900) % 3 + 1.0
    fitted = FTRLClassifier(text="review").fit(X, y, sample_weight=weights)
    core = ftrl.train(X, y == "buy", text="review", weight=weights)
    assert fitted.classes_.tolist() == ["Buy", "buy"]
    assert fitted.feature_names_in_.tolist() == ["site", "review", "price"]
    assert_array_equal(fitted.predict_proba(X)[:, 1], core.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))
    polars = FTRLClassifier(text="review").fit(pl.DataFrame(X.to_dict("list")), y, weights)
    assert_array_equal(polars.predict_proba(X), fitted.predict_proba(X))
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(fitted.predict_proba(X.to_numpy()), fitted.predict_proba(X))


def test_partial_fits_add_up_to_one_fit():
    X, y = datasets.make_blobs(
        300, centers=4, random_state=0
    )  # the first 100 rows show what the columns are
    y, parts = np.array([7, 3, 9, 5])[y], FTRLClassifier()
    for start, stop in (0, 100), (100, 101), (101, 300):
        parts.partial_fit(X[start:stop], y[start:stop], classes=[3, 5, 7, 9])
    assert_array_equal(parts.predict_proba(X), FTRLClassifier(passes=1).fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="List it"):
        parts.partial_fit(X[:1], [4])


def test_searches_and_pipelines(shop):
    X, y = shop
    pipeline = make_pipeline(OneHotEncoder(), FTRLClassifier())
    search = GridSearchCV(pipeline, {"ftrlclassifier__alpha": [1e-4, 0.3]}, scoring="neg_log_loss")
    assert search.fit(X[["site", "review"]], y).best_params_ == {"ftrlclassifier__alpha": 0.3}


def test_rows_sorted_by_class_are_shuffled():
    X, y = datasets.load_iris(return_X_y=True)
    mixed, kept = (cross_val_score(FTRLClassifier(shuffle=s), X, y).mean() for s in (None, False))
    assert mixed > max(kept, 0.75)


def test_the_default_regressor_learns():
    X, y = datasets.make_regression(400, 10, noise=10, bias=50, random_state=0)
    assert FTRLRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_ridge_has_scikit_learns_coefficients():
    X = scipy.sparse.random(200, 6, 0.5, "csr", rng=0)
    y = X @ np.arange(6.0) + np.random.default_rng(0).normal(size=200)
    ours = FTRLRegressor(learner="ridge", alpha=3.0, intercept=False).fit(X, y)
    theirs = linear_model.Ridge(3.0, fit_intercept=False).fit(X.toarray(), y)
    assert_allclose(ours.coef_, theirs.coef_)


def test_coefficients_give_the_scores():
    X, y = datasets.make_blobs(200, centers=3, random_state=1)
    fitted = FTRLClassifier(alpha=0.2).fit(X, y)
    assert_allclose(X @ fitted.coef_.T + fitted.intercept_, fitted.decision_function(X))


def test_a_matrix_is_learned_as_its_table_is():
    X, y = datasets.make_friedman1(1500, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    expected = FTRLRegressor().fit(frame, y).predict(frame)
    assert_array_equal(FTRLRegressor().fit(X, y).predict(X), expected)
    scaled = make_pipeline(StandardScaler(), FTRLRegressor()).fit(X, y)
    assert_allclose(scaled.predict(X), expected, atol=0.01 * y.std())
    assert_array_equal(scaled[-1].predict(scipy.sparse.csr_array(X)), scaled[-1].predict(X))


def test_the_default_learner_s_coefficients_are_those_of_the_best_line():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(900, 5, 4000), rng.integers(0, 9, 4000), rng.random(4000) < 0.3]
    y = X @ [-0.4, 1.0, 3.0] + rng.normal(size=4000)
    fitted = FTRLRegressor().fit(X, y)
    assert_allclose(fitted.coef_, [-0.4, 1.0, 3.0], rtol=0.05)
    assert np.mean((X @ fitted.coef_ + fitted.intercept_ - y) ** 2) < 1.05


def test_a_loss_of_the_wrong_kind_is_refused():
    X, y = datasets.make_blobs(30, centers=3, random_state=1)
    assert not hasattr(FTRLClassifier(loss="hinge"), "predict_proba")
    for estimator in FTRLClassifier(loss="hinge"), FTRLRegressor(loss="logistic"):
        with pytest.raises(ValueError, match="does not suit"):
            estimator.fit(X, y)


@pytest.mark.parametrize("container", [np.array, pd.Index, pd.Series, set])
def test_names_of_columns_may_come_in_any_container(shop, container):
    X, y = shop
    names = {"ignore": ["price", "review"], "cross": ["site:site"], "text": []}
    expected = FTRLClassifier(**names).fit(X, y).predict_proba(X)
    found = clone(FTRLClassifier(**{role: container(value) for role, value in names.items()}))
    assert_array_equal(found.fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("change", [{"l1": 1e6}, {"loss": "huber"}, {"ignore": "site"}], ids=str)
def test_a_changed_option_is_refused_by_partial_fit_and_taken_by_fit(shop, change):
    X, y = shop[0], (shop[1] == "buy") * 9.0
    regressor = FTRLRegressor(alpha=0.1).partial_fit(X, y).set_params(threads=1)
    with pytest.raises(ValueError, match=f"{next(iter(change))} has changed"):
        regressor.partial_fit(X, y).set_params(**change).partial_fit(X, y)
    assert regressor.model_.rows == 2 * len(y)
    expected = FTRLRegressor(alpha=0.1, **change).fit(X, y).predict(X)
    assert_array_equal(regressor.fit(X, y).predict(X), expected)


def test_the_defaults_are_those_of_train_and_a_scaler_does_no_harm():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 24, 3000), rng.integers(0, 2, 3000), rng.uniform(40, 41, 3000)]
    y = np.sin(X[:, 0] / 2 + 2 * X[:, 1]) * (X[:, 2] - 39) + 0.1 * rng.normal(size=3000)
    plain = FTRLRegressor().fit(X[:2000], y[:2000])
    assert plain.predict(X).tolist() == ftrl.train(X[:2000], y[:2000]).predict(X).tolist()
    scaled = make_pipeline(StandardScaler(), FTRLRegressor()).fit(X[:2000], y[:2000])
    assert scaled.score(X[2000:], y[2000:]) > plain.score(X[2000:], y[2000:]) - 0.01 > 0.9


def test_factors_can_be_asked_for():
    rng = np.random.default_rng(0)
    ids, tastes = rng.integers(0, 30, (2, 1500)), rng.normal(size=(2, 30))
    X = pd.DataFrame({"user": ids[0], "item": ids[1]}).astype("category")
    model = FTRLRegressor(factors="user:item").fit(X, tastes[0, ids[0]] * tastes[1, ids[1]])
    assert set(model.model_.describe()["added"]["factors"]) == {"user", "item"}
