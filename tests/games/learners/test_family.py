import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from convex_games import DIM, DOMAINS, PAIRS, REGULARIZERS, random_stream
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from shared_material import shared_data

import ftrl
from ftrl import domains, losses, regularizers, schedules

GRADIENTS = np.random.default_rng(0).normal(size=(40, DIM)) + 0.2
BALL, REALS, EUCLIDEAN = DOMAINS["ball"], DOMAINS["reals"], regularizers.Euclidean()
NAMED = {
    "hedge": lambda: ftrl.Hedge(DIM),
    "adahedge": lambda: ftrl.AdaHedge(DIM),
    "adagrad": lambda: ftrl.AdaGrad(BALL),
    "osd": lambda: ftrl.OSD(BALL),
    "ons": lambda: ftrl.ONS(BALL, 0.1),
    "ftal": lambda: ftrl.FTAL(DOMAINS["box"], 0.1),
    "vovk": lambda: ftrl.VovkAzouryWarmuth(DIM),
    "leader": lambda: ftrl.FollowTheLeader(BALL),
    "exact": lambda: ftrl.FTRL(EUCLIDEAN, BALL, linearize=False),
    "optimistic": lambda: ftrl.FTRL(EUCLIDEAN, BALL, optimistic=True),
}


def test_hedge_never_looks_ahead():
    ledger = ftrl.play(ftrl.Hedge(2, rate=1.0), [[0.0, 1.0]])
    assert_allclose(ledger.decisions, [[0.5, 0.5], [0.731059, 0.268941]], atol=5e-7)


@pytest.mark.parametrize("name", NAMED)
def test_a_label_changes_no_decision_up_to_its_round(name):
    stream = random_stream("squared", seed=1, rounds=12)
    edited = [*stream[:6], losses.Squared(stream[6].a, -40.0, stream[6].weight), *stream[7:]]
    first, second = (ftrl.play(NAMED[name](), s).decisions for s in (stream, edited))
    assert_array_equal(first[:7], second[:7])
    assert not np.allclose(first[7], second[7])


@pytest.mark.parametrize("rounds", [0, 1, 1100])
@pytest.mark.parametrize("name", NAMED)
def test_compiled_and_stepwise_play_agree(name, rounds):
    stream = random_stream("squared", seed=2, rounds=rounds)
    together, stepwise = (ftrl.play(NAMED[name](), read(stream)) for read in (list, iter))
    assert together.decisions.shape == (rounds + 1, DIM)
    assert_allclose(stepwise.decisions, together.decisions, atol=1e-7)
    assert_allclose(stepwise.stability, together.stability, atol=1e-7)
    together.check()
    stepwise.check()


@pytest.mark.parametrize("name", NAMED)
def test_a_pickled_learner_carries_on(name):
    stream, learner = random_stream("squared", seed=3, rounds=10), NAMED[name]()
    ftrl.play(learner, stream[:5])
    resumed = ftrl.play(pickle.loads(pickle.dumps(learner)), stream[5:])
    assert_allclose(resumed.decisions, ftrl.play(NAMED[name](), stream).decisions[5:], atol=1e-9)


@pytest.mark.parametrize(("psi", "domain"), [p for p in PAIRS if p[0] in list(REGULARIZERS)[:5]])
def test_lazy_mirror_descent_is_linearized_ftrl(psi, domain):
    psi, domain, rate = REGULARIZERS[psi], DOMAINS[domain], 0.3
    stream = random_stream("logistic", seed=4, rounds=20)
    learner, image = ftrl.FTRL(psi, domain, schedules.Constant(rate)), np.zeros(DIM)
    for loss in stream:
        x = psi.dual_map(image, domain)
        assert_allclose(learner.decision, x, atol=1e-12)
        assert_allclose(rate * learner.theta, image, atol=1e-12)
        image -= rate * loss.gradient(x)  # lazy: the image itself is never projected
        learner.update(loss)


