"""The training loop."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from itertools import chain, islice

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.base import Source, TableSource
from ftrl.io.files.paths import is_url
from ftrl.io.opening import is_path, reads_once
from ftrl.io.threads import one_ahead
from ftrl.learners.abilities import LooksAgain
from ftrl.learners.base import Batch
from ftrl.learners.renumbering import Serials, as_they_were
from ftrl.model.columns import factor_columns
from ftrl.model.core import Core, Mark
from ftrl.model.data import Data, row_count
from ftrl.model.feeding.feed import Fed, Feed
from ftrl.model.history import LearnedFile, RunRecord
from ftrl.model.metrics import Summary
from ftrl.model.order.choice import Order
from ftrl.model.order.starting import start_on
from ftrl.model.scoring import count_rows, warn_of
from ftrl.model.training import repeats
from ftrl.model.training.calibrating import Calibrating
from ftrl.model.training.delay import Delay
from ftrl.model.training.known_rows import KnownRows
from ftrl.model.training.observers import Observer, Position
from ftrl.model.training.wild_values import WildValues

# Learns rows for which there is room, given their places in the input and the number of the pass.
# It returns their scores.
Learn = Callable[[Batch, Ints, int], Array]
UNKNOWN_CLASS = -15.0  # the score of a class that the learner has yet to meet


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
    # While rows were read for a shuffle: at each sweep, the rows and today's slots by then.
    arrivals: list[list[int]] = field(default_factory=list)
    order: Order = field(default_factory=Order)
    is_whole: bool = True  # or else one worker's part of a run, which starts no second look

    def __post_init__(self) -> None:
        self.done = 0  # rows that have been through the learner, over all passes
        self.rows = 0  # in the input
        self.files: list[LearnedFile] = []
        self.calibrating = Calibrating(self.core)
        self._file_keys: list[tuple[str, int]] = []  # with the rows read by the end of each
        self._rows_at_first = self.core.rows
        self._table: str | None = None  # the key of data in memory
        self._known = KnownRows(self.core.sketch)
        self._earlier = 0  # how often the model has learned the rows at hand before
        self._repeats = 0  # the first so many rows are those, or all are if it is sys.maxsize
        ahead = self.core.settings.learner.rows_ahead  # a replay has no use for the scores
        self._delay = Delay(ahead) if ahead > 1 and not self.learn else None
        self._overfilled = False  # by the rows that are being learned
        self._evicted_at_first = self._evicted
        self._counts, self._source, self._reached = Summary(), Source(), self.core.mark()

    @property
    def first_row(self) -> int:
        """How many rows the model had learned before this run, or before it was interrupted."""
        return self._rows_at_first - self.skip_first

    @property
    def _evicted(self) -> int:
        return self.core.eviction.evicted if self.core.eviction else 0

    @property
    def shuffles(self) -> bool:
        return bool(self.core.settings.shuffle or self.order.shuffled)

    @property
    def _is_first(self) -> bool:
        """Whether this run is to end with a second look."""
        return self.is_whole and self.first_row == 0 and self.core.settings.looks_again

    def go(self) -> Summary:
        """Learn, and return how the first pass went. After an error the model is still whole."""
        core, settings, began = self.core, self.core.settings, time.perf_counter()
        if settings.pass_count > 1 and any(map(reads_once, self.data.parts)):
            raise FtrlError("a pipe or an iterator can be read only once. Give a file for --passes")
        if self._delay and self.shuffles:
            raise FtrlError("--ahead is for rows in the order of time. Give --no-shuffle")
        if self.is_whole and self.observers:  # or else nobody reads its notes
            self.observers = [*self.observers, WildValues(core)]
        try:
            self._sweep_if_due()
            for number in range(settings.pass_count):
                if core.started and self.done >= self.skip_first:
                    core.state.repeat(self._earlier + number, self.done // max(number, 1))
                with closing(self.batches(number)) as batches:  # so no thread outlives an error
                    for batch, places, mark in batches:
                        self._take(batch, places, mark, number)
                for batch in self._delay.rest() if self._delay else ():
                    self._learn(batch, self._reached)
            self.calibrating.catch_up()
            if core.started and isinstance(core.state, LooksAgain):
                core.state.repeat(0, 0)
                held_out = core.state.look_again(factor_columns(settings, core.schema))
                if held_out or self._is_first:
                    self.calibrating.look_back(held_out)
                self._sweep_if_due()
        except BaseException as error:
            core.roll_back(self._reached)
            if isinstance(error, FtrlError) and self.done:
                error.add_note(f"The model has learned the first {self.done:,} rows.")
            if self.done:
                core.record(RunRecord(self.done))
                self._remember_files()
            raise
        finally:
            if core.started:
                core.state.repeat(0, 0)
                if isinstance(core.state, LooksAgain):
                    core.state.stop_watching()
        return self._finish(time.perf_counter() - began)

    def batches(self, number: int) -> Generator[tuple[Batch, Ints, Mark], None, None]:
        """Yield one pass in the order of learning, with each row's place in the input."""
        settings, fed = self.core.settings, self._fed(first_pass=number == 0)
        if not self.shuffles:
            start = 0
            for each in fed:
                batch, stop = each.batch, start + each.batch.rows
                if number == 0 and 0 < (cut := self._repeats - start) < batch.rows:
                    yield batch.part(0, cut), np.arange(start, start + cut), each.mark
                    batch, start = batch.part(cut, batch.rows), start + cut
                self._overfilled = each.overfills
                yield batch, np.arange(start, stop), each.mark
                start = stop
            return
        from ftrl.model.training.shuffling import shuffled

        serials, is_resumed = Serials(), self.done < self.skip_first
        if is_resumed:
            read = as_they_were((each.batch for each in fed), self.arrivals)
        else:
            read = self._lasting(fed, serials)
        pieces = shuffled(read, [settings.seed, max(self.first_row, 0), number])
        # After the first piece all the reading is done, so the model is left alone.
        first = list(islice(pieces, 1))
        for rows, places in chain(first, one_ahead(pieces) if self.threads > 1 else pieces):
            yield serials.current(rows), places, self.core.mark()

    def _lasting(self, fed: Iterator[Fed], serials: Serials) -> Iterator[Batch]:
        """Yield the rows to shuffle, with serial numbers for slots, which survive evictions.

        Their order means nothing, so counts of uses do not fade.
        """
        rows, sweeps = 0, []
        for each in fed:
            yield serials.lasting(each.batch)
            rows += each.batch.rows
            if each.overfills:
                sweeps.append((rows, each.mark.extent.slots + serials.evicted))
                serials.renumber(self._sweep(each.mark, fades=not serials.evicted))
        self.arrivals = [[row, serials.count_before(serial)] for row, serial in sweeps]

    def _sweep(self, mark: Mark, fades: bool = True) -> Ints:
        slots = self.core.sweep(mark.extent.slots, fades)
        self._overfilled = False
        if not self._reached.unstarted:
            self._reached = mark._replace(extent=self.core.vocabulary.extent)
        if self._delay:
            self._delay.renumber(slots)
        self.calibrating.renumber(slots)
        return slots

    def _sweep_if_due(self) -> None:
        """Evict features between batches, after the cap was lowered or factors were added."""
        if self.core.eviction and self.core.eviction.is_due:
            self._sweep(self.core.mark())

    def _fed(self, first_pass: bool) -> Iterator[Fed]:
        core, (parts, labels, weights) = self.core, self.data
        known = max(self.skip_first - self.done, 0)  # rows that an interrupted run had indexed
        known = sys.maxsize if known and self.shuffles else known
        for part in parts:
            self._source = source = core.open(part, prompt=self.row_by_row)
            try:
                if not core.started and part is not parts[-1] and is_empty(source):
                    self._note(part, source, 0)  # a folder's first file may have no rows
                    continue
                start_on(core, source, self.data, self.order)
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
                    known=known,
                )
                for fed in self._watched(iter(feed), part) if first_pass else feed:
                    if core.eviction and not known:
                        core.eviction.count(fed.batch, fed.mark.extent.slots)
                    known = max(known - fed.batch.rows, 0)
                    if first_pass:
                        if not self.rows:
                            self._recognise(fed.batch, None if is_path(part) else row_count(part))
                        count_rows(self._counts, fed)
                        self.rows += fed.batch.rows
                        for observer in self.observers:
                            observer.read(fed)
                    yield fed
                if first_pass:
                    self._counts.notes += feed.remarks()
                    warn_of(feed.alarms())
                    self._note(part, source, feed.rows)
            finally:
                source.close()

    def _note(self, part: object, source: Source, rows: int) -> None:
        if isinstance(part, str | os.PathLike) and (fingerprint := source.fingerprint()):
            path = source.name if is_url(os.fspath(part)) else os.path.abspath(part)
            self.files.append(LearnedFile(path, fingerprint, rows))
            if rows and not self.data.is_apart:
                self._file_keys.append((repeats.file_key(self.core, part, fingerprint), self.rows))

    def _remember_files(self) -> None:
        """Note the files that were learned whole, so that a job that is run again skips them."""
        for key, end in self._file_keys:
            if self.done >= (self.rows if self.shuffles else end):
                repeats.remember(self.core, key)

    def _watched(self, source: Iterator[Fed], part: object) -> Iterator[Fed]:
        learner = self.core.settings.learner
        if not (self.is_whole and learner.tunes_itself) or learner.needs_order:
            return source
        return self._known.watch(source, may_look_ahead=not (self.rows or reads_once(part)))

    def _recognise(self, first: Batch, rows: int | None) -> None:
        """Take rows that the model has learned before as one more pass over them."""
        core, known = self.core, self._known
        self._table = repeats.table_key(core, first, rows)
        if rows and self._table in core.learned:
            self._earlier, self._repeats = max(core.learned[self._table], known.times), sys.maxsize
        elif known.are_all and len(self.data.parts) == 1:
            self._earlier, self._repeats, rows = known.times, sys.maxsize, known.rows
        elif known.rows and not self.shuffles:
            self._earlier, self._repeats, rows = known.times, known.rows, known.rows
        else:
            return
        if not self.skip_first:
            core.state.repeat(self._earlier, rows)
        which = "these" if self._repeats > rows else f"the first {rows:,}"
        self._counts.notes.append(
            f"The model has learned {which} rows before, so this was one more pass over them, and "
            "the figures flatter the model."
        )

    def _take(self, batch: Batch, places: Ints, mark: Mark, number: int) -> None:
        """Learn the next rows of a pass, and tell the observers."""
        passed = min(max(self.skip_first - self.done, 0), batch.rows)
        is_due = number == 0 and self.done <= self.skip_first and self._is_first
        if is_due and isinstance(state := self.core.state, LooksAgain):
            state.watch()
            state.recall(batch.part(0, passed))
        self.done += passed
        if self._earlier and self.done >= self._repeats and batch.rows > passed:
            if self.done == self._repeats:
                self.core.state.repeat(0, 0)
            self._earlier = 0
        batch, places = batch.part(passed, batch.rows), places[passed:]
        if self._delay and number == 0:
            scored = self._delayed(self._delay, batch, mark)
        else:
            scored = self._stretches(batch, mark, places, number)
        for start, stop, scores in scored:
            if number == 0:
                rows = batch.part(start, stop)
                if not self.learn:  # a replay gives no scores
                    self.calibrating.add(rows, scores, are_new=not self._earlier)
                for observer in self.observers:
                    observer.learned(rows, places[start:stop], scores)
        if self._overfilled:
            self._sweep(mark)
        for observer in self.observers if self.done >= self.skip_first and batch.rows else ():
            observer.advanced(Position(self._source, self.done, self._reached))

    def _stretches(
        self, batch: Batch, mark: Mark, places: Ints | None = None, number: int = 0
    ) -> Iterator[tuple[int, int, Array]]:
        """Learn a batch, cut where a new class appears. Yield each part's ends and its scores."""
        core, extent = self.core, mark.extent
        for start, stop, outputs in core.stretches(batch):
            rows = batch.part(start, stop)
            core.state.make_room(extent.slots, core.vocabulary.groups[: extent.groups], outputs)
            self._reached = mark
            floor = core.state.floor[0]
            if self.learn and places is not None:
                scores = self.learn(rows, places[start:stop], number)
            else:
                scores = core.state.learn(rows)
            if floor == 0 and not self.learn:  # it holds until a negative label has been learned
                lifts = np.r_[(rows.labels < 0) & (rows.weights > 0), True].argmax() + 1
                scores[:lifts] = np.maximum(scores[:lifts], floor)
            self._count(rows.rows)
            yield start, stop, scores

    def _learn(self, batch: Batch, mark: Mark) -> None:
        deque(self._stretches(batch, mark), 0)

    def _count(self, rows: int) -> None:
        self.core.rows, self.done = self.core.rows + rows, self.done + rows

    def _delayed(self, delay: Delay, batch: Batch, mark: Mark) -> Iterator[tuple[int, int, Array]]:
        """Like `_stretches`, but score the rows now and learn them later."""
        if not batch.rows:
            return
        mixed, is_new = delay.mixed(batch)
        outputs = max(mark.classes, 1) if self.core.labels.loss.many_classes else 1
        scores = np.full((mixed.rows, outputs), UNKNOWN_CLASS)
        for start, stop, own in self._stretches(mixed, mark):
            scores[start:stop, : own.shape[1]] = own
            self._count(-int(is_new[start:stop].sum()))  # those were only scored
        yield 0, batch.rows, scores[is_new]

    def _finish(self, seconds: float) -> Summary:
        core, summary = self.core, self._counts
        summary.features, summary.seconds = core.feature_count, seconds
        if (evicted := self._evicted - self._evicted_at_first) > 0:
            summary.notes.append(
                f"The model is full at {core.settings.max_features:,} features, so the "
                f"{evicted:,} that mattered least made room. For more, raise --max-features."
            )
        elif core.vocabulary.extent.shared and not core.eviction:
            summary.notes.append(
                f"The model is full at {core.settings.max_features:,} features, so later values "
                "share one slot for each column. For more, raise --max-features."
            )
        summary.notes += filter(None, [self.order.note])
        self.calibrating.finish(summary)
        for observer in self.observers:
            observer.finish(summary)
        if self.done:
            files = tuple(self.files) if len(self.files) == len(self.data.parts) else ()
            options = core.settings.run_options()
            apart, shuffled = self.data.is_apart, self.order.shuffled
            core.record(RunRecord(self.done, files, options, apart, shuffled, summary.curve))
            self._remember_files()
            if self._table:
                repeats.remember(core, self._table, core.settings.pass_count)
            core.sketch = self._known.sketch(self._repeats, core.settings.pass_count)
            core.summary = summary
        return summary


def is_empty(source: Source) -> bool:
    return isinstance(source, TableSource) and source.is_empty()
