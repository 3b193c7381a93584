"""The file of progressive predictions."""

from ftrl._native.arrays import Array, Ints
from ftrl.io.writer import Writer, after_ids
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.feed import Fed
from ftrl.model.scoring import prediction_columns
from ftrl.model.training.observers import Observer


class PredictionsFile(Observer):
    """Writes each row's ids and prediction, as soon as the row has been learned."""

    def __init__(self, core: Core, writer: Writer) -> None:
        self._core, self._writer, self._rows = core, writer, 0

    def read(self, fed: Fed) -> None:
        self._fed, self._first = fed, self._rows
        self._rows += fed.batch.rows

    def learned(self, rows: Batch, places: Ints, scores: Array) -> None:
        here = slice(places[0] - self._first, places[-1] - self._first + 1)
        ids = {name: texts.part(here) for name, texts in self._fed.ids.items()}
        scores = scores + self._core.settings.shift
        columns = prediction_columns(self._core, scores, self._fed.skipped[here])
        self._writer.write(after_ids(ids, columns))
