"""What every regularizer knows."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats, differentiate
from ftrl.errors import FtrlError
from ftrl.games.domains import Domain, Simplex
from ftrl.games.domains.geometry import length
from ftrl.games.regularizers.formulas import Formulas
from ftrl.games.regularizers.methods import compiled_state, from_methods


class Regularizer(ABC):
    """A convex function ψ, μ-strongly convex in some norm.

    For one of your own, define `value`, `gradient` and ``strong_convexity`` (μ), and `dual_norm`
    unless the norm is Euclidean. A solver then finds the dual map. A `dual_map` of your own is much
    faster; list the ``domains`` on which it is right. With one, and ``compiled = True``, Numba
    compiles the methods into the loops; they may then use NumPy, the dataclass fields of ``self``,
    and the domain's ``dim``, ``radius``, ``lower`` and ``upper``.
    """

    domains: ClassVar[tuple[type[Domain], ...]] = (Domain,)
    compiled: ClassVar[bool] = False
    changes: ClassVar[bool] = False  # whether ψ itself differs from round to round
    barrier: ClassVar[bool] = False  # whether it keeps every decision off the domain's walls

    @property
    def steep(self) -> bool:
        """Whether ψ bends without limit as a coordinate nears 0."""
        return self.barrier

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

    def dual_map(self, theta: Array, domain: Domain) -> Array:
        """Return the point of the domain that maximises ``theta'x - ψ(x)``."""
        return self.solve(theta, domain)

    def solve(self, theta: Array, domain: Domain, near: Array | None = None) -> Array:
        """Find the dual map numerically, starting ``near`` it if such a point is known."""
        # Imported here, so that the loops' compile cache does not depend on the solver's source.
        from ftrl.games.solver.search import solve_dual_map

        return solve_dual_map(self, as_floats("theta", theta, domain.dim), domain, near)

    def dual_norm(self, g: Array) -> float:
        """Return the norm in which gradients are measured; by default, the Euclidean."""
        return length(np.ascontiguousarray(g))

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

    def rounding(self, domain: Domain) -> tuple[float, float]:
        """Return a and b, where ∇ψ(x) has the rounding error of a number of size ``a + b‖x‖``."""
        with np.errstate(all="ignore"):
            pull = float(np.linalg.norm(self.gradient(domain.origin)))
        return pull if math.isfinite(pull) else 0.0, 0.0

    def meets_no_wall(self, domain: Domain) -> bool:
        """Return whether ψ alone keeps the dual map from the domain's boundary."""
        if self.steep or not (isinstance(domain, Simplex) and domain.built_in):
            return self.steep
        with np.errstate(all="ignore"):
            return not np.isfinite(self.gradient(np.eye(1, domain.dim)[0])[1:]).any()

    def require(self, domain: Domain) -> None:
        """Refuse a domain on which the dual map is not known."""
        if not isinstance(domain, self.domains):
            names = " or ".join(kind.__name__ for kind in self.domains)
            raise FtrlError(f"{self!r} has a dual map on {names} only, not on {domain!r}")

    @property
    def _solves(self) -> bool:
        return type(self).dual_map is Regularizer.dual_map

    def _compiles(self, domain: Domain) -> bool:
        return self.compiled and domain.built_in and not self._solves

    def formulas(self, domain: Domain) -> Formulas:
        """Return ψ as the loops call it."""
        cls: type = type(self)
        return from_methods(
            cls, compiled=self._compiles(domain), solves=self._solves, steep=domain.built_in
        )

    def start(self, domain: Domain) -> Any:
        """Return a fresh state for the formulas."""
        return compiled_state(self, domain) if self._compiles(domain) else (self, domain)

    def now(self, state: Any) -> "Regularizer":
        """Return the fixed regularizer that ``state`` stands for."""
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
