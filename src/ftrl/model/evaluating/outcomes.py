"""Predictions set against labels: the figures behind a report's plots."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.metrics import Metrics, fill_predictions
from ftrl.model.sample import RowSample

_BANDS, _POINTS, _MOST_CLASSES = 16, 60, 8


class Outcomes:
    """Watches scored rows, and adds them to ``sample``. No row's own label is in its `plots`."""

    def __init__(self, core: Core, sample: RowSample) -> None:
        self._core, self._sample, self._first = core, sample, sample.seen
        self._confusion = np.zeros((0, 0))  # by label, then by prediction

    def add(self, rows: Batch, scores: Array) -> None:
        self._sample.add(rows, scores)
        if self._core.labels.loss.many_classes:
            if (more := len(self._core.labels.classes) - len(self._confusion)) > 0:
                self._confusion = np.pad(self._confusion, (0, more))
            own = ~np.isnan(rows.labels)
            cells = rows.labels[own].astype(int), scores.argmax(axis=1)[own]
            np.add.at(self._confusion, cells, rows.weights[own])

    def plots(self, metrics: Metrics) -> dict[str, Any]:
        """Return what suits the loss. ``metrics`` has been given the same rows."""
        loss = self._core.labels.loss
        if loss.many_classes:
            return self._confusion_table()
        return self._ranking(metrics) if loss.two_classes else self._bands()

    def _confusion_table(self) -> dict[str, Any]:
        """The commonest classes each have a row and a column; the others share one."""
        order = np.argsort(-self._confusion.sum(axis=1), kind="stable")
        if not len(order):
            return {}
        classes, own = self._core.labels.classes, _MOST_CLASSES - (len(order) > _MOST_CLASSES)
        order[:own] = sorted(order[:own], key=classes.__getitem__)
        cuts = np.arange(min(len(order), _MOST_CLASSES))
        table = self._confusion[np.ix_(order, order)]
        table = np.add.reduceat(np.add.reduceat(table, cuts, axis=0), cuts, axis=1)
        names = [classes[k] for k in order[cuts]]
        if len(order) > len(cuts):
            names[-1] = f"({len(order) - len(cuts) + 1} others)"
        return {"confusion": {"classes": names, "rows": table.tolist()}}

    def _ranking(self, metrics: Metrics) -> dict[str, Any]:
        """At some thresholds: the weight of the rows above it, and of the positives among them."""
        taken, found = metrics.gains()
        if not 0 < found[-1] < taken[-1]:
            return {}
        wanted = found.searchsorted(np.linspace(0, found[-1], _POINTS + 1)[1:])
        at = np.unique(np.r_[wanted, len(found) - 1])
        thresholds = self._predictions(metrics.thresholds()[at - 1])
        return {"ranking": np.c_[thresholds, taken[at], found[at]].tolist()}

    def _bands(self) -> dict[str, Any]:
        """In bands of the prediction: its mean, and the labels' mean and outer tenths."""
        if not (kept := self._sample.kept()):
            return {}
        own = (kept.places >= self._first) & ~np.isnan(kept.rows.labels)
        if not (count := min(_BANDS, int(own.sum()) // 20)):
            return {}
        predicted = self._predictions(kept.scores[own])
        labels, weights = kept.rows.labels[own], kept.rows.weights[own]
        bands = [
            [
                *np.average([predicted[band], labels[band]], axis=1, weights=weights[band]),
                *np.quantile(
                    labels[band], [0.1, 0.9], weights=weights[band], method="inverted_cdf"
                ),
            ]
            for band in np.array_split(predicted.argsort(kind="stable"), count)
        ]
        return {"bands": np.array(bands).tolist()}

    def _predictions(self, scores: Array) -> Array:
        out = np.empty((len(scores), 1))
        fill_predictions(self._core.labels.loss.code, scores.reshape(-1, 1).copy(), out)
        return out[:, 0]
