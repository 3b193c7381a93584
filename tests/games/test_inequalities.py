import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    METRIC,
    REGULARIZERS,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, losses, regularizers

BOWL = losses.Quadratic(METRIC, CENTER)
FUNCTIONS = {
    "loss": BOWL,
    "entropy": regularizers.Entropy(),
    "tsallis_and_loss": [regularizers.Tsallis(), BOWL],
    "metric_and_kinks": [REGULARIZERS["mahalanobis"], *random_stream("absolute", 0, 4)],
    "losses": [BOWL, losses.Logistic.rows(METRIC, [1, 0, 1])],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_both_hold_for_any_pair_of_points(name):
    for x, y in np.random.default_rng(0).dirichlet(np.ones(DIM), (5, 2)):
        difference, excess = (
            ftrl.difference_bound(FUNCTIONS[name], x, y),
            ftrl.suboptimality_bound(FUNCTIONS[name], x),
        )
        assert difference.value <= difference.bound + 1e-14
        assert max(0, difference.value) <= excess.value < excess.bound


def test_both_are_equalities_on_a_round_bowl():
    f, x, y = [regularizers.Euclidean(), losses.Quadratic(2 * np.eye(2), [3, 0])], [1, 2], [0, -1]
    assert_allclose(ftrl.difference_bound(f, x, y), [9, 9])
    assert_allclose(ftrl.suboptimality_bound(f, x), [12, 12])
    assert_allclose(ftrl.suboptimality_bound(f, x, domains.Box(2, 0, 2)), [10.5, 12])


def test_a_learners_objective_can_be_asked_in_any_round():
    learner = ftrl.FTRL(regularizers.Euclidean(), DOMAINS["reals"], 0.5, linearize=False)
    ledger = ftrl.play(learner, [BOWL] * 3)
    value, bound = ftrl.suboptimality_bound(learner.objective, CENTER)
    H, slope = 2 * np.eye(DIM) + 3 * METRIC, 2 * CENTER + 3 * BOWL.gradient(CENTER)
    assert value == pytest.approx(slope @ np.linalg.solve(H, slope) / 2)
    assert bound == pytest.approx(slope @ slope / (2 * np.linalg.eigvalsh(H)[0]))
    assert ledger.suboptimality(CENTER) == pytest.approx(bound)


def test_the_entropies_have_no_gradient_at_a_corner():
    with pytest.raises(ftrl.FtrlError, match="no gradient at y"):
        ftrl.difference_bound(regularizers.Tsallis(), [0.5, 0.5], [1, 0])


def test_an_overstated_modulus_shows():
    boastful = losses.Custom(lambda x: x @ x / 2, lambda x: x, strong_convexity=2.0)
    assert_allclose(ftrl.difference_bound(boastful, [2.0], [0.0]), [2, 1])


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (losses.Linear([1, 2]), "not known to be strongly convex"),
        ([regularizers.Euclidean(), losses.Quadratic(-np.eye(2), [0, 0])], "not known to be"),
        (regularizers.Entropy(), "x must lie in Simplex"),
        (BOWL, "dimension 3"),
        (np.square, "must be a regularizer"),
    ],
)
def test_what_has_no_such_inequality_is_refused(f, reason):
    with pytest.raises(ftrl.FtrlError, match=reason):
        ftrl.difference_bound(f, [1, 2], [0.5, 0.5])
