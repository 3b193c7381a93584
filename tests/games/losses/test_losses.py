import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    KINDS,
    METRIC,
    random_loss,
)
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import ftrl
from ftrl import losses


@pytest.mark.parametrize("part", [*KINDS, "wealth"])
def test_derivatives_match_finite_differences(part):
    f = random_loss(part, np.random.default_rng(5))
    x = np.array([0.2, 0.5, 0.3])
    assert_allclose(f.gradient(x), approx_fprime(x, f.value), atol=1e-6)
    assert_allclose(f.hessian(x), approx_fprime(x, f.gradient), atol=1e-5)


def test_a_batch_is_its_rows_one_by_one():
    rng = np.random.default_rng(8)
    A, y, weight = rng.normal(size=(20, DIM)), rng.choice([-1, 1], 20), rng.uniform(size=20)
    batch, one_by_one = losses.Hinge.rows(A, y, weight), map(losses.Hinge, A, y, weight)
    played = [ftrl.play(ftrl.OSD(DOMAINS["ball"]), s) for s in (batch, iter(batch), one_by_one)]
    assert_allclose(played[0].decisions, played[1].decisions)
    assert_allclose(played[0].decisions, played[2].decisions)


def test_losses_know_their_strong_convexity():
    singular = np.outer(CENTER, CENTER)
    Q = np.array([METRIC, METRIC, np.diag([3.0, 2, 5]), singular, singular, -METRIC, 2 * METRIC])
    batch, least = losses.Quadratic.rows(Q, np.ones((7, DIM))), np.linalg.eigvalsh(METRIC)[0]
    assert_allclose(batch.strong_convexity, [least, least, 2, 0, 0, 0, 2 * least], atol=0)
    assert_allclose([loss.strong_convexity for loss in batch], batch.strong_convexity)
    assert batch.convex.tolist() == [True] * 5 + [False, True]
    assert losses.Squared([3.0], 1.0, weight=2).strong_convexity == 18
    assert losses.Squared([3.0, 1.0], 1.0).strong_convexity == 0
    assert losses.Custom(abs, abs, strong_convexity=1).convex
