"""Playing a model's training again, row for row."""

import copy
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.errors import FtrlError
from ftrl.explaining.linear import Linear
from ftrl.explaining.training_data import Course, Lesson
from ftrl.io.files.paths import fingerprint
from ftrl.io.opening import is_path
from ftrl.learners.base import Batch
from ftrl.model.feed import Fed
from ftrl.model.metrics import Summary
from ftrl.model.model import Model
from ftrl.model.settings import Settings
from ftrl.model.training.run import Progress, Run

# Learns rows, given their places among all training rows and whether they are new to the model.
Learn = Callable[[Batch, Ints, bool], Any]


class _Rerun(Run):
    """A run that checks its files, keeps no metrics, and hands its rows to ``learn``."""

    lesson: Lesson
    course: Course
    learn: Learn | None
    first_place = rows = 0
    is_new = True

    def batches(self, number: int) -> Generator[tuple[Batch, Fed | None, Ints | None], None, None]:
        self.rows, self._new = 0, self.is_new and number == 0
        with closing(super().batches(number)) as batches:
            for batch, fed, order in batches:
                in_order = np.arange(self.rows, self.rows + batch.rows)
                self._places = self.first_place + (in_order if order is None else order)
                self.rows += batch.rows
                yield batch, fed, order

    def go(self) -> Summary:
        try:
            summary = super().go()
        except FtrlError as error:  # a changed file may fail in any way before its end is reached
            self._check(fingerprint(part) if is_path(part) else None for part in self.parts)
            raise type(error)(str(error)) from None
        self._check(file["fingerprint"] for file in self.files)
        return summary

    def _check(self, found: Iterator[str | None]) -> None:
        for part, wanted, actual in zip(self.parts, self.lesson.fingerprints, found, strict=False):
            if wanted not in (None, actual):
                raise self.course.changed(part) from None

    def _learn(self, batch: Batch, fed: Fed | None, first_pass: bool) -> None:
        super()._learn(batch, fed, first_pass=False)

    def learn_rows(self, rows: Batch) -> Any:
        places, self._places = np.split(self._places, [rows.rows])
        return self.learn(rows, places, self._new) if self.learn else super().learn_rows(rows)


@dataclass(frozen=True)
class Replay:
    """How courses are played again."""

    threads: int
    progress: Progress | None = None

    def play(
        self, model: Model, course: Course, learn: Learn | None = None
    ) -> list[tuple[str, int]]:
        """Take a model through a course. Return each file's name and number of rows.

        Files that are learned again keep their rows' places.
        """
        files: list[tuple[str, int]] = []
        firsts: dict[Any, int] = {}
        for lesson in course.lessons:
            model.adopt(Settings.of(model.settings.options() | dict(lesson.options)))
            run = _Rerun(model, lesson.parts, lesson.labels, lesson.weights, self.threads)
            key = tuple(part if is_path(part) else id(part) for part in lesson.parts)
            run.lesson, run.course, run.learn, run.progress = lesson, course, learn, self.progress
            run.is_new = key not in firsts
            run.first_place = firsts.setdefault(key, sum(rows for _, rows in files))
            model.run(run)
            if run.is_new:
                named = [
                    (str(part), file["rows"]) for part, file in zip(key, run.files, strict=False)
                ]
                files += named if len(named) == len(key) else [("the data", run.rows)]
        return files

    def both(self, first: "Job", second: "Job") -> tuple[Model, Model]:
        """Make two models. Learning is sequential, so with threads to spare they go at once."""
        if self.threads == 1:
            return first(self), second(self)
        stopped = threading.Event()

        def obey(*_: Any) -> None:
            if stopped.is_set():
                raise CancelledError

        with ThreadPoolExecutor(1) as pool:
            try:
                other = pool.submit(second, Replay(self.threads // 2, obey))
                return first(Replay(self.threads // 2, self.progress)), other.result()
            finally:
                stopped.set()

    def verified(self, model: Model, course: Course) -> None:
        """Refuse stand-ins for a model's data unless training on them gives the model back."""
        if course.has_stand_ins:
            twin = twin_of(model, course)
            self.play(twin, course)
            require_same(twin, model, course)


Job = Callable[[Replay], Model]


def twin_of(model: Model, course: Course) -> Model:
    """Return a model as ``model`` was before its first row."""
    twin = Model.__new__(Model)
    twin.reset(Settings.of(model.settings.options() | dict(course.lessons[0].options)))
    many = model.labels.loss.many_classes
    twin.schema = copy.deepcopy(model.schema)  # other rows, or another version, may suggest others
    # Only a first run over many rows took its classes from them, as the replay will.
    first_was_a_run = bool(model.history) and "passes" in model.history[0]
    if course.has_stand_ins and not (many and first_was_a_run):
        labels = copy.deepcopy(model.labels)
        labels.classes = [] if many else labels.classes
        twin.begin(twin.schema, labels)
    return twin


def require_same(twin: Model, model: Model, course: Course) -> None:
    """Refuse a replay that did not end at the model."""
    if not twin.started:
        raise course.mismatch()
    ours, theirs = Linear(twin).weights, Linear(model).weights
    size = np.abs(theirs).max(initial=0.0)
    if ours.shape != theirs.shape or np.abs(ours - theirs).max(initial=0.0) > 1e-9 * size:
        raise course.mismatch()
