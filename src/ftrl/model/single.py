"""Dicts, one at a time, in microseconds.

Whatever is out of the ordinary, errors included, is handed to the batch path.
"""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from ftrl import scores
from ftrl.data.batches import UNGROUPED, Group, Origin
from ftrl.data.cells import AS_DATE
from ftrl.data.dates import seconds_of
from ftrl.data.limits import LARGEST_NUMBER
from ftrl.data.values import as_text
from ftrl.data.words import words_of
from ftrl.errors import FtrlError
from ftrl.formulas import sigmoid
from ftrl.model.labels import labels_of
from ftrl.model.one_row import TEXT_ROOM, UNUSUAL, OneRow
from ftrl.model.scoring import predictions_of

if TYPE_CHECKING:
    from ftrl.model.model import Model

Row = Mapping[Any, Any]
_IGNORED = -1
_join = "\0".join


def _getter(keys: Sequence[str]) -> Callable[[Row], Sequence[Any]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],) if keys else ()


class SingleRows:
    """Learns and predicts dicts for a model, until something else changes that model."""

    def __init__(self, model: "Model", extras: int, example: Row) -> None:
        self.model = model
        self._meanings: dict[Any, float] = {}
        self._usable = model.started
        if not model.started:
            return
        self._row = row = OneRow(model, extras)
        self._usable = row.usable
        own = {key: key for key in example}  # the caller's own strings are found without comparing
        names = [own.get(column.name, column.name) for column in row.columns]
        self._dates = [i for i, column in enumerate(row.columns) if column.mode == AS_DATE]
        self._look, self._add = self._reader(names, False), self._reader(names, True)
        places = dict.fromkeys(model.schema.roles, _IGNORED)
        places |= {name: place for place, name in enumerate([*names, *row.texts])}
        self._places = {name.casefold(): place for name, place in places.items()} | places
        self._namespaces = {g.column: n for g, n in row.groups.items() if g == Group(g.column)}
        self._score = row.scores.reshape(-1).data
        self._loss = model.labels.loss
        self._logistic = self._loss.name == "logistic"

    def _reader(self, names: list[str], learning: bool) -> Callable[[Row], int]:
        """Return a function that puts a row's slots in place, and gives the slots in use."""
        one = self._row
        buffer, categories, put_numbers = memoryview(one.text), one.categories, one.put_numbers
        get_categories = _getter(names[:categories])
        get_numbers = _getter(names[categories:]) if names[categories:] else None
        # A row with exactly the columns, and values of the usual types, needs no loop in Python.
        plain_length = -1 if self._dates or one.texts else len(names)

        def read(row: Row) -> int:
            index = one.add if learning else one.look
            if len(row) == plain_length:
                try:
                    text = _join(get_categories(row)).encode()
                    if get_numbers:
                        put_numbers(*get_numbers(row))
                except (KeyError, TypeError, ValueError, struct.error, OverflowError):
                    pass
                else:
                    if (size := len(text)) <= TEXT_ROOM:
                        buffer[:size] = text
                        return index(size, categories, 0)
            if (found := self._pieces(row, learning)) is None:
                return UNUSUAL
            text = _join(found[0]).encode(errors="replace")
            if (size := len(text)) > TEXT_ROOM:
                return UNUSUAL
            buffer[:size] = text
            return index(size, len(names), found[1])

        return read

    def _pieces(self, row: Row, learning: bool) -> tuple[list[str], int] | None:
        """Return the text of each column and then of other features, and how many those are."""
        one, places, namespaces = self._row, self._places, self._namespaces
        notation, columns = self.model.schema.notation, len(one.columns)
        if not isinstance(row, Mapping):
            return None
        pieces = [""] * (columns + len(one.texts))
        names: list[str] = []
        members: list[int] = []
        values: list[float] = []
        by_name = namespaces.get(UNGROUPED.column)
        for key, value in row.items():
            kind, place = type(value), places.get(key)
            if place is None:
                key = str(key).strip()
                place = places.get(key.casefold())
            if kind is dict:
                return None
            if place is not None:
                if place != _IGNORED:
                    pieces[place] = value if kind is str else as_text(value)
                continue
            if kind is str and key in namespaces:
                name, member, value = value, namespaces[key], 1.0
            elif kind is not bool and isinstance(value, int | float):
                if not abs(value) <= LARGEST_NUMBER or (key in namespaces and not places):
                    return None
                if by_name is None and learning:
                    return None
                if by_name is None or not value:
                    continue
                name, member = key, by_name
            elif value is None or (kind is str and places and not learning):
                continue
            else:
                return None
            names.append(name)
            members.append(member)
            values.append(value)
        for place in self._dates:
            if (seconds := seconds_of(pieces[place], notation.dates)) is None:
                return None
            pieces[place] = str(seconds)
        for column in reversed(one.texts):
            names[:0] = words = words_of(pieces.pop())
            members[:0] = [one.groups[Group(column, "words")]] * len(words)
            values[:0] = [1.0] * len(words)
        if len(members) > one.extras:
            self.model.lay_out_single_rows(row, 2 * len(members))
            return None
        if members:
            extras = slice(one.width, one.width + len(members))
            one.members[extras], one.values[extras] = members, values
        return pieces + names, len(members)

    def _meaning(self, y: Any) -> float | None:
        """Return a label's number, or None if it is missing, bad or new."""
        labels, loss = self.model.labels, self._loss
        if not loss.classifies and isinstance(y, int | float) and abs(y) <= LARGEST_NUMBER:
            return None if y < 0 and loss.name == "poisson" else float(y)
        origin = Origin("", "", np.zeros(1, np.int64))
        number = float(labels.encode(labels_of([y]), origin, None, learning=False)[0])
        if origin.bad[0] or math.isnan(number):
            return None
        if loss.name == "softmax" and number >= self.model.state.outputs:
            return None
        if (
            loss.two_classes
            and len(labels.classes) == 1
            and not (labels.against_the_rest or number)
        ):
            return None  # the first negative label, which the model has yet to note
        if len(self._meanings) < 10_000:
            self._meanings[y] = number
        return number

    def learn(self, row: Row, y: Any, weight: float) -> None:
        model, settings = self.model, self.model.settings
        if y is None:
            if settings.label not in row:
                raise FtrlError("give the row's label, as in learn_one(row, y)")
            y = row[settings.label]
        if settings.weight is not None and weight == 1:
            weight = row.get(settings.weight, 1.0)
        if self._usable and isinstance(weight, int | float) and 0 < weight <= LARGEST_NUMBER:
            one, label = self._row, self._meanings.get(y)
            label = self._meaning(y) if label is None else label
            if label is not None and (size := self._add(row)) != UNUSUAL:
                one.label[0], one.weight[0] = label, float(weight)
                one.step()
                model.rows += 1
                if size > one.room:
                    one.make_room()
                return
        model.learn([dict(row)], [y], [weight], threads=1)

    def predict(self, row: Row) -> Any:
        if self._usable and self._look(row) != UNUSUAL:
            one = self._row
            one.label[0] = math.nan
            one.step()
            if self._logistic:
                return sigmoid(self._score[0])
            if self._loss.name != "softmax":
                return scores.prediction(self._loss.code, self._score[0])
            predictions = predictions_of(self.model, one.scores)[0]
        else:
            predictions = self.model.predict([dict(row)], threads=1)[0]
        if np.ndim(predictions) == 0:
            return float(predictions)
        return dict(zip(self.model.classes, predictions.tolist(), strict=False))
