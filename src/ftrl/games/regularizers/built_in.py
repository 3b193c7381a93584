"""What the built-in regularizers share: static formulas, from which their methods follow."""

import functools
import math
from typing import Any, ClassVar

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import inline
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.domains import Domain
from ftrl.games.regularizers.base import Regularizer
from ftrl.games.regularizers.formulas import Formulas, stay, unbalanced_in_shape


class BuiltInRegularizer(Regularizer):
    """A regularizer written as static formulas, from which its methods follow."""

    _evaluate: ClassVar[Any]
    _dual_map: ClassVar[Any]
    _dual_norm: ClassVar[Any]
    _advance: ClassVar[Any] = staticmethod(stay)
    _may_be_steep: ClassVar[bool] = False

    def _state(self, dim: int) -> Any:
        return 0.0

    def _is_ours(self) -> bool:
        """A user's subclass may override a method, so it is called through its methods."""
        return type(self).__module__.startswith("ftrl.")

    def _keeps_psi(self) -> bool:
        """Whether the built-in dual map is right: a subclass may have changed ψ."""
        return type(self).gradient is BuiltInRegularizer.gradient

    def require(self, domain: Domain) -> None:
        super().require(domain)
        if not domain.built_in and Domain not in self.domains:
            raise FtrlError(f"{self!r} needs a built-in projection, and {domain!r} has its own")

    def formulas(self, domain: Domain) -> Formulas:
        if self._is_ours() and domain.built_in:
            cls: type = type(self)
            return _from_static(cls)
        return super().formulas(domain)

    def start(self, domain: Domain) -> Any:
        static = self._is_ours() and domain.built_in
        return self._state(domain.dim) if static else super().start(domain)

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
        if not (domain.built_in and self._keeps_psi()):
            return self.solve(theta, domain)
        out = domain.origin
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
    functions = cls._evaluate, cls._dual_map, cls._dual_norm, cls._advance, unbalanced_in_shape
    return Formulas(*functions, steep=cls._may_be_steep, compiled=True, cached=True)


def static(function: Any) -> Any:
    """Mark a built-in regularizer's formula: plain Python that the loops compile inline."""
    return staticmethod(inline(function))
