"""Training in rounds: the workers go on from one model, and their models are joined in a tree."""

import time
from dataclasses import replace
from typing import Any

from ftrl.cluster import tasks
from ftrl.cluster.connection import Cluster, Future, connected, shared_paths
from ftrl.cluster.files import measured, not_yet_learned, reporting
from ftrl.cluster.plan import Share
from ftrl.cluster.tasks import Outcome
from ftrl.errors import FtrlError
from ftrl.model.core import Core
from ftrl.model.editing.merging import merge_into
from ftrl.model.file.contents import copy_of, packed, unpacked
from ftrl.model.history import RunRecord
from ftrl.model.metrics import Summary
from ftrl.model.order.choice import Order, is_open
from ftrl.model.training.checks import Result, check_result
from ftrl.model.training.observers import Progress
from ftrl.model.training.repeats import remember, skipped_note


def train(
    model: Core,
    data: Any,
    workers: int | None,
    scheduler: Any,
    threads: int | None,
    progress: Progress | None,
    said: list[str],
) -> Core:
    """Continue ``model`` on a cluster. It stays as it was; the result has ``said`` in its notes."""
    began, paths, settings = time.perf_counter(), shared_paths(data), model.settings
    exact = settings.learner.exact
    _require_mergeable(model)
    with connected(workers, scheduler, threads) as cluster:
        first = cluster.submit(0, bytes, packed(model))
        paths, keys, repeated = not_yet_learned(cluster, first, paths, model.learned)
        notes = [skipped_note(repeated)] if repeated else []
        if not paths:
            unchanged = copy_of(model)
            unchanged.summary = Summary(features=model.feature_count, notes=notes)
            return unchanged
        order: Order = cluster.submit(0, tasks.order_of, first, paths).result()
        base = cluster.submit(0, tasks.begin, first, paths, exact, order)
        files = measured(cluster, first, paths, {})
        # Every round's model is kept, so a lost worker costs one round.
        how, bases = (threads, cluster.topic if progress else None), [base]
        if cluster.shares == 1 or not files.rows:
            alone = tasks.Place(0, has_company=False, is_whole=True)
            bases.append(cluster.submit(0, tasks.learn, base, files.whole(), alone, *how))
        else:
            mixing = bool(settings.shuffle or order.shuffled) and not exact
            looks_again = settings.looks_again and not model.rows
            for shares in files.rounds(cluster.shares, model.rows, exact, mixing, looks_again):
                bases.append(_round(cluster, bases[-1], shares, *how))
            if looks_again:
                last = files.second_look(mixing)
                bases.append(cluster.submit(0, tasks.look_again, bases[-1], *last, *how))
        if files.rows:
            bases.append(cluster.submit(0, tasks.described, bases[-1], files.sample()))
        outcome: Outcome = cluster.result(
            bases[-1], reporting(progress, files.rows * settings.pass_count)
        )
        count = min(len(outcome.learners), len(cluster.addresses))
    trained, summary = _finished(model, outcome, exact)
    trained.adopt(replace(trained.settings, shuffle=settings.shuffle))
    for key in keys:
        remember(trained, key)
    summary.notes += filter(None, [order.note, *said, *notes])
    summary.workers, summary.seconds = count, time.perf_counter() - began
    summary.exact = exact or len(outcome.learners) <= 1
    if not summary.exact:
        summary.notes.append(
            "The workers' models were merged by feature name. That is approximate: "
            "one pass on one machine gives a slightly different model."
        )
    is_blind = is_open(model) and not order.is_known
    check_result(Result(trained, paths, summary, outcome.metrics, model.rows, False, is_blind))
    return trained


def _require_mergeable(model: Core) -> None:
    if model.unfinished:
        raise FtrlError(
            "a checkpoint continues on one machine. Leave out --workers and --scheduler"
        )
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
            place = tasks.Place(start, len(shares) > 1)
            return cluster.submit(start, tasks.learn, base, shares[start], place, threads, topic)
        middle = (start + stop + 1) // 2
        halves = joined(start, middle), joined(middle, stop)
        return cluster.submit(start, tasks.join, base, *halves, stop - start == len(shares))

    return joined(0, len(shares))


def _finished(first: Core, outcome: Outcome, apart: bool) -> tuple[Core, Summary]:
    model = unpacked(outcome.model)
    if apart and first.rows:
        model, added = copy_of(first), model
        merge_into(model, added)
    summary = outcome.metrics.summary() if outcome.metrics else Summary()
    summary.skipped, summary.unlabelled = outcome.counts.skipped, outcome.counts.unlabelled
    summary.features, summary.notes = model.feature_count, list(outcome.counts.notes)
    record = RunRecord(model.rows - first.rows, merged=True, curve=summary.curve)
    model.history, model.summary = [*first.history, record], summary
    return model, summary
