"""What a model is made of, and the upkeep that the training loop needs."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.features.indexing import CAPACITY
from ftrl.features.schema import Schema, named_features
from ftrl.features.vocabulary import Extent, Vocabulary
from ftrl.io.base import HEAD_ROWS, SparseSource, TableSource
from ftrl.io.batches import Group, RawLabels
from ftrl.io.opening import open_source
from ftrl.learners.base import Batch, State, cap_for
from ftrl.model.columns import crosses_of, first_labels, infer_schema
from ftrl.model.feed import MOST_SCORES
from ftrl.model.labels import Labels
from ftrl.model.metrics import Summary
from ftrl.model.settings import Settings

# How far the features and classes had come, and the settings if the model had not started.
Mark = tuple[Extent, int, Settings | None]
MOST_FEATURES = 10_000_000  # by default


class Core:
    """Settings, columns, labels, features, the learner's state and the history of its runs."""

    def reset(self, settings: Settings) -> None:
        """Forget everything, and take these settings."""
        self.settings, self.started = settings, False
        self.schema = Schema()
        self.labels = Labels(settings.loss_named(settings.loss or "logistic"))
        self.crosses: list[Group] = []
        self.vocabulary = Vocabulary(settings.max_features or MOST_FEATURES, settings.intercept)
        self.state: State
        self.rows = 0  # that have been through the learner
        self.history: list[dict[str, Any]] = []  # for each run: its files, rows, passes and curve
        self.summary: Summary | None = None  # of the latest run
        self.unfinished: dict[str, Any] | None = None  # in a checkpoint: how far its run had come
        self._lock = getattr(self, "_lock", None) or threading.RLock()
        self._single: Any = None

    def adopt(self, settings: Settings) -> None:
        """Take settings that differ only in the options of a run."""
        self.settings = settings
        self.vocabulary.counts[CAPACITY] = settings.max_features or MOST_FEATURES

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Hold the model still. One that has learned nothing scores every row 0."""
        with self._lock:
            if not self.started:
                self.state = self.settings.start(self.labels.loss)
                self.make_room()
            yield

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the model for an edit outside the training loop."""
        with self.frozen():
            self._single = None
            yield

    def open(self, data: Any, prompt: bool = False, **reading: Any) -> TableSource | SparseSource:
        settings = self.settings
        known = list(self.schema.roles) or [name for name in [settings.label] if name]
        given = {name: value for name, value in reading.items() if value not in (None, ())}
        first_run = not (self.history or given)
        return open_source(
            data,
            settings.reading,
            known,
            prompt,
            None if first_run else given,
            self.schema.notation,
        )

    def start(self, source: TableSource | SparseSource, labels: RawLabels | None) -> None:
        """Read the loss, and the roles unless a replay has set them, from the first source."""
        if not self.started:
            schema = self.schema if self.schema.roles else infer_schema(source, self.settings)
            first = (
                first_labels(source, schema) if labels is None else labels.part(slice(HEAD_ROWS))
            )
            self.begin(schema, Labels.infer(first, self.settings))

    def begin(self, schema: Schema, labels: Labels) -> None:
        self.crosses = crosses_of(self.settings, schema)
        self.state = self.settings.start(labels.loss)
        self.schema, self.labels, self.started = schema, labels, True
        most = self.settings.max_features or cap_for(MOST_FEATURES, len(labels.classes))
        self.adopt(replace(self.settings, max_features=most))
        self.vocabulary.numbers(self.crosses, learning=True)
        self.name_linear_columns(schema, learning=True)
        self.make_room(len(labels.classes))

    def name_linear_columns(self, schema: Schema, learning: bool) -> None:
        if learning and (linear := schema.named("linear")):
            self.vocabulary.index(named_features(linear), learning)

    def make_room(self, classes: int = 1) -> None:
        outputs = max(classes if self.labels.loss.many_classes else 1, self.state.outputs)
        self.state.make_room(len(self.vocabulary), self.vocabulary.groups, outputs)

    def stretches(self, batch: Batch, start: int = 0) -> Iterator[tuple[int, int, int]]:
        """Cut a batch where a new class first appears. Yield each part's ends and its outputs."""
        outputs = self.state.outputs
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
        return (
            self.vocabulary.extent,
            len(self.labels.classes),
            None if self.started else self.settings,
        )

    def roll_back(self, mark: Mark) -> None:
        """Forget the features and classes that were read ahead of the learner."""
        extent, classes, unstarted = mark
        if unstarted:
            self.reset(unstarted)
        else:
            self.vocabulary.truncate(extent)
            del self.labels.classes[classes:]

    def record(self, run: dict[str, Any], summary: Summary | None = None) -> None:
        """Add a run to the history. Runs without files cannot be replayed, so they are joined."""
        if summary is not None:
            self.summary, run["curve"] = summary, summary.curve
        if single := self.rows - run["rows"] - sum(earlier["rows"] for earlier in self.history):
            self._extend_history({"files": [], "rows": single})
        self._extend_history(run)

    def _extend_history(self, run: dict[str, Any]) -> None:
        if not run["files"] and self.history and not self.history[-1]["files"]:
            self.history[-1] = {**self.history[-1], "rows": self.history[-1]["rows"] + run["rows"]}
        else:
            self.history.append(run)
