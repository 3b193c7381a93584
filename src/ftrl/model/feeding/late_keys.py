"""Keys that first appear after a model has begun. Most become columns, from that row on.

The others stay features that are known by name, as in VW: a flag that is 1 when it is present, and
the words of a bag with their counts. Those would be far too many as columns.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.compile import inline
from ftrl.features.assembly import RowBuilder
from ftrl.features.extras import KeyRules, read_extras
from ftrl.features.roles import roles_of
from ftrl.features.schema import Schema
from ftrl.io.base import Jobs
from ftrl.io.batches import UNGROUPED, Rows, Table
from ftrl.io.cells.converting import LONG, name_tokens
from ftrl.io.cells.extras import ITEM, NAME, ORIGIN, ROW
from ftrl.io.cells.text import decode
from ftrl.io.cells.tokens import MISSING
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.reader import FEW_KEYS, Part, Records, TableReader
from ftrl.model.core import Core
from ftrl.model.feeding.intake import Intake

MOST_LATE = 64  # columns
_FEW_IN_A_ROW = 3


@inline
def is_column_like(key: Any, value: Any, keys_in_the_row: Any) -> Any:
    """Whether a new key (see `extra_feature`) looks like a column, and not like a word's count.

    It takes arrays too.
    """
    is_small = (value > 0) & (value < 10)
    is_count = (value == 1) | (is_small & (keys_in_the_row > _FEW_IN_A_ROW))
    return (value != 0) & (keys_in_the_row <= MOST_LATE) & ((key != MISSING) | (is_count == 0))


def takes_columns(core: Core, schema: Schema) -> bool:
    """Whether a model has room for more columns, and has not turned out to hold a bag of words."""
    vocabulary = core.vocabulary
    if not schema.grows or len(schema.late) >= MOST_LATE:
        return False
    if not vocabulary.has(UNGROUPED):
        return True
    named = np.count_nonzero(vocabulary.owners == vocabulary.numbers([UNGROUPED], False)[0])
    return bool(named - len(schema.named("linear")) <= FEW_KEYS)


def first_late_keys(
    table: Table, respelled: list[str], column_like: bool
) -> tuple[int, dict[str, object], bool]:
    """Return the first row with keys that should be columns, and their values there.

    Those are the ``respelled`` keys, which must stay apart from columns that they equal but for
    case; and, if asked, those that are ``column_like``. Also return whether all are respelled.
    """
    extras = None if table.extras is None else table.extras[table.extras[:, ORIGIN] < 0]
    if extras is None or not len(extras) or not (respelled or column_like):
        return len(table.cells), {}, True
    rows, found = extras[:, ROW], read_extras(table.text, extras, KeyRules(True))
    names = np.where(found.keys == MISSING, found.tokens, found.keys)
    twins = np.isin(names, name_tokens(respelled)[0]) & (found.values != 0)
    late = twins | column_like & is_column_like(found.keys, found.values, np.bincount(rows)[rows])
    late &= ~table.origin.bad[rows] & (np.abs(found.values) <= LARGEST_NUMBER)
    if not late.any():
        return len(table.cells), {}, True
    row = int(rows[late.argmax()])
    values: dict[str, object] = {}
    for i in (places := np.flatnonzero(late & (rows == row))):
        name, number = decode(table.text, extras[i, NAME]), float(found.values[i])
        if extras[i, ORIGIN] == ITEM:
            values[name] = []
        elif found.keys[i] != MISSING:
            values[name] = decode(table.text, found.spans[i])
        else:
            values[name] = int(number) if abs(number) >= LONG else number
    return row, values, bool(twins[places].all())


def with_columns(core: Core, schema: Schema, values: dict[str, object]) -> Schema:
    """Return a schema with more columns, as they would be if these values were a first row."""
    roles, options = roles_of(Records([values]), list(values), {})
    new = Schema.of(roles, core.settings.learner.views, {})
    return replace(
        schema,
        roles=schema.roles | roles,
        views=schema.views | new.views,
        options=schema.options | options,
        late=[*schema.late, *roles],
    )


def rows_of(table: Table, start: int, stop: int) -> Table:
    """Return some of a table's rows."""
    part, extras = slice(start, stop), table.extras
    if extras is not None:
        first, last = extras[:, ROW].searchsorted([start, stop])
        extras = extras[first:last].copy()
        extras[:, ROW] -= start
    cells, spans = table.cells[part], table.spans[part]
    return replace(table, origin=table.origin.part(part), cells=cells, spans=spans, extras=extras)


class _Layout(NamedTuple):
    """How records are read for one set of columns."""

    builder: RowBuilder
    reader: TableReader


class GrowingIntake(Intake):
    """Reads records for a model that learns, and adds their late keys to its ``schema``."""

    source: Records

    def _jobs(self, builder: RowBuilder) -> Jobs[Iterator[Rows]]:
        if not isinstance(self.source, Records):  # they cannot be read again
            return super()._jobs(builder)
        self._takes_columns = self.schema.grows
        self._lay_out(builder)
        return (partial(self._read, part) for part in self.source.parts(len(builder.wanted)))

    def _lay_out(self, builder: RowBuilder) -> None:
        builder.introduce(self.source)
        self._layout = _Layout(builder, self.source.reader_of(builder.wanted, learning=True))

    def _read(self, part: Part) -> Iterator[Rows]:
        layout = self._layout
        table = layout.reader.read(part)
        return self._with_late_keys(part, layout, table, self._parts(layout.builder, table))

    def _with_late_keys(
        self, part: Part, layout: _Layout, table: Table, parts: Iterator[Rows] | None
    ) -> Iterator[Rows]:
        """Yield a batch's rows. From a row that adds columns on, they are read again."""
        done, count = 0, len(table.cells)
        while True:
            if layout is not self._layout:
                layout, parts = self._layout, None
                table = rows_of(layout.reader.read(part), done, count)
            row, values, are_twins = first_late_keys(
                table, list(layout.reader.keys.apart), self._takes_columns
            )
            if row:
                before = rows_of(table, 0, row) if values else table
                parts = self._parts(layout.builder, before) if values or not parts else parts
                yield from self._watched(layout.builder, before, parts)
            if not values:
                return
            done += row
            if are_twins or takes_columns(self.core, self.schema):
                self._add_columns(values, f"{table.origin.unit} {table.origin.numbers[row]}")
            else:
                self._takes_columns = False
            self._lay_out(RowBuilder(self.schema, self._besides, self.core.key_rules()))

    def _add_columns(self, values: dict[str, object], where: str) -> None:
        self.schema = with_columns(self.core, self.schema, values)
        self._notes.append(f"New in {where}, and learned from there on: {', '.join(values)}.")
