"""Buffers for a fixed number of dicts, and the chains of kernels that fill them."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.binding import Link, chained
from ftrl._native.compile import linkable
from ftrl.features.assembly import Besides, Ingredients, RowBuilder, empty_arrays
from ftrl.features.crosses import pair_table, parents_of
from ftrl.features.hash_table import Store
from ftrl.features.indexing import LEARN, LOOK, SIZE, Unindexed
from ftrl.features.respelling import Spellings
from ftrl.features.schema import Schema
from ftrl.io.batches import UNGROUPED, Group
from ftrl.io.cells.converting import conversion_of
from ftrl.io.cells.extras import EXTRA_WIDTH
from ftrl.io.cells.text import PADDING
from ftrl.io.records.keys import Keys, RecordReader
from ftrl.io.records.scan import LOOSE_FLAG, LOST_DIGITS
from ftrl.learners.base import Batch
from ftrl.maths.scores import ScoreLoss
from ftrl.model.core import Core
from ftrl.model.dicts.assembling import Assembling, Crossing, add_crosses, assemble_rows
from ftrl.model.dicts.reading import Reading, localiser, read
from ftrl.model.dicts.slots import Indexing, find_slots, work_in_all
from ftrl.model.feeding.late_keys import takes_columns
from ftrl.model.feeding.matching import MOST_KEYS_COMPARED, column_meant
from ftrl.model.metrics import fill_predictions

TEXT_FOR_EACH = 64  # bytes of room, for each cell and each other feature
Chain = Callable[[object], float]


@linkable
def _predict(loss: ScoreLoss, shift: float, floor: Array, scores: Array, out: Array) -> float:
    for row in range(len(scores)):
        scores[row, 0] = max(scores[row, 0] + shift, floor[0])
    fill_predictions(loss, scores, out)
    return float(out[0, 0])


@linkable
def _size(counts: Ints, upkeep: Array) -> float:
    return math.inf if upkeep[0] else float(counts[SIZE])


def _doubter(schema: Schema, in_doubt: Flags) -> Callable[[str], None]:
    """Return a function that sets a flag if one of the first unknown keys may be misspelled."""
    met = itertools.count()

    def meet(key: str) -> None:
        in_doubt[0] |= next(met) < MOST_KEYS_COMPARED and bool(column_meant(key, schema))

    return meet


class Layout:
    """How a model reads dicts like ``example``."""

    def __init__(self, model: Core, example: object, learns: bool) -> None:
        schema, settings, vocabulary = model.schema, model.settings, model.vocabulary
        self.model, self.takes_columns = model, learns and takes_columns(model, schema)
        self.builder = builder = RowBuilder(schema, Besides(), model.key_rules())
        self.usable = all(map(vocabulary.has, builder.groups))
        self.recipe = builder.recipe._replace(members=vocabulary.numbers(builder.groups, False))
        parents = [g for cross in model.crosses for g in parents_of(cross) if vocabulary.has(g)]
        places = pair_table(parents, model.crosses)
        self.pairs = vocabulary.numbers([*parents, *model.crosses], False)[places].astype(np.uint32)
        has_many = np.array([g == UNGROUPED or g in builder.bags for g in parents], bool)
        self.crosses_bags = len(places) > 0 and (has_many[places[:, :2]].any() or not schema.roles)
        columns = [column.name for column in builder.wanted]
        self.stray_groups = vocabulary.numbers(map(Group, columns[: builder.width]), False)
        self.in_doubt = np.zeros(1, bool)
        known = [*schema.roles, *filter(None, [settings.label, settings.weight])]
        keys = Keys(columns, known, meet=_doubter(schema, self.in_doubt))
        self._own_keys = len(keys)
        self.reader = RecordReader(builder.wanted, keys, example, builder.splits_lists)

    @property
    def has_met_other_keys(self) -> bool:
        """Whether any dict has had a key that is not the exact name of a column."""
        return len(self.reader.keys) > self._own_keys


class Lookups(NamedTuple):
    """A vocabulary's arrays, which last until it is next given room."""

    store: Store
    spellings: Spellings
    unseen: Ints  # counts each group's unknown values


