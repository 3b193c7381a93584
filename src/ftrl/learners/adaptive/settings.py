"""The adaptive learner's options, and the way to each of its parts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ftrl.errors import FtrlError, require_positive
from ftrl.learners.adaptive.views import VIEWS
from ftrl.learners.settings import Learner, edition
from ftrl.options import option

if TYPE_CHECKING:
    from ftrl.learners.adaptive.state import AdaptiveState
    from ftrl.learners.base import Loss
    from ftrl.learners.tape import Sweep, Tracing


@dataclass(frozen=True)
class Adaptive(Learner):
    """The learner that needs no tuning: it learns each column's regularizer as it goes.

    ``ahead`` is how many rows after its last learned one the model will be used. By default that is
    a whole later file; ``1`` is a live stream, for which it learns how fast each column drifts.
    ``sparsity`` sets to exactly zero every weight within so many standard deviations of zero.

    >>> Adaptive(ahead=1)
    Adaptive(ahead=1, sparsity=0.0)
    """

    ahead: int | None = option(
        None, "Tune for labels that come so many rows late; 1 is a live stream.", "ROWS"
    )
    sparsity: float = option(0.0, "Set doubtful weights to zero; try 1.  [default: 0]")
    edition: int = edition()
    name = "adaptive"
    views = VIEWS
    spreads_columns = True
    influence_note = "Influences are estimates: trust the large ones, and sums over many rows."

    def __post_init__(self) -> None:
        require_positive("sparsity", self.sparsity, or_zero=True)
        object.__setattr__(self, "sparsity", float(self.sparsity))
        if self.ahead is not None:
            if not (1 <= self.ahead <= 1e15 and self.ahead == int(self.ahead)):
                raise FtrlError(f"ahead must be a whole number of rows from 1, got {self.ahead}")
            object.__setattr__(self, "ahead", int(self.ahead))

    @property
    def tunes_itself(self) -> bool:
        return self.edition > 1

    @property
    def reads_matrices_as_tables(self) -> bool:
        return self.edition > 1

    @property
    def needs_order(self) -> str | None:
        return "ahead" if self.ahead else None

    @property
    def rows_ahead(self) -> int:
        return self.ahead or 1

    @property
    def crosses_by_default(self) -> bool:
        return self.edition > 1

    @property
    def looks_again(self) -> bool:
        # Trees do not follow a stream from row to row, and are no part of a sparse export.
        return self.edition > 1 and self.ahead is None and not self.sparsity

    def start(self, loss: Loss) -> AdaptiveState:
        return self._state(loss, crossing=False)

    def start_crossing(self, loss: Loss) -> AdaptiveState:
        return self._state(loss, crossing=True)

    def _state(self, loss: Loss, crossing: bool) -> AdaptiveState:
        from ftrl.learners.adaptive.state import AdaptiveState, Setup

        ahead = float(self.ahead or math.inf)
        return AdaptiveState(loss, Setup(ahead, self.sparsity, self.edition, crossing))

    def sweep(self, state: AdaptiveState, tracing: Tracing) -> Sweep:
        from ftrl.learners.adaptive.derivative import AdaptiveSweep

        return AdaptiveSweep(state, tracing)
