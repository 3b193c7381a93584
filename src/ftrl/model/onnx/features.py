"""From a graph's inputs to each row's features, as `ftrl.features.views` makes them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.features import views
from ftrl.features.assembly import Besides, RowBuilder
from ftrl.features.crosses import parents_of
from ftrl.io.batches import INTERCEPT, UNGROUPED, Group
from ftrl.io.cells import dates
from ftrl.io.cells.converting import AS_CATEGORY, AS_DATE, AS_MIXED, AS_NUMBER, Wanted
from ftrl.io.cells.tokens import MISSING, whole_token
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.model.core import Core
from ftrl.model.onnx.graph import DOUBLE, STRING, Graph, Steps, Tensor, side_by_side, stepped
from ftrl.model.onnx.lexicon import NO_NUMBER, Lexicon, NotExportable

MATRIX = "input"  # the one input of a model that learned from a matrix
_NUMBER = r"[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d\d?)?"
_NOT_A_CODE = (
    r"[-+]?(0|[1-9]\d{0,14}|\d{0,30}\.\d+([eE][-+]?\d\d?)?|\d[eE][-+]\d\d?)"  # so not 007 or 12e4
)
_FLAGS = "false", "False", "FALSE", "true", "True", "TRUE"


class Features(NamedTuple):
    """Every row has the same number of features. Each has a column in the two matrices."""

    slots: Tensor
    values: Tensor
    groups: Ints
    fixed: Ints  # the slot, if it is the same in every row; else -1

    def part(self, places: Ints) -> "Features":
        matrices = self.slots.columns(places), self.values.columns(places)
        return Features(*matrices, self.groups[places], self.fixed[places])


def joined(parts: Sequence[Features]) -> Features:
    slots, values, groups, fixed = zip(*parts, strict=True)
    return Features(
        side_by_side(slots), side_by_side(values), *map(np.concatenate, (groups, fixed))
    )


def paired(
    features: Features, places: Ints, parents: Ints, slots: Ints, none: int
) -> tuple[Tensor, Tensor]:
    """Cross each two ``places``. Each pair of ``parents`` has a slot, and others have ``none``."""
    left, right = features.part(places[:, 0]), features.part(places[:, 1])
    # No slot is in two groups, so a pair is known whichever of its two comes first.
    keys = left.slots.op("Min", right.slots) * (1 << 32) + left.slots.op("Max", right.slots)
    known = parents.min(axis=1).astype(np.int64) << 32 | parents.max(axis=1)
    return keys.looked_up(known, slots, none), left.values * right.values


class Column(NamedTuple):
    """An input of the graph."""

    wanted: Wanted
    text: Tensor | None  # if it is given as strings
    number: Tensor | None  # (rows, 1); NaN where there is none


class _View(NamedTuple):
    column: Column
    group: Group
    detail: int


class Reading:
    """Builds the inputs and the features. ``words`` and ``edges`` tell which values matter."""

    def __init__(self, graph: Graph, core: Core) -> None:
        self._graph, self._core, self.lexicon = graph, core, Lexicon(core.vocabulary)
        self.columns: dict[str, Column] = {}
        self.words: dict[str, list[str]] = {}
        self.edges: dict[str, list[Array]] = {}
        self._sources: dict[int, str] = {}  # the column of each fixed slot
        self.offset: Tensor | None = None
        width = core.schema.width
        self.matrix = None if width is None else graph.input(MATRIX, DOUBLE, width)
        parts = list(self._of_table() if core.schema.roles else self._of_matrix())
        if not parts:
            raise NotExportable("it has no columns")
        self.features = joined(parts)
        if core.crosses:
            self.features = joined([self.features, *map(self._cross, core.crosses)])

    def note(self, slot: int, edges: Array) -> None:
        """Say at which of a slot's values the score changes its course."""
        self.edges.setdefault(self._sources.get(slot, ""), []).append(edges)

    def _numbers_of(self, groups: Sequence[Group]) -> Ints:
        return self._core.vocabulary.numbers(groups, learning=False)

    def _one_hot(self, slots: Tensor, groups: Sequence[Group]) -> Features:
        ones = np.ones(len(groups))
        return Features(slots, slots.filled(ones), self._numbers_of(groups), -ones.astype(int))

    def _real(self, values: Tensor, groups: Sequence[Group], tokens: Sequence[int]) -> Features:
        slots = np.array(list(map(self.lexicon.slot, groups, tokens)), np.int64)
        return Features(values.filled(slots), values, self._numbers_of(groups), slots)

    def _of_matrix(self) -> Iterator[Features]:
        if (width := self._core.schema.width) is None or (x := self.matrix) is None:
            raise NotExportable("it learned from sparse rows, such as VW text, and has no columns")
        tokens = list(map(whole_token, range(width)))
        found = self._real(x.op("IsNaN").where(0.0, x), [UNGROUPED] * width, tokens)
        self._sources |= zip(found.fixed.tolist(), map(str, range(width)), strict=True)
        yield found

    def _of_table(self) -> Iterator[Features]:
        schema, lexicon = self._core.schema, self.lexicon
        builder = RowBuilder(schema, Besides(), self._core.key_rules())
        if builder.bags:
            raise NotExportable(f"the column {builder.bags[0].column!r} holds text or lists")
        self._require_only_columns()
        columns = list(map(self._input, builder.wanted))
        if builder.offset is not None and (offset := columns[builder.offset].number):
            self.offset = _bounded(offset)
        kinds: dict[int, list[_View]] = {}
        for step, group in zip(builder.recipe.steps.tolist(), builder.groups, strict=True):
            view = _View(columns[step[views.SOURCE]], group, step[views.DETAIL])
            kinds.setdefault(step[views.KIND], []).append(view)
        known = {*builder.groups, *lexicon.groups}
        for column in columns:  # the values of a category, or the stray words among numbers
            if column.text and (group := Group(column.wanted.name)) in known:
                slots = self._looked_up(column, group, lexicon.unseen(group))
                if column.number:
                    is_word = column.text.looked_up(NO_NUMBER, np.zeros(len(NO_NUMBER), int), 1)
                    slots = is_word.expanded(1).equals(1).where(slots, lexicon.none)
                    slots = _bounded(column.number).op("IsNaN").where(slots, lexicon.none)
                yield self._one_hot(slots, [group])
        for kind, listed in kinds.items():
            if numbered := [view for view in listed if view.column.number]:
                yield self._of_numbers(kind, numbered)

    def _require_only_columns(self) -> None:
        vocabulary, roles = self._core.vocabulary, self._core.schema.roles
        for group in self.lexicon.groups:
            if not (group == INTERCEPT or group.crossed or group.column in roles):
                names = vocabulary.names(self.lexicon.slots(group)[: len(roles) + 2])
                if others := [name for name in names if name not in (*roles, "(other)")]:
                    name = group.column or others[0]
                    raise NotExportable(f"it learned from the key {name!r}, which is not a column")

    def _input(self, wanted: Wanted) -> Column:
        name, lexicon = wanted.name, self.lexicon
        exact = [Group(name, view) for view in ("exact4", "exact12")]
        has_words = len(lexicon.slots(Group(name))) or any(map(lexicon.has_words, exact))
        text = number = None
        if self.matrix:
            number = self.matrix.op("Gather", np.array(int(name)), axis=1)
        elif wanted.mode == AS_CATEGORY:
            text = self._graph.input(name, STRING)
        elif wanted.mode != AS_DATE and has_words:
            text = self._graph.input(name, STRING)
            pattern = _NOT_A_CODE if wanted.mode == AS_MIXED else _NUMBER
            number = text.op("RegexFullMatch", pattern=pattern).where(text, "NaN").cast(DOUBLE)
            if wanted.canonical or wanted.mode == AS_NUMBER:
                flags = text.looked_up(_FLAGS, np.repeat([0, 1], 3), -1).cast(DOUBLE)
                number = (flags >= 0.0).where(flags, number)
        else:
            number = self._graph.input(name, DOUBLE)
        self.columns[name] = Column(wanted, text, number and number.expanded(1))
        return self.columns[name]

    def _looked_up(self, column: Column, group: Group, unseen: int) -> Tensor:
        assert column.text
        strings, slots = self.lexicon.strings(group, column.wanted, numbers=not column.number)
        self.words.setdefault(group.column, []).extend(strings)
        return column.text.looked_up(strings, slots, unseen).expanded(1)

    def _stepped(self, x: Tensor, listed: list[_View], functions: list[Steps]) -> Tensor:
        for view, function in zip(listed, functions, strict=True):
            self.edges.setdefault(view.group.column, []).append(function.edges[1:])
        return stepped(x, functions)

    @cached_property
    def _numbers(self) -> tuple[Tensor, dict[str, int]]:
        """The numbers of all columns in one matrix, and each one's place in it.

        The work on them is thus a few nodes: ONNX Runtime is slow to load many.
        """
        parts, names = [], list[str]()
        for mixed in False, True:
            columns = [c for c in self.columns.values() if (c.wanted.mode == AS_MIXED) == mixed]
            if numbers := {c.wanted.name: c.number for c in columns if c.number}:
                x = _bounded(side_by_side(list(numbers.values())))
                parts.append(_as_token(x) if mixed else x)
                names += numbers
        return side_by_side(parts), {name: place for place, name in enumerate(names)}

    def _of_numbers(self, kind: int, listed: list[_View]) -> Features:
        lexicon, groups = self.lexicon, [view.group for view in listed]
        numbers, places = self._numbers
        x = numbers.columns([places[view.column.wanted.name] for view in listed])
        missing = x.op("IsNaN")
        if kind == views.ABSENT:
            return self._real(missing.cast(DOUBLE), groups, [MISSING] * len(groups))
        if kind == views.VALUE:
            tokens = [view.detail for view in listed]
            zeros = np.where(np.array(tokens) == views.AMOUNT_TOKEN, views.ALMOST_ZERO, 0.0)
            found = self._real(missing.where(0.0, x.equals(0.0).where(zeros, x)), groups, tokens)
            self._sources |= zip(
                found.fixed.tolist(), (v.column.wanted.name for v in listed), strict=True
            )
            return found
        if kind == views.CALENDAR:
            parts = [calendar_part(x.columns([i]), view.detail) for i, view in enumerate(listed)]
            slots = self._stepped(side_by_side(parts), listed, list(map(lexicon.wholes, groups)))
        elif kind == views.CATEGORY:  # of a matrix
            slots = self._stepped(x, listed, list(map(lexicon.wholes, groups)))
        else:
            slots = self._stepped(x, listed, [lexicon.bins(v.group, v.detail) for v in listed])
        if kind == views.EXACT:
            wholes = self._stepped(x, listed, list(map(lexicon.wholes, groups)))
            slots = x.op("Floor").equals(x).where(wholes, slots)
        return self._one_hot(missing.where(self._without_numbers(x, kind, listed), slots), groups)

    def _without_numbers(self, x: Tensor, kind: int, listed: list[_View]) -> Tensor:
        """Return the views' slots for cells that hold no number."""
        parts = [x.filled(np.array([self.lexicon.slot(view.group, MISSING) for view in listed]))]
        places = np.arange(len(listed))
        for i, (column, group, _) in enumerate(listed):
            if kind == views.EXACT and column.text and column.wanted.mode == AS_MIXED:
                places[i] = len(listed) + len(parts) - 1
                parts.append(self._looked_up(column, group, self.lexicon.unseen(group)))
        return side_by_side(parts).columns(places)

    def _cross(self, cross: Group) -> Features:
        found = [
            np.flatnonzero(self.features.groups == n) for n in self._numbers_of(parents_of(cross))
        ]
        if any(len(places) != 1 for places in found):
            raise NotExportable("it crosses the columns of a matrix")
        own, parents = self.lexicon.pairs(cross)
        unseen = self.lexicon.unseen(cross)
        slots, values = paired(self.features, np.stack(found, axis=1), parents, own, unseen)
        return Features(slots, values, self._numbers_of([cross]), np.array([-1]))


