import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    REGULARIZERS,
    SCHEDULES,
    adversary,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, losses, regularizers

BALL, EUCLIDEAN = DOMAINS["ball"], regularizers.Euclidean()
LEARNERS = {
    "ftrl": lambda: ftrl.FTRL(EUCLIDEAN, BALL, 0.3),
    "hedge": lambda: ftrl.Hedge(DIM),
    "osd": lambda: ftrl.OSD(BALL, SCHEDULES["adaptive"]),
    "pnorm": lambda: ftrl.FTRL(REGULARIZERS["pnorm"], DOMAINS["reals"], SCHEDULES["function"]),
}
UNBOUNDED = {
    "exact": lambda: ftrl.FTRL(EUCLIDEAN, BALL, linearize=False),
    "optimistic": lambda: ftrl.FTRL(EUCLIDEAN, BALL, optimistic=True),
    "elastic": lambda: ftrl.FTRL(REGULARIZERS["elastic"], BALL),
    "adahedge": lambda: ftrl.AdaHedge(DIM),
    "betting": lambda: ftrl.CoinBetting(DIM, lipschitz=99.0),
    "ons": lambda: ftrl.ONS(BALL, 0.1),
}


@pytest.mark.parametrize("read", [list, iter])
@pytest.mark.parametrize("delay", [1, 4, 29, 30, 10**12])
@pytest.mark.parametrize("kind", ["logistic", "custom"])
def test_each_gradient_is_taken_where_it_was_played_and_comes_late(kind, delay, read):
    stream, seen, expected = random_stream(kind, 0, 30), np.zeros((31, DIM)), []
    for t in range(31):
        expected.append(BALL.project(-0.3 * seen[: max(t - delay, 0)].sum(axis=0)))
        seen[t] = stream[t].gradient(expected[t]) if t < 30 else 0
    learner = LEARNERS["ftrl"]()
    ledger = ftrl.play(learner, read(stream), delay=delay)
    ledger.check()
    assert_allclose(ledger.decisions, expected, atol=1e-12)
    assert_allclose(learner.theta, -seen.sum(axis=0))  # no loss is dropped at the end


@pytest.mark.parametrize("delay", [2, 1500])
def test_every_way_of_playing_agrees_across_blocks(delay):
    A = np.random.default_rng(1).normal(size=(4500, DIM))
    stream, u = losses.Squared.rows(A, A.sum(axis=1)), CENTER
    first = ftrl.play(LEARNERS["osd"](), stream, delay=delay)
    for other in (
        ftrl.play(LEARNERS["osd"](), iter(stream), delay=delay),
        ftrl.play(LEARNERS["osd"](), stream, delay=delay, summary=True),
    ):
        assert_allclose([other.regret(u), other.bound(u)], [first.regret(u), first.bound(u)])
        assert_allclose(other.average, first.average)
    assert_allclose(first.history(u, points=7).bound[-1], first.bound(u))


@pytest.mark.parametrize("delay", [1, 7])
@pytest.mark.parametrize("name", [*LEARNERS, *UNBOUNDED])
def test_the_equality_and_the_bound_hold(name, delay):
    for kind in ("linear", "curved", "adversary"):
        learner = (LEARNERS | UNBOUNDED)[name]()
        stream = adversary(learner, 40) if kind == "adversary" else random_stream(kind, 2, 40)
        ledger, u = ftrl.play(learner, stream, delay=delay), learner.domain.project(CENTER)
        ledger.check(u)
        terms = ledger.terms(u)
        assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(ledger.regret(u))
        if name in LEARNERS:
            assert ledger.regret(u) <= ledger.bound(u)
            assert (ledger.stability <= ledger.stability_bounds + 1e-12).all()
        else:
            with pytest.raises(ftrl.NoBound, match="under delay"):
                ledger.bound(u)


def late_by(delay, told):
    """Play with a learner that holds each gradient back for longer than its ledger is told."""

    class Tardy:
        regularizer, domain, schedule = EUCLIDEAN, domains.Reals(1), 0.01

        def __init__(self):
            self.decision, self.held = np.zeros(1), [0.0] * (delay - told)

        def update(self, loss):
            self.held.append(loss.gradient(self.decision))
            self.decision = self.decision - 0.01 * self.held.pop(0)

    return ftrl.play(Tardy(), np.ones((500, 1)), delay=told)


def test_the_bound_is_reached_and_within_its_closed_form():
    ledger, u = late_by(10, told=10), [-5.0]
    ledger.check()
    assert ledger.regret(u) == pytest.approx(ledger.bound(u))
    assert 0.999 < ledger.bound(u) / (25 / 2 / 0.01 + 0.01 * 500 * 10.5) <= 1


def test_the_bound_catches_one_more_round_of_delay():
    assert {"optimality", "bound"} <= {
        fault.condition for fault in late_by(11, told=10).faults([-5.0])
    }


@pytest.mark.parametrize(
    ("learner", "options", "reason"),
    [
        (LEARNERS["osd"], {"delay": -1}, "whole number"),
        (LEARNERS["osd"], {"delay": 1.5}, "whole number"),
        (UNBOUNDED["optimistic"], {"delay": 1, "hints": np.ones((2, DIM))}, "hints"),
        (lambda: ftrl.VovkAzouryWarmuth(DIM), {"delay": 1}, "no delay"),
        (lambda: ftrl.Exp3(DIM), {"delay": 1}, "no delay"),
    ],
)
def test_a_delay_that_cannot_work_is_refused(learner, options, reason):
    with pytest.raises(ftrl.FtrlError, match=reason):
        ftrl.play(learner(), np.ones((2, DIM)), **options)
