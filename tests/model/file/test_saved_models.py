"""Models saved by earlier versions open whole. Add fixtures; never write one again.

Those of format 1 were trained on the first 150 rows of the simulated example, and later ones on
simulated rows that call for each kind of part. Beside each are its predictions on the next rows.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ftrl

FIXTURES = Path(__file__).parents[2] / "fixtures"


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


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.ftrl")), ids=lambda path: path.stem)
def test_a_saved_model_can_be_played_again(path, tmp_path):
    lines = (Path(__file__).parents[3] / "examples" / "clicks.csv").read_text().splitlines()
    (tmp_path / "first.csv").write_text("\n".join(lines[:151]))
    found = ftrl.explain(
        ftrl.load(path), FIXTURES / "next_rows.csv", 1, training=tmp_path / "first.csv", replay=True
    )
    assert len(found.influences) == 150
    assert found.influences.any()


def test_a_model_that_learned_durations_in_their_own_unit_keeps_to_it(tmp_path):
    ftrl.load(FIXTURES / "durations" / "format1-ticks.ftrl").save(tmp_path / "again.ftrl")
    rows = pa.table({"wait": pa.array([0, 1500, 3000], pa.duration("ms"))})
    predictions = ftrl.load(tmp_path / "again.ftrl").predict(rows)
    np.testing.assert_allclose(predictions, [0.02990164, 2.01957354, 4.00924545], rtol=1e-6)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format*/*.ftrl")), ids=lambda p: p.stem)
def test_a_model_with_every_kind_of_part_opens_whole(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), ftrl.load(path)
    rows, learned = expected["rows"], model.rows
    np.testing.assert_allclose(model.predict(rows), expected["predictions"], rtol=1e-6)
    if "interval" in expected:
        np.testing.assert_allclose(model.interval(rows, 0.9), expected["interval"], rtol=1e-6)
    model.learn(rows)
    assert model.rows == learned + len(rows)
