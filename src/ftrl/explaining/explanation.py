"""`ftrl.explain`: one prediction or a loss, by column, feature, setting and training row."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.explaining.by_column import add_columns
from ftrl.explaining.influence import Trace, Traced
from ftrl.explaining.linear import LinearPart
from ftrl.explaining.replay import Replay
from ftrl.explaining.results import (
    AT_ONCE,
    Contribution,
    Explanation,
    Influence,
    SettingSlope,
    Suspect,
)
from ftrl.explaining.training_data import NoReplay, trained
from ftrl.io.threads import thread_count
from ftrl.learners.abilities import Solves, Sweeps
from ftrl.learners.base import Batch
from ftrl.learners.judging import judge
from ftrl.model.core import Core
from ftrl.model.data import Path, data_of
from ftrl.model.model import Model
from ftrl.model.scoring import Scoring, predictions_of
from ftrl.model.training.observers import Progress
from ftrl.options import refuse_idle


def explain(
    model: Model | Path,
    data: Any = None,
    row: int | None = None,
    *,
    y: Any = None,
    weight: Any = None,
    top: int = 10,
    training: Any = None,
    of_class: Any = None,
    replay: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Explanation:
    """Explain the score of one ``row`` of ``data``, counted from 1, or of a single dict.

    With no ``row``, explain the loss on ``data``, which must have labels; with no ``data``, the
    progressive loss of training. The ``top`` training rows are listed. To find them the training
    is played again, from the recorded files or from ``training``; ``replay=False`` skips that.
    The other options are those of `Model.predict`.
    """
    core, threads = trained(model), thread_count(threads)
    if core.is_one_row(data):
        row = 1 if row is None else row
    for name, value, least in ("top", top, 0), ("row", 1 if row is None else row, 1):
        if not (hasattr(value, "__index__") and value >= least):
            raise FtrlError(f"{name} must be a whole number from {least}, got {value}")
    if row is not None and data is None:
        raise FtrlError("give the data that holds the row")
    if of_class is not None and row is None:
        raise FtrlError("a class can be chosen only for one row's score. Give the row")
    if row is not None or data is None:
        refuse_idle("unless a loss on labelled data is explained", y=y, weight=weight)
    if data is None:
        refuse_idle("without data to read", **options)
    if not replay:
        refuse_idle("without a replay", training=training)
    with core.frozen():
        if row is not None:
            batch = _row_of(core, data, row, options)
            result, target = _score_of(core, batch, of_class)
            add_columns(result, core, batch)
        elif data is not None:
            _, labels, weights = data_of(data, y, weight)
            given = {"labels": labels, "weights": weights, "threads": threads, **options}
            result, target = _loss_on(core, Scoring(core, data, labelled=True, **given))
        else:
            result, target = Explanation("progressive loss"), Traced()
            if core.settings.learner.rows_ahead > 1:
                result.notes.append(
                    "This loss is for the next row, and takes no account of --ahead."
                )
        result.loss_name = core.labels.loss.name
        try:
            if replay:
                trace = Trace(core, training, target, Replay(threads, progress))
                _list_rows(result, core, trace, top)
        except NoReplay as error:
            if row is None or training is not None:
                raise
            result.notes.append(f"Only the columns and features are explained: {error}.")
    return result


def class_number(model: Core, name: Any) -> int:
    """Return which of a model's outputs belongs to a class."""
    if not model.labels.loss.many_classes:
        raise FtrlError("--class is for a model with many classes, and this one has one score")
    number = int(model.labels.number_of(str(name), learning=False))
    if not 0 <= number < model.state.outputs:
        raise FtrlError(f"the model has no class {name!r}. It has {', '.join(model.classes[:20])}")
    return number


def _row_of(model: Core, data: Any, row: int, options: dict[str, Any]) -> Batch:
    """Return one row. What is wrong with other rows does not matter."""
    at, options = row - 1, {**options, "on_error": "skip"}
    with closing(iter(Scoring(model, data, **options))) as batches:
        for fed in batches:
            if at < fed.batch.rows:
                if fed.skipped[at] and not fed.skipped[:at].any():
                    fed.origin.check()
                if fed.skipped[at]:
                    raise FtrlError(f"row {row:,} of {fed.origin.source} cannot be read")
                return fed.batch.part(at, at + 1)
            at -= fed.batch.rows
    raise FtrlError(f"there is no row {row:,}: the data has {row - 1 - at:,}")


