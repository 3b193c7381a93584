"""A model's columns, and how a table's cells become its features."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ftrl._native.arrays import Ints, shared_ones
from ftrl.features import views
from ftrl.features.choices import shown_role
from ftrl.features.combining import side_by_side
from ftrl.features.words import bag_of_words
from ftrl.io.base import Jobs, TableSource
from ftrl.io.batches import UNGROUPED, Features, Group, RawLabels, Rows, Table
from ftrl.io.cells.converting import (
    AS_CATEGORY,
    AS_DATE,
    AS_MIXED,
    AS_NUMBER,
    AS_TEXT,
    Notation,
    Wanted,
)
from ftrl.io.cells.text import Texts
from ftrl.io.cells.tokens import MISSING, is_number, token_numbers, word_tokens
from ftrl.io.records.extras import extra_features

MODES = {
    "categorical": AS_CATEGORY,
    "numeric": AS_NUMBER,
    "linear": AS_NUMBER,
    "mixed": AS_MIXED,
    "date": AS_DATE,
    "text": AS_TEXT,
}


@dataclass
class Schema:
    """The columns of the first table that a model saw. It is empty for other sources."""

    roles: dict[str, str] = field(default_factory=dict)  # also label, weight, id and ignore
    views: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of those that give features
    width: int | None = None  # of the dense matrices that it learned from
    notation: Notation = field(default_factory=Notation)  # for files that do not show their own
    # Then they are scaled in whole vectors. A saved model keeps the order that it learned in.
    amounts_first: bool = True

    def named(self, role: str) -> list[str]:
        return [name for name, its_role in self.roles.items() if its_role == role]

    def shown_roles(self) -> dict[str, str]:
        return {n: shown_role(role, self.views.get(n, ())) for n, role in self.roles.items()}


def name_tokens(names: list[str]) -> tuple[Ints, Texts]:
    """Return the tokens of features that are known by name alone, and their spellings."""
    spellings, tokens = Texts.of(names), np.empty(len(names), np.int64)
    word_tokens(*spellings, tokens)
    return tokens, spellings


def named_features(names: list[str]) -> Features:
    """Return one row that holds each of these features with value 1."""
    tokens, (text, spans) = name_tokens(names)
    members, starts = np.zeros(len(names), np.uint32), np.array([0, len(names)])
    return Features([UNGROUPED], starts, members, tokens, np.ones(len(names)), spans, text, True)


def raw_labels(table: Table, column: int) -> RawLabels:
    """Return a column that was read as a category, as labels."""
    tokens = table.cells[:, column].copy()
    numbers = np.empty(len(tokens))
    token_numbers(tokens, numbers)
    rows = np.flatnonzero((tokens != MISSING) & ~is_number(tokens))
    if not len(rows):
        return RawLabels(numbers)
    _, firsts, places = np.unique(tokens[rows], return_index=True, return_inverse=True)
    codes = np.full(len(tokens), -1)
    codes[rows] = places
    return RawLabels(numbers, codes, tuple(table.spelling(row, column) for row in rows[firsts]))


class Plan:
    """How to read a schema's features, and what else is wanted, from any table.

    ``label`` is the label's column and how to read it; ``ids`` are copied as text.
    """

    def __init__(
        self,
        schema: Schema,
        label: Wanted | None = None,
        weight: str | None = None,
        ids: tuple[str, ...] = (),
    ) -> None:
        # In order of name, so that the order of a file's columns never changes a bit.
        names = sorted(schema.views, key=str.casefold)
        self.wanted = [Wanted(name, MODES[schema.roles[name]]) for name in names]
        self.groups: list[Group] = []
        self._known = list(schema.roles)
        self.texts = [i for i, column in enumerate(self.wanted) if column.mode == AS_TEXT]
        linear = schema.named("linear")
        tokens = dict(zip(linear, name_tokens(linear)[0].tolist(), strict=True)) if linear else {}
        seen = [
            (i, view)
            for i, name in enumerate(names)
            for view in schema.views[name]
            if view != "words"
        ]
        steps = []
        for source, view in sorted(seen, key=lambda s: schema.amounts_first and s[1] != "amount"):
            name, mode = self.wanted[source]
            kind, detail = (views.VALUE, tokens[name]) if view == "linear" else views.VIEWS[view]
            steps.append((source, source, kind, detail, mode == AS_MIXED))
            self.groups.append(UNGROUPED if view == "linear" else Group(name, view))
        self.steps = np.array(steps, np.int64).reshape(-1, 5)
        self._one_hot = not np.isin(self.steps[:, views.KIND], [views.VALUE, views.ABSENT]).any()
        self._members: Ints = np.empty(0, np.uint32)
        self._label = label and self._want(label)
        self._weight = None if weight is None else self._want(Wanted(weight, AS_NUMBER))
        self._ids = {name: self._want(Wanted(name, AS_TEXT)) for name in ids}

    def _want(self, column: Wanted) -> int:
        self.wanted.append(column)
        return len(self.wanted) - 1

    def jobs(self, source: TableSource) -> Jobs[Rows]:
        source.unused = self._known
        # Real values take about twice the memory on their way.
        source.features_in_a_row = len(self.steps) * (1 if self._one_hot else 2)
        for job in source.tables(self.wanted):
            yield partial(lambda table: self.rows(table()), job)

    def rows(self, table: Table) -> Rows:
        rows = Rows(table.origin, self._features(table))
        for column in self.texts:
            words = bag_of_words(self.wanted[column].name, table.texts(column))
            rows.features = side_by_side(rows.features, words)
        if table.extras is not None and len(table.extras):
            rows.features = side_by_side(rows.features, extra_features(table, table.extras))
        if self._label is not None:
            numeric = self.wanted[self._label].mode == AS_NUMBER
            labels = RawLabels(table.numbers(self._label)) if numeric else None
            rows.labels = labels or raw_labels(table, self._label)
        if self._weight is not None:
            rows.weights = table.numbers(self._weight)
        rows.ids = {name: table.texts(column) for name, column in self._ids.items()}
        return rows

    def _features(self, table: Table) -> Features:
        rows, width = len(table.cells), len(self.steps)
        count = rows * width
        if len(members := self._members) < count:
            members = self._members = np.tile(np.arange(width, dtype=np.uint32), rows)
        values = shared_ones(count) if self._one_hot else np.ones(count)
        tokens, spans = np.empty((2, count), np.int64)
        steps = self.steps.copy()
        steps[:, views.FIELD] = table.fields[steps[:, views.SOURCE]]
        views.apply_views(table.cells, table.spans, steps, tokens, values, spans)
        starts = np.arange(rows + 1) * width
        arrays = members[:count], tokens, values, spans
        return Features(self.groups, starts, *arrays, table.text, False, one_hot=self._one_hot)
