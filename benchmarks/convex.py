"""Convex games against the usual ways of playing them.

python benchmarks/convex.py loops
python benchmarks/convex.py family
python benchmarks/convex.py bounds
python benchmarks/convex.py exact
python benchmarks/convex.py portfolio nyse_o.csv
"""

import sys
import warnings
from functools import partial

import numpy as np
from timing import print_table, race

import ftrl
from ftrl import domains, losses, regularizers, schedules

COMPARED = 2000  # pulls; later, a bandit has magnified its rounding errors into other choices


def numpy_loop(step, start, gradients):
    """What one writes by hand: it keeps the decisions and the loss, and audits nothing."""
    x, state = start, np.zeros((2, start.size))
    theta, squares = state
    decisions, loss = np.empty((len(gradients) + 1, x.size)), 0.0
    decisions[0] = x
    for t, g in enumerate(gradients, start=1):
        loss += g @ x
        x = decisions[t] = step(t, g, x, theta, squares)
    return decisions


def to_ball(x):
    norm = np.sqrt(x @ x)
    return x / norm if norm > 1 else x


def ball_step(t, g, x, theta, squares):
    theta -= g
    return to_ball(theta / np.sqrt(t + 1))


def osd_step(t, g, x, theta, squares):
    return to_ball(x - g / np.sqrt(t))


def hedge_step(t, g, x, theta, squares):
    theta -= g
    weights = np.exp((theta - theta.max()) / np.sqrt(t + 1))
    return weights / weights.sum()


def adagrad_step(t, g, x, theta, squares):
    theta -= g
    squares += g * g
    return theta / np.sqrt(1 + squares)


def on_the_ball(dim, **options):
    parts = regularizers.Euclidean(), domains.Ball(dim), schedules.InverseSqrt(1.0)
    return ftrl.FTRL(*parts, **options)


LOOPS = {
    "FTRL on the ball": (on_the_ball, ball_step),
    "OSD on the ball": (lambda dim: ftrl.OSD(domains.Ball(dim)), osd_step),
    "Hedge": (lambda dim: ftrl.Hedge(dim, schedules.InverseSqrt(1.0)), hedge_step),
    "AdaGrad": (lambda dim: ftrl.AdaGrad(domains.Reals(dim)), adagrad_step),
}


def audited(learner, stream, delay=0):
    """Play, and ask the ledger for everything, so that no work is put off."""
    ledger = ftrl.play(learner, stream, delay=delay)
    u = ledger.decisions[-1]
    ledger.regret(u), ledger.bound(u), ledger.terms(u), ledger.check()
    return ledger.decisions


def compare(ours, theirs, rounds, tolerance, repeats=3):
    """Return each side's microseconds a round and their ratio, having seen that they agree."""
    np.testing.assert_allclose(ours(), theirs(), atol=tolerance)
    seconds = race({"ours": ours, "theirs": theirs}, repeats)
    each = [1e6 * seconds[side] / rounds for side in ("ours", "theirs")]
    return [*each, f"{each[1] / each[0]:.1f}x"]


def loop_row(name, dim, rounds):
    build, step = LOOPS[name]
    g = np.random.default_rng(0).normal(size=(rounds, dim))
    sides = lambda: audited(build(dim), g), lambda: numpy_loop(step, build(dim).decision, g)
    return [name, dim, rounds, *compare(*sides, rounds, 1e-9, repeats=5)]


def loops():
    sizes = [(10, 100_000), (1000, 10_000), (10, 1000), (100, 20_000)]
    rows = [loop_row(name, *size) for size in sizes for name in LOOPS]
    print_table(["learner", "dim", "rounds", "ftrl µs", "NumPy µs", "ratio"], rows)


def numpy_betting(gradients):
    theta, wealth, decisions = np.zeros(gradients.shape[1]), 1.0, np.zeros_like(gradients)
    for t, g in enumerate(gradients):
        x = decisions[t] = theta * (wealth / (t + 1))
        wealth -= g @ x
        theta -= g
    return decisions


def numpy_delayed(A, y, delay, rate):
    """FTRL on the ball against squared losses, or without labels against the gradients ``A``."""
    theta, decisions, gradients = np.zeros(A.shape[1]), np.zeros_like(A), np.zeros_like(A)
    for t, a in enumerate(A):
        x = decisions[t] = to_ball(rate * theta)
        gradients[t] = a if y is None else (a @ x - y[t]) * a
        if t >= delay:
            theta -= gradients[t - delay]
    return decisions


def numpy_osd(gradients, path, rate):
    """Return the regret against a moving comparator."""
    x, regret = np.zeros(gradients.shape[1]), 0.0
    for t, g in enumerate(gradients):
        regret += g @ (x - path[t])
        x = to_ball(x - rate(t + 1) * g)
    return regret


