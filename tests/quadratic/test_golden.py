"""Cases computed at 50 digits."""

import numpy as np
import pytest
from shared_material import golden

from ftrl import EvidenceDirection, MechanismDirection, QuadraticFTRL, TangentCone


def close(actual, expected):
    expected = np.inf if expected is None else expected
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def learner(case, suffix=""):
    strength, metric, center = (case[name + suffix] for name in ("lam", "M", "m"))
    q = QuadraticFTRL(len(center), strength, metric, center, discount=case.get("gamma", 1))
    if "A" in case:
        q.learn(case["A"], case["y"], case["omega"])
    else:
        for Q, b in zip(case["Q" + suffix], case["b" + suffix], strict=True):
            q.observe(Q, b)
    return q


@pytest.mark.parametrize(("case", "expected"), golden("quad_decision"))
def test_decision(case, expected):
    close(learner(case).decision, expected["x"])
    close(learner(case).minimum, expected["fmin"])


@pytest.mark.parametrize(("case", "expected"), golden("quad_loo"))
def test_leave_one_out_and_strength_gradients(case, expected):
    q, rows = learner(case), (case["A"], case["y"], case["omega"])
    close(q.leave_one_out(*rows), expected["residuals"])
    close(q.strength_gradient(*rows), expected["dloo"])
    close(q.strength_gradient(*rows, method="prequential"), expected["dprequential"])


@pytest.mark.parametrize(("case", "expected"), golden("quad_tangent"))
def test_tangent(case, expected):
    q = learner(case)
    evidence = EvidenceDirection(case["dQ"], case["db"], case["dc"])
    mechanism = MechanismDirection(case["dlam"], case["dM"], case["dm"])
    joint = q.tangent(evidence) + q.tangent(mechanism)
    close(joint.base, expected["x"])
    close(joint.evidence, expected["evidence"])
    close(joint.mechanism, expected["mechanism"])
    close(joint.vector, expected["joint"])
    assert q.is_null(evidence, mechanism) == expected["null"]


@pytest.mark.parametrize(("case", "expected"), golden("quad_adjoint"))
def test_adjoint(case, expected):
    adjoint = learner(case).adjoint(case["xbar"])
    close(adjoint.evidence.Q, expected["Qbar"])
    close(adjoint.evidence.b, expected["bbar"])
    close(adjoint.mechanism.strength, expected["lambar"])
    close(adjoint.mechanism.metric, expected["Mbar"])
    close(adjoint.mechanism.center, expected["mbar"])


@pytest.mark.parametrize(("case", "expected"), golden("quad_split"))
def test_split(case, expected):
    old, new = learner(case), learner(case, "1")
    for method in "shapley", "path":
        parts = old.split(new, method)
        close(parts.evidence, expected[f"{method}_evidence"])
        close(parts.evidence + parts.mechanism, expected["total"])


@pytest.mark.parametrize(("case", "expected"), golden("cone"))
def test_cone(case, expected):
    cone = TangentCone(case["Q"])
    assert cone.contains(case["D"]) == expected["inside"]
    close(cone.project(case["D"]), expected["projection"])
    close(cone.max_step(case["D"]), expected["max_step"])


@pytest.mark.parametrize(("case", "expected"), golden("pd_step"))
def test_definite_step(case, expected):
    q = QuadraticFTRL(len(case["H"]), metric=case["H"])
    close(q.max_step(EvidenceDirection(Q=case["D"])), expected["max_step"])
