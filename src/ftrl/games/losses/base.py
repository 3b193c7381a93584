"""The loss of one round, and losses of your own."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats, differentiate
from ftrl.errors import require_positive


class RoundLoss(ABC):
    """A function of the decision. Subclass it, or use `Custom`, for a loss of your own.

    The ledger gives a bound only if every loss says that it is ``convex``, and a lower one if
    they declare a ``strong_convexity``.
    """

    @property
    def strong_convexity(self) -> float:
        """An m for which the loss less ``m‖x‖²/2`` is convex, in the Euclidean norm; else 0."""
        return 0.0

    @property
    def convex(self) -> bool:
        return self.strong_convexity > 0

    @abstractmethod
    def value(self, x: Array) -> float:
        """Return the loss at ``x``."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """Return the gradient at ``x``, or a subgradient at a kink."""

    def hessian(self, x: Array) -> Array:
        """Return the matrix of second derivatives; by default, from finite differences."""
        return differentiate(self.gradient, x)

    def as_quadratic(self) -> tuple[Array, Array, float] | None:
        """Return ``(Q, b, c)`` if the loss is ``x'Qx/2 + b'x + c``."""
        return None

    def __call__(self, x: ArrayLike) -> float:
        return self.value(as_floats("x", x, None))


class Custom(RoundLoss):
    """A loss given by two functions of ``x``. Say ``convex=True`` only if it is.

    A positive ``strong_convexity`` says so too.
    """

    def __init__(
        self,
        value: Callable[[Array], float],
        gradient: Callable[[Array], ArrayLike],
        *,
        convex: bool = False,
        strong_convexity: float = 0.0,
    ) -> None:
        require_positive("strong_convexity", strong_convexity, or_zero=True)
        self._modulus = float(strong_convexity)
        self._value, self._gradient, self._convex = value, gradient, convex

    @property
    def strong_convexity(self) -> float:
        return self._modulus

    @property
    def convex(self) -> bool:
        return self._convex or self._modulus > 0

    def value(self, x: Array) -> float:
        return float(self._value(x))

    def gradient(self, x: Array) -> Array:
        return as_floats("the gradient of a custom loss", self._gradient(x), len(x))
