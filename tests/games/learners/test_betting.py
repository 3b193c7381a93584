import math

import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
)
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl import losses


def units(seed, rounds, drift=0.0):
    g = np.random.default_rng(seed).normal(size=(rounds, DIM)) + drift
    return g / np.linalg.norm(g, axis=1, keepdims=True)


class ByHand:
    domain, audit = DOMAINS["reals"], ftrl.CoinBetting(DIM).audit

    def __init__(self, lag=0, compounds=True):
        self.lag, self.compounds = lag, compounds
        self.decision, self.theta, self.wealth, self.t = np.zeros(DIM), np.zeros(DIM), 1.0, 1

    def update(self, loss):
        g = loss.gradient(self.decision)
        self.wealth -= self.compounds * g @ self.decision
        self.theta, self.t = self.theta - g, self.t + 1
        self.decision = self.wealth * self.theta / (self.t - self.lag)


@pytest.mark.parametrize("read", [np.array, iter])
def test_it_plays_its_definition_and_has_its_bound(read):
    g, u = units(0, 300, drift=0.2), np.array([-30.0, 0.0, -40.0])
    ledger, by_hand = ftrl.play(ftrl.CoinBetting(DIM), read(g)), ftrl.play(ByHand(), g)
    by_hand.check()
    assert_allclose(ledger.decisions, by_hand.decisions)
    assert ledger.bound(u) == pytest.approx(1 + 50 * np.sqrt(300 * np.log(1 + 24 * 300**2 * 50**2)))
    terms = ledger.terms(u)
    assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(ledger.regret(u))
    assert terms.gap <= 0 and terms.stability.sum() <= 0


def test_units_scale_the_decisions_and_the_bound():
    g = units(1, 100, drift=0.1)
    plain = ftrl.play(ftrl.CoinBetting(DIM), g)
    scaled = ftrl.play(ftrl.CoinBetting(DIM, wealth=1e-5, lipschitz=1e8), 1e8 * g)
    scaled.check()
    assert_allclose(scaled.decisions, 1e-5 * plain.decisions)
    assert scaled.bound(1e-5 * CENTER) == pytest.approx(1e3 * plain.bound(CENTER))


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_holds_for_every_point_at_once(seed):
    learner = ftrl.CoinBetting(DIM)
    against = (
        x / np.linalg.norm(x) if (x := learner.decision).any() else g for g in units(seed, 300)
    )
    for ledger in (
        ftrl.play(learner, against),
        ftrl.play(ftrl.CoinBetting(DIM), units(seed, 300, 0.1)),
    ):
        points = [0 * CENTER, *(units(seed + 9, 40) * np.geomspace(1e-3, 1e6, 40)[:, None])]
        ledger.check(*points)
        assert all(ledger.regret(u) <= ledger.bound(u) for u in points)


@pytest.mark.parametrize("distance", [0.01, 0.1, 1, 10, 100, 1000, 1e12])
def test_it_nearly_reaches_its_bound_at_any_distance(distance):
    ledger = ftrl.play(ftrl.CoinBetting(1), [losses.Absolute([1.0], distance)] * 2000)
    ledger.check()
    assert ledger.best == pytest.approx(distance)
    assert ledger.bound() / 5 < ledger.regret() <= ledger.bound()


def test_check_catches_planted_bugs():
    far = np.full(DIM, 1000.0)
    stream = [losses.Absolute(np.ones(DIM) / np.sqrt(DIM), 1000 * np.sqrt(DIM))] * 1000
    assert {"optimality", "bound"} <= {
        f.condition for f in ftrl.play(ByHand(compounds=False), stream).faults(far)
    }
    with pytest.raises(ftrl.CheckFailed, match="round 2: optimality"):
        ftrl.play(ByHand(lag=1), units(0, 20)).check()


@pytest.mark.parametrize("rounds", [200, 900])
def test_a_fortune_won_and_lost_is_accounted_for_exactly(rounds):
    ledger = ftrl.play(ftrl.CoinBetting(1), np.repeat([[1.0], [-1.0]], rounds, axis=0))
    ledger.check()
    assert ledger.regret([0.0]) == pytest.approx(1 - math.comb(2 * rounds, rounds) / 4**rounds)
    assert ledger.terms([0.0]).gap < 0


def test_unit_vectors_in_single_precision_are_played():
    steady = np.repeat([[1.0000001], [-1.0000001]], 300, axis=0).astype(np.float32)
    assert ftrl.play(ftrl.CoinBetting(1), steady).faults() == []
    assert ftrl.play(ftrl.CoinBetting(DIM), units(0, 300).astype(np.float32)).faults() == []


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ([[0.5], [1.5]], "round 2: the gradient's norm is 1.5"),
        (np.ones((2000, 1)), "need.* a minimum"),
    ],
)
def test_what_it_cannot_play_is_refused_and_leaves_it_whole(stream, message):
    learner = ftrl.CoinBetting(1)
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.play(learner, stream)
    twin = ftrl.play(ftrl.CoinBetting(1), stream[: learner.rounds])
    assert_array_equal(learner.decision, twin.decisions[-1])
