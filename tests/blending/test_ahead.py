import pickle

import numpy as np
import pytest
from blending_cases import rmse, simulated
from numpy.testing import assert_array_equal

import ftrl
from ftrl.cli import run


@pytest.mark.parametrize("ahead", [1, 2, 24])
def test_an_outcome_is_first_used_so_many_rows_later(ahead):
    forecasts, y, _ = simulated(0, rows=200)["gaps"]
    changed = y + 3.0 * (np.arange(200) == 100)
    before, after = (ftrl.blend(forecasts, labels, ahead=ahead) for labels in (y, changed))
    assert np.flatnonzero(before.predictions != after.predictions)[0] == 100 + ahead
    assert_array_equal(before.weights[: 100 + ahead], after.weights[: 100 + ahead])


def test_single_rows_pickles_and_predictions_change_no_bit():
    forecasts, y, _ = simulated(1, rows=80)["gaps"]
    forecasts[[5, 30, 31]], y[[9, 40]] = np.nan, np.nan
    blender, guesses = ftrl.Blender(4, ahead=7), []
    for row, outcome in zip(forecasts, y, strict=True):
        guesses.append(blender.predict(row))
        blender.learn(row, outcome)
        blender = pickle.loads(pickle.dumps(blender))
    assert_array_equal(guesses, ftrl.blend(forecasts, y, ahead=7).predictions)


def test_it_does_not_chase_errors_that_are_gone_by_then():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3000, 4))
    for t in range(1, 3000):
        errors[t] += 0.9 * errors[t - 1]
    y = np.zeros(3000)
    late, live = (ftrl.blend(errors, y, ahead=n).scorecard.rmse for n in (48, 1))
    assert live < 0.7 * late
    assert late < 1.1 * rmse(errors.mean(axis=1), y)  # the mean is the ideal blend here


def test_the_command_takes_it(capfd):
    command = ["blend", "examples/forecasts.csv", "--label", "demand", "--json", "--ahead"]
    assert run([*command, "7"]) == 0
    card = ftrl.blend("examples/forecasts.csv", "demand", ahead=7).scorecard
    assert repr(card.rmse) in capfd.readouterr().out
    assert run([*command, "0"]) != 0
    assert "ahead must be" in capfd.readouterr().err
