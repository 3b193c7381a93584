"""Typed tangents of FTRL's decision."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.games import schedules
from ftrl.games.learners.leader import Leader
from ftrl.games.losses import Linear, RoundLoss, RowLoss
from ftrl.games.losses.runs import CLASSES, as_loss
from ftrl.games.regularizers import L1, AdaptiveDiagonal, ElasticNet, Euclidean, Mahalanobis
from ftrl.games.solver.sensitivity import Kink, Optimality
from ftrl.maths import scores
from ftrl.tangents import Direction, EvidenceDirection, MechanismDirection, RowDirection, Tangent


def tangent(
    learner: Leader, direction: Direction, losses: Iterable[Any] | None, mode: str, one_sided: bool
) -> Tangent:
    if mode not in ("total", "frozen"):
        raise FtrlError(f"mode must be 'total' or 'frozen', got {mode!r}")
    if not isinstance(direction, Direction):
        raise FtrlError("the direction must be an Evidence-, Row- or MechanismDirection")
    if isinstance(learner.schedule, schedules.Mixability):
        raise FtrlError("AdaHedge starts at an infinite rate, where it has no derivative")
    if isinstance(direction, MechanismDirection):
        _require_parts(learner, direction)

    feeds_back = (  # past gradients affect more than θ
        learner.optimistic
        or isinstance(learner.schedule, schedules.Adaptive)
        or isinstance(learner.regularizer, AdaptiveDiagonal)
    )
    if not learner.linearize and feeds_back and mode == "total":
        raise FtrlError(
            "this exact learner's rates or hints follow its past decisions;"
            " ask for mode='frozen' to hold them fixed"
        )
    response = _Response(learner, direction, one_sided)
    if learner.linearize and (feeds_back or _needs_path(learner, direction, mode)):
        if losses is None:
            advice = "" if mode == "frozen" else ", or ask for mode='frozen'"
            raise FtrlError(f"this response runs through every round: pass the losses{advice}")
        dx = response.replay([as_loss(loss) for loss in losses], total=mode == "total")
    else:
        dx = response.at(learner, _direct_change(learner, direction), 0.0)
    context = mode, repr(learner), learner.rounds, learner.theta.tobytes()
    return Tangent.along(
        direction, learner.decision, dx, one_sided=response.kinked, context=context
    )


def _needs_path(learner: Leader, direction: Direction, mode: str) -> bool:
    if isinstance(direction, RowDirection) or getattr(direction, "Q", None) is not None:
        return True  # the edit to each gradient depends on where it was taken
    return mode == "total" and not learner.saw_only_linear


def _require_parts(learner: Leader, direction: MechanismDirection) -> None:
    psi, schedule, dim = learner.regularizer, learner.schedule, learner.domain.dim
    shapes: dict[str, tuple[int, ...]] = {"strength": (), "rate": ()}
    if isinstance(schedule, schedules.Given) and np.ndim(direction.rate):
        shapes["rate"] = schedule.rates.shape
    if isinstance(psi, ElasticNet | L1):
        shapes["l1"] = ()
    elif isinstance(psi, Euclidean | Mahalanobis):
        shapes["center"] = (dim,)
        if not isinstance(schedule, schedules.Adaptive):  # whose rates the metric would move
            shapes["metric"] = (dim, dim)
    direction.require_only(**shapes)


def _direct_change(learner: Leader, direction: Direction) -> Array:
    """Return the change of the summed losses' gradient, at the current decision."""
    x = learner.decision
    if isinstance(direction, EvidenceDirection):
        return direction.gradient(x)
    if isinstance(direction, MechanismDirection):
        return np.zeros(x.size)
    seen = [cls for kind, cls in CLASSES.items() if kind in learner.kinds_seen]
    rows = [cls for cls in seen if issubclass(cls, RowLoss)]
    if len(rows) != 1:
        raise FtrlError("a RowDirection needs a learner that has seen row losses of one kind")
    return _row_change(rows[0], direction.arrays(x.size), x)


