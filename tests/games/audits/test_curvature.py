import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    METRIC,
    REGULARIZERS,
    feasible_points,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, losses, regularizers, schedules

EUCLIDEAN, REALS = regularizers.Euclidean(), DOMAINS["reals"]
SLOPES = np.random.default_rng(0).normal(size=(200, DIM))
BOWLS = losses.Quadratic.rows(np.eye(DIM), SLOPES)


def gradients(ledger, stream):
    return np.array([loss.gradient(x) for loss, x in zip(stream, ledger.decisions, strict=False)])


def test_the_lemma_counts_the_least_eigenvalue_of_every_loss_so_far():
    stream = random_stream("curved", 0, 20) + random_stream("quadratic", 0, 10)
    ledger = ftrl.play(ftrl.FTRL(EUCLIDEAN, REALS, 0.5, linearize=False), stream)
    squares = np.sum(gradients(ledger, stream) ** 2, axis=1)
    lemma = squares / (2 * (2 + np.cumsum([np.linalg.eigvalsh(loss.Q)[0] for loss in stream])))
    assert_allclose(ledger.stability_bounds, lemma)
    assert ledger.bound(CENTER) == pytest.approx(CENTER @ CENTER + lemma.sum())
    assert ledger.bound(CENTER, curved=False) == pytest.approx(CENTER @ CENTER + squares.sum() / 4)


def test_on_round_bowls_the_lemma_is_an_equality():
    ledger = ftrl.play(ftrl.FTRL(EUCLIDEAN, REALS, linearize=False), BOWLS)
    ledger.check()
    assert_allclose(ledger.stability_bounds, ledger.stability, rtol=1e-9)
    assert ledger.bound() < ledger.bound(curved=False) / 30


@pytest.mark.parametrize("name", ["leader", "osd"])
def test_logarithmic_regret_is_reached(name):
    learner = ftrl.OSD(REALS, lambda t: 1 / t) if name == "osd" else ftrl.FollowTheLeader(REALS)
    ledger = ftrl.play(learner, BOWLS)
    ledger.check()
    squares = np.sum(gradients(ledger, BOWLS) ** 2, axis=1)
    assert ledger.bound() == pytest.approx(np.sum(squares / (2 * np.arange(1, 201))))
    assert ledger.bound() * (1 - 1e-9) <= ledger.regret() <= ledger.bound()
    assert ledger.bound() <= squares.max() * (1 + np.log(200)) / 2


@pytest.mark.parametrize("linearize", [True, False])
@pytest.mark.parametrize("psi", ["euclidean", "elastic", "entropy", "mahalanobis", "diagonal"])
def test_curved_bounds_hold_in_any_norm_against_an_adversary(psi, linearize):
    learner = ftrl.FTRL(REGULARIZERS[psi], DOMAINS["simplex"], 3.0, linearize=linearize)
    farthest_corner = (np.eye(DIM)[learner.decision.argmin()] for _ in range(25))
    ledger = ftrl.play(learner, (losses.Quadratic(METRIC, -METRIC @ c) for c in farthest_corner))
    points = feasible_points(learner.domain, np.random.default_rng(0), 5)
    ledger.check(*points)
    for u in [ledger.best, *points]:
        assert ledger.regret(u) <= ledger.bound(u) < ledger.bound(u, curved=False)


@pytest.mark.parametrize("linearize", [True, False])
def test_the_closed_forms_gain_what_the_bound_does(linearize):
    schedule, u = schedules.Lipschitz(9.0), CENTER
    ledger = ftrl.play(ftrl.FTRL(EUCLIDEAN, DOMAINS["ball"], schedule, linearize=linearize), BOWLS)
    flat = (u @ u / 2 + 1) * 9 * np.sqrt(200)
    assert ledger.regret(u) <= ledger.bound(u) <= ledger.lipschitz_bound(u) < flat
    assert flat - ledger.lipschitz_bound(u) == pytest.approx(
        ledger.bound(u, curved=False) - ledger.bound(u)
    )


@pytest.mark.parametrize(("linearize", "condition"), [(False, "stability"), (True, "bound")])
def test_check_catches_an_overstated_strong_convexity(linearize, condition):
    def play(claimed):
        stream = [
            losses.Custom(q.value, q.gradient, strong_convexity=claimed) for q in BOWLS.part(0, 12)
        ]
        return ftrl.play(ftrl.FTRL(EUCLIDEAN, REALS, 0.5, linearize=linearize), stream)

    play(1.0).check()
    with pytest.raises(ftrl.CheckFailed, match=condition):
        play(3.0).check()


def test_a_summary_credits_curvature_far_from_the_origin():
    far = losses.Quadratic.rows(np.eye(DIM), np.tile(SLOPES, (25, 1)) - 1e6)
    box, u = domains.Box(DIM, 1e6 - 1, 1e6 + 1), np.full(DIM, 1e6)
    full, brief = (ftrl.play(ftrl.OSD(box, 0.01), far, summary=s) for s in (False, True))
    credit = np.sum((full.decisions[:-1] - u) ** 2) / 2
    assert brief.bound(u, curved=False) - brief.bound(u) == pytest.approx(credit)


def test_rounds_after_a_concave_loss_raise_no_alarm():
    stream = [losses.Quadratic(-0.9 * np.eye(DIM), np.zeros(DIM)), *map(losses.Linear, SLOPES[:3])]
    assert ftrl.play(ftrl.FTRL(EUCLIDEAN, REALS, linearize=False), stream).faults() == []
