"""The kernels of the batch path, run on one dict in buffers that are made once."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.binding import chained
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import float_to_bits
from ftrl.features.assembly import (
    FeatureArrays,
    Ingredients,
    Recipe,
    RowBuilder,
    assemble,
    empty_arrays,
)
from ftrl.features.crosses import fill_crosses, pair_table, parents_of
from ftrl.features.indexing import AHEAD, LEARN, LOOK, SIZE, Sparse, Store, Unindexed, index_rows
from ftrl.io.batches import UNGROUPED
from ftrl.io.cells.converting import AS_DATE, convert_cells
from ftrl.io.cells.dates import read_date
from ftrl.io.cells.numbers import PLAIN
from ftrl.io.cells.text import PADDING
from ftrl.io.cells.tokens import MISSING
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.extras import EXTRA_WIDTH, extra_feature
from ftrl.io.records.scan import NO_ROOM, READ, Keys, RecordReader, Scanner, Scratch, scan_record
from ftrl.learners.base import Batch
from ftrl.maths.scores import ScoreLoss
from ftrl.model.core import Core
from ftrl.model.metrics import fill_predictions

UNUSUAL = NO_ROOM - 1  # a row for the batch path
TEXT_FOR_EACH = 64  # bytes of room, for each column and each other feature
_MORE_SLOTS = 4096


class _Reading(NamedTuple):
    """For reading a dict's values into cells."""

    scanner: Scanner
    scratch: Scratch
    fields: Ints
    faults: Ints
    dates: Ints  # the columns that hold them
    date_order: int
    date_parts: Ints


class _Assembling(NamedTuple):
    """For turning the cells into features."""

    recipe: Recipe
    row: Ingredients
    namespaces: Ints  # see `Vocabulary.namespaces`
    has_columns: bool
    starts: Ints
    features: FeatureArrays


class _Crossing(NamedTuple):
    """For adding the crosses that the user asked for."""

    skipped: Flags
    pairs: Ints
    chains: tuple[Ints, Ints]
    features: FeatureArrays


class _Indexing(NamedTuple):
    """For giving the features their slots."""

    store: Store
    numbers: Ints
    treatment: Ints
    work: tuple[Ints, Ints, Ints, Ints]
    may_repeat: bool  # whether even the features of columns may share a slot
    target: Sparse
    label: Array


@inline
def _find(namespaces: Ints, token: int) -> int:
    """Return the group of a namespace, or -1. The rows are (token, group), by rising token."""
    low, high = 0, len(namespaces)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if namespaces[middle, 0] < token else (low, middle)
    return int(namespaces[low, 1]) if low < len(namespaces) and namespaces[low, 0] == token else -1


@inline
def _read(record: int, reading: _Reading, row: Ingredients) -> int:
    """Fill in the row's cells. Like the next three, return `READ`, `NO_ROOM` or `UNUSUAL`."""
    cells, spans, text, faults = row.cells, row.spans, row.text, reading.faults
    (_, _, modes), (_, _, used) = reading.scanner, reading.scratch
    used[0] = used[1] = 0
    status = scan_record(record, 0, reading.scanner, spans, cells, reading.scratch)
    if status != READ:
        return NO_ROOM if status == NO_ROOM else UNUSUAL
    convert_cells(text, spans, reading.fields, modes, PLAIN, cells, faults)
    for column in reading.dates:
        seconds, bad = read_date(text, spans[0, column], reading.date_order, reading.date_parts)
        cells[0, column], faults[0] = float_to_bits(seconds), 0 if bad else faults[0]
    return READ if faults[0] < 0 else UNUSUAL


@inline
def _assemble(scratch: Scratch, making: _Assembling, learning: bool) -> int:
    """Find the groups of the keys that are no columns, and then make all the features."""
    (text, extras, used), namespaces, count = scratch, making.namespaces, 0
    members, tokens, values, names = making.row.extras
    for i in range(used[1]):
        key, token, value, name = extra_feature(text, extras, i)
        group = _find(namespaces, key)
        # A model with no columns takes a key for one, unless it is clear that that changes nothing.
        in_doubt = not making.has_columns and (
            group < 0 if key != MISSING else _find(namespaces, token) >= 0
        )
        if in_doubt or abs(value) > LARGEST_NUMBER or (group < 0 and learning):
            return UNUSUAL
        members[count], tokens[count], values[count], names[count] = group, token, value, name
        count += group >= 0 and value != 0
    making.row.extra_starts[1] = count
    fits = assemble(making.recipe, making.row, used[0], making.starts, making.features)
    return READ if fits else NO_ROOM


@inline
def _index(making: _Assembling, crossing: _Crossing, indexing: _Indexing) -> int:
    starts, features = making.starts, making.features
    may_repeat = starts[1] > len(making.recipe.steps) or indexing.may_repeat
    if len(crossing.pairs):
        skipped, pairs, chains, crossed = crossing
        for group in range(len(chains[0])):
            chains[0][group] = -1
        starts[1] = fill_crosses(starts, skipped, pairs, chains, features, crossed)
        features = crossed
    homes, owners, seen, unknown = indexing.work
    places = len(seen) if may_repeat else 0
    while places > 8 * starts[1]:
        places >>= 1
    for i in range(places):
        seen[i] = -1
    if indexing.treatment[0] == LOOK:
        indexing.label[0] = math.nan
    row = Unindexed(indexing.numbers, starts, features, making.row.text, indexing.treatment)
    work = homes, owners, seen[:places], unknown
    return READ if index_rows(indexing.store, row, 0, work, indexing.target) else UNUSUAL


