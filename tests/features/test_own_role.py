"""A role that is defined outside the package works wherever the package's own roles do."""

import numpy as np
import pytest

import ftrl
from ftrl.features.roles import ROLES, Bag, register


def split_at_slashes(cell, out):
    for i in range(len(cell)):
        out[i] = 0 if cell[i] == ord("/") else cell[i]
    return len(cell)


class Path(Bag):
    name, views, link = "path", ("folders",), " is under "

    def claims(self, column):
        return bool(column.words) and all(word.startswith("/") for word in column.words)

    def splitter(self):
        return split_at_slashes


@pytest.fixture
def saved(tmp_path):
    rng = np.random.default_rng(0)
    shelves = rng.choice(["shoes", "garden-tools"], 400).tolist()
    rows = [{"url": f"/shop/{shelf}/{i}", "y": shelf == "shoes"} for i, shelf in enumerate(shelves)]
    register(Path())
    ftrl.train(rows, label="y", alpha=0.5).save(tmp_path / "m.ftrl")
    yield tmp_path / "m.ftrl"
    ROLES.pop("path", None)


def test_it_trains_saves_loads_and_predicts(saved):
    model, rows = ftrl.load(saved), [{"url": "/new/shoes"}, {"url": "/garden-tools/x"}]
    weights = model.weights()
    scores = [
        weights["(intercept)"] + weights[f"url is under {s}"] for s in ("shoes", "garden-tools")
    ]
    assert scores[0] > 1 and scores[1] < -1
    assert model.predict(rows) == pytest.approx(1 / (1 + np.exp(-np.array(scores))))
    assert [model.predict_one(row) for row in rows] == model.predict(rows).tolist()


def test_a_model_names_the_role_that_is_not_registered(saved):
    del ROLES["path"]
    with pytest.raises(ftrl.FtrlError, match="'path', which is not registered"):
        ftrl.load(saved)


def test_a_name_is_given_once(saved):
    with pytest.raises(ValueError, match="already a role"):
        register(Path())
