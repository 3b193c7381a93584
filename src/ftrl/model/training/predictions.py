"""The file of progressive predictions."""

from typing import IO

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.io.cells.text import Texts
from ftrl.io.output import spilling
from ftrl.io.writer import Writer, after_ids
from ftrl.learners.base import Batch
from ftrl.learners.tape import zeros_by_row
from ftrl.model.core import Core
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Summary
from ftrl.model.quantiles import with_quantiles
from ftrl.model.scoring import prediction_columns
from ftrl.model.training.calibrating import Calibrating
from ftrl.model.training.observers import Observer
from ftrl.model.training.run import UNKNOWN_CLASS


class PredictionsFile(Observer):
    """Writes each row's ids and prediction, as soon as the row has been learned."""

    def __init__(self, core: Core, writer: Writer, calibrating: Calibrating) -> None:
        self._core, self._writer, self._calibrating, self._rows = core, writer, calibrating, 0

    def read(self, fed: Fed) -> None:
        self._fed, self._first = fed, self._rows
        self._rows += fed.batch.rows

    def learned(self, rows: Batch, places: Ints, scores: Array) -> None:
        here = slice(places[0] - self._first, places[-1] - self._first + 1)
        ids = {name: texts.part(here) for name, texts in self._fed.ids.items()}
        self._write(ids, self._with_quantiles(scores), self._fed.skipped[here])

    def _with_quantiles(self, scores: Array) -> Array:
        """Return an amount's scores with its quantiles as further columns."""
        quantiles = self._calibrating.quantiles
        return np.hstack([scores, quantiles]) if quantiles.size else scores

    def _write(self, ids: dict[str, Texts], scores: Array, skipped: Flags) -> None:
        core, outputs = self._core, scores.shape[1] - self._calibrating.quantiles.shape[1]
        columns = prediction_columns(core, scores[:, :outputs] + core.settings.shift, skipped)
        quantiles = np.where(skipped[:, None], np.nan, scores[:, outputs:])
        self._writer.write(after_ids(ids, with_quantiles(core, columns, quantiles)))


class ShuffledPredictionsFile(PredictionsFile):
    """Keeps the predictions until the run ends, and then writes them in the order of the input.

    A shuffled run reads every row before it learns the first. ``spool`` holds the ids meanwhile.
    """

    def __init__(
        self, core: Core, writer: Writer, calibrating: Calibrating, spool: IO[bytes]
    ) -> None:
        super().__init__(core, writer, calibrating)
        self._spool, self._scores = spool, np.zeros((0, 1))
        self._batches: list[list[str]] = []  # the names of each one's ids

    def read(self, fed: Fed) -> None:
        self._rows += fed.batch.rows
        self._batches.append(list(fed.ids))
        compact = (array for texts in fed.ids.values() for array in Texts.of(texts.strings()))
        with spilling("for the predictions"):
            for array in fed.skipped, *compact:
                np.save(self._spool, array)

    def learned(self, rows: Batch, places: Ints, scores: Array) -> None:
        scores = self._with_quantiles(scores)
        if not len(self._scores):
            labels = self._core.labels
            outputs = max(len(labels.classes), 1) if labels.loss.many_classes else scores.shape[1]
            self._scores = zeros_by_row(self._rows * outputs).reshape(self._rows, outputs)
            self._scores[:] = np.nan  # it stays for the rows that a checkpoint had learned
        self._scores[places] = UNKNOWN_CLASS
        self._scores[places, : scores.shape[1]] = scores

    def finish(self, summary: Summary) -> None:
        self._spool.seek(0)
        start = 0
        for names in self._batches if len(self._scores) else ():
            skipped = np.load(self._spool)
            ids = {name: Texts(np.load(self._spool), np.load(self._spool)) for name in names}
            scores, start = (
                np.array(self._scores[start : start + len(skipped)]),
                start + len(skipped),
            )
            self._write(ids, np.nan_to_num(scores), skipped | np.isnan(scores[:, 0]))
