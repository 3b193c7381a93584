"""The kernels of the batch path, run on one dict in buffers that are made once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.binding import bound, chained
from ftrl._native.compile import inline
from ftrl._native.cpython import call, release
from ftrl._native.intrinsics import bits_to_float
from ftrl.features.assembly import (
    Besides,
    FeatureArrays,
    Ingredients,
    Recipe,
    RowBuilder,
    assemble,
    empty_arrays,
)
from ftrl.features.crosses import count_crossed, fill_crosses, pair_table, parents_of
from ftrl.features.extras import KeyRules, extra_feature, group_named, stray_token
from ftrl.features.indexing import (
    AHEAD,
    LEARN,
    LOOK,
    SIZE,
    Sparse,
    Store,
    Unindexed,
    Work,
    index_rows,
    is_known,
)
from ftrl.features.respelling import Spellings, catch_up, eligible_groups, respell, spellings_of
from ftrl.io.batches import UNGROUPED, Group
from ftrl.io.cells.converting import (
    AS_DATE,
    INSTANTS,
    STRAY,
    STRAYS,
    Conversion,
    Wanted,
    conversion_of,
    convert_cells,
    convert_dates,
    finish_instant,
)
from ftrl.io.cells.extras import EXTRA_WIDTH
from ftrl.io.cells.text import PADDING
from ftrl.io.cells.tokens import MISSING
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.scan import (
    LOOSE_FLAG,
    LOST_DIGITS,
    NO_ROOM,
    READ,
    Keys,
    RecordReader,
    Scanner,
    Scratch,
    scan_record,
)
from ftrl.learners.base import Batch
from ftrl.maths.scores import ScoreLoss
from ftrl.model.core import Core
from ftrl.model.feeding.late_keys import is_column_like, takes_columns
from ftrl.model.metrics import fill_predictions

UNUSUAL = NO_ROOM - 1  # a row for the batch path
TEXT_FOR_EACH = 64  # bytes of room, for each column and each other feature
_MORE_SLOTS = 4096


class _Reading(NamedTuple):
    """For reading a dict's values into cells."""

    scanner: Scanner
    scratch: Scratch
    conversion: Conversion
    faults: Ints
    localise: int  # the address of a function that puts times on the model's clocks
    learning_doubts: int  # the doubts of a scan that keep a row from being learned here
    offset_column: int  # or -1
    offset: Array


class _Assembling(NamedTuple):
    """For turning the cells into features."""

    recipe: Recipe
    row: Ingredients
    namespaces: Ints  # see `Vocabulary.namespaces`
    rules: KeyRules
    has_columns: bool
    takes_columns: bool
    stray_groups: Ints  # by column
    starts: Ints
    features: FeatureArrays


class _Crossing(NamedTuple):
    """For adding the crosses that the user asked for."""

    skipped: Flags
    pairs: Ints
    chains: tuple[Ints, Ints]
    sizes: Ints  # room to count in; empty if the crosses cannot outgrow their own room
    length: Ints
    features: FeatureArrays


class _Indexing(NamedTuple):
    """For giving the features their slots."""

    store: Store
    numbers: Ints
    treatment: Ints
    work: Work
    spellings: Spellings
    may_repeat: bool  # whether even the features of columns may share a slot
    target: Sparse
    label: Array


@inline
def _read(record: int, reading: _Reading, row: Ingredients, learning: bool) -> int:
    """Fill in the row's cells. Like the next ones, return `READ`, `NO_ROOM` or `UNUSUAL`."""
    cells, spans, text, faults = row.cells, row.spans, row.text, reading.faults
    (_, _, used), how = reading.scratch, reading.conversion
    used[0] = used[1] = used[2] = how.met[STRAYS] = how.met[INSTANTS] = 0
    status = scan_record(record, 0, reading.scanner, spans, cells, reading.scratch)
    if status != READ:
        return NO_ROOM if status == NO_ROOM else UNUSUAL
    convert_cells(text, spans, how, cells, faults)
    convert_dates(text, spans, how, cells, faults)
    if how.met[INSTANTS]:
        release(call(reading.localise, record))
    if reading.offset_column >= 0:
        reading.offset[0] = bits_to_float(cells[0, reading.offset_column])
    doubts = used[2] & (reading.learning_doubts if learning else LOST_DIGITS)
    return UNUSUAL if faults[0] >= 0 or doubts or math.isnan(reading.offset[0]) else READ


