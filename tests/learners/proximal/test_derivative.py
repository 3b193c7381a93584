from contextlib import closing

import numpy as np
import pytest
from explaining_cases import LOSSES, figure, saved, slope, slopes, table, train
from shared_material import golden

import ftrl
from ftrl.learners.base import Batch, Loss
from ftrl.learners.proximal.derivative import ProximalSweep
from ftrl.learners.tape import Tape, Tracing

RATES = {"alpha": 0.2, "beta": 0.5, "l1": 0.3, "l2": 0.7}


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("given", "expected"), golden("prox"))
def test_golden_runs_have_their_ledger_and_hypergradient(given, expected):
    rows = tuple(np.array(given[name]) for name in ("A", "y", "omega"))
    rates = {name: given[name] for name in RATES}
    model = ftrl.Model(loss=given["loss"], intercept=False, **rates)
    for t in range(len(rows[0])):
        model.learn(*(part[t : t + 1] for part in rows))
        weights = model.weights()
        close([weights.get(str(i), 0.0) for i in range(len(given["u"]))], expected["x"][t + 1])

    u = {str(i): weight for i, weight in enumerate(given["u"]) if rows[0][:, i].any()}
    unused = np.array(given["u"])[~rows[0].any(axis=0)]  # the model has no slot for these
    idle = (rates["beta"] / rates["alpha"] + rates["l2"]) / 2 * unused @ unused
    idle += rates["l1"] * np.abs(unused).sum()
    kept = ftrl.certificate(model, against=u)
    replayed = ftrl.certificate(model, against=u, curve=True, training=rows)
    for found in kept, replayed:
        close(found.linear_regret, expected["linear_regret"])
        close([found.bound + idle, found.gap - idle], [expected["bound"], expected["gap"]])
    close(
        [replayed.penalty + idle, replayed.stability], [expected["penalty"], expected["stability"]]
    )

    found, weight = ftrl.explain(model, training=rows), rows[2].sum()
    close(found.loss * weight, expected["loss"])
    close([slopes(found)[name] * weight for name in RATES], expected["dloss"])


def row_adjoints(given):
    """The derivatives of u'x in each row's weight and label."""
    A, y, omega, u = (np.array(given[name]) for name in ("A", "y", "omega", "u"))
    learner = ftrl.Proximal(**{name: given[name] for name in RATES})
    state = learner.start(Loss(given["loss"]))
    state.make_room(len(u), [], 1)
    slots = np.nonzero(A)[1].astype(np.uint32)
    starts = np.r_[0, np.cumsum((A != 0).sum(axis=1))]
    with closing(Tape()) as tape:
        sweep = ProximalSweep(state, Tracing(state.loss, tape, False, np.zeros(0), len(u)))
        s = sweep.learn(Batch(starts, slots, slots, A[A != 0], y, omega, 0 * y), np.arange(len(y)))
        sweep.aim(u[:, None])
        sweep.back((len(u), 1), np.zeros(len(y)), threads=1)
    predictions = 1 / (1 + np.exp(-s[:, 0])) if given["loss"] == "logistic" else s[:, 0]
    return sweep.slope_bars[:, 0] * (predictions - y), -sweep.slope_bars[:, 0] * omega


@pytest.mark.parametrize(("given", "expected"), golden("prox"))
def test_golden_row_adjoints(given, expected):
    close(row_adjoints(given), [expected["domega"], expected["dy"]])


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_row_adjoints_match_finite_differences(loss):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.7)
    y, omega, u = rng.uniform(0.1, 0.9, 30), rng.uniform(0.5, 2, 30), rng.normal(size=4)

    def target(y, omega):
        model = ftrl.Model(loss=loss, intercept=False, **RATES)
        model.learn(A, y, omega)
        return sum(u[int(name)] * weight for name, weight in model.weights().items())

    by_weight, by_label = row_adjoints(
        {"loss": loss, "A": A, "y": y, "omega": omega, "u": u, **RATES}
    )
    for t, one in list(enumerate(np.eye(30)))[::7]:
        differences = [
            slope(lambda e, one=one: target(y, omega + e * one), 0.0),
            slope(lambda e, one=one: target(y + e * one, omega), 0.0),
        ]
        assert [by_weight[t], by_label[t]] == pytest.approx(differences, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("row", [3, None])
@pytest.mark.parametrize("loss", LOSSES)
def test_sensitivities_match_retraining(tmp_path, loss, row):
    rows, test = table(150, loss), table(40, loss, seed=1)
    rows.loc[5, "y"], rows["w"] = None, np.linspace(0, 2, 150)
    path, settings = saved(rows, tmp_path / "a.csv"), RATES | LOSSES[loss]
    fixed = {"loss": loss, "weight": "w", "passes": 2, "shuffle": True}
    found = ftrl.explain(train(path, **fixed, **settings), test, row)
    assert set(slopes(found)) == set(settings)
    for name in settings if row else RATES:  # a loss's own shape would move the yardstick too

        def retrained(value, name=name):
            return figure(
                train(path, **fixed, **settings | {name: value}), test, row, found.of_class
            )

        expected = slope(retrained, settings[name], 1e-7)
        assert slopes(found)[name] == pytest.approx(expected, rel=1e-4, abs=1e-7), name
