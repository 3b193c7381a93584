import numpy as np
import pytest
from convex_games import (
    DOMAINS,
)

import ftrl
from ftrl import domains, losses, regularizers, schedules

R, BALL, REALS = regularizers, DOMAINS["ball"], DOMAINS["reals"]


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: ftrl.FTRL(R.Entropy(), BALL), "Simplex only"),
        (lambda: ftrl.FTRL(R.PNorm(1.5), BALL), "Reals only"),
        (lambda: ftrl.FTRL(R.Zero(), REALS), "no minimiser"),
        (lambda: ftrl.FTRL(R.Mahalanobis(np.eye(2)), BALL), "dimension 2"),
        (lambda: ftrl.FTRL(R.Zero(), BALL, schedules.Lipschitz(1.0)), "strongly convex"),
        (lambda: ftrl.FTRL(R.Euclidean(), BALL, schedules.Mixability()), "needs Entropy"),
        (lambda: ftrl.FTRL(R.Euclidean, BALL), "must be a Regularizer"),
        (lambda: ftrl.FTRL(R.Euclidean(), BALL, "fast"), "a number, a function of the round"),
        (lambda: ftrl.FTRL(R.Euclidean(), BALL, schedules.InverseSqrt), "a number, a function"),
        (lambda: ftrl.OSD(BALL, -0.1), "rate must"),
        (lambda: ftrl.OSD(BALL, lambda t: 1 - t), "round 1: the schedule gave 0"),
        (lambda: ftrl.FTRL(R.Tsallis(), BALL), "Simplex only"),
        (lambda: ftrl.CoinBetting(2, wealth=0), "wealth must"),
        (lambda: ftrl.Exp3(0), "must be a positive integer"),
        (lambda: losses.Custom(abs, abs, strong_convexity=-1), "strong_convexity must"),
        (lambda: ftrl.OMD(R.Zero(), BALL), "strongly convex"),
        (lambda: ftrl.OMD(R.ElasticNet(0.1), BALL), "one fixed"),
        (lambda: ftrl.ONS.tuned(REALS, 1.0, 1.0), "diameter"),
        (lambda: R.PNorm(1.0), "p must lie"),
        (lambda: R.Mahalanobis([[1, 2], [2, 1]]), "positive definite"),
        (lambda: R.Mahalanobis([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: R.ElasticNet(l1=-1), "l1 must"),
        (lambda: schedules.Given([1.0, 0.0]), "every rate"),
        (lambda: schedules.Constant(float("nan")), "rate must"),
        (lambda: domains.Ball(0), "dim must"),
        (lambda: domains.Box(2, 1, 0), "below upper"),
        (lambda: losses.Linear([1, np.inf]), "finite"),
        (lambda: losses.Logistic([1.0], 2), "label"),
        (lambda: losses.Squared([1.0], 2, weight=-1), "weight"),
        (lambda: losses.LogWealth([0.01, -0.02]), "not returns"),
    ],
)
def test_what_cannot_work_is_refused_when_built(build, reason):
    with pytest.raises(ftrl.FtrlError, match=reason):
        build()
