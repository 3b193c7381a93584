"""With ``ahead``, a row's prediction uses only the labels that would have been known."""

import numpy as np
import pytest
from helpers import progressive, same_bits
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl.io import batches


def wandering(rows=1500):
    rng = np.random.default_rng(0)
    return {"site": rng.choice(list("abc"), rows), "y": rng.normal(size=rows).cumsum() + 200}


@pytest.mark.parametrize("ahead", [1, 2, 24, 400])
def test_a_label_first_shows_so_many_rows_later(tmp_path, monkeypatch, ahead):
    monkeypatch.setattr(batches, "BATCH_CELLS", 256)
    table = wandering()
    before = progressive(table, tmp_path, label="y", ahead=ahead)
    table["y"][1050] += 2
    after = progressive(table, tmp_path, label="y", ahead=ahead)
    assert np.flatnonzero(before != after)[0] == 1050 + ahead


def test_the_figures_and_the_model_are_those_of_a_loop_with_late_labels(tmp_path):
    table, ahead = wandering(400), 24
    rows = [{"site": str(site)} for site in table["site"]]
    slow, expected = ftrl.Model(ahead=ahead, loss="squared"), []
    for t in range(len(rows) + ahead):
        if t >= ahead:
            slow.learn_one(rows[t - ahead], table["y"][t - ahead])
        expected += [slow.predict_one(row) for row in rows[t : t + 1]]
    assert_allclose(progressive(table, tmp_path, label="y", ahead=ahead), expected, rtol=1e-6)
    model = ftrl.train(table, label="y", ahead=ahead)
    assert model.summary.rmse == pytest.approx(np.sqrt(np.mean((table["y"] - expected) ** 2)))
    assert model.rows == 400
    assert_array_equal(model.predict(rows), slow.predict(rows))


def test_a_late_class_changes_no_bit():
    rows = [{"x": f"v{i % 5}", "y": "abc"[i % (2 + (i > 1100))]} for i in range(1300)]
    one_by_one = ftrl.train(rows[:1000], label="y", loss="softmax", ahead=30)
    for row in rows[1000:]:
        one_by_one.learn_one(row)
    assert same_bits(one_by_one, ftrl.train(rows, label="y", loss="softmax", ahead=30))
