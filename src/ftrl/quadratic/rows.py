"""Checking least-squares rows, and laying them out for the kernels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array, aligned_zeros
from ftrl._native.simd import padded
from ftrl.errors import FtrlError
from ftrl.quadratic.factor import LARGEST

CHUNK_VALUES = 1 << 17  # stays in the cache, and leaves Ctrl-C little to wait for


def bounded(name: str, values: ArrayLike, missing: bool = False) -> Array:
    """Return ``values`` as floats that are safe to square; NaN passes only if ``missing``."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FtrlError(f"{name} must be a dense array of numbers: {error}") from None
    if not -LARGEST <= array.min(initial=0.0) <= array.max(initial=0.0) <= LARGEST:
        bad = np.abs(array) > LARGEST if missing else ~(np.abs(array) <= LARGEST)
        if bad.any():
            where = np.argwhere(bad)[0].tolist()
            raise FtrlError(
                f"{name}{where or ''} is {array[tuple(where)]}; it must be a number within"
                f" ±{LARGEST:g}. The learner is unchanged"
            )
    return array


def feature_rows(X: ArrayLike, dim: int) -> Array:
    """Return ``X``, one row or many, with shape ``(rows, dim)``."""
    features = np.atleast_2d(bounded("X", X))
    if features.shape[1:] != (dim,):
        raise FtrlError(f"X must have shape (rows, {dim}), got {np.shape(X)}")
    return features


def row_weights(weight: ArrayLike | None, count: int) -> Array:
    """Return a new array of ``count`` weights, from none, one or one a row."""
    if weight is None:
        return np.ones(count)
    weights = bounded("weight", weight)
    if weights.shape not in ((), (count,)):
        raise FtrlError(f"weight must have shape ({count},), got {weights.shape}")
    if weights.min(initial=0.0) < 0:
        raise FtrlError(f"weight must not be negative, got {weights.min()}; see remove()")
    return np.full(count, weights)


class Rows(NamedTuple):
    """Checked rows. One without a label has label 0 and weight 0."""

    X: Array  # (rows, dim)
    Y: Array  # (rows, targets)
    weights: Array  # (rows,)

    @classmethod
    def checked(
        cls, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None, shape: tuple[int, ...]
    ) -> "Rows":
        """Check rows against the ``shape`` of the decision."""
        features, labels = feature_rows(X, shape[0]), bounded("y", y, missing=True)
        wanted = (len(features), *shape[1:])
        if labels.shape != wanted and (1, *labels.shape) != wanted:
            raise FtrlError(f"y must have shape {wanted}, got {labels.shape}")
        labels = labels.reshape(len(features), shape[1] if shape[1:] else 1)
        weights, absent = row_weights(weight, len(features)), np.isnan(labels)
        if absent.any():
            partly = np.flatnonzero(absent.any(axis=1) & ~absent.all(axis=1))
            if partly.size:
                raise FtrlError(f"y[{partly[0]}] lacks only some targets; give all or none")
            labels, weights[absent[:, 0]] = np.where(absent, 0.0, labels), 0.0
        if weight is not None and weights.max(initial=0.0) > 1:
            size = np.maximum(np.abs(features).max(axis=1), np.abs(labels).max(axis=1))
            bounded("the weighted size of row ", size * np.sqrt(weights))
        return cls(features, labels, weights)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield the rows as ``[X | Y | padding]``, piece by piece, in one reused array."""
        (count, dim), columns = self.X.shape, self.X.shape[1] + self.Y.shape[1]
        size = min(max(CHUNK_VALUES // padded(columns), 64), 4096)
        buffer = aligned_zeros(min(size, count), padded(columns))
        for start in range(0, count, size):
            part, chunk = slice(start, start + size), buffer[: count - start]
            chunk[:, :dim], chunk[:, dim:columns] = self.X[part], self.Y[part]
            yield part, chunk
