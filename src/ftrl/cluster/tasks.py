"""What workers run. A task changes none of its arguments, so Dask may run it again."""

import contextlib
import copy
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from ftrl.cluster.allocator import reusing_memory
from ftrl.cluster.plan import Share
from ftrl.errors import FtrlError, naming_flags
from ftrl.io.base import FileSize
from ftrl.learners.abilities import LooksAgain, Settles
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.editing.merging import merge_into
from ftrl.model.feeding.feed import FIRST_SKIPPED
from ftrl.model.file.contents import packed, unpacked
from ftrl.model.inspecting import effects
from ftrl.model.metrics import Metrics, Summary
from ftrl.model.order.choice import Order, choose_order
from ftrl.model.order.starting import start_on
from ftrl.model.scorer import Scorer
from ftrl.model.scoring import Scoring
from ftrl.model.training.giveaway import giveaway
from ftrl.model.training.observers import Figures, Progress
from ftrl.model.training.repeats import key_if_telling
from ftrl.model.training.run import Run, is_empty


class Counts(NamedTuple):
    """Rows done and left out. The notes name flags, as only the client knows who reads them."""

    rows: int = 0
    skipped: int = 0
    unlabelled: int = 0
    notes: tuple[str, ...] = ()

    def plus(self, other: "Counts") -> "Counts":
        """Add up the rows, and keep each note once."""
        notes: dict[str, str] = {}
        for note in (*self.notes, *other.notes):
            notes.setdefault(FIRST_SKIPPED if note.startswith(FIRST_SKIPPED) else note, note)
        left_out = self.skipped + other.skipped, self.unlabelled + other.unlabelled
        return Counts(self.rows + other.rows, *left_out, tuple(notes.values()))


@dataclass(frozen=True)
class Outcome:
    """A model, and how the rows behind it went."""

    model: bytes  # as in its file
    metrics: Metrics | None = None
    counts: Counts = field(default_factory=Counts)
    learners: frozenset[int] = frozenset()  # the shares that held rows

    def __sizeof__(self) -> int:
        return len(self.model)


class Place(NamedTuple):
    """Which of a round's shares a worker has."""

    number: int
    has_company: bool
    is_whole: bool = False  # the share is all the rows of the run


def scorer_of(contents: bytes) -> Scorer:
    return Scorer(unpacked(contents))


def keys_of(contents: bytes, paths: list[str]) -> list[str | None]:
    model = unpacked(contents)
    return [key_if_telling(model, path) for path in paths]


def order_of(first: bytes, paths: list[str]) -> Order:
    model = unpacked(first)
    return choose_order(model, Data(paths), thorough=True, is_first=not model.rows)


def begin(first: bytes, paths: list[str], forget: bool, order: Order) -> Outcome:
    """Read the roles and the loss from the first rows, once, so that all workers agree on them."""
    model = unpacked(first)
    for path in paths:
        with contextlib.closing(model.open(path)) as source:
            if path is paths[-1] or not is_empty(source):
                start_on(model, source, Data(paths), order)
                break
    if order.shuffled:
        model.adopt(replace(model.settings, shuffle=True))
    if forget:
        schema, labels, history = model.schema, model.labels, model.history
        model.reset(model.settings)
        model.begin(schema, labels)
        model.history = history
    return Outcome(packed(model))


def measure(contents: bytes, paths: list[str], reading: dict[str, Any]) -> list[FileSize]:
    model, sizes = unpacked(contents), []
    for path in paths:
        with contextlib.closing(model.open(path, **reading)) as source:
            sizes.append(source.measure())
    return sizes


@reusing_memory()
def learn(
    base: Outcome, share: Share, place: Place, threads: int | None, topic: str | None
) -> Outcome:
    """Go on from ``base`` with a share."""
    model = unpacked(base.model)
    if place.has_company and isinstance(model.state, Settles):
        model.state.settle()
    if place.has_company and model.eviction:
        model.eviction.hold(model.state.crossed_count)
    return _learned(model, base, share, place, threads, topic)


@reusing_memory()
def look_again(
    base: Outcome, earlier: Share, last: Share, threads: int | None, topic: str | None
) -> Outcome:
    """Learn the last rows, and take a second look at them and at some that ``base`` has learned."""
    model = unpacked(base.model)
    state = model.state
    assert isinstance(state, LooksAgain)
    state.watch()
    reading = Run(model, Data(earlier), threads=_threads(threads), skip_first=sys.maxsize)
    with contextlib.closing(reading.batches(1)) as batches:
        for batch, _, _ in batches:
            state.recall(batch)
    return _learned(model, base, last, Place(0, False), threads, topic)


