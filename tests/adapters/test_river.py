import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, feature_extraction, metrics, preprocessing

import ftrl
from ftrl.adapters.river import FTRLClassifier, FTRLRegressor


@pytest.mark.parametrize(
    "estimator", [FTRLClassifier(), FTRLClassifier(loss="softmax"), FTRLRegressor()], ids=str
)
def test_rivers_own_checks(estimator):
    assert not estimator._unit_test_skips()
    checks.check_estimator(estimator)


def test_progressive_validation_finds_the_core_models_loss():
    rows = list(datasets.Phishing())
    found = evaluate.progressive_val_score(rows, FTRLClassifier(), metrics.LogLoss())
    core = ftrl.Model(ahead=1)  # it too must read its columns from the first row alone
    runs = [core.learn(*map(list, zip(*part, strict=True))) for part in (rows[:1], rows[1:])]
    expected = sum(run.loss * run.rows for run in runs) / len(rows)
    assert found.get() == pytest.approx(expected, rel=1e-9)


def test_pipelines():
    scaled = preprocessing.StandardScaler() | FTRLRegressor()
    assert evaluate.progressive_val_score(datasets.TrumpApproval(), scaled, metrics.MAE()).get() < 1
    words = feature_extraction.BagOfWords() | FTRLClassifier()
    for text, label in [("win cash now", "spam"), ("see you soon", "ham")] * 20:
        words.learn_one(text, label)
    assert [words.predict_one(text) for text in ("cash!", "you soon")] == ["spam", "ham"]


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("b", "a"), (True, False)])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_any_two_labels_come_back_as_they_were(labels, frame):
    model, X = FTRLClassifier(), frame({"key": ["first", "second"] * 20})
    model.learn_many(X, list(labels) * 20)
    assert list(model.predict_many(X)[:2]) == list(labels)
    assert set(model.predict_proba_one({"key": "first"})) == set(labels)
    with pytest.raises(ftrl.FtrlError, match="third class"):
        model.learn_one({"key": "third"}, 99)


def test_a_refused_row_leaves_no_class_behind():
    model = FTRLClassifier(loss="softmax")
    model.learn_one({"x": 1.0}, "a")
    with pytest.raises(ftrl.FtrlError):
        model.learn_one({"x": 1e99}, "b")
    model.learn_one({"x": 2.0}, "c")
    assert list(model.predict_proba_one({"x": 2.0})) == ["a", "c"]


@pytest.mark.parametrize("kind", [FTRLClassifier, FTRLRegressor])
def test_an_option_changes_by_a_clone_and_never_in_silence(kind):
    model = kind(alpha=0.1)
    with pytest.raises(ftrl.FtrlError, match="l1 is fixed"):
        model.l1 = 5.0
    assert model.clone({"l1": 5.0}).model.settings.learner.l1 == 5.0


@pytest.mark.parametrize(
    "labels", [pd.Series(pd.to_datetime(["2024", "2025"] * 9).as_unit("ns")), [1, "a"] * 9]
)
def test_many_labels_of_any_type_are_the_classes_that_they_are_one_by_one(labels):
    many, single, X = FTRLClassifier(), FTRLClassifier(), pd.DataFrame({"key": ["p", "q"] * 9})
    many.learn_many(X, labels)
    for row, label in zip(X.to_dict("records"), labels, strict=True):
        single.learn_one(row, label)
    assert many.predict_proba_one({"key": "p"}) == single.predict_proba_one({"key": "p"})
