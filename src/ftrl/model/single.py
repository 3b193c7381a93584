"""One row at a time, in microseconds.

This runs the kernels of the batch path on buffers that are made once. Whatever is out of the
ordinary, errors included, is handed to the batch path itself.
"""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from ftrl import scores
from ftrl.compile import loop
from ftrl.data.batches import UNGROUPED, Group, Origin
from ftrl.data.cells import AS_MIXED, AS_NUMBER, convert_cells
from ftrl.data.combining import empty_arrays
from ftrl.data.crosses import fill_crosses, pair_table
from ftrl.data.indexing import AHEAD, SIZE, index_rows
from ftrl.data.limits import LARGEST_NUMBER
from ftrl.data.numbers import PLAIN
from ftrl.data.schema import Plan
from ftrl.data.text import PADDING, next_stop, span, trimmed
from ftrl.data.tokens import MISSING, cell_token, word_token
from ftrl.data.values import as_text
from ftrl.data.views import apply_views
from ftrl.intrinsics import bits_to_float
from ftrl.model.labels import labels_of
from ftrl.model.scoring import predictions_of
from ftrl.sparse.learner import Batch

if TYPE_CHECKING:
    from ftrl.model.model import Model

Row = Mapping[Any, Any]
_UNUSUAL = -1
_IGNORED = -1
_TEXT_ROOM = 1 << 16
_MORE_SLOTS = 4096


@loop
def _index_row(
    size: int,
    written: int,
    extras: int,
    learning: bool,
    cut: Any,
    features: Any,
    cross: Any,
    index: Any,
) -> int:
    """Index the row whose cells are in ``text``, between zero bytes. Return the slots now in use.

    The first ``written`` columns come as text, and the rest are already floats in ``cells``.
    The text of ``extras`` more features follows; their groups and values are in place.
    """
    text, spans, fields, modes, cells, faults, steps = cut
    members, tokens, values, names = features
    starts, skipped, pairs, latest, earlier, crossed = cross
    store, numbers, (homes, owners, seen, unknown), target, ungrouped = index
    text[size] = 0
    start, block, pending = 0, -64, 0
    for i in range(written + extras):
        if start > size:
            return _UNUSUAL
        end, block, pending = next_stop(text, block, pending, (0,))
        spans[0, i], start = span(start, end), end + 1
    if start <= size and size > 0:
        return _UNUSUAL  # a value holds a zero byte
    convert_cells(text, spans, fields[:written], modes, PLAIN, cells, faults)
    for column in range(written, len(fields)):
        if abs(bits_to_float(cells[0, column])) > LARGEST_NUMBER:
            return _UNUSUAL
    if faults[0] >= 0:
        return _UNUSUAL
    apply_views(cells, spans, steps, tokens, values, names)
    count = len(steps)
    for i in range(extras):
        at, packed = len(steps) + i, spans[0, written + i]
        start, end = packed >> 32, packed & 0xFFFFFFFF
        if members[at] == ungrouped:
            token = word_token(text, start, end)
        else:
            start, end = trimmed(text, start, end)
            token = cell_token(text, start, end, PLAIN)
            if token == MISSING:
                continue
        members[count], tokens[count], values[count] = members[at], token, values[at]
        names[count], count = packed, count + 1
    starts[1] = count
    if len(pairs):
        if extras:
            return _UNUSUAL
        for group in range(len(latest)):
            latest[group] = -1
        starts[1] = fill_crosses(starts, skipped, pairs, latest, earlier, features, crossed)
        features = crossed
    seen = seen[: len(seen) if extras else 0]
    for i in range(len(seen)):
        seen[i] = -1
    work = homes, owners, seen, unknown
    done = index_rows(store, numbers, starts, features, text, skipped, 0, learning, work, target)
    return int(store[5][SIZE]) if done else _UNUSUAL


def _direct(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """Return the kernel's code for these types of argument, so that no call has to check them."""
    if not hasattr(kernel, "typeof_pyval"):
        return kernel  # type: ignore[no-any-return]
    return kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))  # type: ignore[no-any-return]


def _getter(keys: Sequence[str]) -> Callable[[Row], Sequence[Any]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],) if keys else ()


