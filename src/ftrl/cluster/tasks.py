"""What workers run. A task changes none of its arguments, so Dask may run it again."""

import contextlib
import copy
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from ftrl.cluster.allocator import reusing_memory
from ftrl.cluster.plan import Share
from ftrl.errors import FtrlError
from ftrl.io.base import FileSize
from ftrl.learners.abilities import Settles
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.feed import FIRST_SKIPPED
from ftrl.model.file.contents import packed, unpacked
from ftrl.model.merging import merge_into
from ftrl.model.metrics import Metrics, Summary
from ftrl.model.order.choice import Order, choose_order
from ftrl.model.scorer import Scorer
from ftrl.model.training.observers import Figures, Progress
from ftrl.model.training.run import Run


@dataclass(frozen=True)
class Outcome:
    """A model, and how the rows behind it went."""

    model: bytes  # as in its file
    metrics: Metrics | None = None
    counts: Summary = field(default_factory=Summary)  # the rows left out, and the notes
    learners: frozenset[int] = frozenset()  # the shares that held rows

    def __sizeof__(self) -> int:
        return len(self.model)


class Place(NamedTuple):
    """Which of a round's shares a worker has."""

    number: int
    has_company: bool


def scorer_of(contents: bytes) -> Scorer:
    return Scorer(unpacked(contents))


def order_of(first: bytes, paths: list[str]) -> Order:
    return choose_order(unpacked(first), Data(paths))


def begin(first: bytes, path: str, forget: bool, order: Order) -> Outcome:
    """Read the roles and the loss from the first file, once, so that all workers agree on them."""
    model = unpacked(first)
    with contextlib.closing(model.open(path)) as source:
        model.start(source, order.labels)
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
    """Go on from ``base`` with a share. The worker in place 0 also carries its figures on."""
    model, kept = unpacked(base.model), base if place.number == 0 else Outcome(b"")
    if place.has_company and isinstance(model.state, Settles):
        model.state.settle(True)
    history, metrics = list(model.history), copy.deepcopy(kept.metrics)
    figures = Figures(model, _reporter(topic), metrics)
    run = Run(model, Data(share), threads=_threads(threads), observers=[figures])
    with _faults_placed(model, share, {}) as notes:
        counts = run.go()
        notes += counts.notes
    counts.notes = notes
    model.history, model.summary = history, None  # the history decides how files are opened
    learners = kept.learners | ({place.number} if run.done else set())
    return Outcome(packed(model), figures.metrics, added(kept.counts, counts), learners)


@reusing_memory()
def join(base: Outcome, ours: Outcome, theirs: Outcome) -> Outcome:
    """Join two models that went on from ``base``."""
    model = unpacked(ours.model)
    history = model.history
    merge_into(model, unpacked(theirs.model), unpacked(base.model))
    model.history = history
    metrics = copy.deepcopy(ours.metrics or theirs.metrics)
    if metrics and ours.metrics and theirs.metrics:
        metrics.merge(theirs.metrics)
    counts = added(ours.counts, theirs.counts)
    return Outcome(packed(model), metrics, counts, ours.learners | theirs.learners)


@reusing_memory()
def predict(
    scorer: Scorer, share: Share, suffix: str, reading: dict[str, Any], options: dict[str, Any]
) -> tuple[bytes, Summary]:
    """Return a share's predictions, as a file with this suffix would hold them."""
    options = {**options, **reading, "threads": _threads(options.get("threads"))}
    with tempfile.TemporaryDirectory(prefix="ftrl-predict-") as folder:
        path = Path(folder, "predictions" + suffix)
        with _faults_placed(scorer.core, share, reading) as notes:
            counts = scorer.write_predictions(share, path, **options)
            notes += counts.notes
        counts.notes = notes
        return path.read_bytes(), counts


def added(ours: Summary, theirs: Summary) -> Summary:
    """Add up counts of rows, and keep each note once."""
    notes = {FIRST_SKIPPED if n.startswith(FIRST_SKIPPED) else n: n for n in theirs.notes[::-1]}
    known = {FIRST_SKIPPED if n.startswith(FIRST_SKIPPED) else n for n in ours.notes}
    return Summary(
        rows=ours.rows + theirs.rows,
        skipped=ours.skipped + theirs.skipped,
        unlabelled=ours.unlabelled + theirs.unlabelled,
        notes=ours.notes + [note for key, note in reversed(notes.items()) if key not in known],
    )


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


@contextlib.contextmanager
def _faults_placed(model: Core, share: Share, reading: dict[str, Any]) -> Iterator[list[str]]:
    """Make errors, and the notes that are put in the list, count lines from the top of the file."""

    def placed(message: str) -> str:
        for shard in share:
            if found := re.search(rf"{re.escape(shard.path)}, (?:line|row) (\d+)", message):
                with contextlib.closing(model.open(shard, **reading)) as source:
                    number = source.number_in_file(int(found[1]))
                return f"{message[: found.start(1)]}{number}{message[found.end(1) :]}"
        return message

    notes: list[str] = []
    try:
        yield notes
    except FtrlError as error:
        raise FtrlError(placed(str(error))) from None
    notes[:] = map(placed, notes)
