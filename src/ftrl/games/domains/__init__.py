"""The convex sets in which decisions lie."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError, require_positive
from ftrl.games.domains import geometry

__all__ = ["Ball", "Box", "Domain", "Reals", "Simplex"]


class Domain:
    """A closed convex set: `Reals`, a `Ball`, a `Box` or a `Simplex`."""

    diameter: float

    def __init__(self, kind: int, dim: int, radius: float = math.inf) -> None:
        if not isinstance(dim, int | np.integer) or dim < 1:
            raise FtrlError(f"dim must be a positive integer, got {dim!r}")
        self.dim, self.radius = int(dim), float(radius)
        self.lower, self.upper = np.full(dim, -math.inf), np.full(dim, math.inf)
        self.shape: geometry.Shape = (kind, self.radius, self.lower, self.upper)

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.diameter)

    def project(self, x: ArrayLike) -> Array:
        """Return the nearest point of the set."""
        point = as_floats("x", x, self.dim)
        geometry.project(self.shape, point)
        return point

    def contains(self, x: ArrayLike, tolerance: float = 1e-9) -> bool:
        """Return whether ``x`` is in the set, up to a relative tolerance."""
        return geometry.outside(self.shape, as_floats("x", x, self.dim)) <= tolerance

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dim})"


class Reals(Domain):
    """All of space."""

    def __init__(self, dim: int) -> None:
        super().__init__(geometry.REALS, dim)
        self.diameter = math.inf


class Ball(Domain):
    """The points within ``radius`` of the origin.

    >>> Ball(2, radius=5.0).project([6.0, 8.0])
    array([3., 4.])
    """

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        require_positive("radius", radius)
        super().__init__(geometry.BALL, dim, radius)
        self.diameter = 2.0 * radius

    def __repr__(self) -> str:
        return f"Ball({self.dim}, radius={self.radius})"


class Box(Domain):
    """The points between ``lower`` and ``upper``: numbers or vectors, possibly infinite."""

    def __init__(self, dim: int, lower: ArrayLike = -1.0, upper: ArrayLike = 1.0) -> None:
        super().__init__(geometry.BOX, dim)
        try:
            self.lower[:], self.upper[:] = lower, upper
        except (TypeError, ValueError):
            raise FtrlError(f"lower and upper must be numbers or vectors of {dim}") from None
        if not (self.lower < self.upper).all():
            raise FtrlError(f"lower must be below upper, got {self.lower} and {self.upper}")
        self.diameter = float(np.linalg.norm(self.upper - self.lower))


class Simplex(Domain):
    """The probability vectors: non-negative, summing to 1."""

    def __init__(self, dim: int) -> None:
        super().__init__(geometry.SIMPLEX, dim)
        self.lower[:] = 0.0
        self.diameter = math.sqrt(2.0)
