"""What the learners of a convex game have in common."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import NO_HINTS, Audit
from ftrl.games.domains import Domain
from ftrl.games.losses import Linear, LossArrays, RoundLoss
from ftrl.games.losses.runs import LossRun, as_loss, group_one


class Player(Protocol):
    """All that `play` needs. The manual says what more earns a bound and a `Ledger.check`."""

    @property
    def decision(self) -> Array: ...

    def update(self, loss: RoundLoss) -> None: ...


def require_part(name: str, part: object, kind: type, example: str) -> None:
    if not isinstance(part, kind):
        raise FtrlError(f"{name} must be a {kind.__name__}, such as {example}; got {part!r}")


def require_dimension(group: LossRun, dim: int, first_round: int) -> None:
    if isinstance(group, LossArrays) and group.rows.shape[1] != dim:
        got = group.rows.shape[1]
        raise FtrlError(f"round {first_round}: the loss has dimension {got}, the learner {dim}")


class GameLearner(ABC):
    """Holds a decision, and moves it after each loss."""

    def __init__(self, domain: Domain) -> None:
        require_part("domain", domain, Domain, "domains.Ball(3)")
        self.domain = domain
        self.rounds = 0
        self._x = domain.project(np.zeros(domain.dim))

    @property
    def decision(self) -> Array:
        """The point to play in the coming round."""
        return self._x.copy()

    def update(self, loss: RoundLoss | ArrayLike) -> None:
        """Take the round's loss, or just its gradient, and move to the next decision."""
        self.run(group_one(as_loss(loss)), np.empty((2, self.domain.dim)))

    def run(self, group: LossRun, points: Array, hints: Array = NO_HINTS) -> None:
        """Play several rounds. ``points`` receives each decision, and the one after the last."""
        require_dimension(group, self.domain.dim, self.rounds + 1)
        if points.shape != (len(group) + 1, self.domain.dim):
            raise FtrlError(f"points must have a row for each decision, got {points.shape}")
        if self.rounds + len(group) > self.horizon:
            raise FtrlError(f"round {self.horizon + 1}: the schedule has no rate left; give more")
        points[0] = self._x
        self._run(group, points, hints)

    @property
    def horizon(self) -> float:
        """The number of rounds that the learner can play."""
        return np.inf

    def preview(self, loss: RoundLoss) -> None:  # noqa: B027
        """See what the rules of the game reveal of a loss before the decision: here, nothing."""

    def _run(self, group: LossRun, points: Array, hints: Array) -> None:
        """Play on the losses' gradients."""
        if isinstance(group, LossArrays):
            self._moved(points, self._advance(group, points, hints), len(group))
            return
        for t, loss in enumerate(group):
            name = f"round {self.rounds + 1}: the gradient"
            slope = Linear.rows(as_floats(name, loss.gradient(self.decision), self._x.size)[None])
            GameLearner._run(self, slope, points[t : t + 2], hints[t : t + 1])

    def _moved(self, points: Array, played: int, wanted: int) -> None:
        self.rounds += played
        self._x = points[played].copy()
        if played < wanted or not np.isfinite(self._x).all():
            raise FtrlError(
                f"round {self.rounds + (played < wanted)}: the loss, its gradient or the decision"
                " is not finite; rescale the losses, or use a domain on which they are finite"
            )

    @abstractmethod
    def _advance(self, batch: LossArrays, points: Array, hints: Array) -> int:
        """Run the compiled loop, and return how many rounds it could play."""

    @abstractmethod
    def audit(self) -> Audit:
        """Return fresh books for a learner of these settings, which share none of its state."""
