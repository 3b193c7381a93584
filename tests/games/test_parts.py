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
    feasible_points,
    random_loss,
    random_stream,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import ftrl
from ftrl import domains, losses, regularizers, schedules
from ftrl._native import vectors

FIXED = ["euclidean", "mahalanobis", "entropy", "pnorm", "elastic", "diagonal"]


def convex_psi(name, x):
    return {
        "mahalanobis": lambda: cp.quad_form(x - CENTER, METRIC) / 2,
        "entropy": lambda: -cp.sum(cp.entr(x)),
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


@pytest.mark.parametrize("name", FIXED)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_the_two_point_inequalities_of_strong_convexity(name, seed):
    psi, rng = REGULARIZERS[name], np.random.default_rng(seed)
    x, y = rng.dirichlet(np.ones(DIM), 2) if name == "entropy" else rng.normal(size=(2, DIM))
    bregman = psi.value(x) - psi.value(y) - psi.gradient(y) @ (x - y)
    assert bregman >= psi.strong_convexity / 2 * psi.norm(x - y) ** 2 - 1e-12
    assert bregman <= psi.suboptimality(psi.gradient(x) - psi.gradient(y)) + 1e-12
    assert abs(x @ y) <= psi.norm(x) * psi.dual_norm(y) + 1e-12


@pytest.mark.parametrize("part", [*FIXED, *KINDS, "wealth"])
def test_derivatives_match_finite_differences(part):
    f = REGULARIZERS.get(part) or random_loss(part, np.random.default_rng(5))
    x = np.array([0.2, 0.5, 0.3])
    assert_allclose(f.gradient(x), approx_fprime(x, f.value), atol=1e-6)
    assert_allclose(f.hessian(x), approx_fprime(x, f.gradient), atol=1e-5)


@pytest.mark.parametrize("name", DOMAINS)
def test_a_projection_is_nearer_than_any_other_point(name):
    domain, rng = DOMAINS[name], np.random.default_rng(6)
    others = np.array(feasible_points(domain, rng, 50))
    for x in rng.normal(size=(20, DIM)) * 2:
        nearest = domain.project(x)
        assert domain.contains(nearest)
        assert ((others - nearest) @ (x - nearest) <= 1e-12).all()


def test_huge_vectors_project_without_overflow():
    assert_allclose(domains.Ball(2).project([3e200, 4e200]), [0.6, 0.8])
    assert_allclose(domains.Simplex(2).project([3e200, 4e200]), [0, 1])


def test_vectorised_exp_and_log_match_numpy():
    powers = -(np.random.default_rng(7).uniform(0, 26, 5000) ** 2)
    values, logs = powers.copy(), np.empty(5000)
    vectors.exp_in_place(values)
    vectors.log_into(logs, values)
    assert_allclose(values, np.exp(powers), rtol=1e-15)
    assert_allclose(logs, np.log(values), rtol=1e-15)


def test_a_batch_is_its_rows_one_by_one():
    rng = np.random.default_rng(8)
    A, y, weight = rng.normal(size=(20, DIM)), rng.choice([-1, 1], 20), rng.uniform(size=20)
    batch, one_by_one = losses.Hinge.rows(A, y, weight), map(losses.Hinge, A, y, weight)
    played = [ftrl.play(ftrl.OSD(DOMAINS["ball"]), s) for s in (batch, iter(batch), one_by_one)]
    assert_allclose(played[0].decisions, played[1].decisions)
    assert_allclose(played[0].decisions, played[2].decisions)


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
        (lambda: ftrl.FTRL(R.Euclidean(), BALL, 0.1), "must be a Schedule"),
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
