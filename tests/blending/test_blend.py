import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from blending_cases import mlpol, one_is_ideal, rmse, simulated
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from shared_material import shared_data

import ftrl
from ftrl.blending import ridges, screen

CASES = simulated(seed=0)
F, Y, _ = CASES["unequal noise"]


@pytest.mark.parametrize(
    ("file", "label", "ignore", "limit", "published"),
    [
        ("opera/regional_forecasts.csv", "Load", [], 1050, 1057),
        ("river/trump_approval.csv.gz", "five_thirty_eight", ["ordinal_date"], 0.55, 0.626),
    ],
)
def test_real_forecasts(file, label, ignore, limit, published):
    result, table = (
        ftrl.blend(shared_data(file), label, ignore=ignore),
        pd.read_csv(shared_data(file)),
    )
    forecasts, y = table[result.names].to_numpy(), table[label].to_numpy()
    assert rmse(mlpol(forecasts, y), y) == pytest.approx(published, rel=1e-3)
    assert result.scorecard.rmse == pytest.approx(rmse(result.predictions, y))
    assert result.scorecard.rmse <= limit


@pytest.mark.parametrize("seed", [10, 11, 12])
def test_it_is_no_worse_than_mlpol_or_the_best_forecaster(seed):
    for name, (forecasts, recorded, y) in simulated(seed).items():
        error = rmse(ftrl.blend(forecasts, recorded).predictions, y)
        assert error <= rmse(mlpol(forecasts, recorded), y), name
        assert error <= np.nanmin(rmse(forecasts, y)), name


def test_finding_an_ideal_forecaster_costs_little():
    forecasts, y, _ = one_is_ideal(seed=1)
    assert rmse(ftrl.blend(forecasts, y).predictions, y) <= 1.02 * rmse(forecasts[:, 0], y)


def test_a_wild_forecast_that_was_right_is_believed_next_time():
    forecasts, y = F.copy(), Y.copy()
    for t in (300, 600):
        forecasts[t, 0], y[t] = forecasts[t, 0] + 500, y[t] + 500
    weights = ftrl.blend(forecasts, y).weights
    assert weights[300, 0] == 0
    assert weights[600, 0] > 0.9


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("scale", "shift"), [(100, 0), (1e-12, 0), (1e12, 0), (1.8, 32)])
def test_units_do_not_change_the_weights(name, scale, shift):
    forecasts, y, _ = CASES[name]
    converted = ftrl.blend(scale * forecasts + shift, scale * y + shift)
    assert_allclose(converted.weights, ftrl.blend(forecasts, y).weights, atol=1e-7)


def test_the_order_of_the_columns_does_not_matter():
    assert_allclose(ftrl.blend(F[:, ::-1], Y).weights[:, ::-1], ftrl.blend(F, Y).weights, atol=1e-7)


@pytest.mark.parametrize("convex", [False, True])
def test_a_missing_forecaster_sits_out(convex):
    forecasts, y, _ = CASES["gaps"]
    result = ftrl.blend(forecasts, y, convex=convex)
    assert (result.weights[np.isnan(forecasts)] == 0).all()
    assert_allclose(result.weights.sum(axis=1), 1)
    assert_allclose(np.nansum(result.weights * forecasts, axis=1), result.predictions)
    assert (result.weights >= 0).all() == convex


def test_an_outcome_changes_nothing_up_to_its_row():
    edited = np.where(np.arange(len(Y)) == 40, Y + 3, Y)
    first, second = ftrl.blend(F, Y), ftrl.blend(F, edited)
    assert_array_equal(first.weights[:41], second.weights[:41])
    assert not np.allclose(first.weights[41], second.weights[41])


def test_rows_without_an_outcome_or_a_forecast_teach_nothing():
    forecasts, y = F.copy(), Y.copy()
    y[[5, -2, -1]], forecasts[9] = np.nan, np.nan
    result, kept = ftrl.blend(forecasts, y), np.delete(np.arange(len(y) - 1), [5, 9])
    assert_array_equal(result.predictions[kept], ftrl.blend(F[kept], Y[kept]).predictions)
    assert np.flatnonzero(np.isnan(result.predictions)).tolist() == [9]
    card = result.scorecard
    assert (card.rows, card.unlabelled, card.skipped) == (len(y) - 4, 3, 1)


