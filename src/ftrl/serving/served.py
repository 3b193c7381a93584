"""A model as the server uses it: warm, and given lists of dicts."""

import copy
import warnings
from pathlib import Path
from typing import Self

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError, FtrlWarning
from ftrl.features.vocabulary import MOST_GROUPS
from ftrl.io.batches import Origin, RawLabels
from ftrl.io.records.scan import flat
from ftrl.model.core.labels import labels_of
from ftrl.model.model import Model, load
from ftrl.model.scoring import Scoring
from ftrl.serving.messages import Row

_EXAMPLES: dict[str, object] = {"date": "2024-01-01", "categorical": "a", "text": "a"}


class Served:
    """A model that predicts."""

    def __init__(self, model: Model) -> None:
        self._model, schema = model, model.core.schema
        self.columns = {name: schema.roles[name] for name in schema.views}  # and their roles
        self.width = schema.width if not self.columns else None  # if it learned from a matrix
        self._folded = {name.casefold() for name in schema.roles}

    @classmethod
    def load(cls, path: Path) -> Self:
        """Open a model, and run everything that a request can need, so that none has to wait."""
        warnings.simplefilter("ignore", FtrlWarning)  # the client would never see them
        served = cls(load(path))
        if not served._model.core.started:
            raise FtrlError(f"{path} has learned nothing. Train it first")
        served._warm_up()
        return served

    def _example(self) -> Row:
        return {name: _EXAMPLES.get(role, 1.5) for name, role in self.columns.items()}

    def _warm_up(self) -> None:
        rows = [self._example(), {"a key of no column": "a", "0": 1.5}]
        self._model.predict(rows, threads=1)
        self.predict(rows)

    @property
    def rows(self) -> int:
        return self._model.rows

    @property
    def classes(self) -> list[str]:
        """The columns of a prediction, under softmax; for other losses, none."""
        return self._model.classes if self._model.core.labels.loss.many_classes else []

    def knows(self, column: str) -> bool:
        return column.strip().casefold() in self._folded

    def predict(self, rows: list[Row]) -> Array:
        try:
            predictions = list(map(self._model.predict_one, rows))
        except FtrlError:
            return self._model.predict(rows, threads=1)  # which names the row
        if classes := self.classes:
            return np.array([list(p.values()) for p in predictions]).reshape(-1, len(classes))
        return np.array(predictions)


class Trainee(Served):
    """A model that also learns."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._label = [*model.core.schema.named("label"), model.settings.label or "label"][0]

    @classmethod
    def load(cls, path: Path) -> Self:
        super().load(path)._rehearse()  # on a copy, which is thrown away
        return super().load(path)

    def _rehearse(self) -> None:
        model = self._model
        known = {
            self._label: [*model.classes, 1][0],
            **dict.fromkeys(model.core.schema.named("weight"), 1),
        }
        self.learn([self._example() | known, {"a key of no column": "a"} | known])

    def learn(self, rows: list[Row]) -> None:
        """Learn the rows in order. If one is bad, learn none."""
        labels = [row.pop(self._label, None) for row in rows]
        if rows:
            self._check(rows, labels)
        for row, label in zip(rows, labels, strict=True):
            self._model.learn_one(row, label)

    def _check(self, rows: list[Row], labels: list[object]) -> None:
        model, origin = self._model, Origin("the rows", "row", np.arange(1, len(rows) + 1))
        unlabelled = RawLabels(np.full(len(rows), np.nan))
        for _ in Scoring(model.core, rows, labelled=True, labels=unlabelled, threads=1):
            pass  # it raises at a bad value or weight
        nested = np.array([isinstance(label, list | dict) for label in labels])
        origin.refuse(nested, lambda _: "give one number or string as the label", self._label)
        origin.check()
        trial = copy.deepcopy(model.core.labels)  # a new class may join it
        numbers = trial.encode(labels_of(labels), origin, self._label, learning=True)
        origin.refuse(np.isnan(numbers), lambda _: "the label is missing. Give one", self._label)
        origin.check()
        if len(model.core.vocabulary.groups) + len(set().union(*map(flat, rows))) >= MOST_GROUPS:
            raise FtrlError(f"the model would have more than {MOST_GROUPS:,} columns")

    def saved(self) -> bytes:
        """Return the contents of the model's file."""
        return self._model.__getstate__()
