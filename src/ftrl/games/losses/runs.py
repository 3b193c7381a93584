"""Runs of consecutive losses, as arrays where they are built in and as objects where not."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats
from ftrl.errors import FtrlError, require_positive
from ftrl.games.losses import packed
from ftrl.games.losses.arrays import LossArrays
from ftrl.games.losses.base import RoundLoss
from ftrl.games.losses.single import (
    Absolute,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Quadratic,
    Squared,
)

CLASSES: dict[int, Any] = {
    loss.kind: loss for loss in (Linear, Quadratic, Squared, Absolute, Logistic, Hinge, LogWealth)
}
_PACKABLE = frozenset(CLASSES.values())  # not their subclasses, which may compute otherwise


class LossObjects:
    """Losses that only Python can evaluate, with the methods of a `LossArrays`."""

    def __init__(self, losses: Iterable[RoundLoss]) -> None:
        self.losses = list(losses)

    def __len__(self) -> int:
        return len(self.losses)

    def part(self, start: int, stop: int) -> "LossObjects":
        return LossObjects(self.losses[start:stop])

    def __iter__(self) -> Iterator[RoundLoss]:
        return iter(self.losses)

    @property
    def convex(self) -> Any:
        return np.array([loss.convex for loss in self], dtype=bool)

    @property
    def strong_convexity(self) -> Array:
        moduli = np.array([loss.strong_convexity for loss in self], dtype=np.float64)
        for modulus in moduli:
            require_positive("a loss's strong_convexity", modulus, or_zero=True)
        return moduli

    def along(self, points: Array) -> tuple[Array, Array]:
        pairs = list(zip(self, points.copy(), strict=False))
        gradients = [loss.gradient(x) for loss, x in pairs]
        values = np.array([loss.value(x) for loss, x in pairs], dtype=np.float64)
        return values, as_floats("the losses' gradients", gradients, len(self), points.shape[1])

    def values(self, x: Array) -> Array:
        return np.array([loss.value(x) for loss in self], dtype=np.float64)


LossRun = LossArrays | LossObjects


def as_loss(loss: RoundLoss | ArrayLike) -> RoundLoss:
    """Return a loss as it is, and a vector as the linear loss with that gradient."""
    return loss if isinstance(loss, RoundLoss) else Linear(loss)


def group_one(loss: RoundLoss) -> LossRun:
    built_in: Any = loss
    return (
        LossArrays(type(loss), built_in.pack()) if type(loss) in _PACKABLE else LossObjects([loss])
    )


def grouped(losses: Iterable[RoundLoss]) -> Iterator[LossRun]:
    """Pack each run of losses of one class into a group."""
    for kind, run in groupby(losses, type):
        if kind not in _PACKABLE:
            yield LossObjects(run)
            continue
        try:
            yield _pack(list(run))
        except ValueError:
            raise FtrlError("the losses must all have the same dimension") from None


def _pack(run: list[Any]) -> LossArrays:
    def stack(name: str) -> Array:
        return np.array([getattr(loss, name) for loss in run])

    cls, kind = type(run[0]), run[0].kind
    if kind == packed.LINEAR:
        return Linear.rows(stack("g"))
    if kind == packed.QUADRATIC:
        return LossArrays(cls, (kind, stack("b"), stack("c"), packed.NO_NUMBERS, stack("Q")))
    return LossArrays(cls, (kind, stack("a"), stack("y"), stack("weight"), packed.NO_MATRICES))
