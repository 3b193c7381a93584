"""How a frozen model does on labelled rows: in all, by segment, and beside another model."""

import math
import os
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.intervals.coverage import Coverage
from ftrl.intervals.levels import TRACKED
from ftrl.io.files.paths import fingerprint
from ftrl.io.opening import in_memory, is_path, reads_once
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.evaluating.outcomes import Outcomes
from ftrl.model.evaluating.segments import Segments, by_code
from ftrl.model.metrics import Metrics, Summary, row_losses
from ftrl.model.quantiles import asked_quantiles
from ftrl.model.row_sketch import Overlap
from ftrl.model.sample import RowSample
from ftrl.model.scoring import Scoring, floored

LIFT_SHARES = {"1%": 0.01, "10%": 0.1}


@dataclass(frozen=True)
class LossDifference:
    """One model's mean loss less another's, on the same rows. Below 0, the first is better."""

    rows: int
    loss: float  # the other model's mean loss
    difference: float
    standard_error: float | None  # it takes the rows to be independent; None for a single row


@dataclass
class Evaluation(Summary):
    """A `Summary` of a frozen model, with figures for rare events, segments and a comparison."""

    average_precision: float | None = None
    lift: dict[str, float] | None = None  # for the 1% and the 10% of rows that score highest
    against: LossDifference | None = None
    segments: dict[str, "Evaluation"] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        found = super().as_dict()
        if self.against:
            found["against"] = vars(self.against)
        if found.pop("segments"):
            left_out = "curve", "plots", "notes", "seconds", "features", "skipped", "unlabelled"
            found["segments"] = {
                name: {key: value for key, value in each.as_dict().items() if key not in left_out}
                for name, each in self.segments.items()
            }
        return found


class _Tally:
    """The sums behind one `Evaluation`."""

    def __init__(self, core: Core, level: float | None) -> None:
        self._loss, self._metrics = core.labels.loss, Metrics(core.labels.loss)
        self.coverage = Coverage(core.settings.levels, level)
        self._pairs, self._sums = 0, np.zeros(6)

    def add(self, rows: Batch, scores: Array, others: Array | None) -> None:
        """``others`` has the other model's loss for each row, or NaN."""
        self._metrics.add(rows, scores)
        if others is not None:
            differences = row_losses(self._loss, scores, rows.labels) - others
            both = ~np.isnan(differences) & (rows.weights > 0)
            w, d = rows.weights[both], differences[both]
            self._pairs += len(w)
            self._sums += w.sum(), w @ others[both], w @ d, w @ w, w @ (w * d), (w * d) @ (w * d)

    def _difference(self) -> LossDifference | None:
        if not (n := self._pairs):
            return None
        weight, theirs, total, ww, wwd, wwdd = self._sums.tolist()
        mean = total / weight
        squares = max(wwdd - 2 * mean * wwd + mean * mean * ww, 0.0)  # Σ w²(d − mean)²
        error = math.sqrt(squares * n / (n - 1)) / weight if n > 1 else None
        return LossDifference(n, theirs / weight, mean, error)

    def evaluation(self, outcomes: Outcomes | None = None) -> Evaluation:
        result = Evaluation(**vars(self._metrics.summary()) | self.coverage.figures())
        result.plots = outcomes.plots(self._metrics) if outcomes else {}
        result.curve, result.against = [], self._difference()
        if result.auc is not None:
            taken, found = self._metrics.gains()
            precisions = found[1:] / taken[1:]
            result.average_precision = float(np.diff(found) @ precisions / found[-1])
            result.lift = {
                name: float(np.interp(share * taken[-1], taken, found) / found[-1] / share)
                for name, share in LIFT_SHARES.items()
            }
        return result