@pytest.mark.parametrize("name", ["gaps", "forty, correlated"])
def test_batches_and_pickling_change_no_bit(name):
    forecasts, y, _ = CASES[name]
    blender, predictions = ftrl.Blender(forecasts.shape[1]), []
    for row, outcome in zip(forecasts[:50], y, strict=False):
        predictions.append(blender.predict(row))
        blender.learn(row, outcome)
    predictions += list(pickle.loads(pickle.dumps(blender)).learn(forecasts[50:], y[50:])[0])
    assert_array_equal(predictions, ftrl.blend(forecasts, y).predictions)


@pytest.mark.parametrize(
    "forecasts",
    [F[:, :1], np.c_[F[:, 0], F[:, 0]], np.c_[Y, F], np.c_[Y, Y], np.zeros((len(Y), 3))],
    ids=["one", "twins", "one perfect", "all perfect", "all zero"],
)
def test_degenerate_forecasters(forecasts):
    result = ftrl.blend(forecasts, Y)
    assert_allclose(result.weights.sum(axis=1), 1)
    assert rmse(result.predictions[20:], Y[20:]) <= rmse(forecasts[20:], Y[20:]).min() + 1e-3


def test_the_scorecard_matches_direct_sums():
    card, errors = ftrl.blend(F, Y).scorecard, F - Y[:, None]
    mix, _ = nnls(np.vstack([errors, np.full(5, 1e6)]), np.r_[np.zeros(len(Y)), 1e6])
    assert card.mean_rmse == pytest.approx(rmse(F.mean(axis=1), Y))
    assert card.best_forecaster == "0"
    assert card.best_forecaster_rmse == pytest.approx(rmse(F[:, 0], Y))
    assert card.best_mix_rmse == pytest.approx(rmse(F @ mix, Y))
    assert_allclose([card.best_mix.get(str(i), 0) for i in range(5)], mix, atol=1e-6)


def test_the_ridge_blends_solve_their_equations():
    rng, size = np.random.default_rng(0), 7
    errors, spreads = rng.normal(size=(20, size)), rng.uniform(1, 2, size)
    center = rng.dirichlet(np.ones(size))
    gram, factor, work = np.zeros((3, ridges.start_of(size), ridges.WIDTH))
    for row in errors[:-1]:
        ridges.tally(gram, row)
    ridges.refactor(gram, spreads, factor, work)
    ridges.rotate_in(factor, errors[-1], work)
    ridges.solve(factor, spreads, center, work)
    for r, (strength, discount) in enumerate(ridges.SETTINGS):
        ages = np.r_[18:-1:-1, 0]
        H = (errors.T * discount**ages) @ errors + strength * np.diag(spreads)
        system = np.block([[H, np.ones((size, 1))], [np.ones(size), 0]])
        expected = np.linalg.solve(system, np.r_[strength * spreads * center, 1])[:size]
        assert_allclose(work[:size, r], expected, atol=1e-7)


def test_a_table_blends_like_its_arrays():
    table = pd.DataFrame(F, columns=list("abcde")).assign(y=Y, day="Monday")
    result = ftrl.blend(table, "y")
    assert result.names == list("abcde")
    assert_array_equal(result.weights, ftrl.blend(table[result.names], table.y).weights)


def test_the_plot_names_the_largest_weights():
    from matplotlib.figure import Figure

    table = pd.DataFrame(F[:, :3], columns=["_a", r"$\b$", "c"])
    figure = Figure()
    ax = ftrl.blend(table, Y).plot(figure.subplots(), most=2)
    figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", r"\$\b\$"]


@pytest.mark.parametrize(
    ("forecasts", "outcomes", "message"),
    [
        ([[1, 2], [1, np.inf]], [1, 1], "row 2: inf"),
        ([[1, 2]], [1, 2], "must have shape"),
        ([["a", 2]], [1], "must be numbers"),
        (np.empty((3, 0)), [1, 2, 3], "1 to 1,000 forecasters"),
        (np.ones((2, 2)), "y", "named columns"),
    ],
)
def test_bad_input_is_refused(forecasts, outcomes, message):
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.blend(forecasts, outcomes)


def test_the_consensus_is_the_median_and_the_median_deviation():
    rng, consensus = np.random.default_rng(0), numba.njit(screen.consensus)
    for count in [*range(1, 40)] * 5:
        forecasts = rng.normal(size=count).round(rng.integers(3))  # with ties
        median, spread = consensus(forecasts, np.nan, np.empty(count + 1))
        assert (median, spread) == (np.median(forecasts), np.median(np.abs(forecasts - median)))
