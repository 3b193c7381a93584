"""The convex sets in which decisions lie."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError, require_positive
from ftrl.games.domains import geometry

__all__ = ["Ball", "Box", "Domain", "Reals", "Simplex"]


class Domain(ABC):
    """A closed convex set.

    For one of your own, define `project`, and pass the dimension and the Euclidean diameter (or
    a number above it) to ``super().__init__``.
    """

    _kind = geometry.REALS
    radius = math.inf

    def __init__(self, dim: int, diameter: float = math.inf) -> None:
        if not isinstance(dim, int | np.integer) or dim < 1:
            raise FtrlError(f"dim must be a positive integer, got {dim!r}")
        if not diameter > 0:
            raise FtrlError(f"diameter must be positive, got {diameter}")
        self.dim, self.diameter = int(dim), float(diameter)
        self.lower, self.upper = np.full(dim, -math.inf), np.full(dim, math.inf)
        self.shape: geometry.Shape = (self._kind, self.radius, self.lower, self.upper)

    @abstractmethod
    def project(self, x: ArrayLike) -> Array:
        """Return the nearest point of the set."""

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.diameter)

    @property
    def built_in(self) -> bool:
        """Whether compiled code knows the set by its ``shape``. If not, it has only `project`."""
        return type(self).project is _BuiltInDomain.project

    def nearest(self, x: Array) -> Array:
        """Call `project` on a copy of ``x``, and check what it returns."""
        name = f"the result of {type(self).__name__}.project"
        return as_floats(name, self.project(x.copy()), self.dim)

    @property
    def origin(self) -> Array:
        """The point nearest to 0."""
        return self.nearest(np.zeros(self.dim))

    def reach(self, x: Array) -> float:
        """Return a length that suits the set around ``x``."""
        return self.diameter if self.bounded else 1.0 + geometry.length(x)

    def contains(self, x: ArrayLike, tolerance: float = 1e-9) -> bool:
        """Return whether ``x`` is in the set, up to a relative tolerance."""
        return self.first_outside(as_floats("x", x, self.dim)[None], tolerance) < 0

    def first_outside(self, points: Array, tolerance: float) -> int:
        """Return the index of the first point that is not in the set, or -1."""
        if self.built_in:
            return geometry.first_outside(self.shape, points, tolerance)
        for i, x in enumerate(points):
            slack = tolerance * (geometry.length(x) + self.reach(x))
            if not (math.isfinite(slack) and geometry.length(self.nearest(x) - x) <= slack):
                return i
        return -1

    def unbalanced(self, x: Array, force: Array) -> float:
        """Return how much of ``force`` the boundary at ``x`` does not take up. It overwrites it."""
        if self.built_in:
            return geometry.unbalanced(self.shape, x, force)
        size, step = geometry.length(force), 1e-3 * self.reach(x)
        if not 0 < size < math.inf:
            return size
        return size * (geometry.length(self.nearest(x + step * (force / size)) - x) / step)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dim})"


class _BuiltInDomain(Domain):
    def project(self, x: ArrayLike) -> Array:
        """Return the nearest point of the set."""
        point = as_floats("x", x, self.dim)
        geometry.project(self.shape, point)
        return point


class Reals(_BuiltInDomain):
    """All of space."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)


class Ball(_BuiltInDomain):
    """The points within ``radius`` of the origin.

    >>> Ball(2, radius=5.0).project([6.0, 8.0])
    array([3., 4.])
    """

    _kind = geometry.BALL

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        require_positive("radius", radius)
        self.radius = float(radius)
        super().__init__(dim, 2.0 * radius)

    def __repr__(self) -> str:
        return f"Ball({self.dim}, radius={self.radius})"


class Box(_BuiltInDomain):
    """The points between ``lower`` and ``upper``: numbers or vectors, possibly infinite."""

    _kind = geometry.BOX

    def __init__(self, dim: int, lower: ArrayLike = -1.0, upper: ArrayLike = 1.0) -> None:
        super().__init__(dim)
        try:
            self.lower[:], self.upper[:] = lower, upper
        except (TypeError, ValueError):
            raise FtrlError(f"lower and upper must be numbers or vectors of {dim}") from None
        if not (self.lower < self.upper).all():
            raise FtrlError(f"lower must be below upper, got {self.lower} and {self.upper}")
        self.diameter = math.hypot(*(self.upper - self.lower))


class Simplex(_BuiltInDomain):
    """The probability vectors: non-negative, summing to 1."""

    _kind = geometry.SIMPLEX

    def __init__(self, dim: int) -> None:
        super().__init__(dim, math.sqrt(2.0))
        self.lower[:] = 0.0


BUILT_IN = (Reals, Ball, Box, Simplex)
