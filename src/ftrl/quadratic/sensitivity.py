"""Tangents, adjoints and null directions of a solved quadratic objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.quadratic.cone import TangentCone, definite_step
from ftrl.quadratic.rows import Rows
from ftrl.quadratic.solution import Solution
from ftrl.tangents import Direction, EvidenceDirection, MechanismDirection, RowDirection, Tangent
from ftrl.tangents import response as formulas

Discounts = Callable[[int], Array]  # the present weight of each of the last n rounds


@dataclass(slots=True)
class Sensitivity:
    """The first-order behaviour of one solution."""

    solution: Solution
    discounts: Discounts

    def _summed(self, name: str, part: Any, shape: tuple[int, ...], see: Any = np.asarray) -> Any:
        """Return a part of an evidence direction as it enters the present evidence."""
        if part is None:
            return None
        if part.shape == shape:
            return see(part)
        if part.shape[1:] != shape:
            raise FtrlError(
                f"{name} must have shape {shape}, or one such a round; got {part.shape}"
            )
        return np.tensordot(self.discounts(len(part)), see(part), 1)

    def _row_edits(self, direction: RowDirection) -> tuple[Array, ...]:
        """Return the edit's six parts, with weights discounted and all of them two-dimensional."""
        shape = self.solution.decision.shape
        X, *parts = direction.arrays(shape[0], shape[1:])
        y, weight, dw, dy, dX = (part if part.ndim == 2 else part[:, None] for part in parts)
        discounts = self.discounts(len(X))[:, None]
        return X, y, discounts * weight, discounts * dw, dy, dX

    def pull(self, direction: Direction) -> Any:
        """Return the change that a direction makes to the objective's gradient at the decision."""
        at, x = self.solution, self.solution.decision
        if isinstance(direction, EvidenceDirection):
            dQ = self._summed("Q", direction.Q, (at.dim, at.dim))
            return formulas.evidence_pull(x, dQ, self._summed("b", direction.b, x.shape))
        if isinstance(direction, MechanismDirection):
            direction.require_only(strength=(), metric=(at.dim, at.dim), center=x.shape)
            moves = direction.strength, direction.metric, direction.center
            return formulas.mechanism_pull(
                at.offset, at.mechanism.strength, at.mechanism.weigh, *moves
            )
        if not isinstance(direction, RowDirection):
            raise TypeError(
                "a direction is an EvidenceDirection, a RowDirection or a MechanismDirection,"
                f" not {type(direction).__name__}"
            )
        X, y, weight, dw, dy, dX = self._row_edits(direction)
        return _row_pull(x.reshape(at.dim, -1), X, -y, weight, dw, -dy, dX).reshape(x.shape)

    def tangent(self, direction: Direction) -> Tangent:
        """Return the response to one direction."""
        at = self.solution
        vector = -at.solve(self.pull(direction))
        return Tangent.along(direction, at.decision, vector, context=at.fingerprint)

    def _size(self, direction: Direction) -> Any:
        """Return what :meth:`pull` would be if none of its terms cancelled."""
        at, shape = self.solution, self.solution.decision.shape
        x = np.abs(at.decision) + 1e-6 * np.abs(at.decision).max()  # its zeros are not exact
        if isinstance(direction, EvidenceDirection):
            dQ = self._summed("Q", direction.Q, (at.dim, at.dim), np.abs)
            return formulas.evidence_pull(x, dQ, self._summed("b", direction.b, shape, np.abs))
        if isinstance(direction, RowDirection):
            edits = map(np.abs, self._row_edits(direction))
            return _row_pull(x.reshape(at.dim, -1), *edits).reshape(shape)
        parts = direction.strength, direction.metric, direction.center
        signs = 1, 1, -1
        moves = [None if p is None else s * np.abs(p) for p, s in zip(parts, signs, strict=True)]
        offset, weigh = x + np.abs(at.mechanism.center), np.abs(at.mechanism.matrix).__matmul__
        return formulas.mechanism_pull(offset, at.mechanism.strength, weigh, *moves)

    def _curvature(self, directions: Sequence[Direction]) -> list[list[Array]]:
        """Return the terms that a straight step e adds to H: those in e, e**2 and e**3."""
        mechanism, dim = self.solution.mechanism, self.solution.dim
        terms = [[np.zeros((dim, dim))] for _ in range(3)]
        ds, dM = 0.0, terms[0][0]
        for direction in directions:
            self.pull(direction)  # checks its type and shapes
            if isinstance(direction, RowDirection):
                X, _, weight, dw, _, dX = self._row_edits(direction)
                for order, weights in enumerate([weight, dw]):
                    cross = X.T @ (weights * dX)
                    terms[order].append(cross + cross.T)
                    terms[order + 1].append(dX.T @ (weights * dX))
                terms[0].append(X.T @ (dw * X))
            elif isinstance(direction, MechanismDirection):
                ds += 0.0 if direction.strength is None else direction.strength
                dM = dM if direction.metric is None else dM + direction.metric
            elif direction.Q is not None:
                stacked = direction.Q.ndim == 3
                discounts = self.discounts(len(direction.Q))[:, None, None] if stacked else 1.0
                terms[0].extend((discounts * direction.Q).reshape(-1, dim, dim))
        terms[0] += [ds * mechanism.matrix, mechanism.strength * dM]
        terms[1].append(ds * dM)
        return terms

    def is_null(self, directions: Sequence[Direction], lasting: bool, tolerance: float) -> bool:
        """Say whether the directions together leave the decision, and if ``lasting`` H, still."""
        pull, size = sum(map(self.pull, directions)), sum(map(self._size, directions))
        still = np.all(np.abs(pull) <= tolerance * size)
        if still and lasting:
            terms = np.array(self._curvature(directions)[0])
            still = np.all(np.abs(terms.sum(axis=0)) <= tolerance * np.abs(terms).sum(axis=0))
        return bool(still)

    def max_step(self, directions: Sequence[Direction]) -> float:
        """Return the straight step at which H stops being positive definite."""
        terms = (np.sum(order, axis=0) for order in self._curvature(directions))
        return definite_step(self.solution.root, *terms)


