"""Models saved by earlier versions open whole. Add fixtures; never write one again.

Each was trained on the first 150 rows of the simulated example. Beside it are its predictions on
the next rows.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import ftrl

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.ftrl")), ids=lambda path: path.stem)
def test_a_saved_model_predicts_as_it_did_and_continues(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), ftrl.load(path)
    with open(FIXTURES / "next_rows.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert model.rows == 150
    assert list(model.weights(top=3)) == expected["largest"]
    np.testing.assert_allclose(model.predict(rows), expected["predictions"], rtol=1e-6)
    model.learn(rows)
    assert model.rows == 170
    assert np.isfinite(model.predict(rows)).all()