def _bounded(x: Tensor) -> Tensor:
    """What `predict` would refuse is missing here."""
    return x.op("Abs").op("Greater", LARGEST_NUMBER).where(np.nan, x)


def _as_token(x: Tensor) -> Tensor:
    """Drop a number's two lowest bits, as `ftrl.io.cells.tokens.number_token` does."""
    powers = np.ldexp(1.0, np.arange(-128, 128))
    grain = stepped(x.op("Abs"), [Steps(powers, np.arange(len(powers)))]).into(powers / 2.0**50)
    return (x.op("Abs") // grain) * grain * x.op("Sign")


def calendar_part(seconds: Tensor, part: int) -> Tensor:
    """Return what `ftrl.io.cells.dates.calendar_part` does. Years are counted from March."""
    days = seconds // 86400.0
    if part == dates.HOUR:
        return seconds // 3600.0 - days * 24.0
    if part == dates.WEEKDAY:
        return days + 3.0 - (days + 3.0) // 7.0 * 7.0
    if part == dates.DATE:
        return days
    days += 719468.0  # since 1 March of the year 0
    centuries = (days * 4.0 + 3.0) // 146097.0
    days += centuries - centuries // 4.0  # as if every fourth year were a leap year
    years = (days * 4.0 + 3.0) // 1461.0
    days -= years * 1461.0 // 4.0
    months = (days * 5.0 + 2.0) // 153.0
    if part == dates.DAY:
        return days - (months * 153.0 + 2.0) // 5.0 + 1.0
    is_next_year = months // 10.0
    return years + is_next_year if part == dates.YEAR else months + 3.0 - is_next_year * 12.0