@pytest.mark.parametrize(
    ("psi", "domain"), [("mahalanobis", "reals"), ("pnorm", "reals"), ("entropy", "simplex")]
)
def test_omd_is_ftrl_at_a_constant_rate_while_no_constraint_binds(psi, domain):
    parts = REGULARIZERS[psi], DOMAINS[domain], schedules.Constant(0.3)
    g = np.vstack([[900, 0, -4000], GRADIENTS, [-900, 0, 4000]])  # a weight underflows, and returns
    mirror, leader = (ftrl.play(cls(*parts), g) for cls in (ftrl.OMD, ftrl.FTRL))
    assert_allclose(mirror.decisions, leader.decisions, atol=1e-8)
    mirror.check()


def test_osd_turns_back_sooner_than_ftrl():
    g, ball = [[2], [2], [2], [-1]], domains.Ball(1)
    assert ftrl.play(ftrl.OSD(ball), g).decisions[-1] == -0.5
    assert ftrl.play(ftrl.FTRL(EUCLIDEAN, ball, schedules.InverseSqrt()), g).decisions[-1] == -1


@pytest.mark.parametrize("lag", [0, 1])
def test_both_indexings_of_the_inverse_square_root(lag):
    ledger = ftrl.play(ftrl.FTRL(EUCLIDEAN, REALS, schedules.InverseSqrt(1.0, lag)), GRADIENTS)
    t = np.arange(1, 41)[:, None]
    assert_allclose(ledger.decisions[1:], -GRADIENTS.cumsum(axis=0) / np.sqrt(t + 1 - lag))


@pytest.mark.slow
def test_the_leader_thrashes_and_ftrl_does_not():
    g, interval = np.r_[-0.5, np.resize([1.0, -1.0], 99)][:, None], domains.Box(1)
    assert ftrl.play(ftrl.FollowTheLeader(interval), g).regret([0.0]) == 99
    steady = ftrl.play(ftrl.FTRL(EUCLIDEAN, interval, schedules.InverseSqrt()), g)
    assert steady.regret([0.0]) == pytest.approx(8.8, abs=0.05)


def test_rda_has_its_closed_form_and_exact_zeros():
    learner = ftrl.FTRL(regularizers.ElasticNet(0.25, 0.1), REALS, schedules.Constant(0.5))
    theta = -GRADIENTS.sum(axis=0)
    expected = np.sign(theta) * np.maximum(abs(theta) - 40 * 0.25, 0) / (2 + 40 * 0.1)
    assert 0 < np.count_nonzero(expected) < DIM
    assert_allclose(ftrl.play(learner, GRADIENTS).decisions[-1], expected, atol=0)


def test_adahedge_matches_its_definition_at_any_scale():
    theta, gap, expected = np.zeros(DIM), 0.0, []
    for g in GRADIENTS:
        tau = gap / np.log(DIM)
        x = softmax(theta / tau) if tau else (theta == theta.max()) / np.sum(theta == theta.max())
        before, after = (tau * logsumexp(v / tau) if tau else v.max() for v in (theta, theta - g))
        theta, gap = theta - g, gap + g @ x + after - before
        expected.append(x)
    for scale in (1e-9, 1.0, 1e9):
        ledger = ftrl.play(ftrl.AdaHedge(DIM), scale * GRADIENTS)
        assert_allclose(ledger.decisions[:-1], expected, atol=1e-12)
        assert ledger.regret() <= ledger.bound() <= 2 * scale * gap * (1 + 1e-12)
        ledger.check()


@pytest.mark.slow
def test_vovk_azoury_warmuth_counts_the_coming_row():
    A, y = GRADIENTS, np.sin(np.arange(40.0))
    ledger = ftrl.play(ftrl.VovkAzouryWarmuth(DIM, 0.5), losses.Squared.rows(A, y))
    gram = [0.5 * np.eye(DIM) + A[: t + 1].T @ A[: t + 1] for t in range(40)]
    expected = [np.linalg.solve(gram[t], y[:t] @ A[:t]) for t in range(40)]
    assert_allclose(ledger.decisions[:-1], expected, atol=1e-12)
    u, log_det = ledger.best, np.linalg.slogdet(gram[-1] / 0.5)[1]
    assert ledger.bound() == pytest.approx(0.25 * u @ u + 0.5 * max(y**2) * log_det)
    ridge = np.linalg.solve(gram[-1], y @ A)
    assert ledger.terms(ridge).gap == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("read", [np.array, iter])
