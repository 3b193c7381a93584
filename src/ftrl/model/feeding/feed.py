"""The path of a row: read, make features, cross, check, and index."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.errors import FtrlError
from ftrl.features.assembly import Besides
from ftrl.features.schema import Schema
from ftrl.features.tidying import Sparse
from ftrl.io.base import Jobs, SparseSource, TableSource
from ftrl.io.batches import Origin, RawLabels, Rows
from ftrl.io.cells.converting import AS_CATEGORY, AS_NUMBER, Wanted
from ftrl.io.cells.text import Texts
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.threads import Pipeline
from ftrl.learners.base import Batch
from ftrl.model.columns import column_named, no_label
from ftrl.model.core import MOST_SCORES, Core, Mark
from ftrl.model.feeding import matching
from ftrl.model.feeding.intake import Intake, crossed_parts
from ftrl.model.labels import OtherLoss

_SMALL = 2_000  # rows; threads would cost more than they save
_LEAST_STRIDE = 256  # rows
FIRST_SKIPPED = "The first row skipped: "


class Fed(NamedTuple):
    """A batch, and what travels with it."""

    batch: Batch
    origin: Origin
    ids: dict[str, Texts]
    mark: Mark  # of the model, once the batch was indexed
    overfills: bool = False  # whether `Core.sweep` must come before the next batch is asked for

    @property
    def skipped(self) -> Flags:
        return self.origin.bad


@dataclass
class Feed:
    """Turns a source into batches for a model.

    A bad row raises, or with ``skip`` stays in its batch with no features and no label.
    """

    model: Core
    source: TableSource | SparseSource
    learning: bool = False  # whether new features and classes join the model
    labelled: bool = False
    labels: RawLabels | None = None  # given apart from the rows
    weights: Array | None = None
    ids: tuple[str, ...] = ()
    skip: bool = False
    strict: bool = False  # whether a new word among numbers or dates makes a row bad
    threads: int = 1
    known: int = 0  # the first rows, whose features have joined the model before
    rows: int = 0  # so far, bad ones included
    first_fault: str | None = None

    def __post_init__(self) -> None:
        self.novelty = matching.Novelty()
        self._intake: Intake | None = None
        self._eligible: Flags | None = None  # the groups whose values may be respelled
        self._turn, self._stopped = threading.Lock(), False
        self._last_sweep, self._stride = 0, MOST_SCORES  # a row, and how many to index at once
        size = self.source.size
        if not self.source.is_text_file and size is not None and size < _SMALL:
            self.threads = 1
        self.source.threaded = self.threads > 1

    def __iter__(self) -> Iterator[Fed]:
        jobs = self._jobs()
        try:
            may_block, overfills = self.source.size is None, attrgetter("overfills")
            yield from Pipeline(jobs, self._indexed, self.threads, may_block, overfills)
        finally:
            self.stop()
        if self._intake:
            self._intake.finish()
        for name, given in [
            ("labels", self.labels and self.labels.numbers),
            ("weights", self.weights),
        ]:
            if given is not None and len(given) != self.rows:
                raise _mismatch(name, len(given), self.source)

    def stop(self) -> None:
        """Make sure that no thread touches the model from now on."""
        with self._turn:
            self._stopped = True

    def remarks(self) -> list[str]:
        """Return what the user should know of how the source was read."""
        own = self._intake.notes() if self._intake else []
        notes = [f"{self.source.name}: {note}" for note in (*self.source.notes, *own)]
        return notes + ([FIRST_SKIPPED + self.first_fault] if self.first_fault else [])

    def alarms(self) -> list[str]:
        """Return those of the `remarks` that make the results doubtful."""
        own = self._intake.alarms() if self._intake else []
        return [f"{self.source.name}: {note}" for note in own]

    def _jobs(self) -> Jobs[Iterator[Rows]]:
        """Yield the work that needs no order."""
        model, source = self.model, self.source
        matching.require_matrix_fit(source, model.schema)
        if isinstance(source, SparseSource):
            matching.require_sparse_fit(source, model.schema)
            return (partial(self._crossed, job) for job in source.rows())
        kind = Intake
        if self.learning and source.may_lack_columns and model.schema.canonical:
            from ftrl.model.feeding.late_keys import GrowingIntake  # a run on CSV never loads it

            kind = GrowingIntake
        self._intake = kind(
            model, source, learning=self.learning, skip=self.skip, strict=self.strict
        )
        return self._intake.jobs(partial(self._besides, source))

    def _crossed(self, job: Callable[[], Rows]) -> Iterator[Rows]:
        return crossed_parts(job(), self.model.crosses)

    def _besides(self, source: TableSource, schema: Schema) -> Besides:
        return Besides(self._label(source, schema), self._weight(source, schema), self.ids)

    def _label(self, source: TableSource, schema: Schema) -> Wanted | None:
        if not self.labelled or self.labels is not None:
            return None
        if not (name := [*schema.named("label"), self.model.settings.label][0]):
            raise no_label(source)
        mode = AS_CATEGORY if self.model.labels.loss.classifies else AS_NUMBER
        return Wanted(column_named(source, name), mode)

    def _weight(self, source: TableSource, schema: Schema) -> str | None:
        if not (self.labelled and self.weights is None and (names := schema.named("weight"))):
            return None
        return names[0] if self.learning or source.find(names[0]) is not None else None

    def _indexed(self, parts: Iterator[Rows]) -> Iterator[Fed]:
        for rows in parts:
            start, count = 0, len(rows.features)
            while start < count:
                with self._turn:
                    if self._stopped:
                        return
                    stop = start + self._step()
                    part = rows if start == 0 and stop >= count else rows.part(slice(start, stop))
                    fed = self._up_to_sweep(self._index(part))
                start, self.rows = start + fed.batch.rows, self.rows + fed.batch.rows
                yield fed

    def _step(self) -> int:
        """Return how many rows to index at once. Those past a sweep are indexed twice."""
        model, most = self.model, MOST_SCORES // max(len(self.model.labels.classes), 1)
        if self.rows < self.known:
            return min(most, self.known - self.rows)
        if self.learning and model.eviction and len(model.vocabulary) > model.eviction.limit:
            return 1
        return min(most, self._stride)

    def _up_to_sweep(self, fed: Fed) -> Fed:
        """Cut a batch after the row that overfills the model."""
        eviction, batch = self.model.eviction, fed.batch
        if not (self.learning and eviction and fed.mark.extent.slots > eviction.limit):
            return fed
        rows, extent = batch.rows, fed.mark.extent
        if rows > 1:
            rows = int(batch.starts.searchsorted((batch.slots >= eviction.limit).argmax(), "right"))
            extent = extent._replace(slots=int(batch.slots[: batch.starts[rows]].max()) + 1)
        self._stride = max((self.rows + rows - self._last_sweep) * 9 // 8, _LEAST_STRIDE)
        self._last_sweep, first = self.rows + rows, slice(rows)
        ids = {name: texts.part(first) for name, texts in fed.ids.items()}
        mark = fed.mark._replace(extent=extent)
        return Fed(batch.part(0, rows), fed.origin.part(first), ids, mark, overfills=True)

    def _index(self, rows: Rows) -> Fed:
        model, origin, count = self.model, rows.origin, len(rows.features)
        here = slice(self.rows, self.rows + count)
        labels, weights = np.full(count, np.nan), np.ones(count)
        if self.labelled:
            raw = rows.labels if self.labels is None else self.labels.part(here)
            given = rows.weights if self.weights is None else self.weights[here]
            weights = weights if given is None else given
            if raw is None:
                raise no_label(self.source)
            for name, array in [("labels", raw.numbers), ("weights", weights)]:
                if len(array) != count:
                    raise _mismatch(name, here.start + len(array), self.source)
            origin.refuse(
                ~((weights >= 0) & (weights <= LARGEST_NUMBER)),
                lambda row: (
                    f"the weight is {'missing' if np.isnan(weights[row]) else weights[row]}. "
                    f"Give a number from 0 to {LARGEST_NUMBER:g}"
                ),
                model.settings.weight,
            )
            labels = self._encoded(raw, origin)
        if origin.bad.any():
            if not self.skip:
                origin.check()
            self.first_fault = self.first_fault or origin.fault
            labels, weights = np.where(origin.bad, np.nan, labels), np.where(origin.bad, 0, weights)
        if self.learning:
            model.schema = self._intake.schema if self._intake else model.schema
            teaching = ~np.isnan(labels) & (weights > 0) & (self.rows >= self.known)
            sparse, _ = model.vocabulary.index(rows.features, teaching, origin.bad)
        else:
            sparse, unseen = self._looked_up(rows)
            self.novelty.add(rows.features, unseen)
        offsets = np.zeros(count) if rows.offsets is None else rows.offsets
        if not self.learning and model.settings.shift:
            offsets = offsets + model.settings.shift
        batch = Batch(*sparse, labels, weights, offsets)
        return Fed(batch, origin, rows.ids, model.mark())

    def _encoded(self, raw: RawLabels, origin: Origin) -> Array:
        labels, settings, was_bad = self.model.labels, self.model.settings, origin.bad.any()
        numbers = labels.encode(raw, origin, settings.label, self.learning)
        is_guess = labels.loss.two_classes and not (settings.loss or settings.positive)
        if origin.fault and is_guess and self.learning and not (self.skip or was_bad):
            error = OtherLoss(origin.fault)
            if loss := labels.loss_that_fits(raw, origin.bad):
                error.loss = loss
                raise error
        return numbers

    def _looked_up(self, rows: Rows) -> tuple[Sparse, Ints]:
        """Index rows that are not learned, with their unknown categories respelled."""
        vocabulary, features, bad = self.model.vocabulary, rows.features, rows.origin.bad
        if not (self._intake and self.model.schema.canonical):
            return vocabulary.index(features, False, bad)
        features = vocabulary.as_looked_up(features)
        missed = np.empty(features.starts[-1] - features.starts[0] + 1, np.int64)
        missed[0] = 0
        found = vocabulary.index(features, False, bad, missed)
        if missed[0]:
            from ftrl.features.respelling import eligible_groups, respelled

            if self._eligible is None:
                self._eligible = eligible_groups(vocabulary, self.model.schema)
            if respelled(vocabulary, self._eligible, features, missed):
                return vocabulary.index(features, False, bad)
        return found


def _mismatch(name: str, count: int, source: TableSource | SparseSource) -> FtrlError:
    return FtrlError(f"got {count} {name}, but {source.name} has a different number of rows")
