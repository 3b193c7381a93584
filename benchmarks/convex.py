"""Convex games against the usual ways of playing them.

python benchmarks/convex.py loops
python benchmarks/convex.py exact
python benchmarks/convex.py portfolio nyse_o.csv
"""

import sys
import warnings

import numpy as np
from timing import print_table, race

import ftrl
from ftrl import domains, losses, regularizers, schedules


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


def audited(learner, stream):
    """Play, and ask the ledger for everything, so that no work is put off."""
    ledger = ftrl.play(learner, stream)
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
    {"loops": loops, "exact": exact, "portfolio": portfolio}[sys.argv[1]](*sys.argv[2:])
