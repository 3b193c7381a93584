"""The two inequalities of strong convexity, for any function and any points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import NoBound
from ftrl.games.domains import Domain, Reals, Simplex
from ftrl.games.losses import LossArrays, RoundLoss
from ftrl.games.losses.runs import grouped
from ftrl.games.regularizers import Regularizer, Zero
from ftrl.games.regularizers.objectives import objective_of
from ftrl.games.solver.objective import GameObjective
from ftrl.games.solver.search import minimize
from ftrl.games.solver.sums import LossSum

Summand = Regularizer | RoundLoss | LossArrays
ConvexFunction = Summand | Sequence[Summand] | GameObjective


class Inequality(NamedTuple):
    """The two sides of ``value ≤ bound``."""

    value: float
    bound: float


def difference_bound(f: ConvexFunction, x: ArrayLike, y: ArrayLike) -> Inequality:
    """Return both sides of ``f(x) - f(y) ≤ ∇f(y)'(x - y) + ‖∇f(x) - ∇f(y)‖*²/(2μ)``.

    ``f`` is a regularizer, a loss, a list of these to be added, or an FTRL learner's ``objective``.

    >>> from ftrl.games.losses import Quadratic
    >>> difference_bound(Quadratic([[1, 0], [0, 4]], [0, 0]), [1, 1], [0, 0])
    Inequality(value=2.5, bound=8.5)
    """
    dim = as_floats("x", x, None).size
    objective = _as_objective(f, dim)
    domain = _natural_domain(objective, dim)
    x, y = _inside(objective, domain, "x", x), _inside(objective, domain, "y", y)
    at_x, at_y = objective.subgradient(x), objective.subgradient(y)
    bound = float(at_y @ (x - y)) + _suboptimality(objective, at_x - at_y)
    return Inequality(objective.value(x) - objective.value(y), bound)


def suboptimality_bound(
    f: ConvexFunction, x: ArrayLike, domain: Domain | None = None
) -> Inequality:
    """Return both sides of ``f(x) - min f ≤ ‖∇f(x)‖*²/(2μ)``, for ``f`` as in `difference_bound`.

    The minimum is over ``domain``: by default all of space, or the simplex for the entropies.
    """
    dim = as_floats("x", x, None).size
    objective = _as_objective(f, dim)
    domain = domain or _natural_domain(objective, dim)
    if isinstance(objective.regularizer, Regularizer):
        objective.regularizer.require(domain)
    x = _inside(objective, domain, "x", x)
    bound = _suboptimality(objective, objective.subgradient(x))
    return Inequality(objective.value(x) - objective.value(minimize(objective, domain, x)), bound)


def _natural_domain(objective: GameObjective, dim: int) -> Domain:
    return Simplex(dim) if objective.barrier else Reals(dim)


def _inside(objective: GameObjective, domain: Domain, name: str, given: ArrayLike) -> Array:
    if not domain.contains(point := as_floats(name, given, domain.dim), 1e-7):
        raise FtrlError(f"{name} must lie in {domain!r}")
    if objective.barrier and not point.min() > 0:
        raise FtrlError(f"{objective.regularizer!r} has no gradient at {name}, where a weight is 0")
    return point


def _suboptimality(objective: GameObjective, g: Array) -> float:
    if math.isinf(bound := objective.suboptimality(g)):
        raise NoBound("no bound: the function is not known to be strongly convex")
    return bound


def _as_objective(f: ConvexFunction, dim: int) -> GameObjective:
    if isinstance(f, GameObjective):
        if f.evidence.dim != dim:
            raise FtrlError(f"the objective has dimension {f.evidence.dim}, and x has {dim}")
        return f
    parts = list(f) if isinstance(f, list | tuple) else [f]
    if not all(isinstance(part, Summand) for part in parts):
        raise FtrlError(
            f"f must be a regularizer, a loss, a list of them or learner.objective; got {f!r}"
        )
    psi, *others = [part for part in parts if isinstance(part, Regularizer)] or [Zero()]
    if others:
        raise FtrlError("f may hold one regularizer; give the others as losses.Custom")
    evidence = LossSum(dim, fold_rows=False)
    singles = grouped(part for part in parts if isinstance(part, RoundLoss))
    for run in [*singles, *(part for part in parts if isinstance(part, LossArrays))]:
        if isinstance(run, LossArrays) and run.rows.shape[1] != dim:
            raise FtrlError(f"a loss has dimension {run.rows.shape[1]}, and x has {dim}")
        evidence.add(run, convex=bool(run.convex.all()))
    return objective_of(evidence, psi, rate=1.0, rounds=0, hint=0.0)
