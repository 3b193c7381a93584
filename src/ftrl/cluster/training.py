"""Training in rounds: the workers go on from one model, and their models are joined in a tree."""

import copy
import time
from typing import Any

from ftrl.cluster import tasks
from ftrl.cluster.connection import Cluster, Future, connected, shared_paths
from ftrl.cluster.files import measured, reporting
from ftrl.cluster.plan import Share
from ftrl.cluster.tasks import Lesson
from ftrl.errors import FtrlError
from ftrl.model.merge import merge
from ftrl.model.metrics import Summary
from ftrl.model.model import Model
from ftrl.model.training.run import Progress, Run


def train(
    model: Model,
    data: Any,
    workers: int | None,
    scheduler: Any,
    threads: int | None,
    progress: Progress | None,
) -> tuple[Run, Summary]:
    """Continue ``model`` on a cluster. Return a finished run, whose model is the result."""
    began, paths, settings = time.perf_counter(), shared_paths(data), model.settings
    exact = settings.learner.exact
    _require_mergeable(model)
    with connected(workers, scheduler, threads) as cluster:
        first = cluster.submit(0, tasks.unpacked, model.__getstate__())
        base = cluster.submit(0, tasks.begin, first, paths[0], exact)
        files = measured(cluster, first, paths, {})
        if cluster.shares == 1:
            rounds = [[files.whole()]]
        else:
            mixing = bool(settings.shuffle) and not exact
            rounds = files.rounds(cluster.shares, model.rows, exact, mixing)
        topic, bases = cluster.topic if progress else None, [base]
        for shares in rounds:  # every round's model is kept, so a lost worker costs one round
            bases.append(_round(cluster, bases[-1], shares, threads, topic))
        lesson: Lesson = cluster.result(
            bases[-1], reporting(progress, files.rows * settings.passes)
        )
        count = min(len(lesson.learners), len(cluster.addresses))
    run, summary = _finished(model, lesson, paths, exact)
    summary.workers, summary.seconds = count, time.perf_counter() - began
    summary.exact = exact or len(lesson.learners) <= 1
    if not summary.exact:
        summary.notes.append(
            "The workers' models were merged by feature name. That is approximate: "
            "one pass on one machine gives a slightly different model."
        )
    return run, summary


def _require_mergeable(model: Model) -> None:
    if model.unfinished:
        raise FtrlError(
            "a checkpoint continues on one machine. Leave out --workers and --scheduler"
        )
    if "auto" in model.settings.cross:
        raise FtrlError("each worker would find other crosses. Give --cross A:B instead of auto")
    if (learner := model.settings.learner).exact and learner.needs_order:
        raise FtrlError(
            f"with a half-life or a window, {learner.name} needs its rows in order. "
            "Leave out --workers and --scheduler"
        )


def _round(
    cluster: Cluster, base: Future, shares: list[Share], threads: int | None, topic: str | None
) -> Future:
    def joined(start: int, stop: int) -> Future:
        if stop - start == 1:
            return cluster.submit(start, tasks.learn, base, shares[start], start, threads, topic)
        middle = (start + stop + 1) // 2
        return cluster.submit(start, tasks.join, base, joined(start, middle), joined(middle, stop))

    return joined(0, len(shares))


def _finished(first: Model, lesson: Lesson, paths: list[str], apart: bool) -> tuple[Run, Summary]:
    model = tasks.unpacked(lesson.model)
    if apart and first.rows:
        model = merge(first, model)
    summary = lesson.metrics.summary() if lesson.metrics else Summary()
    summary.skipped, summary.unlabelled = lesson.counts.skipped, lesson.counts.unlabelled
    summary.features, summary.notes = len(model.vocabulary), list(lesson.counts.notes)
    run = Run(model, list(paths), done=model.rows - first.rows, metrics=lesson.metrics)
    run.first_row = first.rows
    model.history = copy.deepcopy(first.history)
    model.history.append({"files": [], "rows": run.done, "merged": True, "curve": summary.curve})
    model.summary = summary
    return run, summary