def _row_change(cls: type[RowLoss], edits: tuple[Array, ...], x: Array) -> Array:
    X, y, weight, d_weight, d_label, d_features = edits
    _, slopes, curvatures = cls.rows(X, y, weight).derivatives(x)
    by_label: Any = -1.0 if cls.kind in (scores.SQUARED, scores.LOGISTIC) else 0.0
    if cls.kind == scores.HINGE:
        by_label = -1.0 * (X @ x > -1) - (X @ x < 1)
    d_slopes = curvatures * (d_features @ x) + by_label * d_label
    return np.asarray((d_weight * slopes + weight * d_slopes) @ X + (weight * slopes) @ d_features)


class _Response:
    def __init__(self, learner: Leader, direction: Direction, one_sided: bool) -> None:
        self.learner, self.direction, self.accepts_kinks = learner, direction, one_sided
        self.kinked = False

    def at(self, learner: Leader, change: Array, d_spent: float) -> Array:
        """Return dx, given how the losses' gradient and the schedule's running sum change."""
        objective, x, psi = learner.objective, learner.decision, learner.regularizer
        d_strength, d_l1 = -self._rate_change(learner, d_spent) / learner.rate**2, 0.0
        if isinstance(mechanism := self.direction, MechanismDirection):
            d_strength += float(0.0 if mechanism.strength is None else mechanism.strength)
            if mechanism.l1 is not None:
                d_l1 = float(mechanism.l1) * (1 if isinstance(psi, L1) else learner.rounds)
            if mechanism.metric is not None:
                offset = x - getattr(psi, "center", 0.0)
                change = change + objective.strength * mechanism.metric @ offset
            if mechanism.center is not None:
                change = change - objective.strength * psi.hessian(x) @ mechanism.center
        if isinstance(psi, L1):
            d_l1 += d_strength
        change = change + d_strength * objective.regularizer_gradient(x)

        where = f"decision {learner.rounds + 1}"
        try:
            dx, kinked = Optimality(objective, learner.domain, x).respond(change, d_l1)
        except Kink as kink:
            raise Kink(f"{where}: {kink}") from None
        if kinked and not self.accepts_kinks:
            raise Kink(
                f"{where} is at a kink: a constraint or an L1 zero is on the point of letting go;"
                " pass one_sided=True for the response to a positive step"
            )
        self.kinked |= kinked
        return dx

    def _rate_change(self, learner: Leader, d_spent: float) -> float:
        """``rate`` moves the schedule's one setting: its rate, its scale or its alpha."""
        schedule, rate, change = learner.schedule, learner.rate, 0.0
        if isinstance(schedule, schedules.Adaptive):
            scale_squared = schedule.alpha**2 * learner.regularizer.strong_convexity
            change = -0.5 * rate**3 / scale_squared * d_spent
        if (step := getattr(self.direction, "rate", None)) is None:
            return change
        if step.ndim:
            return float(step[min(learner.rounds, step.size - 1)])
        setting = getattr(schedule, "scale", None) or getattr(schedule, "alpha", rate)
        return change + float(step) * rate / setting

    def replay(self, losses: list[RoundLoss], *, total: bool) -> Array:
        """Carry the tangent forwards through the run, beside a twin of the learner."""
        learner, psi, dim = self.learner, self.learner.regularizer, self.learner.domain.dim
        if len(losses) != learner.rounds:
            raise FtrlError(f"the learner saw {learner.rounds} losses, not {len(losses)}")
        edit = self._edits(losses)
        twin = Leader(psi, learner.domain, learner.schedule, optimistic=learner.optimistic)
        d_sum, d_hint, d_squares = np.zeros((3, dim))
        d_spent = 0.0

        def respond() -> Array:
            change = d_sum + d_hint
            if isinstance(psi, AdaptiveDiagonal):
                now: Any = twin.objective.regularizer
                weights = now.diagonal(twin.decision)
                change += 0.5 * d_squares / weights * twin.decision / twin.rate
            return self.at(twin, change, d_spent)

        for t, loss in enumerate(losses):
            x = twin.decision
            dx = respond() if total and not isinstance(loss, Linear) else np.zeros(dim)
            g, dg = loss.gradient(x), edit(t, x) + _bend(loss, x, dx, t)
            if isinstance(twin.schedule, schedules.Adaptive):
                d_spent += _squared_norm_change(psi, g - twin.hint, dg - d_hint)
            d_sum, d_squares, d_hint = d_sum + dg, d_squares + 2 * g * dg, dg * twin.optimistic
            twin.update(loss)
        if not np.allclose(twin.decision, learner.decision, rtol=1e-7, atol=1e-12):
            raise FtrlError("these losses, with the default hints, do not lead to this decision")
        return respond()

    def _edits(self, losses: list[RoundLoss]) -> Any:
        """Return the direct change of round t's gradient at x, as a function of (t, x)."""
        direction, rounds, dim = self.direction, len(losses), self.learner.domain.dim
        if isinstance(direction, MechanismDirection):
            return lambda t, x: np.zeros(dim)
        if isinstance(direction, EvidenceDirection):
            Q, b = direction.Q, np.zeros((rounds, dim)) if direction.b is None else direction.b
            if b.shape != (rounds, dim) or (Q is not None and Q.shape != (rounds, dim, dim)):
                raise FtrlError(f"order matters here: stack the direction by round ({rounds})")
            return lambda t, x: b[t] if Q is None else b[t] + Q[t] @ x
        parts = direction.arrays(dim)
        if len(parts[0]) != rounds or not all(isinstance(loss, RowLoss) for loss in losses):
            raise FtrlError(f"order matters here: a RowDirection needs all {rounds} rounds' rows")

        def edit(t: int, x: Array) -> Array:
            loss: Any = losses[t]
            if _at_kink(loss, x) and (parts[4][t] or parts[5][t] @ x):
                raise Kink(f"round {t + 1}: the edit moves the loss across its kink")
            return _row_change(type(loss), tuple(part[t : t + 1] for part in parts), x)

        return edit


