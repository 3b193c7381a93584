"""The options of `ftrl.train` as constructor parameters, which both frameworks read by name."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from ftrl.model.columns import infer_schema
from ftrl.model.labels import Labels
from ftrl.model.model import Model
from ftrl.model.settings import Settings

ColumnNames = str | Iterable[str] | None


@dataclass(kw_only=True, repr=False, eq=False)
class Options:
    """None means not given. As everywhere, ``alpha`` chooses Proximal and ``strength`` Ridge."""

    learner: Any = None
    loss: str | None = None
    ahead: int | None = None
    sparsity: float | None = None
    alpha: float | None = None
    beta: float | None = None
    l1: float | None = None
    l2: float | None = None
    cross: ColumnNames = None
    categorical: ColumnNames = None
    numeric: ColumnNames = None
    linear: ColumnNames = None
    text: ColumnNames = None
    date: ColumnNames = None
    ignore: ColumnNames = None
    intercept: bool = True
    max_features: int | None = None

    def _options(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


@dataclass(kw_only=True, repr=False, eq=False)
class RegressionOptions(Options):
    """The options that only a numeric label has."""

    strength: float | None = None
    half_life: float | None = None
    window: int | None = None
    quantile: float | None = None
    delta: float | None = None


def with_loss(options: dict[str, Any], default: str) -> dict[str, Any]:
    """Add this loss, unless the options name one or choose one, as ``quantile`` does."""
    return options | {"loss": Settings.of(options).loss or default}


def begin(model: Model, X: Any, classes: list[str]) -> None:
    """Start a model with the columns of ``X``, and with classes that the adapter has numbered."""
    with contextlib.closing(model.core.open(X)) as source:
        model.core.begin(
            infer_schema(source, model.settings), Labels(model.core.labels.loss, classes)
        )