def _score_of(model: Core, batch: Batch, of_class: Any) -> tuple[Explanation, Traced]:
    linear, row_scores = LinearPart(model), model.state.score(batch)
    k = int(row_scores.argmax()) if of_class is None else class_number(model, of_class)
    rows = linear.rows(batch)
    own = slice(*rows.starts)
    slots, groups, values = rows.slots[own], rows.groups[own], rows.values[own]
    many = model.labels.loss.many_classes
    # Adding one number to every class's score changes nothing, so measure from their mean.
    mix = (np.arange(row_scores.shape[1]) == k) - many / row_scores.shape[1]
    columns, parts = linear.columns(), (linear.weights[slots] @ mix * values + 0.0).tolist()
    features = list(map(Contribution, linear.names(slots), (columns[g] for g in groups), parts))
    if batch.offsets[0] and not many:
        features.append(Contribution("(offset)", "(offset)", float(batch.offsets[0])))
    names, added = linear.added(batch)
    for name in dict.fromkeys(names):
        part = float(added[0, np.equal(names, name)].sum(axis=0) @ mix)
        features.append(Contribution(f"{name} (in trees and factors)", name, part))
    gradient = linear.no_gradient()
    linear.add_gradient(batch, mix[None], gradient)
    result = Explanation(
        "score",
        prediction=float(predictions_of(model, row_scores)[0, k]),
        score=float(row_scores[0] @ mix),
        of_class=model.classes[k] if many else None,
        features=sorted(features, key=lambda feature: -abs(feature.contribution)),
    )
    return result, Traced(gradient)


def _loss_on(model: Core, scoring: Scoring) -> tuple[Explanation, Traced]:
    linear, state = LinearPart(model), model.state
    gradient, total, weight = linear.no_gradient(), 0.0, 0.0
    curvature: Array | None = None
    for fed in scoring:
        batch = fed.batch
        weights = batch.weights * ~np.isnan(batch.labels)
        losses, slopes, _ = judge(model.labels.loss, state.score(batch), batch.labels)
        linear.add_gradient(batch, slopes * weights[:, None], gradient)
        total, weight = total + float(weights @ losses), weight + weights.sum()
        if isinstance(learner := model.settings.learner, Solves):
            curvature = learner.curvature(state, batch) + (0.0 if curvature is None else curvature)
    if not weight:
        raise FtrlError("no row has a label, so there is no loss to explain. Give --row")
    result = Explanation("validation loss", loss=float(total / weight), notes=scoring.counts.notes)
    return result, Traced(gradient / weight, None if curvature is None else curvature / weight)


def _largest(values: Array, top: int, key: Callable[[Array], Array]) -> list[int]:
    """Return the places of the largest positive keys, earlier rows first among equals."""
    best = np.zeros(0, np.int64)
    for start in range(0, len(values), AT_ONCE):
        floor = key(values[best[-1:]])[0] if 0 < top == len(best) else 0.0
        best = np.r_[best, start + np.flatnonzero(key(values[start : start + AT_ONCE]) > floor)]
        best = best[np.argsort(-key(values[best]), kind="stable")[:top]]
    return list(best.tolist())


def _list_rows(result: Explanation, model: Core, trace: Trace, top: int) -> None:
    result.files, result.influences, result.losses = trace.files, trace.influences, trace.losses
    firsts = np.cumsum([0, *(rows for _, rows in trace.files)])

    def where(place: int) -> tuple[str, int]:
        file = int(firsts.searchsorted(place, side="right")) - 1
        return trace.files[file][0], place - int(firsts[file]) + 1

    by_size = np.abs if result.target == "score" else np.positive  # for a loss, harm comes first
    result.rows = [
        Influence(*where(place), float(trace.influences[place]))
        for place in _largest(trace.influences, top, by_size)
    ]
    result.suspects = [
        Suspect(
            *where(place),
            _spelled(model, float(trace.labels[place])),
            float(trace.predictions[place]),
            float(trace.losses[place]),
        )
        for place in _largest(trace.losses, top, np.positive)
    ]
    result.settings = [SettingSlope(n, float(v), float(s)) for n, (v, s) in trace.slopes.items()]
    result.loss = result.loss if trace.loss is None else trace.loss
    learner = model.settings.learner
    result.exact = learner.exact
    if isinstance(learner, Sweeps):
        result.notes.append(learner.influence_note)
    elif result.target == "progressive loss":
        result.notes.append(
            f"For the influence of a {learner.name} model's rows, give a file to judge by."
        )
    elif learner.needs_order:
        result.notes.append("Without a row, the other rows are taken to keep their ages.")
    if model.labels.loss.name in ("hinge", "quantile"):
        result.notes[-1] += " Under this loss they are rough for one row, and better summed."
    if not np.isfinite([slope for _, _, slope in result.settings]).all():
        result.settings, result.rows = [], []
        result.notes[-1] = "The run is too unstable to differentiate. Lower its learning rate."


def _spelled(model: Core, label: float) -> float | str:
    loss, classes = model.labels.loss, model.classes
    if loss.many_classes:
        return classes[int(label)]
    if loss.two_classes and classes and (label == 1 or not model.labels.against_the_rest):
        return classes[min(1 - int(label), len(classes) - 1)]
    return f"not {classes[0]}" if loss.two_classes and classes else label
