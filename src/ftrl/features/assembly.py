"""How a table's cells become rows of features, for batches and single rows alike.

A row holds a feature for each view of a column, then the pieces of each bag, then its extras.
"""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints, shared_ones
from ftrl._native.compile import inline, row_loop
from ftrl._native.intrinsics import find_bytes, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.places import SPARE_PLACES, list_bits
from ftrl._native.pointers import address_of, rewrite
from ftrl.features import views
from ftrl.features.extras import KeyRules, extra_features
from ftrl.features.roles import ROLES, Bag
from ftrl.features.roles.base import GROWTH
from ftrl.features.schema import Schema
from ftrl.io.base import Jobs, TableSource
from ftrl.io.batches import UNGROUPED, Features, Grid, Group, RawLabels, Rows, Table
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER, AS_TEXT, Wanted, name_tokens
from ftrl.io.cells.lanes import word_tokens
from ftrl.io.cells.text import PADDING, bits_before, ends, span
from ftrl.io.cells.tokens import MISSING, is_number, token_numbers
from ftrl.io.folders.source import with_constants

FeatureArrays = tuple[Ints, Ints, Array, Ints]  # members, tokens, values and spans; see `Features`


class Recipe(NamedTuple):
    """What every row is made of."""

    steps: Ints  # a row for each view; see `ftrl.features.views`
    plan: views.Plan  # of those steps, for one row
    fields: Ints  # for each bag, where its cell is among the spans
    splitters: Ints  # for each bag, the address of its splitter
    members: Ints  # the group of each step, and then of each bag


class Ingredients(NamedTuple):
    """The cells and text of some rows, as a reader gave them, from which features are assembled."""

    cells: Ints
    spans: Ints
    text: Bytes  # with room at its end for the pieces of bags
    extra_starts: Ints  # (rows + 1,): where each row's features begin among the ``extras``
    extras: FeatureArrays


def empty_arrays(count: int, with_values: bool = True) -> FeatureArrays:
    """Return room for so many features."""
    tokens, spans = np.empty(count, np.int64), np.empty(count, np.int64)
    return np.empty(count, np.uint32), tokens, np.empty(count * with_values), spans


_VIEWS_AT_ONCE = 512
_NONE = empty_arrays(0)
_ONE = np.array([[0, views.BIN, 0, 0]])  # a step whose value is always 1
_NO_OFFSET = "the offset is missing. Give every row one, or 0"