@inline
def _add_keys(scratch: Scratch, making: _Assembling, store: Store, learning: bool) -> int:
    """Find the features of the keys that are no columns. Return how many, or `UNUSUAL`."""
    (text, extras, used), namespaces, count = scratch, making.namespaces, 0
    members, tokens, values, names = making.row.extras
    knows_a_key = learning
    for i in range(len(making.stray_groups)):
        knows_a_key |= making.row.spans[0, i] != 0
    for i in range(used[1]):
        key, token, value, name = extra_feature(text, extras[i], making.rules)
        group = group_named(namespaces, key)
        # A model with no columns takes a key for one, unless it is clear that that changes nothing.
        in_doubt = not making.has_columns and (
            group < 0 if key != MISSING else group_named(namespaces, token) >= 0
        )
        if in_doubt or abs(value) > LARGEST_NUMBER:
            return UNUSUAL
        if learning and (
            group < 0 or (making.takes_columns and is_column_like(key, value, used[1]))
        ):
            return UNUSUAL
        if group >= 0 and not knows_a_key:
            knows_a_key = key != MISSING or is_known(store, group, token)
        members[count], tokens[count], values[count], names[count] = group, token, value, name
        count += group >= 0 and value != 0
    return count if knows_a_key else UNUSUAL


@inline
def _add_strays(how: Conversion, making: _Assembling, store: Store, count: int) -> int:
    """Go on to the words among numbers. One that is new deserves a note, from the batch path."""
    row, (members, tokens, values, names) = making.row, making.row.extras
    for column in range(len(making.stray_groups)):
        if row.cells[0, column] == STRAY and how.lenient[column]:
            group, written = making.stray_groups[column], row.spans[0, column]
            token = stray_token(row.text, written)
            if count == len(members) or not is_known(store, group, token):
                return UNUSUAL
            members[count], tokens[count], values[count], names[count] = group, token, 1.0, written
            count += 1
    return count


@inline
def _assemble(reading: _Reading, making: _Assembling, store: Store, learning: bool) -> int:
    _, _, used = reading.scratch
    count = _add_keys(reading.scratch, making, store, learning) if used[1] else 0
    if count >= 0 and reading.conversion.met[STRAYS]:
        count = _add_strays(reading.conversion, making, store, count)
    if count < 0:
        return UNUSUAL
    making.row.extra_starts[1] = count
    fits = assemble(making.recipe, making.row, used[0], making.starts, making.features)
    return READ if fits else NO_ROOM


@inline
def _index(making: _Assembling, crossing: _Crossing, indexing: _Indexing) -> int:
    starts, features, store, work = making.starts, making.features, indexing.store, indexing.work
    may_repeat = starts[1] > len(making.recipe.steps) or indexing.may_repeat
    if len(crossing.pairs):
        skipped, pairs, chains, sizes, length, crossed = crossing
        if len(sizes):
            count_crossed(starts, features[0], pairs, sizes, length)
            if length[0] >= len(crossed[0]):
                return NO_ROOM
        for group in range(len(chains[0])):
            chains[0][group] = -1
        starts[1] = fill_crosses(starts, skipped, pairs, chains, features, crossed)
        features = crossed
    places = len(work.seen) if may_repeat else 0
    while places > 8 * starts[1]:
        places >>= 1
    if indexing.treatment[0] == LOOK:
        indexing.label[0] = math.nan
    row = Unindexed(indexing.numbers, starts, features, making.row.text, indexing.treatment)
    work = Work(work.homes, work.owners, work.seen[:places], work.unknown, work.missed)
    for attempt in range(2):  # the second is for a row that has been respelled
        for i in range(places):
            work.seen[i] = -1
        if len(work.missed):
            work.missed[0] = 0
        if not index_rows(store, row, 0, work, indexing.target):
            return UNUSUAL
        if attempt or not (len(work.missed) and work.missed[0]):
            break
        if not catch_up(store, indexing.spellings):
            return UNUSUAL
        if not respell(store, indexing.spellings, row, work.missed):
            break
    return READ


