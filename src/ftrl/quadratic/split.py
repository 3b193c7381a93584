"""The finite change between two decisions, divided between evidence and mechanism."""

from dataclasses import dataclass

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.maths.formulas import shapley
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.mechanism import Mechanism
from ftrl.quadratic.solution import Solution

Objective = tuple[Evidence, Mechanism]


@dataclass(frozen=True, eq=False)
class Split:
    """``total = evidence + mechanism``, where ``total`` is the new decision less the old.

    ``interaction`` is how much the evidence's effect depends on the mechanism. It stands beside
    the two parts, which already share it.
    """

    total: Array
    evidence: Array
    mechanism: Array
    interaction: Array


def split(old: Objective, new: Objective, method: str) -> Split:
    """Split by Shapley's rule, or by integrating the tangents along the straight path."""
    if old[1].center.shape != new[1].center.shape:
        shapes = f"{old[1].center.shape} and {new[1].center.shape}"
        raise FtrlError(f"decisions of shapes {shapes} cannot be compared")
    (x00, x01), (x10, x11) = (
        [Solution.of(evidence, mechanism).decision for _, mechanism in (old, new)]
        for evidence, _ in (old, new)
    )
    evidence, mechanism, interaction = shapley(x00, x01, x10, x11)
    if method == "path":
        evidence = _evidence_along_path(old, new)
        mechanism = x11 - x00 - evidence
    elif method != "shapley":
        raise FtrlError(f"method must be 'shapley' or 'path', got {method!r}")
    return Split(x11 - x00, evidence, mechanism, interaction)


def _evidence_along_path(*ends: Objective) -> Array:
    from scipy.integrate import quad_vec

    (Q0, b0), (Q1, b1) = losses = [(evidence.Q, evidence.b) for evidence, _ in ends]
    fixed = [mechanism.at(evidence) for evidence, mechanism in ends]
    (H0, q0), (H1, q1) = (
        (Q + m.strength * m.matrix, b - m.strength * m.weigh(m.center))
        for (Q, b), m in zip(losses, fixed, strict=True)
    )

    def tangent(t: float) -> Array:
        H = (1 - t) * H0 + t * H1
        x = -np.linalg.solve(H, (1 - t) * q0 + t * q1)
        return np.asarray(-np.linalg.solve(H, b1 - b0 + (Q1 - Q0) @ x))

    return np.asarray(quad_vec(tangent, 0, 1, epsrel=1e-11, limit=500)[0])
