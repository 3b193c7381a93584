"""How the rows of a table source reach a model, and what the user should know of them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from ftrl.features.assembly import Besides, RowBuilder
from ftrl.features.crosses import crossed
from ftrl.features.schema import Schema
from ftrl.io.base import Jobs, TableSource
from ftrl.io.batches import Group, Rows, Table
from ftrl.model.columns import schema_for, schema_like_sparse
from ftrl.model.core import Core
from ftrl.model.feeding import matching
from ftrl.model.feeding.strays import Strays


def crossed_parts(rows: Rows, crosses: list[Group]) -> Iterator[Rows]:
    """Cross rows now. Only an unusually large batch leaves parts for later."""
    parts = crossed(rows, crosses)
    return chain([next(parts)], parts)


class Intake:
    """Yields a source's rows as features. ``schema`` is the model's, as far as they have come.

    A job does the work that needs no order. What it returns must then be gone through in order.
    """

    def __init__(
        self, core: Core, source: TableSource, *, learning: bool, skip: bool, strict: bool
    ) -> None:
        self.core, self.source, self.schema = core, source, core.schema
        self._learning, self._strays = (
            learning,
            Strays(core.vocabulary, refuse=not skip, strict=strict),
        )
        self._unknown = matching.UnknownRows(core.vocabulary, watching=core.rows > 0)
        self._notes: list[str] = []
        find = matching.keys_in_the_place_of_columns if core.rows else matching.misspelled_keys
        may_misspell = source.may_lack_columns and (learning or core.rows)
        self._misspelled = find(source, core.schema) if may_misspell else []
        known = (core.vocabulary.has(Group(name)) for name in core.schema.named("categorical"))
        self._rows, self._is_first = 0, learning and not any(known)

    def jobs(self, besides: Callable[[Schema], Besides]) -> Jobs[Iterator[Rows]]:
        core, source = self.core, self.source
        if self.schema.roles:
            schema = schema_for(source, self.schema, core.vocabulary)
        else:
            schema = schema_like_sparse(source, core.vocabulary.groups, core.settings)
            core.name_linear_columns(schema, self._learning)
            self._unknown.add_columns(source, schema, self._learning)
        matching.require_same_places(source, schema)
        if not source.is_delimited and source.size != 0:
            schema.prepare(source)
        self._besides = besides(schema)
        builder = RowBuilder(schema, self._besides, core.key_rules(), len(core.crosses))
        if self._learning and not source.may_lack_columns:
            self._notes += matching.ignored_columns(source, schema, builder.wanted)
        if core.rows and (source.is_text_file or not source.may_lack_columns):
            self._notes += matching.absent_columns(source, schema)
        return self._jobs(builder)

    def finish(self) -> None:
        self._strays.finish()
        if self._is_first:
            self._notes += matching.never_recurring(self.core.vocabulary, self.schema, self._rows)

    def alarms(self) -> list[str]:
        """Return what makes the results doubtful."""
        lost = [
            f"{name!r} holds ids as floats that are too short for all their digits, so different "
            "ids may look alike. Read the column as integers or as text."
            for name in sorted(self.source.lost_ids)
        ]
        strays = [] if self._learning else self._strays.notes(only_unknown=True)
        return (self._unknown.notes() or self._misspelled) + lost + strays

    def notes(self) -> list[str]:
        """Return all that the user should know, alarms included."""
        return list(dict.fromkeys(self._notes + self._strays.notes(False) + self.alarms()))

    def _jobs(self, builder: RowBuilder) -> Jobs[Iterator[Rows]]:
        return (partial(self._build, builder, job) for job in builder.tables(self.source))

    def _build(self, builder: RowBuilder, job: Callable[[], Table]) -> Iterator[Rows]:
        table = job()
        return self._watched(builder, table, self._parts(builder, table))

    def _parts(self, builder: RowBuilder, table: Table) -> Iterator[Rows]:
        return crossed_parts(builder.rows(table), self.core.crosses)

    def _watched(self, builder: RowBuilder, table: Table, parts: Iterator[Rows]) -> Iterator[Rows]:
        self._strays.add(table, builder.wanted)
        self._rows += len(table.cells)
        if not self._learning:
            self._unknown.add(table, builder)
        yield from parts
