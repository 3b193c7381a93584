"""Follow-the-Regularized-Leader, and the named learners that are settings of it."""

import copy
import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games import regularizers, schedules
from ftrl.games.domains import Domain, Simplex
from ftrl.games.evidence import Evidence, Objective
from ftrl.games.leader_audit import LeaderAudit
from ftrl.games.leader_loops import Rule, adjust, dual_averaging, exact_quadratic
from ftrl.games.learner import Learner, require_part
from ftrl.games.losses import Batch, packed
from ftrl.games.losses.batch import Group
from ftrl.games.regularizers import Regularizer
from ftrl.games.schedules import Schedule, rate_after
from ftrl.games.solver import NoMinimiser, minimize
from ftrl.tangents import Direction, Tangent


class FTRL(Learner):
    """Plays the point of ``domain`` that minimises ``ψ/η_{t-1}`` plus the past losses.

    With ``linearize``, each loss counts as its tangent plane at the point played (dual
    averaging): a round costs one dual map, and memory is flat. Without it the losses count
    exactly. An ``optimistic`` learner also counts a hint of the coming gradient: the last
    gradient, unless `expect` gives a better one.

    >>> from ftrl import domains
    >>> learner = FTRL(regularizers.Euclidean(), domains.Ball(2), schedules.Constant(0.5))
    >>> learner.update([1.0, -1.0])
    >>> learner.decision
    array([-0.5,  0.5])
    """

    def __init__(
        self,
        regularizer: Regularizer,
        domain: Domain,
        schedule: Schedule = schedules.Constant(1.0),  # noqa: B008
        *,
        linearize: bool = True,
        optimistic: bool = False,
    ) -> None:
        super().__init__(domain)
        require_part("regularizer", regularizer, Regularizer, "regularizers.Euclidean()")
        require_part("schedule", schedule, Schedule, "schedules.Constant(0.1)")
        self.regularizer, self.schedule = regularizer, schedule
        self.linearize, self.optimistic = bool(linearize), bool(optimistic)
        self._refuse_misfits()
        self._plan = schedule.plan(regularizer.strong_convexity, domain.dim)
        self._state = regularizer.start(domain)
        self._theta, self._hint, *self._work = aligned_zeros(4, domain.dim)
        self._spent = 0.0
        self._evidence = Evidence(domain.dim, fold_rows=True)
        self.kinds_seen: set[int | None] = set()  # of built-in losses; None for any other
        self._x = self._lead_by_dual_map()

    def _refuse_misfits(self) -> None:
        psi, domain = self.regularizer, self.domain
        psi.require(domain)
        if isinstance(psi, regularizers.Zero) and self.linearize and not domain.bounded:
            raise FtrlError(
                f"with {psi!r}, linear losses have no minimiser on {domain!r};"
                " use a bounded domain, a strongly convex regularizer, or linearize=False"
            )
        plain_hedge = isinstance(psi, regularizers.Entropy) and self.linearize
        if isinstance(self.schedule, schedules.Mixability) and (self.optimistic or not plain_hedge):
            raise FtrlError(
                "the Mixability schedule measures Hedge's mix loss,"
                " so it needs Entropy(), linearize=True and optimistic=False"
            )

    @property
    def theta(self) -> Array:
        """The dual state: minus the sum of the gradients so far."""
        return np.array(self._theta)

    @property
    def hint(self) -> Array:
        """The guess of the coming gradient; zero unless optimistic."""
        return np.array(self._hint)

    @property
    def rate(self) -> float:
        """The rate behind the current decision."""
        return rate_after(self._plan, self.rounds, self._spent)

    @property
    def horizon(self) -> float:
        return self.schedule.horizon

    @property
    def saw_only_linear(self) -> bool:
        return self.kinds_seen <= {packed.LINEAR}

    @property
    def objective(self) -> Objective:
        """What the current decision minimises."""
        evidence = Evidence.of_dual_state(self._theta) if self.linearize else self._evidence
        psi = self.regularizer.now(self._state)
        return Objective.of(evidence, psi, self.rate, self.rounds, self.hint)

    def expect(self, hint: ArrayLike) -> None:
        """Replace the guess of the coming gradient, and decide again."""
        if not self.optimistic:
            raise FtrlError("only a learner built with optimistic=True takes hints")
        self._hint = as_floats("hint", hint, self.domain.dim)
        if self._evidence.is_linear and self._has_dual_map:
            self._x = self._lead_by_dual_map()
        else:
            self._x = minimize(self.objective, self.domain, self._x)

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
        from ftrl.games.responses import tangent  # which replays learners of this class

        return tangent(self, direction, losses, mode, one_sided)

    def audit(self) -> LeaderAudit:
        parts = self.regularizer, self.domain, self.schedule
        return LeaderAudit(*parts, linearize=self.linearize, optimistic=self.optimistic)

    @property
    def _has_dual_map(self) -> bool:
        return self.domain.bounded or not isinstance(self.regularizer, regularizers.Zero)

    @property
    def _rule(self) -> Rule:
        return self.domain.shape, self._plan, *self.regularizer.charges, self.optimistic

    def _lead_by_dual_map(self) -> Array:
        x, aim = self._x.copy(), self._work[0]
        rate = adjust(self._rule, self.rounds, self.rate, self._theta, self._hint, aim)
        self.regularizer.formulas().dual_map(self._state, self.domain.shape, aim, rate, x)
        return x

    def _advance(self, batch: Batch, points: Array, hints: Array) -> int:
        loop = dual_averaging(self.regularizer.formulas())
        state = self._state, self.rounds, self._spent, (self._theta, self._hint, *self._work)
        played, self._spent = loop(self._rule, *state, batch.arrays, hints, points)
        if not self.linearize:
            self._evidence.add(batch.part(0, played), convex=True)
        return int(played)

    def _run(self, group: Group, points: Array, hints: Array) -> None:
        self.kinds_seen.add(group.kind if isinstance(group, Batch) else None)
        if self.linearize or (self.saw_only_linear and self._has_dual_map):
            super()._run(group, points, hints)
            return
        t = 0
        while (t := t + self._run_closed_form(group.part(t, len(group)), points[t:])) < len(group):
            self._solve_round(group.part(t, t + 1), hints[t : t + 1])
            t += 1
            points[t] = self._x

    def _run_closed_form(self, group: Group, points: Array) -> int:
        """Play while the objective is a positive definite quadratic; return how many rounds."""
        psi, evidence, dim = self.regularizer, self._evidence, self.domain.dim
        if self.optimistic or psi.charges[0] or not (evidence.is_quadratic and self._has_dual_map):
            return 0
        if not (isinstance(group, Batch) and evidence.folds(group)):
            return 0
        if (quadratic := psi.as_quadratic(dim)) is None:
            return 0
        A, m = quadratic
        Q = np.zeros((dim, dim)) if evidence.Q is None else evidence.Q.copy()
        state = self._state, self.rounds, self._spent, self._theta
        played, self._spent = exact_quadratic(psi.formulas())(
            self._rule, *state, (A, A @ m), (Q, evidence.b.copy()), group.arrays, points
        )
        if played:
            self._evidence = evidence.plus(group.part(0, played))
            self._moved(points, played, played)
        return int(played)

    def _solve_round(self, loss: Group, hints: Array) -> None:
        """Play one round through the solver. If it fails, the learner stays as it was."""
        formulas, rounds = self.regularizer.formulas(), self.rounds + 1
        (value,), (g,) = loss.along(self._x[None])
        if not math.isfinite(value + g @ g):
            self._moved(self._x[None], 0, 1)
        spent = self._spent + formulas.dual_norm(self._state, g - self._hint) ** 2
        hint = (hints[0] if len(hints) else g) * self.optimistic
        state = copy.deepcopy(self._state) if self.regularizer.changes else self._state
        formulas.advance(state, g)
        evidence, rate = self._evidence.plus(loss), rate_after(self._plan, rounds, spent)
        objective = Objective.of(evidence, self.regularizer.now(state), rate, rounds, hint)
        try:
            self._x = minimize(objective, self.domain, self._x)
        except NoMinimiser as error:
            raise NoMinimiser(f"round {rounds}: {error}; or use linearize=True") from None
        self._evidence, self._state, self._spent, self._hint = evidence, state, spent, hint
        self._theta -= g
        self.rounds = rounds

    def __repr__(self) -> str:
        flags = f"linearize={self.linearize}" + ", optimistic=True" * self.optimistic
        return f"FTRL({self.regularizer!r}, {self.domain!r}, {self.schedule!r}, {flags})"


class FollowTheLeader(FTRL):
    """FTRL with no regularizer: plays the best point for the exact losses so far."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(regularizers.Zero(), domain, linearize=False)


class Hedge(FTRL):
    """Exponential weights over ``experts``. The default rate suits losses in [-1, 1]."""

    def __init__(self, experts: int, rate: float | Schedule | None = None) -> None:
        domain = Simplex(experts)
        if rate is None:
            rate = schedules.InverseSqrt(math.sqrt(math.log(max(experts, 2))))
        schedule = rate if isinstance(rate, Schedule) else schedules.Constant(rate)
        super().__init__(regularizers.Entropy(), domain, schedule)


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
