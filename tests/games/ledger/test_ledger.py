import itertools
import sys
import tracemalloc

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
    SCHEDULES,
    adversary,
    feasible_points,
    random_stream,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, losses, regularizers, schedules

GRADIENTS = np.random.default_rng(0).normal(size=(60, DIM)) + 0.2
BALL, REALS, EUCLIDEAN = DOMAINS["ball"], DOMAINS["reals"], regularizers.Euclidean()
U = np.array([0.1, 0.3, 0.2])
STYLES = {
    "linearized": ftrl.FTRL,
    "optimistic": lambda *parts: ftrl.FTRL(*parts, optimistic=True),
    "exact": lambda *parts: ftrl.FTRL(*parts, linearize=False),
    "mirror": ftrl.OMD,
}


def on_the_ball(schedule=SCHEDULES["inverse_sqrt"], **options):
    return ftrl.FTRL(EUCLIDEAN, BALL, schedule, **options)


def assert_accounts(ledger, rng, bounded=True):
    ledger.check()
    points = feasible_points(ledger.domain, rng, 2)
    for u in points + ([ledger.best] if ledger.domain.bounded else []):
        regret, terms = ledger.regret(u), ledger.terms(u)
        slack = 1e-8 * (1 + abs(terms.stability).sum() + abs(regret))
        assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(regret, abs=slack)
        assert terms.gap <= slack
        if bounded:
            assert regret <= ledger.bound(u) + slack
            assert (terms.stability <= ledger.stability_bounds + slack).all()


