import numpy as np
import pytest
from numpy.testing import assert_allclose
from shared_material import golden

import ftrl
from ftrl import domains, losses, regularizers, schedules


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("given", "expected"), golden("ball"))
def test_iterates_on_the_unit_ball(given, expected):
    g = np.array(given["g"])
    parts = regularizers.Euclidean(), domains.Ball(g.shape[1]), schedules.InverseSqrt(1.0)
    assert_close(ftrl.play(ftrl.FTRL(*parts), g).decisions, expected["ftrl"])
    assert_close(ftrl.play(ftrl.OMD(*parts), g).decisions, expected["osd"])
    assert_close(ftrl.play(ftrl.OSD(parts[1]), g).decisions, expected["osd"])


@pytest.mark.parametrize(("given", "expected"), golden("hedge"))
def test_hedge(given, expected):
    experts = len(given["g"][0])
    ledger = ftrl.play(ftrl.Hedge(experts, schedules.Given(given["eta"])), given["g"])
    assert_close(ledger.decisions, expected["x"])
    assert_close([ledger.regret(), ledger.bound()], [expected["regret"], expected["bound"]])


@pytest.mark.parametrize("read", [list, iter])
@pytest.mark.parametrize(("given", "expected"), golden("regret"))
def test_the_regret_equality(given, expected, read):
    u, radius = given["u"], given["radius"]
    domain = domains.Reals(len(u)) if radius is None else domains.Ball(len(u), radius)
    schedule = schedules.Given(given["eta"])
    learner = ftrl.FTRL(regularizers.Euclidean(), domain, schedule, linearize=False)
    ledger = ftrl.play(learner, read(map(losses.Quadratic, given["Q"], given["b"])))
    ledger.check()
    found = ledger.terms(u)._asdict()
    found |= {
        "x": ledger.decisions,
        "regret": ledger.regret(u),
        "bound": ledger.bound(u, curved=False),
    }
    assert ledger.regret(u) <= ledger.bound(u) <= found["bound"]
    for name, value in expected.items():
        assert_close(found[name], value)
