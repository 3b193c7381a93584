"""What every regularizer knows, and how the compiled loops call it."""

import functools
import math
from abc import ABC, abstractmethod
from collections import namedtuple
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl._native.vectors import as_floats, differentiate, inner_loop, scale_into
from ftrl.errors import FtrlError
from ftrl.games.domains import Domain
from ftrl.games.regularizers.formulas import Formulas, stay


class Regularizer(ABC):
    """A convex function ψ, μ-strongly convex in some norm.

    For one of your own, define `value`, `gradient`, `dual_map`, `dual_norm` and
    ``strong_convexity`` (μ), and list the ``domains`` on which the dual map is right.
    With ``compiled = True``, Numba compiles those four methods into the loops; they may then
    use NumPy, the dataclass fields of ``self``, and the domain's ``dim``, ``radius``,
    ``lower`` and ``upper``.
    """

    domains: ClassVar[tuple[type[Domain], ...]] = (Domain,)
    compiled: ClassVar[bool] = False
    changes: ClassVar[bool] = False  # whether ψ itself differs from round to round

    @property
    def strong_convexity(self) -> float:
        return 0.0

    @property
    def charges(self) -> tuple[float, float]:
        """``(l1, l2)`` of the term ``l1‖x‖₁ + l2‖x‖²/2`` that is added to every round's loss."""
        return 0.0, 0.0

    @abstractmethod
    def value(self, x: Array) -> float:
        """Return ψ(x)."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """Return ∇ψ(x). The ledger tests the dual map against it."""

    @abstractmethod
    def dual_map(self, theta: Array, domain: Domain) -> Array:
        """Return the point of the domain that maximises ``theta'x - ψ(x)``."""

    @abstractmethod
    def dual_norm(self, g: Array) -> float:
        """Return the norm in which gradients are measured."""

    def hessian(self, x: Array) -> Array:
        """Return ∇²ψ(x); by default, from finite differences."""
        diagonal = self.diagonal(x)
        return (
            differentiate(self.gradient, x, barrier=True) if diagonal is None else np.diag(diagonal)
        )

    def diagonal(self, x: Array) -> Array | None:
        """Return the diagonal of ∇²ψ(x), if it is positive and the rest is zero."""
        return None

    def as_quadratic(self, dim: int) -> tuple[Array, Array] | None:
        """Return ``(A, m)`` if ψ is ``(x - m)'A(x - m)/2``."""
        return None

    def suboptimality(self, g: ArrayLike, rate: float = 1.0) -> float:
        """Bound ``f(x) - min f`` from a subgradient at x, for ``f`` = ψ/rate + anything convex."""
        if not self.strong_convexity > 0:
            raise FtrlError(f"no bound: {self!r} is not strongly convex")
        return rate * self.dual_norm(as_floats("g", g, None)) ** 2 / (2.0 * self.strong_convexity)

    def pull_at_origin(self, domain: Domain) -> float:
        """Return the size at which ∇ψ rounds, however near x is to the minimiser of ψ."""
        return float(np.linalg.norm(self.gradient(domain.project(np.zeros(domain.dim)))))

    def require(self, domain: Domain) -> None:
        """Refuse a domain on which the dual map is not known."""
        if not isinstance(domain, self.domains):
            names = " or ".join(kind.__name__ for kind in self.domains)
            raise FtrlError(f"{self!r} has a dual map on {names} only, not on {domain!r}")

    def formulas(self) -> Formulas:
        return _from_methods(type(self))

    def start(self, domain: Domain) -> Any:
        """Return a fresh state for the formulas."""
        if not self.compiled:
            return self, domain
        record: Any = self
        names = tuple(field.name for field in fields(record)) if is_dataclass(record) else ()
        settings = _record(names)(None, *(getattr(self, name) for name in names))
        return settings, _Bounds(domain.dim, domain.radius, domain.lower, domain.upper)

    def now(self, state: Any) -> "Regularizer":
        """Return the fixed regularizer that ``state`` stands for."""
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Bounds(NamedTuple):
    dim: int
    radius: float
    lower: Array
    upper: Array


@functools.cache
def _record(names: tuple[str, ...]) -> Any:
    # Numba tells named tuples apart by their class names, and cannot type an empty one.
    return namedtuple("_".join(["Settings", *names]), ["unused_", *names])


@inner_loop
def _fill(out: Array, result: Array) -> None:
    if result.size != out.size:
        raise FtrlError("a regularizer returned a vector of the wrong length")
    scale_into(out, 1.0, result)


@functools.cache
def _from_methods(cls: Any) -> Formulas:
    value, gradient, point, norm = cls.value, cls.gradient, cls.dual_map, cls.dual_norm

    def evaluate(state: Any, x: Array, out: Array) -> float:
        _fill(out, np.asarray(gradient(state[0], x), np.float64))
        return float(value(state[0], x))

    def dual_map(state: Any, shape: Any, theta: Array, rate: float, out: Array) -> None:
        _fill(out, np.asarray(point(state[0], rate * theta, state[1]), np.float64))

    def dual_norm(state: Any, g: Array) -> float:
        return float(norm(state[0], g))

    if cls.compiled:
        for function in (value, gradient, point, norm, evaluate, dual_map, dual_norm):
            formula(function)
    return Formulas(evaluate, dual_map, dual_norm, stay, cls.compiled)


class BuiltInRegularizer(Regularizer):
    """A regularizer written as static formulas, from which its methods follow."""

    _evaluate: ClassVar[Any]
    _dual_map: ClassVar[Any]
    _dual_norm: ClassVar[Any]
    _advance: ClassVar[Any] = staticmethod(stay)

    def _state(self, dim: int) -> Any:
        return 0.0

    def _is_ours(self) -> bool:
        """A user's subclass may override a method, so it is called through its methods."""
        return type(self).__module__.startswith("ftrl.")

    def formulas(self) -> Formulas:
        return _from_static(type(self)) if self._is_ours() else super().formulas()

    def start(self, domain: Domain) -> Any:
        return self._state(domain.dim) if self._is_ours() else super().start(domain)

    def _both(self, x: Array) -> tuple[float, Array]:
        x = as_floats("x", x, None)
        out = np.empty_like(x)
        return float(self._evaluate(self._state(x.size), x, out)), out

    def value(self, x: Array) -> float:
        return self._both(x)[0]

    def gradient(self, x: Array) -> Array:
        return self._both(x)[1]

    def dual_map(self, theta: Array, domain: Domain) -> Array:
        self.require(domain)
        out = domain.project(np.zeros(domain.dim))
        theta = as_floats("theta", theta, domain.dim)
        self._dual_map(self._state(domain.dim), domain.shape, theta, 1.0, out)
        return out

    def dual_norm(self, g: Array) -> float:
        g = as_floats("g", g, None)
        return float(self._dual_norm(self._state(g.size), g))

    def norm(self, x: Array) -> float:
        """Return the norm in which ψ is strongly convex."""
        return math.hypot(*x)


@functools.cache
def _from_static(cls: Any) -> Formulas:
    functions = cls._evaluate, cls._dual_map, cls._dual_norm, cls._advance
    return Formulas(*functions, compiled=True, cached=True)


def static(function: Any) -> Any:
    """Mark a built-in regularizer's formula: plain Python that the loops compile inline."""
    return staticmethod(inline(function))
