"""Taking learned rows out of a model again."""

import contextlib
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from ftrl.errors import FtrlError
from ftrl.io.opening import refuse_idle_reading
from ftrl.io.threads import thread_count
from ftrl.learners.abilities import Removes
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.history import RunRecord
from ftrl.model.training.run import Run


def remove_rows(
    core: Core,
    data: Data,
    *,
    threads: int | None = None,
    on_error: str | None = None,
    **reading: Any,
) -> int:
    """Take rows out of a model, reading them as training did. After an error it is unchanged."""
    state, settings, mark = core.state, core.settings, core.mark()
    if not isinstance(state, Removes):
        raise FtrlError(
            f"only a ridge model can remove rows, and this one is {settings.learner.name}. "
            "Train with --learner ridge"
        )
    if not core.started:
        raise FtrlError("the model has learned nothing, so there is nothing to remove")
    if any(run.options and (run.options["passes"] or 1) > 1 for run in core.history):
        raise FtrlError(
            "the model made several passes, so it holds rows more than once. Retrain it"
        )

    refuse_idle_reading(data.parts, reading)

    def batches() -> Generator[Batch, None, None]:
        for part in data.parts:
            opened = data._replace(parts=[core.open(part, **reading)])
            run = Run(core, opened, threads=thread_count(threads))
            yield from (batch for batch, _, _ in run.batches(0))

    # Unknown features get slots for a moment, which is how a row that was never learned shows.
    core.settings = replace(settings, shuffle=False, on_error=on_error or settings.on_error)
    try:
        with contextlib.closing(batches()) as rows:
            removed = state.remove(rows)
    finally:
        core.settings = settings
        core.roll_back(mark)
    if not removed:
        raise FtrlError("no row has a label and a weight, so there is nothing to remove")
    core.rows, core.learned = core.rows - removed, {}
    core.history, core.summary = [RunRecord(core.rows, removed=removed)], None
    return removed
