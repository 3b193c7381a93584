"""The first-order response of a decision, which remembers what caused it and where."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.tangents.directions import Direction, MechanismDirection


@dataclass(frozen=True, eq=False)
class Tangent:
    """How the decision ``base`` moves: ``vector = evidence + mechanism``.

    Tangents add only at the same base, and the sum keeps both parts. At a kink the response is
    ``one_sided``: it holds for positive steps along its own direction, and does not add.
    """

    kind: Literal["evidence", "mechanism", "joint"]
    base: Array
    evidence: Array
    mechanism: Array
    one_sided: bool = False
    context: Hashable = field(default=None, repr=False)  # tells equal decisions of unequal learners

    __array_ufunc__ = None  # so that a NumPy scalar times a tangent is still a tangent

    @classmethod
    def along(
        cls,
        direction: Direction,
        base: Array,
        vector: Array,
        *,
        one_sided: bool = False,
        context: Hashable = None,
    ) -> "Tangent":
        """Give ``vector`` the type of the direction that caused it."""
        zero = np.zeros(vector.shape)
        if isinstance(direction, MechanismDirection):
            return cls("mechanism", base, zero, vector, one_sided, context)
        return cls("evidence", base, vector, zero, one_sided, context)

    @property
    def vector(self) -> Array:
        """The whole response."""
        return self.evidence + self.mechanism

    def __add__(self, other: "Tangent") -> "Tangent":
        if not isinstance(other, Tangent):
            return NotImplemented
        if self.context != other.context or not np.array_equal(self.base, other.base):
            raise FtrlError(
                "these tangents have different bases, so their sum means nothing;"
                " take both from the same learner, with no update in between"
            )
        if self.one_sided or other.one_sided:
            raise FtrlError("one-sided tangents, taken at a kink, do not add")
        return replace(
            self,
            kind=self.kind if self.kind == other.kind else "joint",
            evidence=self.evidence + other.evidence,
            mechanism=self.mechanism + other.mechanism,
        )

    def __radd__(self, other: int) -> "Tangent":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __mul__(self, step: float) -> "Tangent":
        if not isinstance(step, Real):
            return NotImplemented
        if self.one_sided and step < 0:
            raise FtrlError("a one-sided tangent, taken at a kink, holds only for positive steps")
        return replace(self, evidence=step * self.evidence, mechanism=step * self.mechanism)

    __rmul__ = __mul__

    def __neg__(self) -> "Tangent":
        return self * -1.0

    def __sub__(self, other: "Tangent") -> "Tangent":
        return self + -other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.vector, dtype=dtype)
