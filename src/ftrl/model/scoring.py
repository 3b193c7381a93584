"""A frozen model's predictions, and how good they are."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ftrl.arrays import Array
from ftrl.data.batches import RawLabels
from ftrl.data.output import Column
from ftrl.data.source import TableSource
from ftrl.data.sources import parts_of
from ftrl.data.text import Texts
from ftrl.data.threads import thread_count
from ftrl.errors import FtrlError
from ftrl.model.feed import Fed, Feed
from ftrl.model.metrics import Summary, fill_predictions

if TYPE_CHECKING:
    from ftrl.model.model import Model


def count_rows(counts: Summary, fed: Fed) -> None:
    """Count a batch's rows that are bad, or have no label."""
    skipped = int(fed.skipped.sum())
    counts.skipped += skipped
    counts.unlabelled += int(np.isnan(fed.batch.labels).sum()) - skipped


def predictions_of(model: "Model", scores: Array, skipped: Any = None) -> Array:
    """Return (rows, outputs) predictions; NaN for the rows that were skipped."""
    predictions = np.empty_like(scores)
    fill_predictions(model.labels.loss.code, scores, predictions)
    if skipped is not None and skipped.any():
        predictions[skipped] = np.nan
    return predictions


def id_columns(fed: Fed, rows: slice = slice(None)) -> dict[str, Column]:
    return {name: texts.part(rows) for name, texts in fed.ids.items()}


def prediction_columns(
    model: "Model", fed: Fed, scores: Array, rows: slice = slice(None)
) -> dict[str, Column]:
    """Return the ids and predictions of some rows of a batch, as columns to write."""
    skipped, columns = fed.skipped[rows], id_columns(fed, rows)
    predictions = predictions_of(model, scores, skipped)
    if "prediction" in columns:
        raise FtrlError("an id column is named 'prediction', like the output. Rename it")
    if model.labels.loss.name != "softmax":
        return columns | {"prediction": predictions[:, 0]}
    classes = model.labels.classes[: scores.shape[1]]
    text, spans = Texts.of([*classes, ""])
    columns["prediction"] = Texts(text, spans[np.where(skipped, -1, scores.argmax(axis=1))])
    return columns | {f"p({name})": predictions[:, k] for k, name in enumerate(classes)}


class Scoring:
    """Feeds data to a frozen model, and keeps count in ``counts``.

    ``ids`` names the columns to copy; None means the model's own. ``options`` may hold
    ``threads``, ``on_error``, ``progress``, and the options for reading files.
    """

    def __init__(
        self,
        model: "Model",
        data: Any,
        *,
        ids: tuple[str, ...] | None = (),
        labelled: bool = False,
        labels: RawLabels | None = None,
        weights: Array | None = None,
        threads: int | None = None,
        on_error: str = "fail",
        progress: Any = None,
        **reading: Any,
    ) -> None:
        if on_error not in ("fail", "skip"):
            raise FtrlError(f"on_error must be 'fail' or 'skip', got {on_error!r}")
        self.model, self.counts = model, Summary(features=model.feature_count)
        self._parts, self._ids, self._reading, self._progress = (
            parts_of(data),
            ids,
            reading,
            progress,
        )
        self._feed: dict[str, Any] = {
            "labelled": labelled,
            "labels": labels,
            "weights": weights,
            "skip": on_error == "skip",
            "threads": thread_count(threads),
        }

    def __iter__(self) -> Iterator[Fed]:
        model, counts = self.model, self.counts
        for part in self._parts:
            source = model.open(part, prompt=True, **self._reading)
            try:
                ids = tuple(model.schema.named("id")) if self._ids is None else self._ids
                feed = Feed(
                    model, source, ids=ids if isinstance(source, TableSource) else (), **self._feed
                )
                for fed in feed:
                    count_rows(counts, fed)
                    counts.rows += fed.batch.rows
                    yield fed
                    if self._progress:
                        self._progress(source, counts.rows, None)
            finally:
                source.close()
            counts.notes += [f"{source.name}: {note}" for note in (*source.notes, *feed.notes)]
            if feed.first_fault:
                counts.notes.append(f"The first row skipped: {feed.first_fault}")
            if strange := feed.strange_columns():
                counts.notes.append(
                    f"{source.name}: most values of {', '.join(strange[:10])} were never seen in "
                    "training, so they do not affect the predictions."
                )
