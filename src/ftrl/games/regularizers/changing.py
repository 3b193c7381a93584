"""Regularizers that change from round to round. Their methods describe the first, ψ₁."""

import math
from collections import abc
from dataclasses import dataclass
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import inner_loop, scale_into
from ftrl.errors import FtrlError, require_positive
from ftrl.games.domains import BUILT_IN, Domain
from ftrl.games.domains.geometry import BOX, REALS, Shape, project
from ftrl.games.domains.programs import minimize_diagonal
from ftrl.games.regularizers.base import Regularizer
from ftrl.games.regularizers.built_in import BuiltInRegularizer, static
from ftrl.games.regularizers.fixed import L1
from ftrl.games.regularizers.formulas import Formulas


@inner_loop
def _weighted_squares(g: Array, weights: Array) -> float:
    squares = 0.0
    for i in range(g.size):
        squares += g[i] * g[i] / weights[i]
    return squares


@inner_loop
def _weighted_half_square(weights: Array, x: Array, gradient: Array) -> float:
    value = 0.0
    for i in range(x.size):
        slope = gradient[i] = weights[i] * x[i]
        value += 0.5 * slope * x[i]
    return value


@inner_loop
def _divide_into(out: Array, rate: float, theta: Array, weights: Array) -> None:
    for i in range(out.size):
        out[i] = rate * theta[i] / weights[i]


@inner_loop
def _grow(weights: Array, g: Array) -> None:
    for i in range(g.size):
        weights[i] = math.sqrt(weights[i] * weights[i] + g[i] * g[i])


@dataclass(frozen=True)
class AdaptiveDiagonal(BuiltInRegularizer):
    """AdaGrad's ``Σ_i √(G² + Σ_{s<t} g_si²) x_i²/2``, with G = ``lipschitz``."""

    lipschitz: float = 1.0
    domains = BUILT_IN
    strong_convexity = 1.0
    changes = True

    def __post_init__(self) -> None:
        require_positive("lipschitz", self.lipschitz)

    def _state(self, dim: int) -> Any:
        weights = aligned_zeros(1, dim)[0]
        weights += self.lipschitz
        return weights

    @static
    def _evaluate(state: Any, x: Array, out: Array) -> float:
        return _weighted_half_square(state, x, out)

    @static
    def _dual_map(state: Any, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        if shape[0] in (REALS, BOX):  # where the coordinates are separate problems
            _divide_into(out, rate, theta, state)
            project(shape, out)
        else:
            scale_into(out, rate, theta)
            minimize_diagonal(shape, state, out)

    @static
    def _dual_norm(state: Any, g: Array) -> float:
        return math.sqrt(_weighted_squares(g, state))

    @static
    def _advance(state: Any, g: Array) -> None:
        _grow(state, g)

    def norm(self, x: Array) -> float:
        return math.sqrt(self.lipschitz) * super().norm(x)

    def now(self, state: Any) -> Regularizer:
        return _Weighted(weights=state.copy())


@dataclass(frozen=True)
class _Weighted(AdaptiveDiagonal):
    """AdaGrad's regularizer as it stands in one round."""

    weights: Any = None

    def _state(self, dim: int) -> Any:
        return self.weights

    def diagonal(self, x: Array) -> Array:
        return np.asarray(self.weights)


class _Cursor:
    """The place reached in a `Sequence`."""

    def __init__(self, sequence: "Sequence", domain: Domain) -> None:
        self.sequence, self.domain, self.round = sequence, domain, 0
        self.advance(np.empty(0))

    def advance(self, g: Array) -> None:
        self.regularizer = self.sequence[self.round + 1]
        self.regularizer.require(self.domain)
        self.formulas = self.regularizer.formulas(self.domain)
        self.state = self.regularizer.start(self.domain)
        self.round += 1

    def evaluate(self, x: Array, out: Array) -> float:
        return self.formulas.evaluate(self.state, x, out)

    def dual_map(self, shape: Shape, theta: Array, rate: float, out: Array) -> None:
        self.formulas.dual_map(self.state, shape, theta, rate, out)

    def unbalanced(self, shape: Shape, x: Array, force: Array) -> float:
        return self.domain.unbalanced(x, force)

    def dual_norm(self, g: Array) -> float:
        """Return the dual of the norm in which this round's ψ is 1-strongly convex."""
        modulus = self.regularizer.strong_convexity
        return self.formulas.dual_norm(self.state, g) / math.sqrt(modulus) if modulus else math.inf


class Sequence(Regularizer):
    """Any ψ₁, ψ₂, …: a function of the round t (from 1), or a list whose last entry repeats."""

    strong_convexity = 1.0  # each round's μ is folded into its dual norm
    changes = True

    def __init__(
        self, regularizers: abc.Callable[[int], Regularizer] | abc.Sequence[Regularizer]
    ) -> None:
        if not regularizers:
            raise FtrlError("a Sequence needs at least one regularizer")
        self.regularizers = regularizers

    def __getitem__(self, t: int) -> Regularizer:
        source = self.regularizers
        found = source(t) if callable(source) else source[min(t, len(source)) - 1]
        if not isinstance(found, Regularizer):
            raise FtrlError(f"round {t}: a Sequence must give a Regularizer, got {found!r}")
        if found.changes or any(found.charges) or isinstance(found, L1):
            raise FtrlError(f"round {t}: a Sequence takes fixed, smooth regularizers, not {found}")
        return found

    def value(self, x: Array) -> float:
        return self[1].value(x)

    def gradient(self, x: Array) -> Array:
        return self[1].gradient(x)

    def dual_map(self, theta: Array, domain: Domain) -> Array:
        return self[1].dual_map(theta, domain)

    def dual_norm(self, g: Array) -> float:
        return self[1].dual_norm(g) / math.sqrt(self[1].strong_convexity)

    def rounding(self, domain: Domain) -> tuple[float, float]:
        return self[1].rounding(domain)

    def formulas(self, domain: Domain) -> Formulas:
        steps = _Cursor.evaluate, _Cursor.dual_map, _Cursor.dual_norm, _Cursor.advance
        return Formulas(*steps, _Cursor.unbalanced, steep=domain.built_in, compiled=False)

    def start(self, domain: Domain) -> Any:
        return _Cursor(self, domain)

    def now(self, state: _Cursor) -> Regularizer:
        return state.regularizer
