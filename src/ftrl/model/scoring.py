"""Reading data for a model that does not learn, and turning its scores into predictions."""

import inspect
import warnings
from collections.abc import Generator
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.errors import FtrlWarning
from ftrl.io.base import TableSource
from ftrl.io.batches import RawLabels
from ftrl.io.cells.text import Texts
from ftrl.io.opening import parts_of, refuse_idle_reading
from ftrl.io.threads import thread_count
from ftrl.io.writer import Column
from ftrl.model.columns import names_in
from ftrl.model.core import Core
from ftrl.model.feeding.drift import Drift
from ftrl.model.feeding.feed import Fed, Feed
from ftrl.model.metrics import Summary, fill_predictions
from ftrl.options import refuse_idle, skips_bad_rows


def count_rows(counts: Summary, fed: Fed) -> None:
    """Count a batch's rows that are bad, or have no label."""
    skipped = int(fed.skipped.sum())
    counts.skipped += skipped
    counts.unlabelled += int(np.isnan(fed.batch.labels).sum()) - skipped


def floored(core: Core, scores: Array) -> Array:
    """Return the scores that are predicted: none is negative if no label has been."""
    return np.maximum(scores, core.state.floor)


def predictions_of(core: Core, scores: Array, skipped: Any = None) -> Array:
    """Return (rows, outputs) predictions; NaN for the rows that were skipped."""
    predictions = np.empty_like(scores)
    fill_predictions(core.labels.loss.code, floored(core, scores), predictions)
    if skipped is not None and skipped.any():
        predictions[skipped] = np.nan
    return predictions


def class_column(classes: list[str], numbers: Ints, skipped: Flags) -> Texts:
    """Return the name of each row's class; a row that was skipped has none."""
    return Texts.of([*classes, ""]).part(np.where(skipped, -1, numbers))


def prediction_columns(core: Core, scores: Array, skipped: Flags) -> dict[str, Column]:
    """Return some rows' predictions as columns to write."""
    predictions = predictions_of(core, scores, skipped)
    if not core.labels.loss.many_classes:
        return {"prediction": predictions[:, 0]}
    classes = core.labels.classes[: scores.shape[1]]
    chances = {f"p({name})": predictions[:, k] for k, name in enumerate(classes)}
    return {"prediction": class_column(classes, scores.argmax(axis=1), skipped), **chances}


class Scoring:
    """Feeds data to a frozen core, and keeps count in ``counts``.

    ``ids`` names the columns to copy; None means the model's own. ``options`` may hold
    ``threads``, ``on_error``, ``progress``, and the options for reading files.
    """

    def __init__(
        self,
        core: Core,
        data: Any,
        *,
        ids: tuple[str, ...] | None = (),
        labelled: bool = False,
        strict: bool = False,
        labels: RawLabels | None = None,
        weights: Array | None = None,
        threads: int | None = None,
        on_error: str = "fail",
        progress: Any = None,
        **reading: Any,
    ) -> None:
        self.core, self.counts = core, Summary(features=core.feature_count)
        self._parts, self._ids = parts_of(data), ids
        refuse_idle_reading(self._parts, reading)
        self._reading, self._progress = reading, progress
        self._alarms: list[str] = []
        self.ids: tuple[str, ...] = ()  # the names of those that are copied, once data is open
        self._feed: dict[str, Any] = {
            "labelled": labelled,
            "strict": strict,
            "labels": labels,
            "weights": weights,
            "skip": skips_bad_rows(on_error),
            "threads": thread_count(threads),
        }

    def __iter__(self) -> Generator[Fed, None, None]:
        core, counts, drift = self.core, self.counts, Drift(self.core)
        for part in self._parts:
            source = core.open(part, prompt=True, **self._reading)
            try:
                ids = tuple(core.schema.named("id")) if self._ids is None else self._ids
                if not isinstance(source, TableSource) and self._ids not in (None, ("tag",)):
                    refuse_idle(f"for {source.name}, which has no named columns", id=self._ids)
                self.ids = names_in(source, ids) if isinstance(source, TableSource) else ()
                feed = Feed(core, source, ids=self.ids, **self._feed)
                for fed in feed:
                    count_rows(counts, fed)
                    drift.add(fed.batch)
                    counts.rows += fed.batch.rows
                    yield fed
                    if self._progress:
                        self._progress(source, counts.rows, None)
            finally:
                source.close()
            counts.notes += feed.remarks()
            counts.notes += (moved := drift.alarms(source.name))
            self._alarms += feed.alarms() + moved
            drift.restart()
            for alarm in feed.novelty.alarms(
                core.vocabulary, core.rows // core.settings.pass_count
            ):
                self._alarms.append(f"{source.name}: {alarm}")
                counts.notes.append(self._alarms[-1])

    def warn(self) -> None:
        """Give the doubts about the data as warnings, for calls that return no notes."""
        warn_of(self._alarms)


def warn_of(alarms: list[str]) -> None:
    for alarm in alarms:
        warnings.warn(alarm, FtrlWarning, stacklevel=_outside_the_package())


def _outside_the_package() -> int:
    """Return the stack level, as its caller counts, of the user's own call."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("ftrl."):
        frame, level = frame.f_back, level + 1
    return level
