"""Online mirror descent, which steps from its last decision where FTRL starts afresh."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import add_into, as_floats, scale_into
from ftrl.errors import FtrlError
from ftrl.games import regularizers, schedules
from ftrl.games.audits.base import (
    Audit,
)
from ftrl.games.audits.mirror import MirrorAudit, MirrorRule
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import BOX, SIMPLEX
from ftrl.games.learners.base import GameLearner, require_part
from ftrl.games.losses import packed
from ftrl.games.regularizers import Regularizer
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer
from ftrl.games.schedules import ADAPTIVE, ScheduledRates, ScheduleLike, as_schedule, rate_after
from ftrl.games.stretch import Stretch


@loop_per_regularizer
def mirror_descent(formulas: Formulas) -> Any:
    evaluate, dual_map, dual_norm, *_ = formulas
    in_python = not formulas.compiled

    def run(
        rule: MirrorRule,
        progress: tuple[Any, int, float],
        vectors: tuple[Array, Array],
        course: packed.Course,
    ) -> tuple[int, float]:
        (shape, plan, sums), (state, rounds, spent) = rule, progress
        losses, points, played, _ = course
        image, slope = vectors
        for t in range(len(points) - 1):
            g = losses[1][t] if losses[0] == packed.LINEAR else slope
            if not packed.find_gradient(losses, t, played[t], g):
                return t, spent
            add_into(image, -rate_after(plan, rounds + t, spent), g)
            if plan[0] == ADAPTIVE:
                spent += dual_norm(state, g) ** 2
            if in_python or shape[0] in (BOX, SIMPLEX):  # a warm start, for the maps that iterate
                scale_into(points[t + 1], 1.0, points[t])
            dual_map(state, shape, image, 1.0, points[t + 1])
            if not sums:
                evaluate(state, points[t + 1], image)
        return len(points) - 1, spent

    return run


class OMD(GameLearner):
    """Online mirror descent: ``x_{t+1} = ∇ψ*(∇ψ(x_t) - η_{t-1} g_t)``, from the minimiser of ψ.

    FTRL is its "lazy" form. They agree at a constant rate while no constraint binds.
    """

    def __init__(
        self,
        regularizer: Regularizer,
        domain: Domain,
        schedule: ScheduleLike = 1.0,
    ) -> None:
        super().__init__(domain)
        require_part("regularizer", regularizer, Regularizer, "regularizers.Euclidean()")
        schedule = as_schedule(schedule)
        regularizer.require(domain)
        if not regularizer.strong_convexity > 0:
            raise FtrlError(f"OMD steps along ∇ψ, so ψ must be strongly convex; not {regularizer}")
        if regularizer.changes or any(regularizer.charges):
            raise FtrlError(f"OMD needs one fixed ψ, and {regularizer!r} changes; use FTRL")
        if isinstance(schedule, schedules.Mixability):
            raise FtrlError("the Mixability schedule starts at an infinite rate; use FTRL")
        self.regularizer, self.schedule = regularizer, schedule
        self._sums = regularizer.meets_no_wall(domain)
        self._rates = ScheduledRates(schedule, regularizer.strong_convexity, domain.dim)
        self._state, self._spent = regularizer.start(domain), 0.0
        self._x = as_floats("x₁", regularizer.dual_map(np.zeros(domain.dim), domain), domain.dim)
        self._image, self._slope = aligned_zeros(2, domain.dim)
        self._image[:] = as_floats("∇ψ", regularizer.gradient(self._x), domain.dim)

    @property
    def horizon(self) -> float:
        return self.schedule.horizon

    def _advance(self, stretch: Stretch) -> int:
        loop = mirror_descent(self.regularizer.formulas(self.domain))
        plan = self._rates.plan(self.rounds, len(stretch.losses))
        rule = self.domain.shape, plan, self._sums
        progress = self._state, self.rounds, self._spent
        played, self._spent = loop(rule, progress, (self._image, self._slope), stretch.course)
        return int(played)

    def audit(self) -> Audit:
        return MirrorAudit(self.regularizer, self.domain, self.schedule)

    def __repr__(self) -> str:
        return f"OMD({self.regularizer!r}, {self.domain!r}, {self.schedule!r})"


class OSD(OMD):
    """Online subgradient descent: ``x_{t+1} = Π(x_t - η_{t-1} g_t)``."""

    def __init__(
        self,
        domain: Domain,
        schedule: ScheduleLike = schedules.InverseSqrt(1.0),  # noqa: B008
    ) -> None:
        super().__init__(regularizers.Euclidean(), domain, schedule)
