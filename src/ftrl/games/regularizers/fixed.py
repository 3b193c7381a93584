"""The regularizers that are the same in every round."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import (
    absolute_total,
    add_into,
    as_floats,
    dot,
    exp_in_place,
    inner_loop,
    largest,
    log_into,
    multiply_into,
    scale,
    scale_into,
)
from ftrl.errors import FtrlError, require_positive
from ftrl.games.domains import BUILT_IN, Domain, Reals
from ftrl.games.domains.geometry import (
    BALL,
    REALS,
    SIMPLEX,
    Shape,
    farthest,
    length,
    project,
    shrink,
)
from ftrl.games.domains.programs import minimize_diagonal, minimize_within
from ftrl.games.regularizers.built_in import BuiltInRegularizer, static


class Euclidean(BuiltInRegularizer):
    """``‖x‖²/2``, on any domain."""

    strong_convexity = 1.0

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        scale_into(out, 1.0, x)
        return 0.5 * dot(x, x)

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        scale_into(out, rate, theta)
        project(shape, out)

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        return length(g)

    def dual_map(self, theta: Array, domain: Domain) -> Array:
        if domain.built_in or not self._keeps_psi():
            return super().dual_map(theta, domain)
        return domain.nearest(as_floats("theta", theta, domain.dim))

    def diagonal(self, x: Array) -> Array | None:
        return np.ones(len(x)) if self._is_ours() else None

    def as_quadratic(self, dim: int) -> tuple[Array, Array] | None:
        return (np.eye(dim), np.zeros(dim)) if self._is_ours() else None


@dataclass(frozen=True)
class ElasticNet(Euclidean):
    """Regularized dual averaging: ``‖x‖²/2``, and ``l1‖x‖₁ + l2‖x‖²/2`` added to every loss.

    That term is never linearized, so decisions have exact zeros. Regret counts it too.
    """

    l1: float = 0.0
    l2: float = 0.0
    domains = BUILT_IN

    def __post_init__(self) -> None:
        require_positive("l1", self.l1, or_zero=True)
        require_positive("l2", self.l2, or_zero=True)

    @property
    def charges(self) -> tuple[float, float]:
        return float(self.l1), float(self.l2)


class Mahalanobis(BuiltInRegularizer):
    """``(x - center)' metric (x - center)/2``, for a positive definite metric, on any domain."""

    strong_convexity = 1.0

    def __init__(self, metric: ArrayLike, center: ArrayLike | None = None) -> None:
        dim = len(as_floats("metric", metric, None, None))
        self.metric = as_floats("metric", metric, dim, dim)
        self.center = np.zeros(dim) if center is None else as_floats("center", center, dim)
        if not np.allclose(self.metric, self.metric.T, atol=1e-12 * np.abs(self.metric).max()):
            raise FtrlError("metric must be symmetric")
        spectrum, axes = np.linalg.eigh(self.metric)
        if not spectrum[0] > 0:
            raise FtrlError(f"metric must be positive definite; an eigenvalue is {spectrum[0]:g}")
        pull = self.metric @ self.center
        self._arrays = self.metric, self.center, pull, spectrum, axes.T.copy()

    def _state(self, dim: int) -> Any:
        if dim != self.center.size:
            raise FtrlError(f"the metric has dimension {self.center.size}, not {dim}")
        return *self._arrays, np.empty(dim)

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        metric, center, _, _, _, offset = state
        scale_into(offset, 1.0, x)
        add_into(offset, -1.0, center)
        multiply_into(out, metric, offset)
        return 0.5 * dot(offset, out)

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        metric, _, pull, spectrum, axes, c = state
        scale_into(c, rate, theta)
        add_into(c, 1.0, pull)
        if shape[0] == REALS or shape[0] == BALL:  # both look the same along the metric's axes
            multiply_into(out, axes, c)
            scale_into(c, 1.0, out)
            minimize_diagonal(shape, spectrum, c)
            scale_into(out, c[0], axes[0])
            for i in range(1, c.size):
                add_into(out, c[i], axes[i])
        elif not minimize_within(shape[2], shape[3], shape[0] == SIMPLEX, metric, c, out):
            scale(out, math.nan)

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        spectrum, axes = state[3], state[4]
        squares = 0.0
        for i in range(g.size):
            squares += dot(axes[i], g) ** 2 / spectrum[i]
        return math.sqrt(squares)

    def norm(self, x: Array) -> float:
        return math.sqrt(x @ self.metric @ x)

    def hessian(self, x: Array) -> Array:
        return self.metric

    def rounding(self, domain: Domain) -> tuple[float, float]:
        stiffness = float(self._arrays[3][-1])
        return stiffness * length(self.center), stiffness

    def as_quadratic(self, dim: int) -> tuple[Array, Array] | None:
        return (self.metric, self.center) if self._is_ours() else None