@inline
def _indexed(
    record: int, stages: tuple[_Reading, _Assembling, _Crossing], indexing: _Indexing, status: Ints
) -> bool:
    (reading, making, crossing), learning = stages, indexing.treatment[0] == LEARN
    result = _read(record, reading, making.row, learning)
    if result == READ:
        result = _assemble(reading, making, indexing.store, learning)
    if result == READ:
        result = _index(making, crossing, indexing)
    status[0] = result
    return result == READ


@inline
def _finish(
    link: tuple[ScoreLoss, float, Array],
    scores: Array,
    predictions: Array,
    room: tuple[Ints, Array],
    learning: bool,
) -> float:
    if learning:
        counts, upkeep = room
        return math.inf if upkeep[0] else float(counts[SIZE])
    loss, shift, floor = link
    scores[0, 0] = max(scores[0, 0] + shift, floor[0])
    fill_predictions(loss, scores, predictions)
    return float(predictions[0, 0])


def _localiser(cells: Ints, wanted: list[Wanted]) -> Callable[[object], None]:
    """Return a function that does `finish_instants` for one row, with none of NumPy's overhead."""
    seconds: Any = cells[0].view(np.float64).data
    zones = [(i, column.zone) for i, column in enumerate(wanted) if column.mode == AS_DATE]

    def localise(_: object) -> None:
        for place, zone in zones:
            seconds[place] = finish_instant(seconds[place], zone)

    return localise


def _followed(
    first: Callable[[object], float], then: Callable[[], Any]
) -> Callable[[object], float]:
    """Return a function that does ``first``, and ``then`` unless the row was unusual."""

    def both(row: object) -> float:
        if (result := first(row)) == result:
            then()
        return result

    return both


