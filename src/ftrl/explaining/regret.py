"""`ftrl.certificate`: how far a run of FTRL-Proximal can have fallen behind any fixed model."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError, require_positive
from ftrl.explaining.linear import fits, scores_by
from ftrl.explaining.replay import Replay, require_same, twin_of
from ftrl.explaining.results import Certificate
from ftrl.explaining.training_data import trained, training_data_of
from ftrl.io.opening import is_path
from ftrl.io.threads import thread_count
from ftrl.learners.abilities import Certifies, RegretBounds
from ftrl.learners.base import Batch
from ftrl.learners.judging import judge
from ftrl.model.core import Core
from ftrl.model.data import Path
from ftrl.model.inspecting.inspection import column_of
from ftrl.model.model import Model
from ftrl.model.training.observers import Progress
from ftrl.options import refuse_idle

CURVE_POINTS = 20


def certificate(
    model: Model | Path,
    norm: float | None = None,
    against: Model | Path | Mapping[str, Any] | None = None,
    *,
    curve: bool = False,
    training: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """Bound a run's regret against every model of at most this Euclidean ``norm``, or one model.

    ``against`` is a model or weights by name; by default, the run's own last weights. Only
    ``curve`` needs the data: it plays the training again, and so also finds the regret itself.
    """
    core = trained(model)
    if norm is not None:
        require_positive("norm", norm, or_zero=True)
        if against is not None or norm > 1e100:
            raise FtrlError("give either a norm, of at most 1e100, or a model to compare with")
    if not curve:
        refuse_idle("without --curve", training=training)
    with core.frozen():
        learner = core.settings.learner
        if not isinstance(learner, Certifies):
            raise FtrlError(
                "only FTRL-Proximal has a regret certificate, and this model is "
                f"{learner.name}. Train with --learner proximal"
            )
        if core.eviction and core.eviction.evicted:
            raise FtrlError(
                "the model has evicted features, and the bound holds only for one that keeps "
                "them all. Train it with a larger --max-features"
            )
        regret = learner.regret(core.state, len(core.vocabulary))
        u, name = regret.weights, "its own last weights"
        if norm is not None:
            name = f"any weights of norm at most {norm:g}"
        elif against is not None:
            u = _comparator(core, against)
            name = str(against) if is_path(against) else "the given weights"
        size = float(np.linalg.norm(u)) if norm is None else float(norm)
        weight = regret.total_weight
        result = Certificate(core.rows, weight, name, size, *_figures(regret, u, norm))
        if curve:
            replay = Replay(thread_count(threads), progress)
            regret = _follow(result, core, u, norm, replay, training)
    if norm is None:
        result.gap, result.penalty = regret.gap(u), regret.penalty(u)
        if result.penalty is not None:
            result.stability = result.linear_regret - result.penalty - result.gap
    return result


def _figures(regret: RegretBounds, u: Array, norm: float | None) -> tuple[float, float]:
    if norm is not None:
        return regret.worst_linear(norm), regret.worst_bound(norm)
    u = u[: len(regret.weights), : regret.weights.shape[1]]
    return regret.linear(u), regret.bound(u)


def _comparator(model: Core, against: Any) -> Array:
    """Return weights in the model's slots. Features that it never met cannot change a loss."""
    size, outputs = len(model.vocabulary), model.state.outputs
    if isinstance(against, Mapping):
        return _named_weights(model, against)
    other = trained(against)
    with other.frozen():
        state, owners = other.state, other.vocabulary.owners
        weights = state.weights(owners)
        _require_comparable(model, other, np.unique(owners[weights.any(axis=1)]))
        if not state.is_linear:
            raise FtrlError("the other model rescales or crosses its values. Give a proximal one")
        slots = copy.deepcopy(model.vocabulary).absorb(other.vocabulary)
    order = [0]
    if model.labels.loss.many_classes:
        order = [int(other.labels.number_of(name, False)) for name in model.classes[:outputs]]
        if not 0 <= min(order) <= max(order) < state.outputs:
            raise FtrlError("the other model lacks some of this one's classes")
    u = np.zeros((size, outputs))
    u[slots[slots < size]] = weights[slots < size][:, order]
    return u


def _require_comparable(model: Core, other: Core, used: Ints) -> None:
    ours, theirs = model.labels, other.labels
    positives = {tuple(labels.classes[:1]) for labels in (ours, theirs)}
    if ours.loss.name != theirs.loss.name or (ours.loss.two_classes and len(positives) > 1):
        raise FtrlError("the models predict different things. Train both with one loss and label")
    if model.vocabulary.extent.shared or other.vocabulary.extent.shared:
        raise FtrlError("a model is full, so its features share slots. Give a norm instead")
    known = set(model.vocabulary.groups)
    for group in (other.vocabulary.groups[number] for number in used):
        if group not in known:
            raise FtrlError(
                f"the other model has features of {column_of(group)!r} that this one lacks, so "
                "the bound does not cover it. Train both with the same columns and crosses"
            )


def _named_weights(model: Core, weights: Mapping[Any, Any]) -> Array:
    size = len(model.vocabulary)
    slots = dict(zip(model.vocabulary.names(np.arange(size)), range(size), strict=True))
    u = np.zeros((size, model.state.outputs))
    for name, weight in weights.items():
        if str(name) not in slots:
            raise FtrlError(f"the model has no feature {name!r}. See its weights() for the names")
        given = np.atleast_1d(np.asarray(weight, np.float64))
        if given.shape != u.shape[1:] or not (np.abs(given) <= 1e100).all():
            raise FtrlError(f"the feature {name!r} needs {u.shape[1]} finite weights, got {weight}")
        u[slots[str(name)]] = given
    return u


def _follow(
    result: Certificate, model: Core, u: Array, norm: float | None, replay: Replay, training: Any
) -> RegretBounds:
    """Fill in the curve and the regret itself. Return the replay's regret, which has every term."""
    data = training_data_of(model, training, "--training")
    twin, spacing = twin_of(model, data), math.ceil(model.rows / CURVE_POINTS)
    learner, loss, excess, done = model.settings.learner, model.labels.loss, 0.0, 0
    assert isinstance(learner, Certifies)

    def learn(batch: Batch, _places: Ints, _is_new: bool) -> None:
        nonlocal excess, done
        state, start = twin.state, 0
        learner.keep_every_term(state)
        if not fits(batch, model) or state.outputs > u.shape[1]:
            raise data.mismatch()
        while start < batch.rows:
            part = batch.part(start, min(batch.rows, start + spacing - done % spacing))
            losses = judge(loss, state.learn(part), part.labels)[0]
            if norm is None:
                theirs = scores_by(u, part, state.outputs)
                excess += float(part.weights @ (losses - judge(loss, theirs, part.labels)[0]))
            start, done = start + part.rows, done + part.rows
            if done % spacing == 0 or done == model.rows:
                result.curve.append([done, *_figures(learner.regret(state, len(u)), u, norm)])

    replay.play(twin, data, learn)
    require_same(twin, model, data)
    result.regret = float(excess) if norm is None else None
    return learner.regret(twin.state, len(u))
