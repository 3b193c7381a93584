"""The training loop."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from itertools import chain, islice

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.base import Source
from ftrl.io.files.paths import is_url
from ftrl.io.opening import reads_once
from ftrl.io.threads import one_ahead
from ftrl.learners.base import Batch
from ftrl.model.core import Core, Mark
from ftrl.model.data import Data
from ftrl.model.feed import Fed, Feed
from ftrl.model.history import LearnedFile, RunRecord
from ftrl.model.metrics import Summary
from ftrl.model.scoring import count_rows
from ftrl.model.training.observers import Observer, Position

# Learns rows for which there is room, given their places in the input and the number of the pass.
# It returns their scores.
Learn = Callable[[Batch, Ints, int], Array]


@dataclass
class Run:
    """Some passes over some files, or over data in memory."""

    core: Core
    data: Data
    _: KW_ONLY
    threads: int = 1
    observers: Sequence[Observer] = ()
    learn: Learn | None = None  # in place of the state's own
    row_by_row: bool = False  # whether to read the id columns, and never wait for a pipe's next row
    skip_first: int = 0  # rows that an interrupted run had already learned

    def __post_init__(self) -> None:
        self.done = 0  # rows that have been through the learner, over all passes
        self.rows = 0  # in the input
        self.files: list[LearnedFile] = []
        self._rows_at_first = self.core.rows
        self._counts, self._source, self._reached = Summary(), Source(), self.core.mark()

    @property
    def first_row(self) -> int:
        """How many rows the model had learned before this run, or before it was interrupted."""
        return self._rows_at_first - self.skip_first

    def go(self) -> Summary:
        """Learn, and return how the first pass went. After an error the model is still whole."""
        core, settings, began = self.core, self.core.settings, time.perf_counter()
        if settings.passes > 1 and any(map(reads_once, self.data.parts)):
            raise FtrlError("a pipe or an iterator can be read only once. Give a file for --passes")
        try:
            for number in range(settings.passes):
                if core.started and self.done >= self.skip_first:
                    core.state.repeat(number, self.done // max(number, 1))
                with closing(self.batches(number)) as batches:  # so no thread outlives an error
                    for batch, places, mark in batches:
                        self._learn(batch, places, mark, number)
        except BaseException as error:
            core.roll_back(self._reached)
            if isinstance(error, FtrlError) and self.done:
                error.add_note(f"The model has learned the first {self.done:,} rows.")
            if self.done:
                core.record(RunRecord(self.done))
            raise
        finally:
            if core.started:
                core.state.repeat(0, 0)
        return self._finish(time.perf_counter() - began)

    def batches(self, number: int) -> Generator[tuple[Batch, Ints, Mark], None, None]:
        """Yield one pass in the order of learning, with each row's place in the input."""
        settings, fed = self.core.settings, self._fed(first_pass=number == 0)
        if not settings.shuffle:
            start = 0
            for each in fed:
                stop = start + each.batch.rows
                yield each.batch, np.arange(start, stop), Mark(each.extent, each.classes)
                start = stop
            return
        from ftrl.model.training.shuffling import shuffled

        pieces = shuffled((each.batch for each in fed), [settings.seed, self.first_row, number])
        # After the first piece all the reading is done, so the model is left alone.
        first = list(islice(pieces, 1))
        for rows, places in chain(first, one_ahead(pieces) if self.threads > 1 else pieces):
            yield rows, places, self.core.mark()

    def _fed(self, first_pass: bool) -> Iterator[Fed]:
        core, (parts, labels, weights) = self.core, self.data
        for part in parts:
            self._source = source = core.open(part, prompt=self.row_by_row)
            try:
                core.start(source, labels)
                feed = Feed(
                    core,
                    source,
                    learning=True,
                    labelled=True,
                    labels=labels,
                    weights=weights,
                    ids=tuple(core.schema.named("id")) if self.row_by_row else (),
                    skip=core.settings.on_error == "skip",
                    threads=self.threads,
                )
                for fed in feed:
                    if first_pass:
                        count_rows(self._counts, fed)
                        self.rows += fed.batch.rows
                        for observer in self.observers:
                            observer.read(fed)
                    yield fed
                if first_pass:
                    self._note(part, feed)
            finally:
                source.close()

    def _note(self, part: object, feed: Feed) -> None:
        source, notes = feed.source, self._counts.notes
        notes += feed.remarks()
        if isinstance(part, str | os.PathLike) and (fingerprint := source.fingerprint()):
            path = source.name if is_url(os.fspath(part)) else os.path.abspath(part)
            earlier = (file for run in self.core.history for file in run.files)
            if any(file.fingerprint == fingerprint for file in chain(earlier, self.files)):
                notes.append(
                    f"{source.name} had been learned before, so its rows now count twice and its "
                    "loss flatters the model. For several passes, train anew with --passes."
                )
            self.files.append(LearnedFile(path, fingerprint, feed.rows))

    def _learn(self, batch: Batch, places: Ints, mark: Mark, number: int) -> None:
        core, extent = self.core, mark.extent
        passed = min(max(self.skip_first - self.done, 0), batch.rows)
        self.done += passed
        for start, stop, outputs in core.stretches(batch, passed):
            rows, own = batch.part(start, stop), places[start:stop]
            core.state.make_room(extent.slots, core.vocabulary.groups[: extent.groups], outputs)
            self._reached = mark
            floor = core.state.floor[0]
            scores = self.learn(rows, own, number) if self.learn else core.state.learn(rows)
            if floor == 0 and not self.learn:  # it holds until a negative label has been learned
                lifts = np.r_[(rows.labels < 0) & (rows.weights > 0), True].argmax() + 1
                scores[:lifts] = np.maximum(scores[:lifts], floor)
            core.rows, self.done = core.rows + rows.rows, self.done + rows.rows
            for observer in self.observers if number == 0 else ():
                observer.learned(rows, own, scores)
        for observer in self.observers if self.done >= self.skip_first else ():
            observer.advanced(Position(self._source, self.done, self._reached))

    def _finish(self, seconds: float) -> Summary:
        core, summary = self.core, self._counts
        summary.features, summary.seconds = core.feature_count, seconds
        if core.vocabulary.extent.shared:
            summary.notes.append(
                f"The model is full at {core.settings.max_features:,} features, so later values "
                "share one slot for each column. For more, raise --max-features."
            )
        for observer in self.observers:
            observer.finish(summary)
        if self.done:
            files = tuple(self.files) if len(self.files) == len(self.data.parts) else ()
            options = core.settings.run_options()
            core.record(RunRecord(self.done, files, options, self.data.is_apart, summary.curve))
            core.summary = summary
        return summary