def _learned(
    model: Core, base: Outcome, share: Share, place: Place, threads: int | None, topic: str | None
) -> Outcome:
    """Learn a share of the rows.

    Only worker 0 keeps the metrics of ``base``, so that a join counts them once.
    """
    kept = base if place.number == 0 else Outcome(b"")
    history, learned = list(model.history), dict(model.learned)
    figures = Figures(model, _reporter(topic), copy.deepcopy(kept.metrics))
    run = Run(model, Data(share), threads=_threads(threads), is_whole=place.is_whole)
    run.observers = [figures]
    counts = _counted(run.go, model, share, {})
    model.history, model.summary = history, None  # the history decides how files are opened
    model.learned = learned
    learners = kept.learners | ({place.number} if run.done else set())
    return Outcome(packed(model), figures.metrics, kept.counts.plus(counts), learners)


@reusing_memory()
def join(base: Outcome, ours: Outcome, theirs: Outcome, ends_round: bool = False) -> Outcome:
    """Join two models that went on from ``base``."""
    model, common = unpacked(ours.model), unpacked(base.model)
    history = model.history
    merge_into(model, unpacked(theirs.model), common)
    if ends_round and isinstance(model.state, Settles):
        model.state.unsettle(common.state)  # type: ignore[arg-type]
    if ends_round:
        model.sweep_if_due()
    model.history = history
    metrics = copy.deepcopy(ours.metrics or theirs.metrics)
    if metrics and ours.metrics and theirs.metrics:
        metrics.merge(theirs.metrics)
    counts = ours.counts.plus(theirs.counts)
    return Outcome(packed(model), metrics, counts, ours.learners | theirs.learners)


def described(outcome: Outcome, sample: Share) -> Outcome:
    """Measure the columns' effects on a sample of the rows, as one machine does."""
    model = unpacked(outcome.model)
    for fed in Scoring(model, sample, labelled=True, on_error="skip", threads=1):
        model.sample.add(fed.batch, model.state.score(fed.batch))
    effects.recorded(model)
    leak = outcome.metrics and giveaway(model, outcome.metrics.summary())
    counts = outcome.counts.plus(Counts(notes=(leak,) if leak else ()))
    return replace(outcome, model=packed(model), counts=counts)


@reusing_memory()
def predict(
    scorer: Scorer, share: Share, suffix: str, reading: dict[str, Any], options: dict[str, Any]
) -> tuple[bytes, Counts]:
    """Return a share's predictions, as a file with this suffix would hold them."""
    options = {**options, **reading, "threads": _threads(options.get("threads"))}
    with tempfile.TemporaryDirectory(prefix="ftrl-predict-") as folder:
        path = Path(folder, "predictions" + suffix)
        job = partial(scorer.write_predictions, share, path, **options)
        counts = _counted(job, scorer.core, share, reading)
        return path.read_bytes(), counts


def _threads(threads: int | None) -> int:
    return threads or min(int(distributed.get_worker().state.nthreads), 6)


def _reporter(topic: str | None) -> Progress | None:
    if topic is None:
        return None
    worker, last = distributed.get_worker(), -1.0
    task = worker.get_current_task()

    def report(_source: Any, rows: int, _loss: float | None) -> None:
        nonlocal last
        if time.monotonic() - last > 0.5:
            last = time.monotonic()
            worker.log_event(topic, (task, rows))

    return report


def _counted(
    job: Callable[[], Summary], model: Core, share: Share, reading: dict[str, Any]
) -> Counts:
    """Do a job on a share. Its errors and notes count lines from the top of the file."""

    def placed(message: str) -> str:
        for shard in share:
            if found := re.search(rf"{re.escape(shard.path)}, (?:line|row) (\d+)", message):
                with contextlib.closing(model.open(shard, **reading)) as source:
                    number = source.number_in_file(int(found[1]))
                return f"{message[: found.start(1)]}{number}{message[found.end(1) :]}"
        return message

    with naming_flags():
        try:
            done = job()
        except FtrlError as error:
            error.args, error.__notes__ = (placed(str(error)),), []
            raise
    return Counts(done.rows, done.skipped, done.unlabelled, tuple(map(placed, done.notes)))
