"""The training loop."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.base import Source
from ftrl.io.batches import RawLabels
from ftrl.io.files.paths import is_url
from ftrl.io.opening import is_path, reads_once
from ftrl.io.output import table_output
from ftrl.io.threads import one_ahead
from ftrl.io.writer import Writer, after_ids
from ftrl.learners.base import Batch
from ftrl.model.feed import Fed, Feed
from ftrl.model.metrics import Metrics, Summary
from ftrl.model.scoring import count_rows, prediction_columns
from ftrl.model.training.coefficients import CoefficientPath, coefficient_path

if TYPE_CHECKING:
    from ftrl.model.model import Model

# Called after each batch with the source, the rows so far, and their mean loss.
Progress = Callable[[Source, int, float | None], None]


@dataclass
class Run:
    """One call of `Model.learn`: some passes over some files, or over data in memory."""

    model: "Model"
    parts: list[Any]
    labels: RawLabels | None = None
    weights: Array | None = None
    threads: int = 1
    predictions: Writer | None = None
    progress: Progress | None = None
    after_batch: Callable[["Run"], None] | None = None
    done: int = 0  # rows that have been through the learner, over all passes
    skip_first: int = 0  # rows that an interrupted run had already learned
    files: list[dict[str, Any]] = field(default_factory=list)
    metrics: Metrics | None = None
    path: CoefficientPath | None = None

    def __post_init__(self) -> None:
        self._counts = Summary()
        self._source: Source = Source()

    @contextmanager
    def writing(self, predictions: Any, coefficients: Any, every: int) -> Iterator[None]:
        """Open the files that are to follow the run. They appear only if no error ends this."""
        with (
            table_output(predictions) if predictions else nullcontext() as self.predictions,
            coefficient_path(self.model, coefficients, every) as self.path,
        ):
            yield

    def go(self) -> Summary:
        """Learn, and return how the first pass went. After an error the model is still whole."""
        model, settings, began = self.model, self.model.settings, time.perf_counter()
        if settings.shuffle and self.predictions:
            raise FtrlError("--predictions follows the order of the file, so leave out --shuffle")
        if settings.passes > 1 and any(map(reads_once, self.parts)):
            raise FtrlError("a pipe or an iterator can be read only once. Give a file for --passes")
        self.learned = model.mark()
        self.first_row = model.rows - self.skip_first
        try:
            for number in range(settings.passes):
                if model.started and self.done >= self.skip_first:
                    model.state.repeat(number, self.done // max(number, 1))
                with closing(self.batches(number)) as batches:  # so no thread outlives an error
                    for batch, fed, _ in batches:
                        self._learn(batch, fed, first_pass=number == 0)
        except BaseException as error:
            model.roll_back(self.learned)
            if isinstance(error, FtrlError) and self.done:
                error.add_note(f"The model has learned the first {self.done:,} rows.")
            if self.done:
                model.record({"files": [], "rows": self.done})
            raise
        finally:
            if model.started:
                model.state.repeat(0, 0)
        return self._finish(time.perf_counter() - began)

    def batches(self, number: int) -> Generator[tuple[Batch, Fed | None, Ints | None], None, None]:
        """Yield one pass in the order of learning: as fed, or shuffled with each row's place."""
        settings, fed = self.model.settings, self._fed(first_pass=number == 0)
        if not settings.shuffle:
            yield from ((each.batch, each, None) for each in fed)
            return
        from ftrl.model.training.shuffling import shuffled

        seed = [settings.seed, self.first_row, number]
        pieces = shuffled((each.batch for each in fed), seed)
        # After the first piece all the reading is done, so the model is left alone.
        first = list(islice(pieces, 1))
        for rows, places in chain(first, one_ahead(pieces) if self.threads > 1 else pieces):
            yield rows, None, places

    def _fed(self, first_pass: bool) -> Iterator[Fed]:
        model = self.model
        for part in self.parts:
            self._source = source = model.open(part, prompt=self.predictions is not None)
            try:
                model.start(source, self.labels)
                ids = tuple(model.schema.named("id")) if self.predictions else ()
                skip = model.settings.on_error == "skip"
                feed = Feed(
                    model, source, True, True, self.labels, self.weights, ids, skip, self.threads
                )
                for fed in feed:
                    if first_pass:
                        count_rows(self._counts, fed)
                    yield fed
                if first_pass:
                    self._note(part, feed)
            finally:
                source.close()

    def _note(self, part: Any, feed: Feed) -> None:
        source, notes = feed.source, self._counts.notes
        notes += feed.remarks()
        if is_path(part) and (fingerprint := source.fingerprint()):
            path = source.name if is_url(os.fspath(part)) else os.path.abspath(part)
            earlier = (file for run in self.model.history for file in run["files"])
            if any(file["fingerprint"] == fingerprint for file in chain(earlier, self.files)):
                notes.append(
                    f"{source.name} had been learned before, so its rows now count twice and its "
                    "loss flatters the model. For several passes, train anew with --passes."
                )
            self.files.append({"path": path, "fingerprint": fingerprint, "rows": feed.rows})

    def _learn(self, batch: Batch, fed: Fed | None, first_pass: bool) -> None:
        model = self.model
        mark = model.mark() if fed is None else (fed.extent, fed.classes, None)
        passed = min(max(self.skip_first - self.done, 0), batch.rows)
        self.done += passed
        self.metrics = self.metrics or Metrics(model.labels.loss, curve=True)
        for start, stop, outputs in model.stretches(batch, passed):
            part = batch.part(start, stop)
            model.state.make_room(mark[0].slots, model.vocabulary.groups[: mark[0].groups], outputs)
            self.learned = mark
            scores = self.learn_rows(part)
            model.rows, self.done = model.rows + part.rows, self.done + part.rows
            if first_pass:
                self.metrics.add(part, scores)
            if first_pass and self.predictions and fed:
                ids = {name: texts.part(slice(start, stop)) for name, texts in fed.ids.items()}
                columns = prediction_columns(model, scores, fed.skipped[start:stop])
                self.predictions.write(after_ids(ids, columns))
        if self.progress:
            self.progress(self._source, self.done, self.metrics.mean_loss)
        if self.after_batch:
            self.after_batch(self)

    def learn_rows(self, rows: Batch) -> Array:
        """Learn rows for which there is room, and return their scores."""
        return self.path.learn(self.model, rows) if self.path else self.model.state.learn(rows)

    def _finish(self, seconds: float) -> Summary:
        model, counts = self.model, self._counts
        summary = self.metrics.summary() if self.metrics else Summary()
        summary.skipped, summary.unlabelled = counts.skipped, counts.unlabelled
        summary.features, summary.seconds = model.feature_count, seconds
        summary.notes = counts.notes
        if model.vocabulary.extent.shared:
            summary.notes.append(
                f"The model is full at {model.settings.max_features:,} features, so later values "
                "share one slot for each column. For more, raise --max-features."
            )
        if self.done:
            files = self.files if len(self.files) == len(self.parts) else []
            run = {"files": files, "rows": self.done, "passes": model.settings.passes}
            run["options"] = model.settings.run_options()
            if self.labels is not None or self.weights is not None:
                run["apart"] = True  # the files alone do not hold what was learned
            model.record(run, summary)
        return summary