class OneRow:
    """Room for one row of a model, with up to ``extras`` features besides those of its columns.

    ``look`` fills in a dict's ``predictions``, and returns the first. ``add`` learns a dict with
    ``label`` and ``weight``, and returns the slots in use. After NaN from either, see ``status``.
    """

    def __init__(self, model: Core, extras: int, example: object, learns: bool) -> None:
        self.model, self.extras, self._learns = model, extras, learns
        schema, settings, vocabulary = model.schema, model.settings, model.vocabulary
        builder = RowBuilder(schema, Besides(), model.key_rules())
        parents = [g for cross in model.crosses for g in parents_of(cross) if vocabulary.has(g)]
        places = pair_table(parents, model.crosses)
        pairs = vocabulary.numbers([*parents, *model.crosses], False)[places].astype(np.uint32)
        has_many = np.array([g == UNGROUPED or g in builder.bags for g in parents], bool)
        crosses_bags = bool(has_many[places[:, :2]].any()) or (not schema.roles and len(pairs) > 0)
        self.usable = all(map(vocabulary.has, builder.groups))
        self._may_repeat = UNGROUPED in builder.groups  # they share a slot once the model is full

        columns = [column.name for column in builder.wanted]
        unused = [*schema.roles, *filter(None, [settings.label, settings.weight])]
        keys = Keys(columns, unused)
        self._own_keys = len(keys)
        self._reader = reader = RecordReader(builder.wanted, keys, example, builder.splits_lists)
        text = np.zeros(TEXT_FOR_EACH * (len(columns) + extras) + PADDING, np.uint8)
        cells, spans = np.zeros((2, 1, len(columns)), np.int64)
        conversion = conversion_of(builder.wanted, reader.fields, schema.notation.of_values())
        self._localise = _localiser(cells, builder.wanted)
        reading = _Reading(
            scanner=reader.scanner,
            scratch=(text, np.zeros((extras, EXTRA_WIDTH), np.int64), np.zeros(3, np.int64)),
            conversion=conversion,
            faults=np.zeros(1, np.int64),
            localise=id(self._localise),
            learning_doubts=LOST_DIGITS | LOOSE_FLAG * schema.canonical,
            offset_column=-1 if builder.offset is None else builder.offset,
            offset=np.zeros(1),
        )
        uncrossed = len(builder.recipe.steps) + extras
        making = _Assembling(
            recipe=builder.recipe._replace(members=vocabulary.numbers(builder.groups, False)),
            row=Ingredients(cells, spans, text, np.zeros(2, np.int64), empty_arrays(extras)),
            namespaces=vocabulary.namespaces(),
            rules=builder.rules,
            has_columns=bool(schema.roles),
            takes_columns=learns and takes_columns(model, schema),
            stray_groups=vocabulary.numbers(map(Group, columns[: builder.width]), False),
            starts=np.zeros(2, np.int64),
            features=empty_arrays(uncrossed),
        )
        self._longest = longest = uncrossed + len(pairs) + 4 * extras * crosses_bags + 1
        chains = np.zeros(len(vocabulary.groups) + 1, np.int64), np.zeros(longest, np.int64)
        counts = np.zeros(len(chains[0]) * crosses_bags, np.int64), np.zeros(1, np.int64)
        crossing = _Crossing(np.zeros(1, bool), pairs, chains, *counts, empty_arrays(longest))
        self._stages = reading, making, crossing
        slots, owners = np.zeros((2, longest), np.uint32)
        self._target = np.zeros(2, np.int64), slots, owners, np.zeros(longest)
        self.batch = Batch(*self._target, np.zeros(1), np.ones(1), reading.offset)
        self.label: Any = self.batch.labels.data
        self.weight: Any = self.batch.weights.data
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
        self.counts_uses = model.eviction and model.eviction.uses is not None
        if model.eviction:
            more = max(min(more, model.eviction.limit - len(vocabulary)), 0)
            self.room = len(vocabulary) + more
        store = vocabulary.store((more + 2 * longest) * self._learns)
        seen = np.zeros(1 << (2 * longest).bit_length(), np.int32)
        homes, owners = np.zeros((2, longest + AHEAD), np.uint32)
        self.unseen = np.zeros(groups, np.int64)  # counts each group's unknown values
        work = Work(homes, owners, seen, self.unseen, np.zeros(0, np.int64))
        missed = np.zeros((longest + 1) * model.schema.canonical, np.int64)
        eligible = eligible_groups(vocabulary, model.schema)
        spellings = spellings_of(
            vocabulary, eligible, (more + longest) * self._learns * bool(eligible.any())
        )
        if self._learns:  # otherwise other threads may be reading the model
            model.state.make_room(self.room + longest, vocabulary.groups, model.state.outputs)
        room = vocabulary.counts, model.state.upkeep
        step = model.state.bind(self.batch, self._scores, longest)
        link = model.labels.loss.code, model.settings.shift, model.state.floor
        results = link, self._scores, self._predictions, room

        def chain(treatment: int) -> Callable[[object], float]:
            indexing = _Indexing(
                store=store,
                numbers=np.arange(groups),
                treatment=np.full(1, treatment, np.int8),
                work=work._replace(missed=missed) if treatment == LOOK else work,
                spellings=spellings,
                may_repeat=self._may_repeat,
                target=self._target,
                label=self.batch.labels,
            )
            finish = _finish, (*results, treatment == LEARN)
            return chained((_indexed, (self._stages, indexing, self.status)), step, finish)

        self.look, self.add = chain(LOOK), chain(LEARN)
        if calibration := model.calibration:
            levels = model.settings.levels
            quantiles = np.zeros((1, len(levels)))
            if self._learns:
                error = calibration.bind(self.batch, self._scores, (), quantiles)
                self.add = _followed(self.add, bound(error))
            if levels:
                spread = calibration.bind(self.batch, self._scores, levels, quantiles)
                self.look, self.predictions = _followed(self.look, bound(spread)), quantiles[0].data
