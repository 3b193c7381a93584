"""A model that learns from a sample of the negatives predicts for all the rows."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import clicks, progressive
from scipy.special import expit, logit

import ftrl


def population(count, seed):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(2, 10))
    a, b, x = *rng.integers(10, size=(2, count)), rng.normal(size=count)
    chances = expit(0.7 * (effects[0, a] + effects[1, b] + x) - 5)
    columns = {"a": np.array(list("abcdefghij"))[a], "b": np.array(list("abcdefghij"))[b], "x": x}
    return pd.DataFrame(columns | {"y": (rng.random(count) < chances).astype(int)})


def test_a_fiftieth_of_the_negatives_costs_under_a_percent():
    everything, later = population(300_000, 1), population(100_000, 2)
    kept = everything[(everything.y == 1) | (np.random.default_rng(3).random(300_000) < 0.02)]
    full = ftrl.train(everything, label="y").evaluate(later).loss
    assert ftrl.train(kept, label="y", negative_rate=0.02).evaluate(later).loss < 1.01 * full
    assert ftrl.train(kept, label="y").evaluate(later).loss > 3 * full


@pytest.mark.parametrize("learner", ["adaptive", "proximal"])
def test_every_prediction_is_shifted_and_nothing_learned_is(learner, tmp_path):
    rows, shift, more = clicks(), math.log(0.1), clicks(20, seed=1)
    options = {"label": "y", "learner": learner}
    plain = ftrl.train(rows, **options)
    ftrl.train(rows, negative_rate=0.1, **options).save(tmp_path / "m.ftrl")
    sampled = ftrl.train(more, resume=tmp_path / "m.ftrl")
    plain.learn(more), plain.learn_one(rows[0]), sampled.learn_one(rows[0])

    expected = expit(logit(plain.predict(more)) + shift)
    assert sampled.predict(pd.DataFrame(more)) == pytest.approx(expected)
    assert [sampled.predict_one(row) for row in more] == pytest.approx(expected)
    assert ftrl.explain(sampled, more[0], replay=False).prediction == pytest.approx(expected[0])
    weights = plain.weights()
    weights["(intercept)"] += shift
    assert sampled.weights() == sampled.weights() == pytest.approx(weights)
    shifted = progressive(rows, tmp_path, negative_rate=0.1, **options)
    assert logit(shifted) == pytest.approx(logit(progressive(rows, tmp_path, **options)) + shift)


@pytest.mark.parametrize(
    "options",
    [{"negative_rate": rate} for rate in (0, 1.5, math.nan)]
    + [{"negative_rate": 0.5} | other for other in ({"label": "price"}, {"intercept": False})],
)
def test_a_rate_that_means_nothing_is_refused(options):
    with pytest.raises(ftrl.FtrlError, match=r"negative.rate"):
        ftrl.train(clicks(), **{"label": "y"} | options)