def numpy_leader(Q, b):
    x, decisions, H, pull = np.zeros(b.shape[1]), np.zeros_like(b), 0 * Q, 0 * b[0]
    for t in range(len(b)):
        decisions[t], H, pull = x, H + Q, pull - b[t]
        x = np.linalg.solve(H, pull)
    return decisions


def exp3_chances(theta, t):
    weights = np.exp((theta - theta.max()) * np.sqrt(np.log(theta.size) / (t * theta.size)))
    return weights / weights.sum()


def tsallis_chances(theta, t):
    lags, level = (theta.max() - theta) / np.sqrt(t), 1.0
    while True:
        roots = 1 / (level + lags)
        x = roots * roots
        if (mass := x.sum()) < 1 + 1e-12:
            return x
        level += (np.sqrt(mass) - 1) * mass / (x @ roots)


def numpy_tsallis(gradients):
    theta, decisions = np.zeros(gradients.shape[1]), np.zeros_like(gradients)
    for t, g in enumerate(gradients):
        decisions[t] = tsallis_chances(theta, t + 1)
        theta -= g
    return decisions


def numpy_bandit(chances, table):
    rng, theta, arms = np.random.default_rng(0), np.zeros(table.shape[1]), []
    for t, row in enumerate(table, start=1):
        x = chances(theta, t)
        arms.append(arm := rng.choice(x.size, p=x))
        theta[arm] -= row[arm] / x[arm]
    return arms[:COMPARED]


def pulled(bandit, table):
    arms = []
    for row in table:
        arms.append(arm := bandit.choose())
        bandit.observe(arm, row[arm])
    return arms[:COMPARED]


def played_arms(bandit, table):
    ledger = ftrl.play(bandit, table)
    ledger.regret(), ledger.bound(), ledger.check()
    return ledger.arms[:COMPARED]


