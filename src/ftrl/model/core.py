"""What a model is made of, and the upkeep that the training loop needs."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl.features.assembly import named_features
from ftrl.features.crosses import parents_of
from ftrl.features.extras import KeyRules
from ftrl.features.schema import Schema
from ftrl.features.vocabulary import Extent, Vocabulary
from ftrl.intervals.calibration import Calibration
from ftrl.io.base import HEAD_ROWS, SparseSource, TableSource
from ftrl.io.batches import UNGROUPED, Group, RawLabels
from ftrl.io.cells.converting import name_tokens
from ftrl.io.opening import is_one_row, open_source
from ftrl.io.reading import is_given
from ftrl.learners.abilities import Evicts, GivesIntervals
from ftrl.learners.base import Batch, State, cap_for
from ftrl.model.columns import crosses_of, factor_columns, first_labels, infer_schema
from ftrl.model.eviction import Eviction
from ftrl.model.history import RunRecord, Unfinished, extended
from ftrl.model.labels import Labels
from ftrl.model.locks import Lock
from ftrl.model.metrics import Summary
from ftrl.model.row_sketch import RowSketch
from ftrl.model.sample import RowSample
from ftrl.model.settings import Settings
from ftrl.options import refuse_idle

MOST_FEATURES = 10_000_000  # by default
MOST_SCORES = 1 << 21  # in a batch: its rows times the classes


class Mark(NamedTuple):
    """What `Core.roll_back` needs to undo a failed batch: the counts of features and classes."""

    extent: Extent  # of the vocabulary
    classes: int
    schema: Schema
    unstarted: Settings | None = None  # the settings, if the model had not started


class Core:
    """Settings, columns, labels, features, the learner's state and the history of its runs.

    `ftrl.Model` holds one, and shows users only what they call.
    """

    def __init__(self, settings: Settings) -> None:
        self.lock = Lock()
        # False while replaying an old model, whose new values shared a slot once it was full.
        self.evicts = True
        self.reset(settings)

    @property
    def feature_count(self) -> int:
        if not self.started:
            return len(self.vocabulary)
        own = self.state.own_count if isinstance(self.state, Evicts) else self.state.crossed_count
        return len(self.vocabulary) + own - self.state.spare_slots

    @property
    def classes(self) -> list[str]:
        return list(self.labels.classes)

    def reset(self, settings: Settings) -> None:
        """Forget everything, and take these settings."""
        self.settings, self.started = settings, False
        self.schema = Schema()
        self.labels = Labels(settings.loss_named(settings.loss or "logistic"))
        self.crosses: list[Group] = []
        self.vocabulary = Vocabulary(settings.max_features or MOST_FEATURES, settings.intercept)
        self.state: State
        self.calibration: Calibration | None = None  # of an amount's errors
        self.eviction: Eviction | None = None  # once it has started, if its learner can evict
        self.rows = 0  # that have been through the learner
        self.history: list[RunRecord] = []
        self.learned: dict[str, int] = {}  # how often, by a key for each whole file or table
        self.first_classes = 0  # how many the model started with
        self.summary: Summary | None = None  # of the latest run
        self.sketch = RowSketch()  # of the rows learned, if the learner tunes itself
        self.sample = RowSample()  # of the rows learned since the model was made or loaded
        self.effects: dict[str, Any] = {}  # see `ftrl.model.inspecting.effects.recorded`
        self.unfinished: Unfinished | None = None  # in a checkpoint
        # Changes the columns of a resumed model, once its next source is open.
        self.change: Callable[[Core, TableSource | SparseSource], None] | None = None

    def adopt(self, settings: Settings) -> None:
        """Take settings that differ only in the options of a run."""
        self.settings, cap = settings, settings.max_features or MOST_FEATURES
        if self.eviction:
            self.eviction.set_cap(cap)
        elif self.started and self.evicts and isinstance(self.state, Evicts):
            self.eviction = Eviction(self.vocabulary, self.state, cap)
        else:
            self.vocabulary.limit(cap)

    def sweep(self, slots: int | None = None, fades: bool = True) -> Ints:
        """Evict what must go, given the vocabulary's size as of the last row learned.

        Return each slot's new number, or -1. The count of its uses ``fades``.
        """
        assert self.eviction
        slots = len(self.vocabulary) if slots is None else slots
        self.state.make_room(slots, self.vocabulary.groups, self.state.outputs)
        numbers = self.eviction.sweep(slots, fades)
        self.state.make_room(len(self.vocabulary), self.vocabulary.groups, self.state.outputs)
        if self.calibration:
            self.calibration.renumber(numbers)
        self.sample.renumber(numbers)
        return numbers

    def sweep_if_due(self) -> None:
        if self.eviction and self.eviction.is_due:
            self.sweep()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Hold the model still. One that has learned nothing scores every row 0."""
        with self.lock:
            if not self.started:
                self.state = self.settings.start(self.labels.loss)
                self.make_room()
            yield

    def for_scoring(self) -> "Core":
        """Return a core that shares this one's arrays, for one thread that only scores."""
        other = copy.copy(self)
        other.vocabulary, other.state = copy.copy(self.vocabulary), self.state.for_scoring()
        return other

    def is_one_row(self, data: Any) -> bool:
        """Tell a dict of values from a dict of columns. A list may be either."""
        if not isinstance(data, Mapping):
            return False
        bags = (
            self.schema.named("list")
            if self.schema.roles
            else {g.column for g in self.vocabulary.groups}
        )
        others = {key: value for key, value in data.items() if key not in bags}
        return is_one_row(data) or (bool(others) and is_one_row(others))

    def open(self, data: Any, prompt: bool = False, **reading: Any) -> TableSource | SparseSource:
        settings = self.settings
        known = list(self.schema.roles) or [name for name in [settings.label] if name]
        given = {name: value for name, value in reading.items() if is_given(value)}
        first_run = not (self.history or given)
        source = open_source(
            [data] if self.is_one_row(data) else data,
            settings.reading,
            known,
            prompt,
            None if first_run else given,
            self.schema.notation,
        )
        if isinstance(source, SparseSource):
            is_new = not self.started and not self.schema.roles and source.width
            if (is_new and settings.learner.reads_matrices_as_tables) or self.schema.is_of_matrix:
                return source.as_table() or source
        return source

    def start(self, source: TableSource | SparseSource, labels: RawLabels | None) -> None:
        """Read the loss, and the roles unless a replay has set them, from the first source."""
        change, self.change = self.change, None
        if change:
            change(self, source)
        if not self.started:
            schema = self.schema if self.schema.roles else infer_schema(source, self.settings)
            first = (
                first_labels(source, schema) if labels is None else labels.part(slice(HEAD_ROWS))
            )
            names = [
                name for name in schema.named("label") if name in getattr(source, "columns", ())
            ]
            declared = isinstance(source, TableSource) and any(map(source.holds_classes, names))
            self.begin(schema, Labels.infer(first, self.settings, declared))

    def begin(self, schema: Schema, labels: Labels) -> None:
        if self.settings.passes == 1:  # a later run may have it, as the factors are then there
            refuse_idle("with --passes 1", factors=self.settings.factors)
        self.crosses = crosses_of(self.settings, schema)
        factor_columns(self.settings, schema)
        self.state = self.settings.start(labels.loss)
        self.schema, self.labels, self.started = schema, labels, True
        self.first_classes, self.calibration = len(labels.classes), self.new_calibration()
        most = self.settings.max_features or cap_for(MOST_FEATURES, len(labels.classes))
        self.adopt(replace(self.settings, max_features=most))
        self.vocabulary.numbers(self.crosses, learning=True)
        self.name_linear_columns(schema, learning=True)
        self.make_room(len(labels.classes))

    def retired(self) -> Flags:
        """Return, for each slot, whether its column has been dropped."""
        vocabulary, dropped = self.vocabulary, self.schema.named("ignore")
        groups = (parents_of(g) if g.crossed else [g] for g in vocabulary.groups)
        is_dropped = [any(parent.column in dropped for parent in parents) for parents in groups]
        retired: Flags = np.array(is_dropped)[vocabulary.owners]
        linear = vocabulary.slots_of(UNGROUPED, name_tokens(dropped)[0])
        retired[linear[linear >= 0]] = True
        return retired

    def key_rules(self) -> KeyRules:
        """Return how the keys of a record that are no columns are read."""
        if self.schema.roles:
            return KeyRules(self.schema.canonical)
        return KeyRules(nested=self.vocabulary.namespaces())

    def name_linear_columns(self, schema: Schema, learning: bool) -> None:
        if learning and (linear := schema.named("linear")):
            self.vocabulary.index(named_features(linear), learning)

    def new_calibration(self) -> Calibration | None:
        """Return an empty one, unless the labels are classes or the learner has exact intervals."""
        loss = self.labels.loss
        needs_none = loss.classifies or isinstance(self.state, GivesIntervals)
        return None if needs_none else Calibration(loss)

    def make_room(self, classes: int = 1) -> None:
        outputs = max(classes if self.labels.loss.many_classes else 1, self.state.outputs)
        self.state.make_room(len(self.vocabulary), self.vocabulary.groups, outputs)
        self.vocabulary.bin_ranges = self.state.bin_ranges

    def stretches(self, batch: Batch) -> Iterator[tuple[int, int, int]]:
        """Cut a batch where a new class first appears. Yield each part's ends and its outputs."""
        start, outputs = 0, self.state.outputs
        while start < batch.rows:
            stop = batch.rows
            if self.labels.loss.many_classes:
                outputs = int(np.fmax(outputs, batch.labels[start] + 1))
                new = batch.labels[start:] >= outputs
                stop = start + int(new.argmax()) if new.any() else stop
                stop = min(stop, start + MOST_SCORES // outputs)
            yield start, stop, outputs
            start = stop

    def mark(self) -> Mark:
        return Mark(
            self.vocabulary.extent,
            len(self.labels.classes),
            self.schema,
            None if self.started else self.settings,
        )

    def roll_back(self, mark: Mark) -> None:
        """Forget the features and classes that were read ahead of the learner."""
        extent, classes, schema, unstarted = mark
        if unstarted:
            self.reset(unstarted)
        else:
            self.vocabulary.truncate(extent)
            self.schema = schema
            if self.eviction:
                self.eviction.roll_back()
            del self.labels.classes[classes:]

    def record(self, run: RunRecord) -> None:
        """Add a run to the history, after any rows that were learned one at a time before it."""
        if single := self.rows - run.rows - sum(earlier.rows for earlier in self.history):
            self.history = extended(self.history, RunRecord(single))
        self.history = extended(self.history, run)
