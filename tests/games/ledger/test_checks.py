"""A check raises no false alarm, whatever the parts and the units, and still sees a bug."""

import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    METRIC,
    REGULARIZERS,
)

import ftrl
from ftrl import domains, losses, regularizers, schedules

ROUNDS = 1200  # enough for a weight to underflow at rate 1


def stream_of(kind, rng, rounds, slope, size):
    """Return losses whose gradients are about ``slope``, at points of about ``size``."""
    a, early = rng.normal(size=(rounds, DIM)), np.arange(rounds)[:, None] < rounds // 2
    labels = a @ CENTER + rng.choice([0, 1]) * rng.normal(size=rounds)
    return {
        "noise": lambda: slope * a,
        "steady": lambda: slope * np.tile([1.0, 0.0, 0.3], (rounds, 1)),
        "turning": lambda: slope * np.where(early, 1, -1) * [1.0, 0.0, 1e-4],
        "offset": lambda: slope * (1 + 1e-7 * a),
        "outliers": lambda: slope * a * 10 ** rng.uniform(-8, 8, (rounds, 1)),
        "skewed": lambda: slope * a * [1, 1e-6, 1e6],
        "squared": lambda: losses.Squared.rows(
            a * np.sqrt(slope / size), labels * np.sqrt(slope * size)
        ),
        "curved": lambda: losses.Quadratic.rows(METRIC * slope / size, slope * a),
        "logistic": lambda: losses.Logistic.rows(
            a / size, labels > 0, np.full(rounds, slope * size)
        ),
    }[kind]()


def random_game(name, rng):
    """Return a learner, a stream and a delay, in units from 1e-50 to 1e50."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    slope, size = 10 ** (pick(0, 3, 12, 50) * rng.uniform(-1, 1, 2))
    place = {"entropy": "simplex", "tsallis": "simplex", "pnorm": "reals"}.get(name) or pick(
        *DOMAINS, "far"
    )
    size = 1.0 if place == "simplex" else size
    domain = {
        "ball": domains.Ball(DIM, size),
        "box": domains.Box(DIM, size * DOMAINS["box"].lower, size * DOMAINS["box"].upper),
        "far": domains.Box(DIM, 1e6 * size, (1e6 + 1) * size),
    }.get(place) or DOMAINS[place]
    rate = size / slope * 10 ** (pick(0, 3, 12) * rng.uniform(-1, 1))
    linear = ["noise", "steady", "turning", "offset", "outliers", "skewed"]
    kind, style = (
        pick(*linear, "squared", "curved", "logistic"),
        pick("lazy", "optimistic", "exact", "mirror"),
    )
    rounds = ROUNDS if kind in linear else 5 if style == "exact" else 100
    stream, delay = stream_of(kind, rng, rounds, slope, size), pick(0, 0, 1, 7)

    if name == "vovk":
        return ftrl.VovkAzouryWarmuth(DIM, 1 / rate), stream_of("squared", rng, 200, slope, size), 0
    if name == "ons":  # past a condition number of 1e20, the learner itself loses the minimiser
        return (
            pick(ftrl.ONS, ftrl.FTAL)(
                domain, 1 / (slope * size), 1 / min(rate, 1e3 * size / slope)
            ),
            stream,
            delay,
        )
    if name == "betting":
        return ftrl.CoinBetting(DIM, size * pick(1, 1e-6), slope * pick(2, 10, 1e9)), stream, delay
    stretch = np.array([1, 1, pick(1, 1e4)])
    psi = {
        "pnorm": regularizers.PNorm(pick(1.001, 1.02, 1.4, 2)),
        "mahalanobis": regularizers.Mahalanobis(
            METRIC * np.outer(stretch, stretch), CENTER * size * pick(1, 1e6)
        ),
        "elastic": regularizers.ElasticNet(0.15 * slope, 0.05 * slope / size),
        "diagonal": regularizers.AdaptiveDiagonal(slope),
        "sequence": regularizers.Sequence([regularizers.Mahalanobis(k * METRIC) for k in (1, 2)]),
    }.get(name) or REGULARIZERS[name]
    tuned = (
        schedules.Mixability() if name == "entropy" else schedules.Lipschitz(slope, rate * slope)
    )
    schedule = pick(
        rate,
        lambda t: rate / t,
        schedules.InverseSqrt(rate),
        schedules.Adaptive(slope, rate * slope),
        tuned,
    )
    if style == "mirror":
        return ftrl.OMD(psi, domain, schedule), stream, delay
    return (
        ftrl.FTRL(
            psi, domain, schedule, linearize=style != "exact", optimistic=style == "optimistic"
        ),
        stream,
        delay,
    )


def assert_no_alarm(name, games):
    alarms, played = [], 0
    for seed in range(games):
        try:
            with np.errstate(all="ignore"):
                learner, stream, delay = random_game(name, np.random.default_rng(seed))
                ledger = ftrl.play(learner, stream, delay=delay)
        except ftrl.FtrlError:  # parts that do not fit, or a game that overflows, and says so
            continue
        alarms += [(seed, learner, str(fault)) for fault in ledger.faults()]
        played += 1
    assert alarms == []
    assert played > games / 6


@pytest.mark.parametrize("name", ["euclidean", "elastic", "entropy", "betting"])
def test_no_false_alarm_at_any_scale(name):
    assert_no_alarm(name, 80)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*REGULARIZERS, "betting", "ons", "vovk"])
def test_no_false_alarm_for_any_part(name):
    assert_no_alarm(name, 60 if name == "sequence" else 500)


@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
def test_a_weight_may_underflow(cls):
    g = np.tile([1.0, 0.0], (1000, 1))
    ledger = ftrl.play(cls(regularizers.Entropy(), domains.Simplex(2), 1.0), g)
    assert ledger.decisions[-1, 0] == 0
    assert ledger.faults() == []


def test_a_weight_may_not_vanish_early():
    class Prunes(ftrl.Hedge):
        @property
        def decision(self):
            return super().decision * (super().decision > 1e-100)

    with pytest.raises(ftrl.CheckFailed, match="round 232: optimality"):
        ftrl.play(Prunes(2, 1.0), np.tile([1.0, 0.0], (300, 1))).check()


@pytest.mark.parametrize("size", [1e-40, 1.0, 1e40])
@pytest.mark.parametrize("slope", [1e-40, 1.0, 1e40])
@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
def test_a_rate_that_is_a_little_off_is_caught_at_any_scale(cls, slope, size):
    parts = regularizers.Euclidean(), domains.Ball(DIM, 100 * size)
    learner = cls(*parts, 1.001 * size / slope)
    learner.audit = cls(*parts, size / slope).audit
    ledger = ftrl.play(learner, slope * np.random.default_rng(0).normal(size=(20, DIM)))
    assert (ledger.faults()[0].round, ledger.faults()[0].condition) in {
        (2, "optimality"),
        (1, "stability"),
    }