def family(rounds=20_000, dim=10):
    rng, rounds = np.random.default_rng(0), int(rounds)
    g = rng.normal(size=(rounds, dim))
    g /= np.linalg.norm(g, axis=1, keepdims=True)
    y, table = g.sum(axis=1), 1.0 * (rng.random((rounds, dim)) < np.linspace(0.3, 0.7, dim))
    path = np.repeat(g[:20], -(-rounds // 20), axis=0)[:rounds]
    ball, psi, Q = domains.Ball(dim), regularizers.Euclidean(), np.eye(dim) + 0.1

    def delayed():
        ledger = ftrl.play(ftrl.FTRL(psi, ball, 0.01), losses.Squared.rows(g, y), delay=10)
        ledger.regret(path[0]), ledger.bound(path[0]), ledger.check()
        return ledger.decisions[:-1]

    def moving(rate):
        ledger = ftrl.play(ftrl.OSD(ball, rate), g)
        ledger.bound(path), ledger.check()
        return ledger.regret(path)

    def falling(t):
        return 1 / t

    tsallis = regularizers.Tsallis(), domains.Simplex(dim), schedules.InverseSqrt(2.0)
    pairs = {
        "Coin betting": (lambda: audited(ftrl.CoinBetting(dim), g)[:-1], lambda: numpy_betting(g)),
        "FTRL, 10 rounds late": (
            lambda: audited(ftrl.FTRL(psi, ball, 0.01), g, delay=10)[:-1],
            lambda: numpy_delayed(g, None, 10, 0.01),
        ),
        "The same, squared losses": (delayed, lambda: numpy_delayed(g, y, 10, 0.01)),
        "OSD, moving comparator": (lambda: moving(0.1), lambda: numpy_osd(g, path, lambda t: 0.1)),
        "The same, rate a function": (lambda: moving(falling), lambda: numpy_osd(g, path, falling)),
        "FTRL with Tsallis": (
            lambda: audited(ftrl.FTRL(*tsallis), g)[:-1],
            lambda: numpy_tsallis(g),
        ),
        "Follow-the-Leader, curved": (
            lambda: audited(ftrl.FollowTheLeader(domains.Reals(dim)), losses.Quadratic.rows(Q, g))[
                :-1
            ],
            lambda: numpy_leader(Q, g),
        ),
    }
    for cls, chances in ((ftrl.Exp3, exp3_chances), (ftrl.TsallisINF, tsallis_chances)):
        for how, ours in (("play", played_arms), ("choose and observe", pulled)):
            pairs[f"{cls.__name__}, {how}"] = (
                lambda cls=cls, ours=ours: ours(cls(dim), table),
                partial(numpy_bandit, chances, table),
            )
    rows = [[name, *compare(*sides, rounds, 1e-7)] for name, sides in pairs.items()]
    print_table(["learner", "ftrl µs", "NumPy µs", "ratio"], rows)


def bounds():
    """How near each bound comes to the regret, on a stream that is hard for its learner."""
    rng, line, euclidean = np.random.default_rng(0), domains.Box(1), regularizers.Euclidean()
    bowls = losses.Quadratic.rows(np.eye(3), rng.normal(size=(200, 3)))
    seasons = np.repeat([1.0, -1.0] * 5, 200)[:, None]
    tracker = ftrl.play(ftrl.OSD(line, 0.05), seasons)
    late = ftrl.play(ftrl.FTRL(euclidean, domains.Reals(1), 0.01), np.ones((500, 1)), delay=10)
    tsallis = ftrl.FTRL(regularizers.Tsallis(), domains.Simplex(2), 0.2)
    cases = {
        "Exact FTRL, curved": (
            ftrl.play(ftrl.FTRL(euclidean, domains.Reals(3), linearize=False), bowls),
            None,
        ),
        "Follow-the-Leader": (ftrl.play(ftrl.FollowTheLeader(domains.Reals(3)), bowls), None),
        "A moving comparator": (tracker, -seasons),
        "An interval": (tracker.interval(200, 400), None),
        "Delay": (late, [-5.0]),
        "Coin betting": (
            ftrl.play(ftrl.CoinBetting(1), [losses.Absolute([1.0], 1000)] * 2000),
            None,
        ),
        "Tsallis": (ftrl.play(tsallis, np.tile([1.0, -1.0], (40, 1))), None),
    }
    rows = [[name, ledger.regret(u), ledger.bound(u)] for name, (ledger, u) in cases.items()]
    runs = [
        ftrl.play(ftrl.OSD(line, 0.05), 0.05 + rng.choice([-1, 1], (400, 1))) for _ in range(100)
    ]
    pairs = [(0.05 * (run.average[0] + 1), run.average_bound([-1.0])) for run in runs]
    rows.append(["The average decision", *np.mean(pairs, axis=0)])
    for cls in ftrl.Exp3, ftrl.TsallisINF:
        runs = [
            ftrl.play(cls(8, seed), rng.random((2000, 8)) < [0.85] + [1] * 7) for seed in range(100)
        ]
        rows.append([cls.__name__, np.mean([run.regret() for run in runs]), runs[0].bound()])
    print_table(["", "regret", "bound", "ratio"], [[*row, row[2] / row[1]] for row in rows])


def exact_row(dim, rounds=500):
    import cvxpy as cp

    rng = np.random.default_rng(0)
    roots, slopes = rng.normal(size=(rounds, dim, 2)) / dim**0.5, rng.normal(1, 1, (rounds, dim))
    stream = [losses.Quadratic(root @ root.T, b) for root, b in zip(roots, slopes, strict=True)]

    def resolved(compile_once):
        x, root, b = cp.Variable(dim), cp.Parameter((dim, dim)), cp.Parameter(dim)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(root @ x) / 2 + b @ x), [cp.norm(x) <= 1])
        Q, total, decisions = np.zeros((dim, dim)), np.zeros(dim), [np.zeros(dim)]
        for t, loss in enumerate(stream, start=1):
            Q, total = Q + loss.Q, total + loss.b
            H = Q + np.sqrt(t + 1) * np.eye(dim)
            if compile_once:
                root.value, b.value = np.linalg.cholesky(H).T, total
            else:
                objective = cp.quad_form(x, cp.psd_wrap(H)) / 2 + total @ x
                problem = cp.Problem(cp.Minimize(objective), [cp.norm(x) <= 1])
            problem.solve(cp.CLARABEL)
            decisions.append(x.value)
        return decisions

    def ours():
        return audited(on_the_ball(dim, linearize=False), stream)

    plain = compare(ours, lambda: resolved(False), rounds, 1e-3)
    return [dim, *plain, *compare(ours, lambda: resolved(True), rounds, 1e-3)]


def exact():
    rows = [exact_row(dim) for dim in (3, 10, 30)]
    print_table(
        ["dim", "ftrl µs", "CVXPY µs", "ratio", "ftrl µs", "with parameters µs", "ratio"], rows
    )


def portfolio(path):
    import pandas as pd
    from universal import algos

    warnings.simplefilter("ignore")
    prices = np.loadtxt(path, delimiter=",", skiprows=1)
    prices = np.vstack([np.ones(prices.shape[1]), prices])
    wealth = {}

    def ours():
        market = losses.LogWealth.rows(prices[1:] / prices[:-1])
        ledger = ftrl.play(ftrl.PortfolioONS(prices.shape[1]), market)
        ledger.check()
        wealth["ftrl"] = float(np.exp(-ledger.loss))

    def theirs():
        wealth["universal-portfolios"] = algos.ONS().run(pd.DataFrame(prices)).total_wealth

    ours()
    seconds = race({"ftrl": ours, "universal-portfolios": theirs})
    rows = [[name, s, s / seconds["ftrl"], f"{wealth[name]:.4f}"] for name, s in seconds.items()]
    print_table(["", "seconds", "ratio", "wealth"], rows)


if __name__ == "__main__":
    {"loops": loops, "family": family, "bounds": bounds, "exact": exact, "portfolio": portfolio}[
        sys.argv[1]
    ](*sys.argv[2:])
