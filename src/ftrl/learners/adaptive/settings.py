"""What a user may set in the adaptive learner."""

import math
from dataclasses import dataclass

from ftrl.errors import FtrlError, require_positive
from ftrl.learners.adaptive.state import AdaptiveState
from ftrl.learners.base import Learner, Loss, State


@dataclass(frozen=True)
class Adaptive(Learner):
    """The learner that needs no tuning: it learns each column's regularizer as it goes.

    ``ahead`` is how many rows after its last lesson the model will be used. By default that is
    a whole later file; ``1`` is a live stream, for which it learns how fast each column drifts.
    ``sparsity`` sets to exactly zero every weight within so many standard deviations of zero.

    >>> Adaptive(ahead=1)
    Adaptive(ahead=1, sparsity=0.0)
    """

    ahead: int | None = None
    sparsity: float = 0.0
    name = "adaptive"

    def __post_init__(self) -> None:
        require_positive("sparsity", self.sparsity, or_zero=True)
        object.__setattr__(self, "sparsity", float(self.sparsity))
        if self.ahead is not None:
            if not (1 <= self.ahead <= 1e15 and self.ahead == int(self.ahead)):
                raise FtrlError(f"ahead must be a whole number of rows from 1, got {self.ahead}")
            object.__setattr__(self, "ahead", int(self.ahead))

    def start(self, loss: Loss) -> AdaptiveState:
        return AdaptiveState(loss, float(self.ahead or math.inf), self.sparsity)

    def start_crossing(self, loss: Loss) -> State:
        from ftrl.learners.adaptive.crossing import CrossingState

        return CrossingState(loss, float(self.ahead or math.inf), self.sparsity)