class Buffers:
    """Room for so many rows, with up to ``extras`` features besides those of their columns.

    Its chains take a dict or, for several rows, a list of as many. After NaN, see ``status``.
    """

    def __init__(self, layout: Layout, rows: int, extras: int) -> None:
        self._layout, self.status = layout, np.zeros(1, np.int64)
        model, builder, pairs = layout.model, layout.builder, layout.pairs
        wanted, width = builder.wanted, len(layout.recipe.steps)
        text = np.zeros(TEXT_FOR_EACH * (rows * len(wanted) + extras) + PADDING, np.uint8)
        cells, spans = np.zeros((2, rows, len(wanted)), np.int64)
        noted, used = np.zeros((extras, EXTRA_WIDTH), np.int64), np.zeros(3, np.int64)
        how = conversion_of(wanted, layout.reader.fields, model.schema.notation.of_values())
        self._localise = localiser(cells, wanted)
        reading = Reading(
            scanner=layout.reader.scanner,
            scratch=(text, noted, used),
            conversion=how,
            spans=spans,
            cells=cells,
            faults=np.zeros(rows, np.int64),
            localise=id(self._localise),
            offset_column=-1 if builder.offset is None else builder.offset,
            offsets=np.zeros(rows),
        )
        self._read = Link((read, (reading, self.status)), is_given=True)

        count = rows * width + extras
        members, _, values, _ = arrays = empty_arrays(count)
        members[:width], values[:width] = layout.recipe.members[:width], 1.0
        self._features = np.zeros(rows + 1, np.int64), arrays
        self._assembling = Assembling(
            recipe=layout.recipe,
            rows=Ingredients(cells, spans, text, np.zeros(rows + 1, int), empty_arrays(extras)),
            extras=noted,
            used=used,
            met=how.met,
            lenient=how.lenient,
            namespaces=model.vocabulary.namespaces(),
            rules=builder.rules,
            has_columns=bool(model.schema.roles),
            takes_columns=layout.takes_columns,
            stray_groups=layout.stray_groups,
            made=self._features,
            in_doubt=layout.in_doubt,
        )
        self._crossing = []
        if len(pairs):
            count += rows * len(pairs) + 4 * extras * int(layout.crosses_bags)
            sizes, latest = np.zeros((2, len(model.vocabulary.groups) + 1), np.int64)
            room = Crossing(pairs, sizes, np.zeros(rows, bool), (latest, np.zeros(count, np.int64)))
            crossed = np.zeros(rows + 1, np.int64), empty_arrays(count)
            self._crossing = [Link((add_crosses, (self._features, room, crossed, self.status)))]
            self._features = crossed

        self.longest = count - (rows - 1) * width + 1  # with the intercept
        slots, owners = np.zeros((2, count + rows), np.uint32)
        sparse = np.zeros(rows + 1, np.int64), slots, owners, np.zeros(count + rows)
        self.batch = Batch(*sparse, np.zeros(rows), np.ones(rows), reading.offsets)
        self.label: Any = self.batch.labels.data
        self.weight: Any = self.batch.weights.data
        self._scores = np.zeros((rows, model.state.outputs))
        self.predictions = np.zeros((rows, len(model.settings.levels) or model.state.outputs))

    def learner(self) -> Link:
        """Return the model's own link, which lasts until the model is next given room."""
        return Link(self._layout.model.state.bind(self.batch, self._scores, self.longest))

    def looking(self, lookups: Lookups, learner: Link) -> Chain:
        """Return a chain that fills in the ``predictions``. For one number, it returns it."""
        model, scores, out = self._layout.model, self._scores, self.predictions
        link = model.labels.loss.code, model.settings.shift, model.state.floor
        last = [Link((_predict, (*link, scores, out)))]
        if model.calibration and (levels := model.settings.levels):
            last.append(Link(model.calibration.bind(self.batch, scores, levels, out)))
        return chained(*self._to_slots(lookups, LOOK), learner, *last)

    def adding(self, lookups: Lookups, learner: Link) -> Chain:
        """Return a chain that learns with ``label`` and ``weight``. It returns the slots in use."""
        model = self._layout.model
        last = [Link((_size, (model.vocabulary.counts, model.state.upkeep)))]
        if model.calibration:
            last.append(Link(model.calibration.bind(self.batch, self._scores, (), self._scores)))
        return chained(*self._to_slots(lookups, LEARN), learner, *last)

    def _to_slots(self, lookups: Lookups, treatment: int) -> list[Link]:
        layout, batch, making, learning = (
            self._layout,
            self.batch,
            self._assembling,
            treatment == LEARN,
        )
        canonical, groups = layout.model.schema.canonical, np.arange(len(lookups.unseen))
        doubts = LOST_DIGITS | LOOSE_FLAG * (canonical and learning)
        share_slots = UNGROUPED in layout.builder.groups  # as they do once the model is full
        treatments = np.full(batch.rows, treatment, np.int8)
        indexing = Indexing(
            store=lookups.store,
            spellings=lookups.spellings,
            rows=Unindexed(groups, *self._features, making.rows.text, treatments),
            work=work_in_all(len(batch.slots), lookups.unseen, canonical and not learning),
            uncrossed=making.made[0],
            distinct=0 if share_slots else batch.rows * len(layout.recipe.steps),
            target=batch[:4],
            labels=batch.labels,
        )
        return [
            self._read,
            Link((assemble_rows, (making, lookups.store, learning, doubts, self.status))),
            *self._crossing,
            Link((find_slots, (indexing, self.status))),
        ]
