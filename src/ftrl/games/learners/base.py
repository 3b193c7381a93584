"""What the learners of a convex game have in common."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games.audits.base import Audit
from ftrl.games.domains import Domain
from ftrl.games.losses import Linear, LossArrays, RoundLoss
from ftrl.games.losses.runs import LossRun, as_loss, group_one
from ftrl.games.streams import require_dimension
from ftrl.games.stretch import Stretch


class Player(Protocol):
    """All that `play` needs. The manual says what more earns a bound and a `Ledger.check`."""

    @property
    def decision(self) -> Array: ...

    def update(self, loss: RoundLoss) -> None: ...


def require_part(name: str, part: object, kind: type, example: str) -> None:
    if not isinstance(part, kind):
        raise FtrlError(f"{name} must be a {kind.__name__}, such as {example}; got {part!r}")


class GameLearner(ABC):
    """Holds a decision, and moves it after each loss."""

    linearize = True  # whether it learns from a loss's gradient alone

    def __init__(self, domain: Domain) -> None:
        require_part("domain", domain, Domain, "domains.Ball(3)")
        if not hasattr(domain, "shape"):
            raise FtrlError(f"{type(domain).__name__} must call super().__init__(dim, diameter)")
        self.domain = domain
        self.rounds = 0
        self._x = domain.origin

    @property
    def decision(self) -> Array:
        """The point to play in the coming round."""
        return self._x.copy()

    def update(self, loss: RoundLoss | ArrayLike) -> None:
        """Take the round's loss, or just its gradient, and move to the next decision."""
        points = np.empty((2, self.domain.dim))
        self.run(self.stretch(group_one(as_loss(loss)), points, points))

    def stretch(self, losses: LossRun, points: Array, played: Array) -> Stretch:
        """Return rounds to `run`, with room for all that the learner writes."""
        return Stretch(losses, points, played)

    def run(self, stretch: Stretch) -> None:
        """Play several rounds, and write the decisions. The hints are those after the first."""
        count, dim = len(stretch.losses), self.domain.dim
        require_dimension(stretch.losses, dim, self.rounds + 1)
        if not stretch.points.shape == stretch.played.shape == (count + 1, dim):
            raise FtrlError(f"points must have a row for each decision, got {stretch.points.shape}")
        if self.rounds + count > self.horizon:
            raise FtrlError(f"round {self.horizon + 1}: the schedule has no rate left; give more")
        stretch.points[0] = self._x
        self._run(stretch)

    @property
    def horizon(self) -> float:
        """The number of rounds that the learner can play."""
        return np.inf

    def _run(self, stretch: Stretch) -> None:
        """Play on the losses' gradients."""
        if isinstance(stretch.losses, LossArrays):
            self._moved(stretch.points, self._advance(stretch), len(stretch.losses))
            return
        for t, loss in enumerate(stretch.losses):
            name = f"round {self.rounds + 1}: the gradient"
            slope = as_floats(name, loss.gradient(stretch.played[t].copy()), self._x.size)
            GameLearner._run(self, stretch.part(t, t + 1)._replace(losses=Linear.rows(slope[None])))

    def _moved(self, points: Array, played: int, wanted: int) -> None:
        self.rounds += played
        self._x = points[played].copy()
        if played < wanted or not np.isfinite(self._x).all():
            raise FtrlError(
                f"round {self.rounds + (played < wanted)}: the loss, its gradient or the decision"
                " is not finite; rescale the losses, or use a domain on which they are finite"
            )

    @abstractmethod
    def _advance(self, stretch: Stretch) -> int:
        """Run the compiled loop, and return how many rounds it could play."""

    @abstractmethod
    def audit(self) -> Audit:
        """Return a new audit for a learner with these settings.

        It shares none of the learner's state.
        """
