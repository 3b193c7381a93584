"""An offset is added to the score, in training and in use."""

import numpy as np
import pandas as pd
import pytest

import ftrl

rng = np.random.default_rng(0)
X, Z, NOISE = rng.normal(size=(3, 2000))
TABLE = pd.DataFrame({"x": X, "z": Z, "base": rng.normal(0, 50, 2000)})


@pytest.mark.parametrize("learner", ["adaptive", "proximal", "ridge"])
def test_an_offset_is_as_good_as_taking_it_from_the_label(learner, tmp_path):
    rest = 3 * X * Z + X + NOISE
    options = {"learner": learner, "output": tmp_path / "m"}
    apart = ftrl.train(TABLE, rest, ignore="base", **options).predict(TABLE) + TABLE.base
    ftrl.train(TABLE, rest + TABLE.base, offset="base", **options)
    model = ftrl.load(tmp_path / "m")
    found = model.predict(TABLE)
    assert np.std(found - TABLE.base - rest) < 1.1 * np.std(apart - TABLE.base - rest)
    assert model.predict(TABLE.assign(base=TABLE.base + 7)) == pytest.approx(found + 7)
    assert model.predict_one(TABLE.iloc[0].to_dict()) == pytest.approx(found[0])
    assert sum(model.contributions(TABLE).values()) == pytest.approx(found)


def test_the_log_of_an_exposure_gives_a_model_of_rates():
    exposure, rate = rng.uniform(0.1, 50, 2000), np.exp(0.5 * X * Z.clip(-1, 1))
    table = TABLE.assign(base=np.log(exposure), y=rng.poisson(exposure * rate))
    model = ftrl.train(table, label="y", loss="poisson", offset="base")
    assert np.std(model.predict(table.assign(base=0)) - rate) < 0.3 * np.std(rate)
