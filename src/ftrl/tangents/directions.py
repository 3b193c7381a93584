"""Directions in which a learner's objective can move: its evidence, or its mechanism."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError


def require_symmetric(name: str, matrices: Array) -> None:
    """Refuse a matrix, or a stack of them, that is not symmetric up to rounding."""
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise FtrlError(f"{name} must be a square matrix, got shape {matrices.shape}")
    skew = np.abs(matrices - matrices.swapaxes(-1, -2)).max(initial=0.0)
    if skew > 1e-9 * np.abs(matrices).max(initial=0.0):
        raise FtrlError(f"{name} must be symmetric; pass (A + A.T) / 2 for a matrix A")


class _Parts:
    """Checks and copies a direction's parts once, so that using it again costs nothing."""

    def __post_init__(self: Any) -> None:
        for part in fields(self):
            value = getattr(self, part.name)
            if value is not None:
                array = finite_array(part.name, value).copy()
                if part.name in ("Q", "metric"):
                    require_symmetric(part.name, array)
                array.flags.writeable = False
                object.__setattr__(self, part.name, array)


@dataclass(frozen=True, eq=False)
class EvidenceDirection(_Parts):
    """A change ``x'Qx/2 + b'x + c`` to the losses.

    Each part is the sum over rounds, or is stacked by round on a first axis. Omitted is 0.
    ``Q`` may be any symmetric matrix. ``c`` never moves a decision.
    """

    Q: Any = None  # (dim, dim) or (rounds, dim, dim)
    b: Any = None  # (dim,) or (rounds, dim)
    c: Any = None  # () or (rounds,)

    def gradient(self, x: Array) -> Array:
        """Return the change ``Qx + b`` of the summed losses' gradient at ``x``."""
        change = np.zeros(x.shape) if self.Q is None else _summed("Q", self.Q, (len(x),) * 2) @ x
        return change if self.b is None else change + _summed("b", self.b, x.shape)

    def curvature(self, dim: int) -> Array:
        """Return the change of the summed losses' Hessian."""
        return np.zeros((dim, dim)) if self.Q is None else _summed("Q", self.Q, (dim, dim))


def _summed(name: str, part: Array, shape: tuple[int, ...]) -> Array:
    if part.shape == shape:
        return part
    total: Array = finite_array(name, part, shape, (-1, *shape)).sum(axis=0)
    return total


@dataclass(frozen=True, eq=False)
class RowDirection(_Parts):
    """An evidence direction given as edits to rows that were learned.

    ``X``, ``y`` and ``weight`` (default 1) are the rows as they stand; ``d_weight``, ``d_label``
    and ``d_features`` are how they move. Deleting a row is ``d_weight = -weight``.
    """

    X: Any  # (rows, dim), or (dim,) for one row
    y: Any  # (rows,)
    weight: Any = None
    d_weight: Any = None
    d_label: Any = None
    d_features: Any = None

    def arrays(self, dim: int, targets: tuple[int, ...] = ()) -> tuple[Array, ...]:
        """Return the six parts in the order above, each with one entry per row."""
        X = finite_array("X", np.atleast_2d(self.X), (-1, dim))
        shapes = dict.fromkeys(["y", "weight", "d_weight", "d_label"], X.shape[:1])
        shapes |= {"y": (len(X), *targets), "d_label": (len(X), *targets), "d_features": X.shape}
        parts = [X]
        for name, shape in shapes.items():
            value = getattr(self, name)
            try:
                parts.append(
                    np.broadcast_to((name == "weight") * 1.0 if value is None else value, shape)
                )
            except ValueError:
                raise FtrlError(f"{name} must have shape {shape}, got {value.shape}") from None
        return tuple(parts)


@dataclass(frozen=True, eq=False)
class MechanismDirection(_Parts):
    """A change to the regularizer ``strength/2 * (x - center)' metric (x - center)``.

    ``l1`` moves an L1 penalty and ``rate`` a learning rate, for the learners that have them.
    Omitted is 0; a learner refuses a part that it does not have.
    """

    strength: Any = None  # ()
    metric: Any = None  # (dim, dim)
    center: Any = None  # (dim,)
    l1: Any = None  # ()
    rate: Any = None  # ()

    def require_only(self, **shapes: tuple[int, ...]) -> None:
        """Refuse any part that is not named here, or that has another shape."""
        for name, value in vars(self).items():
            if value is None:
                continue
            if name not in shapes:
                raise FtrlError(f"this learner has no {name}; it has {', '.join(shapes)}")
            if value.shape != shapes[name]:
                raise FtrlError(f"{name} must have shape {shapes[name]}, got {value.shape}")


Direction = EvidenceDirection | RowDirection | MechanismDirection
