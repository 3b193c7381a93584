"""The losses of many rounds, evaluated together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats, is_semidefinite
from ftrl.errors import FtrlError
from ftrl.games.losses import packed
from ftrl.games.losses.single import (
    Absolute,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Loss,
    Quadratic,
    Squared,
)

CLASSES: dict[int, Any] = {
    loss.kind: loss for loss in (Linear, Quadratic, Squared, Absolute, Logistic, Hinge, LogWealth)
}
_PACKABLE = frozenset(CLASSES.values())  # not their subclasses, which may compute otherwise


class Batch:
    """Built-in losses of one kind, as arrays. Make one with, say, ``Logistic.rows(A, y)``."""

    def __init__(self, arrays: packed.Packed) -> None:
        self.arrays = arrays
        self.kind, self.rows, self.labels, self.weights, self.matrices = arrays

    @staticmethod
    def linear(gradients: ArrayLike) -> "Batch":
        """Return a linear loss for each row. The array is not copied."""
        rows = as_floats("the gradients", gradients, None, None, copy=False)
        unused = packed.NO_NUMBERS
        return Batch((packed.LINEAR, rows, unused, unused, packed.NO_MATRICES))

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """Return batches of one kind as one."""
        parts = zip(*(batch.arrays[1:] for batch in batches), strict=True)
        rows, labels, weights, matrices = map(np.concatenate, parts)
        return Batch((batches[0].kind, rows, labels, weights, matrices))

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, start: int, stop: int) -> "Batch":
        if start == 0 and stop >= len(self):
            return self
        cut = slice(start, stop)
        arrays = self.rows[cut], self.labels[cut], self.weights[cut], self.matrices[cut]
        return Batch((self.kind, *arrays))

    def __iter__(self) -> Iterator[Loss]:
        if self.kind == packed.LINEAR:
            return map(Linear, self.rows)
        if self.kind == packed.QUADRATIC:
            return map(Quadratic, self.matrices, self.rows, self.labels)
        return map(CLASSES[self.kind], self.rows, self.labels, self.weights)

    @cached_property
    def convex(self) -> Any:
        """Whether each loss is convex."""
        if self.kind == packed.QUADRATIC:
            return is_semidefinite(self.matrices)
        return np.ones(len(self), dtype=bool)

    @cached_property
    def row_sum(self) -> Array:
        return np.ones(len(self)) @ self.rows

    def along(self, points: Array) -> tuple[Array, Array]:
        """Return each loss's value and gradient at its own point."""
        if self.kind == packed.LINEAR:
            values, self.row_sum = packed.dots_and_sum(self.rows, points)  # one pass, not two
            return values, self.rows
        values, gradients = np.empty(len(self)), np.empty_like(self.rows)
        packed.evaluate_along(self.arrays, points, values, gradients)
        return values, gradients

    def values(self, x: Array) -> Array:
        """Return each loss's value at one point."""
        if self.kind == packed.LINEAR:
            return self.rows @ x
        if self.kind == packed.QUADRATIC:
            return np.asarray((0.5 * (self.matrices @ x) + self.rows) @ x + self.labels)
        return np.asarray(self.weights * self.derivatives(x)[0])

    def derivatives(self, x: Array) -> Array:
        """Return the values, slopes and curvatures of row losses at ``x``, before weighting."""
        out = np.empty((3, len(self)))
        packed.evaluate_rows(self.kind, self.rows @ x, self.labels, out)
        return out


class Objects:
    """Losses that only Python can evaluate, with the methods of a `Batch`."""

    def __init__(self, losses: Iterable[Loss]) -> None:
        self.losses = list(losses)

    def __len__(self) -> int:
        return len(self.losses)

    def part(self, start: int, stop: int) -> "Objects":
        return Objects(self.losses[start:stop])

    def __iter__(self) -> Iterator[Loss]:
        return iter(self.losses)

    @property
    def convex(self) -> Any:
        return np.array([loss.convex for loss in self], dtype=bool)

    def along(self, points: Array) -> tuple[Array, Array]:
        pairs = list(zip(self, points.copy(), strict=False))
        gradients = [loss.gradient(x) for loss, x in pairs]
        values = np.array([loss.value(x) for loss, x in pairs], dtype=np.float64)
        return values, as_floats("the losses' gradients", gradients, len(self), points.shape[1])

    def values(self, x: Array) -> Array:
        return np.array([loss.value(x) for loss in self], dtype=np.float64)


Group = Batch | Objects


def as_loss(loss: Loss | ArrayLike) -> Loss:
    """Return a loss as it is, and a vector as the linear loss with that gradient."""
    return loss if isinstance(loss, Loss) else Linear(loss)


def group_one(loss: Loss) -> Group:
    built_in: Any = loss
    return Batch(built_in.pack()) if type(loss) in _PACKABLE else Objects([loss])


def grouped(losses: Iterable[Loss]) -> Iterator[Group]:
    """Pack each run of losses of one class into a group."""
    for kind, run in groupby(losses, type):
        if kind not in _PACKABLE:
            yield Objects(run)
            continue
        try:
            yield _pack(list(run))
        except ValueError:
            raise FtrlError("the losses must all have the same dimension") from None


def _pack(run: list[Any]) -> Batch:
    def stack(name: str) -> Array:
        return np.array([getattr(loss, name) for loss in run])

    kind = run[0].kind
    if kind == packed.LINEAR:
        return Batch.linear(stack("g"))
    if kind == packed.QUADRATIC:
        return Batch((kind, stack("b"), stack("c"), packed.NO_NUMBERS, stack("Q")))
    return Batch((kind, stack("a"), stack("y"), stack("weight"), packed.NO_MATRICES))
