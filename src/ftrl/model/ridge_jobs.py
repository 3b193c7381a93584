"""What only a ridge model can do: take rows out again, and give prediction intervals."""

import contextlib
from collections.abc import Generator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.io.opening import parts_of
from ftrl.io.threads import thread_count
from ftrl.learners.abilities import GivesIntervals, Removes
from ftrl.learners.base import Batch
from ftrl.model.feed import Fed
from ftrl.model.training.run import Run

if TYPE_CHECKING:
    from ftrl.model.model import Model


def _only_ridge(model: "Model", ability: str) -> FtrlError:
    return FtrlError(
        f"only a ridge model can {ability}, and this one is {model.settings.learner.name}. "
        "Train with --learner ridge"
    )


def interval_columns(model: "Model", fed: Fed, level: float) -> dict[str, Array]:
    """Return the ``lower`` and ``upper`` bounds for a batch; NaN for the rows that were skipped."""
    if not isinstance(state := model.state, GivesIntervals):
        raise _only_ridge(model, "give intervals")
    middle = np.where(fed.skipped, np.nan, state.score(fed.batch)[:, 0])
    half = state.half_widths(fed.batch, level)
    return {"lower": middle - half, "upper": middle + half}


def remove_rows(
    model: "Model",
    data: Any,
    given: Any,
    threads: int | None = None,
    on_error: str | None = None,
    **reading: Any,
) -> int:
    """Take rows out of a model, reading them as training did. After an error it is unchanged."""
    state, settings, mark = model.state, model.settings, model.mark()
    if not isinstance(state, Removes):
        raise _only_ridge(model, "remove rows")
    if not model.started:
        raise FtrlError("the model has learned nothing, so there is nothing to remove")
    if any(run.get("passes", 1) > 1 for run in model.history):
        raise FtrlError(
            "the model made several passes, so it holds rows more than once. Retrain it"
        )

    labels, weights = given

    def batches() -> Generator[Batch, None, None]:
        for part in parts_of(data):
            run = Run(model, [model.open(part, **reading)], labels, weights, thread_count(threads))
            yield from (batch for batch, _, _ in run.batches(0))

    # Unknown features get slots for a moment, which is how a row that was never learned shows.
    model.settings = replace(settings, shuffle=False, on_error=on_error or settings.on_error)
    try:
        with contextlib.closing(batches()) as rows:
            removed = state.remove(rows)
    finally:
        model.settings = settings
        model.roll_back(mark)
    if not removed:
        raise FtrlError("no row has a label and a weight, so there is nothing to remove")
    model.rows -= removed
    model.history, model.summary = [{"files": [], "rows": model.rows, "removed": removed}], None
    return removed
