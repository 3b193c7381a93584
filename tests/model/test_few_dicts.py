"""A short list of dicts takes the path of single rows, and gets what a batch would get."""

import warnings

import numpy as np
import pytest
from helpers import clicks

import ftrl


@pytest.fixture(params=["model", "scorer"])
def warm(request):
    def made(rows, **options):
        model = ftrl.train(rows, label="y", **options)
        model = model if request.param == "model" else model.scorer()
        model.predict(rows[:1])
        return model

    return made


@pytest.mark.parametrize("learner", ["adaptive", "proximal"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_predictions_are_those_of_a_batch(warm, learner, classes, monkeypatch):
    rows = [row | {"y": "abc"[(i + row["y"]) % classes]} for i, row in enumerate(clicks())]
    model, asked = warm(rows, learner=learner), [*rows[:60], {}]
    expected = model.predict(asked, threads=1)
    monkeypatch.delattr("ftrl.model.scorer.Scoring")  # so the batch path cannot be taken
    np.testing.assert_array_equal(model.predict(asked), expected)


def test_a_row_that_needs_more_room_or_is_bad(warm):
    model, rows = warm(clicks()), [{"city": "7"}, {"city": "x" * 100_000}, {"price": 5}]
    np.testing.assert_array_equal(model.predict(rows), model.predict(rows, threads=1))
    with pytest.raises(ftrl.FtrlError, match="row 2, column 'price'"):
        model.predict([{"price": 1}, {"price": 1e99}])


@pytest.mark.parametrize("change", [{"city": "Atlantis"}, {"citty": "7"}])
def test_unseen_values_still_get_their_warning(warm, change):
    model = warm(clicks())
    with warnings.catch_warnings(action="error"):
        model.predict(clicks(30, seed=1))
    with pytest.warns(ftrl.FtrlWarning, match=next(iter(change))):
        model.predict([row | change for row in clicks(30, seed=1)])
