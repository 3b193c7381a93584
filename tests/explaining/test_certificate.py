import numpy as np
import pytest
from explaining_cases import LOSSES, saved, table, train
from helpers import cli
from scipy.optimize import minimize

import ftrl
from ftrl import FtrlError
from ftrl.learners.proximal.certificate import most_on_ball


def by_definition(A, y, u, alpha, beta, l1, l2, start):
    """Linear regret and bound of a squared-loss run, from the list of its regularizers."""
    first, rho = beta / alpha + l2, np.zeros(len(u))
    z = -first * start - l1 * np.sign(start)
    bound = l1 * np.abs(u).sum() + first * (u @ u + start @ start) / 2 + z @ u
    linear = 0.0
    for a, label in zip(A, y, strict=True):
        w = -np.sign(z) * np.maximum(np.abs(z) - l1, 0) / ((beta + rho) / alpha + l2)
        g = (a @ w - label) * a
        sigma, rho = (np.hypot(rho, g) - rho) / alpha, np.hypot(rho, g)
        z, linear = z + g - sigma * w, linear + g @ (w - u)
        bound += sigma @ (u - w) ** 2 / 2 + g @ (g / ((beta + rho) / alpha + l2)) / 2
    return linear, bound


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("l1", [0.0, 0.8])
def test_the_certificate_is_its_definition_however_the_rows_came(tmp_path, l1, warm):
    rng = np.random.default_rng(0)
    A, y, (u, start) = rng.normal(size=(60, 11)), rng.normal(size=60), rng.normal(size=(2, 11))
    rates = {"alpha": 0.3, "beta": 0.5, "l1": l1, "l2": 0.2}
    model = ftrl.Model(loss="squared", intercept=False, **rates)
    if warm:
        model.warm_start(dict(enumerate(start)))
    model.learn(A[:25], y[:25])
    model.save(tmp_path / "m")
    model = ftrl.load(tmp_path / "m")
    model.learn(A[25:], y[25:])
    found = ftrl.certificate(model, against=dict(enumerate(u)))
    expected = by_definition(A, y, u, **rates, start=start * warm)
    assert (found.linear_regret, found.bound) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("l1", [0.0, 0.5])
@pytest.mark.parametrize("loss", LOSSES)
def test_regret_lies_under_both_figures(tmp_path, loss, l1):
    path = saved(table(400, loss), tmp_path / "a.csv")
    model, rival = train(path, loss=loss, l1=l1), train(path, loss=loss, alpha=0.3, passes=5)
    found = ftrl.certificate(model, against=rival, curve=True)
    regret = 400 * (model.summary.loss - rival.evaluate(path).loss)
    assert found.regret == pytest.approx(regret)
    assert 0 < regret <= found.linear_regret <= found.bound
    assert found.curve[-1] == pytest.approx([400, found.linear_regret, found.bound])
    assert len(found.curve) == 20 and all(linear <= bound for _, linear, bound in found.curve)
    worst = ftrl.certificate(model, norm=found.norm)
    assert found.linear_regret <= worst.linear_regret <= worst.bound >= found.bound


@pytest.mark.parametrize("seed", range(6))
def test_the_worst_case_over_a_ball_is_attained(seed):
    rng = np.random.default_rng(seed)
    curvatures, slopes, radius = rng.uniform(0, 9, 4), rng.uniform(0, 3, 4), rng.uniform(0.1, 5)
    slopes[curvatures.argmax()] *= seed % 2  # the hard case of a trust region

    def loss(direction):
        u = radius * direction / np.linalg.norm(direction)
        return -(curvatures @ u**2 / 2 + slopes @ u)

    best = -min(minimize(loss, rng.random(4)).fun for _ in range(5))
    assert most_on_ball(curvatures, slopes, radius) == pytest.approx(best, rel=1e-6)


def test_there_is_none_where_its_assumptions_fail(tmp_path):
    rows = table(100)
    model = train(rows, alpha=0.1)
    ftrl.merge(model, model).save(tmp_path / "merged")
    wild = ftrl.Model(loss="poisson", alpha=1e6, l2=0.0)
    wild.learn(np.ones((9, 1)), np.full(9, 50.0))
    for bad, options, message in [
        (train(rows), {}, "only FTRL-Proximal"),
        (tmp_path / "merged", {}, "is a merge"),
        (wild, {}, "clipped"),
        (ftrl.Model(alpha=0.1), {}, "learned nothing"),
        (model, {"norm": -1.0}, "norm must be"),
        (model, {"norm": 1.0, "against": model}, "either"),
        (model, {"against": train(rows)}, "this one lacks"),
        (model, {"against": train(rows, alpha=0.1, cross="site:user")}, "this one lacks"),
        (model, {"against": train(rows, alpha=0.1, loss="hinge")}, "different things"),
        (model, {"against": {"site=s9": 1.0}}, "no feature"),
    ]:
        with pytest.raises(FtrlError, match=message):
            ftrl.certificate(bad, **options)


def test_the_command(tmp_path):
    model = train(saved(table(100), tmp_path / "a.csv"), alpha=0.1, output=tmp_path / "m")
    found = cli("regret", tmp_path / "m", "--norm", 2, "--json").json
    assert found == ftrl.certificate(model, 2.0).as_dict() and found["bound"] > 0
    assert (
        "linear regret" in cli("regret", tmp_path / "m", "--against", tmp_path / "m", "--curve").out
    )