def test_perfect_hints_leave_only_the_penalty(read):
    learner = ftrl.FTRL(EUCLIDEAN, BALL, schedules.Constant(2.0), optimistic=True)
    ledger = ftrl.play(learner, read(GRADIENTS), hints=GRADIENTS)
    ledger.check()
    assert ledger.regret() <= ledger.bound() == pytest.approx(0.7**2 / 2 / 2.0)


@pytest.mark.parametrize("compile_it", [False, True])
@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
@pytest.mark.slow
def test_a_regularizer_of_ones_own(cls, compile_it):
    @dataclass(frozen=True)
    class Stiff(regularizers.Regularizer):
        stiffness: float
        strong_convexity, domains, compiled = 1.0, (domains.Box,), compile_it

        def value(self, x):
            return self.stiffness * np.sum(x * x) / 2

        def gradient(self, x):
            return self.stiffness * x

        def dual_map(self, theta, domain):
            return np.minimum(np.maximum(theta / self.stiffness, domain.lower), domain.upper)

        def dual_norm(self, g):
            return np.sqrt(np.sum(g * g) / self.stiffness)

    own = ftrl.play(cls(Stiff(4.0), DOMAINS["box"], schedules.Constant(1.0)), GRADIENTS)
    ours = ftrl.play(cls(EUCLIDEAN, DOMAINS["box"], schedules.Constant(0.25)), GRADIENTS)
    own.check()
    assert_allclose(own.decisions, ours.decisions)
    assert own.bound() == pytest.approx(ours.bound())


@pytest.mark.parametrize(
    ("name", "wealths"),
    [
        ("msci", ["0.9268", "1.5057", "0.9260", 0.8560]),
        ("sp500", ["1.6487", "4.07", "1.6333", 3.3417]),
        ("nyse_o", ["27.0752", "250.5971", "27.0949", 109.1892]),
    ],
)
@pytest.mark.slow
def test_published_portfolio_wealths(name, wealths):
    prices = np.loadtxt(shared_data(f"portfolio/{name}.csv"), delimiter=",", skiprows=1)
    assets = prices.shape[1]
    market = losses.LogWealth.rows(prices / np.vstack([np.ones(assets), prices[:-1]]))
    eg, ons = (
        ftrl.play(ftrl.Hedge(assets, 0.05), market),
        ftrl.play(ftrl.PortfolioONS(assets), market),
    )
    found = np.exp([-eg.loss_of(np.ones(assets) / assets), -eg.loss_of(eg.best), -eg.loss])
    for value, printed in zip(found, wealths, strict=False):
        assert f"{value:.{len(printed.split('.')[1])}f}" == printed
    assert np.exp(-ons.loss) == pytest.approx(wealths[3], rel=1e-3)
    eg.check()
    ons.check()


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (np.ones((4, 2)), "round 1: the loss has dimension 2"),
        (np.ones(3), r"must be \(rounds, 3\)"),
        ([np.ones(3), np.ones(2)], "round 2: the loss has dimension 2"),
        (
            np.array([[1, 1, 1], [1, np.nan, 1]]),
            r"round 2: the gradient\[1\] is nan; it must be finite",
        ),
        (iter([[1, 1, 1], "abc"]), "round 2: the gradient must be an array"),
        (np.full((2, 3), 1e200), "round 1: .* not finite"),
        ([losses.LogWealth([1, 1, 1])], "round 1: .* not finite"),
        (np.ones((4, 3)), "round 4: the schedule has no rate left"),
        ([losses.Custom(lambda x: np.nan, lambda x: x)], "round 1: the loss is NaN"),
        (7, "must hold losses"),
    ],
)
def test_a_bad_stream_is_refused_by_round(stream, message):
    learner = ftrl.FTRL(EUCLIDEAN, BALL, schedules.Given([1, 1, 1]))
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.play(learner, stream)
    assert np.isfinite(learner.theta).all()


@pytest.mark.slow
def test_a_failed_solve_leaves_the_learner_as_it_was():
    learner = ftrl.FollowTheLeader(domains.Reals(2))
    learner.update(losses.Squared([1, 0], 2.0))
    with pytest.raises(ftrl.FtrlError, match="round 2: found no minimiser"):
        learner.update(losses.Linear([0, 1]))
    learner.update(losses.Squared([0, 1], 3.0))
    assert_allclose(learner.decision, [2, 3])
