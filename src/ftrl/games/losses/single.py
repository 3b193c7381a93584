"""The built-in losses, each of one round."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats, finite_array, is_semidefinite
from ftrl.errors import FtrlError, require_positive
from ftrl.games.losses import packed
from ftrl.games.losses.arrays import LossArrays
from ftrl.games.losses.base import RoundLoss
from ftrl.maths import scores


class BuiltInLoss(RoundLoss):
    """A loss that the compiled loops know."""

    kind: ClassVar[int]

    @property
    def convex(self) -> bool:
        return True

    @property
    def strong_convexity(self) -> float:
        if type(self).value is not BuiltInLoss.value:  # a subclass that is another function
            return 0.0
        return float(LossArrays(type(self), self.pack()).strong_convexity[0])

    @abstractmethod
    def pack(self) -> packed.PackedLosses:
        """Return the loss as the arrays of one round."""

    def _evaluate(self, x: Array) -> tuple[float, Array]:
        arrays = self.pack()
        gradient = np.empty(arrays[1].shape[1])
        return packed.evaluate(arrays, 0, as_floats("x", x, gradient.size), gradient), gradient

    def value(self, x: Array) -> float:
        return self._evaluate(x)[0]

    def gradient(self, x: Array) -> Array:
        return self._evaluate(x)[1]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class Linear(BuiltInLoss):
    """``g'x``.

    >>> Linear([1.0, -2.0])([3.0, 1.0])
    1.0
    """

    kind = packed.LINEAR

    def __init__(self, g: ArrayLike) -> None:
        self.g = as_floats("the gradient", g, None)

    @classmethod
    def rows(cls, gradients: ArrayLike) -> LossArrays:
        """Return a linear loss for each row. The array is not copied."""
        rows = as_floats("the gradients", gradients, None, None, copy=False)
        unused = packed.NO_NUMBERS
        return LossArrays(cls, (cls.kind, rows, unused, unused, packed.NO_MATRICES))

    def pack(self) -> packed.PackedLosses:
        return self.kind, self.g[None], packed.NO_NUMBERS, packed.NO_NUMBERS, packed.NO_MATRICES

    def hessian(self, x: Array) -> Array:
        return np.zeros((self.g.size, self.g.size))

    def as_quadratic(self) -> tuple[Array, Array, float]:
        return self.hessian(self.g), self.g, 0.0


class Quadratic(BuiltInLoss):
    """``x'Qx/2 + b'x + c``. It is convex if ``Q`` is positive semidefinite."""

    kind = packed.QUADRATIC

    def __init__(self, Q: ArrayLike, b: ArrayLike, c: float = 0.0) -> None:
        self.b = as_floats("b", b, None)
        matrix = as_floats("Q", Q, self.b.size, self.b.size, copy=False)
        self.Q: Array = 0.5 * (matrix + matrix.T)
        self.c = _finite("c", c)

    @classmethod
    def rows(cls, Q: ArrayLike, b: ArrayLike, c: ArrayLike = 0.0) -> LossArrays:
        """Return one loss for each row of ``b``. ``Q`` and ``c`` are shared, or given by round."""
        slopes = as_floats("b", b, None, None)
        count, dim = slopes.shape
        given = finite_array("Q", Q, (dim, dim), (count, dim, dim))
        matrices, constants = np.empty((count, dim, dim)), np.empty(count)
        matrices[:], constants[:] = 0.5 * (given + given.mT), finite_array("c", c, (), (count,))
        return LossArrays(cls, (cls.kind, slopes, constants, packed.NO_NUMBERS, matrices))

    @property
    def convex(self) -> bool:
        return bool(is_semidefinite(self.Q[None])[0])

    def pack(self) -> packed.PackedLosses:
        return self.kind, self.b[None], np.array([self.c]), packed.NO_NUMBERS, self.Q[None]

    def hessian(self, x: Array) -> Array:
        return self.Q

    def as_quadratic(self) -> tuple[Array, Array, float]:
        return self.Q, self.b, self.c


class RowLoss(BuiltInLoss):
    """A weighted loss of the score ``a'x`` against the label ``y``."""

    def __init__(self, a: ArrayLike, y: float, weight: float = 1.0) -> None:
        require_positive("weight", weight, or_zero=True)
        self.a = as_floats("the row", a, None)
        self.y = float(self._labels(self.a, np.array(_finite("the label", y))))
        self.weight = float(weight)

    @classmethod
    def _labels(cls, rows: Array, labels: Array) -> Array:
        """Check one row or many, and return the labels as the formulas take them."""
        return labels

    @classmethod
    def rows(cls, A: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> LossArrays:
        """Return one loss for each row of ``A``, without making an object of each."""
        rows = as_floats("the rows", A, None, None)
        labels = cls._labels(rows, as_floats("the labels", y, len(rows)))
        weights = np.ones(len(rows)) if weight is None else as_floats("weight", weight, len(rows))
        require_positive("weight", weights.min(initial=0.0), or_zero=True)
        return LossArrays(cls, (cls.kind, rows, labels, weights, packed.NO_MATRICES))

    def pack(self) -> packed.PackedLosses:
        label, weight = np.array([self.y]), np.array([self.weight])
        return self.kind, self.a[None], label, weight, packed.NO_MATRICES

    def curvature(self, x: Array) -> float:
        """Return the second derivative in the score."""
        out = np.empty((3, 1))
        packed.evaluate_rows(self.kind, np.array([self.a @ x]), np.array([self.y]), out)
        return float(self.weight * out[2, 0])

    def hessian(self, x: Array) -> Array:
        return np.outer(self.curvature(x) * self.a, self.a)


class Squared(RowLoss):
    """``(a'x - y)**2 / 2``."""

    kind = scores.SQUARED

    def as_quadratic(self) -> tuple[Array, Array, float]:
        pull = self.weight * self.y
        return self.weight * np.outer(self.a, self.a), -pull * self.a, 0.5 * pull * self.y


class Absolute(RowLoss):
    """``|a'x - y|``."""

    kind = scores.ABSOLUTE


class _TwoClass(RowLoss):
    @classmethod
    def _labels(cls, rows: Array, labels: Array) -> Array:
        labels = np.where(labels == -1, 0.0, labels)
        if (wrong := labels[(labels < 0) | (labels > 1)]).size:
            raise FtrlError(f"a {cls.__name__} label must be -1 or lie in [0, 1], got {wrong[0]}")
        return labels


class Logistic(_TwoClass):
    """``log(1 + exp(∓a'x))``. The label is 1 for the positive class, and 0 or -1 for the other."""

    kind = scores.LOGISTIC


class Hinge(_TwoClass):
    """``max(0, 1 ∓ a'x)``. The label is 1 for the positive class, and 0 or -1 for the other."""

    kind = scores.HINGE


class LogWealth(RowLoss):
    """``-log(a'x)``, for a portfolio ``x`` and each asset's ratio ``a`` of new price to old."""

    kind = packed.LOG_WEALTH

    def __init__(self, a: ArrayLike, y: float = 0.0, weight: float = 1.0) -> None:
        super().__init__(a, y, weight)

    @classmethod
    def _labels(cls, rows: Array, labels: Array) -> Array:
        if (rows < 0).any() or not rows.any(axis=-1).all():
            raise FtrlError(
                "price ratios must not be negative, nor all zero in a round; "
                "pass new price / old price, not returns"
            )
        return labels

    @classmethod
    def rows(
        cls, A: ArrayLike, y: ArrayLike | None = None, weight: ArrayLike | None = None
    ) -> LossArrays:
        """Return one loss for each row of price ratios."""
        ratios = as_floats("the price ratios", A, None, None, copy=False)
        return super().rows(ratios, np.zeros(len(ratios)), weight)


def _finite(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise FtrlError(f"{name} must be finite, got {value}")
    return float(value)
