"""Bandits: FTRL that sees the loss of only the arm it pulled."""

import math
from operator import index
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.vectors import inner_loop, scale_into, softmax_into
from ftrl.errors import FtrlError
from ftrl.games.audits.bandits import BanditAudit, expected_regret
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.domains import Simplex
from ftrl.games.learners.base import GameLearner
from ftrl.games.losses import LossArrays, RoundLoss, packed
from ftrl.games.losses.runs import LossRun, as_loss, group_one
from ftrl.games.regularizers import Entropy, Tsallis
from ftrl.games.regularizers.simplex import tsallis_into
from ftrl.games.schedules import InverseSqrt
from ftrl.games.streams import require_dimension
from ftrl.games.stretch import Stretch

# A bandit's state is one array, since each argument of a call costs as much as a round's work.
THETA, CHANCES, CLOCK = range(3)
ROUNDS, SCALE, IS_TSALLIS = range(3)  # of the clock's row


@inner_loop
def _draw(state: Array, arms: int, uniform: float) -> int:
    """Return the arm on which ``uniform`` falls; never one without a chance."""
    arm = 0
    for i in range(arms):
        arm = i if uniform >= 0 and state[CHANCES, i] > 0 else arm
        uniform -= state[CHANCES, i]
    return arm


@inner_loop
def _learn(state: Array, arms: int, arm: int, loss: float, uniform: float) -> int:
    """Take in a loss, and draw the next arm. Return -1 if the loss has no finite estimate."""
    theta, chances, clock = state[THETA, :arms], state[CHANCES, :arms], state[CLOCK]
    estimated = theta[arm] - loss / chances[arm]
    if not math.isfinite(estimated):
        return -1
    theta[arm] = estimated
    clock[ROUNDS] += 1.0
    rate = clock[SCALE] / math.sqrt(clock[ROUNDS] + 1.0)
    if clock[IS_TSALLIS]:
        tsallis_into(chances, rate, theta)
    else:
        softmax_into(chances, rate, theta)
    return _draw(state, arms, uniform)


@loop
def _play(state: Array, table: Array, uniforms: Array, points: Array, pulled: Ints) -> int:
    arms = table.shape[1]
    arm = _draw(state, arms, uniforms[0])
    for t in range(len(table)):
        pulled[t] = arm
        arm = _learn(state, arms, arm, table[t, arm], uniforms[t + 1])
        if arm < 0:
            return t
        scale_into(points[t + 1], 1.0, state[CHANCES, :arms])
    return len(table)


def _count(arms: int) -> int:
    if not isinstance(arms, int | np.integer) or arms < 1:
        raise FtrlError(f"arms must be a positive integer, got {arms!r}")
    return int(arms)


