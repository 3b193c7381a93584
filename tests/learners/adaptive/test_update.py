"""The update and its tangents, against a Kalman filter and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.engine import Engine, Prior
from ftrl.learners.adaptive.loop import run
from ftrl.learners.adaptive.moves import empty_queue
from ftrl.learners.adaptive.update import decide, evidence
from ftrl.learners.base import Batch, Loss


def test_one_row_gives_the_marginals_of_the_exact_posterior():
    rng = np.random.default_rng(0)
    z, precision, x = rng.normal(size=5), rng.uniform(1, 4, 5), rng.normal(size=5)
    y, h = 3.0, 0.7
    exact = np.linalg.inv(np.diag(precision) + h * np.outer(x, x))

    w, v = np.transpose([decide(*feature, 0.0) for feature in zip(z, precision, strict=True)])
    dz, dH = evidence(h * (w @ x - y), h, x, w, v @ x**2 - v * x**2)

    assert_allclose(-(z + dz) / (precision + dH), exact @ (h * y * x - z))
    assert_allclose(1 / (precision + dH), np.diag(exact))


def held_still(labels, strength=2.0, drift=0.0):
    """Learn one live feature whose mechanism takes no steps."""
    engine, rows = Engine(Loss("logistic"), 1.0, 0.0), len(labels)
    engine.make_room(1, 1)
    engine.add_groups(first=0, priors=[Prior(strength, drift)])
    engine.groups[0, at.DUE] = engine.shared[at.EPOCH_END] = 1e9
    zeros, ones = np.zeros(rows, np.uint32), np.ones(rows)
    return engine, Batch(np.arange(rows + 1), zeros, zeros, ones, np.array(labels), ones, 0 * ones)


def play(engine, batch):
    out = np.empty((batch.rows, 1))
    run(*engine.arguments(batch, out, 1), empty_queue(0))
    return np.sum(np.logaddexp(0, out[:, 0]) - batch.labels * out[:, 0])


@pytest.mark.parametrize(
    ("setting", "slope"), [("strength", at.STRENGTH_SLOPE), ("drift", at.DRIFT_SLOPE)]
)
def test_hypergradient_matches_a_finite_difference(setting, slope):
    # The first row's evidence does not depend on the mechanism, so the second's slope is exact.
    base, step = {"strength": 2.0, "drift": 0.8}, 1e-6
    up, down = (
        play(*held_still([1.0, 0.0], **{**base, setting: base[setting] * np.exp(s)}))
        for s in (step, -step)
    )
    engine, batch = held_still([1.0, 0.0], **base)
    play(engine, batch)
    assert engine.groups[0, slope] == pytest.approx((up - down) / (2 * step), rel=1e-6)
    assert engine.groups[0, slope] != 0