def _row_pull(x: Array, *edits: Array) -> Array:
    X, minus_y, weight, dw, minus_dy, dX = edits
    residual = X @ x + minus_y
    return X.T @ (dw * residual + weight * (dX @ x + minus_dy)) + dX.T @ (weight * residual)


def require_convex(direction: Direction, losses: Any) -> None:
    """Refuse a direction that makes one of the rounds' ``losses`` non-convex."""
    if isinstance(direction, RowDirection):  # features may turn freely, along a curve
        _, _, weight, dw, _, _ = direction.arrays(direction.X.shape[-1], np.shape(direction.y)[1:])
        for row in np.flatnonzero((weight <= 0) & (dw < 0))[:1]:
            raise FtrlError(
                f"the direction makes the loss of round {row + 1} non-convex:"
                " its weight falls below 0"
            )
    elif isinstance(direction, EvidenceDirection):
        if losses is True:
            raise FtrlError("keep_convex needs the rounds' losses: pass their Q matrices, stacked")
        if not isinstance(losses, TangentCone):
            losses = TangentCone([_curvature_of(loss) for loss in losses])
        losses.require(direction)


def _curvature_of(loss: Any) -> Any:
    return loss.as_quadratic()[0] if hasattr(loss, "as_quadratic") else loss


@dataclass(frozen=True, eq=False)
class Adjoint:
    """The gradient of one function of the decision in every input, from a single solve.

    Each part has the type of the direction that it pairs with.
    """

    solution: Solution
    discounts: Discounts
    solved: Array  # H^-1 times the function's gradient, as columns

    def _columns(self, array: Array) -> Array:
        return array.reshape(self.solved.shape)

    @cached_property
    def evidence(self) -> EvidenceDirection:
        """The gradient in the summed ``Q``, ``b`` and ``c``."""
        x = self.solution.decision
        Q = formulas.curvature_adjoint(self.solved, self._columns(x))
        return EvidenceDirection(Q, -self.solved.reshape(x.shape), np.zeros(x.shape[1:]))

    @cached_property
    def mechanism(self) -> MechanismDirection:
        """The gradient in the strength, the metric and the centre."""
        at, offset = self.solution.mechanism, self._columns(self.solution.offset)
        ds, dm = formulas.strength_and_center_adjoints(self.solved, offset, at.strength, at.weigh)
        dM = formulas.curvature_adjoint(at.strength * self.solved, offset)
        return MechanismDirection(ds, dM, dm.reshape(at.center.shape))

    def rows(self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> RowDirection:
        """Return the gradient in these rows' weights, labels and features."""
        shape, x = self.solution.decision.shape, self._columns(self.solution.decision)
        features, labels, weights = Rows.checked(X, y, weight, shape)
        discounts = self.discounts(len(features))
        residual, reach = features @ x - labels, features @ self.solved
        present = (discounts * weights)[:, None]
        return RowDirection(
            features,
            labels.reshape(-1, *shape[1:]),
            weights,
            d_weight=-discounts * (residual * reach).sum(axis=1),
            d_label=(present * reach).reshape(-1, *shape[1:]),
            d_features=-present * (residual @ self.solved.T + reach @ x.T),
        )