def _at_kink(loss: RoundLoss, x: Array) -> bool:
    if not isinstance(loss, RowLoss) or not loss.weight:
        return False
    hinges = [1.0] * (loss.y > 0) + [-1.0] * (loss.y < 1)
    kinks = {scores.ABSOLUTE: [loss.y], scores.HINGE: hinges}.get(loss.kind, [])
    return any(abs(loss.a @ x - kink) <= 1e-12 * abs(kink) for kink in kinks)


def _bend(loss: RoundLoss, x: Array, dx: Array, t: int) -> Array:
    """Return ∇²ℓ dx."""
    if not dx.any():
        return dx
    if not isinstance(loss, RowLoss):
        return loss.hessian(x) @ dx
    if _at_kink(loss, x) and loss.a @ dx:
        raise Kink(f"round {t + 1}: the decision is on the loss's kink, where its gradient jumps")
    return loss.curvature(x) * float(loss.a @ dx) * loss.a


def _squared_norm_change(psi: Any, g: Array, dg: Array) -> float:
    """Return d‖g‖*². A regularizer need not know it, and a central difference is ample."""
    if psi.changes:
        raise FtrlError("tangents under the Adaptive schedule need a fixed regularizer")
    if not (dg.any() and g.any()):
        return 0.0
    step = 1e-5 * np.linalg.norm(g) / np.linalg.norm(dg)
    above, here, below = (psi.dual_norm(g + k * step * dg) ** 2 for k in (1, 0, -1))
    if abs(above - 2 * here + below) > 1e-7 * here:
        raise Kink("the dual norm of a gradient is at a kink, and the Adaptive rate with it")
    return float((above - below) / (2 * step))