class _Losses:
    """Another model's loss on each row in turn. It cuts the rows into batches in its own way."""

    def __init__(self, scoring: Scoring) -> None:
        self._core, self._batches, self._left = scoring.core, iter(scoring), np.zeros(0)

    def take(self, count: int) -> Array:
        while len(self._left) < count and (fed := next(self._batches, None)):
            scores = floored(self._core, self._core.state.score(fed.batch))
            more = row_losses(self._core.labels.loss, scores, fed.batch.labels)
            self._left = np.concatenate([self._left, more])
        if len(self._left) < count:
            raise FtrlError("the two models read different rows. Give the options for reading")
        taken, self._left = self._left[:count], self._left[count:]
        return taken

    def close(self) -> None:
        self._batches.close()


def _require_comparable(core: Core, other: Core, data: Data) -> None:
    ours, theirs = core.labels.loss, other.labels.loss
    if ours.code != theirs.code:
        names = (f"{loss.name} {loss.shape or ''}".strip() for loss in (ours, theirs))
        raise FtrlError("the models have different losses, {} and {}".format(*names))
    labels = [each.settings.label for each in (core, other)]
    if None not in labels and len({str(label).casefold() for label in labels} - {"last"}) > 1:
        raise FtrlError("the models predict different columns, {!r} and {!r}".format(*labels))
    if any(map(reads_once, data.parts)):
        raise FtrlError("a pipe can be read only once, so give a file to compare two models")


def _holds_a_learned_file(core: Core, data: Data) -> bool:
    learned = {file.path: file.fingerprint for run in core.history for file in run.files}
    paths = (os.path.abspath(part) for part in data.parts if is_path(part) and not reads_once(part))
    return any(path in learned and learned[path] == fingerprint(path) for path in paths)


def evaluate(
    core: Core, data: Data, by: str | None, against: Core | None, options: dict[str, Any]
) -> Evaluation:
    """Score labelled rows. ``options`` are those of `Scoring`."""
    began, level = time.perf_counter(), options.pop("interval", None)
    if level is None and core.calibration and not core.calibration.is_empty:
        level = TRACKED
    if against:
        data = data._replace(parts=list(map(in_memory, data.parts)))
        _require_comparable(core, against, data)
    source = data.parts if len(data.parts) > 1 else data.parts[0]
    options = options | {"labelled": True, "labels": data.labels, "weights": data.weights}
    scoring = Scoring(core, source, ids=() if by is None else (by,), **options)
    options.pop("progress", None)
    other = _Losses(Scoring(against or core, source, **options))
    segments = Segments(core.schema, by or "")
    whole, tallies = _Tally(core, level), defaultdict[int, _Tally](lambda: _Tally(core, level))
    outcomes = Outcomes(core, RowSample())
    overlap = Overlap(core.sketch)
    with closing(other):
        for fed in scoring:
            rows, scores = fed.batch, floored(core, core.state.score(fed.batch))
            others = other.take(rows.rows) if against else None
            quantiles = asked_quantiles(core, rows, scores, level, fed.skipped)
            whole.add(rows, scores, others)
            outcomes.add(rows, scores)
            overlap.add(rows)
            whole.coverage.add(rows, quantiles)
            for code, places in by_code(segments.codes(fed.ids, fed.origin)) if by else ():
                part = rows._replace(labels=rows.labels[places], weights=rows.weights[places])
                tallies[code].add(part, scores[places], None if others is None else others[places])
                tallies[code].coverage.add(part, quantiles[places])
    result, counts = whole.evaluation(outcomes), scoring.counts
    if not result.rows:
        raise FtrlError("no row has a label, so there is nothing to evaluate")
    if overlap.is_most or _holds_a_learned_file(core, data):
        counts.notes.append(
            "The model has learned rows of this data, so these figures flatter it. Evaluate it on "
            "rows that it has not seen."
        )
    found = {name: tallies[code].evaluation() for name, code in segments.in_order()}
    return replace(
        result,
        **{name: getattr(counts, name) for name in ("skipped", "unlabelled", "features", "notes")},
        segments={name: each for name, each in found.items() if each.rows},
        seconds=time.perf_counter() - began,
    )