@pytest.mark.parametrize(("psi", "domain"), [p for p in PAIRS if p[0] not in ("zero", "l1")])
@settings(max_examples=2, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_regret_never_passes_the_bound(psi, domain, seed):
    rng, kinds, ran = (
        np.random.default_rng(seed),
        itertools.cycle([*KINDS[seed % 7 :], "curved", *KINDS]),
        0,
    )
    for style, schedule in itertools.product(STYLES, SCHEDULES.values()):
        parts = REGULARIZERS[psi], DOMAINS[domain], schedule
        try:
            learner, twin = STYLES[style](*parts), STYLES[style](*parts)
        except ftrl.FtrlError:
            continue
        stream = random_stream(next(kinds), seed, 6 if style == "exact" else 30)
        assert_accounts(ftrl.play(learner, stream), rng)
        assert_accounts(ftrl.play(twin, adversary(twin, 30)), rng)
        ran += 1
    assert ran >= 15


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("domain", ["ball", "box", "simplex"])
@pytest.mark.parametrize("psi", ["zero", "l1"])
def test_without_strong_convexity_the_equality_holds_but_there_is_no_bound(psi, domain, kind):
    learner = ftrl.FTRL(REGULARIZERS[psi], DOMAINS[domain], linearize=False)
    ledger = ftrl.play(learner, random_stream(kind, 1, 6))
    assert_accounts(ledger, np.random.default_rng(1), bounded=False)
    with pytest.raises(ftrl.NoBound, match="not strongly convex"):
        ledger.bound()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cls", [ftrl.ONS, ftrl.FTAL])
def test_newton_learners_keep_their_logarithmic_bound(cls, seed):
    rng = np.random.default_rng(seed)
    ratios = rng.uniform(0.5, 1.0, size=(300, DIM))
    learner = cls.tuned(DOMAINS["simplex"], exp_concavity=1.0, lipschitz=2 * np.sqrt(DIM))
    ledger = ftrl.play(learner, losses.LogWealth.rows(ratios))
    assert_accounts(ledger, rng)
    g = ratios / np.sum(ratios * ledger.decisions[:-1], axis=1, keepdims=True)
    gamma, strength, u = learner.curvature, learner.strength, ledger.best
    log_det = np.linalg.slogdet(np.eye(DIM) + gamma / strength * g.T @ g)[1]
    assert ledger.bound() == pytest.approx(strength * u @ u / 2 + log_det / (2 * gamma))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_vovk_and_quadratic_ftrl_play_in_the_ledger(seed):
    stream, rng = random_stream("squared", seed, 40), np.random.default_rng(seed)
    assert_accounts(ftrl.play(ftrl.VovkAzouryWarmuth(DIM), stream), rng)
    stream += random_stream("quadratic", seed, 10)
    ledger = ftrl.play(ftrl.QuadraticFTRL(DIM, 2.0, METRIC, CENTER), stream)
    assert_accounts(ledger, rng)
    twin = ftrl.FTRL(REGULARIZERS["mahalanobis"], REALS, schedules.Constant(0.5), linearize=False)
    assert_allclose(ledger.decisions, ftrl.play(twin, stream).decisions, atol=1e-10)


@pytest.mark.slow
def test_adagrads_bound_is_within_its_closed_form():
    G = abs(GRADIENTS).max()
    ledger = ftrl.play(ftrl.AdaGrad(REALS, alpha=0.5, lipschitz=G), GRADIENTS)
    closed = np.sum((U**2 / (2 * 0.5) + 0.5) * np.sqrt(G**2 + np.sum(GRADIENTS**2, axis=0)))
    assert ledger.regret(U) <= ledger.bound(U) <= closed


def test_the_lipschitz_form():
    G = np.linalg.norm(GRADIENTS, axis=1).max()
    ledger = ftrl.play(on_the_ball(schedules.Lipschitz(G, alpha=0.5)), GRADIENTS)
    assert ledger.lipschitz_bound() == pytest.approx((0.7**2 / 2 / 0.5 + 0.5) * G * np.sqrt(60))
    assert ledger.regret() <= ledger.bound() <= ledger.lipschitz_bound()
    with pytest.raises(ftrl.NoBound, match="over lipschitz=1"):
        ftrl.play(on_the_ball(schedules.Lipschitz(1.0)), GRADIENTS).lipschitz_bound()


def test_the_small_loss_form_does_not_grow_when_a_point_is_perfect():
    A = np.random.default_rng(1).normal(size=(5000, DIM))
    A /= np.linalg.norm(A, axis=1, keepdims=True)  # so that the losses are 1-smooth
    ledger = ftrl.play(on_the_ball(schedules.Adaptive(1.5)), losses.Squared.rows(A, A @ U))
    K = U @ U / 2 + 1
    assert ledger.small_loss_bound(U, 1.0) == pytest.approx(2 * K**2 + K * 1.5)
    assert ledger.regret(U) <= ledger.bound(U) <= ledger.small_loss_bound(U) < 4
    with pytest.raises(ftrl.NoBound, match=r"not 0\.5-smooth"):
        ledger.small_loss_bound(U, 0.5)
    with pytest.raises(ftrl.NoBound, match="never negative"):
        ftrl.play(on_the_ball(schedules.Adaptive(9.0)), GRADIENTS).small_loss_bound()


@pytest.mark.parametrize("kind", ["linear", "logistic", "absolute"])
@pytest.mark.parametrize("linearize", [True, False])
@pytest.mark.slow
def test_strong_convexity_bounds_suboptimality(kind, linearize):
    learner = ftrl.FTRL(REGULARIZERS["mahalanobis"], REALS, linearize=linearize)
    ledger = ftrl.play(learner, random_stream(kind, 2, 8))
    for x in feasible_points(REALS, np.random.default_rng(2), 5):
        excess = learner.objective.value(x) - learner.objective.value(learner.decision)
        assert 0 < excess <= ledger.suboptimality(x) * (1 + 1e-12)


@pytest.mark.parametrize("linearize", [True, False])
def test_a_constant_added_to_the_regularizer_changes_nothing(linearize):
    class Raised(regularizers.Euclidean):
        def value(self, x):
            return super().value(x) + 7.0

    stream = random_stream("squared", 3, 15)
    plain, raised = (
        ftrl.play(ftrl.FTRL(psi, BALL, schedules.InverseSqrt(), linearize=linearize), stream)
        for psi in (EUCLIDEAN, Raised())
    )
    assert_allclose(raised.decisions, plain.decisions, atol=1e-9)
    assert_allclose([raised.regret(U), raised.bound(U)], [plain.regret(U), plain.bound(U)])
    assert_allclose(raised.stability, plain.stability, atol=1e-9)


def test_the_last_regularizer_changes_the_terms_but_not_the_regret():
    rates = np.linspace(1, 0.5, 60)
    kept, raised = (
        ftrl.play(on_the_ball(schedules.Given([*rates, last])), GRADIENTS) for last in (0.5, 40.0)
    )
    assert (raised.regret(U), raised.bound(U)) == (kept.regret(U), kept.bound(U))
    assert raised.terms(U).penalty != kept.terms(U).penalty
    assert_accounts(raised, np.random.default_rng(0))


@pytest.mark.parametrize("linearize", [True, False])
@pytest.mark.parametrize("wavy", [True, False])
def test_the_equality_needs_no_convexity_but_the_bound_does(wavy, linearize):
    bent = losses.Quadratic(np.diag([-9.0, 1, 1]), [0, 0.1, 0])
    if wavy:
        bent = losses.Custom(lambda x: np.cos(5 * x).sum(), lambda x: -5 * np.sin(5 * x))
    stream = random_stream("squared", 4, 6)
    stream.insert(2, bent)
    ledger = ftrl.play(on_the_ball(linearize=linearize), stream)
    ledger.check()
    terms = ledger.terms(U)
    played = sum(loss(x) - loss(U) for loss, x in zip(stream, ledger.decisions, strict=False))
    assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(played)
    with pytest.raises(ftrl.NoBound, match="round 3 is not known to be convex"):
        ledger.bound(U)


def test_exact_ftrl_leaves_a_saddle():
    learner = on_the_ball(linearize=False)
    learner.update(losses.Quadratic(np.diag([-9.0, 1, 1]), np.zeros(DIM)))
    assert_allclose(abs(learner.decision), [0.7, 0, 0], atol=1e-7)


@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
def test_a_rising_rate_earns_no_bound(cls):
    ledger = ftrl.play(cls(EUCLIDEAN, domains.Reals(1), schedules.Given([0.1, 1])), [[1], [0]])
    assert ledger.regret([-1]) == 1
    ledger.check()
    with pytest.raises(ftrl.NoBound, match="rate rises in round 2"):
        ledger.bound([-1])


@pytest.mark.slow
def test_other_failed_assumptions_are_named():
    with pytest.raises(ftrl.NoBound, match="bend less than curvature"):
        ftrl.play(ftrl.ONS(BALL, 1.0), GRADIENTS).bound()
    with pytest.raises(ftrl.NoBound, match="delta"):
        ftrl.play(ftrl.PortfolioONS(DIM), GRADIENTS).bound()
    with pytest.raises(ftrl.FtrlError, match="must lie in Ball"):
        ftrl.play(on_the_ball(), GRADIENTS).bound([5, 0, 0])
    with pytest.raises(ftrl.FtrlError, match="unbounded below"):
        ftrl.play(ftrl.OSD(REALS), GRADIENTS).regret()
    used = on_the_ball()
    used.update(GRADIENTS[0])
    for learner, why in ((used, "seen losses"), (ftrl.QuadraticFTRL(DIM, discount=0.9), "declare")):
        ledger = ftrl.play(learner, GRADIENTS)
        assert ledger.regret(U) == pytest.approx(np.sum(GRADIENTS * (ledger.decisions[:-1] - U)))
        for ask in (ledger.check, lambda ledger=ledger: ledger.bound(U)):
            with pytest.raises(ftrl.FtrlError, match=why):
                ask()


class ByHand:
    """FTRL on the ball, written from scratch, with room for a bug."""

    regularizer, domain, schedule = EUCLIDEAN, BALL, schedules.InverseSqrt(0.3)

    def __init__(self, shift=0, sign=1, project=True):
        self.shift, self.sign, self.project = shift, sign, project
        self.theta, self.decision, self.t = np.zeros(DIM), np.zeros(DIM), 1

    def update(self, loss):
        self.theta, self.t = self.theta - self.sign * loss.gradient(self.decision), self.t + 1
        x = 0.3 * self.theta / np.sqrt(self.t + self.shift)
        self.decision = BALL.project(x) if self.project else x


@pytest.mark.parametrize("summary", [False, True])
@pytest.mark.parametrize(
    ("bug", "broken"),
    [
        ({"shift": -1}, {"optimality"}),
        ({"shift": 1}, {"optimality"}),
        ({"sign": -1}, {"optimality", "stability", "gap", "bound"}),
        ({"project": False}, {"feasibility"}),
    ],
)
def test_check_catches_planted_bugs(bug, broken, summary):
    g = GRADIENTS + 0.5
    ftrl.play(ByHand(), g, summary=summary).check()
    ledger = ftrl.play(ByHand(**bug), g, summary=summary)
    assert broken <= {fault.condition for fault in ledger.faults()}
    with pytest.raises(ftrl.CheckFailed, match=r"round \d+: \w+ fails"):
        ledger.check()
    terms = ledger.terms(U)  # the equality holds all the same
    assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(ledger.regret(U))


@pytest.mark.parametrize(
    ("cls", "arguments", "kind"),
    [
        (ftrl.Hedge, [DIM], "linear"),
        (ftrl.AdaHedge, [DIM], "linear"),
        (ftrl.AdaGrad, [BALL], "hinge"),
        (ftrl.OSD, [BALL], "linear"),
        (ftrl.ONS, [BALL, 0.1], "squared"),
        (ftrl.FTAL, [BALL, 0.1], "squared"),
        (ftrl.VovkAzouryWarmuth, [DIM], "squared"),
        (ftrl.FollowTheLeader, [BALL], "logistic"),
        (ftrl.FollowTheLeader, [BALL], "absolute"),
    ],
)
def test_check_names_the_round_of_one_small_slip(cls, arguments, kind):
    class Slips(cls):
        @property
        def decision(self):
            x = super().decision
            return self.domain.project(x + [0.01, -0.01, 0] * np.array(self.rounds == 6))

    with pytest.raises(ftrl.CheckFailed, match="round 7: optimality"):
        ftrl.play(Slips(*arguments), random_stream(kind, 5, 10)).check()


def test_check_catches_a_wrong_dual_map_and_an_overstated_modulus():
    class Timid(regularizers.Euclidean):
        def dual_map(self, theta, domain):
            return domain.project(0.9 * theta)

    class Boastful(regularizers.Euclidean):
        strong_convexity = 2.0

    for psi, condition in ((Timid(), "optimality"), (Boastful(), "stability")):
        with pytest.raises(ftrl.CheckFailed, match=condition):
            ftrl.play(ftrl.FTRL(psi, REALS), GRADIENTS).check()


@pytest.mark.parametrize("kind", ["linear", "squared", "logistic"])
def test_a_summary_gives_the_same_totals(kind):
    stream = random_stream(kind, 6, 50)
    full = ftrl.play(on_the_ball(), stream)
    brief = ftrl.play(on_the_ball(), stream, summary=True, comparators=[U])
    brief.check()
    assert_allclose([brief.regret(U), brief.bound(U)], [full.regret(U), full.bound(U)])
    assert brief.terms(U).stability.sum() == pytest.approx(full.stability.sum())
    if kind == "logistic":
        with pytest.raises(ftrl.FtrlError, match="name the points beforehand"):
            brief.regret()
    else:
        assert brief.regret() == pytest.approx(full.regret())
    with pytest.raises(ftrl.FtrlError, match="summary=False"):
        brief.history(U)


def test_a_summary_keeps_memory_flat():
    def peak(rounds):
        stream = itertools.islice(itertools.cycle(random_stream("logistic", 7, 50)), rounds)
        tracemalloc.start()
        ftrl.play(on_the_ball(), stream, summary=True)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(12_000) < 1.2 * peak(3_000)


@pytest.mark.parametrize("scale", [1e-170, 1e6])
def test_long_wide_streams_pass_the_check(scale):
    g = np.random.default_rng(8).normal(size=(3000, 300)) * scale
    for learner in (ftrl.Hedge(300), ftrl.AdaHedge(300), ftrl.OSD(domains.Simplex(300))):
        ledger = ftrl.play(learner, g)
        ledger.check()
        assert ledger.loss == pytest.approx(np.sum(g * ledger.decisions[:-1]))


@pytest.mark.parametrize("style", STYLES)
def test_the_history_is_the_ledger_of_each_prefix(style):
    stream = random_stream("squared", 9, 10) + random_stream("linear", 9, 10)
    parts = EUCLIDEAN, BALL, schedules.InverseSqrt()
    history = ftrl.play(STYLES[style](*parts), stream).history(U, points=4)
    assert history.rounds.tolist() == [0, 5, 10, 15, 20]
    for t, regret, bound in list(zip(*history, strict=True))[1:]:
        prefix = ftrl.play(STYLES[style](*parts), stream[: int(t)])
        assert_allclose([regret, bound], [prefix.regret(U), prefix.bound(U)])


def test_the_plot_draws_regret_under_its_bound(monkeypatch):
    from matplotlib.figure import Figure

    ledger = ftrl.play(on_the_ball(), GRADIENTS)
    regret, bound = (line.get_ydata() for line in ledger.plot(ax=Figure().subplots()).lines)
    assert_allclose([regret[-1], bound[-1]], [ledger.regret(), ledger.bound()])
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ftrl.FtrlError, match=r"\[report\]"):
        ledger.plot()