class SingleRows:
    """Learns and predicts dicts for a model, until something else changes that model."""

    def __init__(self, model: "Model", extras: int) -> None:
        self.model, self._most_extras = model, extras
        self._meanings: dict[Any, float] = {}
        plan = Plan(model.schema)
        self.usable = model.started and all(column.mode <= AS_MIXED for column in plan.wanted)
        if not self.usable:
            return
        # Categories come first, because only they need to travel as text.
        order = sorted(range(len(plan.wanted)), key=lambda i: plan.wanted[i].mode == AS_NUMBER)
        names = [plan.wanted[i].name for i in order]
        modes = np.array([plan.wanted[i].mode for i in order], np.int64)
        self._written, self._columns = int((modes != AS_NUMBER).sum()), len(names)
        self._words, self._numbers = (
            _getter(names[: self._written]),
            _getter(names[self._written :]),
        )
        self._places = dict.fromkeys(model.schema.roles, _IGNORED) | {
            n: i for i, n in enumerate(names)
        }
        self._places = {n.casefold(): place for n, place in self._places.items()} | self._places
        steps = plan.steps.copy()
        steps[:, :2] = np.argsort(order)[steps[:, :2]]
        self._buffer = bytearray(_TEXT_ROOM + PADDING)
        cells = np.zeros((1, len(names)), np.int64)
        pack = struct.Struct(f"{len(names) - self._written}d").pack_into
        self._put_numbers = partial(pack, cells.view(np.uint8).reshape(-1).data, 8 * self._written)
        self._cut = (
            *(np.frombuffer(self._buffer, np.uint8), np.zeros((1, len(names) + extras), np.int64)),
            *(np.arange(len(names)), modes, cells, np.zeros(1, np.int64), steps),
        )
        self._lay_out(plan)

    def _lay_out(self, plan: Plan) -> None:
        model, vocabulary = self.model, self.model.vocabulary
        groups = list(vocabulary.groups)
        self._groups = {g.column: i for i, g in enumerate(groups) if g == Group(g.column)}
        self._can_learn = set(plan.groups) <= set(groups)
        self._width = len(plan.steps)
        pairs = pair_table(groups, model.crosses)
        pairs[:, 2] = vocabulary.numbers(model.crosses, False)[pairs[:, 2] - len(groups)]
        self._longest = longest = self._width + self._most_extras + len(pairs) + 1
        self._features = members, _, values, _ = empty_arrays(longest)
        members[: self._width], values[:] = vocabulary.numbers(plan.groups, False), 1.0
        self._cross = (
            *(np.zeros(2, np.int64), np.zeros(1, bool), pairs),
            *(
                np.zeros(len(groups) + 1, np.int64),
                np.zeros(longest, np.int64),
                empty_arrays(longest),
            ),
        )
        slots, owners = np.zeros((2, longest), np.uint32)
        target = np.zeros(2, np.int64), slots, owners, np.zeros(longest)
        self._batch = Batch(*target, np.zeros(1), np.ones(1), np.zeros(1))
        self._label, self._weight = self._batch.labels.data, self._batch.weights.data
        self._scores = np.zeros((1, model.state.outputs))
        self._score = self._scores.reshape(-1).data
        self._loss, self._many = model.labels.loss.code, model.labels.loss.name == "softmax"
        self._make_room()

    def _make_room(self) -> None:
        model, vocabulary = self.model, self.model.vocabulary
        groups, self._room = len(vocabulary.groups), len(vocabulary) + _MORE_SLOTS
        seen = np.zeros(1 << (2 * self._longest).bit_length(), np.int32)
        unknown, ungrouped = np.zeros(groups + 1, np.int64), self._groups.get(UNGROUPED.column, -1)
        store = vocabulary.store(_MORE_SLOTS + 2 * self._longest)
        work = *np.zeros((2, self._longest + AHEAD), np.uint32), seen, unknown
        index = store, np.arange(groups + 1), work, tuple(self._batch[:4]), ungrouped
        self._fixed = self._cut, self._features, self._cross, index
        self._index = _direct(_index_row, 0, 0, 0, False, *self._fixed)
        model.state.make_room(self._room + self._longest, vocabulary.groups, model.state.outputs)
        kernel, arguments = model.state.bind(self._batch, self._scores, self._longest)
        self._step = partial(_direct(kernel, *arguments), *arguments)

    def _read(self, row: Row, learning: bool) -> int:
        """Put a row's slots in the batch. Return the slots in use, or `_UNUSUAL`."""
        try:
            if len(row) != self._columns:
                raise KeyError
            text, written, extras = "\0".join(self._words(row)).encode(), self._written, 0
            if written != self._columns:
                self._put_numbers(*self._numbers(row))
        except (KeyError, TypeError, ValueError, struct.error, OverflowError):
            pieces = self._pieces(row, learning)
            if pieces is None:
                return _UNUSUAL
            text = "\0".join(pieces).encode(errors="replace")
            written, extras = self._columns, len(pieces) - self._columns
        size = len(text)
        if size > _TEXT_ROOM:
            return _UNUSUAL
        self._buffer[:size] = text
        return self._index(size, written, extras, learning, *self._fixed)  # type: ignore[no-any-return]

    def _pieces(self, row: Row, learning: bool) -> list[str] | None:
        """Return the text of each column, then of other keys, whose values are put in place."""
        if not isinstance(row, Mapping):
            return None
        pieces, places = [""] * self._columns, self._places
        members, values = [], []
        by_name = self._groups.get(UNGROUPED.column)
        for key, value in row.items():
            kind, place = type(value), places.get(key)
            if place is None:
                key = str(key).strip()
                place = places.get(key.casefold())
            if kind is dict or (kind is bool and place is not None and place >= self._written):
                return None
            if place is not None:
                if place != _IGNORED:
                    pieces[place] = value if kind is str else as_text(value)
            elif kind is str and key in self._groups:
                pieces.append(value), members.append(self._groups[key]), values.append(1.0)  # type: ignore[func-returns-value]
            elif isinstance(value, int | float) and kind is not bool:
                if not abs(value) <= LARGEST_NUMBER or (key in self._groups and not places):
                    return None
                if by_name is None and learning:
                    return None
                if value and by_name is not None:
                    pieces.append(key), members.append(by_name), values.append(value)  # type: ignore[func-returns-value]
            elif value is not None and (learning or not places or kind is not str):
                return None
        if len(members) > self._most_extras:
            self.model.lay_out_single_rows(2 * len(members))
            return None
        if members:
            extras = slice(self._width, self._width + len(members))
            self._features[0][extras], self._features[2][extras] = members, values
        return pieces

    def _meaning(self, y: Any) -> float | None:
        """Return a label's number, or None if it is bad or new."""
        labels = self.model.labels
        if (
            not labels.loss.classifies
            and isinstance(y, int | float)
            and 0 <= abs(y) <= LARGEST_NUMBER
        ):
            return None if y < 0 and self._loss[0] == scores.POISSON else float(y)
        origin = Origin("", "", np.zeros(1, np.int64))
        number = float(labels.encode(labels_of([y]), origin, None, learning=False)[0])
        if origin.bad[0] or (self._many and number >= self.model.state.outputs):
            return None
        if len(labels.classes) == 1 and not (labels.against_the_rest or self._many or number):
            return None  # the first negative label, which the model has yet to note
        if len(self._meanings) < 10_000:
            self._meanings[y] = number
        return number

    def learn(self, row: Row, y: Any, weight: float) -> None:
        model = self.model
        if self.usable and self._can_learn and y is not None and 0 <= weight <= LARGEST_NUMBER:
            label = self._meanings.get(y)
            label = self._meaning(y) if label is None else label
            own_weight = model.settings.weight is not None and model.settings.weight in row
            if label is not None and not own_weight and (size := self._read(row, True)) != _UNUSUAL:
                self._label[0], self._weight[0] = label, float(weight)  # type: ignore[call-overload]
                self._step()
                model.rows += 1
                if size > self._room:
                    self._make_room()
                return
        in_row = y is None and bool(model.settings.label)
        weighted = weight == 1 and model.settings.weight in row
        model.learn([row], None if in_row else [y], None if weighted else [weight], threads=1)

    def predict(self, row: Row) -> Any:
        if self.usable and self._read(row, False) != _UNUSUAL:
            self._label[0] = math.nan  # type: ignore[call-overload]
            self._step()
            if not self._many:
                return scores.prediction(self._loss, self._score[0])
            predictions = predictions_of(self.model, self._scores)[0]
        else:
            predictions = self.model.predict([row], threads=1)[0]
        if np.ndim(predictions) == 0:
            return float(predictions)
        return dict(zip(self.model.classes, predictions.tolist(), strict=False))
