import cvxpy as cp
import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    KINDS,
    METRIC,
    PAIRS,
    REGULARIZERS,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import losses, regularizers, schedules


def convex_psi(name, x):
    return {
        "mahalanobis": lambda: cp.quad_form(x - CENTER, METRIC) / 2,
        "entropy": lambda: -cp.sum(cp.entr(x)),
        "tsallis": lambda: -4 * cp.sum(cp.sqrt(x)),
        "pnorm": lambda: cp.square(cp.pnorm(x, 1.4)) / 2,
        "zero": lambda: 0,
        "l1": lambda: cp.norm1(x),
    }.get(name, lambda: cp.sum_squares(x) / 2)()


def convex_loss(loss, x):
    if (quadratic := loss.as_quadratic()) is not None:
        Q, b, c = quadratic
        return cp.quad_form(x, cp.psd_wrap(Q)) / 2 + b @ x + c
    s, sign = loss.a @ x, 2 * loss.y - 1
    return {
        losses.Absolute: cp.abs(s - loss.y),
        losses.Logistic: cp.logistic(-sign * s),
        losses.Hinge: cp.pos(1 - sign * s),
        losses.LogWealth: -cp.log(s),
    }[type(loss)]


def solve(objective, domain):
    x = cp.Variable(DIM)
    limits = {
        "reals": [],
        "ball": [cp.norm(x) <= 0.7],
        "box": [x >= DOMAINS["box"].lower, x <= DOMAINS["box"].upper],
        "simplex": [x >= 0, cp.sum(x) == 1],
    }[domain]
    problem = cp.Problem(cp.Minimize(objective(x)), limits)
    problem.solve(cp.CLARABEL)
    return x.value, problem.value


@pytest.mark.parametrize(
    ("psi", "domain", "kind"),
    [
        (psi, domain, kind)
        for psi, domain in PAIRS
        for kind in KINDS[:-1] + ["wealth"] * (domain == "simplex")
        if not REGULARIZERS[psi].changes
        and (REGULARIZERS[psi].strong_convexity or DOMAINS[domain].bounded)
    ],
)
def test_exact_ftrl_agrees_with_cvxpy(psi, domain, kind):
    stream, rounds = random_stream(kind, seed=1, rounds=7), 7
    parts = REGULARIZERS[psi], DOMAINS[domain], schedules.InverseSqrt(2.0)
    ledger = ftrl.play(ftrl.FTRL(*parts, linearize=False), stream)
    l1, l2 = parts[0].charges

    def objective(x):
        charge = l1 * cp.norm1(x) + l2 * cp.sum_squares(x) / 2
        past = sum(convex_loss(loss, x) + charge for loss in stream)
        return past + convex_psi(psi, x) * np.sqrt(rounds + 1) / 2.0

    expected, least = solve(objective, domain)
    assert objective(cp.Constant(ledger.decisions[-1])).value <= least + 1e-7
    if parts[0].strong_convexity:
        assert_allclose(ledger.decisions[-1], expected, atol=3e-4)
    ledger.check()


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.slow
def test_adagrad_agrees_with_cvxpy(domain):
    g = np.random.default_rng(2).normal(size=(9, DIM)) * [3, 1, 0.2]
    weights = np.sqrt(0.25 + (g**2).sum(axis=0)) / 1.5
    expected, _ = solve(lambda x: g.sum(axis=0) @ x + weights @ cp.square(x) / 2, domain)
    ledger = ftrl.play(ftrl.AdaGrad(DOMAINS[domain], alpha=1.5, lipschitz=0.5), g)
    assert_allclose(ledger.decisions[-1], expected, atol=1e-4)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("cls", [ftrl.ONS, ftrl.FTAL])
def test_newton_learners_agree_with_cvxpy(cls, domain):
    g = np.random.default_rng(3).normal(size=(12, DIM)) + 0.5
    points = ftrl.play(cls(DOMAINS[domain], curvature=0.3, strength=0.8), g).decisions
    A = 0.8 * np.eye(DIM) + 0.3 * g.T @ g
    free = points[-2] - np.linalg.solve(A, g[-1])
    if cls is ftrl.FTAL:
        free = np.linalg.solve(A, (0.3 * np.sum(g * points[:-1], axis=1) - 1) @ g)
    assert_allclose(points[-1], solve(lambda x: cp.quad_form(x - free, A), domain)[0], atol=1e-4)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("kind", KINDS[1:-1])
def test_the_best_point_in_hindsight_agrees_with_cvxpy(kind, domain):
    stream = random_stream(kind, seed=4, rounds=40)
    ledger = ftrl.play(ftrl.OSD(DOMAINS[domain], schedules.Constant(0.1)), stream)
    _, least = solve(lambda x: sum(convex_loss(loss, x) for loss in stream), domain)
    assert ledger.loss_of(ledger.best) == pytest.approx(least, abs=1e-6)
    assert ledger.regret() == pytest.approx(ledger.losses.sum() - least, abs=1e-6)


@pytest.mark.parametrize("l2", [0.0, 0.3])
@pytest.mark.parametrize("domain", ["ball", "box", "simplex"])
def test_regret_counts_the_elastic_net(domain, l2):
    g = np.random.default_rng(5).normal(size=(30, DIM)) + np.array([0.6, -0.05, -0.5])
    ledger = ftrl.play(ftrl.FTRL(regularizers.ElasticNet(0.2, l2), DOMAINS[domain]), g)

    def total(x):
        return g.sum(axis=0) @ x + 30 * (0.2 * cp.norm1(x) + l2 * cp.sum_squares(x) / 2)

    assert ledger.loss_of(ledger.best) == pytest.approx(solve(total, domain)[1], abs=1e-6)
