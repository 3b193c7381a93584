"""Checks on the result of a whole job of training."""

from typing import Any, NamedTuple

import numpy as np

from ftrl.errors import FtrlError
from ftrl.io.files.paths import without_secrets
from ftrl.io.opening import is_path
from ftrl.model.core import Core
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Metrics, Summary
from ftrl.model.training.observers import Observer


class LabelsInOrder(Observer):
    """Gives the checks a shuffled run's labels, in the order of the input."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.metrics: Metrics | None = None

    def read(self, fed: Fed) -> None:
        if not (loss := self._core.labels.loss).classifies:
            self.metrics = self.metrics or Metrics(loss)
            self.metrics.add(fed.batch, np.zeros((fed.batch.rows, 1)))


class Result(NamedTuple):
    core: Core
    parts: list[Any]
    summary: Summary
    metrics: Metrics | None
    first_row: int  # how many rows the model had learned before
    resumed: bool = False  # from a checkpoint
    may_be_sorted: bool = False  # nothing was known of the order beforehand


def check_result(result: Result) -> None:
    """Refuse to hand back a model that is of no use."""
    core, parts, summary, metrics, first_row, resumed, may_be_sorted = result
    names = ", ".join(
        without_secrets(str(part)) if is_path(part) else "the data" for part in parts[:3]
    )
    if not summary.rows and not resumed:
        reason = "has no rows" if core.rows == first_row else "has no good row with a label"
        hint = (
            " In VW text, put a space between the label and '|'."
            if summary.unlabelled and not core.schema.roles
            else ""
        )
        raise FtrlError(" ".join([f"nothing to learn: {names} {reason}.{hint}", *summary.notes]))
    settings = core.settings
    if settings.positive is not None and summary.mean_label == 0 and not first_row:
        raise FtrlError(f"no row of {names} has the label {settings.positive!r}. Check --positive")
    if may_be_sorted and metrics and metrics.sorted_by_label():
        raise FtrlError(
            f"{names} is sorted by its label, which ruins an online learner. "
            "Add --shuffle, or --no-shuffle if this order is what you want to learn"
        )
    if metrics and is_path(parts[-1]) and metrics.ends_with_a_total():
        raise FtrlError(f"the last row of {names} is the total of the other rows. Remove it")
    if core.crosses and not core.schema.roles and not first_row:
        _require_crossed_namespaces(core, names)


def _require_crossed_namespaces(core: Core, names: str) -> None:
    vocabulary = core.vocabulary
    used = np.isin(vocabulary.numbers(core.crosses, False), vocabulary.owners)
    for cross, is_used in zip(core.crosses, used, strict=True):
        if cross.crossed and not is_used:
            raise FtrlError(
                f"no row of {names} has both the namespaces {cross.column!r} and "
                f"{cross.crossed.column!r}. Give --cross their whole names"
            )
