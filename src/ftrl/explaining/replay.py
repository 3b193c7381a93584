"""Playing a model's training again, row for row."""

import copy
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.errors import FtrlError
from ftrl.explaining.linear import LinearPart
from ftrl.explaining.training_data import PastRun, TrainingData
from ftrl.io.files.paths import fingerprint
from ftrl.io.opening import is_path
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.order.choice import Order
from ftrl.model.settings import Settings
from ftrl.model.training.observers import Observer, Position, Progress
from ftrl.model.training.run import Learn, Run

# Learns rows, given their places among all training rows and whether they are new to the model.
Visit = Callable[[Batch, Ints, bool], Any]


def _checked(run: Run, past_run: PastRun, data: TrainingData) -> None:
    """Do a run, and refuse files that are not those of the past run."""

    def check(found: Iterator[str | None]) -> None:
        for part, wanted, actual in zip(past_run.parts, past_run.fingerprints, found, strict=False):
            if wanted not in (None, actual):
                raise data.changed(part) from None

    try:
        run.go()
    except FtrlError as error:  # a changed file may fail in any way before its end is reached
        check(fingerprint(part) if is_path(part) else None for part in past_run.parts)
        raise type(error)(str(error)) from None
    check(file.fingerprint for file in run.files)


class _Reporter(Observer):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def advanced(self, position: Position) -> None:
        self._progress(position.source, position.rows, None)


def _placed(visit: Visit, first_place: int, is_new: bool) -> Learn:
    return lambda rows, places, number: visit(rows, first_place + places, is_new and number == 0)


@dataclass(frozen=True)
class Replay:
    """How training is played again."""

    threads: int
    progress: Progress | None = None

    def play(
        self, model: Core, data: TrainingData, learn: Visit | None = None
    ) -> list[tuple[str, int]]:
        """Take a model through its training data. Return each file's name and number of rows.

        Files that are learned again keep their rows' places.
        """
        files: list[tuple[str, int]] = []
        firsts: dict[Any, int] = {}
        for past_run in data.past_runs:
            model.adopt(Settings.of(model.settings.options() | dict(past_run.options)))
            key = tuple(part if is_path(part) else id(part) for part in past_run.parts)
            is_new = key not in firsts
            first_place = firsts.setdefault(key, sum(rows for _, rows in files))
            run = Run(
                model,
                Data(past_run.parts, past_run.labels, past_run.weights),
                threads=self.threads,
                order=Order(past_run.shuffled),
                observers=[_Reporter(self.progress)] if self.progress else [],
                learn=learn and _placed(learn, first_place, is_new),
            )
            _checked(run, past_run, data)
            if is_new:
                named = [(str(part), file.rows) for part, file in zip(key, run.files, strict=False)]
                files += named if len(named) == len(key) else [("the data", run.rows)]
        return files

    def both(self, first: "Job", second: "Job") -> tuple[Core, Core]:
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

    def verified(self, model: Core, data: TrainingData) -> None:
        """Check data that was given in the place of the recorded files.

        Training on it must give the same model.
        """
        if data.has_stand_ins:
            twin = twin_of(model, data)
            self.play(twin, data)
            require_same(twin, model, data)


Job = Callable[[Replay], Core]


def twin_of(model: Core, data: TrainingData) -> Core:
    """Return an untrained model with the settings and columns of ``model``, ready for a replay."""
    twin = Core(Settings.of(model.settings.options() | dict(data.past_runs[0].options)))
    twin.evicts = not model.vocabulary.extent.shared
    many = model.labels.loss.many_classes
    twin.schema = model.schema.without(model.schema.late)  # other rows may suggest other roles
    # Only a first run over many rows took its classes from them, as the replay will.
    first_was_a_run = bool(model.history) and model.history[0].options is not None
    if data.past_runs[0].shuffled:  # its loss and classes came from all over its rows
        labels = copy.deepcopy(model.labels)
        del labels.classes[model.first_classes :]
        twin.begin(twin.schema, labels)
    elif data.has_stand_ins and not (many and first_was_a_run):
        labels = copy.deepcopy(model.labels)
        labels.classes = [] if many else labels.classes
        twin.begin(twin.schema, labels)
    return twin


def require_same(twin: Core, model: Core, data: TrainingData) -> None:
    """Refuse a replay that did not end at the model."""
    if not twin.started:
        raise data.mismatch()
    ours, theirs = LinearPart(twin).weights, LinearPart(model).weights
    size = np.abs(theirs).max(initial=0.0)
    if ours.shape != theirs.shape or np.abs(ours - theirs).max(initial=0.0) > 1e-9 * size:
        raise data.mismatch()
