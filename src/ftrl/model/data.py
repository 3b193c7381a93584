"""The data of one call: files or rows in memory, and any labels and weights passed apart."""

import os
from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.io.batches import RawLabels
from ftrl.io.opening import parts_of
from ftrl.model.labels import labels_of

Path = str | os.PathLike[str]


class Data(NamedTuple):
    parts: list[Any]  # paths, or one thing in memory
    labels: RawLabels | None = None
    weights: Array | None = None

    @property
    def is_apart(self) -> bool:
        """Whether the parts alone do not hold what is learned."""
        return self.labels is not None or self.weights is not None


def row_count(table: Any) -> int | None:
    """Return the length of a table, a matrix or a list in memory; None for anything else."""
    if isinstance(table, Mapping):
        first = next(iter(table.values()), ())
        return len(first) if isinstance(first, Sized) and not isinstance(first, str) else 1
    if isinstance(table, list | tuple):
        return len(table)
    shape = table.shape if hasattr(type(table), "shape") else ()
    return shape[0] if shape and isinstance(shape[0], int) else None


def _require_same_order(table: Any, given: dict[str, Any]) -> None:
    """Refuse a pandas column that has a table's rows in another order.

    Either its index or its order may be the one that was meant, so neither is guessed.
    """
    if isinstance(table, dict):  # of columns, perhaps
        given = given | {f"values of {name!r}": column for name, column in table.items()}
        table = next((column for column in table.values() if hasattr(column, "iloc")), None)
    for name, column in given.items():
        if hasattr(table, "iloc") and hasattr(column, "iloc"):
            ours, theirs = table.index, column.index
            if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
                raise FtrlError(
                    f"the {name} have the table's index in another order. Match them by index with "
                    ".loc[table.index], or by position with .to_numpy()"
                )


def data_of(data: Any, y: Any = None, weight: Any = None) -> Data:
    """Read what a user passed, and check that the labels and weights fit the rows."""
    _require_same_order(data, {"labels": y, "weights": weight})
    labels = None if y is None else labels_of(y)
    weights = None if weight is None else np.array(weight, np.float64)
    rows = getattr(data, "shape", [len(data) if isinstance(data, list) else None])[0]
    if weights is not None and weights.ndim != 1:
        raise FtrlError(f"expected one weight for each row, got shape {weights.shape}")
    for name, given in [("labels", labels and labels.numbers), ("weights", weights)]:
        if given is not None and len(parts_of(data)) > 1:
            raise FtrlError(f"with several files, the {name} must be one of their columns")
        if given is not None and rows not in (None, len(given)):
            raise FtrlError(f"got {len(given)} {name} for {rows} rows")
    return Data(parts_of(data), labels, weights)