class Bandit(GameLearner):
    """Pulls an arm by the chances in `decision`, and counts its loss over its chance.

    That estimates every arm's loss without bias, so FTRL can run on it.
    """

    regularizer: ClassVar[Entropy | Tsallis]

    def __init__(self, arms: int, seed: int | None, scale: float) -> None:
        if not (seed is None or (isinstance(seed, int | np.integer) and seed >= 0)):
            raise FtrlError(f"seed must be a whole number, 0 or more, or None; got {seed!r}")
        super().__init__(Simplex(_count(arms)))
        self.arms, self.schedule = self.domain.dim, InverseSqrt(scale)
        self.arm = -1  # the one that `update` last pulled
        self._state = np.zeros((3, max(arms, 3)))
        self._state[CHANCES, :arms] = 1.0 / arms
        self._state[CLOCK, :3] = 0.0, scale, isinstance(self.regularizer, Tsallis)
        self._random = np.random.default_rng(seed)
        self._uniforms = [self._random.random()]  # those to come, the next one last; never empty
        self._drawn = -1  # the arm on which the next one falls, if known

    @property
    def decision(self) -> Array:
        """The chance of each arm in the coming round."""
        return self._state[CHANCES, : self.arms].copy()

    @property
    def bound(self) -> float:
        """The bound on the expected regret of the rounds so far, against the best arm."""
        return expected_regret(isinstance(self.regularizer, Tsallis), self.arms, self.rounds)

    def choose(self) -> int:
        """Draw an arm."""
        arm, uniform, self._drawn = self._drawn, self._uniforms.pop(), -1
        if not self._uniforms:
            self._uniforms = self._random.random(256)[::-1].tolist()
        return arm if arm >= 0 else _draw(self._state, self.arms, uniform)

    def observe(self, arm: int, loss: float) -> None:
        """Learn the loss, from 0 to 1, of the arm that `choose` last gave."""
        try:
            valid = 0 <= index(arm) < self.arms and 0 <= (loss := float(loss)) <= 1
        except (TypeError, ValueError):
            valid = False
        if not valid:
            raise FtrlError(
                f"round {self.rounds + 1}: observe takes an arm from 0 to {self.arms - 1} and a"
                f" loss from 0 to 1 (for a reward, 1 - reward); got {arm!r} and {loss!r}"
            )
        if (drawn := _learn(self._state, self.arms, index(arm), loss, self._uniforms[-1])) < 0:
            raise FtrlError(f"round {self.rounds + 1}: arm {arm} had no chance of being chosen")
        self._drawn = drawn
        self.rounds += 1

    def update(self, loss: RoundLoss | ArrayLike) -> None:
        """Choose an arm, and observe its entry of a vector of every arm's loss."""
        (row,) = self._table(group_one(as_loss(loss)))
        self.arm = self.choose()
        self.observe(self.arm, row[self.arm])

    def _table(self, losses: LossRun) -> Array:
        require_dimension(losses, self.arms, self.rounds + 1)
        if not (isinstance(losses, LossArrays) and losses.kind == packed.LINEAR):
            raise FtrlError(
                f"round {self.rounds + 1}: a bandit plays on vectors of the arms' losses"
            )
        if (table := losses.rows).min(initial=0.0) < 0 or table.max(initial=0.0) > 1:
            t, arm = np.argwhere((table < 0) | (table > 1))[0]
            where = f"round {self.rounds + t + 1}: the loss of arm {arm}"
            raise FtrlError(f"{where} is {table[t, arm]:g}; rescale the losses to lie in [0, 1]")
        return table

    def stretch(self, losses: LossRun, points: Array, played: Array) -> Stretch:
        return Stretch(losses, points, played, arms=np.empty(len(losses), np.int64))

    def _run(self, stretch: Stretch) -> None:
        self._table(stretch.losses)
        super()._run(stretch)

    def _advance(self, stretch: Stretch) -> int:
        (_, table, *_), points, _, _ = stretch.course
        fresh = self._random.random(max(len(table) + 1 - len(self._uniforms), 0))
        uniforms, points[0] = np.concatenate([self._uniforms[::-1], fresh]), self.decision
        played = _play(self._state, table, uniforms, points, stretch.arms)
        self._uniforms, self._drawn = uniforms[played:][::-1].tolist(), -1
        return played

    def audit(self) -> BanditAudit:
        parts = self.regularizer, self.domain, self.schedule
        return BanditAudit(LeaderAudit(*parts, linearize=True, optimistic=False))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.arms})"


class Exp3(Bandit):
    """Exponential weights on the estimates, at the rate ``√(ln K/(tK))`` for K ``arms``.

    Its expected regret is at most ``2√(TK ln K)``.
    """

    regularizer = Entropy()

    def __init__(self, arms: int, seed: int | None = 0) -> None:
        count = max(_count(arms), 2)
        super().__init__(arms, seed, math.sqrt(math.log(count) / count))


class TsallisINF(Bandit):
    """FTRL with `regularizers.Tsallis` on the estimates, at the rate ``2/√t``.

    Its expected regret is at most ``4√(TK) + 1`` for K ``arms``, and grows like ``ln T`` if the
    losses are random draws with one best arm.

    >>> bandit = TsallisINF(2)
    >>> for _ in range(200):
    ...     arm = bandit.choose()
    ...     bandit.observe(arm, [0.9, 0.1][arm])
    >>> bool(bandit.decision[1] > 0.95)
    True
    """

    regularizer = Tsallis()

    def __init__(self, arms: int, seed: int | None = 0) -> None:
        super().__init__(arms, seed, 2.0)
