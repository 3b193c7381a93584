"""Which changes of curvature keep a loss convex, and how far they can go."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError, require_positive
from ftrl.tangents import EvidenceDirection
from ftrl.tangents.directions import require_symmetric


def _reciprocal(rate: float, noise: float) -> float:
    return float(1 / rate) if rate > noise else math.inf


def _negative_part(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    part: Array = (vectors * values.clip(max=0)) @ vectors.T
    return part


def definite_step(root: Array, *terms: Array) -> float:
    """Return the least ``e > 0`` where ``R'R + e terms[0] + e**2 terms[1] + ...`` is singular."""
    whitened = [np.linalg.solve(root.T, np.linalg.solve(root.T, term).T) for term in terms]
    while len(whitened) > 1 and not whitened[-1].any():
        whitened.pop()
    if len(whitened) == 1:
        rates = np.linalg.eigvalsh(-whitened[0])
    else:  # the reciprocals of the roots are the eigenvalues of a block companion matrix
        companion = np.eye(len(root) * len(whitened), k=-len(root))
        companion[: len(root)] = -np.hstack(whitened)
        roots = np.linalg.eigvals(companion)
        rates = np.where(np.abs(roots.imag) <= 1e-6 * np.abs(roots), roots.real, -np.abs(roots))
    return _reciprocal(rates.max(), 1e-13 * np.abs(rates).max())


class _Face:
    """One positive semidefinite matrix, split into its range and its null space."""

    def __init__(self, name: str, Q: Array, tolerance: float) -> None:
        values, vectors = np.linalg.eigh(Q)
        if values[0] < -tolerance * values[-1]:
            raise FtrlError(
                f"{name} must be positive semidefinite; it has eigenvalue {values[0]:.3g}"
            )
        kept = values > tolerance * values[-1]
        self.Q, self.tolerance = Q, tolerance
        self.roots, self.range, self.null = (
            np.sqrt(values[kept]),
            vectors[:, kept],
            vectors[:, ~kept],
        )

    def contains(self, D: Array) -> bool:
        values = np.linalg.eigvalsh(self.null.T @ D @ self.null)
        return bool(values.min(initial=0.0) >= -self.tolerance * np.linalg.norm(D))

    def project(self, D: Array) -> Array:
        if self.contains(D):
            return D
        outward = _negative_part(self.null.T @ D @ self.null)
        return np.asarray(D - self.null @ outward @ self.null.T)

    def max_step(self, D: Array) -> float:
        noise = self.tolerance * float(np.linalg.norm(D))
        values, vectors = np.linalg.eigh(self.null.T @ D @ self.null)
        coupling, grows = self.range.T @ D @ self.null @ vectors, values > noise
        if not self.contains(D) or np.abs(coupling[:, ~grows]).max(initial=0.0) > 100 * noise:
            return 0.0
        drain = (coupling[:, grows] / values[grows]) @ coupling[:, grows].T
        drain -= self.range.T @ D @ self.range
        if np.linalg.eigvalsh(drain).max(initial=0.0) <= noise:
            return math.inf
        return _reciprocal(np.linalg.eigvalsh(drain / np.outer(self.roots, self.roots))[-1], 0.0)


class TangentCone:
    """The directions in which a positive semidefinite ``Q`` can start to move and stay so.

    ``Q`` is one matrix or a stack by round, and a direction ``D`` has the same shape. It may be
    an :class:`EvidenceDirection`. Eigenvalues below ``tolerance`` times the largest count as 0.

    >>> cone = TangentCone([[1, 0], [0, 0]])
    >>> turn = [[0, 1], [1, 0]]
    >>> cone.contains(turn), cone.max_step(turn)  # admissible, but only along a curve
    (True, 0.0)
    """

    def __init__(self, Q: Any, tolerance: float = 1e-12) -> None:
        require_positive("tolerance", tolerance)
        matrices = finite_array("Q", Q, (-1, -1), (-1, -1, -1))
        require_symmetric("Q", matrices)
        self.shape, self._stacked = matrices.shape, matrices.ndim == 3
        self._faces = [
            _Face(f"round {number}'s Q" if self._stacked else "Q", matrix, tolerance)
            for number, matrix in enumerate(matrices.reshape(-1, *self.shape[-2:]), 1)
        ]

    def _pairs(self, D: Any) -> list[tuple[_Face, Array]]:
        if isinstance(D, EvidenceDirection):
            D = np.zeros(self.shape) if D.Q is None else D.Q
        name = "the direction's Q, one matrix a round," if self._stacked else "the direction"
        matrices = finite_array(name, D, self.shape)
        require_symmetric(name, matrices)
        return list(zip(self._faces, matrices.reshape(-1, *self.shape[-2:]), strict=True))

    def contains(self, D: Any) -> bool:
        """Say whether ``D`` keeps every loss convex, to first order."""
        return all(face.contains(matrix) for face, matrix in self._pairs(D))

    def require(self, D: Any) -> None:
        """Refuse a direction outside the cone, naming the first round (from 1) that it breaks."""
        for number, (face, matrix) in enumerate(self._pairs(D), 1):
            if not face.contains(matrix):
                raise FtrlError(
                    f"the direction makes the loss of round {number} non-convex: it leaves that"
                    " round's tangent cone. TangentCone.project gives the nearest one that does not"
                )

    def project(self, D: Any) -> Any:
        """Return the direction in the cone nearest to ``D``, in the Frobenius norm."""
        nearest = np.reshape([face.project(matrix) for face, matrix in self._pairs(D)], self.shape)
        return EvidenceDirection(nearest, D.b, D.c) if isinstance(D, EvidenceDirection) else nearest

    def max_step(self, D: Any) -> float:
        """Return the largest ``e`` for which ``Q + e D`` is positive semidefinite; 0 to ``inf``."""
        return min((face.max_step(matrix) for face, matrix in self._pairs(D)), default=math.inf)

    def step(self, D: Any, size: float) -> Array:
        """Return a positive semidefinite ``Q + size * D + O(size**2)``.

        The path is straight up to :meth:`max_step`, and then curves along the boundary.
        """
        require_positive("size", size, or_zero=True)
        self.require(D)
        straight = [face.Q + size * matrix for face, matrix in self._pairs(D)]
        return np.reshape([matrix - _negative_part(matrix) for matrix in straight], self.shape)
