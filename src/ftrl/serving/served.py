"""A model as the server uses it: warm, and given lists of dicts."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self, cast

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.features.vocabulary import MOST_GROUPS
from ftrl.intervals.levels import column_names
from ftrl.io.batches import Origin, RawLabels
from ftrl.io.records.keys import flat
from ftrl.model.core import Core
from ftrl.model.dicts.single_rows import SingleRows
from ftrl.model.feeding.late_keys import MOST_LATE, takes_columns, with_columns
from ftrl.model.file.contents import packed
from ftrl.model.labels import labels_of
from ftrl.model.model import Model, load, model_of
from ftrl.model.scorer import Scorer
from ftrl.model.scoring import Scoring
from ftrl.serving.messages import Row

_EXAMPLES: dict[str, object] = {
    "date": "2024-01-01",
    "categorical": "a",
    "text": "a",
    "list": ["a"],
    "spaced list": "a b",
}
_STRANGE: Row = {"a key of no column": "a", "0": 1.5}
_KINDS = {"logistic": "a probability", "softmax": "a probability for each class"}


def _amounts(levels: Sequence[float]) -> str:
    return f"the quantiles {', '.join(map(str, levels))}" if levels else "an amount"


class Served:
    """A model that predicts. Only one thread at a time may use it."""

    def __init__(self, core: Core) -> None:
        self._core, schema = core, core.schema
        self._offsets: Row = dict.fromkeys(schema.named("offset"), 0.0)
        self.columns = {name: schema.roles[name] for name in [*schema.views, *self._offsets]}
        self.width = schema.width  # if it learned from a matrix
        self._folded = {name.casefold() for name in schema.roles}
        self.label = "".join(schema.named("label"))  # empty if the labels came apart
        self.kind = _KINDS.get(core.labels.loss.name) or _amounts(core.settings.levels)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Open a model, and run everything that a request can need, so that none has to wait."""
        model = load(path)
        if model.timing and cls is Served:
            return cast(Self, _Forecasts(model))
        if not (core := model.core).started:
            raise FtrlError(f"{path} has learned nothing. Train it first")
        served = cls(core)
        for count in 1, 100:  # a list has buffers of its own
            served.predict([served._example()] * count)
        served._as_batch([served._example(), _STRANGE | served._offsets])
        return served

    def _example(self) -> Row:
        return {name: _EXAMPLES.get(role, 1.5) for name, role in self.columns.items()}

    @property
    def rows(self) -> int:
        return self._core.rows

    @property
    def classes(self) -> list[str]:
        """The columns of a prediction, with many classes or several quantiles; else none."""
        if levels := self._core.settings.levels:
            return column_names(levels)
        return self._core.classes if self._core.labels.loss.many_classes else []

    def knows(self, column: str) -> bool:
        return column.strip().casefold() in self._folded

    @cached_property
    def _single(self) -> SingleRows:
        """Buffers made while loading. A `Scorer` would make them in the first request's thread."""
        return SingleRows(self._core, self._example(), learns=False)

    def predict(self, rows: list[Row]) -> Array:
        predictions = self._single.predict_each(rows)
        return self._as_batch(rows) if predictions is None else predictions

    def _as_batch(self, rows: list[Row]) -> Array:
        """Take the path that reads any value, and names the row and column of a bad one."""
        return Scorer(self._core, held=True).predict(rows, threads=1, strict=True)


class _Forecasts(Served):
    """A forecasting model, which has no core."""

    def __init__(self, model: Model) -> None:
        self._model, self.width, roles = model, None, model.roles
        self.columns = {n: r for n, r in roles.items() if r not in ("label", "id", "ignore")}
        self._folded = {name.casefold() for name in roles}
        self.label = "".join(name for name, role in roles.items() if role == "label")
        self.kind = f"forecasts of {_amounts(model.options()['quantile'] or ())}"  # type: ignore[attr-defined]
        latest = model.describe()["last_time"]
        self.predict([self._example() | {n: latest for n, r in roles.items() if r == "time"}])

    @property
    def rows(self) -> int:
        return self._model.rows

    @property
    def classes(self) -> list[str]:
        levels = self._model.options()["quantile"] or ()  # type: ignore[attr-defined]
        return column_names(levels) if len(levels) > 1 else []

    def predict(self, rows: list[Row]) -> Array:
        return self._model.predict(rows) if rows else np.zeros(0)


class Trainee(Served):
    """A model that also learns."""

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._model = model_of(core)
        self._label = [*core.schema.named("label"), core.settings.label or "label"][0]

    @classmethod
    def load(cls, path: Path) -> Self:
        super().load(path)._rehearse()  # on a copy, which is thrown away
        return super().load(path)

    def _rehearse(self) -> None:
        known: Row = self._offsets | dict.fromkeys(self._core.schema.named("weight"), 1)
        known[self._label] = [*self._core.classes, 1][0]
        self.learn([self._example() | known, _STRANGE | known])

    @property
    def _single(self) -> SingleRows:
        """The buffers that learning keeps up to date."""
        single: SingleRows = self._model._single or self._model._lay_out_single_rows(
            self._example()
        )
        return single

    def learn(self, rows: list[Row]) -> list[str]:
        """Learn the rows in order, and return any new columns. If one is bad, learn none."""
        labels = [row.pop(self._label, None) for row in rows]
        if rows:
            self._check(rows, labels)
        core = self._core
        summary, effects, roles = core.summary, core.effects, set(core.schema.roles)
        are_current = effects.get("at") == core.rows
        for row, label in zip(rows, labels, strict=True):
            self._model.learn_one(row, label)
        # A request is too small to measure a model on, so the figures of training stay.
        core.summary, core.effects = summary, effects | {"at": core.rows} if are_current else {}
        return [name for name in core.schema.roles if name not in roles]

    def _check(self, rows: list[Row], labels: list[object]) -> None:
        core, origin = self._core, Origin("the rows", "row", np.arange(1, len(rows) + 1))
        unlabelled = RawLabels(np.full(len(rows), np.nan))
        grown = self._with_new_columns(rows)
        for _ in Scoring(grown, rows, labelled=True, labels=unlabelled, strict=True, threads=1):
            pass  # it raises at a bad value or weight
        nested = np.array([isinstance(label, list | dict) for label in labels])
        origin.refuse(nested, lambda _: "give one number or string as the label", self._label)
        origin.check()
        trial = copy.deepcopy(core.labels)  # a new class may join it
        numbers = trial.encode(labels_of(labels), origin, self._label, learning=True)
        origin.refuse(np.isnan(numbers), lambda _: "the label is missing. Give one", self._label)
        origin.check()
        if len(core.vocabulary.groups) + len(set().union(*map(flat, rows))) >= MOST_GROUPS:
            raise FtrlError(f"the model would have more than {MOST_GROUPS:,} columns")

    def _with_new_columns(self, rows: list[Row]) -> Core:
        """Return the model as if these rows' new keys were columns, in which text can be bad."""
        firsts, worded, core = Row(), Row(), self._core
        for key, value in (item for row in rows for item in flat(row).items()):
            if key not in self.columns and value is not None and not self.knows(key):
                firsts.setdefault(key.strip(), value)
                if isinstance(value, str) and key.strip() and len(worded) < MOST_LATE:
                    worded[key.strip()] = firsts[key.strip()]
        if worded and takes_columns(core, core.schema):
            core = copy.copy(core)
            core.schema = with_columns(core, core.schema, worded)
        return core

    def saved(self) -> bytes:
        """Return the contents of the model's file."""
        return packed(self._core)
