import numpy as np
import pytest
from convex_games import CENTER, DIM, DOMAINS, METRIC, PAIRS, REGULARIZERS
from numpy.testing import assert_allclose

import ftrl
from ftrl import (
    EvidenceDirection,
    MechanismDirection,
    RowDirection,
    domains,
    losses,
    regularizers,
    schedules,
)

ROUNDS = 8
rng = np.random.default_rng(0)
A, D_A = rng.normal(size=(2, ROUNDS, DIM))
Y, WEIGHT = rng.uniform(0.1, 0.9, ROUNDS), rng.uniform(0.5, 2, ROUNDS)
D_Y, D_WEIGHT = rng.normal(size=(2, ROUNDS))
D_Q = np.array([m + m.T for m in rng.normal(size=(ROUNDS, DIM, DIM))])
SMOOTH = [pair for pair in PAIRS if pair[0] not in ("zero", "l1")]


def trained(stream, *parts, **options):
    learner = ftrl.FTRL(*parts, **options)
    ftrl.play(learner, stream)
    return learner


def rows(h=0.0, cls=losses.Logistic):
    return cls.rows(A + h * D_A, Y + h * D_Y, WEIGHT + h * D_WEIGHT)


def assert_derivative(tangent, retrain, h=1e-5):
    expected = (retrain(h).decision - retrain(-h).decision) / (2 * h)
    assert_allclose(tangent.vector, expected, atol=2e-7, rtol=1e-5)


@pytest.mark.parametrize(
    ("psi", "domain", "linearize"),
    [(*pair, True) for pair in SMOOTH]
    + [(*pair, False) for pair in SMOOTH if "diagonal" not in pair],
)
def test_tangents_match_retraining(psi, domain, linearize):
    def train(stream, scale=1.5):
        schedule = schedules.InverseSqrt(scale)
        return trained(stream, REGULARIZERS[psi], DOMAINS[domain], schedule, linearize=linearize)

    learner = train(rows())
    by_rows = learner.tangent(RowDirection(A, Y, WEIGHT, D_WEIGHT, D_Y, D_A), rows())
    by_rate = learner.tangent(MechanismDirection(rate=1.0), rows())
    assert (by_rows.kind, by_rate.kind) == ("evidence", "mechanism")
    assert_derivative(by_rows, lambda h: train(rows(h)))
    assert_derivative(by_rate, lambda h: train(rows(), 1.5 + h))
    assert_derivative(by_rows + by_rate, lambda h: train(rows(h), 1.5 + h))

    def quadratics(h):
        return [losses.Quadratic(METRIC / 4 + h * D_Q[t], A[t] + h * D_A[t]) for t in range(ROUNDS)]

    by_losses = train(quadratics(0)).tangent(EvidenceDirection(Q=D_Q, b=D_A), quadratics(0))
    assert_derivative(by_losses, lambda h: train(quadratics(h)))


@pytest.mark.parametrize("linearize", [True, False])
@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.slow
def test_mechanism_directions_match_retraining(domain, linearize):
    def quadratic(h):
        psi = regularizers.Mahalanobis(METRIC + h * D_Q[0], CENTER + h * D_A[0])
        schedule = schedules.Constant(1 / (2 + h))
        return trained(rows(), psi, DOMAINS[domain], schedule, linearize=linearize)

    def sparse(h):
        psi = regularizers.ElasticNet(0.04 + h, 0.1)
        return trained(rows(), psi, DOMAINS[domain], linearize=linearize)

    direction = MechanismDirection(strength=1.0, metric=D_Q[0], center=D_A[0])
    assert_derivative(quadratic(0).tangent(direction, rows()), quadratic)
    assert_derivative(sparse(0).tangent(MechanismDirection(l1=1.0), rows()), sparse)


@pytest.mark.parametrize("cls", [losses.Squared, losses.Hinge, losses.Absolute])
@pytest.mark.parametrize("optimistic", [False, True])
@pytest.mark.slow
def test_the_total_response_follows_adaptive_rates_and_hints(optimistic, cls):
    def train(h):
        parts = regularizers.PNorm(1.6), DOMAINS["reals"], schedules.Adaptive(2.0, alpha=1 + h)
        return trained(rows(h, cls), *parts, optimistic=optimistic)

    directions = RowDirection(A, Y, WEIGHT, D_WEIGHT, D_Y, D_A), MechanismDirection(rate=1.0)
    assert_derivative(sum(train(0).tangent(d, rows(0, cls)) for d in directions), train)