@inline
def _add_pieces(text: Bytes, edge: int, last: int, group: int, to: int, out: FeatureArrays) -> int:
    """Add a feature for each piece of ``text[edge:last]``, from ``to`` on. Return their end."""
    members, tokens, values, spans = out
    places, edges, inside = tokens[to:].view(np.int32), 0, 0  # where pieces start and end, by turns
    for block in range(edge, last + 1, 64):
        follows, inside = inside < 0, ~find_bytes(text, block, (0,)) & bits_before(last - block)
        edges = list_bits(inside ^ (inside << 1 | follows), block, places, edges)
    for i in range(edges // 2):
        at = u(to) + u(i)
        spans[at] = span(signed(places[u(2 * i)]), signed(places[u(2 * i + 1)]))
        members[at] = group
    for i in range(edges // 2 if len(values) else 0):
        values[u(to) + u(i)] = 1.0
    word_tokens(text, spans[to : to + edges // 2], tokens[to:])
    return to + edges // 2


@row_loop
def assemble(
    recipe: Recipe, rows: Ingredients, edge: int, starts: Ints, out: FeatureArrays
) -> bool:
    """Fill in the rows' features and their ``starts``. Return whether there was room for all.

    The pieces of bags are written to the text, from ``edge`` on. ``out`` has no room for values if
    all of them will be 1.
    """
    members, tokens, values, spans = out
    text, width, to = rows.text, len(recipe.steps), 0
    for row in range(len(rows.cells)):
        first, last = rows.extra_starts[row], rows.extra_starts[row + 1]
        most = len(members) - (last - first)
        if to + width > most:
            return False
        for i in range(width):
            members[u(to) + u(i)] = recipe.members[i]
        cells, written = rows.cells[row : row + 1], rows.spans[row : row + 1]
        views.apply_views(cells, written, recipe.plan, tokens[to:], values[to:], spans[to:])
        to += width
        for bag in range(len(recipe.fields)):
            start, end = ends(rows.spans[row, recipe.fields[bag]])
            room = GROWTH * (end - start + 1)
            if edge + room + PADDING >= len(text):
                return False
            size = rewrite(recipe.splitters[bag], text[start:end], text[edge : edge + room])
            size = max(min(size, room), 0)
            if to + (size + SPARE_PLACES) // 2 >= most:
                return False
            to = _add_pieces(text, edge, edge + size, recipe.members[width + bag], to, out)
            edge += size + 1
        its_members, its_tokens, its_values, its_spans = rows.extras
        for at in range(u(first), u(last)):
            members[u(to)], tokens[u(to)] = its_members[at], its_tokens[at]
            values[u(to)], spans[u(to)] = its_values[at], its_spans[at]
            to += 1
        starts[row + 1] = to
    return True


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


class Besides(NamedTuple):
    """The columns that are read but give no features, such as the label and the ids."""

    label: Wanted | None = None
    weight: str | None = None
    ids: tuple[str, ...] = ()  # copied as text


class RowBuilder:
    """Reads a schema's features, and what is wanted besides, from any table."""

    def __init__(self, schema: Schema, besides: Besides, rules: KeyRules, crosses: int = 0) -> None:
        (label, weight, ids), self.rules, self._late = besides, rules, schema.late
        self._crosses = crosses  # how many will be added to each row, at least
        self.splits_lists = schema.canonical or len(rules.nested) > 0
        # In order of name, so that the order of a file's columns never changes a bit.
        names = sorted(schema.views, key=str.casefold)
        roles = [ROLES[schema.roles[name]] for name in names]
        self.wanted = list(map(schema.wanted, names))
        self.width = len(names)  # the columns that give features come first
        bags = {i: role for i, role in enumerate(roles) if isinstance(role, Bag)}
        steps, self.groups = self._steps(schema, [i for i in range(len(names)) if i not in bags])
        self.bags = [Group(names[i], role.views[0]) for i, role in bags.items()]
        self.groups += self.bags
        self.recipe = Recipe(
            steps,
            views.plan_of(steps, 1, self.width, np.arange(self.width), self.width),
            np.array(list(bags), np.int64),
            np.array([address_of(role.splitter()) for role in bags.values()], np.int64),
            np.arange(len(self.groups)),
        )
        self._known = list(schema.roles)
        members, listed = np.arange(len(steps), dtype=np.uint32), ~views.are_fixed(steps)
        self._grid = Grid(members, steps[:, views.DETAIL].copy(), np.flatnonzero(listed), None)
        self._density = 0.5  # pieces of bags to expect for each byte, by the latest batch
        self._latest: tuple[object, tuple[views.Plan, ...]] = None, ()
        offsets = [self._want(Wanted(name, AS_NUMBER)) for name in schema.named("offset")]
        self.offset = offsets[0] if offsets else None
        self._label = label and self._want(label)
        self._weight = None if weight is None else self._want(Wanted(weight, AS_NUMBER))
        self._ids = {name: self._want(Wanted(name, AS_TEXT)) for name in ids}

    def _steps(self, schema: Schema, columns: list[int]) -> tuple[Ints, list[Group]]:
        """Return a step of `apply_views` for each view of these columns, and each one's group."""
        linear = schema.named("linear")
        tokens = dict(zip(linear, name_tokens(linear)[0].tolist(), strict=True)) if linear else {}
        seen = [(i, view) for i in columns for view in schema.views[self.wanted[i].name]]
        steps, groups = [], []
        for source, view in sorted(seen, key=lambda s: schema.amounts_first and s[1] != "amount"):
            name, mode = self.wanted[source][:2]
            kind, detail = (views.VALUE, tokens[name]) if view == "linear" else views.VIEWS[view]
            steps.append((source, kind, detail, mode == AS_MIXED))
            groups.append(UNGROUPED if view == "linear" else Group(name, view))
        return np.array(steps, np.int64).reshape(-1, 4), groups

    def _want(self, column: Wanted) -> int:
        self.wanted.append(column)
        return len(self.wanted) - 1

    def introduce(self, source: TableSource) -> None:
        """Tell a source what it needs to know before it is read."""
        source.unused, source.splits_lists = self._known, self.splits_lists
        source.features_in_a_row = len(self.recipe.steps) + self._crosses

    def tables(self, source: TableSource) -> Jobs[Table]:
        """Yield the wanted columns. A late column that a table lacks is missing in every row."""
        self.introduce(source)
        late = () if source.may_lack_columns else self._late
        return with_constants(source, dict.fromkeys(late, "")).tables(self.wanted)

    def rows(self, table: Table) -> Rows:
        rows = Rows(table.origin, self._features(table))
        if self._label is not None:
            numeric = self.wanted[self._label].mode == AS_NUMBER
            labels = RawLabels(table.numbers(self._label)) if numeric else None
            rows.labels = labels or raw_labels(table, self._label)
        if self._weight is not None:
            rows.weights = table.numbers(self._weight)
        if self.offset is not None:
            rows.offsets, name = table.numbers(self.offset), self.wanted[self.offset].name
            table.origin.refuse(np.isnan(rows.offsets), lambda _: _NO_OFFSET, name)
            rows.offsets[table.origin.bad] = 0.0
        rows.ids = {name: table.texts(column) for name, column in self._ids.items()}
        return rows

    def _features(self, table: Table) -> Features:
        extras = extra_features(table, self.rules)
        if extras is None and not self.bags:
            return self._on_grid(table)
        if extras is not None and not self.groups:
            return extras
        recipe = self.recipe._replace(
            plan=self._plans(table)[0], fields=table.fields[self.recipe.fields]
        )
        return self._of_any_length(table, recipe, extras)

    def _plans(self, table: Table) -> tuple[views.Plan, ...]:
        """Return plans for a row, and for the tokens and the values of a grid.

        The batches of a source are mostly alike.
        """
        shape = table.cells.shape[1], table.fields, table.spans.shape[1]
        key, latest = (shape[0], table.fields.tobytes(), shape[2]), self._latest
        if key != latest[0]:
            steps = self.recipe.steps
            rows = max(_VIEWS_AT_ONCE // (len(steps) + 1), 1)
            parts = (steps, 1), (steps[self._grid.listed], rows), (np.r_[_ONE, steps], rows)
            latest = self._latest = key, tuple(views.plan_of(s, n, *shape) for s, n in parts)
        return latest[1]

    def _on_grid(self, table: Table) -> Features:
        """Rows that hold only views all have the same groups."""
        (_, for_tokens, for_values), grid, rows = self._plans(table), self._grid, len(table.cells)
        (tokens, spans), (_, none, no_values, _) = np.empty((2, rows, len(grid.listed)), int), _NONE
        views.apply_views(
            table.cells, table.spans, for_tokens, tokens.ravel(), no_values, spans.ravel()
        )
        if len(grid.listed) < len(grid.members):
            values = np.empty((rows, 1 + len(grid.members)))
            views.apply_views(table.cells, table.spans, for_values, none, values.ravel(), none)
            grid = grid._replace(values=values)
        return Features.on_grid(self.groups, grid, tokens, spans, table.text)

    def _of_any_length(self, table: Table, recipe: Recipe, extras: Features | None) -> Features:
        count, groups, edge = len(table.cells), self.groups, len(table.text)
        rows = Ingredients(table.cells, table.spans, table.text, np.zeros(count + 1, int), _NONE)
        if extras is not None:
            extras.members += np.uint32(len(groups))
            rows = rows._replace(extra_starts=extras.starts, extras=extras.arrays)
            groups = groups + extras.groups
        firsts, lasts = ends(table.spans[:, recipe.fields])
        sizes, starts = lasts - firsts + 1, np.zeros(count + 1, np.int64)
        fixed = count * len(recipe.steps) + rows.extra_starts[-1]
        one_hot = extras is None and len(self._grid.listed) == len(recipe.steps)
        size, spare = sizes.sum(), GROWTH * sizes.max(initial=0) + 1
        # Few splitters make their cells longer, and a piece takes two bytes or more.
        for growth, density in (1, self._density), (1, 0.5), (4, 0.5), (GROWTH + 1, 0.5):
            room = growth * size + spare
            pieces = min(int(density * growth * size) + spare, room // 2) + SPARE_PLACES
            text = np.empty(edge + room + PADDING, np.uint8)
            out = empty_arrays(fixed + pieces, with_values=not one_hot)
            text[:edge] = table.text
            if assemble(recipe, rows._replace(text=text), edge, starts, out):
                break
        self._density = 1.25 * (starts[-1] - fixed) / max(size, 1)
        members, tokens, values, spans = out
        used = slice(starts[-1])
        values = shared_ones(int(starts[-1])) if one_hot else values
        arrays = members[used], tokens[used], values[used], spans[used]
        return Features(groups, starts, *arrays, text, True, one_hot=one_hot)
