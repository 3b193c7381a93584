"""Follow-the-Regularized-Leader, on the losses or on their tangent planes."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError
from ftrl.games import regularizers, schedules
from ftrl.games.audits.leader import LeaderAudit
from ftrl.games.audits.leader_loops import LeaderRule
from ftrl.games.domains import Domain
from ftrl.games.learners.base import GameLearner, require_part
from ftrl.games.learners.leader_loops import adjust, dual_averaging, exact_quadratic
from ftrl.games.losses import LossArrays, packed
from ftrl.games.losses.runs import LossRun
from ftrl.games.regularizers import Regularizer
from ftrl.games.regularizers.objectives import objective_of
from ftrl.games.schedules import ScheduledRates, ScheduleLike, as_schedule
from ftrl.games.solver.objective import GameObjective
from ftrl.games.solver.search import NoMinimiser, minimize
from ftrl.games.solver.sums import LossSum
from ftrl.games.stretch import Stretch


class Leader(GameLearner):
    """The part of `ftrl.FTRL` that makes decisions.

    Tangents are apart, since they replay a learner of this class.
    """

    def __init__(
        self,
        regularizer: Regularizer,
        domain: Domain,
        schedule: ScheduleLike = 1.0,
        *,
        linearize: bool = True,
        optimistic: bool = False,
    ) -> None:
        super().__init__(domain)
        require_part("regularizer", regularizer, Regularizer, "regularizers.Euclidean()")
        self.regularizer, self.schedule = regularizer, as_schedule(schedule)
        self.linearize, self.optimistic = bool(linearize), bool(optimistic)
        self._refuse_misfits()
        self._rates = ScheduledRates(self.schedule, regularizer.strong_convexity, domain.dim)
        self._state = regularizer.start(domain)
        self._theta, self._hint, *self._work = aligned_zeros(4, domain.dim)
        self._spent = 0.0
        self._evidence = LossSum(domain.dim, fold_rows=True)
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
        return self._rates.after(self.rounds, self._spent)

    @property
    def horizon(self) -> float:
        return self.schedule.horizon

    @property
    def saw_only_linear(self) -> bool:
        return self.kinds_seen <= {packed.LINEAR}

    @property
    def objective(self) -> GameObjective:
        """What the current decision minimises."""
        evidence = LossSum.of_dual_state(self._theta) if self.linearize else self._evidence
        psi = self.regularizer.now(self._state)
        return objective_of(evidence, psi, self.rate, self.rounds, self.hint)

    def expect(self, hint: ArrayLike) -> None:
        """Replace the guess of the coming gradient, and decide again."""
        if not self.optimistic:
            raise FtrlError("only a learner built with optimistic=True takes hints")
        self._hint = as_floats("hint", hint, self.domain.dim)
        if self._evidence.is_linear and self._has_dual_map:
            self._x = self._lead_by_dual_map()
        else:
            self._x = minimize(self.objective, self.domain, self._x)

    def audit(self) -> LeaderAudit:
        parts = self.regularizer, self.domain, self.schedule
        return LeaderAudit(*parts, linearize=self.linearize, optimistic=self.optimistic)

    @property
    def _has_dual_map(self) -> bool:
        return self.domain.bounded or not isinstance(self.regularizer, regularizers.Zero)

    def _rule(self, rounds: int) -> LeaderRule:
        """Return the rule for so many more rounds."""
        plan = self._rates.plan(self.rounds, rounds + 1)
        return self.domain.shape, plan, *self.regularizer.charges, self.optimistic

    def _lead_by_dual_map(self) -> Array:
        x, aim = self._x.copy(), self._work[0]
        rate = adjust(self._rule(0), self.rounds, self.rate, self._theta, self._hint, aim)
        self.regularizer.formulas(self.domain).dual_map(
            self._state, self.domain.shape, aim, rate, x
        )
        return x

    def _advance(self, stretch: Stretch) -> int:
        loop = dual_averaging(self.regularizer.formulas(self.domain))
        rule, progress = self._rule(len(stretch.losses)), (self._state, self.rounds, self._spent)
        played, self._spent = loop(
            rule, progress, (self._theta, self._hint, *self._work), stretch.course
        )
        if not self.linearize:
            self._evidence.add(stretch.losses.part(0, played), convex=True)
        return int(played)

    def _run(self, stretch: Stretch) -> None:
        losses = stretch.losses
        self.kinds_seen.add(losses.kind if isinstance(losses, LossArrays) else None)
        if self.linearize or (self.saw_only_linear and self._has_dual_map):
            super()._run(stretch)
            return
        t = 0
        while (t := t + self._run_closed_form(stretch.part(t, len(losses)))) < len(losses):
            self._solve_round(losses.part(t, t + 1), stretch.hints[t : t + 1])
            t += 1
            stretch.points[t] = self._x

    def _run_closed_form(self, stretch: Stretch) -> int:
        """Play while the objective is a positive definite quadratic; return how many rounds."""
        psi, evidence, dim = self.regularizer, self._evidence, self.domain.dim
        if self.optimistic or psi.charges[0] or not self.domain.built_in:
            return 0
        if not (evidence.is_quadratic and evidence.folds(stretch.losses)):
            return 0
        if (quadratic := psi.as_quadratic(dim)) is None:
            return 0
        A, m = quadratic
        Q = np.zeros((dim, dim)) if evidence.Q is None else evidence.Q.copy()
        rule, progress = self._rule(len(stretch.losses)), (self._state, self.rounds, self._spent)
        played, self._spent = exact_quadratic(psi.formulas(self.domain))(
            rule, progress, (A, A @ m), (Q, evidence.b.copy(), self._theta), stretch.course
        )
        if played:
            self._evidence = evidence.plus(stretch.losses.part(0, played))
            self._moved(stretch.points, played, played)
        return int(played)

    def _solve_round(self, loss: LossRun, hints: Array) -> None:
        """Play one round through the solver. If it fails, the learner stays as it was."""
        formulas, rounds = self.regularizer.formulas(self.domain), self.rounds + 1
        (value,), (g,) = loss.along(self._x[None])
        if not math.isfinite(value + g @ g):
            self._moved(self._x[None], 0, 1)
        spent = self._spent + formulas.dual_norm(self._state, g - self._hint) ** 2
        hint = (hints[0] if len(hints) else g) * self.optimistic
        state = copy.deepcopy(self._state) if self.regularizer.changes else self._state
        formulas.advance(state, g)
        evidence, rate = self._evidence.plus(loss), self._rates.after(rounds, spent)
        objective = objective_of(evidence, self.regularizer.now(state), rate, rounds, hint)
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