@inner_loop
def _norm_gradient(p: float, x: Array, out: Array) -> float:
    """Return ``‖x‖_p`` and write the gradient of ``‖x‖_p²/2``."""
    top = max(largest(x, 1.0), largest(x, -1.0))
    if top == 0:
        scale_into(out, 0.0, x)
        return 0.0
    for i in range(x.size):
        out[i] = abs(x[i]) / top
    log_into(out, out)
    scale(out, p - 1.0)
    exp_in_place(out)
    for i in range(x.size):
        out[i] = math.copysign(out[i], x[i]) if x[i] != 0 else 0.0
    powers = dot(out, x) / top
    norm = top * powers ** (1.0 / p)
    scale(out, norm * norm / (top * powers))
    return float(norm)


@dataclass(frozen=True)
class PNorm(BuiltInRegularizer):
    """``‖x‖_p²/2`` for 1 < p ≤ 2, on all of space. A small p suits sparse comparators."""

    p: float
    domains = (Reals,)
    _may_be_steep = True

    def __post_init__(self) -> None:
        if not 1 < self.p <= 2:
            raise FtrlError(f"p must lie in (1, 2], where ψ is strongly convex; got {self.p}")

    @property
    def strong_convexity(self) -> float:
        return self.p - 1.0

    @property
    def steep(self) -> bool:
        return self.p < 2

    def _state(self, dim: int) -> Any:
        return float(self.p), self.p / (self.p - 1.0), np.empty(dim)

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        return 0.5 * _norm_gradient(state[0], x, out) ** 2

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        scale_into(state[2], rate, theta)  # first, or a small weight could underflow on the way
        _norm_gradient(state[1], state[2], out)

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        return _norm_gradient(state[1], g, state[2])

    def norm(self, x: Array) -> float:
        return float(np.linalg.norm(x, self.p))

    def hessian(self, x: Array) -> Array:
        norm, g = self.norm(x), self.gradient(x)
        if norm == 0:
            return np.eye(len(x))
        bend = np.maximum(np.abs(x) / norm, 1e-100) ** (self.p - 2.0)  # infinite on the axes
        return np.diag((self.p - 1.0) * bend) + (2.0 - self.p) * np.outer(g / norm, g / norm)


class Zero(BuiltInRegularizer):
    """No regularizer: Follow-the-Leader. Among tied leaders it plays the one nearest 0."""

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        scale_into(out, 0.0, x)
        return 0.0

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        farthest(shape, theta, out)

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        return length(g)

    def hessian(self, x: Array) -> Array:
        return np.zeros((len(x), len(x)))

    def as_quadratic(self, dim: int) -> tuple[Array, Array] | None:
        return (np.zeros((dim, dim)), np.zeros(dim)) if type(self) is Zero else None


class L1(Zero):
    """``‖x‖₁``, as in the lasso. It is not strongly convex, so it earns no bound alone."""

    domains = BUILT_IN

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        for i in range(x.size):
            out[i] = np.sign(x[i])
        return absolute_total(x)

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        shrink(shape, theta, 1.0 / rate, state)
        farthest(shape, state, out)

    def _state(self, dim: int) -> Any:
        return np.empty(dim)
