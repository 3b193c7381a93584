"""The regularizer ``strength/2 * (x - center)' metric (x - center)``."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError, require_positive
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.factor import PIVOT, TOP, new_factor
from ftrl.quadratic.rows import bounded
from ftrl.tangents.directions import require_symmetric

MEAN_SQUARE, VARIANCE = "mean_square", "variance"
FREE = 1e-30  # a factor on the regularizer of a weight that is to have none


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A checked regularizer. If it ``follows`` the evidence's mean squares or variances, they
    multiply the metric."""

    strength: float
    metric: Array  # (dim, dim), or its diagonal
    center: Array  # the decision's shape
    follows: str | None = None

    @classmethod
    def checked(
        cls, shape: tuple[int, ...], strength: float, metric: Any, center: Any
    ) -> "Mechanism":
        """Return the mechanism for a decision of this shape, or refuse a part by name."""
        require_positive("strength", strength)
        dim, follows = shape[0], metric if isinstance(metric, str) else None
        if follows not in (None, MEAN_SQUARE, VARIANCE):
            raise FtrlError(
                f"metric must be a matrix, a diagonal, {MEAN_SQUARE!r} or {VARIANCE!r}, "
                f"got {metric!r}"
            )
        if metric is None or follows:
            metric = np.r_[FREE if follows == VARIANCE else 1.0, np.ones(dim - 1)]
        metric = finite_array("metric", metric, (dim, dim), (dim,)).copy()
        center = np.zeros(dim) if center is None else bounded("center", center)
        center = finite_array("center", center, *dict.fromkeys([shape, (dim,)]))
        center = np.broadcast_to(center.T, shape[::-1]).T.copy()
        metric.flags.writeable = center.flags.writeable = False
        mechanism = cls(float(strength), metric, center, follows)
        pivots = mechanism.factor[PIVOT, :dim]
        if not 1e-300 <= pivots.min() <= pivots.max() <= 1e300:
            raise FtrlError("strength times metric must lie between 1e-300 and 1e300")
        return mechanism

    @cached_property
    def factor(self) -> Array:
        """The regularizer as the factor of ``dim`` rows."""
        dim = len(self.center)
        targets = self.center.reshape(dim, -1)
        factor, pivots = new_factor(dim, targets.shape[1]), self.metric
        if self.metric.ndim == 2:
            require_symmetric("metric", self.metric)
            try:
                root = np.linalg.cholesky(self.metric).T
            except np.linalg.LinAlgError:
                pivots = np.zeros(dim)
            else:
                pivots, unit = np.diag(root) ** 2, root / np.diag(root)[:, None]
                factor[TOP:, :dim], targets = np.triu(unit, 1), unit @ targets
        if pivots.min() <= 0:
            raise FtrlError("metric must be positive definite; it has an eigenvalue at or below 0")
        factor[PIVOT, :dim], factor[TOP:, dim : dim + targets.shape[1]] = (
            self.strength * pivots,
            targets,
        )
        return factor

    @property
    def matrix(self) -> Array:
        """The metric as a full matrix."""
        return self.metric if self.metric.ndim == 2 else np.diag(self.metric)

    @property
    def unit_free(self) -> bool:
        """Whether the regularizer follows the evidence."""
        return self.follows is not None

    @property
    def relative(self) -> tuple[float, bool]:
        """The strength if it is `unit_free`, or else 0; and whether it follows variances."""
        return self.strength * self.unit_free, self.follows == VARIANCE

    def scales(self, evidence: Evidence) -> Array:
        """Return what a `unit_free` metric is multiplied by; 0 for a column of zeros."""
        return evidence.variances if self.follows == VARIANCE else evidence.mean_squares

    def at(self, evidence: Evidence) -> "Mechanism":
        """Return the fixed mechanism that this one is, given this evidence."""
        if not self.unit_free:
            return self
        scales = self.scales(evidence)
        return Mechanism(self.strength, np.where(scales > 0, scales, 1) * self.metric, self.center)

    def weigh(self, vectors: Array) -> Array:
        """Return the metric times a vector, or times each column of a matrix."""
        return self.metric @ vectors if self.metric.ndim == 2 else (self.metric * vectors.T).T

    def value(self, x: Array) -> Array:
        """Return the regularizer at ``x``, for each target."""
        offset = x - self.center
        return np.asarray(self.strength / 2 * (offset * self.weigh(offset)).sum(axis=0))
