"""Training in rounds: the workers go on from one model, and their models are joined in a tree."""

import time
from dataclasses import replace
from typing import Any

from ftrl.cluster import tasks
from ftrl.cluster.connection import Cluster, Future, connected, shared_paths
from ftrl.cluster.files import measured, reporting
from ftrl.cluster.plan import SECOND_LOOK_ROWS, Share
from ftrl.cluster.tasks import Outcome
from ftrl.errors import FtrlError
from ftrl.learners.abilities import Settles
from ftrl.model.core import Core
from ftrl.model.file.contents import copy_of, packed, unpacked
from ftrl.model.history import RunRecord
from ftrl.model.merging import merge_into
from ftrl.model.metrics import Summary
from ftrl.model.order.choice import Order, is_open
from ftrl.model.training.checks import Result, check_result
from ftrl.model.training.observers import Progress


def train(
    model: Core,
    data: Any,
    workers: int | None,
    scheduler: Any,
    threads: int | None,
    progress: Progress | None,
) -> Core:
    """Continue ``model`` on a cluster. Return the result; ``model`` stays as it was."""
    began, paths, settings = time.perf_counter(), shared_paths(data), model.settings
    exact = settings.learner.exact
    _require_mergeable(model)
    with connected(workers, scheduler, threads) as cluster:
        first = cluster.submit(0, bytes, packed(model))
        order: Order = cluster.submit(0, tasks.order_of, first, paths).result()
        base = cluster.submit(0, tasks.begin, first, paths[0], exact, order)
        files = measured(cluster, first, paths, {})
        if cluster.shares == 1:
            rounds = [[files.whole()]]
        else:
            mixing = bool(settings.shuffle or order.shuffled) and not exact
            alone = SECOND_LOOK_ROWS if settings.looks_again else 0
            rounds = files.rounds(cluster.shares, model.rows, exact, mixing, alone)
        topic, bases = cluster.topic if progress else None, [base]
        for shares in rounds:  # every round's model is kept, so a lost worker costs one round
            bases.append(_round(cluster, bases[-1], shares, threads, topic))
        outcome: Outcome = cluster.result(
            bases[-1], reporting(progress, files.rows * settings.pass_count)
        )
        count = min(len(outcome.learners), len(cluster.addresses))
    trained, summary = _finished(model, outcome, exact)
    trained.adopt(replace(trained.settings, shuffle=settings.shuffle))
    summary.notes += filter(None, [order.note])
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
        return cluster.submit(start, tasks.join, base, joined(start, middle), joined(middle, stop))

    return joined(0, len(shares))


def _finished(first: Core, outcome: Outcome, apart: bool) -> tuple[Core, Summary]:
    model = unpacked(outcome.model)
    if isinstance(model.state, Settles):
        model.state.settle(False)
    if apart and first.rows:
        model, added = copy_of(first), model
        merge_into(model, added)
    summary = outcome.metrics.summary() if outcome.metrics else Summary()
    summary.skipped, summary.unlabelled = outcome.counts.skipped, outcome.counts.unlabelled
    summary.features, summary.notes = model.feature_count, list(outcome.counts.notes)
    record = RunRecord(model.rows - first.rows, merged=True, curve=summary.curve)
    model.history, model.summary = [*first.history, record], summary
    return model, summary
