import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftrl

ROWS = [{"site": f"s{i % 7}", "y": "abc"[i % 7 % 3]} for i in range(300)]


@pytest.fixture(scope="module")
def model():
    return ftrl.train(ROWS, label="y")


def test_a_loaded_or_pickled_scorer_predicts_as_its_model(model, tmp_path):
    model.save(tmp_path / "m.ftrl")
    for scorer in ftrl.Scorer.load(tmp_path / "m.ftrl"), pickle.loads(pickle.dumps(model.scorer())):
        assert_array_equal(scorer.predict(ROWS), model.predict(ROWS))
        assert scorer.predict_one(ROWS[0]) == model.predict_one(ROWS[0])
        assert scorer.evaluate(ROWS).loss == model.evaluate(ROWS).loss


def test_scores_are_the_logarithms_of_the_odds(model):
    odds = np.exp(model.scorer().scores(ROWS))
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.predict(ROWS))


def test_a_scorer_is_freed_without_the_garbage_collector(model):
    model.scorer().predict_one(ROWS[0])  # compiling leaves frames behind
    gc.disable()
    try:
        scorer = model.scorer()
        scorer.predict_one(ROWS[0])
        watched = weakref.ref(scorer.core.state)
        del scorer
        assert watched() is None
    finally:
        gc.enable()
