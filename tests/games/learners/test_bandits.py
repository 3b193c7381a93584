import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import softmax

import ftrl
from ftrl import losses

BANDITS = [ftrl.Exp3, ftrl.TsallisINF]


def coins(seed, rounds, means):
    return 1.0 * (np.random.default_rng(seed).random((rounds, len(means))) < means)


def chances(cls, estimates, t):
    arms = len(estimates)
    if cls is ftrl.Exp3:
        return softmax(-np.sqrt(np.log(arms) / (t * arms)) * estimates)

    def weights(level):
        return 4 / (2 / np.sqrt(t) * (estimates - level)) ** 2

    return weights(
        brentq(lambda v: weights(v).sum() - 1, estimates.min() - 1e4, estimates.min() - 1e-3)
    )


@pytest.mark.parametrize("cls", [ftrl.Exp3, ftrl.TsallisINF])
def test_the_chances_are_their_definition(cls):
    bandit, estimates = cls(4, seed=1), np.zeros(4)
    for t, row in enumerate(np.random.default_rng(0).random((60, 4)), start=1):
        x, arm = bandit.decision, bandit.choose()
        assert_allclose(x, chances(cls, estimates, t), rtol=1e-9)
        bandit.observe(arm, row[arm])
        estimates[arm] += row[arm] / x[arm]
    draws = np.bincount([bandit.choose() for _ in range(4000)], minlength=4)
    assert_allclose(draws / 4000, bandit.decision, atol=0.03)


@pytest.mark.parametrize("cls", BANDITS)
def test_every_way_of_playing_pulls_the_same_arms(cls):
    table = coins(0, 30_000, np.linspace(0.4, 0.6, 10))
    ledger, bandit, arms = ftrl.play(cls(10, seed=5), table), cls(10, seed=5), []
    for row in table[:20_000]:
        arms.append(bandit.choose())
        bandit.observe(arms[-1], row[arms[-1]])
    bandit = pickle.loads(pickle.dumps(bandit))
    arms += [
        *ftrl.play(bandit, table[20_000:-500]).arms,
        *ftrl.play(bandit, iter(table[-500:])).arms,
    ]
    assert_array_equal(ledger.arms, arms)
    assert_array_equal(ledger.decisions[-1], bandit.decision)
    assert ledger.bound() == bandit.bound
    assert ledger.regret() == pytest.approx(
        np.sum(ledger.decisions[:-1] * table) - table.sum(axis=0).min()
    )


@pytest.mark.parametrize("cls", BANDITS)
def test_the_bound_holds_on_average_and_is_nearly_reached(cls):
    rounds, arms = 2000, 8
    bound = {
        ftrl.Exp3: 2 * np.sqrt(rounds * arms * np.log(arms)),
        ftrl.TsallisINF: 4 * np.sqrt(rounds * arms) + 1,
    }[cls]
    phases = np.log2(np.arange(2, rounds + 2)).astype(int) % arms
    streams = {
        "random": lambda seed: coins(seed, rounds, [0.35] + [0.5] * 7),
        "phases": lambda seed: 1.0 - np.eye(arms)[phases],
        "hard": lambda seed: coins(seed, rounds, [0.85] + [1.0] * 7),
    }
    means = {}
    for name, stream in streams.items():
        ledgers = [ftrl.play(cls(arms, seed), stream(seed + 100)) for seed in range(20)]
        assert [ledger.faults() for ledger in ledgers] == [[]] * 20
        assert ledgers[0].bound() == pytest.approx(bound)
        means[name] = np.mean([ledger.regret() for ledger in ledgers])
    assert bound / 5 < max(means.values()) < bound, means


@pytest.mark.parametrize("cls", BANDITS)
def test_an_adversary_who_punishes_the_likeliest_arms_stays_within_the_bound(cls):
    bandit = cls(4)
    ledger = ftrl.play(
        bandit, (1.0 * (np.arange(4) != bandit.decision.argmin()) for _ in range(1500))
    )
    ledger.check()
    terms = ledger.terms()
    assert terms.penalty + terms.stability.sum() + terms.gap == pytest.approx(ledger.regret())
    assert 0 < ledger.regret() < ledger.bound()


@pytest.mark.slow
def test_tsallis_inf_has_logarithmic_regret_on_random_arms():
    means, curves = np.array([0.3] + [0.5] * 7), []
    for seed in range(12):
        x = ftrl.play(ftrl.TsallisINF(8, seed), coins(seed + 100, 320_000, means)).decisions
        curves.append(np.cumsum(x @ (means - 0.3))[[19_999, 79_999, 319_999]])
    first, second = np.diff(np.mean(curves, axis=0))
    assert (
        0.75 < second / first < 1.3
    )  # four times the rounds add the same; under √T, twice as much


def test_check_catches_planted_bugs():
    class Unweighted(ftrl.Exp3):
        def observe(self, arm, loss):
            super().observe(arm, loss * self.decision[arm])

    class Stubborn(ftrl.Exp3):
        def choose(self):
            return 0

    table = np.tile([0.0, 1.0], (1500, 1))
    with pytest.raises(ftrl.CheckFailed, match="optimality"):
        ftrl.play(Unweighted(2), table).check()
    ledger = ftrl.play(Stubborn(2), table)
    assert ledger.regret() > ledger.bound()
    with pytest.raises(ftrl.CheckFailed, match="sampling fails: arm 0 was pulled"):
        ledger.check()


@pytest.mark.parametrize(
    ("arm", "loss"), [(3, 0.5), (-1, 0.5), (0.0, 0.5), (0, 1.5), (0, -0.1), (0, np.nan), (0, None)]
)
def test_a_bad_observation_is_refused(arm, loss):
    bandit = ftrl.Exp3(3)
    with pytest.raises(ftrl.FtrlError, match="round 1: observe takes an arm from 0 to 2"):
        bandit.observe(arm, loss)
    assert bandit.rounds == 0


def test_a_bad_table_is_refused():
    with pytest.raises(ftrl.FtrlError, match="round 2: the loss of arm 1 is 7"):
        ftrl.play(ftrl.Exp3(2), [[0, 1], [0, 7]])
    with pytest.raises(ftrl.FtrlError, match="vectors of the arms' losses"):
        ftrl.play(ftrl.Exp3(2), [losses.Squared([0, 1], 1)])
    assert ftrl.play(ftrl.Exp3(1), np.ones((5, 1))).regret() == 0
