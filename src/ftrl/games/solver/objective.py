"""The objective that a leader minimises: the losses so far, and a regularizer."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ftrl._native.arrays import Array
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import length, most_gained
from ftrl.games.solver.sums import Local, LossSum


def charged(charges: tuple[float, float], x: Array) -> Any:
    """Return ``l1‖x‖₁ + l2‖x‖²/2`` for a point, or for each row of points."""
    l1, l2 = charges
    if not l1 and not l2:
        return 0.0
    return l1 * np.abs(x).sum(axis=-1) + 0.5 * l2 * np.square(x).sum(axis=-1)


class SmoothPart(Protocol):
    """What the solver asks of a regularizer. `regularizers.Regularizer` explains each."""

    @property
    def steep(self) -> bool: ...
    @property
    def barrier(self) -> bool: ...
    @property
    def strong_convexity(self) -> float: ...
    def value(self, x: Array) -> float: ...
    def gradient(self, x: Array) -> Array: ...
    def hessian(self, x: Array) -> Array: ...
    def diagonal(self, x: Array) -> Array | None: ...
    def dual_map(self, theta: Array, domain: Domain) -> Array: ...
    def dual_norm(self, g: Array) -> float: ...


@dataclass(frozen=True)
class GameObjective:
    """``evidence + strength ψ + l1‖x‖₁ + l2‖x‖²/2 + hint'x``, where ψ is smooth."""

    evidence: LossSum
    regularizer: SmoothPart | None = None
    strength: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    hint: Array | float = 0.0

    @property
    def steep(self) -> bool:
        return self.regularizer is not None and self.regularizer.steep

    @property
    def barrier(self) -> bool:
        return self.regularizer is not None and self.regularizer.barrier

    def _extra(self, x: Array) -> float:
        psi = self.regularizer
        penalty = self.strength * psi.value(x) if psi is not None and self.strength else 0.0
        return float(penalty + charged((self.l1, self.l2), x) + np.sum(self.hint * x))

    def value(self, x: Array) -> float:
        return self.evidence.value(x) + self._extra(x)

    def regularizer_gradient(self, x: Array) -> Array:
        return 0.0 * x if self.regularizer is None else np.asarray(self.regularizer.gradient(x))

    def local(self, x: Array) -> Local:
        """Return the whole value, with the gradient of all but the kinks and the L1 term."""
        value, gradient, size = self.evidence.local(x)
        pull = self.strength * self.regularizer_gradient(x) + self.l2 * x
        size += float(np.linalg.norm(pull) + np.linalg.norm(self.hint)) + self.l1
        return Local(value + self._extra(x), gradient + pull + self.hint, size)

    def subgradient(self, x: Array) -> Array:
        slope = self.local(x).gradient + self.l1 * np.sign(x)
        if (kinks := self.evidence.kinks()) is not None:
            slope += np.where(kinks.rows @ x > kinks.offsets, kinks.high, kinks.low) @ kinks.rows
        return slope

    def hessian(self, x: Array) -> Array:
        bend = self.l2 * np.eye(x.size)
        if self.regularizer is not None:
            bend += self.strength * self.regularizer.hessian(x)
        return self.evidence.hessian(x) + bend

    def suboptimality(self, g: Array) -> float:
        """Return ``‖g‖*²/(2μ)``, or infinity if the objective is not strongly convex."""
        psi, flat = self.regularizer, math.inf
        if psi is not None and (modulus := self.strength * psi.strong_convexity) > 0:
            norm = float(psi.dual_norm(g))
            flat = norm / modulus * norm / 2.0
        curvature = self.evidence.strong_convexity + self.l2
        return most_gained(flat, length(g), curvature) if self.evidence.convex else math.inf
