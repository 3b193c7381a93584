"""How the decision ``x = -(sM + Q)^-1 (b - sMm)`` responds, for the arrays of any library.

Only arithmetic, ``@``, ``.mT`` and ``.sum`` are used, so NumPy, PyTorch and JAX share these.
``offset`` is ``x - m``, ``weigh(v)`` is ``Mv``, and a direction that is ``None`` is 0. A tangent
is ``dx = -H^-1 pull``, where a pull is the change of the objective's gradient at a fixed ``x``.
"""

from collections.abc import Callable
from typing import Any

Weigh = Callable[[Any], Any]


def evidence_pull(x: Any, dQ: Any, db: Any) -> Any:
    """Return ``dQ x + db``."""
    if dQ is None:
        return 0.0 * x if db is None else db
    return dQ @ x if db is None else dQ @ x + db


def mechanism_pull(offset: Any, strength: Any, weigh: Weigh, ds: Any, dM: Any, dm: Any) -> Any:
    """Return ``(ds M + s dM)(x - m) - sM dm``."""
    moved = (0.0 if ds is None else ds) * offset
    pull = weigh(moved if dm is None else moved - strength * dm)
    return pull if dM is None else pull + strength * (dM @ offset)


def joint_pull(x: Any, strength: Any, metric: Any, center: Any, moves: Any) -> Any:
    """Return the pull of ``(dQ, db, ds, dM, dm)``, for matrices that need not be symmetric."""
    dQ, db, ds, dM, dm = moves
    weigh = symmetric(metric).__matmul__
    mechanism = mechanism_pull(x - center, strength, weigh, ds, symmetric(dM), dm)
    return evidence_pull(x, symmetric(dQ), db) + mechanism


def symmetric(matrix: Any) -> Any:
    """Return the part of a matrix that a quadratic form sees."""
    return None if matrix is None else 0.5 * (matrix + matrix.mT)


# The gradients of <xbar, x>, given p = H^-1 xbar. Vectors are columns: shape (..., dim, targets).


def curvature_adjoint(p: Any, x: Any) -> Any:
    """Return the gradient in ``Q``. With ``s p`` and ``x - m``, it is the gradient in ``M``."""
    outer = (-0.5 * p) @ x.mT
    return outer + outer.mT


def strength_and_center_adjoints(p: Any, offset: Any, strength: Any, weigh: Weigh) -> Any:
    """Return the gradients in ``s`` and in ``m``. The gradient in ``b`` is ``-p``."""
    weighed = weigh(p)
    return -(weighed * offset).sum((-2, -1)), strength * weighed
