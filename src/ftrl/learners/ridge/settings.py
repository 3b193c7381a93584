"""Ridge regression's options, and the way to each of its parts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from ftrl.errors import FtrlError, require_positive
from ftrl.learners.settings import Learner, Views, edition
from ftrl.options import option

if TYPE_CHECKING:
    from ftrl._native.arrays import Array
    from ftrl.learners.base import Batch, Loss
    from ftrl.learners.ridge.derivative import RidgeInfluence
    from ftrl.learners.ridge.state import RidgeState
    from ftrl.quadratic.learner import QuadraticFTRL

UNIT_FREE_STRENGTH = 0.1  # in rows of evidence


@dataclass(frozen=True)
class Ridge(Learner):
    """Least squares with an L2 penalty, solved exactly after every row.

    With no ``strength`` each weight is penalised by its feature's variance, so units and origins
    do not matter. With one, the penalty is ``strength/2`` times the sum of the squared weights.
    ``half_life`` and ``window`` forget old rows, and are counted in rows that were learned.
    """

    strength: float | None = option(None, "The L2 penalty.  [default: small, in any units]")
    half_life: float | None = option(None, "Halve a row's weight after so many more.", "ROWS")
    window: int | None = option(None, "Keep only the latest rows.", "ROWS")
    edition: int = edition()
    name = "ridge"
    views: ClassVar[Views] = {
        "numeric": ("missing", "value"),
        "mixed": ("missing", "value"),
        "date": ("month", "hour", "weekday"),
    }
    only_loss = "squared"
    exact = True
    free_options = ("strength",)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and name != "edition":
                require_positive(name, value)
                if name == "window" and value % 1:
                    raise FtrlError(f"window must be a whole number of rows, got {value}")
                object.__setattr__(self, name, int(value) if name == "window" else float(value))
        if self.half_life is not None and not 0.01 <= self.half_life <= 1e15:
            raise FtrlError(f"half_life must lie between 0.01 and 1e15 rows, got {self.half_life}")
        self.quadratic(1)

    @property
    def needs_order(self) -> str | None:
        return "half_life" if self.half_life else "window" if self.window else None

    @property
    def _default_metric(self) -> str:
        return "variance" if self.edition > 1 else "mean_square"

    def _mechanism(self, default: str) -> tuple[float, str | None]:
        """Return the strength and the metric."""
        return (UNIT_FREE_STRENGTH, default) if self.strength is None else (self.strength, None)

    def without_intercept(self) -> Ridge:
        return replace(self, edition=1)  # nothing can then take up a column's mean

    def quadratic(self, dim: int) -> QuadraticFTRL:
        """Return the learner that these settings stand for, before any row."""
        from ftrl.quadratic.learner import QuadraticFTRL

        discount = 0.5 ** (1 / (self.half_life or math.inf))
        return QuadraticFTRL(
            dim, *self._mechanism(self._default_metric), None, discount, self.window
        )

    def start(self, loss: Loss) -> RidgeState:
        from ftrl.learners.ridge.state import RidgeState, width_for

        return RidgeState(self.quadratic(width_for(0)), self._default_metric)

    def retune(self, state: RidgeState) -> None:
        strength, metric = self._mechanism(state.default_metric)
        state.quadratic = state.quadratic.with_mechanism(strength=strength, metric=metric)
        state.loosen()

    def curvature(self, state: RidgeState, batch: Batch) -> Array:
        return state.curvature(batch)

    def influences(
        self, state: RidgeState, gradient: Array, curvature: Array | None
    ) -> RidgeInfluence:
        from ftrl.learners.ridge.derivative import RidgeInfluence

        return RidgeInfluence(state, gradient, curvature, self.half_life)
