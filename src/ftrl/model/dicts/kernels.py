"""The kernels of the batch path, run on one dict in buffers that are made once."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.binding import chained
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import float_to_bits
from ftrl.features.combining import empty_arrays
from ftrl.features.crosses import fill_crosses, pair_table, parents_of
from ftrl.features.indexing import AHEAD, LEARN, LOOK, SIZE, index_rows
from ftrl.features.schema import Plan
from ftrl.features.views import apply_views
from ftrl.features.words import add_words
from ftrl.io.batches import UNGROUPED, Group
from ftrl.io.cells.converting import AS_DATE, convert_cells
from ftrl.io.cells.dates import read_date
from ftrl.io.cells.numbers import PLAIN
from ftrl.io.cells.text import PADDING, ends
from ftrl.io.cells.tokens import MISSING
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.extras import EXTRA_WIDTH, extra_feature
from ftrl.io.records.scan import NO_ROOM, READ, Keys, Reader, scan_record
from ftrl.learners.base import Batch
from ftrl.maths.scores import ScoreLoss
from ftrl.model.core import Core
from ftrl.model.metrics import fill_predictions

UNUSUAL = NO_ROOM - 1  # a row for the batch path
TEXT_FOR_EACH = 32  # bytes of room, for each column and each other feature
_MORE_SLOTS = 4096


@inline
def _find(namespaces: Ints, token: int) -> int:
    """Return the group of a namespace, or -1. The rows are (token, group), by rising token."""
    low, high = 0, len(namespaces)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if namespaces[middle, 0] < token else (low, middle)
    return int(namespaces[low, 1]) if low < len(namespaces) and namespaces[low, 0] == token else -1


@inline
def _add_extras(room: Any, groups: Any, learning: bool, features: Any, count: int) -> int:
    """Append the features of keys that are no columns, and return the new count."""
    text, extras, used = room
    namespaces, has_columns = groups
    members, tokens, values, names = features
    for i in range(used[1]):
        key, token, value, name = extra_feature(text, extras, i)
        group = _find(namespaces, key)
        # A model with no columns takes a key for one, unless it is clear that that changes nothing.
        in_doubt = not has_columns and (
            group < 0 if key != MISSING else _find(namespaces, token) >= 0
        )
        if in_doubt or abs(value) > LARGEST_NUMBER or (group < 0 and learning):
            return UNUSUAL
        members[count], tokens[count], values[count], names[count] = group, token, value, name
        count += group >= 0 and value != 0
    return count


@inline
def _index_row(record: int, cut: Any, special: Any, features: Any, cross: Any, index: Any) -> int:
    """Index a dict. Return `READ`, `NO_ROOM` or `UNUSUAL`."""
    scanner, room, spans, fields, cells, faults, steps = cut
    dates, order, parts, words, groups, most = special
    _, tokens, values, names = features
    starts, skipped, pairs, latest, earlier, crossed = cross
    store, numbers, treatment, (homes, owners, seen, unknown), may_repeat, target, label = index
    text, _, used = room
    used[0] = used[1] = 0
    status = scan_record(record, 0, scanner, spans, cells, room)
    if status != READ:
        return NO_ROOM if status == NO_ROOM else UNUSUAL
    convert_cells(text, spans, fields, scanner[2], PLAIN, cells, faults)
    for column in dates:
        seconds, unreadable = read_date(text, spans[0, column], order, parts)
        cells[0, column], faults[0] = float_to_bits(seconds), 0 if unreadable else faults[0]
    if faults[0] >= 0:
        return UNUSUAL
    apply_views(cells, spans, steps, tokens, values, names)
    count, edge = len(steps), used[0]
    for i in range(len(words)):
        start, end = ends(spans[0, words[i, 0]])
        if (
            edge + end - start + PADDING >= len(text)
            or count + (end - start) // 2 + used[1] >= most
        ):
            return NO_ROOM
        count = add_words(text, start, end, text, edge, words[i, 1], features, count)
        edge += end - start + 1
    count = _add_extras(room, groups, treatment[0] == LEARN, features, count)
    if count < 0:
        return UNUSUAL
    starts[1] = count
    if len(pairs):
        for group in range(len(latest)):
            latest[group] = -1
        starts[1] = fill_crosses(starts, skipped, pairs, latest, earlier, features, crossed)
        features = crossed
    places = len(seen) if count > len(steps) or may_repeat else 0
    while places > 8 * starts[1]:
        places >>= 1
    for i in range(places):
        seen[i] = -1
    work = homes, owners, seen[:places], unknown
    if treatment[0] == LOOK:
        label[0] = math.nan
    done = index_rows(store, numbers, starts, features, text, treatment, 0, work, target)
    return READ if done else UNUSUAL


@row_loop
def _indexed(record: int, arguments: Any, status: Ints) -> bool:
    status[0] = _index_row(record, *arguments)
    return bool(status[0] == READ)


@row_loop
def _finish(
    loss: ScoreLoss, scores: Array, predictions: Array, counts: Ints, learning: bool
) -> float:
    if learning:
        return float(counts[SIZE])
    fill_predictions(loss, scores, predictions)
    return float(predictions[0, 0])


class OneRow:
    """Room for one row of a model, with up to ``extras`` features besides those of its columns.

    ``look`` fills in a dict's ``predictions``, and returns the first. ``add`` learns a dict with
    ``label`` and ``weight``, and returns the slots in use. After NaN from either, see ``status``.
    """

    def __init__(self, model: Core, extras: int, example: object, learns: bool) -> None:
        self.model, self.extras, self._learns = model, extras, learns
        schema, settings, vocabulary = model.schema, model.settings, model.vocabulary
        plan, known = Plan(schema), len(vocabulary.groups)
        columns, width = [name for name, _ in plan.wanted], len(plan.steps)
        texts = [Group(columns[i], "words") for i in plan.texts]
        parents = [g for cross in model.crosses for g in parents_of(cross) if vocabulary.has(g)]
        places = pair_table(parents, model.crosses)
        pairs = vocabulary.numbers([*parents, *model.crosses], False)[places].astype(np.uint32)
        has_many = np.array([g == UNGROUPED or g.view == "words" for g in parents], bool)
        self.usable = (
            all(map(vocabulary.has, [*plan.groups, *texts])) and not has_many[places[:, :2]].any()
        )
        self._may_repeat = UNGROUPED in plan.groups  # they share one slot once the model is full

        unused = [*schema.roles, *filter(None, [settings.label, settings.weight])]
        seen = set(map(str, example)) if isinstance(example, Mapping) else ()
        self._reader = reader = Reader(plan.wanted, Keys(columns, unused, seen), example)
        text = np.zeros(TEXT_FOR_EACH * (len(columns) + extras) + PADDING, np.uint8)
        room = text, np.zeros((extras, EXTRA_WIDTH), np.int64), np.zeros(2, np.int64)
        spans, cells = np.zeros((2, 1, len(columns)), np.int64)
        self._cut = (
            reader.scanner,
            room,
            spans,
            reader.fields,
            cells,
            np.zeros(1, np.int64),
            plan.steps,
        )

        self._special = (
            np.flatnonzero(reader.modes == AS_DATE),
            *(schema.notation.dates, np.zeros(6, np.int64)),
            np.c_[np.array(plan.texts, np.int64), vocabulary.numbers(texts, False)],
            (vocabulary.namespaces(), bool(schema.roles)),
            width + extras,
        )
        self._longest = longest = width + extras + len(pairs) + 1
        self._features = members, _, values, _ = empty_arrays(longest)
        members[:width], values[:] = vocabulary.numbers(plan.groups, False), 1.0
        chains = np.zeros(known + 1, np.int64), np.zeros(longest, np.int64)
        self._cross = (
            np.zeros(2, np.int64),
            np.zeros(1, bool),
            pairs,
            *chains,
            empty_arrays(longest),
        )
        slots, owners = np.zeros((2, longest), np.uint32)
        self._target = np.zeros(2, np.int64), slots, owners, np.zeros(longest)
        self._batch = Batch(*self._target, np.zeros(1), np.ones(1), np.zeros(1))
        self.label: Any = self._batch.labels.data
        self.weight: Any = self._batch.weights.data
        self._scores, self._predictions = np.zeros((2, 1, model.state.outputs))
        self.predictions: Any = self._predictions[0].data
        self.status = np.zeros(1, np.int64)
        self.make_room()

    def make_room(self) -> None:
        """Let the model grow. Call it again once ``add`` returns more than ``room``."""
        model, vocabulary, longest = self.model, self.model.vocabulary, self._longest
        more = max(_MORE_SLOTS, len(vocabulary) // 4)
        groups, self.room = len(vocabulary.groups) + 1, len(vocabulary) + more
        store = vocabulary.store((more + 2 * longest) * self._learns)
        seen = np.zeros(1 << (2 * longest).bit_length(), np.int32)
        work = *np.zeros((2, longest + AHEAD), np.uint32), seen, np.zeros(groups, np.int64)
        if self._learns:  # otherwise other threads may be reading the model
            model.state.make_room(self.room + longest, vocabulary.groups, model.state.outputs)
        step = model.state.bind(self._batch, self._scores, longest)
        results = model.labels.loss.code, self._scores, self._predictions, vocabulary.counts

        def chain(treatment: int) -> Callable[[object], float]:
            index = store, np.arange(groups), np.full(1, treatment, np.int8), work
            rest = self._may_repeat, self._target, self._batch.labels
            arguments = self._cut, self._special, self._features, self._cross, (*index, *rest)
            finish = _finish, (*results, treatment == LEARN)
            return chained((_indexed, (arguments, self.status)), step, finish)

        self.look, self.add = chain(LOOK), chain(LEARN)