@row_loop
def _indexed(
    record: int, stages: tuple[_Reading, _Assembling, _Crossing], indexing: _Indexing, status: Ints
) -> bool:
    reading, making, crossing = stages
    status[0] = _read(record, reading, making.row)
    if status[0] == READ:
        status[0] = _assemble(reading.scratch, making, indexing.treatment[0] == LEARN)
    if status[0] == READ:
        status[0] = _index(making, crossing, indexing)
    return bool(status[0] == READ)


@row_loop
def _finish(
    link: tuple[ScoreLoss, float, Array],
    scores: Array,
    predictions: Array,
    counts: Ints,
    learning: bool,
) -> float:
    if learning:
        return float(counts[SIZE])
    loss, shift, floor = link
    scores[0, 0] = max(scores[0, 0] + shift, floor[0])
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
        builder = RowBuilder(schema)
        parents = [g for cross in model.crosses for g in parents_of(cross) if vocabulary.has(g)]
        places = pair_table(parents, model.crosses)
        pairs = vocabulary.numbers([*parents, *model.crosses], False)[places].astype(np.uint32)
        has_many = np.array([g == UNGROUPED or g in builder.bags for g in parents], bool)
        self.usable = all(map(vocabulary.has, builder.groups)) and not has_many[places[:, :2]].any()
        self._may_repeat = UNGROUPED in builder.groups  # they share a slot once the model is full

        columns = [name for name, _ in builder.wanted]
        unused = [*schema.roles, *filter(None, [settings.label, settings.weight])]
        seen = set(map(str, example)) if isinstance(example, Mapping) else ()
        keys = Keys(columns, unused, seen)
        self._own_keys = len(keys)
        self._reader = reader = RecordReader(builder.wanted, keys, example)
        text = np.zeros(TEXT_FOR_EACH * (len(columns) + extras) + PADDING, np.uint8)
        reading = _Reading(
            scanner=reader.scanner,
            scratch=(text, np.zeros((extras, EXTRA_WIDTH), np.int64), np.zeros(2, np.int64)),
            fields=reader.fields,
            faults=np.zeros(1, np.int64),
            dates=np.flatnonzero(reader.modes == AS_DATE),
            date_order=schema.notation.dates,
            date_parts=np.zeros(6, np.int64),
        )
        cells, spans = np.zeros((2, 1, len(columns)), np.int64)
        uncrossed = len(builder.recipe.steps) + extras
        making = _Assembling(
            recipe=builder.recipe._replace(members=vocabulary.numbers(builder.groups, False)),
            row=Ingredients(cells, spans, text, np.zeros(2, np.int64), empty_arrays(extras)),
            namespaces=vocabulary.namespaces(),
            has_columns=bool(schema.roles),
            starts=np.zeros(2, np.int64),
            features=empty_arrays(uncrossed),
        )
        self._longest = longest = uncrossed + len(pairs) + 1
        chains = np.zeros(len(vocabulary.groups) + 1, np.int64), np.zeros(longest, np.int64)
        crossing = _Crossing(np.zeros(1, bool), pairs, chains, empty_arrays(longest))
        self._stages = reading, making, crossing
        slots, owners = np.zeros((2, longest), np.uint32)
        self._target = np.zeros(2, np.int64), slots, owners, np.zeros(longest)
        self._batch = Batch(*self._target, np.zeros(1), np.ones(1), np.zeros(1))
        self.label: Any = self._batch.labels.data
        self.weight: Any = self._batch.weights.data
        self._scores, self._predictions = np.zeros((2, 1, model.state.outputs))
        self.predictions: Any = self._predictions[0].data
        self.status = np.zeros(1, np.int64)
        self.make_room()

    @property
    def has_met_other_keys(self) -> bool:
        """Whether any dict has had a key that is not the exact name of a column."""
        return len(self._reader.keys) > self._own_keys

    def make_room(self) -> None:
        """Let the model grow. Call it again once ``add`` returns more than ``room``."""
        model, vocabulary, longest = self.model, self.model.vocabulary, self._longest
        more = max(_MORE_SLOTS, len(vocabulary) // 4)
        groups, self.room = len(vocabulary.groups) + 1, len(vocabulary) + more
        store = vocabulary.store((more + 2 * longest) * self._learns)
        seen = np.zeros(1 << (2 * longest).bit_length(), np.int32)
        homes, owners = np.zeros((2, longest + AHEAD), np.uint32)
        self.unseen = np.zeros(groups, np.int64)  # counts each group's unknown values
        work = homes, owners, seen, self.unseen
        if self._learns:  # otherwise other threads may be reading the model
            model.state.make_room(self.room + longest, vocabulary.groups, model.state.outputs)
        step = model.state.bind(self._batch, self._scores, longest)
        link = model.labels.loss.code, model.settings.shift, model.state.floor
        results = link, self._scores, self._predictions, vocabulary.counts

        def chain(treatment: int) -> Callable[[object], float]:
            treatments, rest = np.full(1, treatment, np.int8), (self._target, self._batch.labels)
            indexing = _Indexing(
                store, np.arange(groups), treatments, work, self._may_repeat, *rest
            )
            finish = _finish, (*results, treatment == LEARN)
            return chained((_indexed, (self._stages, indexing, self.status)), step, finish)

        self.look, self.add = chain(LOOK), chain(LEARN)
