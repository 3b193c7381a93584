"""Some consecutive rounds, as a learner plays them and a ledger records them."""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.games.losses import LossArrays
from ftrl.games.losses.packed import Course
from ftrl.games.losses.runs import LossRun

NO_HINTS, NO_ARMS = np.empty((0, 0)), np.empty(0, np.int64)


class Stretch(NamedTuple):
    """Under a delay of d, round t plays the decision that the learner made d rounds earlier.

    ``played`` is then a view of the memory of ``points``, d rows back. Otherwise it is ``points``.
    """

    losses: LossRun
    points: Array  # (rounds + 1, dim): the learner's decision before each loss, and after the last
    played: Array
    hints: Array = NO_HINTS  # an optimistic learner's, like points
    arms: Ints = NO_ARMS  # those that a bandit pulled

    @property
    def course(self) -> Course:
        assert isinstance(self.losses, LossArrays)
        return self.losses.arrays, self.points, self.played, self.hints

    def part(self, start: int, stop: int) -> "Stretch":
        rows = slice(start, stop + 1)
        by_point = self.points[rows], self.played[rows], self.hints[rows]
        return Stretch(self.losses.part(start, stop), *by_point, self.arms[start:stop])
