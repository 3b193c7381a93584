import numpy as np
import pytest
from convex_games import (
    DIM,
    DOMAINS,
    REGULARIZERS,
    SCHEDULES,
    adversary,
    feasible_points,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, losses, regularizers

BALL, LINE, EUCLIDEAN = DOMAINS["ball"], domains.Box(1), regularizers.Euclidean()
GRADIENTS = np.random.default_rng(0).normal(size=(60, DIM))
PATH = np.repeat(feasible_points(BALL, np.random.default_rng(1), 6), 10, axis=0)
SEASONS = np.repeat([1.0, -1.0] * 5, 200)[:, None]  # the best point changes ends nine times


def test_regret_and_bound_against_a_path_are_their_formulas():
    ledger = ftrl.play(ftrl.OSD(BALL, 0.2), GRADIENTS)
    walked = np.linalg.norm(np.diff(PATH, axis=0), axis=1).sum()
    assert ledger.regret(PATH) == pytest.approx(np.sum(GRADIENTS * (ledger.decisions[:-1] - PATH)))
    expected = (PATH[0] @ PATH[0] / 2 + 1.4 * walked) / 0.2 + 0.1 * np.sum(GRADIENTS**2)
    assert ledger.bound(PATH) == pytest.approx(expected)
    assert ledger.bound(PATH[[0] * 60]) == ledger.bound(PATH[0])
    history, prefix = ledger.history(PATH, points=2), ledger.interval(0, 30)
    assert_allclose(
        [history.regret[1], history.bound[1]], [prefix.regret(PATH[:30]), prefix.bound(PATH[:30])]
    )


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("schedule", ["constant", "inverse_sqrt", "adaptive", "function"])
@pytest.mark.parametrize("psi", ["euclidean", "mahalanobis"])
def test_the_bound_holds_against_paths_and_on_intervals(psi, schedule, delay):
    for kind in ("linear", "curved", "hinge", "adversary"):
        learner = ftrl.OMD(REGULARIZERS[psi], BALL, SCHEDULES[schedule])
        stream = adversary(learner, 60) if kind == "adversary" else random_stream(kind, 2, 60)
        ledger = ftrl.play(learner, stream, delay=delay)
        parts = [ledger.interval(start, start + 10) for start in range(0, 60, 10)]
        for part in parts:
            assert part.regret() <= part.bound() + 1e-12
        best = np.repeat([part.best for part in parts], 10, axis=0)
        assert ledger.regret(best) == pytest.approx(sum(part.regret() for part in parts))
        assert ledger.regret(PATH) <= ledger.regret(best) <= ledger.bound(best) + 1e-12
        ledger.check(best, PATH)
        parts[3].check()


def test_both_bounds_are_nearly_reached():
    ledger = ftrl.play(ftrl.OSD(LINE, 0.05), SEASONS)
    assert ledger.bound(-SEASONS) / 2.5 < ledger.regret(-SEASONS) <= ledger.bound(-SEASONS)
    season = ledger.interval(200, 400)
    assert season.bound() == pytest.approx(2**2 / (2 * 0.05) + 0.05 * 200 / 2)
    assert season.bound() / 1.2 < season.regret() <= season.bound()


def test_both_catch_a_lazy_learner_that_claims_to_be_osd():
    lazy = ftrl.FTRL(EUCLIDEAN, LINE, 0.05)
    lazy.audit = ftrl.OSD(LINE, 0.05).audit
    ledger = ftrl.play(lazy, SEASONS)
    assert "bound" not in {fault.condition for fault in ledger.faults()}
    assert "bound" in {fault.condition for fault in ledger.faults(-SEASONS)}
    assert ("bound", 400) in {(f.condition, f.round) for f in ledger.interval(200, 400).faults()}


def test_an_interval_remembers_a_weight_that_has_underflowed():
    g = np.repeat([[1.0, 0.0], [0.0, 1.0]], [3000, 3500], axis=0)
    late = ftrl.play(ftrl.OMD(regularizers.Entropy(), domains.Simplex(2), 1.0), g).interval(
        3000, 6500
    )
    late.check()
    assert late.regret() == pytest.approx(3000.5)
    assert late.bound() == pytest.approx(3000 + 3500 / 2)


def test_a_learner_without_such_a_bound_says_so():
    ledger = ftrl.play(ftrl.FTRL(regularizers.ElasticNet(0.1), BALL), GRADIENTS)
    expected = np.sum(
        GRADIENTS * (ledger.decisions[:-1] - PATH) + 0.1 * (abs(ledger.decisions[:-1]) - abs(PATH)),
        axis=1,
    )
    assert ledger.regret(PATH) == pytest.approx(expected.sum())
    assert ledger.interval(10, 20).regret(PATH[10]) == pytest.approx(expected[10:20].sum())
    assert ledger.interval(0, 20).regret() <= ledger.interval(0, 20).bound()
    for ask, reason in [
        (lambda: ledger.bound(PATH), "no bound against a moving"),
        (lambda: ledger.check(PATH), "no bound against a moving"),
        (lambda: ledger.interval(10, 20).bound(), "no bound over an interval"),
        (lambda: ftrl.play(ftrl.OSD(DOMAINS["reals"]), GRADIENTS).bound(PATH), "diameter"),
        (lambda: ftrl.play(ftrl.OSD(BALL, lambda t: t), GRADIENTS).bound(PATH), "rate rises"),
    ]:
        with pytest.raises(ftrl.NoBound, match=reason):
            ask()


def test_bad_paths_and_intervals_are_refused():
    ledger, brief = (ftrl.play(ftrl.OSD(BALL), GRADIENTS, summary=s) for s in (False, True))
    for ask, reason in [
        (lambda: ledger.regret(PATH[1:]), r"shape \(3,\) or \(60, 3\)"),
        (lambda: ledger.bound(np.r_[PATH[:-1], [[9, 0, 0]]]), r"u\[59\] must lie in Ball"),
        (lambda: ledger.terms(PATH), "one point"),
        (lambda: ledger.interval(5, 5), "start < stop"),
        (lambda: ledger.interval(0, 61), "stop ≤ 60"),
        (lambda: brief.regret(PATH), "summary=False"),
        (lambda: ftrl.play(ftrl.OSD(BALL), []).average, "no round"),
    ]:
        with pytest.raises(ftrl.FtrlError, match=reason):
            ask()


@pytest.mark.parametrize("summary", [False, True])
def test_the_average_meets_a_bound_that_the_last_decision_misses(summary):
    f, learner = losses.Absolute([1.0], 0.3), ftrl.OSD(LINE, 0.2)
    ledger = ftrl.play(learner, [f] * 400, summary=summary, comparators=[[0.3]])
    assert f(ledger.average) <= ledger.average_bound([0.3]) == ledger.bound([0.3]) / 400
    skewed = losses.Custom(
        lambda x: max(x[0], -0.1 * x[0]), lambda x: [1.0 if x[0] > 0 else -0.1], convex=True
    )
    ledger = ftrl.play(ftrl.OSD(LINE, 0.2), [skewed] * 400, summary=summary, comparators=[[0.0]])
    assert skewed(ledger.average) <= ledger.average_bound([0.0])
    if not summary:
        assert_allclose(ledger.average, ledger.decisions[:-1].mean(axis=0))
        assert max(map(skewed, ledger.decisions[-20:])) > ledger.average_bound([0.0])


def test_the_average_bound_holds_in_expectation_and_is_nearly_reached():
    rng, excess, bounds = np.random.default_rng(3), [], []
    for _ in range(40):
        ledger = ftrl.play(ftrl.OSD(LINE, 0.05), 0.05 + rng.choice([-1.0, 1.0], (400, 1)))
        excess.append(0.05 * (ledger.average[0] + 1))
        bounds.append(ledger.average_bound([-1.0]))
    assert np.mean(bounds) / 2 < np.mean(excess) < np.mean(bounds)


def test_gradients_shuffled_after_the_run_are_noticed():
    g = GRADIENTS.copy()
    ledger = ftrl.play(ftrl.OSD(BALL), g)
    np.random.default_rng(0).shuffle(g)
    for ask in ledger.history, lambda: ledger.regret(PATH), lambda: ledger.interval(5, 9):
        with pytest.raises(ftrl.FtrlError, match="has been changed"):
            ask()
