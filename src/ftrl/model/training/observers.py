"""What watches a run of training."""

from collections.abc import Callable
from typing import NamedTuple

from ftrl._native.arrays import Array, Ints
from ftrl.io.base import Source
from ftrl.learners.base import Batch
from ftrl.model.core import Core, Mark
from ftrl.model.evaluating.outcomes import Outcomes
from ftrl.model.feeding.feed import Fed
from ftrl.model.metrics import Metrics, Summary

# Called after each batch with the source, the rows so far, and their mean loss.
Progress = Callable[[Source, int, float | None], None]


class Position(NamedTuple):
    """How far a run has come."""

    source: Source  # the one being read
    rows: int  # that have been through the learner, over all passes
    mark: Mark  # the features and classes that the learner has reached


class Observer:
    """Is told what a run does, and changes nothing that it learns. Override what you need."""

    def read(self, fed: Fed) -> None:
        """Rows have been read for the first time. They come in the order of the input."""

    def learned(self, rows: Batch, places: Ints, scores: Array) -> None:
        """Rows have been learned for the first time. ``places`` counts them in the input.

        Each row's scores were made before it was learned.
        """

    def advanced(self, position: Position) -> None:
        """A batch is done, in any pass. The model is whole at this moment."""

    def finish(self, summary: Summary) -> None:
        """The run has ended well. Add figures or notes to its summary."""


class Figures(Observer):
    """Measures the progressive predictions, and tells ``progress`` how they are going."""

    def __init__(
        self, core: Core, progress: Progress | None = None, metrics: Metrics | None = None
    ) -> None:
        self._core, self._progress, self.metrics = core, progress, metrics
        self._outcomes = Outcomes(core, core.sample)

    def learned(self, rows: Batch, places: Ints, scores: Array) -> None:
        self.metrics = self.metrics or Metrics(self._core.labels.loss, curve=True)
        self.metrics.add(rows, scores)
        self._outcomes.add(rows, scores)

    def advanced(self, position: Position) -> None:
        if self._progress:
            loss = self.metrics.mean_loss if self.metrics else None
            self._progress(position.source, position.rows, loss)

    def finish(self, summary: Summary) -> None:
        if self.metrics:
            figures, unset = vars(self.metrics.summary()), vars(Summary())
            vars(summary).update({n: value for n, value in figures.items() if value != unset[n]})
            summary.plots = self._outcomes.plots(self.metrics)
        if self._core.settings.shift:
            summary.notes.append(
                "These figures are for the rows that were kept. Predictions are for all rows."
            )
