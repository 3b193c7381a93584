"""FTRL as users meet it, and the named learners that are settings of it."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from ftrl.games import regularizers, schedules
from ftrl.games.domains import Domain, Simplex
from ftrl.games.learners.leader import Leader
from ftrl.games.learners.responses import tangent
from ftrl.games.schedules import ScheduleLike
from ftrl.tangents import Direction, Tangent


class FTRL(Leader):
    """Plays the point of ``domain`` that minimises ``ψ/η_{t-1}`` plus the past losses.

    With ``linearize``, each loss counts as its tangent plane at the point played (dual
    averaging): a round costs one dual map, and memory is flat. Without it the losses count
    exactly. An ``optimistic`` learner also counts a hint of the coming gradient: the last
    gradient, unless `expect` gives a better one.

    >>> from ftrl import domains
    >>> learner = FTRL(regularizers.Euclidean(), domains.Ball(2), 0.5)
    >>> learner.update([1.0, -1.0])
    >>> learner.decision
    array([-0.5,  0.5])
    """

    def tangent(
        self,
        direction: Direction,
        losses: Iterable[Any] | None = None,
        *,
        mode: Literal["total", "frozen"] = "total",
        one_sided: bool = False,
    ) -> Tangent:
        """Return the first-order response of the decision to a change of evidence or mechanism.

        A linearized learner's ``total`` response is that of training again, and needs the
        ``losses`` it saw, unless they were linear; ``frozen`` holds the logged gradients fixed.
        At a kink this raises `Kink`, unless you accept a ``one_sided`` response.
        """
        return tangent(self, direction, losses, mode, one_sided)


class FollowTheLeader(FTRL):
    """FTRL with no regularizer: plays the best point for the exact losses so far."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(regularizers.Zero(), domain, linearize=False)


class Hedge(FTRL):
    """Exponential weights over ``experts``. The default rate suits losses in [-1, 1]."""

    def __init__(self, experts: int, rate: ScheduleLike | None = None) -> None:
        domain = Simplex(experts)
        if rate is None:
            rate = schedules.InverseSqrt(math.sqrt(math.log(max(experts, 2))))
        super().__init__(regularizers.Entropy(), domain, rate)


class AdaHedge(FTRL):
    """Hedge that sets its own rate, whatever the scale of the losses (de Rooij et al. 2014)."""

    def __init__(self, experts: int) -> None:
        super().__init__(regularizers.Entropy(), Simplex(experts), schedules.Mixability())


class AdaGrad(FTRL):
    """Diagonal AdaGrad: on all of space, ``x_i = alpha θ_i / √(lipschitz² + Σ g_i²)``."""

    def __init__(self, domain: Domain, alpha: float = 1.0, lipschitz: float = 1.0) -> None:
        super().__init__(
            regularizers.AdaptiveDiagonal(lipschitz), domain, schedules.Constant(alpha)
        )