def test_frozen_replays_the_logged_gradients_and_must_be_asked_for():
    parts = regularizers.Euclidean(), DOMAINS["ball"], schedules.Constant(0.8)
    learner, direction = ftrl.FTRL(*parts), EvidenceDirection(b=D_A)
    points = ftrl.play(learner, rows()).decisions
    logged = np.array([loss.gradient(x) for loss, x in zip(rows(), points, strict=False)])
    frozen, total = learner.tangent(direction, mode="frozen"), learner.tangent(direction, rows())
    assert_derivative(frozen, lambda h: trained(logged + h * D_A, *parts))
    assert not np.allclose(frozen.vector, total.vector, rtol=0.05)
    with pytest.raises(ftrl.FtrlError, match="pass the losses, or ask for mode='frozen'"):
        learner.tangent(direction)
    with pytest.raises(ValueError, match="different bases"):
        frozen + total
    with pytest.raises(ftrl.FtrlError, match="do not lead to this decision"):
        learner.tangent(direction, rows(0.01))
    with pytest.raises(ftrl.FtrlError, match="has no l1"):
        learner.tangent(MechanismDirection(l1=1.0), rows())


@pytest.mark.parametrize("linearize", [True, False])
def test_entropy_on_two_points_responds_by_a_quarter(linearize):
    learner = trained([[0.0, 0.0]], regularizers.Entropy(), domains.Simplex(2), linearize=linearize)
    assert_allclose(learner.tangent(EvidenceDirection(b=[0, -1])).vector, [-0.25, 0.25])


def lasso(strength):
    parts = regularizers.L1(), domains.Reals(1), schedules.Constant(1 / strength)
    return trained([losses.Logistic([1.0], 1)], *parts, linearize=False)


@pytest.mark.parametrize(("strength", "w", "dw"), [(0.25, np.log(3), -16 / 3), (0.6, 0, 0)])
@pytest.mark.slow
def test_the_logistic_lasso(strength, w, dw):
    assert_allclose(lasso(strength).decision, [w])
    assert_allclose(lasso(strength).tangent(MechanismDirection(strength=1.0)).vector, [dw])


@pytest.mark.slow
def test_the_lassos_kink_is_reported():
    with pytest.raises(ftrl.Kink):
        lasso(0.5).tangent(MechanismDirection(strength=1.0))
    up, down = (lasso(0.5).tangent(MechanismDirection(strength=s), one_sided=True) for s in (1, -1))
    assert_allclose([up.vector, down.vector], [[0], [4]], atol=1e-9)
    with pytest.raises(ftrl.FtrlError, match="do not add"):
        up + down


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("domain", "x"),
    [("ball", [0.0, 0.42, 0.56]), ("box", [0.4, 0.0, 0.3]), ("simplex", [0.0, 0.3, 0.7])],
)
@pytest.mark.slow
def test_a_constraint_with_no_multiplier_gives_one_sided_responses(domain, x, sign):
    def train(h):
        g = METRIC @ (CENTER - x) + h * sign * D_A[1]  # x is the free minimiser at h = 0
        return trained([g], REGULARIZERS["mahalanobis"], DOMAINS[domain], linearize=False)

    direction = EvidenceDirection(b=sign * D_A[1])
    with pytest.raises(ftrl.Kink):
        train(0).tangent(direction)
    tangent = train(0).tangent(direction, one_sided=True)
    assert tangent.one_sided
    assert_allclose(tangent.vector, (train(1e-7).decision - train(0).decision) / 1e-7, atol=1e-5)


@pytest.mark.slow
def test_other_points_without_a_derivative_are_reported():
    direction = EvidenceDirection(b=np.ones((2, 1)))
    tied = trained([[1.0], [-1.0]], regularizers.Zero(), domains.Box(1))
    with pytest.raises(ftrl.Kink, match="may jump"):
        tied.tangent(direction)
    stream = [losses.Linear([-1.0]), losses.Hinge([1.0], 1)]
    with pytest.raises(ftrl.Kink, match=r"round 2: .* loss's kink"):
        trained(stream, regularizers.Euclidean(), domains.Reals(1)).tangent(direction, stream)
    exact = trained(stream, regularizers.Euclidean(), domains.Reals(1), linearize=False)
    with pytest.raises(ftrl.FtrlError, match="smooth losses only"):
        exact.tangent(direction)


@pytest.mark.slow
def test_quadratic_ftrl_gives_the_same_tangents():
    ridge, stream = ftrl.QuadraticFTRL(DIM, 2.0, METRIC, CENTER), rows(0, losses.Squared)
    ridge.learn(A, Y, WEIGHT)
    parts = REGULARIZERS["mahalanobis"], DOMAINS["reals"], schedules.Constant(0.5)
    general = trained(stream, *parts, linearize=False)
    for d in (MechanismDirection(1.0, D_Q[0], D_A[0]), RowDirection(A, Y, WEIGHT, D_WEIGHT, D_Y)):
        assert_allclose(general.tangent(d).vector, ridge.tangent(d).vector, atol=1e-12)
